//! Detects target leakage: a tested feature that almost determines the label on its own.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::cohort::group_rows_by_label;
use crate::{
    data::{Column, Dataset, RowIndex},
    tree::{TreeState, argmax},
};

const MIN_BALANCED_ACCURACY: f64 = 0.95;
/// A smaller class is often separated by chance, so it is not scored.
const MIN_CLASS_LABELS: usize = 10;
/// Bounds the time, so that a dialog can run the check as it opens.
const MAX_SAMPLE_SIZE: usize = 4000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LeakageSuspect {
    pub feature: String,
    /// That of the best rule on this feature alone, on the labelled working rows.
    pub balanced_accuracy: f64,
}

fn find_maximum(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(0.0, f64::max)
}

/// The best rule has one interval for each class, and decides missing values separately.
fn score_number(values: &[f64], class_rows: &[Vec<RowIndex>]) -> f64 {
    let class_count = class_rows.len();
    let (mut known, mut missing_recalls) = (vec![], vec![0.0; class_count]);
    for (class, rows) in class_rows.iter().enumerate() {
        for &row in rows {
            match values[row as usize] {
                value if value.is_nan() => missing_recalls[class] += 1.0 / rows.len() as f64,
                value => known.push((value, class)),
            }
        }
    }
    known.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    // `best[cuts][class]` is the highest sum of recalls so far with at most `cuts` cuts, where the
    // last interval decides `class`.
    let mut best = vec![vec![0.0_f64; class_count]; class_count];
    for ties in known.chunk_by(|a, b| a.0 == b.0) {
        for cuts in (1..class_count).rev() {
            let after_cut = find_maximum(best[cuts - 1].iter().copied());
            for sum in &mut best[cuts] {
                *sum = sum.max(after_cut);
            }
        }
        for &(_, class) in ties {
            for sums in &mut best {
                sums[class] += 1.0 / class_rows[class].len() as f64;
            }
        }
    }
    (find_maximum(best.into_iter().flatten()) + find_maximum(missing_recalls)) / class_count as f64
}

/// Scored leave-one-out, because many small categories would otherwise fit any labels.
fn score_category(codes: &[u32], class_rows: &[Vec<RowIndex>]) -> f64 {
    let class_count = class_rows.len();
    let mut counts_by_code: BTreeMap<u32, Vec<f64>> = BTreeMap::new();
    for (class, rows) in class_rows.iter().enumerate() {
        for &row in rows {
            let counts = counts_by_code.entry(codes[row as usize]);
            counts.or_insert_with(|| vec![0.0; class_count])[class] += 1.0;
        }
    }
    let sum_recalls = |counts: &Vec<f64>| {
        let get_recall = |class: usize, left_out: Option<usize>| {
            (counts[class] - f64::from(left_out == Some(class))) / class_rows[class].len() as f64
        };
        let decide = |left_out| argmax((0..class_count).map(|class| get_recall(class, left_out)));
        let class = decide(None);
        match counts[class] > 1.0 && decide(Some(class)) == class {
            true => get_recall(class, None),
            false => 0.0,
        }
    };
    counts_by_code.values().map(sum_recalls).sum::<f64>() / class_count as f64
}

/// Checks the numbers and categories that the active predictor tests.
pub fn find_leakage_suspects(state: &TreeState, data: &Dataset) -> Vec<LeakageSuspect> {
    let mut class_rows = group_rows_by_label(state, data);
    class_rows.retain(|rows| rows.len() >= MIN_CLASS_LABELS);
    if class_rows.len() < 2 {
        return vec![];
    }
    let max_class_size = MAX_SAMPLE_SIZE / class_rows.len();
    for rows in &mut class_rows {
        let stride = rows.len().div_ceil(max_class_size);
        *rows = rows.iter().copied().step_by(stride).collect();
    }
    let check_feature = |name: &str| {
        let balanced_accuracy =
            match &data.table.columns[state.get_task().get_feature_index(name)?] {
                Column::Number(values) => score_number(values, &class_rows),
                Column::Category(codes) => score_category(codes, &class_rows),
                Column::Text(_) => return None,
            };
        (balanced_accuracy >= MIN_BALANCED_ACCURACY).then(|| LeakageSuspect {
            feature: name.into(),
            balanced_accuracy: balanced_accuracy.min(1.0),
        })
    };
    let names = state.collect_required_features().into_iter();
    names.filter_map(check_feature).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn number_score_is_the_balanced_accuracy_of_the_best_intervals() {
        let two_classes = [vec![0, 1, 2, 3], vec![4, 5]];
        // A cut at 3.5 recalls 3 of 4 and 2 of 2.
        assert_eq!(score_number(&[1., 2., 3., 6., 4., 5.], &two_classes), 0.875);
        assert_eq!(score_number(&[1.; 6], &two_classes), 0.5);
        let nan = f64::NAN;
        assert_eq!(score_number(&[1., 2., 3., 4., nan, nan], &two_classes), 1.0);
        let three_classes = [vec![0, 1], vec![2, 3], vec![4, 5]];
        assert_eq!(score_number(&[2., 2., 3., 3., 1., 1.], &three_classes), 1.0);
    }

    #[test]
    fn category_score_gives_no_credit_for_unique_values() {
        let classes = [vec![0, 1], vec![2, 3]];
        assert_eq!(score_category(&[7, 7, 9, 9], &classes), 1.0);
        assert_eq!(score_category(&[0, 1, 2, 3], &classes), 0.0);
    }
}

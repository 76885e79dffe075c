//! Metrics computed from the order of the predicted probabilities: AUC and the ROC curve.

use super::{
    group::{PredictionGroup, WeightSum, sum_one_vs_rest},
    interval::{ConfidenceInterval, Z_95, compute_wilson_interval},
};
use crate::task::ClassId;

const MAX_ROC_POINTS: usize = 200;

/// Calls `visit` with the indices and (positive, negative) weights of each run of tied groups among
/// `indices`, by descending probability of `class`.
fn visit_by_descending_score(
    groups: &[PredictionGroup],
    indices: &[usize],
    class: ClassId,
    mut visit: impl FnMut(&[usize], (f64, f64)),
) {
    let mut ranked: Vec<(f64, usize)> = indices
        .iter()
        .map(|&index| (groups[index].probs[class], index))
        .collect();
    ranked.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    let mut tied = vec![];
    for run in ranked.chunk_by(|a, b| a.0 == b.0) {
        tied.clear();
        tied.extend(run.iter().map(|(_, index)| index));
        let tied_groups = tied.iter().map(|&index: &usize| &groups[index]);
        visit(&tied, sum_one_vs_rest(tied_groups, class));
    }
}

/// The AUC of `class` against the rest over the pairs within each of `folds`, and for each group the
/// influence on it of one positive and one negative row. `None` without a pair.
fn compute_class_auc(
    groups: &[PredictionGroup],
    folds: &[&[usize]],
    class: ClassId,
) -> Option<(f64, Vec<(f64, f64)>)> {
    let sum_fold =
        |fold: &[usize]| sum_one_vs_rest(fold.iter().map(|&index| &groups[index]), class);
    let mut folds: Vec<_> = folds.iter().map(|&fold| (fold, sum_fold(fold))).collect();
    folds.retain(|(_, (positives, negatives))| positives * negatives > 0.0);
    let mut influences = vec![(0.0, 0.0); groups.len()];
    let (mut pairs, mut concordant_pairs) = (0.0, 0.0);
    for &(fold, (positives, negatives)) in &folds {
        let (mut positives_above, mut negatives_above) = (0.0, 0.0);
        visit_by_descending_score(groups, fold, class, |tied, tied_weights| {
            let (tied_positives, tied_negatives) = tied_weights;
            let negatives_below = negatives - negatives_above - tied_negatives / 2.0;
            let placement = (
                negatives_below / negatives,
                (positives_above + tied_positives / 2.0) / positives,
            );
            tied.iter().for_each(|&index| influences[index] = placement);
            concordant_pairs += tied_positives * negatives_below;
            positives_above += tied_positives;
            negatives_above += tied_negatives;
        });
        pairs += positives * negatives;
    }
    let area = (concordant_pairs / pairs).clamp(0.0, 1.0);
    for &(fold, (positives, negatives)) in &folds {
        let fold_share = positives * negatives / pairs;
        for &index in fold {
            let (positive_placement, negative_placement) = influences[index];
            influences[index] = (
                (positive_placement - area) / positives * fold_share,
                (negative_placement - area) / negatives * fold_share,
            );
        }
    }
    (pairs > 0.0).then_some((area, influences))
}

/// ROC AUC with DeLong's interval on the logit scale. `None` unless two classes have at least two
/// labels each.
///
/// Only rows of one fold are compared. A fold's model predicts more of a class where the fold has
/// less of it, so pairs across folds would put a model with no signal below 0.5.
pub fn compute_auc(groups: &[PredictionGroup]) -> Option<ConfidenceInterval> {
    let class_count = groups.first()?.probs.len();
    let sum_class = |class| groups.iter().map(|group| group.get_weight(class)).sum();
    let class_weights: Vec<WeightSum> = (0..class_count).map(sum_class).collect();
    let has_two_labels = |&class: &usize| {
        groups
            .iter()
            .map(|group| u64::from(group.counts[class]))
            .sum::<u64>()
            >= 2
    };
    if (0..class_count).filter(has_two_labels).count() < 2 {
        return None;
    }
    let mut indices: Vec<usize> = (0..groups.len()).collect();
    indices.sort_by_key(|&index| groups[index].fold);
    let folds: Vec<&[usize]> = indices
        .chunk_by(|&a, &b| groups[a].fold == groups[b].fold)
        .collect();
    let class_aucs: Vec<_> = (0..if class_count == 2 { 1 } else { class_count })
        .filter_map(|class| Some((class, compute_class_auc(groups, &folds, class)?)))
        .collect();
    let class_share = 1.0 / class_aucs.len() as f64;
    let areas = class_aucs.iter().map(|(_, (area, _))| class_share * area);
    let value = areas.reduce(|sum, area| sum + area)?;
    let mut variance = 0.0;
    for (index, group) in groups.iter().enumerate() {
        for label in (0..class_count).filter(|&label| group.counts[label] > 0) {
            let influences = class_aucs.iter().map(|(class, (_, influences))| {
                let (positive, negative) = influences[index];
                class_share * if label == *class { positive } else { negative }
            });
            let influence: f64 = influences.sum();
            variance += group.get_weight(label).squares * influence * influence;
        }
    }
    if folds.len() > 1 {
        // The folds share training rows, so their errors are correlated (Nadeau and Bengio, 2003).
        variance *= 1.0 + folds.len() as f64 / (folds.len() - 1) as f64;
    }
    let (low, high) = if variance > 1e-18 {
        let factor = (Z_95 * variance.sqrt() / (value * (1.0 - value))).exp();
        let scale_odds = |factor: f64| value * factor / (1.0 - value + value * factor);
        (scale_odds(1.0 / factor), scale_odds(factor))
    } else {
        // DeLong's variance is zero for a perfect or constant ranking, so use a Wilson interval on
        // the smallest class size.
        let min_class_size = class_weights
            .into_iter()
            .map(WeightSum::count_effective_rows)
            .filter(|&size| size > 0.0)
            .fold(f64::INFINITY, f64::min);
        compute_wilson_interval(value * min_class_size, min_class_size)
    };
    Some(ConfidenceInterval { value, low, high })
}

/// Every point of the ROC curve of class 0.
pub(super) fn compute_roc_curve(groups: &[PredictionGroup]) -> Vec<(f64, f64)> {
    let (mut points, mut cumulative) = (vec![(0.0, 0.0)], (0.0, 0.0));
    let indices: Vec<usize> = (0..groups.len()).collect();
    visit_by_descending_score(groups, &indices, 0, |_, (positives, negatives)| {
        cumulative = (cumulative.0 + negatives, cumulative.1 + positives);
        points.push(cumulative);
    });
    let (negatives, positives) = cumulative;
    if positives == 0.0 || negatives == 0.0 {
        return vec![];
    }
    points.dedup();
    let rates = points.into_iter();
    rates.map(|(x, y)| (x / negatives, y / positives)).collect()
}

/// At most `MAX_ROC_POINTS` of `points`, with the first and the last.
pub(super) fn downsample_curve(points: &[(f64, f64)]) -> Vec<(f64, f64)> {
    let point_count = points.len().min(MAX_ROC_POINTS);
    (0..point_count)
        .map(|index| points[index * (points.len() - 1) / (point_count - 1)])
        .collect()
}

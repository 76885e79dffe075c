//! Descriptive statistics and missing-value counts of the rows behind a tree.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use crate::{
    data::{Column, Dataset, RowIndex},
    task::{Feature, FeatureKind, FeatureRole},
    tree::TreeState,
};

/// A summary of fewer values could disclose a row.
const MIN_SUMMARY_SIZE: usize = 5;
const MAX_UNTESTED_FEATURES: usize = 30;
const MAX_CATEGORIES: usize = 8;
/// With more classes, a column for each would not fit a page.
const MAX_CLASS_GROUPS: usize = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FeatureSummary {
    pub name: String,
    pub missing: usize,
    /// The quartiles of a number, linearly interpolated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quartiles: Option<[f64; 3]>,
    /// The row count of each category that is among the most frequent in the working rows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub categories: Vec<(String, usize)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CohortGroup {
    pub rows: usize,
    pub features: Vec<FeatureSummary>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cohort {
    pub working: CohortGroup,
    /// The number of working rows with each label.
    pub label_counts: Vec<usize>,
    /// The working rows of each class. Empty for a task with many classes.
    pub by_class: Vec<CohortGroup>,
    /// Describes features only, never labels.
    pub held_out: Option<CohortGroup>,
}

fn compute_quartiles(mut values: Vec<f64>) -> [f64; 3] {
    values.sort_unstable_by(f64::total_cmp);
    [0.25, 0.5, 0.75].map(|quantile| {
        let rank = quantile * (values.len() - 1) as f64;
        let (lower, upper) = (values[rank.floor() as usize], values[rank.ceil() as usize]);
        lower + rank.fract() * (upper - lower)
    })
}

fn count_code(codes: &[u32], rows: &[RowIndex], code: u32) -> usize {
    let matching_rows = rows.iter().filter(|&&row| codes[row as usize] == code);
    matching_rows.count()
}

/// The most frequent categories of `feature` in `rows`, with their codes, in the task's order.
fn select_categories<'a>(
    feature: &'a Feature,
    column: &Column,
    rows: &[RowIndex],
) -> Vec<(u32, &'a String)> {
    let (FeatureKind::Category { categories, .. }, Column::Category(codes)) =
        (&feature.kind, column)
    else {
        return vec![];
    };
    let mut counts = vec![0_usize; categories.len()];
    for &row in rows {
        if let Some(count) = counts.get_mut(codes[row as usize] as usize) {
            *count += 1;
        }
    }
    let mut selected: Vec<(u32, &String)> = (0..).zip(categories).collect();
    selected.sort_by_key(|(code, _)| Reverse(counts[*code as usize]));
    selected.truncate(MAX_CATEGORIES);
    selected.sort_unstable();
    selected
}

fn summarize_feature(
    feature: &Feature,
    column: &Column,
    categories: &[(u32, &String)],
    rows: &[RowIndex],
) -> FeatureSummary {
    let mut summary = FeatureSummary {
        name: feature.name.clone(),
        missing: 0,
        quartiles: None,
        categories: vec![],
    };
    match column {
        Column::Number(values) => {
            let values = rows.iter().map(|&row| values[row as usize]);
            let known: Vec<f64> = values.filter(|value| !value.is_nan()).collect();
            summary.missing = rows.len() - known.len();
            summary.quartiles = (known.len() >= MIN_SUMMARY_SIZE).then(|| compute_quartiles(known));
        }
        Column::Category(codes) => {
            summary.missing = count_code(codes, rows, Column::MISSING);
            if rows.len() >= MIN_SUMMARY_SIZE {
                let counts = (categories.iter())
                    .map(|&(code, name)| (name.clone(), count_code(codes, rows, code)));
                summary.categories = counts.collect();
            }
        }
        Column::Text(texts) => {
            let is_missing = |row: &&RowIndex| texts[**row as usize].is_empty();
            summary.missing = rows.iter().filter(is_missing).count();
        }
    }
    summary
}

impl Cohort {
    /// Describes the tested features first, then the protected ones, then the other candidates.
    pub fn from_dataset(state: &TreeState, data: &Dataset) -> Cohort {
        let (task, tested_names) = (state.get_task(), state.collect_required_features());
        let is_tested = |feature: &Feature| tested_names.contains(&feature.name.as_str());
        let mut features: Vec<_> = (task.features.iter().zip(&data.table.columns))
            .filter(|(feature, _)| {
                is_tested(feature)
                    || matches!(feature.role, FeatureRole::Used | FeatureRole::Protected)
            })
            .collect();
        features.sort_by_key(|(feature, _)| {
            (!is_tested(feature), feature.role != FeatureRole::Protected)
        });
        features.truncate(tested_names.len() + MAX_UNTESTED_FEATURES);
        let categories: Vec<_> = (features.iter())
            .map(|(feature, column)| select_categories(feature, column, &data.working_rows))
            .collect();
        let summarize_group = |rows: &[RowIndex]| CohortGroup {
            rows: rows.len(),
            features: (features.iter().zip(&categories))
                .map(|((feature, column), categories)| {
                    summarize_feature(feature, column, categories, rows)
                })
                .collect(),
        };
        let class_rows = group_rows_by_label(state, data);
        let held_out_rows: Vec<RowIndex> = data.held_out.iter().map(|(row, _)| *row).collect();
        Cohort {
            working: summarize_group(&data.working_rows),
            label_counts: class_rows.iter().map(Vec::len).collect(),
            by_class: match class_rows.len() <= MAX_CLASS_GROUPS {
                true => class_rows
                    .iter()
                    .map(|rows| summarize_group(rows))
                    .collect(),
                false => vec![],
            },
            held_out: (!held_out_rows.is_empty()).then(|| summarize_group(&held_out_rows)),
        }
    }
}

/// The labelled working rows of each class.
pub(super) fn group_rows_by_label(state: &TreeState, data: &Dataset) -> Vec<Vec<RowIndex>> {
    let mut class_rows = vec![vec![]; state.get_task().classes.len()];
    for &row in &data.working_rows {
        if let Some(class) = state.get_row_label(data, row) {
            class_rows[class].push(row);
        }
    }
    class_rows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quartiles_interpolate_linearly() {
        let values = vec![10.0, 1.0, 2.0, 3.0, 4.0, 8.0];
        assert_eq!(compute_quartiles(values), [2.25, 3.5, 7.0]);
    }
}

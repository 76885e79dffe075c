//! Summarises the working rows as histograms that an export may hold.

use super::binning::{binned_column::sort_finite_values, round_threshold::find_roundest_threshold};
use crate::{
    data::{Column, Dataset, RowIndex},
    learn::parallel::map_features,
    metrics::{DriftReference, FeatureHistogram, HistogramBins},
    task::{FeatureKind, FeatureRole, Task},
};

const MAX_REFERENCE_ROWS: usize = 20_000;
const MAX_QUANTILE_BINS: usize = 10;
const MAX_CATEGORY_BINS: usize = 20;
/// An edge is derived from more values than this, and a named category has at least this many rows.
const MIN_ANONYMOUS_ROWS: usize = 10;

/// Near each decile, the roundest number within a window of values, or a value that fills the window.
fn compute_edges(sorted: &[f64]) -> Vec<f64> {
    let bin_count = (sorted.len() / (2 * MIN_ANONYMOUS_ROWS)).min(MAX_QUANTILE_BINS);
    let margin = (sorted.len() / 100).max(MIN_ANONYMOUS_ROWS / 2);
    let list_edges = |bin: usize| {
        let rank = bin * sorted.len() / bin_count;
        match (sorted[rank - margin], sorted[rank + margin]) {
            (low, high) if low < high => vec![find_roundest_threshold(low, high).value],
            // A frequent value has a bin of its own.
            (value, _) => vec![value.next_down().max(f64::MIN), value],
        }
    };
    let mut edges: Vec<f64> = (1..bin_count).flat_map(list_edges).collect();
    edges.sort_unstable_by(f64::total_cmp);
    edges.dedup();
    edges
}

fn list_frequent_categories(
    categories: &[String],
    codes: &[u32],
    rows: &[RowIndex],
) -> Vec<String> {
    let mut counts: Vec<(usize, &String)> = categories.iter().map(|name| (0, name)).collect();
    for &row in rows {
        if let Some((count, _)) = counts.get_mut(codes[row as usize] as usize) {
            *count += 1;
        }
    }
    counts.retain(|(count, _)| *count >= MIN_ANONYMOUS_ROWS);
    counts.sort_by_key(|(count, _)| std::cmp::Reverse(*count));
    let frequent = counts.into_iter().take(MAX_CATEGORY_BINS);
    frequent.map(|(_, name)| name.clone()).collect()
}

/// Covers the numeric and categorical features that are used or protected.
pub fn build_drift_reference(task: &Task, data: &Dataset) -> DriftReference {
    let stride = data.working_rows.len().div_ceil(MAX_REFERENCE_ROWS).max(1);
    let rows: Vec<RowIndex> = data.working_rows.iter().copied().step_by(stride).collect();
    let columns: Vec<_> = task.features.iter().zip(&data.table.columns).collect();
    let histograms = map_features(&columns, rows.len(), |&(feature, column)| {
        let bins = match (feature.role, column, &feature.kind) {
            (FeatureRole::Ignored | FeatureRole::Identifier, ..) => return None,
            (_, Column::Number(values), _) => {
                HistogramBins::Edges(compute_edges(&sort_finite_values(values, &rows)))
            }
            (_, Column::Category(codes), FeatureKind::Category { categories, .. }) => {
                HistogramBins::Categories(list_frequent_categories(categories, codes, &rows))
            }
            _ => return None,
        };
        Some(FeatureHistogram {
            name: feature.name.clone(),
            counts: bins.count_rows(feature, column, &rows)?,
            bins,
        })
    });
    DriftReference {
        features: histograms.into_iter().flatten().collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edges_are_round_or_shared_and_never_the_value_of_one_row() {
        let values: Vec<f64> = (0..200)
            .map(|index| 1000.37 * f64::from(index + 1))
            .collect();
        let edges = compute_edges(&values);
        assert!(edges.len() == 9 && edges.iter().all(|edge| edge % 5000.0 == 0.0));
        assert_eq!(compute_edges(&values[..39]), [0.0; 0]);
        let flags = [vec![0.0; 3], vec![1.0; 97]].concat();
        assert_eq!(compute_edges(&flags), [1f64.next_down(), 1.0]);
    }
}

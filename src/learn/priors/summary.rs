//! Aggregate statistics of a node's rows, for a prompt. They use no label.

use serde::Serialize;

use super::context::FeatureDomain;
use crate::{
    data::{Column, RowIndex},
    learn::binning::{
        binned_column::{BinnedColumn, sort_finite_values},
        training_sample::TrainingSample,
    },
    task::{FeatureKind, Task},
};

pub const QUANTILE_LEVELS: [f64; 5] = [0.05, 0.25, 0.5, 0.75, 0.95];
/// With fewer rows, an outer quantile is the minimum or the maximum.
pub const MIN_SUMMARY_ROWS: usize = 21;
const MIN_REPORTED_CORRELATION: f64 = 0.6;

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct FeatureSummary {
    /// At `QUANTILE_LEVELS`. Empty for a categorical feature or a flag.
    pub quantiles: Vec<String>,
    /// The percentage of rows with each category or flag value.
    pub percentages: Vec<u32>,
    pub missing_percentage: u32,
    /// The other feature with the strongest rank correlation, if that is strong.
    pub correlate: Option<(String, f64)>,
}

/// Formats `value` with at most six significant digits, which removes the noise of a
/// single-precision source.
pub fn format_prompt_number(value: f64) -> String {
    let rounded: f64 = format!("{value:.5e}").parse().unwrap_or(value);
    (rounded + 0.0).to_string()
}

/// The centred ranks of `rows`, scaled to unit length, so that a dot product is a correlation.
fn compute_unit_ranks(bins: &BinnedColumn, rows: &[RowIndex]) -> Vec<f64> {
    let bin_ranks = bins.compute_ranks();
    let iter_ranks = || rows.iter().map(|&row| bin_ranks[bins.get_bin(row)]);
    let mean = iter_ranks().sum::<f64>() / rows.len() as f64;
    let norm = iter_ranks().map(|rank| (rank - mean).powi(2)).sum::<f64>();
    let norm = norm.sqrt().max(1e-9);
    iter_ranks().map(|rank| (rank - mean) / norm).collect()
}

/// One summary for each of `domains`, over `rows`.
pub fn summarise_features(
    domains: &[FeatureDomain],
    task: &Task,
    sample: &TrainingSample,
    rows: &[RowIndex],
) -> Vec<FeatureSummary> {
    let get_index = |domain: &FeatureDomain| task.get_feature_index(&domain.name);
    let to_percentage = |count: usize| (100.0 * count as f64 / rows.len() as f64).round() as u32;
    let compute_ranks = |domain| {
        let bins = sample.bins[get_index(domain)?].as_ref()?;
        bins.is_ordered.then(|| compute_unit_ranks(bins, rows))
    };
    let ranks: Vec<Option<Vec<f64>>> = domains.iter().map(compute_ranks).collect();
    let find_correlate = |slot: usize| {
        let own_ranks = ranks[slot].as_ref()?;
        let others = (0..domains.len()).filter(|&other| other != slot);
        let correlations = others.filter_map(|other| {
            let products = own_ranks.iter().zip(ranks[other].as_ref()?);
            Some((other, products.map(|(a, b)| a * b).sum::<f64>()))
        });
        let (other, correlation) = correlations.max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()))?;
        let rounded = (correlation * 10.0).round() / 10.0;
        (correlation.abs() >= MIN_REPORTED_CORRELATION)
            .then(|| (domains[other].name.clone(), rounded))
    };
    let summarise = |slot: usize, domain: &FeatureDomain| {
        let index = get_index(domain)?;
        let mut summary = FeatureSummary {
            correlate: find_correlate(slot),
            ..FeatureSummary::default()
        };
        match (
            &sample.data.table.columns[index],
            &task.features[index].kind,
        ) {
            (Column::Number(values), _) => {
                let sorted = sort_finite_values(values, rows);
                summary.missing_percentage = to_percentage(rows.len() - sorted.len());
                if domain.is_flag(task) {
                    let zero_count = sorted.partition_point(|&value| value == 0.0);
                    let counts = [zero_count, sorted.len() - zero_count];
                    summary.percentages = counts.map(to_percentage).into();
                } else if sorted.len() >= MIN_SUMMARY_ROWS {
                    let format_quantile = |level: f64| {
                        let value = sorted[(level * (sorted.len() - 1) as f64).round() as usize];
                        format_prompt_number(domain.to_prompt_value(value))
                    };
                    summary.quantiles = QUANTILE_LEVELS.map(format_quantile).into();
                }
            }
            (Column::Category(codes), FeatureKind::Category { categories, .. }) => {
                let count_code = |code: u32| {
                    let matching = rows.iter().filter(|&&row| codes[row as usize] == code);
                    to_percentage(matching.count())
                };
                let listed_codes = (domain.categories.iter())
                    .filter_map(|name| categories.iter().position(|other| other == name));
                summary.percentages = listed_codes.map(|code| count_code(code as u32)).collect();
                summary.missing_percentage = count_code(Column::MISSING);
            }
            _ => {}
        }
        Some(summary)
    };
    let slots = domains.iter().enumerate();
    slots
        .map(|(slot, domain)| summarise(slot, domain).unwrap_or_default())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prompt_number_drops_single_precision_noise() {
        assert_eq!(format_prompt_number(f64::from(1.8_f32)), "1.8");
        assert_eq!(format_prompt_number(18424.0), "18424");
        assert_eq!(format_prompt_number(-0.0), "0");
    }
}

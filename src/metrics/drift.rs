//! The distributions that a tree was made from, and the population stability index (PSI) of new rows.

use serde::{Deserialize, Serialize};

use crate::{
    data::{Column, RowIndex},
    task::{Feature, FeatureKind},
};

/// The customary bounds of a moderate and of a large PSI.
const PSI_BOUNDS: (f64, f64) = (0.1, 0.25);
/// The normal quantile of a one-sided test at the 1% level.
const Z_99: f64 = 2.326;

/// Histograms of the working rows. No edge or category in it comes from a single row.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DriftReference {
    pub features: Vec<FeatureHistogram>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FeatureHistogram {
    pub name: String,
    pub bins: HistogramBins,
    /// One for each edge or category, then one for all other values, then one for missing values.
    pub counts: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HistogramBins {
    /// The inclusive upper bounds, ascending.
    Edges(Vec<f64>),
    Categories(Vec<String>),
}

impl HistogramBins {
    /// The counts of `rows`, as in [`FeatureHistogram::counts`]. `None` for a column of another type.
    pub fn count_rows(
        &self,
        feature: &Feature,
        column: &Column,
        rows: &[RowIndex],
    ) -> Option<Vec<u64>> {
        let count_bins = |other_bin: usize, get_bin: &dyn Fn(usize) -> Option<usize>| {
            let mut counts = vec![0; other_bin + 2];
            for &row in rows {
                counts[get_bin(row as usize).unwrap_or(other_bin + 1)] += 1;
            }
            Some(counts)
        };
        match (self, column, &feature.kind) {
            (HistogramBins::Edges(edges), Column::Number(values), _) => {
                count_bins(edges.len(), &|row| {
                    (!values[row].is_nan())
                        .then(|| edges.partition_point(|edge| *edge < values[row]))
                })
            }
            (
                HistogramBins::Categories(names),
                Column::Category(codes),
                FeatureKind::Category { categories, .. },
            ) => {
                let find_bin = |category| names.iter().position(|name| name == category);
                let bins: Vec<_> = categories.iter().map(find_bin).collect();
                count_bins(names.len(), &|row| {
                    let bin = bins.get(codes[row] as usize).copied().flatten();
                    (codes[row] != Column::MISSING).then_some(bin.unwrap_or(names.len()))
                })
            }
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DriftLevel {
    Stable,
    /// The PSI is not small, but sampling explains it.
    Inconclusive,
    Moderate,
    Large,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct StabilityIndex {
    pub psi: f64,
    pub level: DriftLevel,
}

impl StabilityIndex {
    /// Each bin is (reference count, new count). A bin that is empty on one side has half a row there.
    pub fn from_bins(bins: impl Iterator<Item = (u64, u64)>) -> StabilityIndex {
        let bins = bins.filter(|bin| *bin != (0, 0));
        let bins: Vec<(f64, f64)> = bins.map(|(old, new)| (old as f64, new as f64)).collect();
        let old_total = bins.iter().map(|bin| bin.0).sum::<f64>().max(1.0);
        let new_total = bins.iter().map(|bin| bin.1).sum::<f64>().max(1.0);
        let compute_term = |&(old, new): &(f64, f64)| {
            let (old, new) = (old / old_total, new / new_total);
            // The floor must not lift an empty bin above the other side's share.
            let floor_share =
                |share: f64, total: f64, other: f64| share.max(other.min(0.5 / total));
            let (old, new) = (
                floor_share(old, old_total, new),
                floor_share(new, new_total, old),
            );
            (new - old) * (new / old).ln()
        };
        let psi = bins
            .iter()
            .map(compute_term)
            .fold(0.0, |sum, term| sum + term);
        // Without drift, PSI is a scaled chi-squared variable. Its quantile is Wilson and Hilferty's.
        let degrees = (bins.len() as f64 - 1.0).max(1.0);
        let variance = 2.0 / (9.0 * degrees);
        let quantile = degrees * (1.0 - variance + Z_99 * variance.sqrt()).powi(3);
        let level = match psi {
            _ if psi < PSI_BOUNDS.0 => DriftLevel::Stable,
            _ if psi < quantile * (old_total.recip() + new_total.recip()) => {
                DriftLevel::Inconclusive
            }
            _ if psi < PSI_BOUNDS.1 => DriftLevel::Moderate,
            _ => DriftLevel::Large,
        };
        StabilityIndex { psi, level }
    }
}

impl std::fmt::Display for DriftLevel {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self {
            DriftLevel::Stable => "stable",
            DriftLevel::Inconclusive => "too few rows",
            DriftLevel::Moderate => "moderate shift",
            DriftLevel::Large => "LARGE SHIFT",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn psi_matches_worked_values_and_requires_enough_rows() {
        let compare_bins = |bins: [(u64, u64); 3]| StabilityIndex::from_bins(bins.into_iter());
        let shifted = compare_bins([(500, 80), (500, 20), (0, 0)]);
        assert!((shifted.psi - 0.3 * 4f64.ln()).abs() < 1e-12);
        assert_eq!(shifted.level, DriftLevel::Large);
        assert_eq!(
            compare_bins([(500, 4), (500, 1), (0, 0)]).level,
            DriftLevel::Inconclusive
        );
        assert_eq!(compare_bins([(30, 3), (70, 7), (0, 0)]).psi, 0.0);
        // The reference has half a row of 100 in the last bin.
        let expected = 0.25 * 2f64.ln() * 2.0 + 0.495 * 100f64.ln();
        assert!((compare_bins([(50, 25), (50, 25), (0, 50)]).psi - expected).abs() < 1e-12);
    }
}

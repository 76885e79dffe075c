//! Discretises a column into bins, so that the split search at a node is one histogram pass with no
//! sort.

use super::{
    bin_lookup::BinLookup,
    round_threshold::{RoundThreshold, find_roundest_threshold},
};
use crate::{
    data::{Column, RowIndex},
    learn::hyperparameters::MAX_THRESHOLDS,
    task::FeatureKind,
    tree::argmax,
};

pub struct BinnedColumn {
    codes: Vec<u16>,
    /// For a numeric feature, bin `b` holds the values above `thresholds[b - 1]` and at most
    /// `thresholds[b]`.
    pub thresholds: Vec<RoundThreshold>,
    /// The fraction of the sample in each bin. The last bin holds the missing values.
    pub frequencies: Vec<f64>,
    /// For a numeric feature, the mean of the sample's values in each bin but the last.
    pub mean_values: Vec<f64>,
    pub is_ordered: bool,
}

impl BinnedColumn {
    /// Bin edges are computed from the rows of `sample` only. Returns `None` for a text column.
    pub fn new(column: &Column, kind: &FeatureKind, sample: &[RowIndex]) -> Option<BinnedColumn> {
        let (codes, thresholds, value_bin_count, ordered): (Vec<u16>, _, _, _) =
            match (column, kind) {
                (Column::Number(values), FeatureKind::Number { .. }) => {
                    let thresholds = compute_thresholds(&sort_finite_values(values, sample));
                    let lookup = BinLookup::new(
                        thresholds.iter().map(|threshold| threshold.value).collect(),
                    );
                    let value_bin_count = thresholds.len() + 1;
                    let code = |value: &f64| match value.is_nan() {
                        true => value_bin_count as u16,
                        false => lookup.find_bin(*value) as u16,
                    };
                    (
                        values.iter().map(code).collect(),
                        thresholds,
                        value_bin_count,
                        true,
                    )
                }
                (
                    Column::Category(codes),
                    FeatureKind::Category {
                        categories,
                        ordered,
                    },
                ) => {
                    let value_bin_count = categories.len().min(u16::MAX.into());
                    let codes = codes
                        .iter()
                        .map(|&code| code.min(value_bin_count as u32) as u16);
                    (codes.collect(), vec![], value_bin_count, *ordered)
                }
                _ => return None,
            };
        let mut frequencies = vec![0.0; value_bin_count + 1];
        for &row in sample {
            frequencies[usize::from(codes[row as usize])] += 1.0 / sample.len() as f64;
        }
        let mut mean_values = vec![];
        if let Column::Number(values) = column {
            let mut counts = vec![0.0; value_bin_count];
            mean_values.resize(value_bin_count, 0.0);
            for &row in sample
                .iter()
                .filter(|&&row| values[row as usize].is_finite())
            {
                let bin = usize::from(codes[row as usize]);
                counts[bin] += 1.0;
                mean_values[bin] += (values[row as usize] - mean_values[bin]) / counts[bin];
            }
        }
        Some(BinnedColumn {
            codes,
            thresholds,
            frequencies,
            mean_values,
            is_ordered: ordered,
        })
    }

    #[inline]
    pub fn get_bin(&self, row: RowIndex) -> usize {
        self.codes[row as usize].into()
    }

    /// The index of the missing-value bin, which equals the number of other bins.
    pub fn get_missing_bin(&self) -> usize {
        self.frequencies.len() - 1
    }

    /// The first bin above the threshold nearest to `value`.
    pub fn find_first_bin_above(&self, value: f64) -> usize {
        let negative_distances = self
            .thresholds
            .iter()
            .map(|threshold| -(threshold.value - value).abs());
        argmax(negative_distances) + 1
    }

    /// The roundest of the central half of the thresholds between `lower_bin` and `upper_bin`.
    pub fn find_threshold_between(
        &self,
        lower_bin: usize,
        upper_bin: usize,
    ) -> Option<RoundThreshold> {
        let thresholds = self.thresholds.get(lower_bin..upper_bin)?;
        let central =
            thresholds[thresholds.len() / 4..thresholds.len() - thresholds.len() / 4].iter();
        central.copied().max_by(|a, b| a.step.total_cmp(&b.step))
    }

    /// The mid-rank of each bin, scaled to the range -1 to 1. The missing-value bin has rank 0.
    pub fn compute_ranks(&self) -> Vec<f64> {
        let frequencies = &self.frequencies[..self.get_missing_bin()];
        let total = frequencies.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let mut cumulative = 0.0;
        let ranks = frequencies.iter().map(|frequency| {
            cumulative += frequency;
            (2.0 * cumulative - frequency) / total - 1.0
        });
        ranks.chain([0.0]).collect()
    }

    /// The mean of `values`, one for each bin, weighted by bin frequency.
    pub fn compute_weighted_mean(&self, values: impl IntoIterator<Item = f64>) -> f64 {
        self.frequencies
            .iter()
            .zip(values)
            .map(|(s, v)| s * v)
            .sum()
    }
}

/// The finite values of `rows`, ascending.
pub fn sort_finite_values(values: &[f64], rows: &[RowIndex]) -> Vec<f64> {
    let mut finite_values: Vec<f64> = rows.iter().map(|&row| values[row as usize]).collect();
    finite_values.retain(|value| value.is_finite());
    finite_values.sort_unstable_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
    finite_values
}

/// One threshold between each pair of adjacent distinct values or, above `MAX_THRESHOLDS` values,
/// between evenly spaced quantiles.
pub fn compute_thresholds(sorted_values: &[f64]) -> Vec<RoundThreshold> {
    let mut boundaries = sorted_values.to_vec();
    boundaries.dedup();
    if boundaries.len() > MAX_THRESHOLDS {
        let quantile = |index| sorted_values[index * (sorted_values.len() - 1) / MAX_THRESHOLDS];
        boundaries = (0..=MAX_THRESHOLDS).map(quantile).collect();
        boundaries.dedup();
    }
    let intervals = boundaries.windows(2);
    intervals
        .map(|interval| find_roundest_threshold(interval[0], interval[1]))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::task::NumberUnit;

    #[test]
    fn unsampled_rows_do_not_affect_thresholds() {
        let column = Column::Number(vec![8.0, 12.0, 12.0, f64::NAN, 27.0, 900.0]);
        let kind = FeatureKind::Number {
            range: (0.0, 1.0),
            unit: NumberUnit::Whole,
        };
        let bins = BinnedColumn::new(&column, &kind, &[0, 1, 2, 3, 4]).unwrap();
        assert!(
            bins.thresholds
                .iter()
                .map(|threshold| threshold.value)
                .eq([10.0, 20.0])
        );
        assert!((0..6).map(|row| bins.get_bin(row)).eq([0, 1, 1, 3, 2, 2]));
        let ranks = bins.compute_ranks().into_iter();
        assert!(
            ranks
                .map(|r| (r * 100.0).round())
                .eq([-75.0, 0.0, 75.0, 0.0])
        );
    }
}

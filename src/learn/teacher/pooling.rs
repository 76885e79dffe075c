//! Pools probed effects over correlated features, which corrects a small model's isolated errors.

use crate::learn::{
    binning::{binned_column::BinnedColumn, training_sample::TrainingSample},
    hyperparameters::{
        MAX_POOLED_Z_SCORE, POOLED_VALUE_SHARE, POOLING_OWN_WEIGHT, POOLING_SHRINKAGE,
    },
    stats::probs::{ClassMatrix, add_elementwise},
};

/// The regression of `sums`, the summed effects of each sampled row, on one feature. The feature's
/// own `effect` counts for less in the sums. The result is not centred.
pub fn pool_effect(
    bins: &BinnedColumn,
    effect: &ClassMatrix,
    sums: &ClassMatrix,
    sample: &TrainingSample,
) -> ClassMatrix {
    let mut bin_sums = ClassMatrix::zeros(bins.frequencies.len(), sums.class_count);
    let mut own_sums = bin_sums.clone();
    for (sum, &row) in sums.iter_rows().zip(&sample.sampled_rows) {
        let bin = bins.get_bin(row);
        add_elementwise(bin_sums.get_row_mut(bin), sum);
        add_elementwise(own_sums.get_row_mut(bin), effect.get_row(bin));
    }
    let mut pooled = bin_sums.zip_with(&own_sums, |sum, own| {
        (sum - (1.0 - POOLING_OWN_WEIGHT) * own) / sample.sampled_rows.len() as f64
    });
    if bins.thresholds.is_empty() {
        for (shifts, frequency) in pooled.iter_rows_mut().zip(&bins.frequencies) {
            (shifts.iter_mut()).for_each(|shift| *shift /= frequency + POOLING_SHRINKAGE);
        }
        return pooled;
    }
    let basis = compute_slope_basis(bins);
    let variance = compute_mean_square(bins, &basis).max(POOLING_SHRINKAGE);
    for class in 0..sums.class_count {
        let products = pooled.iter_column(class).zip(&basis).map(|(x, b)| x * b);
        let slope = products.sum::<f64>() / variance;
        for (shifts, basis_value) in pooled.iter_rows_mut().zip(&basis) {
            shifts[class] = slope * basis_value;
        }
    }
    pooled
}

/// A number's position in each bin: its rank, mixed with its clipped z-score so that a long tail
/// stands out. The missing-value bin gets zero.
fn compute_slope_basis(bins: &BinnedColumn) -> Vec<f64> {
    let ranks = bins.compute_ranks();
    let clipped = (standardise(bins, &bins.mean_values).into_iter())
        .map(|z_score| z_score.clamp(-MAX_POOLED_Z_SCORE, MAX_POOLED_Z_SCORE));
    let z_scores = standardise(bins, &clipped.collect::<Vec<_>>());
    let present_share = 1.0 - bins.frequencies[bins.get_missing_bin()];
    let rank_std = (compute_mean_square(bins, &ranks) / present_share).sqrt();
    let mix =
        |(rank, z_score): (&f64, f64)| rank + POOLED_VALUE_SHARE * (rank_std * z_score - rank);
    let basis = ranks.iter().zip(z_scores).map(mix);
    basis.chain([0.0]).collect()
}

/// The z-scores of `values`, one for each bin but the last. They are zero if the variance is zero
/// or overflows.
fn standardise(bins: &BinnedColumn, values: &[f64]) -> Vec<f64> {
    let present_share = 1.0 - bins.frequencies[bins.get_missing_bin()];
    let mean = bins.compute_weighted_mean(values.iter().copied()) / present_share;
    let deviations: Vec<f64> = values.iter().map(|value| value - mean).collect();
    let std = (compute_mean_square(bins, &deviations) / present_share).sqrt();
    match std.is_normal() {
        true => deviations.iter().map(|deviation| deviation / std).collect(),
        false => vec![0.0; values.len()],
    }
}

fn compute_mean_square(bins: &BinnedColumn, values: &[f64]) -> f64 {
    bins.compute_weighted_mean(values.iter().map(|value| value * value))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        data::Column,
        task::{FeatureKind, NumberUnit},
    };

    fn compute_basis(values: &[f64]) -> Vec<f64> {
        let kind = FeatureKind::Number {
            range: (0.0, 1.0),
            unit: NumberUnit::Whole,
        };
        let rows: Vec<_> = (0..values.len() as u32).collect();
        compute_slope_basis(
            &BinnedColumn::new(&Column::Number(values.into()), &kind, &rows).unwrap(),
        )
    }

    #[test]
    fn evenly_spaced_values_keep_their_ranks() {
        let expected = [-0.75, -0.25, 0.25, 0.75, 0.0];
        let actual = compute_basis(&[10.0, 20.0, 30.0, 40.0, f64::NAN]);
        assert_eq!(actual.len(), expected.len());
        assert!(
            actual
                .iter()
                .zip(expected)
                .all(|(a, b)| (a - b).abs() < 1e-12),
            "{actual:?}"
        );
    }

    #[test]
    fn long_tail_widens_its_step_and_extreme_values_stay_ordered() {
        let basis = compute_basis(&[1.0, 2.0, 3.0, 100.0]);
        assert!(basis[3] - basis[2] > 2.0 * (basis[2] - basis[1]));
        assert!(compute_basis(&[-1e300, 0.0, 1e300])[..3].is_sorted_by(|a, b| a < b));
    }
}

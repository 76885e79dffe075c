//! Lowers the weight of a prior where the labels show that it is wrong.

use crate::{
    data::RowIndex,
    learn::{
        binning::binned_column::BinnedColumn,
        hyperparameters::{OVERDISPERSION_Z_SCORE, REJECTED_PRIOR_WEIGHT, REJECTION_DEVIANCE},
        stats::probs::{ClassMatrix, shrink_to_prior, to_probs},
    },
    task::ClassId,
    tree::{Probs, compute_gini},
};

/// [`shrink_to_prior`], except that the estimate moves to the observed rates as its deviance from `counts`
/// rises from the rejection level to twice that. The teacher cannot resolve a region smaller than
/// its bins or its sample, and must not outweigh 20 unanimous labels there.
pub fn shrink_unless_rejected(counts: &[f64], prior: &[f64], weight: f64) -> Probs {
    let mut probs = shrink_to_prior(counts.iter().copied(), prior, weight);
    let label_count: f64 = counts.iter().sum();
    let limit = REJECTION_DEVIANCE + 2.0 * (counts.len() as f64 - 2.0);
    let sum_ratios = |transform: fn(f64) -> f64| {
        let observed = counts.iter().zip(&probs).filter(|(count, _)| **count > 0.0);
        let terms = observed.map(|(count, p)| count * transform(count / (label_count * p)));
        2.0 * terms.sum::<f64>()
    };
    // ln(x) <= x - 1, so most calls need no logarithm.
    if sum_ratios(|ratio| ratio - 1.0) > limit {
        let share = (sum_ratios(f64::ln) / limit - 1.0).clamp(0.0, 1.0);
        let observed = shrink_to_prior(counts.iter().copied(), prior, REJECTED_PRIOR_WEIGHT);
        for (p, observed) in probs.iter_mut().zip(observed) {
            *p += share * (observed - *p);
        }
    }
    probs
}

/// The method-of-moments weight, in labels, of the priors of `groups` (label counts, prior).
/// `None` if the counts differ from the priors by no more than sampling explains.
pub fn estimate_prior_weight<'a>(
    groups: impl Iterator<Item = (&'a [f64], &'a [f64])>,
) -> Option<f64> {
    let (mut squared_error, mut sampling_variance) = (0.0, 0.0);
    let (mut group_count, mut label_count) = (0.0, 0.0);
    for (counts, prior) in groups {
        let size: f64 = counts.iter().sum();
        if size >= 2.0 {
            let errors = counts.iter().zip(prior).map(|(n, p)| n - size * p);
            squared_error += errors.map(|error| error * error / size).sum::<f64>();
            sampling_variance += compute_gini(prior);
            group_count += 1.0;
            label_count += size;
        }
    }
    let (excess, mean_variance) = (
        squared_error - sampling_variance,
        sampling_variance / group_count,
    );
    let standard_error = mean_variance * f64::sqrt(2.0 * group_count);
    (excess > OVERDISPERSION_Z_SCORE * standard_error).then(|| {
        let between_variance = excess / (label_count - group_count);
        (mean_variance / between_variance - 1.0).max(REJECTED_PRIOR_WEIGHT)
    })
}

/// The class rates of all of `labelled`, and those of each bin shrunk toward them. `None` if the
/// bins differ by no more than chance.
pub fn estimate_category_rates(
    bins: &BinnedColumn,
    labelled: impl Iterator<Item = (RowIndex, ClassId)>,
    class_count: usize,
) -> Option<(Probs, Vec<Probs>)> {
    let cases = labelled.map(|(row, class)| (bins.get_bin(row), class));
    let counts = count_labels(cases, bins.frequencies.len(), class_count);
    let rates = to_probs((0..class_count).map(|class| counts.iter_column(class).sum()));
    let weight = estimate_prior_weight(counts.iter_rows().map(|counts| (counts, &rates[..])))?;
    let bin_rates = counts
        .iter_rows()
        .map(|counts| shrink_to_prior(counts.iter().copied(), &rates, weight));
    let bin_rates = bin_rates.collect();
    Some((rates, bin_rates))
}

/// For each bin, how many of `cases` (bin index, class) have each class.
pub fn count_labels(
    cases: impl Iterator<Item = (usize, ClassId)>,
    bin_count: usize,
    class_count: usize,
) -> ClassMatrix {
    let mut counts = ClassMatrix::zeros(bin_count, class_count);
    cases.for_each(|(bin, class)| counts.get_row_mut(bin)[class] += 1.0);
    counts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_rejected_prior_loses_its_weight() {
        let estimate =
            |counts: [f64; 2], p: f64| shrink_unless_rejected(&counts, &[p, 1.0 - p], 150.0)[0];
        assert!((estimate([14.0, 6.0], 0.5) - 89.0 / 170.0).abs() < 1e-12);
        assert!((estimate([20.0, 0.0], 0.01) - 20.01 / 21.0).abs() < 1e-12);
    }

    #[test]
    fn prior_weight_matches_the_hand_worked_value() {
        let estimate = |counts: [[f64; 2]; 2]| {
            let groups = counts.iter().cycle().take(100);
            estimate_prior_weight(groups.map(|counts| (&counts[..], &[0.5, 0.5][..])))
        };
        assert_eq!(estimate([[6.0, 4.0], [4.0, 6.0]]), None);
        // Each group has a squared error of 1.8, of which 0.5 is sampling.
        let expected = 0.5 / (1.3 / 9.0) - 1.0;
        assert!((estimate([[8.0, 2.0], [2.0, 8.0]]).unwrap() - expected).abs() < 1e-9);
    }
}

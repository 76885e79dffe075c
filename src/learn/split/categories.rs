//! Class probabilities for each category of an unordered feature, which decide how it is grouped.

use crate::{
    learn::{
        branch::node_rows::Branch,
        criterion::{SplitCriterion, SplitSides},
        stats::{
            class_counts::ClassCounts,
            probs::{apply_odds_ratio, shrink_to_prior, to_probs},
        },
        teacher::shrinkage::estimate_prior_weight,
    },
    tree::Probs,
};

impl Branch<'_> {
    /// One estimate for each bin of `histogram`: its labels at this node, shrunk toward a prior
    /// whose weight falls as far as the labels show it to be wrong.
    pub fn estimate_categories(
        &self,
        feature_index: usize,
        histogram: &[ClassCounts],
    ) -> Vec<Probs> {
        let priors: Vec<Probs> = match &self.teacher.category_rates[feature_index] {
            Some(rates) => {
                let mean_rates = compute_weighted_mean(histogram, rates, 0..histogram.len());
                let node_probs = &self.data.stats.estimate.probs;
                rates
                    .iter()
                    .map(|rates| apply_odds_ratio(rates, &mean_rates, node_probs))
                    .collect()
            }
            None => histogram
                .iter()
                .map(|bin| self.compute_prior(bin))
                .collect(),
        };
        let iter_groups = || {
            histogram
                .iter()
                .zip(&priors)
                .map(|(bin, prior)| (bin.get_label_weights(), &prior[..]))
        };
        let weight = estimate_prior_weight(iter_groups())
            .unwrap_or(f64::INFINITY)
            .min(self.teacher.prior_weight);
        iter_groups()
            .map(|(counts, prior)| shrink_to_prior(counts.iter().copied(), prior, weight))
            .collect()
    }
}

/// The gain that new rows can expect from grouping the bins as `sides`. The gain on the node's own
/// labels is higher, as they chose the grouping.
pub fn compute_expected_gain(
    criterion: &dyn SplitCriterion,
    histogram: &[ClassCounts],
    estimates: &[Probs],
    sides: [&[usize]; 2],
) -> f64 {
    let sizes = sides.map(|side| side.iter().map(|&bin| histogram[bin].total_weight).sum());
    let [no, yes] =
        sides.map(|side| compute_weighted_mean(histogram, estimates, side.iter().copied()));
    criterion.compute_gain(SplitSides {
        sizes,
        probs: [&no, &yes],
    })
}

fn compute_weighted_mean(
    histogram: &[ClassCounts],
    probs: &[Probs],
    bins: impl Iterator<Item = usize> + Clone,
) -> Probs {
    let get_mass = |class: usize| {
        bins.clone()
            .map(|bin| histogram[bin].total_weight * probs[bin][class])
            .sum()
    };
    to_probs((0..probs[0].len()).map(get_mass))
}

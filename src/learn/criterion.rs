//! Split criteria, which score a division of a node's rows into two sides.

use super::{
    hyperparameters::{
        MIN_RELATIVE_GAIN, RANKING_GINI_WEIGHT, RANKING_QUANTILE_COUNT, SIGNIFICANT_CHI_SQUARED,
    },
    stats::probs::ClassMatrix,
};
use crate::tree::{Candidate, NodeEstimate, compute_gini};

/// The sizes and class probabilities of a split's sides, as `[no, yes]`.
#[derive(Clone, Copy)]
pub struct SplitSides<'a> {
    pub sizes: [f64; 2],
    pub probs: [&'a [f64]; 2],
}

impl<'a> SplitSides<'a> {
    pub fn from_estimates(branches: [&'a NodeEstimate; 2]) -> SplitSides<'a> {
        SplitSides {
            sizes: branches.map(|side| side.share),
            probs: branches.map(|side| &side.probs[..]),
        }
    }
}

pub trait SplitCriterion: Send + Sync {
    /// The decrease in impurity for each row of the node. Higher is better.
    fn compute_gain(&self, sides: SplitSides) -> f64;
}

/// The decrease in Gini impurity from the size-weighted mean of the sides to the sides themselves.
pub struct GiniCriterion;

impl SplitCriterion for GiniCriterion {
    fn compute_gain(
        &self,
        SplitSides {
            sizes: [no, yes],
            probs,
        }: SplitSides,
    ) -> f64 {
        let squared_differences = probs[0].iter().zip(probs[1]).map(|(a, b)| (a - b).powi(2));
        no * yes / (no + yes).powi(2).max(f64::MIN_POSITIVE) * squared_differences.sum::<f64>()
    }
}

/// Rewards the splits that order cases correctly, and so targets AUC.
///
/// Gini impurity is the variance of the probabilities, and values their differences equally at every
/// level. This criterion weights a difference by the density of the teacher's probabilities there,
/// which is the share of cases whose order it decides. It equals Gini if they are uniform.
pub struct RankingCriterion {
    /// One for each class, or for the first of two classes.
    distributions: Vec<QuantileSketch>,
}

struct QuantileSketch {
    /// Ascending.
    quantiles: Vec<f64>,
    /// `prefix_sums[i]` is the sum of the first `i` quantiles.
    prefix_sums: Vec<f64>,
}

impl QuantileSketch {
    fn new(mut values: Vec<f64>) -> QuantileSketch {
        values.sort_unstable_by(f64::total_cmp);
        let count = values.len().min(RANKING_QUANTILE_COUNT);
        let quantiles: Vec<f64> = (0..count)
            .map(|index| values[(2 * index + 1) * values.len() / (2 * count)])
            .collect();
        let mut prefix_sums = vec![0.0];
        for (index, quantile) in quantiles.iter().enumerate() {
            prefix_sums.push(prefix_sums[index] + quantile);
        }
        QuantileSketch {
            quantiles,
            prefix_sums,
        }
    }

    /// The mean of `max(prob - quantile, 0)`. Its second derivative in `prob` is the density.
    fn compute_mean_excess(&self, prob: f64) -> f64 {
        let lower_count = self.quantiles.partition_point(|quantile| *quantile < prob);
        (lower_count as f64 * prob - self.prefix_sums[lower_count])
            / self.quantiles.len().max(1) as f64
    }
}

impl RankingCriterion {
    pub fn new(teacher_probs: &ClassMatrix) -> RankingCriterion {
        let sketch_class = |class| QuantileSketch::new(teacher_probs.iter_column(class).collect());
        RankingCriterion {
            distributions: (0..teacher_probs.count_free_classes())
                .map(sketch_class)
                .collect(),
        }
    }
}

impl SplitCriterion for RankingCriterion {
    fn compute_gain(&self, sides: SplitSides) -> f64 {
        let SplitSides {
            sizes: [no_size, yes_size],
            probs: [no, yes],
        } = sides;
        let yes_share = yes_size / (no_size + yes_size).max(f64::MIN_POSITIVE);
        let average = |no: f64, yes: f64| no + yes_share * (yes - no);
        let jensen_gaps = self
            .distributions
            .iter()
            .enumerate()
            .map(|(class, distribution)| {
                let [no_excess, yes_excess, node_excess] =
                    [no[class], yes[class], average(no[class], yes[class])]
                        .map(|prob| distribution.compute_mean_excess(prob));
                average(no_excess, yes_excess) - node_excess
            });
        let scale = 2.0 * no.len() as f64 / self.distributions.len() as f64;
        (1.0 - RANKING_GINI_WEIGHT) * scale * jensen_gaps.sum::<f64>().max(0.0)
            + RANKING_GINI_WEIGHT * GiniCriterion.compute_gain(sides)
    }
}

/// The zero-shot paper's criterion: the node's Gini impurity less the harmonic mean of the sides'.
/// It ignores their sizes.
pub struct HarmonicGiniCriterion {
    pub node_impurity: f64,
}

impl SplitCriterion for HarmonicGiniCriterion {
    fn compute_gain(&self, sides: SplitSides) -> f64 {
        let [no, yes] = sides.probs.map(compute_gini);
        self.node_impurity - 2.0 * no * yes / (no + yes).max(f64::MIN_POSITIVE)
    }
}

pub fn has_sufficient_gain(candidate: &Candidate, node_estimate: &NodeEstimate) -> bool {
    let min_share =
        MIN_RELATIVE_GAIN.min(SIGNIFICANT_CHI_SQUARED / f64::from(node_estimate.count_labels()));
    let gini_gain =
        GiniCriterion.compute_gain(SplitSides::from_estimates(candidate.branches.each_ref()));
    candidate.gain > 0.0 && gini_gain > min_share * compute_gini(&node_estimate.probs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gain_equals_weighted_gini_decrease() {
        let (no, yes) = ([0.2, 0.8], [0.6, 0.4]);
        let expected =
            compute_gini(&[0.3, 0.7]) - 0.75 * compute_gini(&no) - 0.25 * compute_gini(&yes);
        let actual = GiniCriterion.compute_gain(SplitSides {
            sizes: [30.0, 10.0],
            probs: [&no, &yes],
        });
        assert!((actual - expected).abs() < 1e-12);
    }

    fn make_ranking_criterion(get_prob: impl Fn(f64) -> f64) -> RankingCriterion {
        let mut probs = ClassMatrix::zeros(256, 2);
        for (index, row) in probs.iter_rows_mut().enumerate() {
            let prob = get_prob((index as f64 + 0.5) / 256.0);
            row.copy_from_slice(&[prob, 1.0 - prob]);
        }
        RankingCriterion::new(&probs)
    }

    #[test]
    fn ranking_gain_weights_gini_gain_by_teacher_density() {
        let compute_ratio = |criterion: RankingCriterion, [no, yes]: [f64; 2]| {
            let sides = SplitSides {
                sizes: [30.0, 10.0],
                probs: [&[no, 1.0 - no], &[yes, 1.0 - yes]],
            };
            criterion.compute_gain(sides) / GiniCriterion.compute_gain(sides)
        };
        assert!((compute_ratio(make_ranking_criterion(|u| u), [0.1, 0.4]) - 1.0).abs() < 1e-3);
        // The density is 2 below 0.5, and 0 above it.
        let halve = |u| u / 2.0;
        assert!(
            (compute_ratio(make_ranking_criterion(halve), [0.1, 0.4])
                - (2.0 - RANKING_GINI_WEIGHT))
                .abs()
                < 1e-3
        );
        assert!(
            (compute_ratio(make_ranking_criterion(halve), [0.6, 0.9]) - RANKING_GINI_WEIGHT).abs()
                < 1e-3
        );
    }

    #[test]
    fn harmonic_gain_is_maximal_with_one_pure_side() {
        let compute_gain = |yes: [f64; 2]| {
            HarmonicGiniCriterion { node_impurity: 0.5 }.compute_gain(SplitSides {
                sizes: [99.0, 1.0],
                probs: [&[0.5, 0.5], &yes],
            })
        };
        assert_eq!(compute_gain([1.0, 0.0]), 0.5);
        // The sides' impurities are 0.5 and 0.18.
        assert!((compute_gain([0.9, 0.1]) - (0.5 - 0.18 / 0.68)).abs() < 1e-12);
    }
}

//! Curves computed from the values of the predicted probabilities of class 0: reliability and net
//! benefit.

use serde::{Deserialize, Serialize};

use super::group::{PredictionGroup, sum_one_vs_rest};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReliabilityBin {
    pub predicted: f64,
    pub observed: f64,
    pub rows: u64,
}

/// A point of the decision curve (Vickers and Elkin, 2006). Treating no case has net benefit 0.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct NetBenefit {
    pub threshold: f64,
    /// Of treating the cases whose probability is at least `threshold`.
    pub model: f64,
    pub treat_all: f64,
}

pub(super) fn compute_reliability_curve(groups: &[PredictionGroup]) -> Vec<ReliabilityBin> {
    let mut bins = [(ReliabilityBin::default(), 0.0); 10];
    for group in groups {
        let (positives, negatives) = sum_one_vs_rest([group], 0);
        let (bin, weight) = &mut bins[((group.probs[0] * 10.0).ceil() as usize).clamp(1, 10) - 1];
        bin.predicted += group.probs[0] * (positives + negatives);
        bin.observed += positives;
        bin.rows += group.counts.iter().copied().map(u64::from).sum::<u64>();
        *weight += positives + negatives;
    }
    let occupied_bins = bins.into_iter().filter(|(_, weight)| *weight > 0.0);
    occupied_bins
        .map(|(bin, weight)| ReliabilityBin {
            predicted: bin.predicted / weight,
            observed: bin.observed / weight,
            ..bin
        })
        .collect()
}

/// At each multiple of 5%, and at each percentage below 5% for rare classes.
pub(super) fn compute_decision_curve(groups: &[PredictionGroup]) -> Vec<NetBenefit> {
    let (positives, negatives) = sum_one_vs_rest(groups, 0);
    let scored_groups: Vec<_> = groups
        .iter()
        .map(|group| (group.probs[0], sum_one_vs_rest([group], 0)))
        .collect();
    let compute_point = |percentage: u8| {
        let threshold = f64::from(percentage) / 100.0;
        let compute_benefit = |(true_positives, false_positives): (f64, f64)| {
            (true_positives - false_positives * threshold / (1.0 - threshold))
                / (positives + negatives)
        };
        let treated = scored_groups.iter().filter(|(prob, _)| *prob >= threshold);
        let treated = treated.fold((0.0, 0.0), |sums, (_, weights)| {
            (sums.0 + weights.0, sums.1 + weights.1)
        });
        NetBenefit {
            threshold,
            model: compute_benefit(treated),
            treat_all: compute_benefit((positives, negatives)),
        }
    };
    let percentages = (1..5).chain((5..100).step_by(5));
    percentages.map(compute_point).collect()
}

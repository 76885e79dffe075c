//! The predicted and observed rates of class 0 in each leaf, or among the rows that match each rule.

use serde::{Deserialize, Serialize};

use super::{group::WeightSum, interval::ConfidenceInterval};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SegmentRates {
    /// The leaf's node id, or the rule's number from 1.
    pub id: u32,
    /// The number of labelled rows.
    pub rows: u64,
    /// The mean predicted probability.
    pub predicted: f64,
    pub observed: f64,
    /// The 95% Wilson interval of `observed`.
    pub observed_interval: (f64, f64),
    /// `observed` over the rate in all rows. `None` if that rate is zero.
    pub lift: Option<f64>,
    /// The share of all rows in this leaf and those before it. `None` for a rule.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cumulative_share: Option<f64>,
    /// The share of the rows of class 0 in this leaf and those before it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cumulative_gain: Option<f64>,
}

/// Additive statistics of a segment's rows.
#[derive(Clone, Copy, Default)]
pub(super) struct SegmentSums {
    row_count: u64,
    weight: WeightSum,
    positive_weight: f64,
    predicted_weight: f64,
}

impl SegmentSums {
    pub fn add_row(&mut self, prob: f64, is_positive: bool, weight: f64) {
        self.row_count += 1;
        self.weight = self.weight + WeightSum::from_weight(weight);
        self.positive_weight += weight * f64::from(is_positive);
        self.predicted_weight += weight * prob;
    }

    /// `None` for an empty segment. `total` covers all rows.
    pub fn to_rates(self, id: u32, total: SegmentSums) -> Option<SegmentRates> {
        let observed = ConfidenceInterval::from_rate(self.positive_weight, self.weight)?;
        let base_rate = total.positive_weight / total.weight.total;
        Some(SegmentRates {
            id,
            rows: self.row_count,
            predicted: self.predicted_weight / self.weight.total,
            observed: observed.value,
            observed_interval: (observed.low, observed.high),
            lift: (base_rate > 0.0).then(|| observed.value / base_rate),
            cumulative_share: None,
            cumulative_gain: None,
        })
    }
}

/// The rates of `leaves`, accumulated in their order.
pub(super) fn compute_leaf_rates(
    leaves: impl Iterator<Item = (u32, SegmentSums)>,
    total: SegmentSums,
) -> Vec<SegmentRates> {
    let (mut weight, mut positive_weight) = (0.0, 0.0);
    let accumulate_leaf = |(id, sums): (u32, SegmentSums)| {
        weight += sums.weight.total;
        positive_weight += sums.positive_weight;
        Some(SegmentRates {
            cumulative_share: Some(weight / total.weight.total),
            cumulative_gain: (total.positive_weight > 0.0)
                .then(|| positive_weight / total.positive_weight),
            ..sums.to_rates(id, total)?
        })
    };
    leaves.filter_map(accumulate_leaf).collect()
}

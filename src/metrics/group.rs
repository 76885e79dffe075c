//! The unit from which every metric is computed.

use std::{iter::Sum, ops::Add};

use serde::{Deserialize, Serialize};

use crate::{
    task::ClassId,
    tree::{NodeEstimate, Prediction, Probs},
};

/// The case weights of some rows. Without weights, both fields equal the row count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WeightSum {
    pub total: f64,
    pub squares: f64,
}

impl WeightSum {
    pub fn from_count(row_count: f64) -> WeightSum {
        WeightSum {
            total: row_count,
            squares: row_count,
        }
    }

    pub fn from_weight(weight: f64) -> WeightSum {
        WeightSum {
            total: weight,
            squares: weight * weight,
        }
    }

    /// Kish's effective sample size.
    pub fn count_effective_rows(self) -> f64 {
        self.total * (self.total / self.squares.max(f64::MIN_POSITIVE))
    }
}

impl Add for WeightSum {
    type Output = WeightSum;

    fn add(self, other: WeightSum) -> WeightSum {
        WeightSum {
            total: self.total + other.total,
            squares: self.squares + other.squares,
        }
    }
}

impl Sum for WeightSum {
    fn sum<I: Iterator<Item = WeightSum>>(sums: I) -> WeightSum {
        sums.fold(WeightSum::default(), Add::add)
    }
}

/// Rows that share one prediction, with their label counts by class.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PredictionGroup {
    pub probs: Probs,
    pub decision: ClassId,
    pub counts: Vec<u32>,
    /// By class. Empty if the rows are unweighted.
    pub weights: Vec<WeightSum>,
    /// The cross-validation fold whose model made the prediction, or else 0.
    pub fold: usize,
}

impl PredictionGroup {
    pub(super) fn new(prediction: Prediction, counts: Vec<u32>) -> PredictionGroup {
        PredictionGroup {
            probs: prediction.probs,
            decision: prediction.decision,
            counts,
            ..PredictionGroup::default()
        }
    }

    /// The training labels of a node. A session's weights are scaled so that their squares have
    /// the same sum, which stands in for the node's own.
    pub fn from_estimate(
        estimate: &NodeEstimate,
        probs: Probs,
        decision: ClassId,
    ) -> PredictionGroup {
        let weights = estimate.label_weights.iter().copied();
        PredictionGroup {
            probs,
            decision,
            counts: estimate.counts.clone(),
            weights: weights.map(WeightSum::from_count).collect(),
            fold: 0,
        }
    }

    /// A group that contains a single row.
    pub fn from_row(probs: Probs, decision: ClassId, label: ClassId) -> PredictionGroup {
        let counts = (0..probs.len())
            .map(|class| u32::from(class == label))
            .collect();
        PredictionGroup {
            probs,
            decision,
            counts,
            ..PredictionGroup::default()
        }
    }

    /// `weight` is `None` for every row of an unweighted table.
    pub fn add_row(&mut self, label: ClassId, weight: Option<f64>) {
        self.counts[label] += 1;
        if let Some(weight) = weight {
            self.weights.resize(self.counts.len(), WeightSum::default());
            self.weights[label] = self.weights[label] + WeightSum::from_weight(weight);
        }
    }

    pub fn get_weight(&self, label: ClassId) -> WeightSum {
        let unweighted = WeightSum::from_count(self.counts[label].into());
        self.weights.get(label).copied().unwrap_or(unweighted)
    }
}

/// The weight of the rows in `groups` that are labelled `class`, and of those that are not.
pub(super) fn sum_one_vs_rest<'a>(
    groups: impl IntoIterator<Item = &'a PredictionGroup>,
    class: ClassId,
) -> (f64, f64) {
    let mut sums = [0.0; 2];
    for group in groups {
        for label in 0..group.counts.len() {
            sums[usize::from(label != class)] += group.get_weight(label).total;
        }
    }
    sums.into()
}

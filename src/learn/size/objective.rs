//! Scores the leaves of a tree on labelled rows.

use crate::{
    learn::{
        hyperparameters::{BRIER_SKILL_WEIGHT, CONDITION_PENALTY},
        stats::probs::to_probs,
    },
    metrics::{PredictionGroup, compute_auc},
    tree::{NodeEstimate, compute_gini},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SizeScore {
    pub auc: f64,
    /// The share of the base rates' squared error that the tree removes.
    pub brier_skill: f64,
}

impl SizeScore {
    /// `None` unless two classes have at least two labels each.
    pub fn from_leaves(leaves: &[PredictionGroup]) -> Option<SizeScore> {
        let auc = compute_auc(leaves)?.value;
        let mut class_totals = vec![0.0; leaves[0].counts.len()];
        let mut squared_error = 0.0;
        for leaf in leaves {
            let squared_norm = 1.0 - compute_gini(&leaf.probs);
            for (class, class_total) in class_totals.iter_mut().enumerate() {
                let weight = leaf.get_weight(class).total;
                *class_total += weight;
                squared_error += weight * (1.0 - 2.0 * leaf.probs[class] + squared_norm);
            }
        }
        let base_error = class_totals.iter().sum::<f64>() * compute_gini(&to_probs(class_totals));
        Some(SizeScore {
            auc,
            brier_skill: 1.0 - squared_error / base_error,
        })
    }

    /// The value that size selection maximises, for a tree with `condition_count` conditions.
    pub fn compute_objective(self, condition_count: u32) -> f64 {
        self.auc + BRIER_SKILL_WEIGHT * self.brier_skill
            - CONDITION_PENALTY * f64::from(condition_count)
    }
}

pub fn to_prediction_group(estimate: &NodeEstimate) -> PredictionGroup {
    PredictionGroup::from_estimate(estimate, estimate.probs.clone(), 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_match_values_worked_by_hand() {
        let leaves = [(0.75, [3, 1]), (0.25, [1, 3])].map(|(prob, counts)| PredictionGroup {
            probs: vec![prob, 1.0 - prob],
            counts: counts.into(),
            ..PredictionGroup::default()
        });
        // Of 16 pairs, 9 are ordered and 6 are tied. The squared error falls from 1/2 to 3/8.
        assert_eq!(
            SizeScore::from_leaves(&leaves),
            Some(SizeScore {
                auc: 0.75,
                brier_skill: 0.25
            })
        );
    }
}

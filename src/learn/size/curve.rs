//! Cross-validated scores by tree size, and the size that they select.

use super::objective::SizeScore;
use crate::{
    learn::{hyperparameters::SIGNAL_TEST_SCALE, teacher::model::TeacherInputs},
    tree::{GrowthOptions, NodeId, TreeSize, TreeState, Veto, argmax},
};

#[derive(Clone, Debug, PartialEq)]
pub struct SizeCurve {
    /// Indexed by condition count, from 0. Each is a mean over the folds.
    pub scores: Vec<SizeScore>,
    /// The number of validation rows of each class.
    pub class_counts: Vec<u32>,
}

impl SizeCurve {
    /// The condition count with the highest objective, or 0 if no size beats chance.
    pub fn select_size(&self) -> u32 {
        let objectives = (0..)
            .zip(&self.scores)
            .map(|(size, score)| score.compute_objective(size));
        if self.has_signal() {
            argmax(objectives) as u32
        } else {
            0
        }
    }

    /// Tests the best AUC against the Mann-Whitney null distribution. The critical value rises with
    /// the label count, as in the Bayesian information criterion.
    fn has_signal(&self) -> bool {
        let class_sizes = self.class_counts.iter().filter(|count| **count > 0);
        let class_sizes: Vec<f64> = class_sizes.map(|&count| count.into()).collect();
        let label_count: f64 = class_sizes.iter().sum();
        let variances = class_sizes
            .iter()
            .map(|size| (label_count + 1.0) / (12.0 * size * (label_count - size)));
        // One-vs-rest AUCs are correlated. The factor of 2 is exact for two classes.
        let variance = 2.0 * variances.sum::<f64>() / (class_sizes.len() as f64).powi(2);
        let min_auc = 0.5 + (variance * SIGNAL_TEST_SCALE * label_count.ln()).sqrt();
        self.scores.iter().any(|score| score.auc > min_auc)
    }
}

/// The inputs that determine a size curve; its cache key.
#[derive(PartialEq)]
pub struct SizeCurveInputs {
    teacher: TeacherInputs,
    options: GrowthOptions,
    vetoes: Vec<Veto>,
}

impl SizeCurveInputs {
    pub fn from_state(state: &TreeState) -> SizeCurveInputs {
        SizeCurveInputs {
            teacher: TeacherInputs::from_state(state),
            options: GrowthOptions {
                size: TreeSize::Auto,
                ..state.get_options().clone()
            },
            vetoes: (state
                .get_vetoes()
                .iter()
                .filter(|veto| is_root_veto(veto))
                .cloned())
            .collect(),
        }
    }
}

pub fn is_root_veto(veto: &Veto) -> bool {
    veto.node == NodeId::ROOT
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select_size(aucs: &[f64], class_size: u32) -> u32 {
        let scores = aucs.iter().map(|&auc| SizeScore {
            auc,
            brier_skill: 0.0,
        });
        SizeCurve {
            scores: scores.collect(),
            class_counts: vec![class_size; 2],
        }
        .select_size()
    }

    #[test]
    fn selects_last_size_that_repays_its_conditions() {
        assert_eq!(select_size(&[0.5, 0.7, 0.7, 0.8, 0.801, 0.802], 500), 3);
    }

    #[test]
    fn weak_auc_requires_more_labels() {
        // The standard errors are 0.058 and 0.006.
        assert_eq!(select_size(&[0.5, 0.58], 50), 0);
        assert_eq!(select_size(&[0.5, 0.58], 5_000), 1);
    }
}

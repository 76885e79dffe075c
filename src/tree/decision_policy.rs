//! Decision policies, which map the class probabilities of a leaf to a predicted class.

use serde::{Deserialize, Serialize};

use crate::{
    task::{ClassId, Task},
    util::text::format_percent,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DecisionPolicy {
    #[default]
    MostLikely,
    /// The misclassification cost of each true class.
    Costs(Vec<f64>),
    /// Predicts `class` in leaves of descending probability until its sensitivity reaches `target`.
    Sensitivity {
        class: ClassId,
        #[serde(rename = "wanted")]
        target: f64,
    },
}

/// The index of the largest weight. Ties go to the lowest index, and an empty input gives 0.
pub fn argmax(weights: impl IntoIterator<Item = f64>) -> ClassId {
    let best = weights
        .into_iter()
        .enumerate()
        .min_by(|a, b| b.1.total_cmp(&a.1));
    best.map_or(0, |(class, _)| class)
}

/// The class whose probability is displayed: class 0 in a binary task, otherwise the most probable.
pub fn select_display_class(probs: &[f64]) -> ClassId {
    if probs.len() == 2 {
        0
    } else {
        argmax(probs.iter().copied())
    }
}

impl DecisionPolicy {
    /// The predicted class of each group, given as (fraction of all cases, class probabilities).
    pub fn decide_classes(&self, groups: &[(f64, &[f64])]) -> Vec<ClassId> {
        let decide_all = |select_class: &dyn Fn(&[f64]) -> ClassId| {
            groups.iter().map(|g| select_class(g.1)).collect()
        };
        match self {
            DecisionPolicy::MostLikely => decide_all(&|probs| argmax(probs.iter().copied())),
            DecisionPolicy::Costs(costs) => {
                decide_all(&|probs| argmax(probs.iter().zip(costs).map(|(p, cost)| p * cost)))
            }
            &DecisionPolicy::Sensitivity { class, target } => {
                let mut ranked: Vec<_> = groups.iter().map(|g| (g.1[class], g.0)).collect();
                ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
                let mut remaining = target * ranked.iter().map(|(p, share)| p * share).sum::<f64>();
                let last_included = ranked.iter().find(|(p, share)| {
                    remaining -= p * share;
                    remaining <= 1e-12
                });
                let cutoff = last_included.map_or(0.0, |(p, _)| *p);
                decide_all(&|probs| {
                    let class_probs = probs.iter().enumerate();
                    match probs[class] >= cutoff {
                        true => class,
                        false => {
                            argmax(class_probs.map(|(c, p)| if c == class { -1.0 } else { *p }))
                        }
                    }
                })
            }
        }
    }

    pub fn is_valid_for(&self, class_count: usize) -> bool {
        match self {
            DecisionPolicy::MostLikely => true,
            DecisionPolicy::Costs(costs) => {
                costs.len() == class_count && costs.iter().all(|c| *c > 0.0 && c.is_finite())
            }
            DecisionPolicy::Sensitivity { class, target } => {
                *class < class_count && (0.0..=1.0).contains(target)
            }
        }
    }

    pub fn format_description(&self, task: &Task) -> String {
        match self {
            DecisionPolicy::MostLikely => "the most likely class".into(),
            DecisionPolicy::Costs(costs) => {
                let costs = task.classes.iter().zip(costs);
                let costs: Vec<_> = costs
                    .map(|(c, cost)| format!("{} {cost}", c.label))
                    .collect();
                format!(
                    "the least costly class (a miss costs: {})",
                    costs.join(", ")
                )
            }
            DecisionPolicy::Sensitivity { class, target } => {
                format!(
                    "catching {} of {}",
                    format_percent(*target),
                    task.classes[*class].label
                )
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    // The prevalence of class 0 is 0.06 + 0.06 + 0.03 = 0.15.
    const GROUPS: [(f64, &[f64]); 3] =
        [(0.1, &[0.6, 0.4]), (0.3, &[0.2, 0.8]), (0.6, &[0.05, 0.95])];

    #[test]
    fn high_miss_cost_selects_rare_class() {
        assert_eq!(
            DecisionPolicy::MostLikely.decide_classes(&GROUPS),
            [0, 1, 1]
        );
        assert_eq!(
            DecisionPolicy::Costs(vec![5.0, 1.0]).decide_classes(&GROUPS),
            [0, 0, 1]
        );
    }

    #[test]
    fn sensitivity_policy_selects_fewest_leaves_reaching_target() {
        let decide_for_target =
            |target| DecisionPolicy::Sensitivity { class: 0, target }.decide_classes(&GROUPS);
        assert_eq!(decide_for_target(0.4), [0, 1, 1]);
        assert_eq!(decide_for_target(0.8), [0, 0, 1]);
        assert_eq!(decide_for_target(0.81), [0, 0, 0]);
    }
}

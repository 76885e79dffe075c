//! An additive rule set: base rates plus the effect of each rule that a case matches.

use serde::{Deserialize, Serialize};

use super::{Author, Condition, DecisionPolicy, Probs, RoutingContext, TestKind, argmax};
use crate::{
    data::RowIndex,
    task::{ClassId, Task},
    util::text::format_points,
};

pub const MAX_RULES: usize = 50;

/// Effects are summed as integer multiples of `1 / FIXED_POINT_SCALE`, so that every export target
/// computes the same sum.
pub const FIXED_POINT_SCALE: f64 = 10_000.0;

/// A bitmask of the rules that a case matches; bit 0 is the first rule.
pub type RuleMask = u64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub conditions: Vec<Condition>,
    /// The amount added to the probability of each class.
    pub effect: Vec<f64>,
    /// The fraction of the labelled rows that match the rule.
    pub share: f64,
    pub by: Author,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RuleVeto {
    pub conditions: Vec<Condition>,
    pub reason: String,
    pub by: String,
}

/// The weight of one model's log-probabilities relative to the rule set's, fitted on validation
/// rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LlmBlend {
    pub model: String,
    pub weight: f64,
    /// The model's mean log-probability for each class, subtracted to remove its bias.
    pub centre: Vec<f64>,
    pub rows: u32,
}

/// Validation AUC against the number of rules.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RuleCountCurve {
    /// `auc[i]` is the AUC with `i + 1` rules.
    pub auc: Vec<f64>,
    pub ensemble: f64,
    pub elbow: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RuleSet {
    pub base: Probs,
    pub rules: Vec<Rule>,
    /// Whether this rule set is the active predictor. Otherwise it is only prompt context for tree
    /// growth.
    pub predicts: bool,
    /// The conditions that select the training rows; empty for the whole table.
    pub scope: Vec<Condition>,
    pub vetoes: Vec<RuleVeto>,
    pub curve: RuleCountCurve,
    pub blend: Option<LlmBlend>,
    /// The training label counts by class for each rule mask. Exports omit them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[serde(rename = "cells")]
    pub label_counts: Vec<(RuleMask, Vec<u32>)>,
}

pub fn to_fixed_point(probability: f64) -> i64 {
    (probability * FIXED_POINT_SCALE).round() as i64
}

impl RuleCountCurve {
    pub fn get_auc(&self, rule_count: usize) -> Option<f64> {
        self.auc.get(rule_count.checked_sub(1)?).copied()
    }
}

impl Rule {
    /// As in "age is above 50 and smoker is current".
    pub fn format_conditions(&self, task: &Task) -> String {
        Condition::format_clauses_with_missing(&self.conditions, task).join(" and ")
    }

    /// The class whose effect is displayed: class 0 in a binary task, otherwise the one with the
    /// largest absolute effect.
    pub fn select_display_class(&self) -> ClassId {
        match self.effect.len() {
            2 => 0,
            _ => argmax(self.effect.iter().map(|effect| effect.abs())),
        }
    }

    pub fn format_sentence(&self, task: &Task) -> String {
        let effect = self.effect[self.select_display_class()];
        format!(
            "If {}, the chance that the {} {} {} by {} points.",
            self.format_conditions(task),
            task.case,
            task.classes[self.select_display_class()].phrase,
            if effect < 0.0 { "falls" } else { "rises" },
            format_points(effect.abs())
        )
    }
}

impl RuleSet {
    pub fn compute_masks(&self, routing: RoutingContext, rows: &[RowIndex]) -> Vec<RuleMask> {
        let mut masks = vec![0; rows.len()];
        for (rule_index, rule) in self.rules.iter().enumerate() {
            let matches_row = routing.compile_matcher(&rule.conditions);
            for (mask, &row) in masks.iter_mut().zip(rows) {
                *mask |= RuleMask::from(matches_row(row)) << rule_index;
            }
        }
        masks
    }

    /// The rules set in `mask`, each with its 1-based number.
    pub fn iter_matched_rules(&self, mask: RuleMask) -> impl Iterator<Item = (usize, &Rule)> {
        (1..)
            .zip(&self.rules)
            .filter(move |(number, _)| mask >> (number - 1) & 1 == 1)
    }

    /// The fixed-point score of each class, clamped to `0..=FIXED_POINT_SCALE`.
    pub fn compute_scores(&self, mask: RuleMask) -> Vec<f64> {
        let score = |(class, base): (usize, &f64)| {
            let effects = self
                .iter_matched_rules(mask)
                .map(|(_, rule)| to_fixed_point(rule.effect[class]));
            ((to_fixed_point(*base) + effects.sum::<i64>()) as f64).clamp(0.0, FIXED_POINT_SCALE)
        };
        self.base.iter().enumerate().map(score).collect()
    }

    pub fn compute_probs(&self, mask: RuleMask) -> Probs {
        let scores = self.compute_scores(mask);
        let total: f64 = scores.iter().sum();
        scores.iter().map(|score| score / total).collect()
    }

    /// Class costs for `policy`; the predicted class maximises score times cost. A target
    /// sensitivity converts to the lowest cost for its class that reaches it on the training
    /// labels.
    pub fn compute_costs(&self, policy: &DecisionPolicy) -> Vec<f64> {
        let mut costs = vec![1.0; self.base.len()];
        match *policy {
            DecisionPolicy::MostLikely => {}
            DecisionPolicy::Costs(ref class_costs) => costs.clone_from(class_costs),
            DecisionPolicy::Sensitivity { class, target } => {
                let required_cost = |(mask, counts): &(RuleMask, Vec<u32>)| {
                    let mut scores = self.compute_scores(*mask);
                    let class_score = std::mem::take(&mut scores[class]).max(1.0);
                    (
                        scores.into_iter().fold(1.0, f64::max) / class_score,
                        f64::from(counts[class]),
                    )
                };
                let mut ranked: Vec<_> = self.label_counts.iter().map(required_cost).collect();
                ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
                let mut remaining = target * ranked.iter().map(|(_, count)| count).sum::<f64>();
                let last_included = ranked.iter().find(|(_, count)| {
                    remaining -= count;
                    remaining <= 1e-9
                });
                costs[class] = last_included.map_or(1.0, |(cost, _)| cost * (1.0 + 1e-9));
            }
        }
        costs
    }

    pub(super) fn is_valid_for(&self, task: &Task) -> bool {
        let class_count = task.classes.len();
        let sums_to = |values: &[f64], total: f64| {
            values.len() == class_count
                && values.iter().all(|value| value.abs() <= 10.0)
                && (values.iter().sum::<f64>() - total).abs() < 0.01
        };
        let is_valid_rule = |rule: &Rule| {
            (1..=super::MAX_DEPTH as usize).contains(&rule.conditions.len())
                && rule.conditions.iter().all(|c| {
                    c.test.is_valid_for(task)
                        && ![TestKind::Question, TestKind::Similar, TestKind::Points]
                            .contains(&c.test.get_kind())
                })
                && sums_to(&rule.effect, 0.0)
        };
        self.rules.len() <= MAX_RULES
            && sums_to(&self.base, 1.0)
            && self.rules.iter().all(is_valid_rule)
            && (!self.predicts || self.scope.is_empty())
            && self
                .label_counts
                .iter()
                .all(|(_, counts)| counts.len() == class_count)
            && self
                .blend
                .iter()
                .all(|b| b.centre.len() == class_count && b.weight.is_finite())
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use crate::{
        task::tests::make_clinic_task,
        tree::{Predicate, Side, SplitTest},
    };

    /// Base rate 30%; age above 50 adds 40 percentage points, and age above 70 adds 45 more.
    pub(crate) fn make_age_rule_set() -> RuleSet {
        let rule = |threshold, effect: f64| Rule {
            conditions: vec![Condition {
                test: SplitTest {
                    feature: "age".into(),
                    predicate: Predicate::Threshold { threshold },
                    missing: Side::No,
                },
                side: Side::Yes,
            }],
            effect: vec![effect, -effect],
            share: 0.25,
            by: Author::Data,
        };
        RuleSet {
            base: vec![0.3, 0.7],
            rules: vec![rule(50.0, 0.4), rule(70.0, 0.45)],
            predicts: true,
            label_counts: vec![(0, vec![3, 7]), (1, vec![4, 2]), (3, vec![3, 0])],
            ..RuleSet::default()
        }
    }

    #[test]
    fn effects_are_summed_and_clamped_to_unit_interval() {
        assert_eq!(
            [0, 1, 3].map(|mask| make_age_rule_set().compute_probs(mask)[0]),
            [0.3, 0.7, 1.0]
        );
        assert_eq!(
            make_age_rule_set().rules[0].format_sentence(&make_clinic_task()),
            "If age is above 50, the chance that the patient is ill rises by 40 points."
        );
    }

    #[test]
    fn target_sensitivity_converts_to_class_cost() {
        let cost = |target| {
            make_age_rule_set().compute_costs(&DecisionPolicy::Sensitivity { class: 0, target })[0]
        };
        assert!((cost(0.7) - 3.0 / 7.0).abs() < 1e-6 && (cost(0.8) - 7.0 / 3.0).abs() < 1e-6);
    }
}

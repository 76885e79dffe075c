//! Predictions for rows, from the tree or from the active rule set.

use foldhash::HashMap;

use super::{NodeId, Probs, RoutingContext, RuleMask, RuleSet, SplitTest, TreeState, argmax};
use crate::{data::RowIndex, task::ClassId};

#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    /// The leaf id, or the matched rules, as in "r1 r4".
    pub leaf: String,
    pub probs: Probs,
    pub decision: ClassId,
}

/// Predictions for a list of rows, with each distinct prediction stored once.
pub struct Predictions {
    pub distinct: Vec<Prediction>,
    /// For each row, the index of its prediction in `distinct`.
    pub index_by_row: Vec<u32>,
}

impl Predictions {
    fn new<K: Copy + Eq + std::hash::Hash>(
        keys: Vec<K>,
        make_prediction: impl Fn(K) -> Prediction,
    ) -> Predictions {
        let (mut index_by_key, mut distinct) = (HashMap::default(), vec![]);
        let get_or_insert_index = |key| {
            *index_by_key.entry(key).or_insert_with(|| {
                distinct.push(make_prediction(key));
                distinct.len() as u32 - 1
            })
        };
        Predictions {
            index_by_row: keys.into_iter().map(get_or_insert_index).collect(),
            distinct,
        }
    }
}

impl RuleSet {
    pub fn predict_from_mask(&self, mask: RuleMask, costs: &[f64]) -> Prediction {
        let names: Vec<_> = self
            .iter_matched_rules(mask)
            .map(|(number, _)| format!("r{number}"))
            .collect();
        Prediction {
            leaf: names.join(" "),
            probs: self.compute_probs(mask),
            decision: argmax(
                self.compute_scores(mask)
                    .iter()
                    .zip(costs)
                    .map(|(s, cost)| s * cost),
            ),
        }
    }
}

impl TreeState {
    pub fn predict_rows(&self, routing: RoutingContext, rows: &[RowIndex]) -> Predictions {
        if let Some(rules) = self.get_active_rule_set() {
            let costs = rules.compute_costs(self.get_policy());
            return Predictions::new(rules.compute_masks(routing, rows), |mask| {
                rules.predict_from_mask(mask, &costs)
            });
        }
        let decisions = self.compute_decisions();
        Predictions::new(self.route_to_leaves(routing, rows), |leaf: NodeId| {
            Prediction {
                leaf: leaf.to_string(),
                probs: self.compute_probs(leaf),
                decision: decisions[&leaf],
            }
        })
    }

    /// The names of the prediction columns, shared by every output format.
    pub fn get_prediction_columns(&self) -> Vec<String> {
        let probs = self
            .get_task()
            .classes
            .iter()
            .map(|class| format!("p_{}", class.label));
        ["prediction".into()]
            .into_iter()
            .chain(probs)
            .chain(["leaf".into()])
            .collect()
    }

    /// Every test that a prediction may evaluate.
    pub fn collect_active_tests(&self) -> Vec<&SplitTest> {
        match self.get_active_rule_set() {
            Some(rule_set) => rule_set
                .rules
                .iter()
                .flat_map(|r| &r.conditions)
                .map(|c| &c.test)
                .collect(),
            None => self
                .iter_nodes()
                .filter_map(|(_, node)| node.get_test())
                .collect(),
        }
    }

    /// The features that a prediction requires, in task order.
    pub fn collect_required_features(&self) -> Vec<&str> {
        let tests = self.collect_active_tests();
        let names = self
            .get_task()
            .features
            .iter()
            .map(|feature| feature.name.as_str());
        names
            .filter(|name| tests.iter().any(|test| test.reads_feature(name)))
            .collect()
    }
}

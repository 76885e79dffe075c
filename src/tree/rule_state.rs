//! The session's rule set, and the rules that remain relevant at a node.

use super::{NodeId, Rule, RuleSet, TreeState};

impl TreeState {
    pub fn get_rule_set(&self) -> Option<&RuleSet> {
        self.rules.as_deref()
    }

    /// The first few rules whose outcome the path to `node` does not determine, as sentences for a
    /// prompt.
    pub fn format_relevant_rules(&self, node: NodeId) -> Vec<String> {
        const MAX_RULES_IN_PROMPT: usize = 4;
        let path = self.get_path_conditions(node);
        let is_undetermined = |rule: &&Rule| {
            let implied_results = || {
                rule.conditions.iter().map(|c| {
                    self.find_implied_side(node, &c.test)
                        .map(|side| side == c.side)
                })
            };
            let is_allowed = rule
                .conditions
                .iter()
                .all(|c| self.find_excluded_feature(node, &c.test).is_none());
            is_allowed
                && implied_results().all(|result| result != Some(false))
                && implied_results().any(|result| result.is_none())
        };
        let rule_set = self
            .get_rule_set()
            .filter(|rule_set| path.starts_with(&rule_set.scope));
        let rules = rule_set
            .into_iter()
            .flat_map(|rule_set| &rule_set.rules)
            .filter(is_undetermined);
        rules
            .take(MAX_RULES_IN_PROMPT)
            .map(|rule| rule.format_sentence(self.get_task()))
            .collect()
    }

    /// The rule set, if it is the active predictor instead of the tree.
    pub fn get_active_rule_set(&self) -> Option<&RuleSet> {
        self.get_rule_set().filter(|rules| rules.predicts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        task::tests::make_clinic_task,
        tree::{Approval, Author, GrowthOptions, Side, TreeEvent, rules::tests::make_age_rule_set},
    };

    #[test]
    fn prompt_omits_rules_determined_by_path() {
        let mut state = TreeState::new(make_clinic_task(), GrowthOptions::default(), vec![]);
        let test = make_age_rule_set().rules[0].conditions[0].test.clone();
        let split = crate::tree::Split {
            test,
            by: Author::Data,
            reason: String::new(),
        };
        state
            .apply(TreeEvent::Rules(Some(Box::new(make_age_rule_set()))))
            .unwrap();
        state
            .apply(TreeEvent::Inserted {
                node: NodeId::ROOT,
                split,
                side: Side::No,
            })
            .unwrap();
        let [young, old] = NodeId::ROOT
            .get_children()
            .map(|node| state.format_relevant_rules(node));
        assert!(young.is_empty() && old.len() == 1 && old[0].contains("above 70"));
        assert!(
            state.get_active_rule_set().is_none(),
            "a split root hands the predictions to the tree"
        );
    }

    #[test]
    fn changing_rules_revokes_approval() {
        let mut state = TreeState::new(make_clinic_task(), GrowthOptions::default(), vec![]);
        let approval = Approval {
            by: "a reviewer".into(),
            at: jiff::Timestamp::UNIX_EPOCH,
        };
        let mut rules = make_age_rule_set();
        state
            .apply(TreeEvent::Rules(Some(Box::new(rules.clone()))))
            .unwrap();
        state
            .apply(TreeEvent::Approved {
                node: None,
                approval,
            })
            .unwrap();
        assert!(state.get_tree_approval().is_some());
        rules.rules.pop();
        state
            .apply(TreeEvent::Rules(Some(Box::new(rules))))
            .unwrap();
        assert!(state.get_tree_approval().is_none());
    }
}

//! Inserts a rule into the tree as a branch.

use super::editor::{EditError, TreeEditor, reject};
use crate::{
    controller::rules::{build_no_rule_error, require_rules},
    learn,
    tree::{Candidate, Condition, InvalidEvent, NodeId, Split, TreeEvent, TreeState},
};

impl TreeEditor<'_> {
    /// Rows that satisfy the rule get their own leaf. All other rows go through the original
    /// subtree at `subtree_root`, which is copied below each of the rule's conditions.
    pub(super) fn graft_rule(
        &mut self,
        subtree_root: NodeId,
        rule_index: usize,
    ) -> Result<String, EditError> {
        self.get_state().require_node(subtree_root)?;
        let original_state = self.get_state().clone();
        let rule = require_rules(&original_state)?
            .rules
            .get(rule_index)
            .ok_or_else(build_no_rule_error)?;
        let mut node = subtree_root;
        for Condition { test, side } in &rule.conditions {
            let candidate = learn::evaluate_test(self.get_learner()?, self.get_state(), node, test);
            match self
                .get_state()
                .find_implied_side(node, test)
                .or(candidate.find_sole_side())
            {
                Some(implied_side) if implied_side == *side => continue,
                Some(_) => {
                    return reject(format!("no case at node {subtree_root} meets this rule"));
                }
                None if self.get_state().find_veto(node, test).is_some()
                    || !self.get_state().is_feature_allowed(node, &test.feature) =>
                {
                    return reject(format!("this test of {} is ruled out here", test.feature));
                }
                None => {}
            }
            let split = Split {
                test: test.clone(),
                by: self.get_author(),
                reason: "Grafted from a rule.".into(),
            };
            self.apply_event(TreeEvent::Inserted {
                node,
                split,
                side: side.opposite(),
            })?;
            if node != subtree_root {
                self.copy_subtree(
                    &original_state,
                    subtree_root,
                    node.get_child(side.opposite()),
                )?;
            }
            node = node.get_child(*side);
        }
        if node == subtree_root {
            return reject(format!(
                "every case at node {subtree_root} meets this rule already"
            ));
        }
        self.remove_redundant_splits(subtree_root)?;
        Ok(format!(
            "graft \"{}\" at node {subtree_root}",
            rule.format_conditions(original_state.get_task())
        ))
    }

    pub(super) fn copy_subtree(
        &mut self,
        source: &TreeState,
        source_root: NodeId,
        destination_root: NodeId,
    ) -> Result<(), InvalidEvent> {
        for (id, node) in source.iter_subtree(source_root) {
            if let Some(split) = node.get_split().cloned() {
                let branches = id
                    .get_children()
                    .map(|child| source[child].estimate.clone());
                let candidate = Box::new(Candidate {
                    split,
                    branches,
                    gain: 0.0,
                });
                self.apply_event(TreeEvent::Split {
                    node: id.rebase(source_root, destination_root),
                    candidate,
                    depth: 0,
                })?;
            }
        }
        Ok(())
    }
}

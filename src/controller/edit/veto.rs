//! Vetoing a test or excluding a feature, and choosing replacement splits.

use std::sync::mpsc;

use super::editor::{EditError, TreeEditor};
use crate::{
    learn::{self, JobContext, SplitDecision},
    task::FeatureRole,
    tree::{
        Candidate, ChecklistItem, Condition, InvalidEvent, Node, NodeId, NodeKind, RuleSet, Split,
        StopReason, TreeEvent, TreeSize, TreeState, Veto, VetoTarget,
    },
    util::job_handle::JobHandle,
};

impl TreeEditor<'_> {
    pub(super) fn apply_veto(&mut self, veto: Veto) -> Result<String, EditError> {
        self.apply_event(TreeEvent::Vetoed(veto.clone()))?;
        let mut step = format!("veto {}", veto.format_target(self.get_state().get_task()));
        if !veto.reason.is_empty() {
            step += &format!(" ({})", veto.reason);
        }
        let was_split = !self.get_state()[veto.node].is_leaf();
        let whole_subtree = match &veto.target {
            VetoTarget::Test(test) => test.get_checklist().is_some(),
            VetoTarget::Feature(_) => true,
        };
        self.replace_excluded_splits(|state, id| {
            let is_vetoed = state[id]
                .get_test()
                .is_some_and(|test| veto.excludes_test(id, test, state.get_task()));
            is_vetoed && (whole_subtree || id == veto.node)
        })?;
        if was_split && self.get_state()[veto.node].is_leaf() {
            step += "; no other test could take its place, so it is now a leaf";
        }
        Ok(step)
    }

    /// Lifts the veto at `index` and any repeat of it, and renews the candidates that it affected.
    pub(super) fn lift_veto(&mut self, index: usize) -> Result<String, EditError> {
        self.apply_event(TreeEvent::Unvetoed(index))?;
        let veto = &self.original_state.get_vetoes()[index];
        let is_repeat = |other: &Veto| other.node == veto.node && other.target == veto.target;
        while let Some(index) = self.get_state().get_vetoes().iter().position(is_repeat) {
            self.apply_event(TreeEvent::Unvetoed(index))?;
        }
        let step = format!(
            "lift the veto on {}",
            veto.format_target(self.get_state().get_task())
        );
        let Some(learner) = self.find_blocking_learner()? else {
            return Ok(step);
        };
        let feature_name = match &veto.target {
            VetoTarget::Test(test) => &test.feature,
            VetoTarget::Feature(name) => name,
        };
        // The fit does not read a feature that is vetoed everywhere.
        if veto.node == NodeId::ROOT && matches!(veto.target, VetoTarget::Feature(_)) {
            self.reestimate_subtree(NodeId::ROOT)?;
        }
        let searched = self.get_state().iter_nodes().filter(|(id, node)| {
            let was_searched =
                !node.candidates.is_empty() || node.kind == NodeKind::Leaf(StopReason::NoTest);
            was_searched && !node.is_open() && veto.excludes_feature(*id, feature_name)
        });
        for node in searched.map(|(id, _)| id).collect::<Vec<_>>() {
            if let Some(candidates) =
                learn::rerank_candidates(learner, self.get_state(), node, feature_name)
            {
                self.apply_event(TreeEvent::Candidates { node, candidates })?;
            }
        }
        Ok(step)
    }

    pub(super) fn set_feature_role(
        &mut self,
        name: String,
        role: FeatureRole,
    ) -> Result<String, EditError> {
        let mut task = self.get_state().get_task().clone();
        let feature_index = task
            .get_feature_index(&name)
            .ok_or(InvalidEvent::FeatureNotFound(name.clone()))?;
        task.features[feature_index].role = role;
        self.apply_event(TreeEvent::Task(task))?;
        self.replace_excluded_splits(|state, id| {
            role != FeatureRole::Used
                && state[id]
                    .get_test()
                    .is_some_and(|test| test.reads_feature(&name))
        })?;
        self.reestimate_subtree(NodeId::ROOT)?;
        Ok(match role {
            FeatureRole::Used => format!("allow splits on {name}"),
            _ => format!("bar {name} from every split"),
        })
    }

    /// Drops all rules if any uses an excluded feature, because their effects were fitted jointly.
    /// Returns a suffix for the step description, empty if nothing was dropped.
    pub(super) fn drop_rules_with_excluded_features(
        &mut self,
    ) -> Result<&'static str, InvalidEvent> {
        let is_excluded = |condition: &Condition| {
            let mut vetoes = self
                .get_state()
                .get_vetoes()
                .iter()
                .filter(|veto| veto.node == NodeId::ROOT);
            self.get_state()
                .get_task()
                .iter_used_features()
                .all(|(_, feature)| feature.name != condition.test.feature)
                || vetoes.any(
                    |veto| matches!(&veto.target, VetoTarget::Feature(name) if *name == condition.test.feature),
                )
        };
        let invalid_rule_set = self.get_state().get_rule_set().filter(|rule_set| {
            rule_set
                .rules
                .iter()
                .flat_map(|rule| &rule.conditions)
                .any(is_excluded)
        });
        let Some(RuleSet { base, vetoes, .. }) = invalid_rule_set.cloned() else {
            return Ok("");
        };
        self.apply_event(TreeEvent::Rules(Some(Box::new(RuleSet {
            base,
            vetoes,
            ..RuleSet::default()
        }))))?;
        Ok("; the rules used it, so they are dropped")
    }

    /// Replaces each split for which `is_excluded` holds with the next best test, top-down.
    fn replace_excluded_splits(
        &mut self,
        is_excluded: impl Fn(&TreeState, NodeId) -> bool,
    ) -> Result<(), EditError> {
        loop {
            let next_excluded = self
                .get_state()
                .iter_nodes()
                .find(|(id, _)| is_excluded(self.get_state(), *id));
            let Some((node, _)) = next_excluded else {
                return self.prune_to_requested_size();
            };
            let is_item_excluded = |state: &TreeState, item: &ChecklistItem| {
                let test = &item.condition.test;
                state.find_excluded_feature(node, test).is_some()
                    || state.find_veto(node, test).is_some()
            };
            if self.replace_excluded_items(node, is_item_excluded)? {
                continue;
            }
            let replacement = self.find_next_best_split(node)?;
            if self.keep_subtrees_of_text_test(node, replacement.as_ref())? {
                continue;
            }
            let descendant = self
                .get_state()
                .iter_subtree(node)
                .filter(|(_, descendant)| !descendant.is_leaf());
            let split_ids: Vec<NodeId> = descendant.map(|(id, _)| id).collect();
            match replacement {
                Some(split) => {
                    self.set_split(node, split)?;
                    split_ids
                        .into_iter()
                        .try_for_each(|id| self.resplit_leaf(id))?;
                }
                None => self.apply_event(TreeEvent::MarkedLeaf {
                    node,
                    reason: StopReason::NoTest,
                })?,
            }
        }
    }

    /// The most conditions that the tree may have after this edit.
    fn get_max_condition_count(&self) -> u32 {
        match self.get_state().get_options().size {
            TreeSize::Conditions(count) => count.max(self.original_state.count_conditions()),
            _ => u32::MAX,
        }
    }

    /// Further cuts of a checklist add no condition, but each test that replaces one does.
    fn prune_to_requested_size(&mut self) -> Result<(), EditError> {
        let state = self.get_state();
        if state.count_conditions() > self.get_max_condition_count() {
            let events = learn::plan_subtree_pruning(state, NodeId::ROOT, self.original_state);
            self.transaction.apply_all(events)?;
        }
        Ok(())
    }

    /// Splits `node` again from the recorded beliefs, if it is an unedited leaf. A replacement test
    /// can make descendant splits redundant, and a veto should not reduce the tree's depth.
    fn resplit_leaf(&mut self, node: NodeId) -> Result<(), EditError> {
        let is_unedited_leaf = |leaf: &Node| {
            let is_grown = matches!(leaf.kind, NodeKind::Leaf(reason) if reason != StopReason::Pruned && reason != StopReason::Waiting);
            is_grown && leaf.probs_override.is_none() && leaf.decision_override.is_none()
        };
        let (Some(learner), true) = (
            self.find_blocking_learner()?,
            self.get_state()
                .get_node(node)
                .is_some_and(is_unedited_leaf),
        ) else {
            return Ok(());
        };
        let (sender, receiver) = mpsc::channel();
        let job = JobContext {
            client: None,
            handle: JobHandle::default(),
            on_event: Box::new(move |event| drop(sender.send(event))),
        };
        // If growth fails, as it does when the method needs an LLM, the node stays a leaf.
        let Ok(decision) =
            learn::TreeBuilder::new(learner, self.get_state()).decide_split(node, &job)
        else {
            return Ok(());
        };
        receiver
            .try_iter()
            .try_for_each(|event| self.apply_event(event))?;
        Ok(self.apply_event(match decision {
            SplitDecision::Split(candidate) => TreeEvent::Split {
                node,
                candidate,
                depth: 0,
            },
            SplitDecision::Leaf(reason) => TreeEvent::MarkedLeaf { node, reason },
        })?)
    }

    fn find_next_best_split(&self, node: NodeId) -> Result<Option<Split>, EditError> {
        let state = self.get_state();
        let learner = self.find_blocking_learner()?;
        let is_usable = |candidate: &Candidate| {
            let test = &candidate.split.test;
            let is_nontrivial = |c: Candidate| c.find_sole_side().is_none();
            state.is_test_allowed(node, test)
                && state.count_added_conditions(test) <= self.get_max_condition_count()
                && learner.is_none_or(|l| is_nontrivial(learn::evaluate_test(l, state, node, test)))
        };
        let recorded_candidate = state[node]
            .candidates
            .iter()
            .find(|c| is_usable(c))
            .cloned();
        let compute_best_candidate = || {
            let candidates = state
                .get_task()
                .iter_used_features()
                .filter_map(|(_, feature)| {
                    learn::find_best_split(learner?, state, node, &feature.name)
                });
            candidates
                .filter(is_usable)
                .max_by(|a, b| a.gain.total_cmp(&b.gain))
        };
        Ok(recorded_candidate
            .or_else(compute_best_candidate)
            .map(|candidate| candidate.split))
    }
}

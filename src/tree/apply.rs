//! Applies an event to the tree state and revokes the approvals that it invalidates.

use std::sync::Arc;

use super::{
    Candidate, DecisionPolicy, InvalidEvent, MAX_DEPTH, Node, NodeEstimate, NodeId, NodeKind, Rule,
    Side, StopReason, TreeEvent, TreeState,
};

impl TreeState {
    /// Validates and applies `event`. An invalid event leaves the state unchanged.
    pub fn apply(&mut self, event: TreeEvent) -> Result<(), InvalidEvent> {
        self.validate_event(&event)?;
        let has_approvals = self.nodes.count_approved_nodes() > 0;
        // Only a policy change or a sensitivity policy lets an event alter the decision of another
        // leaf.
        let affects_other_leaves = matches!(event, TreeEvent::Policy(_))
            || matches!(self.policy, DecisionPolicy::Sensitivity { .. });
        let old_decisions =
            (has_approvals && affects_other_leaves).then(|| self.compute_decisions());
        let old_rules = has_approvals.then(|| self.snapshot_active_rules());
        // Splitting the root makes the tree the active predictor instead of the rule set.
        let is_split_event = matches!(event, TreeEvent::Split { .. } | TreeEvent::Inserted { .. });
        if is_split_event
            && event.get_node_id() == Some(NodeId::ROOT)
            && let Some(rules) = &mut self.rules
        {
            Arc::make_mut(rules).predicts = false;
        }
        self.apply_unchecked(event);
        if old_rules.is_some_and(|old_rules| old_rules != self.snapshot_active_rules()) {
            self.revoke_subtree_approvals(NodeId::ROOT);
        }
        if let Some(old_decisions) = old_decisions {
            for (leaf, class) in self.compute_decisions() {
                if old_decisions.get(&leaf) != Some(&class) {
                    self.nodes.update_node(leaf, Node::clear_approvals);
                }
            }
        }
        Ok(())
    }

    /// The base rates, rules and costs that determine the predictions of the active rule set, if
    /// there is one.
    fn snapshot_active_rules(&self) -> Option<(Vec<f64>, Vec<Rule>, Vec<f64>)> {
        let rule_set = self.get_active_rule_set()?;
        Some((
            rule_set.base.clone(),
            rule_set.rules.clone(),
            rule_set.compute_costs(&self.policy),
        ))
    }

    fn apply_unchecked(&mut self, event: TreeEvent) {
        match event {
            TreeEvent::Task(task) => {
                self.task = Arc::new(task);
                self.revoke_subtree_approvals(NodeId::ROOT);
            }
            TreeEvent::Options(options) => self.options = Arc::new(options),
            TreeEvent::Sources(sources) => {
                // Answers are keyed by row index, so they are invalid unless the old sources are a
                // prefix of the new. Without a source, the indices are those of synthetic rows.
                if self.sources.is_empty() || !sources.starts_with(&self.sources) {
                    (self.answers, self.estimated_rows) = Default::default();
                }
                self.sources = sources;
            }
            TreeEvent::Believed { node, beliefs } => self.nodes.update_node(node, |node| {
                node.beliefs
                    .retain(|old| beliefs.iter().all(|new| new.feature != old.feature));
                node.beliefs.extend(beliefs);
            }),
            TreeEvent::BeliefOverridden {
                feature,
                belief_override,
            } => {
                self.belief_overrides.remove(&feature);
                self.belief_overrides
                    .extend(belief_override.map(|belief_override| (feature, belief_override)));
            }
            TreeEvent::Candidates { node, candidates } => self
                .nodes
                .update_node(node, |node| node.candidates = candidates),
            TreeEvent::Split {
                node,
                candidate,
                depth,
            } => {
                let Candidate {
                    split, branches, ..
                } = *candidate;
                for (child, estimate) in node.get_children().into_iter().zip(branches) {
                    if self.get_node(child).is_some() {
                        self.invalidate_subtree(child);
                        self.nodes
                            .update_node(child, |node| node.estimate = estimate);
                    } else {
                        let leaf = Node::new(get_initial_node_kind(child, depth), estimate);
                        self.nodes.insert_node(child, Arc::new(leaf));
                    }
                }
                self.edit_node(node, |node| {
                    (node.kind, node.probs_override, node.decision_override) =
                        (NodeKind::Split(split), None, None);
                });
            }
            TreeEvent::Explained { node, explanation } => {
                if self[node].approval.is_none() {
                    self.nodes
                        .update_node(node, |node| node.explanation = Some(explanation));
                }
            }
            TreeEvent::Opened { node, depth } => {
                self.collapse_to_leaf(node, get_initial_node_kind(node, depth))
            }
            TreeEvent::MarkedLeaf { node, reason } => {
                self.collapse_to_leaf(node, NodeKind::Leaf(reason))
            }
            TreeEvent::Failed { node, cause } => {
                let depth = match self[node].kind {
                    NodeKind::Open { depth } => depth,
                    _ => node.get_depth() + 1,
                };
                self.edit_node(node, |node| node.kind = NodeKind::Failed { depth, cause });
            }
            TreeEvent::Lifted { node, side } => {
                let old = self[node].clone();
                self.remove_subtree(node.get_child(side.opposite()));
                self.move_threads(node.get_child(side.opposite()), |_| node);
                self.move_subtree(node.get_child(side), node);
                self.inherit_annotations(node, &old);
            }
            TreeEvent::ChildrenSwapped { node } => self.swap_children(node),
            TreeEvent::Inserted { node, split, side } => {
                let old = self[node].clone();
                self.move_subtree(node, node.get_child(side));
                for (id, kind) in [
                    (node, NodeKind::Split(split)),
                    (
                        node.get_child(side.opposite()),
                        NodeKind::Leaf(StopReason::Depth),
                    ),
                ] {
                    self.nodes
                        .insert_node(id, Arc::new(Node::new(kind, old.estimate.clone())));
                }
                self.inherit_annotations(node, &old);
            }
            TreeEvent::Estimates(estimates) => estimates
                .into_iter()
                .for_each(|(id, new_estimate)| self.set_estimate(id, new_estimate)),
            TreeEvent::Overridden { node, probs } => {
                self.edit_node(node, |node| node.probs_override = probs)
            }
            TreeEvent::Decided { node, class } => {
                self.edit_node(node, |node| node.decision_override = class)
            }
            TreeEvent::Noted { node, text } => self.edit_node(node, |node| node.note = text),
            TreeEvent::Steered { node, text } => {
                self.nodes.update_node(node, |node| node.steer = text)
            }
            TreeEvent::Locked { node, locked } => {
                self.nodes.update_node(node, |node| node.locked = locked)
            }
            TreeEvent::Vetoed(veto) => self.vetoes.push(veto),
            TreeEvent::Unvetoed(index) => drop(self.vetoes.remove(index)),
            TreeEvent::Labelled { row, class } => {
                let labels = Arc::make_mut(&mut self.manual_labels);
                labels.remove(&row);
                labels.extend(class.map(|class| (row, class)));
            }
            TreeEvent::Review(event) => self.apply_review_event(event),
            TreeEvent::Policy(policy) => self.policy = policy,
            TreeEvent::Rules(rules) => self.rules = rules.map(Arc::from),
            TreeEvent::Answered {
                feature,
                question,
                scores,
            } => self.record_answers((feature, question), scores),
            TreeEvent::AnswersEstimated {
                feature,
                question,
                rows,
            } => self.record_estimated_answers((feature, question), rows),
            TreeEvent::Approved { node, approval } => {
                for id in node.map_or_else(|| self.collect_subtree_ids(NodeId::ROOT), |id| vec![id])
                {
                    self.nodes
                        .update_node(id, |node| node.add_approval(&approval));
                }
            }
        }
    }

    /// Applies an `update` that revokes the approvals of node `id`.
    fn edit_node(&mut self, id: NodeId, update: impl FnOnce(&mut Node)) {
        self.nodes.update_node(id, |node| {
            node.clear_approvals();
            update(node);
        });
    }

    fn collect_subtree_ids(&self, subtree_root: NodeId) -> Vec<NodeId> {
        self.iter_subtree(subtree_root).map(|(id, _)| id).collect()
    }

    fn revoke_subtree_approvals(&mut self, subtree_root: NodeId) {
        for id in self.collect_subtree_ids(subtree_root) {
            self.nodes.update_node(id, Node::clear_approvals);
        }
    }

    /// Clears the approvals, beliefs and candidates of a subtree, which now receives different
    /// rows.
    fn invalidate_subtree(&mut self, subtree_root: NodeId) {
        for id in self.collect_subtree_ids(subtree_root) {
            self.edit_node(id, |node| {
                node.beliefs.clear();
                node.candidates.clear();
            });
        }
    }

    /// Copies the beliefs, note and steer of `replaced` to node `id`, which now receives the same
    /// rows.
    fn inherit_annotations(&mut self, id: NodeId, replaced: &Node) {
        self.nodes.update_node(id, |node| {
            node.beliefs.clone_from(&replaced.beliefs);
            if !node.note.contains(&replaced.note) {
                node.note = format!("{} {}", replaced.note, node.note).trim().into();
            }
            if node.steer.is_empty() {
                node.steer.clone_from(&replaced.steer);
            }
        });
    }

    fn remove_subtree(&mut self, subtree_root: NodeId) -> Vec<(NodeId, Arc<Node>)> {
        let ids = self.collect_subtree_ids(subtree_root);
        ids.into_iter()
            .map(|id| (id, self.nodes.remove_node(id)))
            .collect()
    }

    fn move_subtree(&mut self, from: NodeId, to: NodeId) {
        for (id, node) in self.remove_subtree(from) {
            self.nodes.insert_node(id.rebase(from, to), node);
        }
        self.invalidate_subtree(to);
        self.move_threads(from, |id| id.rebase(from, to));
        // A veto on `to` or one of its ancestors still covers the moved subtree, so it stays.
        for veto in &mut self.vetoes {
            if veto.node.is_in_subtree(from) && !to.is_in_subtree(veto.node) {
                let new_id = veto.node.rebase(from, to);
                veto.node = if new_id.get_depth() > MAX_DEPTH {
                    to
                } else {
                    new_id
                };
            }
        }
    }

    fn swap_children(&mut self, parent: NodeId) {
        let [no, yes] = parent.get_children();
        let mirror_id = |id: NodeId| match id.is_in_subtree(no) {
            true => id.rebase(no, yes),
            false => id.rebase(yes, no),
        };
        for (id, node) in [no, yes].map(|child| self.remove_subtree(child)).concat() {
            self.nodes.insert_node(mirror_id(id), node);
        }
        for veto in &mut self.vetoes {
            if veto.node != parent && veto.node.is_in_subtree(parent) {
                veto.node = mirror_id(veto.node);
            }
        }
        self.invalidate_subtree(no);
        self.invalidate_subtree(yes);
    }

    fn collapse_to_leaf(&mut self, id: NodeId, kind: NodeKind) {
        if !self[id].is_leaf() {
            // The new leaf keeps the aggregated probabilities of the subtree that it replaces.
            let probs = self.compute_probs(id);
            self.nodes
                .update_node(id, |node| node.estimate.probs = probs);
            for side in Side::BOTH {
                self.remove_subtree(id.get_child(side));
            }
            self.move_threads(id, |_| id);
        }
        self.edit_node(id, |node| node.kind = kind);
    }

    fn set_estimate(&mut self, id: NodeId, mut new_estimate: NodeEstimate) {
        let is_locked = self.is_locked(id);
        self.nodes.update_node(id, |node| {
            if is_locked {
                (new_estimate.probs, new_estimate.share) =
                    (node.estimate.probs.clone(), node.estimate.share);
            }
            let probs_changed = node
                .estimate
                .probs
                .iter()
                .zip(&new_estimate.probs)
                .any(|(a, b)| (a - b).abs() > 1e-9);
            if probs_changed && node.is_leaf() && node.probs_override.is_none() {
                node.clear_approvals();
            }
            node.estimate = new_estimate;
        });
    }
}

fn get_initial_node_kind(id: NodeId, max_depth: u32) -> NodeKind {
    match id.get_depth() < max_depth.min(MAX_DEPTH) {
        true => NodeKind::Open { depth: max_depth },
        false => NodeKind::Leaf(StopReason::Depth),
    }
}

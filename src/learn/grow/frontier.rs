//! Best-first growth: of the open nodes, the one whose split gains most for the whole tree goes first.

use std::collections::BTreeMap;

use super::builder::{NodeProposal, SplitDecision};
use crate::{
    learn::size::limit::SizeLimit,
    tree::{Candidate, NodeId, NodeKind, TreeEvent, TreeState, count_complete_splits},
};

/// The proposals of the open nodes that have been searched.
#[derive(Default)]
pub struct Frontier {
    proposals: BTreeMap<NodeId, NodeProposal>,
}

/// The gain of `candidate`, weighted by the share of all cases that it divides.
pub fn compute_priority(candidate: &Candidate) -> f64 {
    candidate.gain
        * candidate
            .branches
            .iter()
            .map(|side| side.share)
            .sum::<f64>()
}

impl Frontier {
    pub fn insert_proposal(&mut self, node: NodeId, proposal: NodeProposal) {
        self.proposals.insert(node, proposal);
    }

    pub fn has_proposal(&self, node: NodeId) -> bool {
        self.proposals.contains_key(&node)
    }

    pub fn discard_proposals(&mut self, is_stale: impl Fn(NodeId) -> bool) {
        self.proposals.retain(|node, _| !is_stale(*node));
    }

    /// Removes the proposal that takes effect next and returns its event. `None` while the choice
    /// depends on an open node without a proposal.
    pub fn pop_event(&mut self, state: &TreeState) -> Option<TreeEvent> {
        self.discard_proposals(|node| get_growth_depth(state, node).is_none());
        let get_priority = |proposal: &NodeProposal| match &proposal.decision {
            SplitDecision::Leaf(_) => f64::INFINITY,
            SplitDecision::Split(candidate) => compute_priority(candidate),
        };
        // Reversed, so that the lowest id wins a tie.
        let proposals = self.proposals.iter().rev();
        let (&node, best) =
            proposals.max_by(|a, b| get_priority(a.1).total_cmp(&get_priority(b.1)))?;
        if let SplitDecision::Split(candidate) = &best.decision {
            let remaining_count = best.size_limit.count_remaining(state);
            if !best
                .size_limit
                .allows_split(state, remaining_count, node, candidate)
            {
                return self.reject_proposal(state, node, remaining_count);
            }
            let is_contested = remaining_count.is_some_and(|count| {
                matches!(best.size_limit, SizeLimit::Validated(_))
                    || state.grows_checklists()
                    || count < count_possible_splits(state)
            });
            if is_contested && !state.iter_open_nodes().all(|id| self.has_proposal(id)) {
                return None;
            }
        }
        Some(match self.proposals.remove(&node)?.decision {
            SplitDecision::Split(candidate) => TreeEvent::Split {
                node,
                candidate,
                depth: get_growth_depth(state, node)?,
            },
            SplitDecision::Leaf(reason) => TreeEvent::MarkedLeaf { node, reason },
        })
    }

    /// Other splits have used the room for this one. If some room remains, the node stays open, and
    /// is searched again for a test with fewer conditions.
    fn reject_proposal(
        &mut self,
        state: &TreeState,
        node: NodeId,
        remaining_count: Option<u32>,
    ) -> Option<TreeEvent> {
        let reason = self
            .proposals
            .remove(&node)?
            .size_limit
            .get_stop_reason(node);
        (remaining_count == Some(0) && !state.allows_free_split(node))
            .then_some(TreeEvent::MarkedLeaf { node, reason })
    }
}

/// `None` unless `node` is open.
fn get_growth_depth(state: &TreeState, node: NodeId) -> Option<u32> {
    match state.get_node(node)?.kind {
        NodeKind::Open { depth } => Some(depth),
        _ => None,
    }
}

/// The number of splits that the open nodes would add if only their depth limited them.
fn count_possible_splits(state: &TreeState) -> u32 {
    let level_counts = state
        .iter_open_nodes()
        .filter_map(|node| Some(get_growth_depth(state, node)?.saturating_sub(node.get_depth())));
    level_counts
        .map(count_complete_splits)
        .fold(0, u32::saturating_add)
}

//! The predicted class of each leaf.

use std::collections::BTreeMap;

use super::{NodeId, TreeState};
use crate::task::ClassId;

impl TreeState {
    /// The predicted class of every leaf: the expert's override if set, otherwise the policy's
    /// decision.
    pub fn compute_decisions(&self) -> BTreeMap<NodeId, ClassId> {
        let leaves: Vec<_> = self
            .iter_nodes()
            .filter(|(_, node)| node.is_leaf())
            .collect();
        let groups = leaves.iter().map(|(_, leaf)| {
            let probs = leaf.probs_override.as_ref().unwrap_or(&leaf.estimate.probs);
            (leaf.estimate.share, probs.as_slice())
        });
        let policy_decisions = self
            .get_policy()
            .decide_classes(&groups.collect::<Vec<_>>());
        let pairs = leaves.iter().zip(policy_decisions);
        pairs
            .map(|((id, leaf), class)| (*id, leaf.decision_override.unwrap_or(class)))
            .collect()
    }
}

//! The models fitted in each fold with their out-of-fold predictions, and what they depend on.

use crate::{
    learn::size::curve::SizeCurveInputs,
    metrics::{ComparatorScores, ScoredRows},
    task::ClassId,
    tree::{DecisionPolicy, NodeId, Probs, RuleSet, SplitTest, TreeSize, TreeState, Veto},
};

pub struct FoldFits {
    /// Each fold's tree or rule set.
    pub(super) states: Vec<TreeState>,
    /// The session's labelled working rows, each predicted by the fold that left it out.
    pub scored_rows: ScoredRows,
    pub(super) comparators: ComparatorScores,
}

/// A node that every fold is given, because it is locked or lies above a lock.
#[derive(PartialEq)]
pub enum FixedNode {
    Split(SplitTest),
    /// With the expert's overrides.
    Leaf(Option<Probs>, Option<ClassId>),
}

/// The inputs that determine the fits; their cache key.
#[derive(PartialEq)]
pub struct FoldInputs {
    pub fold_count: usize,
    /// A parent precedes its children.
    pub fixed_nodes: Vec<(NodeId, FixedNode)>,
    growth: SizeCurveInputs,
    size: TreeSize,
    vetoes: Vec<Veto>,
    policy: DecisionPolicy,
    rule_set: Option<RuleSet>,
}

impl FoldInputs {
    pub fn new(state: &TreeState, fold_count: usize) -> FoldInputs {
        let fixed_nodes = state.iter_nodes().filter_map(|(id, node)| {
            state.find_blocking_lock(id)?;
            let leaf = FixedNode::Leaf(node.probs_override.clone(), node.decision_override);
            Some((id, node.get_test().cloned().map_or(leaf, FixedNode::Split)))
        });
        FoldInputs {
            fold_count,
            fixed_nodes: fixed_nodes.collect(),
            growth: SizeCurveInputs::from_state(state),
            size: state.get_options().size,
            vetoes: state.get_vetoes().to_vec(),
            policy: state.get_policy().clone(),
            rule_set: state.get_active_rule_set().cloned(),
        }
    }
}

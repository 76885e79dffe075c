//! The events that modify the tree state. Their serialised form is the journal format.

use serde::{Deserialize, Serialize};

use super::{
    Approval, Belief, BeliefOverride, Candidate, DecisionPolicy, Explanation, GrowthOptions,
    NodeEstimate, NodeId, Probs, ReviewEvent, RuleSet, Side, Split, StopReason, Veto,
};
use crate::{
    data::{DataSource, RowIndex},
    task::{ClassId, Task},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TreeEvent {
    /// Replaces the task. The class count must be unchanged and every existing test must remain
    /// valid.
    Task(Task),
    Options(GrowthOptions),
    Sources(Vec<DataSource>),
    /// Adds beliefs to `node`, replacing existing ones for the same features.
    Believed {
        node: NodeId,
        beliefs: Vec<Belief>,
    },
    #[serde(rename = "stance")]
    BeliefOverridden {
        feature: String,
        #[serde(rename = "stance")]
        belief_override: Option<BeliefOverride>,
    },
    /// Replaces a node's candidates.
    Candidates {
        node: NodeId,
        candidates: Vec<Candidate>,
    },
    /// Sets the split of `node`. A leaf gets new children, open down to `depth`; an inner node
    /// keeps its children.
    Split {
        node: NodeId,
        candidate: Box<Candidate>,
        depth: u32,
    },
    /// Sets the model's explanation of a split. An approved node ignores it, and so stays as signed.
    Explained {
        node: NodeId,
        explanation: Explanation,
    },
    /// Removes the descendants of `node` and marks it to be grown down to `depth`.
    Opened {
        node: NodeId,
        depth: u32,
    },
    /// Removes the descendants of `node` and makes it a leaf.
    #[serde(rename = "settled")]
    MarkedLeaf {
        node: NodeId,
        #[serde(rename = "why")]
        reason: StopReason,
    },
    Failed {
        node: NodeId,
        cause: String,
    },
    /// Replaces `node` with its child subtree on `side`.
    Lifted {
        node: NodeId,
        side: Side,
    },
    /// Exchanges the two child subtrees of `node`.
    ChildrenSwapped {
        node: NodeId,
    },
    /// Inserts `split` above `node`, which becomes the child on `side`; the other child is a new
    /// leaf.
    Inserted {
        node: NodeId,
        split: Split,
        side: Side,
    },
    Estimates(Vec<(NodeId, NodeEstimate)>),
    Overridden {
        node: NodeId,
        probs: Option<Probs>,
    },
    Decided {
        node: NodeId,
        class: Option<ClassId>,
    },
    Noted {
        node: NodeId,
        text: String,
    },
    Steered {
        node: NodeId,
        text: String,
    },
    Locked {
        node: NodeId,
        locked: bool,
    },
    Vetoed(Veto),
    /// Removes the veto at this index.
    Unvetoed(usize),
    Labelled {
        row: RowIndex,
        class: Option<ClassId>,
    },
    Policy(DecisionPolicy),
    /// Replaces the rule set; `None` removes it.
    Rules(Option<Box<RuleSet>>),
    Answered {
        feature: String,
        question: String,
        scores: Vec<(RowIndex, Option<f64>)>,
    },
    /// Answers that were estimated without the model.
    AnswersEstimated {
        feature: String,
        question: String,
        /// Indexed by [`Side`]: no, then yes.
        rows: [Vec<RowIndex>; 2],
    },
    /// Approves `node`, or the whole tree if `node` is `None`.
    Approved {
        node: Option<NodeId>,
        approval: Approval,
    },
    Review(ReviewEvent),
}

impl TreeEvent {
    /// The id of the node that this event targets, if it targets exactly one.
    pub fn get_node_id(&self) -> Option<NodeId> {
        use TreeEvent::*;
        match self {
            Believed { node, .. }
            | Candidates { node, .. }
            | Split { node, .. }
            | Explained { node, .. }
            | Opened { node, .. }
            | MarkedLeaf { node, .. }
            | Failed { node, .. }
            | Lifted { node, .. }
            | ChildrenSwapped { node }
            | Inserted { node, .. }
            | Overridden { node, .. }
            | Decided { node, .. }
            | Noted { node, .. }
            | Steered { node, .. }
            | Locked { node, .. } => Some(*node),
            Vetoed(veto) => Some(veto.node),
            Approved { node, .. } => *node,
            _ => None,
        }
    }

    /// Whether this event only records answers, given or estimated.
    pub fn is_answer(&self) -> bool {
        matches!(
            self,
            TreeEvent::Answered { .. } | TreeEvent::AnswersEstimated { .. }
        )
    }

    /// The root of the subtree whose running jobs this event makes stale.
    pub fn get_invalidated_subtree(&self) -> Option<NodeId> {
        use TreeEvent::*;
        match self {
            Believed { .. }
            | Candidates { .. }
            | Estimates(_)
            | Answered { .. }
            | AnswersEstimated { .. } => None,
            Sources(_)
            | Labelled { .. }
            | BeliefOverridden { .. }
            | Task(_)
            | Options(_)
            | Rules(_)
            | Unvetoed(_) => Some(NodeId::ROOT),
            // A test veto applies to the whole tree.
            Vetoed(_) => Some(NodeId::ROOT),
            Approved { .. } | Review(_) | Explained { .. } => None,
            _ => self.get_node_id(),
        }
    }
}

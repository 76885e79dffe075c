//! The reasons for rejecting an event.

use super::{MAX_DEPTH, NodeId};
use crate::task::TaskFileError;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum InvalidEvent {
    #[error("the tree has no node {0}")]
    NodeNotFound(NodeId),
    #[error("the task has no feature \"{0}\"")]
    FeatureNotFound(String),
    #[error("node {0} is locked; unlock it first")]
    Locked(NodeId),
    #[error("node {0} is split; this applies to a leaf")]
    NotLeaf(NodeId),
    #[error("node {0} is a leaf; this applies to a split")]
    NotSplit(NodeId),
    #[error("node {0} has not finished growing; grow it, or prune it")]
    Unfinished(NodeId),
    #[error("a tree can be at most {MAX_DEPTH} levels deep")]
    MaxDepthExceeded,
    #[error("the test of \"{0}\" does not fit that feature's type")]
    FeatureTypeMismatch(String),
    #[error(transparent)]
    InvalidFormula(#[from] TaskFileError),
    #[error("the task has {expected} classes, but values for {actual} were given")]
    ClassCountMismatch { expected: usize, actual: usize },
    #[error("the task has no class with index {0}")]
    ClassNotFound(usize),
    #[error("probabilities must be non-negative and sum to 1, but {0:?} were given")]
    InvalidProbabilities(Vec<f64>),
    #[error("a node's share of the cases must be between 0 and 1, but is {0}")]
    InvalidShare(f64),
    #[error("a split's gain must be a finite number, but is {0}")]
    InvalidGain(f64),
    #[error("the belief about \"{0}\" needs one finite log-odds shift for each class")]
    InvalidBelief(String),
    #[error("there is no veto with index {0}")]
    VetoNotFound(usize),
    #[error("there is no comment #{0}")]
    ThreadNotFound(usize),
    #[error("comment #{0} is already resolved; a reply reopens it")]
    ThreadResolved(usize),
    #[error("a comment needs a name and some text")]
    EmptyComment,
    #[error("the rule set's tests, effects or base rates are invalid for this task")]
    InvalidRuleSet,
    #[error(
        "a decision policy needs a positive cost for each class, or a sensitivity between 0 and 1 for one of them"
    )]
    InvalidPolicy,
}

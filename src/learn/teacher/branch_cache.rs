//! Caches the rows and statistics of each node under one teacher model, so that a deep tree does
//! not route every row again for each node.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use foldhash::HashMap;

use crate::{
    data::RowIndex,
    learn::stats::probs::ClassMatrix,
    tree::{Belief, NodeEstimate, NodeId, Probs, SplitTest},
};

#[derive(Clone)]
pub struct NodeStats {
    pub estimate: NodeEstimate,
    /// The teacher model's mean probabilities, before correction by the node's labels.
    pub teacher_mean: Probs,
    /// The (lower, upper) bound on each class's probability in this subtree, from the monotonic
    /// constraints.
    pub prob_bounds: Vec<(f64, f64)>,
}

/// The inputs of a branch other than the teacher model: the test and beliefs of each ancestor.
pub type BranchCacheKey = Vec<(SplitTest, Vec<Belief>)>;

#[derive(Clone)]
pub struct BranchData {
    pub rows: Vec<RowIndex>,
    /// The sampled subset of `rows`. `fitted_probs` and `prior_probs` have one row for each, with
    /// and without the labels.
    pub sampled_rows: Vec<RowIndex>,
    pub fitted_probs: ClassMatrix,
    pub prior_probs: Option<ClassMatrix>,
    pub stats: NodeStats,
    /// The effects revised by beliefs on the path to this node, keyed by feature index.
    pub revised_effects: BTreeMap<usize, ClassMatrix>,
}

#[derive(Default)]
pub struct BranchCache(pub Mutex<HashMap<NodeId, (BranchCacheKey, Arc<BranchData>)>>);

//! The interface between the tree builder and the sources of candidate splits.

use std::borrow::Cow;

use crate::{
    learn::{
        error::LearnError, job_context::JobContext, learner::Learner,
        priors::steer::FeaturePreference,
    },
    tree::{Candidate, NodeEstimate, NodeId, TreeEvent, TreeState},
};

/// The search for the split of one node, which each splitter extends in turn.
pub struct NodeSearch<'a> {
    pub learner: &'a Learner,
    pub job: &'a JobContext,
    pub node: NodeId,
    /// Includes the beliefs elicited during this search.
    pub state: Cow<'a, TreeState>,
    /// The number of conditions that the tree has room for; `None` if there is no limit.
    pub remaining_conditions: Option<u32>,
    /// Whether a user sees the candidates, and so can take one that growth may not.
    pub is_displayed: bool,
    /// The candidates of the earlier splitters, best first.
    pub candidates: Vec<Candidate>,
    /// The features that the expert's steers prefer or reject.
    pub preferences: Vec<FeaturePreference>,
}

impl NodeSearch<'_> {
    pub fn report_estimate(&self, estimate: &NodeEstimate) {
        (self.job.on_event)(TreeEvent::Estimates(vec![(self.node, estimate.clone())]));
    }
}

/// A source of candidate splits.
pub trait Splitter: Sync {
    /// Adds scored candidates to `search.candidates`.
    fn propose_candidates(&self, search: &mut NodeSearch) -> Result<(), LearnError>;
}

//! Decides whether a tree has room for one more split.

use super::objective::{SizeScore, to_prediction_group};
use crate::{
    learn::{
        hyperparameters::{
            MAX_UNVALIDATED_CONDITIONS, MIN_UNVALIDATED_ODDS_RATIO, SIGNIFICANT_DEVIANCE,
        },
        stats::probs::logit,
    },
    metrics::PredictionGroup,
    tree::{Candidate, NodeEstimate, NodeId, Predicate, StopReason, TreeState},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SizeLimit {
    Unlimited,
    /// Set by the user, and never exceeded.
    Requested(u32),
    /// Selected by cross-validation.
    Validated(u32),
    /// For few labels or text, where cross-validation cannot select a size.
    Unvalidated,
}

impl SizeLimit {
    /// `None` if there is no limit.
    pub fn count_remaining(self, state: &TreeState) -> Option<u32> {
        let max_count = match self {
            SizeLimit::Unlimited => return None,
            SizeLimit::Requested(count) | SizeLimit::Validated(count) => count,
            SizeLimit::Unvalidated => MAX_UNVALIDATED_CONDITIONS,
        };
        Some(max_count.saturating_sub(state.count_conditions()))
    }

    /// Whether `candidate` may split the leaf `node`. `remaining_count` is [`Self::count_remaining`].
    pub fn allows_split(
        self,
        state: &TreeState,
        remaining_count: Option<u32>,
        node: NodeId,
        candidate: &Candidate,
    ) -> bool {
        let cost = state.count_added_conditions(&candidate.split.test);
        let fits = remaining_count.is_none_or(|count| cost <= count);
        match self {
            SizeLimit::Unlimited | SizeLimit::Requested(_) => fits,
            SizeLimit::Validated(_) if separates_all_labels(state) => false,
            SizeLimit::Unvalidated if fits => has_distinct_sides(candidate),
            // Cross-validation reads a bounded sample, which can miss what all the labels show.
            SizeLimit::Validated(_) | SizeLimit::Unvalidated => {
                fits || (is_significant(candidate, cost)
                    && repays_cost(state, node, candidate, cost))
            }
        }
    }

    pub fn get_stop_reason(self, node: NodeId) -> StopReason {
        match self {
            SizeLimit::Validated(0) if node == NodeId::ROOT => StopReason::NoSignal,
            _ => StopReason::Size,
        }
    }
}

/// Whether no leaf has labels of two classes. More splits would then only follow the teacher model.
fn separates_all_labels(state: &TreeState) -> bool {
    let mut leaves = state.iter_nodes().filter(|(_, node)| node.is_leaf());
    state.count_nodes() > 1
        && leaves.all(|(_, leaf)| leaf.estimate.counts.contains(&leaf.estimate.count_labels()))
}

fn has_distinct_sides(candidate: &Candidate) -> bool {
    let [no, yes] = &candidate.branches;
    let mut prob_pairs = no.probs.iter().zip(&yes.probs);
    prob_pairs.any(|(no, yes)| (logit(*no) - logit(*yes)).abs() >= MIN_UNVALIDATED_ODDS_RATIO.ln())
}

/// A likelihood-ratio test on the label counts, with an allowance for the search that found the split.
fn is_significant(candidate: &Candidate, cost: u32) -> bool {
    let [no, yes] = candidate.branches.each_ref().map(|side| &side.counts);
    let compute_log_likelihood = |counts: Vec<f64>| {
        let total: f64 = counts.iter().sum();
        let observed = counts.iter().filter(|count| **count > 0.0);
        observed
            .map(|count| count * (count / total).ln())
            .sum::<f64>()
    };
    let side_likelihoods = [no, yes]
        .map(|counts| compute_log_likelihood(counts.iter().map(|&count| count.into()).collect()));
    let node_counts = no.iter().zip(yes).map(|(no, yes)| f64::from(no + yes));
    let deviance = 2.0
        * (side_likelihoods.iter().sum::<f64>() - compute_log_likelihood(node_counts.collect()));
    let group_count = match &candidate.split.test.predicate {
        Predicate::Category { yes, no } => yes.len() + no.len(),
        _ => 2,
    };
    let extra_parameter_count = (group_count + no.len()).saturating_sub(4);
    deviance >= SIGNIFICANT_DEVIANCE * f64::from(cost) + 3.0 * extra_parameter_count as f64
}

/// Whether the split raises the size objective on all the training labels.
fn repays_cost(state: &TreeState, node: NodeId, candidate: &Candidate, cost: u32) -> bool {
    let compute_objective = |replacements: &[NodeEstimate], cost| {
        let other_leaves = state
            .iter_nodes()
            .filter(|(id, other)| other.is_leaf() && *id != node);
        let estimates = other_leaves
            .map(|(_, leaf)| &leaf.estimate)
            .chain(replacements);
        let leaves: Vec<PredictionGroup> = estimates.map(to_prediction_group).collect();
        SizeScore::from_leaves(&leaves).map(|score| score.compute_objective(cost))
    };
    compute_objective(&candidate.branches, cost)
        > compute_objective(std::slice::from_ref(&state[node].estimate), 0)
}

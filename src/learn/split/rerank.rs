//! Searches one feature at a node after an edit, without model calls.

use super::model_thresholds::move_to_model_threshold;
use crate::{
    learn::{
        branch::node_rows::Branch, estimates::has_per_node_priors,
        hyperparameters::MAX_STORED_CANDIDATES, learner::Learner,
    },
    tree::{Candidate, NodeId, SplitTest, TestKind, TreeState},
};

/// The candidates of `node`, with the best split of `feature_name` added and each one scored under
/// the current teacher model. `None` for a tree with per-node priors, which has no such scores.
pub fn rerank_candidates(
    learner: &Learner,
    state: &TreeState,
    node: NodeId,
    feature_name: &str,
) -> Option<Vec<Candidate>> {
    if has_per_node_priors(state) {
        return None;
    }
    let (teacher, feature_index) = (
        learner.get_or_fit_teacher(state),
        state.get_task().get_feature_index(feature_name)?,
    );
    let branch = Branch::from_node(state, &teacher, node);
    let rescore = |stored: &Candidate| match stored.split.test.get_kind() {
        TestKind::Threshold | TestKind::Category | TestKind::Missing | TestKind::Points => {
            Candidate {
                split: stored.split.clone(),
                ..branch.evaluate_test(&stored.split.test)
            }
        }
        // Only some of the rows were scored for a text test that lost.
        _ => stored.clone(),
    };
    let mut candidates: Vec<Candidate> = state[node].candidates.iter().map(rescore).collect();
    let best_split = find_feature_split(&branch, feature_index, |test| {
        state.is_test_allowed(node, test)
    });
    if let Some(best_split) = best_split
        && candidates
            .iter()
            .all(|stored| stored.split.test != best_split.split.test)
    {
        candidates.push(best_split);
    }
    let is_current = |candidate: &Candidate| state[node].get_test() == Some(&candidate.split.test);
    candidates.sort_by(|a, b| b.gain.total_cmp(&a.gain));
    let ranked = candidates.into_iter().enumerate();
    let kept =
        ranked.filter(|(rank, candidate)| *rank < MAX_STORED_CANDIDATES || is_current(candidate));
    Some(kept.map(|(_, candidate)| candidate).collect())
}

/// The best split on a numeric or categorical `feature`. Vetoes are ignored because the expert
/// requested it.
pub fn find_best_split(
    learner: &Learner,
    state: &TreeState,
    node: NodeId,
    feature: &str,
) -> Option<Candidate> {
    let feature_index = state.get_task().get_feature_index(feature)?;
    let teacher = learner.get_or_fit_teacher(state);
    find_feature_split(
        &Branch::from_node(state, &teacher, node),
        feature_index,
        |_| true,
    )
}

/// The better of the best split of a feature's values and the split on its presence.
fn find_feature_split(
    branch: &Branch,
    feature_index: usize,
    is_allowed: impl Fn(&SplitTest) -> bool,
) -> Option<Candidate> {
    let best_split = branch.find_best_split(feature_index, &is_allowed);
    let candidates = [
        best_split.map(|best| move_to_model_threshold(branch, &best).unwrap_or(best)),
        branch.find_missing_split(feature_index, &is_allowed),
    ];
    candidates
        .into_iter()
        .flatten()
        .max_by(|a, b| a.gain.total_cmp(&b.gain))
}

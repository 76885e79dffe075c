//! Estimates for tests and nodes, computed without model calls.

use super::{
    branch::node_rows::Branch,
    constraints::monotone::apply_directions,
    hyperparameters::NODE_PRIOR_WEIGHT,
    learner::Learner,
    method::MethodSettings,
    stats::probs::{apply_odds_ratio, compute_base_rates, shrink_to_prior},
};
use crate::tree::{Candidate, NodeEstimate, NodeId, SplitTest, TreeState};

/// Whether the model gave the probabilities node by node, so that they do not come from the teacher
/// model.
pub fn has_per_node_priors(state: &TreeState) -> bool {
    let root = &state[NodeId::ROOT];
    root.estimate.prior_probs.is_some()
        && (root.beliefs.is_empty() || MethodSettings::from_state(state).has_per_node_priors)
}

/// Evaluates `test` as a candidate split of `node`.
pub fn evaluate_test(
    learner: &Learner,
    state: &TreeState,
    node: NodeId,
    test: &SplitTest,
) -> Candidate {
    let mut candidate =
        Branch::from_node(state, &learner.get_or_fit_teacher(state), node).evaluate_test(test);
    if has_per_node_priors(state) {
        // Estimating the sides of a new test would need a model call, so they default to the
        // node's probabilities.
        let current_node = &state[node];
        let stored_candidate = current_node.candidates.iter().find(|c| {
            c.split.test.feature == test.feature && c.split.test.predicate == test.predicate
        });
        for (side_index, side) in candidate.branches.iter_mut().enumerate() {
            let source = stored_candidate.map_or(&current_node.estimate, |stored_candidate| {
                &stored_candidate.branches[side_index]
            });
            (side.prior_probs, side.probs) = (source.prior_probs.clone(), source.probs.clone());
        }
        candidate.gain = stored_candidate.map_or(0.0, |stored_candidate| stored_candidate.gain);
    }
    candidate
}

/// Recomputes the estimates of `subtree_root` and its descendants.
pub fn reestimate_subtree(
    learner: &Learner,
    state: &TreeState,
    subtree_root: NodeId,
) -> Vec<(NodeId, NodeEstimate)> {
    let estimates = match has_per_node_priors(state) {
        true => recount_subtree(learner, state, subtree_root),
        false => estimate_from_teacher(learner, state, subtree_root),
    };
    apply_directions(state, estimates)
}

pub fn estimate_from_teacher(
    learner: &Learner,
    state: &TreeState,
    subtree_root: NodeId,
) -> Vec<(NodeId, NodeEstimate)> {
    let teacher = learner.get_or_fit_teacher(state);
    let (mut stack, mut estimates) = (
        vec![Branch::from_ancestors(state, &teacher, subtree_root)],
        vec![],
    );
    while let Some(branch) = stack.pop() {
        estimates.push((branch.node, branch.data.stats.estimate.clone()));
        if let Some(test) = state[branch.node].get_test() {
            stack.extend(
                branch
                    .apply_node_beliefs()
                    .split_into_children(test)
                    .into_iter()
                    .rev(),
            );
        }
    }
    estimates
}

/// Recomputes the row count, share and label counts of every node, keeping its probabilities.
pub fn recount_tree(learner: &Learner, state: &TreeState) -> Vec<(NodeId, NodeEstimate)> {
    recount_subtree(learner, state, NodeId::ROOT)
}

/// The estimate of a new root, displayed until the model replies. The paper method ignores the
/// labels.
pub fn compute_initial_estimates(
    learner: &Learner,
    state: &TreeState,
) -> Vec<(NodeId, NodeEstimate)> {
    let mut estimates = recount_tree(learner, state);
    if !MethodSettings::from_state(state).has_per_node_priors {
        let estimate = &mut estimates[0].1;
        estimate.probs = compute_base_rates(state, estimate.list_label_weights());
    }
    estimates
}

/// Does not fit the teacher model, so it is fast even directly after a label changes.
pub fn recount_subtree(
    learner: &Learner,
    state: &TreeState,
    subtree_root: NodeId,
) -> Vec<(NodeId, NodeEstimate)> {
    let synthetic_data = || learner.get_training_sample(state).data.clone();
    let data = &learner
        .get_dataset()
        .cloned()
        .unwrap_or_else(synthetic_data);
    let routing = state.make_routing_context(&data.table);
    let mut stack = vec![(
        subtree_root,
        state.filter_rows_reaching(subtree_root, routing, &data.working_rows),
    )];
    let total_weight = data.sum_weights(&data.working_rows).max(f64::MIN_POSITIVE);
    let mut estimates = vec![];
    while let Some((id, rows)) = stack.pop() {
        let mut estimate = state[id].estimate.clone();
        estimate.share = data.sum_weights(&rows) / total_weight;
        estimate.rows = learner.get_dataset().is_some().then_some(rows.len() as u32);
        estimate.counts.fill(0);
        estimate.label_weights.clear();
        for &row in rows.iter().filter(|_| learner.get_dataset().is_some()) {
            if let Some(class) = state.get_row_label(data, row) {
                estimate.add_label(class, data.get_weight(row));
            }
        }
        estimates.push((id, estimate));
        if let Some(test) = state[id].get_test() {
            let sides = id
                .get_children()
                .into_iter()
                .zip(routing.compile_test(test).partition_rows(&rows));
            stack.extend(sides.rev());
        }
    }
    estimates
}

/// For a tree with per-node priors: applies the parent's odds correction to each prior, then
/// combines it with the node's labels.
pub fn estimate_from_node_priors(
    learner: &Learner,
    state: &TreeState,
    subtree_root: NodeId,
) -> Vec<(NodeId, NodeEstimate)> {
    let mut estimates = recount_tree(learner, state);
    estimates.sort_by_key(|(id, _)| *id);
    for index in 0..estimates.len() {
        let (id, estimate) = &estimates[index];
        let parent = id
            .get_parent()
            .map(|parent_id| &estimates[estimates.partition_point(|e| e.0 < parent_id)].1);
        let prior = match (parent, &estimate.prior_probs) {
            (
                Some(NodeEstimate {
                    prior_probs: Some(parent_prior),
                    probs,
                    ..
                }),
                Some(node_prior),
            ) => apply_odds_ratio(node_prior, parent_prior, probs),
            (_, Some(node_prior)) => node_prior.clone(),
            (Some(parent), None) => parent.probs.clone(),
            (None, None) => learner
                .get_or_fit_teacher(state)
                .fitted_probs
                .compute_mean_probs(),
        };
        estimates[index].1.probs =
            shrink_to_prior(estimate.list_label_weights(), &prior, NODE_PRIOR_WEIGHT);
    }
    estimates.retain(|(id, _)| id.is_in_subtree(subtree_root));
    estimates
}

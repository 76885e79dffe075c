//! Calibrates a subtree's probabilities to its labels without changing its structure.
//!
//! Both methods restart from the model's prior, so repeated calibration never counts a label twice.

use std::collections::BTreeMap;

use super::{
    constraints::monotone::apply_directions,
    estimates::{
        estimate_from_node_priors, estimate_from_teacher, has_per_node_priors, recount_subtree,
    },
    learner::Learner,
};
use crate::{
    task::ClassId,
    tree::{GrowthMethod, NodeEstimate, NodeId, TreeState},
};

/// Only the paper method uses `learning_rate`.
pub fn calibrate_subtree(
    learner: &Learner,
    state: &TreeState,
    subtree_root: NodeId,
    method: GrowthMethod,
    learning_rate: f64,
) -> Vec<(NodeId, NodeEstimate)> {
    let mut estimates = match method {
        GrowthMethod::Guided if has_per_node_priors(state) => {
            estimate_from_node_priors(learner, state, subtree_root)
        }
        GrowthMethod::Guided => estimate_from_teacher(learner, state, subtree_root),
        GrowthMethod::Paper => {
            calibrate_online(learner, state, subtree_root, learning_rate.clamp(0.0, 1.0))
        }
    };
    for (id, estimate) in &mut estimates {
        if state.is_locked(*id) {
            estimate.probs.clone_from(&state[*id].estimate.probs);
        }
    }
    apply_directions(state, estimates)
}

/// Applies the paper's update rule to the leaf of each labelled row, in file order.
fn calibrate_online(
    learner: &Learner,
    state: &TreeState,
    subtree_root: NodeId,
    learning_rate: f64,
) -> Vec<(NodeId, NodeEstimate)> {
    let teacher = learner.get_or_fit_teacher(state);
    let mut estimates: BTreeMap<_, _> = recount_subtree(learner, state, subtree_root)
        .into_iter()
        .collect();
    let base_rates = teacher.fitted_probs.compute_mean_probs();
    for estimate in estimates.values_mut() {
        estimate
            .probs
            .clone_from(estimate.prior_probs.as_ref().unwrap_or(&base_rates));
    }
    let leaves = state.route_to_leaves(
        state.make_routing_context(&teacher.training_sample.data.table),
        &teacher.rows,
    );
    for (&row, leaf) in teacher.rows.iter().zip(leaves) {
        if let (Some(class), Some(estimate)) = (teacher.get_label(row), estimates.get_mut(&leaf)) {
            apply_online_update(&mut estimate.probs, class, learning_rate);
        }
    }
    estimates.into_iter().collect()
}

/// Moves `probs` toward the one-hot vector of `class` by the fraction `learning_rate`.
fn apply_online_update(probs: &mut [f64], class: ClassId, learning_rate: f64) {
    probs.iter_mut().for_each(|p| *p *= 1.0 - learning_rate);
    probs[class] += learning_rate;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn online_update_depends_on_row_order() {
        let probs_after = |classes: [ClassId; 2]| {
            let mut probs = [0.5, 0.5];
            classes
                .iter()
                .for_each(|&class| apply_online_update(&mut probs, class, 0.5));
            probs
        };
        assert_eq!(probs_after([0, 1]), [0.375, 0.625]);
        assert_eq!(probs_after([1, 0]), [0.625, 0.375]);
    }
}

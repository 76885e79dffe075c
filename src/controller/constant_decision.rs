//! Detects a step after which every case gets the same decision.

use super::ControllerError;
use crate::{
    metrics::{Metrics, describe_constant_decision},
    tree::{DecisionPolicy, TreeEvent, TreeState},
    util::text::format_percent,
};

/// `None` also for a tree that is unfinished or has no test.
pub(super) fn describe_constant_predictor(state: &TreeState) -> Option<String> {
    let rule_set = state.get_active_rule_set();
    if state.is_growing() || (state.count_nodes() == 1 && rule_set.is_none()) {
        return None;
    }
    let working = rule_set.and_then(|_| Metrics::from_recorded_counts(state).ok());
    describe_constant_decision(state, working.as_ref())
}

/// Refuses a sensitivity target that is reached only by deciding its class for every case, and
/// names the highest whole percentage that is not.
pub(super) fn check_sensitivity_target(
    state: &TreeState,
    policy: &DecisionPolicy,
) -> Result<(), ControllerError> {
    let &DecisionPolicy::Sensitivity { class, target } = policy else {
        return Ok(());
    };
    let is_constant = |target: f64| {
        let event = TreeEvent::Policy(DecisionPolicy::Sensitivity { class, target });
        let new_state = state.with_events(&[event]);
        new_state.is_ok_and(|state| describe_constant_predictor(&state).is_some())
    };
    if !is_constant(target) {
        return Ok(());
    }
    let lower_targets = (1..100).rev().map(|percent| f64::from(percent) / 100.0);
    let Some(highest_target) = lower_targets
        .filter(|lower| *lower < target)
        .find(|lower| !is_constant(*lower))
    else {
        return Ok(());
    };
    let task = state.get_task();
    let label = &task.classes[class].label;
    ControllerError::reject(format!(
        "catching {} of {label} would decide {label} for every {}. Ask for {} or less, or first split the lowest-risk cases further",
        format_percent(target),
        task.case,
        format_percent(highest_target)
    ))
}

//! Proposes new probabilities for a subtree from the labels.

use std::path::PathBuf;

use super::{
    Command, ControllerError, Proposal,
    context::SessionContext,
    data_sources::{add_data_file, get_search_paths},
    jobs::{JobKind, JobOutcome},
};
use crate::{
    learn::{self, RuleCount},
    tree::{GrowthMethod, Node, NodeId, TreeEvent, TreeState, TreeTransaction},
};

/// The default learning rate for the paper's calibration rule. The paper gives no value.
pub const PAPER_LEARNING_RATE: f64 = 0.1;

/// Whether calibration left the data, the counts and, up to rounding, the probabilities as they were.
fn is_unchanged(before: &TreeState, after: &TreeState) -> bool {
    let is_node_unchanged = |(id, node): (NodeId, &Node)| {
        let (old, new) = (&node.estimate, &after[id].estimate);
        let mut prob_pairs = old.probs.iter().zip(&new.probs);
        (old.rows, &old.counts) == (new.rows, &new.counts)
            && (!node.is_leaf() || prob_pairs.all(|(old, new)| (old - new).abs() <= 1e-9))
    };
    before.get_sources() == after.get_sources()
        && before.get_answers() == after.get_answers()
        && before.get_rule_set() == after.get_rule_set()
        && before.iter_nodes().all(is_node_unchanged)
}

pub(super) fn start_calibration(
    context: &mut SessionContext,
    node: NodeId,
    method: GrowthMethod,
    learning_rate: f64,
    extra_data_path: Option<PathBuf>,
    original_command: Command,
) -> Result<String, ControllerError> {
    context.require_grown_subtree(node)?;
    let search_paths = get_search_paths(context);
    let kind = JobKind::UserCommand(original_command);
    context.spawn_job(node, kind, move |learner, state, job| {
        let (mut title, mut notes) = (format!("calibrate from node {node}"), vec![]);
        let (original_state, mut transaction) = (state, TreeTransaction::new(state));
        let extended_learner = extra_data_path.map(|path| add_data_file(&mut transaction, &mut title, &mut notes, &search_paths, &path)).transpose()?;
        let learner = extended_learner.as_ref().unwrap_or(learner);
        let answers = transaction.get_state().get_answers().clone();
        learn::answer_working_rows(learner, &mut transaction, answers, job)?;
        if transaction.get_state()[node].estimate.count_labels() == 0 {
            return ControllerError::reject(format!(
                "no labelled row reaches node {node}. Label some cases, or add a file of labelled rows"
            ));
        }
        let estimates = learn::calibrate_subtree(learner, transaction.get_state(), node, method, learning_rate);
        transaction.apply(TreeEvent::Estimates(estimates))?;
        let state = transaction.get_state();
        if let Some(rule_set) = state.get_active_rule_set().filter(|_| node == NodeId::ROOT) {
            let rule_set = learn::distill_rules(learner, state, rule_set.clone(), RuleCount::RefitExisting, &job.handle)?;
            transaction.apply(TreeEvent::Rules(Some(Box::new(rule_set))))?;
        }
        if is_unchanged(original_state, transaction.get_state()) {
            return Ok(JobOutcome::Message(format!("the probabilities from node {node} down already fit the labels; nothing changed")));
        }
        Ok(JobOutcome::Proposed(Proposal::new(node, title, transaction).with_notes(notes)))
    });
    Ok(String::new())
}

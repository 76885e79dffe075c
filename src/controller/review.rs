//! Review commands: comments, the author's name, and the findings that precede an approval.

use jiff::Timestamp;

use super::{ControllerError, ReviewCommand, context::SessionContext};
use crate::{
    metrics::{Finding, Metrics, find_leakage_suspects, list_findings},
    tree::{Comment, CommentThread, NodeId, Resolution, ReviewEvent, Side, TreeEvent, TreeState},
};

/// Without the rows, the leakage check comes from the evidence recorded at an approval.
pub(super) fn compute_findings(context: &SessionContext) -> Vec<Finding> {
    let state = context.get_state();
    let suspects = match context.data.get_dataset() {
        Ok(dataset) => Some(find_leakage_suspects(state, dataset)),
        Err(_) => {
            (context.session.find_current_evidence()).map(|evidence| evidence.leakage.clone())
        }
    };
    let working = Metrics::from_recorded_counts(state).ok();
    let has_data = !state.get_sources().is_empty();
    list_findings(state, working.as_ref(), suspects.as_deref(), has_data)
}

fn describe_subject(state: &TreeState, node: NodeId) -> String {
    match state[node].get_test() {
        _ if state.get_active_rule_set().is_some() => "the rules".into(),
        Some(test) => state.format_known_values(node, test, Side::Yes),
        None => state.format_node_label(node),
    }
}

pub(super) fn run_review_command(
    context: &mut SessionContext,
    command: ReviewCommand,
) -> Result<String, ControllerError> {
    let (state, by, at) = (
        context.get_state(),
        context.get_user_name().to_string(),
        Timestamp::now(),
    );
    let (step, event) = match command {
        ReviewCommand::SetAuthor(name) => return set_author(context, name.trim()),
        ReviewCommand::Comment(node, text) => {
            state.require_node(node)?;
            let thread = CommentThread {
                node,
                subject: describe_subject(state, node),
                comments: vec![Comment { by, at, text }],
                resolution: None,
            };
            let number = state.get_threads().len() + 1;
            let step = format!("comment #{number} on node {node}");
            (step, ReviewEvent::Commented(thread))
        }
        ReviewCommand::Reply(thread, text) => {
            let comment = Comment { by, at, text };
            let step = format!("reply to comment #{}", thread + 1);
            (step, ReviewEvent::Replied { thread, comment })
        }
        ReviewCommand::Resolve(thread) => {
            let resolution = Resolution { by, at };
            let step = format!("resolve comment #{}", thread + 1);
            (step, ReviewEvent::Resolved { thread, resolution })
        }
    };
    context.commit_step(step, vec![TreeEvent::Review(event)])
}

fn set_author(context: &mut SessionContext, name: &str) -> Result<String, ControllerError> {
    if name.is_empty() {
        return ControllerError::reject("type a name");
    }
    context.user_settings.user_name = name.into();
    Ok(format!("edits and comments are now by {name}"))
}

//! Starts the job that reads a steer and moves the tests that it names.

use super::{
    Command, ControllerError, context::SessionContext, edit::run_blocking_edit, jobs::JobKind,
};
use crate::{learn, tree::NodeId};

/// Whether the steer can be applied to the existing tests. Otherwise the subtree is grown again.
pub(super) fn can_move_tests(context: &SessionContext, node: NodeId, text: &str) -> bool {
    context.require_grown_subtree(node).is_ok()
        && context.get_model().is_some()
        && !context.get_state()[node].is_leaf()
        && learn::is_steer_specific(&context.data.learner, context.get_state(), node, text)
}

pub(super) fn start_steer(context: &mut SessionContext, node: NodeId, text: String) -> String {
    let command = Command::Steer(node, text.clone());
    if context.pause_if_download_needed() {
        context.confirmations.interrupted_command = Some(command);
        return String::new();
    }
    let (data, user_name) = (context.data.clone(), context.get_user_name().to_string());
    context.spawn_job(
        node,
        JobKind::UserCommand(command),
        move |learner, state, job| {
            let preferences = learn::read_steer(learner, state, node, &text, job)
                .map_err(ControllerError::from)?;
            run_blocking_edit(state, &data, &user_name, |editor| {
                let changes = editor.apply_steer(node, text.clone(), &preferences)?;
                Ok(format!("steer node {node}: {text} ({changes})"))
            })
        },
    );
    "reading the steer".into()
}

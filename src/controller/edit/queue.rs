//! Runs an edit at once if it is fast, and otherwise as a job that later commands wait for.

use std::collections::VecDeque;

use super::editor::{EditError, TreeEditor};
use crate::{
    controller::{
        Command, ControllerError, TreeEdit,
        context::SessionContext,
        data_state::DataState,
        jobs::{JobKind, JobOutcome, JobWork},
    },
    learn,
    session::SessionError,
    tree::{NodeId, TreeEvent, TreeState},
};

pub fn is_edit_pending(context: &SessionContext) -> bool {
    context
        .jobs
        .iter_kinds()
        .any(|kind| matches!(kind, JobKind::Edit))
}

pub fn start_edit(context: &mut SessionContext, edit: TreeEdit) -> Result<String, ControllerError> {
    let mut editor = TreeEditor::new(
        context.get_state(),
        &context.data,
        context.get_user_name(),
        false,
    );
    match editor.apply_edit(edit.clone()) {
        Ok(step) => {
            let has_deferred_refit = editor.has_deferred_refit;
            let message = context.commit_step(step, editor.transaction.into_events())?;
            if has_deferred_refit {
                spawn_edit_job(context, |learner, state, _| {
                    let estimates = learn::reestimate_subtree(learner, state, NodeId::ROOT);
                    Ok(JobOutcome::EditRefitted(TreeEvent::Estimates(estimates)))
                });
            }
            Ok(message)
        }
        Err(EditError::Failed(error)) => Err(error),
        Err(EditError::WouldBlock) if !context.session.is_writable() => {
            Err(SessionError::ReadOnly.into())
        }
        Err(EditError::WouldBlock) => {
            let (data, user_name) = (context.data.clone(), context.get_user_name().to_string());
            spawn_edit_job(context, move |_, state, _| {
                run_blocking_edit(state, &data, &user_name, |editor| editor.apply_edit(edit))
            });
            Ok("refitting the tree for this edit".into())
        }
    }
}

/// Runs `apply_edit` inside a job. It returns the step description.
pub fn run_blocking_edit(
    state: &TreeState,
    data: &DataState,
    user_name: &str,
    apply_edit: impl FnOnce(&mut TreeEditor) -> Result<String, EditError>,
) -> Result<JobOutcome, ControllerError> {
    let mut editor = TreeEditor::new(state, data, user_name, true);
    match apply_edit(&mut editor) {
        Ok(step) => Ok(JobOutcome::Committed {
            step,
            events: editor.transaction.into_events(),
        }),
        Err(EditError::Failed(error)) => Err(error),
        Err(EditError::WouldBlock) => unreachable!("this editor may block"),
    }
}

/// Cancels the jobs that change the tree, so that the edit's snapshot stays current.
fn spawn_edit_job(context: &mut SessionContext, work: impl JobWork) {
    let has_rule_command = context.jobs.cancel_jobs(|job| {
        matches!(
            job.kind,
            JobKind::Grow
                | JobKind::Refit
                | JobKind::AnswerQuestions
                | JobKind::UserCommand(Command::Rules(_))
        )
    });
    context.frontier.discard_proposals(|_| true);
    if has_rule_command {
        context
            .activity_log
            .push_line("fitting the rules was cancelled by an edit".into());
    }
    context.spawn_job(NodeId::ROOT, JobKind::Edit, work);
}

/// The commands that wait for a pending edit, so that they take effect in the order given.
#[derive(Default)]
pub struct EditQueue {
    commands: VecDeque<Command>,
    /// The status message of the last step or queued command that finished in the background.
    pub status_message: Option<String>,
}

impl EditQueue {
    /// Queues `command` and returns its status, if it depends on the pending edit's result.
    pub fn defer_command(
        &mut self,
        context: &SessionContext,
        command: &Command,
    ) -> Option<Result<String, ControllerError>> {
        match command {
            _ if !is_edit_pending(context) => None,
            Command::SetPaused(_)
            | Command::SetStepMode(_)
            | Command::StopRefining
            | Command::RejectProposal(_) => None,
            // The approver has not seen the tree that a queued approval would apply to.
            Command::Approve { .. } => Some(ControllerError::reject(
                "the last edit is still being fitted; approve once its result is shown",
            )),
            _ => {
                self.commands.push_back(command.clone());
                Some(Ok("waiting for the last edit to be fitted".into()))
            }
        }
    }

    pub fn pop_ready_command(&mut self, context: &SessionContext) -> Option<Command> {
        self.commands.pop_front_if(|_| !is_edit_pending(context))
    }
}

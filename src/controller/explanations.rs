//! Has the model explain the tree's splits, one at a time, whenever no other job is running.

use super::{
    context::SessionContext,
    jobs::{JobKind, JobOutcome},
};
use crate::{
    learn,
    tree::{Association, NodeId, TreeEvent},
};

#[derive(Default)]
pub(super) struct Explainer {
    pub is_enabled: bool,
    /// Set by a change to the tree, so that opening a session calls no model.
    pub is_requested: bool,
    /// The associations for which the model gave no usable sentence.
    pub unexplained: Vec<Association>,
}

impl Explainer {
    /// The first split, breadth first, that lacks an explanation and can have one.
    fn find_next_split(&self, context: &SessionContext) -> Option<(NodeId, Association)> {
        let (state, model) = (context.get_state(), context.get_model()?);
        if model.get_pending_download_bytes().is_some() {
            return None;
        }
        state.iter_nodes().find_map(|(id, node)| {
            if node.approval.is_some()
                || state.find_explanation(id).is_some()
                || state.is_locked(id)
            {
                return None;
            }
            let association = learn::find_believed_association(state, id, model.get_name())?;
            (!self.unexplained.contains(&association)).then_some((id, association))
        })
    }

    /// Cancels the running explanation if anything else needs the model, or else starts the next.
    pub fn schedule_job(&mut self, context: &mut SessionContext) {
        self.is_requested |= context.get_state().is_growing();
        let is_blocked = context.get_state().is_growing()
            || context.jobs.iter_kinds().any(JobKind::is_foreground)
            || context.confirmations.get_pending().is_some()
            || context.confirmations.proposal.as_ref().is_some_and(|proposal| !proposal.is_unsolicited)
            // Recording an explanation would clear the redo stack.
            || context.session.get_journal().peek_redo_step().is_some();
        if is_blocked || !self.is_enabled || !self.is_requested || !context.session.is_writable() {
            context.jobs.cancel_jobs(|job| !job.kind.is_foreground());
            return;
        }
        if !context.jobs.running.is_empty() {
            return;
        }
        let Some((node, association)) = self.find_next_split(context) else {
            self.is_requested = false;
            return;
        };
        context.spawn_job(node, JobKind::Explain, move |_, state, job| {
            let explanation = learn::explain_association(state, association.clone(), job)?;
            Ok(match explanation {
                Some(explanation) => {
                    JobOutcome::Explained(TreeEvent::Explained { node, explanation })
                }
                None => JobOutcome::Unexplained(association),
            })
        });
    }
}

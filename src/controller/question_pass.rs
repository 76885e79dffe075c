//! Looks for better questions in the background, once growth has finished or a question is vetoed.

use super::{
    Proposal,
    context::SessionContext,
    jobs::{JobKind, JobOutcome},
};
use crate::{
    learn, questions,
    tree::{NodeId, TreeState, VetoTarget},
};

#[derive(Default)]
pub(super) struct QuestionPass {
    /// The subtree to search. It stays set while a proposal is pending, so that the search runs
    /// again if an edit discards the proposal.
    pending_root: Option<NodeId>,
    /// Whether a veto requested the search, which then runs even if growth searched already.
    follows_veto: bool,
}

impl QuestionPass {
    fn request_search(&mut self, node: NodeId) {
        let other = self.pending_root.unwrap_or(node);
        self.pending_root = node
            .iter_from_root()
            .rfind(|&ancestor| other.is_in_subtree(ancestor));
    }

    pub fn clear_request(&mut self) {
        *self = QuestionPass::default();
    }

    /// Resumes a search that ended early, as it does if the process exits or the call budget is spent.
    pub fn resume_search(&mut self, state: &TreeState) {
        if questions::iter_question_nodes(state).next().is_none()
            && !learn::has_expert_work(state, NodeId::ROOT)
        {
            self.request_search(NodeId::ROOT);
        }
    }

    pub fn handle_new_vetoes(&mut self, previous_state: &TreeState, state: &TreeState) {
        for veto in state
            .get_vetoes()
            .iter()
            .skip(previous_state.get_vetoes().len())
        {
            if matches!(&veto.target, VetoTarget::Test(test) if test.get_question().is_some()) {
                self.request_search(veto.node);
                self.follows_veto = true;
            }
        }
    }

    pub fn schedule_job(&mut self, context: &mut SessionContext, is_step_mode: bool) {
        let state = &context.get_state().clone();
        state
            .iter_open_nodes()
            .for_each(|node| self.request_search(node));
        let Some(node) = self.pending_root.filter(|_| !state.is_growing()) else {
            return;
        };
        let can_search = context.get_model().is_some()
            && !is_step_mode
            && state.get_node(node).is_some()
            && state.get_tree_approval().is_none()
            && !learn::select_question_features(&context.data.learner, state, node).is_empty();
        // The result of a user's command must not be replaced by this job's proposal.
        let has_user_job = context
            .jobs
            .iter_kinds()
            .any(|kind| matches!(kind, JobKind::UserCommand(_)));
        if !can_search || has_user_job {
            cancel_search(context);
        }
        if !can_search {
            return self.clear_request();
        }
        if !context.jobs.running.is_empty()
            || context.confirmations.get_pending().is_some()
            || context.confirmations.proposal.is_some()
            || context.pause_if_download_needed()
        {
            return;
        }
        let follows_veto = self.follows_veto;
        context.spawn_job(node, JobKind::QuestionPass, move |learner, state, job| {
            let transaction = match follows_veto || learn::defers_questions(learner, state) {
                true => learn::propose_questions(learner, state, node, job)?,
                false => None,
            };
            Ok(JobOutcome::QuestionsSearched(transaction.map(
                |transaction| {
                    let mut proposal =
                        Proposal::new(node, "take better questions".into(), transaction);
                    proposal.is_unsolicited = true;
                    proposal
                },
            )))
        });
    }
}

/// Cancels the job, and discards its proposal.
pub(super) fn cancel_search(context: &mut SessionContext) {
    context
        .jobs
        .cancel_jobs(|job| matches!(job.kind, JobKind::QuestionPass));
    context
        .confirmations
        .proposal
        .take_if(|proposal| proposal.is_unsolicited);
}

//! Obtains the answers that training rows lack for the tree's question tests.

use super::{
    context::SessionContext,
    jobs::{JobKind, JobOutcome},
};
use crate::{
    learn, questions,
    tree::{NodeId, RoutingContext, TreeEvent, TreeTransaction},
    util::job_handle::JobHandle,
};

#[derive(Default)]
pub(super) struct AnswerScheduler {
    /// Some training rows reach a question test for which they have no recorded answer.
    pub needs_answers: bool,
}

impl AnswerScheduler {
    /// Updates `needs_answers`. Without a model, logs a warning instead.
    pub fn check_answers(&mut self, context: &mut SessionContext) {
        let answer_error = context.data.get_dataset().ok().and_then(|dataset| {
            let state = context.get_state();
            let routing = RoutingContext {
                answers: &context.session.get_valid_answers(),
                ..state.make_routing_context(&dataset.table)
            };
            questions::answer_path_questions(
                state,
                routing,
                &dataset.working_rows,
                None,
                &JobHandle::default(),
            )
            .err()
        });
        self.needs_answers = answer_error.is_some() && context.model.is_some();
        if let (Some(error), None) = (answer_error, &context.model) {
            context
                .activity_log
                .push_line(format!("some rows count as missing for now: {error}"));
        }
    }

    pub fn schedule_job(&self, context: &mut SessionContext) {
        let is_running = context
            .jobs
            .iter_kinds()
            .any(|kind| matches!(kind, JobKind::AnswerQuestions));
        if is_running
            || context.confirmations.get_pending().is_some()
            || context.pause_if_download_needed()
        {
            return;
        }
        let answers = context.session.get_valid_answers();
        context.spawn_job(
            NodeId::ROOT,
            JobKind::AnswerQuestions,
            move |learner, state, job| {
                let mut transaction = TreeTransaction::new(state);
                learn::answer_working_rows(learner, &mut transaction, answers, job)?;
                let estimates =
                    learn::reestimate_subtree(learner, transaction.get_state(), NodeId::ROOT);
                transaction.apply(TreeEvent::Estimates(estimates))?;
                learn::prune_alike_questions(&mut transaction, NodeId::ROOT)?;
                Ok(JobOutcome::Answered(transaction.into_events()))
            },
        );
    }
}

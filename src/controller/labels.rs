//! Interactive labelling, and the refit that follows a label.

use super::{
    ControllerError,
    context::SessionContext,
    data_sources::build_recount_events,
    jobs::{JobKind, JobOutcome},
};
use crate::{
    data::RowIndex,
    learn,
    session::Transaction,
    task::ClassId,
    tree::{NodeId, TreeEvent},
};

/// Whether a step that is saved before its refit came after the last fit and the last approval.
fn is_refit_pending(transactions: &[Transaction]) -> bool {
    let ends_refit = |event: &TreeEvent| match event {
        TreeEvent::Estimates(estimates) => estimates.iter().any(|(id, _)| *id == NodeId::ROOT),
        event => matches!(event, TreeEvent::Approved { .. }),
    };
    let classify_transaction = |transaction: &Transaction| match &transaction.events[..] {
        [TreeEvent::Labelled { .. }, TreeEvent::Estimates(_), ..]
        | [TreeEvent::BeliefOverridden { .. } | TreeEvent::Task(_)]
        | [TreeEvent::BeliefOverridden { .. }, TreeEvent::Task(_)] => Some(true),
        events => events.iter().any(ends_refit).then_some(false),
    };
    transactions.iter().rev().find_map(classify_transaction) == Some(true)
}

#[derive(Default)]
pub(super) struct Labeller {
    /// The teacher's inputs have changed since the probabilities were last fitted.
    pub needs_refit: bool,
    pub suggested_row: Option<RowIndex>,
    needs_suggestion: bool,
    skipped_rows: Vec<RowIndex>,
}

impl Labeller {
    /// Requests the refit that a restart or a redo omitted, unless it would clear the redo stack.
    pub fn resume_refit(&mut self, context: &SessionContext) {
        let journal = context.session.get_journal();
        self.needs_refit |=
            journal.peek_redo_step().is_none() && is_refit_pending(&journal.transactions);
    }

    pub fn request_suggestion(
        &mut self,
        context: &mut SessionContext,
        skipped_row: Option<RowIndex>,
    ) -> Result<String, ControllerError> {
        context.data.get_dataset()?;
        self.skipped_rows.extend(skipped_row);
        (self.suggested_row, self.needs_suggestion) = (None, true);
        context
            .jobs
            .cancel_jobs(|job| matches!(job.kind, JobKind::Refit));
        Ok(String::new())
    }

    /// Commits the label and the updated counts immediately. A job refits the probabilities.
    pub fn label_row(
        &mut self,
        context: &mut SessionContext,
        row: RowIndex,
        class: Option<ClassId>,
    ) -> Result<String, ControllerError> {
        if context
            .data
            .get_dataset()?
            .working_rows
            .binary_search(&row)
            .is_err()
        {
            return ControllerError::reject(format!("row {} is not a working row", row + 1));
        }
        let mut events = vec![TreeEvent::Labelled { row, class }];
        let state = context.get_state().with_events(&events)?;
        events.extend(build_recount_events(&context.data.learner, &state));
        let class_name = class.map_or("unlabelled", |class| &state.get_task().classes[class].label);
        let message =
            context.commit_step(format!("label row {}: {class_name}", row + 1), events)?;
        (self.needs_refit, self.suggested_row) = (true, None);
        Ok(message)
    }

    pub fn schedule_job(&self, context: &mut SessionContext) {
        let is_running = context
            .jobs
            .iter_kinds()
            .any(|kind| matches!(kind, JobKind::Refit));
        if is_running || !(self.needs_refit || self.needs_suggestion) {
            return;
        }
        let (needs_refit, skipped_rows) = (self.needs_refit, self.skipped_rows.clone());
        context.spawn_job(NodeId::ROOT, JobKind::Refit, move |learner, state, _| {
            let estimates =
                needs_refit.then(|| learn::reestimate_subtree(learner, state, NodeId::ROOT));
            Ok(JobOutcome::Refitted {
                estimates: estimates.map(TreeEvent::Estimates),
                suggestion: learn::suggest_row_to_label(learner, state, &skipped_rows),
            })
        });
    }

    pub fn clear_requests(&mut self) {
        (self.needs_refit, self.needs_suggestion) = (false, false);
    }
}

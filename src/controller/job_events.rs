//! Processes messages from jobs, and writes their results to the journal.

use std::time::Duration;

use super::{
    Controller, ControllerError, JobProgress, PendingConfirmation,
    context::SessionContext,
    data_state::DataLoadResult,
    edit::is_edit_pending,
    jobs::{JobKind, JobMessage, JobOutcome},
};
use crate::{
    learn::{LearnError, compute_direction_correction},
    session::{JournalEntry, LlmCallRecord, Transaction, history},
    tree::{NodeId, TreeEvent, TreeState},
    util::job_handle::JobNotification,
};

/// The results of one call of `process_job_events`, which are saved with one write.
struct JournalBatch {
    /// The state after `entries`.
    state: TreeState,
    entries: Vec<JournalEntry>,
    /// Undo steps, which are recorded after `entries`.
    steps: Vec<(String, Vec<TreeEvent>)>,
    load_result: Option<DataLoadResult>,
    error: Option<ControllerError>,
}

impl JournalBatch {
    fn stage_events(&mut self, context: &mut SessionContext, events: Vec<TreeEvent>) {
        match self.state.with_events(&events) {
            Ok(state) => self.state = state,
            Err(error) => return self.error = Some(error.into()),
        }
        let is_logged = !matches!(
            events[..],
            [TreeEvent::Candidates { .. } | TreeEvent::Failed { .. }]
        );
        let transaction = Transaction::new(context.get_user_name(), None, events);
        if is_logged
            && let Some(line) = history::describe_transaction(&transaction, self.state.get_task())
        {
            context.activity_log.push_line(line);
        }
        self.entries.push(JournalEntry::Transaction(transaction));
    }

    fn save_entries(&mut self, context: &mut SessionContext) {
        if self.entries.is_empty() {
            return;
        }
        let correction = compute_direction_correction(context.get_state(), &self.state);
        if let Some(conflict) = &correction.conflict {
            context.activity_log.push_line(conflict.to_string());
        }
        if let Some(event) = correction.into_event() {
            self.stage_events(context, vec![event]);
        }
        if let Err(error) = context
            .session
            .record_entries(std::mem::take(&mut self.entries))
        {
            // Jobs must not depend on unsaved events. Responses are cached, so resuming repeats no
            // call.
            context.invalidate_jobs(NodeId::ROOT);
            context
                .confirmations
                .request_confirmation(PendingConfirmation::Paused);
            self.error = Some(error.into());
        }
    }
}

impl Controller {
    /// Blocks until a job sends a message or `timeout` elapses.
    pub fn wait_for_job_event(&mut self, timeout: Duration) {
        self.context.jobs.wait_for_message(timeout);
    }

    /// Saves all pending job results and starts the next jobs, without blocking on any job. Returns
    /// a job's error or a write error; the controller remains usable after either.
    pub fn process_job_events(&mut self) -> Result<(), ControllerError> {
        let mut batch = JournalBatch {
            state: self.get_state().clone(),
            entries: vec![],
            steps: vec![],
            load_result: None,
            error: None,
        };
        for (ticket, node, message) in self.context.jobs.take_messages() {
            self.handle_job_message(&mut batch, ticket, node, message);
        }
        self.stage_growth(&mut batch);
        batch.save_entries(&mut self.context);
        let mut result = batch.error.map_or(Ok(()), Err);
        for (step, events) in batch.steps {
            let committed = self.context.commit_step(step, events);
            self.handle_state_change();
            result =
                result.and(committed.map(|message| self.edit_queue.status_message = Some(message)));
        }
        if let Some(load_result) = batch.load_result {
            result = result.and(self.install_loaded_data(load_result));
        }
        while let Some(command) = self.edit_queue.pop_ready_command(&self.context) {
            let status = self.run_command(command);
            result =
                result.and(status.map(|message| self.edit_queue.status_message = Some(message)));
        }
        self.schedule_jobs();
        let saved = self.context.session.ensure_saved();
        self.context.report_recoveries();
        result.and(saved.map_err(Into::into))
    }

    /// Stages the proposals that best-first growth can now decide.
    fn stage_growth(&mut self, batch: &mut JournalBatch) {
        while let Some(event) = self.context.frontier.pop_event(&batch.state)
            && let Some(node) = event.get_node_id()
        {
            batch.stage_events(&mut self.context, vec![event]);
            self.context.invalidate_jobs(node);
            // A node whose split was rejected would otherwise be rescheduled indefinitely.
            if batch.state[node].is_open()
                && let Some(error) = batch.error.take()
            {
                self.handle_job_error(batch, node, JobKind::Grow, error);
            }
        }
    }

    fn handle_job_message(
        &mut self,
        batch: &mut JournalBatch,
        ticket: u64,
        node: NodeId,
        message: JobMessage,
    ) {
        let context = &mut self.context;
        match (message, context.jobs.running.get_mut(&ticket)) {
            // LLM calls are recorded even for cancelled jobs, because they count towards usage.
            (JobMessage::Notification(JobNotification::Record(record)), _) => {
                if let Ok(exchange) = record.downcast() {
                    let call = LlmCallRecord {
                        node,
                        exchange: *exchange,
                    };
                    batch.entries.push(JournalEntry::Call(call));
                }
            }
            (_, None) => {}
            (
                JobMessage::Notification(JobNotification::Progress {
                    label,
                    completed,
                    total,
                }),
                Some(job),
            ) => {
                job.progress = (completed < total).then_some(JobProgress {
                    description: label,
                    completed,
                    total,
                });
            }
            (JobMessage::Notification(JobNotification::Waiting(text)), _) => {
                context.activity_log.push_line(text)
            }
            (JobMessage::Event(event), _) => batch.stage_events(context, vec![event]),
            (JobMessage::Done(result), Some(job)) => {
                let kind = job.kind.clone();
                context.jobs.running.remove(&ticket);
                match result {
                    Ok(outcome) => self.handle_job_outcome(batch, node, outcome),
                    Err(error) => self.handle_job_error(batch, node, kind, error),
                }
            }
        }
    }

    fn handle_job_outcome(&mut self, batch: &mut JournalBatch, node: NodeId, outcome: JobOutcome) {
        let context = &mut self.context;
        match outcome {
            JobOutcome::Grown(proposal) => context
                .frontier
                .insert_proposal(node, self.growth.apply_step_mode(proposal)),
            JobOutcome::Cached => {}
            JobOutcome::Committed { step, events } => batch.steps.push((step, events)),
            JobOutcome::Proposed(proposal) => context.confirmations.proposal = Some(*proposal),
            JobOutcome::QuestionsSearched(None) => self.question_pass.clear_request(),
            JobOutcome::QuestionsSearched(Some(proposal)) => {
                context.confirmations.proposal.get_or_insert(*proposal);
            }
            JobOutcome::EditRefitted(estimates) => {
                self.labeller.needs_refit = false;
                batch.stage_events(context, vec![estimates]);
            }
            JobOutcome::Refitted {
                estimates,
                suggestion,
            } => {
                self.labeller.clear_requests();
                self.labeller.suggested_row = suggestion;
                if let Some(event) = estimates {
                    batch.stage_events(context, vec![event]);
                }
            }
            JobOutcome::Answered(events) => {
                self.answers.needs_answers = false;
                batch.stage_events(context, events);
            }
            JobOutcome::CrossValidated(result) => {
                self.evaluator.cross_validator.result = Some(*result)
            }
            JobOutcome::Explained(event) => batch.stage_events(context, vec![event]),
            JobOutcome::Unexplained(association) => self.explainer.unexplained.push(association),
            JobOutcome::Message(line) => {
                context.activity_log.push_line(line.clone());
                self.edit_queue.status_message = Some(line);
            }
            JobOutcome::HoldoutEvaluated(evaluation) => batch
                .entries
                .push(JournalEntry::HoldoutEvaluation(evaluation)),
            JobOutcome::EvidenceComputed(record) => {
                batch.entries.push(JournalEntry::Evidence(record))
            }
            JobOutcome::Exported(message) => self.edit_queue.status_message = Some(message),
            JobOutcome::DataLoaded(load_result) => batch.load_result = Some(*load_result),
        }
    }

    fn handle_job_error(
        &mut self,
        batch: &mut JournalBatch,
        node: NodeId,
        kind: JobKind,
        error: ControllerError,
    ) {
        let context = &mut self.context;
        // The tree is complete without explanations, so their failure asks nothing of the user.
        if !kind.is_foreground() {
            self.explainer.is_requested = false;
            let line = format!("some splits have no reason from the model: {error}");
            return context.activity_log.push_line(line);
        }
        if let ControllerError::Llm(cause) | ControllerError::Learn(LearnError::Llm(cause)) = &error
            && let Some(confirmation) = PendingConfirmation::from_llm_error(cause)
        {
            context.confirmations.request_confirmation(confirmation);
            if let JobKind::UserCommand(command) = kind {
                context.confirmations.interrupted_command = Some(command);
            }
            return;
        }
        match kind {
            JobKind::Grow => {
                let cause = error.to_string();
                batch.stage_events(context, vec![TreeEvent::Failed { node, cause }]);
            }
            JobKind::QuestionPass => self.question_pass.clear_request(),
            JobKind::Refit => self.labeller.clear_requests(),
            JobKind::AnswerQuestions => self.answers.needs_answers = false,
            // A rejected edit or export is no failure of a node.
            JobKind::Edit | JobKind::Evidence | JobKind::Export => {
                return batch.error = Some(error);
            }
            JobKind::LoadData
            | JobKind::CrossValidation
            | JobKind::Explain
            | JobKind::SizeCurves
            | JobKind::UserCommand(_) => {}
        }
        context
            .activity_log
            .push_line(format!("node {node} failed: {error}"));
        batch.error = Some(error);
    }
}

impl Drop for Controller {
    /// Saves a pending edit and the commands queued after it, and finishes a pending export.
    fn drop(&mut self) {
        let is_exporting = |context: &SessionContext| {
            let mut kinds = context.jobs.iter_kinds();
            // A paused job would never finish.
            context.confirmations.get_pending().is_none()
                && kinds.any(|kind| matches!(kind, JobKind::Export))
        };
        while (is_edit_pending(&self.context) || is_exporting(&self.context))
            && !std::thread::panicking()
        {
            self.wait_for_job_event(Duration::MAX);
            // No front end remains to display an error.
            drop(self.process_job_events());
        }
    }
}

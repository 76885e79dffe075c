//! The controller's parts, and the queries that the front ends make of them.

use std::sync::Arc;
use std::{collections::VecDeque, path::Path};

use super::{
    ConfirmationTicket, ControllerError, CrossValidationStatus, DataStatus, EvaluationRows,
    JobProgress, PendingConfirmation, Proposal, RefinementRequest,
    answers::AnswerScheduler,
    context::SessionContext,
    edit::EditQueue,
    evaluate::{self, Evaluator},
    explanations::Explainer,
    export::Exporter,
    growth::GrowthScheduler,
    jobs::JobKind,
    labels::Labeller,
    question_pass::QuestionPass,
    refine::{Refiner, is_refinement_job},
    review, rules,
};
use crate::{
    data::{Dataset, RowIndex},
    learn::{Learner, SearchProgress},
    llm::{LlmClient, LlmSettings},
    metrics::Finding,
    predict::EvaluationReport,
    session::Session,
    tree::{NodeId, TestKind, TreeState},
};

/// Routes commands and job messages to the part that handles them.
pub struct Controller {
    pub(super) context: SessionContext,
    pub(super) edit_queue: EditQueue,
    pub(super) growth: GrowthScheduler,
    pub(super) answers: AnswerScheduler,
    pub(super) labeller: Labeller,
    pub(super) refiner: Refiner,
    pub(super) question_pass: QuestionPass,
    pub(super) evaluator: Evaluator,
    pub(super) explainer: Explainer,
    pub(super) exporter: Exporter,
}

impl Controller {
    pub fn get_session(&self) -> &Session {
        &self.context.session
    }

    pub fn get_state(&self) -> &TreeState {
        self.context.get_state()
    }

    pub fn get_user_name(&self) -> &str {
        self.context.get_user_name()
    }

    pub fn get_llm_settings(&self) -> &LlmSettings {
        &self.context.user_settings.llm_settings
    }

    pub fn get_model(&self) -> Option<&LlmClient> {
        self.context.get_model()
    }

    /// The model, for predicting on another thread. `None` if that would start a download.
    pub fn share_downloaded_model(&self) -> Option<Arc<LlmClient>> {
        let (model, tests) = (
            self.context.model.clone()?,
            self.get_state().collect_active_tests(),
        );
        let needs_download = tests.iter().any(|test| match test.get_kind() {
            TestKind::Question => model.get_pending_download_bytes().is_some(),
            TestKind::Similar => (model.get_encoder())
                .is_some_and(|encoder| encoder.get_pending_download_bytes().is_some()),
            _ => false,
        });
        (!needs_download).then_some(model)
    }

    pub fn get_data_status(&self) -> &DataStatus {
        &self.context.data.status
    }

    /// Fails if the data is loading or unavailable, or if the session has none.
    pub fn get_dataset(&self) -> Result<&Dataset, ControllerError> {
        self.context.data.get_dataset()
    }

    /// Fails while the data is loading or unavailable.
    pub fn get_learner(&self) -> Result<&Learner, ControllerError> {
        self.context.data.get_learner()
    }

    /// Like [`Controller::get_learner`], for read-only work on another thread.
    pub fn share_learner(&self) -> Result<Arc<Learner>, ControllerError> {
        self.get_learner()
            .map(|_| self.context.data.learner.clone())
    }

    /// The display text of the cell at `row` and `feature`.
    pub fn format_cell(&self, row: RowIndex, feature: Option<&str>) -> Option<String> {
        self.context
            .data
            .format_cell(self.get_state().get_task(), row, feature?)
    }

    /// The confirmation that the jobs are waiting for, if any.
    pub fn get_pending_confirmation(&self) -> Option<&PendingConfirmation> {
        self.context.confirmations.get_pending()
    }

    /// The ticket that grants the pending confirmation. A pause has none.
    pub fn get_confirmation_ticket(&self) -> Option<ConfirmationTicket> {
        self.context.confirmations.get_ticket()
    }

    pub fn get_proposal(&self) -> Option<&Proposal> {
        self.context.confirmations.proposal.as_ref()
    }

    pub fn is_step_mode(&self) -> bool {
        self.growth.is_step_mode
    }

    /// The row that active learning suggests labelling next.
    pub fn get_suggested_row(&self) -> Option<RowIndex> {
        self.labeller.suggested_row
    }

    /// Oldest first.
    pub fn get_activity_log(&self) -> &VecDeque<String> {
        &self.context.activity_log.lines
    }

    pub fn drain_activity_log(&mut self) -> impl Iterator<Item = String> {
        self.context.activity_log.lines.drain(..)
    }

    /// The status message of a command that finished after `run_command` returned.
    pub fn take_status_message(&mut self) -> Option<String> {
        self.edit_queue.status_message.take()
    }

    /// From now on, a change to the tree is followed by the model's explanations of its splits.
    pub fn enable_explanations(&mut self) {
        self.explainer.is_enabled = true;
        self.explainer.schedule_job(&mut self.context);
    }

    /// Starts the missing explanations, whether or not the tree has changed.
    pub fn request_explanations(&mut self) {
        self.explainer.is_requested = true;
        self.enable_explanations();
    }

    /// The node whose explanation is being written. That job does not count as running work.
    pub fn get_explaining_node(&self) -> Option<NodeId> {
        let mut jobs = self.context.jobs.running.values();
        jobs.find(|job| !job.kind.is_foreground())
            .map(|job| job.node)
    }

    pub fn is_busy(&self) -> bool {
        self.context.jobs.iter_kinds().any(JobKind::is_foreground)
    }

    /// Whether any job can make progress without user input.
    pub fn is_running(&self) -> bool {
        let is_paused = self.get_pending_confirmation().is_some();
        self.context
            .jobs
            .iter_kinds()
            .any(|kind| kind.is_foreground() && !(is_paused && kind.is_pausable()))
    }

    /// Whether a growth or user-command job is running on exactly `node`.
    pub fn is_working_on(&self, node: NodeId) -> bool {
        self.context.jobs.is_working_on(node)
    }

    pub fn get_progress(&self) -> Option<&JobProgress> {
        self.context
            .jobs
            .running
            .values()
            .find_map(|job| job.progress.as_ref())
    }

    /// The latest refinement request, with its search progress.
    pub fn get_refinement(&self) -> Option<(&RefinementRequest, &SearchProgress)> {
        self.refiner.get_refinement()
    }

    pub fn is_refining(&self) -> bool {
        self.context.jobs.iter_kinds().any(is_refinement_job)
    }

    /// The count requested by a running resize job, or else the current rule count.
    pub fn get_requested_rule_count(&self) -> usize {
        rules::get_requested_rule_count(&self.context)
    }

    /// The change in training AUC from the last step, unless it is negligible.
    pub fn get_last_auc_change(&self) -> Option<f64> {
        self.evaluator.get_last_auc_change(&self.context)
    }

    pub fn get_cross_validation(&self) -> CrossValidationStatus<'_> {
        self.evaluator.cross_validator.get_status(&self.context)
    }

    pub fn compute_evaluation(
        &self,
        rows: EvaluationRows,
        group_column: Option<&str>,
    ) -> Result<EvaluationReport, ControllerError> {
        self.evaluator
            .compute_evaluation(&self.context, rows, group_column)
    }

    /// What a reviewer would find, most serious first.
    pub fn list_findings(&self) -> Vec<Finding> {
        review::compute_findings(&self.context)
    }

    pub fn check_holdout_available(&self) -> Result<(), ControllerError> {
        evaluate::collect_holdout_labels(&self.context).map(drop)
    }

    /// Refuses a path that holds this run's input, its data, a session or a task file.
    pub fn check_output_path(&self, path: &Path) -> Result<(), ControllerError> {
        self.exporter.check_output_path(self.get_session(), path)
    }
}

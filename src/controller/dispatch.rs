//! Creates the controller, dispatches commands, and schedules the jobs that the state requires.

use std::sync::Arc;

use super::{
    Command, Controller, ControllerError, DataStatus, OpenedSession, PendingConfirmation,
    UserSettings,
    activity_log::ActivityLog,
    approval, calibrate,
    context::SessionContext,
    data_sources,
    data_state::{DataLoadResult, DataState},
    edit, evaluate,
    export::Exporter,
    growth::{self, GrowthStep},
    jobs::JobScheduler,
    question_pass, review, rules, steer,
};
use crate::{
    learn::Learner,
    llm::{LlmClient, LlmSettings},
    session::{AuthorTimestamp, JournalEntry},
    tree::NodeId,
};

type CommandResult = Result<String, ControllerError>;

impl Controller {
    /// Does not block: data loading and any unfinished growth run as jobs.
    pub fn new(
        opened_session: OpenedSession,
        user_settings: UserSettings,
    ) -> Result<Controller, ControllerError> {
        let mut context = SessionContext {
            session: opened_session.session,
            model: LlmClient::from_settings(&user_settings.llm_settings)?.map(Arc::new),
            data: DataState {
                status: DataStatus::Loading,
                learner: Arc::new(Learner::new(None)),
            },
            jobs: JobScheduler::new(user_settings.waker.clone()),
            frontier: Default::default(),
            requested_nodes: Default::default(),
            user_settings,
            confirmations: Default::default(),
            activity_log: ActivityLog {
                lines: opened_session.notes.into(),
            },
            replaced_state: None,
        };
        context.seed_response_cache();
        // The file may be untrusted, so opening it must not send requests to a remote host.
        if context.get_state().is_growing()
            && context
                .get_model()
                .is_some_and(|model| model.get_remote_host().is_some())
        {
            context
                .confirmations
                .request_confirmation(PendingConfirmation::Paused);
        }
        let mut controller = Controller {
            context,
            edit_queue: Default::default(),
            growth: Default::default(),
            answers: Default::default(),
            labeller: Default::default(),
            refiner: Default::default(),
            question_pass: Default::default(),
            evaluator: Default::default(),
            explainer: Default::default(),
            exporter: Exporter {
                input_path: opened_session.input_path,
            },
        };
        match opened_session.loaded_data {
            Some(load_result) => controller.install_loaded_data(load_result)?,
            None => data_sources::start_data_load(&mut controller.context),
        }
        Ok(controller)
    }

    /// Runs `command` and returns a status message. A change is on disk when this returns, unless
    /// it needs a job or waits for an edit that does.
    pub fn run_command(&mut self, command: Command) -> CommandResult {
        let is_stop = matches!(command, Command::Stop);
        let result = self.dispatch_command(command);
        self.handle_state_change();
        self.explainer.is_requested &= !is_stop;
        self.context.report_recoveries();
        self.schedule_jobs();
        result
    }

    fn dispatch_command(&mut self, command: Command) -> CommandResult {
        let context = &mut self.context;
        if let Some(result) = self.edit_queue.defer_command(context, &command) {
            return result;
        }
        let answers_question_pass = context
            .confirmations
            .proposal
            .as_ref()
            .is_some_and(|proposal| proposal.is_unsolicited)
            && matches!(
                command,
                Command::AcceptProposal | Command::RejectProposal(_)
            );
        if answers_question_pass {
            self.question_pass.clear_request();
        }
        if matches!(command, Command::Stop | Command::Refine(_) | Command::Undo) {
            self.question_pass.clear_request();
            question_pass::cancel_search(context);
        }
        match command.clone() {
            Command::Edit(edit) => edit::start_edit(context, edit),
            Command::GrowLevel(node) => {
                self.start_growth(|context| growth::plan_subtree_growth(context, node, false))
            }
            Command::GrowAll(node) => {
                self.start_growth(|context| growth::plan_subtree_growth(context, node, true))
            }
            Command::FinishGrowth => {
                self.question_pass.resume_search(context.get_state());
                self.start_growth(growth::plan_remaining_growth)
            }
            Command::Regrow(node) => {
                self.start_growth(|context| growth::plan_regrowth(context, node))
            }
            Command::Steer(node, text) if steer::can_move_tests(context, node, &text) => {
                Ok(steer::start_steer(context, node, text))
            }
            Command::Steer(node, text) => {
                self.start_growth(|context| growth::plan_steered_growth(context, node, text))
            }
            Command::SetPaused(true) => {
                context
                    .confirmations
                    .request_confirmation(PendingConfirmation::Paused);
                Ok("paused".into())
            }
            Command::SetPaused(false) => match context.confirmations.get_ticket() {
                Some(_) => ControllerError::reject(
                    "the jobs are waiting for a confirmation; answer it first",
                ),
                None => self.grant_and_resume(),
            },
            Command::Confirm(ticket) if context.confirmations.get_ticket() == Some(ticket) => {
                self.grant_and_resume()
            }
            Command::Confirm(ticket) => {
                context.confirmations.check_proposal_ticket(ticket)?;
                self.dispatch_command(Command::AcceptProposal)
            }
            Command::AcceptProposal => {
                let Some(proposal) = context.confirmations.proposal.take() else {
                    return ControllerError::reject("nothing is proposed");
                };
                let result = context.commit_step(proposal.format_step(), proposal.events.clone());
                result.inspect_err(|_| context.confirmations.proposal = Some(proposal))
            }
            Command::RejectProposal(ticket) => {
                context.confirmations.check_proposal_ticket(ticket)?;
                context.confirmations.proposal = None;
                Ok("rejected; the tree is as it was".into())
            }
            Command::Stop => growth::stop_jobs(context),
            Command::SetStepMode(is_enabled) => {
                self.growth.is_step_mode = is_enabled;
                Ok(match is_enabled {
                    true => "step mode: growth waits for your choice at each split".into(),
                    false => "step mode is off".into(),
                })
            }
            Command::Calibrate {
                node,
                method,
                learning_rate,
                extra_data_path,
            } => calibrate::start_calibration(
                context,
                node,
                method,
                learning_rate,
                extra_data_path,
                command,
            ),
            Command::Refine(request) => self.refiner.start_refinement(context, *request),
            Command::StopRefining => self.refiner.stop_refinement(context),
            Command::Rules(command) => rules::run_rule_command(context, command),
            Command::SuggestRow(skipped_row) => {
                self.labeller.request_suggestion(context, skipped_row)
            }
            Command::LabelRow(row, class) => self.labeller.label_row(context, row, class),
            Command::Approve { node, approver } => {
                approval::record_approval(context, node, &approver)
            }
            Command::Review(command) => review::run_review_command(context, command),
            Command::CrossValidate(fold_count) => {
                self.evaluator.cross_validator.request_score(fold_count);
                Ok(String::new())
            }
            Command::ComputeSizeCurves => growth::start_size_curves(context),
            Command::EvaluateHoldout(route) => evaluate::start_holdout_evaluation(context, route),
            Command::Undo => self.undo_or_redo(true),
            Command::Redo => self.undo_or_redo(false),
            Command::SetModel(settings) => self.set_model(settings),
            Command::ReplaceDataFile(path) => {
                data_sources::replace_data_file(context, path, command)
            }
            Command::RelocateDataFile(path) => data_sources::relocate_data_file(context, path),
            Command::Export {
                path,
                format,
                options,
                force,
            } => self
                .exporter
                .export_tree(context, path, format, options, force),
            Command::ExportLabels { path, force } => {
                self.exporter.export_labels(&context.session, &path, force)
            }
            Command::CopyForReview(path) => {
                let transaction_count = context.session.get_journal().transactions.len();
                context.session.save_copy(&path, transaction_count, true)?;
                Ok(format!("saved a copy for review as {}", path.display()))
            }
        }
    }

    /// A growth command ends a pause, but grants no other pending confirmation.
    fn start_growth(
        &mut self,
        plan_growth: impl FnOnce(&SessionContext) -> Result<Option<GrowthStep>, ControllerError>,
    ) -> CommandResult {
        let step = plan_growth(&self.context)?;
        let message = step
            .map(|step| step.commit(&mut self.context))
            .transpose()?;
        let default_message = match self.context.confirmations.is_paused_by_user() {
            true => self.grant_and_resume()?,
            false => "growing".into(),
        };
        Ok(message.unwrap_or(default_message))
    }

    fn grant_and_resume(&mut self) -> CommandResult {
        match self
            .context
            .confirmations
            .grant_pending(self.context.model.as_deref())
        {
            Some(command) => self.dispatch_command(command),
            None => Ok("resumed".into()),
        }
    }

    fn undo_or_redo(&mut self, is_undo: bool) -> CommandResult {
        let context = &mut self.context;
        let journal = context.session.get_journal();
        let stamp = AuthorTimestamp::now(context.get_user_name());
        let (step, verb, entry) = match is_undo {
            true => (journal.peek_undo_step(), "undo", JournalEntry::Undo(stamp)),
            false => (journal.peek_redo_step(), "redo", JournalEntry::Redo(stamp)),
        };
        let Some(message) = step.map(|step| format!("{verb}: {step}")) else {
            return ControllerError::reject(format!("nothing to {verb}"));
        };
        context.record_user_entry(entry, &message, vec![NodeId::ROOT])?;
        self.labeller.needs_refit = false;
        context.confirmations.dismiss_pending();
        // Pause growth while a redo is available: a new transaction would clear the redo stack.
        if context.get_state().is_growing()
            && context.session.get_journal().peek_redo_step().is_some()
        {
            context
                .confirmations
                .request_confirmation(PendingConfirmation::Paused);
        }
        Ok(message)
    }

    fn set_model(&mut self, settings: LlmSettings) -> CommandResult {
        let context = &mut self.context;
        context.model = LlmClient::from_settings(&settings)?.map(Arc::new);
        context.user_settings.llm_settings = settings;
        context.seed_response_cache();
        self.explainer.unexplained.clear();
        self.answers.check_answers(context);
        context.invalidate_jobs(NodeId::ROOT);
        // Consent to download weights or to send rows applies to one model only.
        context.confirmations.is_download_allowed = false;
        context.confirmations.is_encoder_download_allowed = false;
        if context.confirmations.get_ticket().is_some() {
            context.confirmations.dismiss_pending();
            self.grant_and_resume()?;
        }
        let model_name = self.get_model().map(|model| model.get_name().to_string());
        Ok(format!(
            "now using {}",
            model_name.as_deref().unwrap_or("no model")
        ))
    }

    pub(super) fn install_loaded_data(
        &mut self,
        load_result: DataLoadResult,
    ) -> Result<(), ControllerError> {
        let result = data_sources::install_loaded_data(&mut self.context, load_result);
        self.answers.check_answers(&mut self.context);
        self.labeller.resume_refit(&self.context);
        self.evaluator.cross_validator.invalidate_result();
        result
    }

    /// Requests the work that the last step, undo or redo made necessary.
    pub(super) fn handle_state_change(&mut self) {
        let context = &mut self.context;
        let Some(previous_state) = context.replaced_state.take() else {
            return;
        };
        if data_sources::needs_reload(&previous_state, context.get_state()) {
            data_sources::start_data_load(context);
        }
        self.answers.check_answers(context);
        self.labeller.resume_refit(context);
        self.explainer.is_requested = true;
        self.question_pass
            .handle_new_vetoes(&previous_state, context.get_state());
        self.evaluator.set_previous_state(previous_state);
        self.evaluator.cross_validator.invalidate_result();
    }

    pub(super) fn schedule_jobs(&mut self) {
        self.schedule_foreground_jobs();
        self.explainer.schedule_job(&mut self.context);
    }

    fn schedule_foreground_jobs(&mut self) {
        let context = &mut self.context;
        self.evaluator.cross_validator.schedule_job(context);
        if context.data.status != DataStatus::Ready
            || !context.session.is_writable()
            || edit::is_edit_pending(context)
        {
            return;
        }
        // Any other job would treat the unanswered rows as missing values.
        if self.answers.needs_answers {
            return self.answers.schedule_job(context);
        }
        self.labeller.schedule_job(context);
        self.growth.schedule_jobs(context);
        self.question_pass
            .schedule_job(context, self.growth.is_step_mode);
    }
}

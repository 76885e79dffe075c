//! The session and the services that every command handler uses.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    ControllerError, PendingConfirmation, UserSettings,
    activity_log::ActivityLog,
    confirmations::Confirmations,
    constant_decision::describe_constant_predictor,
    data_state::DataState,
    jobs::{JobInputs, JobKind, JobScheduler, JobWork},
};
use crate::{
    learn::{
        Frontier, compute_direction_correction, list_encoder_features, select_question_features,
    },
    llm::LlmClient,
    questions::iter_similar_nodes,
    session::{JournalEntry, Session, Transaction},
    tree::{GrowthMethod, InvalidEvent, NodeId, TreeEvent, TreeState},
};

pub(super) struct SessionContext {
    pub session: Session,
    pub user_settings: UserSettings,
    pub model: Option<Arc<LlmClient>>,
    pub data: DataState,
    pub jobs: JobScheduler,
    pub frontier: Frontier,
    /// Open nodes that the user asked to split, which are exempt from the tree's size.
    pub requested_nodes: BTreeSet<NodeId>,
    pub confirmations: Confirmations,
    pub activity_log: ActivityLog,
    /// The state before a step, undo or redo whose consequences are not yet scheduled.
    pub replaced_state: Option<TreeState>,
}

impl SessionContext {
    pub fn get_state(&self) -> &TreeState {
        self.session.get_state()
    }

    pub fn get_user_name(&self) -> &str {
        &self.user_settings.user_name
    }

    pub fn get_model(&self) -> Option<&LlmClient> {
        self.model.as_deref()
    }

    /// Loads the journal's LLM calls into the client's cache, so that a resumed job repeats no call
    /// even with the disk cache off.
    pub fn seed_response_cache(&self) {
        if let Some(model) = self.get_model() {
            let calls = self.session.get_journal().calls.iter();
            model.seed_cache(calls.map(|call| &call.exchange));
        }
    }

    /// Preconditions for a job on a subtree: the data is loaded, `node` exists, and neither it nor
    /// an ancestor is locked.
    pub fn require_editable_node(&self, node: NodeId) -> Result<(), ControllerError> {
        self.data.get_learner()?;
        let state = self.get_state();
        state.require_node(node)?;
        match node.iter_from_root().find(|&id| state[id].locked) {
            Some(locked_node) => Err(InvalidEvent::Locked(locked_node).into()),
            None => Ok(()),
        }
    }

    /// Like [`Self::require_editable_node`], and no node in the subtree is open.
    pub fn require_grown_subtree(&self, node: NodeId) -> Result<(), ControllerError> {
        self.require_editable_node(node)?;
        match self
            .get_state()
            .iter_open_nodes()
            .find(|id| id.is_in_subtree(node))
        {
            Some(open_node) => Err(InvalidEvent::Unfinished(open_node).into()),
            None => Ok(()),
        }
    }

    pub fn spawn_job(&mut self, node: NodeId, kind: JobKind, work: impl JobWork) {
        let inputs = JobInputs {
            learner: self.data.learner.clone(),
            state: self.get_state().clone(),
            model: self.model.clone(),
            handle: self.confirmations.root_handle.create_child(),
        };
        self.jobs.spawn_job(node, kind, inputs, work);
    }

    /// Requests confirmation and returns `true` if the model's weights need a download that the
    /// user has not allowed.
    pub fn pause_if_download_needed(&mut self) -> bool {
        let pending_bytes = self
            .get_model()
            .filter(|_| !self.confirmations.is_download_allowed)
            .and_then(|model| model.get_pending_download_bytes());
        if let Some(bytes) = pending_bytes {
            self.confirmations
                .request_confirmation(PendingConfirmation::Download { bytes });
        }
        pending_bytes.is_some() || self.pause_if_encoder_download_needed()
    }

    /// Like [`Self::pause_if_download_needed`], for the encoder alone, if the session uses it.
    pub fn pause_if_encoder_download_needed(&mut self) -> bool {
        let state = self.get_state();
        let learner = &self.data.learner;
        let is_download_pending = self.get_pending_encoder_bytes().is_some();
        let uses_encoder = || {
            iter_similar_nodes(state).next().is_some()
                || !list_encoder_features(learner, state).is_empty()
                || (state.get_options().method == GrowthMethod::Guided
                    && !select_question_features(learner, state, NodeId::ROOT).is_empty())
        };
        is_download_pending && uses_encoder() && self.pause_for_encoder_download()
    }

    fn get_pending_encoder_bytes(&self) -> Option<u64> {
        let model = self
            .get_model()
            .filter(|_| !self.confirmations.is_encoder_download_allowed);
        model?.get_encoder()?.get_pending_download_bytes()
    }

    /// The same for a job that uses the encoder whatever the session's options.
    pub fn pause_for_encoder_download(&mut self) -> bool {
        let pending_bytes = self.get_pending_encoder_bytes();
        if let Some(bytes) = pending_bytes {
            self.confirmations
                .request_confirmation(PendingConfirmation::DownloadEncoder { bytes });
        }
        pending_bytes.is_some()
    }

    /// Cancels the jobs, and discards any proposal, on `subtree_root`, its ancestors and its
    /// descendants. Growth restarts from the new state.
    pub fn invalidate_jobs(&mut self, subtree_root: NodeId) {
        let is_related =
            |node: NodeId| node.is_in_subtree(subtree_root) || subtree_root.is_in_subtree(node);
        let has_stale_command = self.jobs.cancel_jobs(|job| {
            is_related(job.node)
                && !matches!(
                    job.kind,
                    JobKind::LoadData
                        | JobKind::CrossValidation
                        | JobKind::SizeCurves
                        | JobKind::Edit
                        | JobKind::Evidence
                        | JobKind::Export
                )
        });
        self.frontier.discard_proposals(is_related);
        let stale_proposal = self
            .confirmations
            .proposal
            .take_if(|proposal| is_related(proposal.node));
        if has_stale_command || stale_proposal.is_some() {
            self.activity_log.push_line(format!(
                "work on node {subtree_root} was set aside, because the tree changed there"
            ));
        }
    }

    /// Records `entry` on the user's behalf, and logs `description`.
    pub fn record_user_entry(
        &mut self,
        entry: JournalEntry,
        description: &str,
        invalidated_nodes: Vec<NodeId>,
    ) -> Result<(), ControllerError> {
        let previous_state = self.get_state().clone();
        self.session.record_entries(vec![entry])?;
        for subtree_root in invalidated_nodes {
            self.invalidate_jobs(subtree_root);
        }
        self.replaced_state.get_or_insert(previous_state);
        self.activity_log.push_line(description.into());
        Ok(())
    }

    /// Records `events` as one undo step, with the estimates that keep the fixed directions true.
    /// Fails if only a change to a locked or overridden leaf could.
    pub fn commit_step(
        &mut self,
        step: String,
        mut events: Vec<TreeEvent>,
    ) -> Result<String, ControllerError> {
        let state = self.get_state();
        let correction = compute_direction_correction(state, &state.with_events(&events)?);
        if let Some(conflict) = correction.conflict {
            return ControllerError::reject(conflict.to_string());
        }
        let was_constant = describe_constant_predictor(state).is_some();
        events.extend(correction.into_event());
        let sets_policy = matches!(events[..], [TreeEvent::Policy(_), ..]);
        let invalidated_nodes = events
            .iter()
            .filter_map(TreeEvent::get_invalidated_subtree)
            .collect();
        let transaction = Transaction::new(self.get_user_name(), Some(step.clone()), events);
        self.record_user_entry(
            JournalEntry::Transaction(transaction),
            &step,
            invalidated_nodes,
        )?;
        Ok(match describe_constant_predictor(self.get_state()) {
            Some(warning) if !was_constant || sets_policy => format!("{step}. {warning}"),
            _ => step,
        })
    }

    /// Logs each new recovery of the session's file.
    pub fn report_recoveries(&mut self) {
        for recovery in self.session.take_unreported_recoveries() {
            self.activity_log.push_line(recovery.to_string());
        }
    }
}

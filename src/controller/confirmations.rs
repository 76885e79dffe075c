//! The user's pending decisions: requests that pause the jobs, and proposals.

use super::{Command, ConfirmationTicket, ControllerError, Proposal};
use crate::{
    llm::{LlmClient, LlmError},
    util::job_handle::JobHandle,
};

/// The confirmation that the paused jobs need from the user.
#[derive(Clone, Debug, PartialEq)]
pub enum PendingConfirmation {
    Paused,
    Download { bytes: u64 },
    DownloadEncoder { bytes: u64 },
    SendRows { host: String, sample: String },
    ExtendBudget,
}

impl PendingConfirmation {
    /// The confirmation that lets a job continue after `error`, if there is one.
    pub(super) fn from_llm_error(error: &LlmError) -> Option<PendingConfirmation> {
        match error {
            LlmError::BudgetExhausted { .. } => Some(PendingConfirmation::ExtendBudget),
            LlmError::RowsNotAllowed { host, sample } => Some(PendingConfirmation::SendRows {
                host: host.clone(),
                sample: sample.clone(),
            }),
            _ => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Confirmations {
    /// The parent of every job's handle. It is paused while a confirmation is pending.
    pub root_handle: JobHandle,
    /// The command to run again once the pending confirmation is granted.
    pub interrupted_command: Option<Command>,
    pub proposal: Option<Proposal>,
    pub is_download_allowed: bool,
    pub is_encoder_download_allowed: bool,
    pending: Option<(PendingConfirmation, ConfirmationTicket)>,
}

impl Confirmations {
    pub fn get_pending(&self) -> Option<&PendingConfirmation> {
        self.pending.as_ref().map(|(confirmation, _)| confirmation)
    }

    pub fn is_paused_by_user(&self) -> bool {
        self.get_pending() == Some(&PendingConfirmation::Paused)
    }

    /// The ticket of the pending confirmation. A pause has none.
    pub fn get_ticket(&self) -> Option<ConfirmationTicket> {
        let (_, ticket) = self.pending.as_ref()?;
        (!self.is_paused_by_user()).then_some(*ticket)
    }

    pub fn request_confirmation(&mut self, confirmation: PendingConfirmation) {
        self.root_handle.pause();
        // The pending request may be on the screen. The new one recurs when its job restarts.
        if confirmation == PendingConfirmation::Paused || self.get_ticket().is_none() {
            self.pending = Some((confirmation, ConfirmationTicket::issue_next()));
        }
    }

    /// Resumes the jobs without granting the pending confirmation.
    pub fn dismiss_pending(&mut self) {
        self.pending = None;
        self.root_handle.resume();
    }

    /// Resumes the jobs, and returns the interrupted command.
    pub fn grant_pending(&mut self, model: Option<&LlmClient>) -> Option<Command> {
        match (self.get_pending(), model) {
            (Some(PendingConfirmation::Download { .. }), _) => self.is_download_allowed = true,
            (Some(PendingConfirmation::DownloadEncoder { .. }), _) => {
                self.is_encoder_download_allowed = true
            }
            (Some(PendingConfirmation::SendRows { .. }), Some(model)) => model.allow_sending_rows(),
            (Some(PendingConfirmation::ExtendBudget), Some(model)) => model.extend_budget(),
            _ => {}
        }
        self.dismiss_pending();
        self.interrupted_command.take()
    }

    pub fn check_proposal_ticket(&self, ticket: ConfirmationTicket) -> Result<(), ControllerError> {
        match &self.proposal {
            Some(proposal) if proposal.ticket == ticket => Ok(()),
            _ => {
                ControllerError::reject("that request is no longer pending, so nothing was changed")
            }
        }
    }
}

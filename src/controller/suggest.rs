//! Requests a model's proposals for a task, before a session exists.

use super::{ControllerError, SessionPlan};
use crate::{
    learn::{self, TaskProposer},
    llm::{LlmClient, LlmSettings},
    task::TaskProposal,
    util::{job_handle::JobHandle, text::select_remedy},
};

impl SessionPlan {
    /// Creates the client for [`SessionPlan::propose_task`], if this plan has what that requires.
    /// Downloads nothing.
    pub fn create_proposal_client(
        &self,
        settings: &LlmSettings,
    ) -> Result<LlmClient, ControllerError> {
        let task_file = &self.task_file;
        if self.raw_table.is_none() {
            if (task_file.goal.as_ref()).is_none_or(|goal| goal.trim().is_empty()) {
                return ControllerError::reject(
                    "suggestions need a goal, such as \"whether a patient has diabetes\"",
                );
            }
            if task_file.classes.is_empty() && !task_file.rates.is_empty() {
                return ControllerError::reject(
                    "the task has [rates] without [classes]; add the classes, or remove the rates",
                );
            }
        }
        match LlmClient::from_settings(settings)? {
            Some(client) => Ok(client),
            None => ControllerError::reject(format!(
                "suggestions need a model, and the model is \"none\"; choose one with {}",
                select_remedy("--model", "M")
            )),
        }
    }

    /// Calls `on_proposal` with each proposal as it is generated. With a table these are
    /// descriptions of its columns and derived features, and otherwise whatever the task file lacks.
    pub fn propose_task(
        &self,
        client: &LlmClient,
        handle: &JobHandle,
        on_proposal: &mut dyn FnMut(TaskProposal),
    ) -> Result<(), ControllerError> {
        let mut proposer = TaskProposer {
            client,
            handle,
            task_file: self.task_file.clone(),
            on_proposal,
        };
        if self.raw_table.is_none() {
            return Ok(learn::propose_task(&mut proposer)?);
        }
        let (task, _) = self.infer_task_and_options()?;
        Ok(learn::propose_for_table(&mut proposer, &task)?)
    }
}

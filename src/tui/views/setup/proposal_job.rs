//! The background job that requests a model's proposals for the setup form.

use std::sync::mpsc;

use crate::{
    controller::{ControllerError, JobProgress, SessionPlan},
    llm::LlmSettings,
    task::TaskProposal,
    tui::Effect,
    util::job_handle::{JobHandle, JobNotification},
};

pub enum ProposalMessage {
    ModelName(String),
    Progress(String),
    Proposal(TaskProposal),
    Finished(JobOutcome),
}

pub enum JobOutcome {
    Completed,
    /// The job did not start, because the model needs a download of this many bytes.
    NeedsDownload(u64),
    Failed(String),
}

/// Dropping it cancels the job.
pub struct ProposalJob {
    handle: JobHandle,
    pub receiver: mpsc::Receiver<ProposalMessage>,
}

impl ProposalJob {
    /// The job starts when the returned effect runs.
    pub fn new(plan: SessionPlan, allow_download: bool) -> (ProposalJob, Effect) {
        let (sender, receiver) = mpsc::channel();
        // Sending fails once the view has closed.
        let send = move |message| drop(sender.send(message));
        let send_progress = send.clone();
        let handle = JobHandle::new(move |notification| match notification {
            JobNotification::Progress {
                label,
                completed,
                total,
            } => {
                let progress = JobProgress {
                    description: label,
                    completed,
                    total,
                };
                let text = format!("{} {}", progress.description, progress.format_count());
                send_progress(ProposalMessage::Progress(text))
            }
            JobNotification::Waiting(reason) => send_progress(ProposalMessage::Progress(reason)),
            JobNotification::Record(_) => {}
        });
        let job_handle = handle.clone();
        let work = move |settings: LlmSettings| {
            let outcome = run_job(&plan, &settings, allow_download, &job_handle, &send)
                .unwrap_or_else(|error| JobOutcome::Failed(error.to_string()));
            send(ProposalMessage::Finished(outcome));
        };
        let effect = Effect::SpawnModelJob(Box::new(work));
        (ProposalJob { handle, receiver }, effect)
    }
}

impl Drop for ProposalJob {
    fn drop(&mut self) {
        self.handle.cancel();
    }
}

fn run_job(
    plan: &SessionPlan,
    settings: &LlmSettings,
    allow_download: bool,
    handle: &JobHandle,
    send: &impl Fn(ProposalMessage),
) -> Result<JobOutcome, ControllerError> {
    let client = plan.create_proposal_client(settings)?;
    send(ProposalMessage::ModelName(client.get_name().into()));
    if let Some(byte_count) = client.get_pending_download_bytes()
        && !allow_download
    {
        return Ok(JobOutcome::NeedsDownload(byte_count));
    }
    plan.propose_task(&client, handle, &mut |proposal| {
        send(ProposalMessage::Proposal(proposal))
    })?;
    Ok(JobOutcome::Completed)
}

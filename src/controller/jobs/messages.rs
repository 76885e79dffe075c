//! The kinds of job, and the messages that a job sends.

use std::sync::Arc;

use crate::{
    controller::{Command, ControllerError, Proposal, data_state::DataLoadResult},
    data::RowIndex,
    learn::{FoldFits, NodeProposal},
    metrics::CrossValidation,
    session::{EvidenceRecord, HoldoutEvaluation},
    tree::{Association, TreeEvent},
    util::job_handle::{JobNotification, ProgressKind},
};

#[derive(Clone, Debug, PartialEq)]
pub struct JobProgress {
    pub description: ProgressKind,
    pub completed: u64,
    pub total: u64,
}

impl JobProgress {
    /// For example "3/16", or "120/3423 MB" for a download.
    pub fn format_count(&self) -> String {
        match self.description {
            ProgressKind::Downloading => {
                format!(
                    "{}/{} MB",
                    self.completed / 1_000_000,
                    self.total / 1_000_000
                )
            }
            _ => format!("{}/{}", self.completed, self.total),
        }
    }
}

#[derive(Clone, Debug)]
pub enum JobKind {
    Grow,
    LoadData,
    /// Completes a manual edit that needs a fit.
    Edit,
    Refit,
    CrossValidation,
    SizeCurves,
    /// Computes the evidence for a report.
    Evidence,
    /// Computes the evidence, and then writes a report.
    Export,
    AnswerQuestions,
    Explain,
    /// Looks for questions that are better than the tree's tests.
    QuestionPass,
    /// The command is run again if a pending confirmation interrupts its job.
    UserCommand(Command),
}

impl JobKind {
    /// Whether the user waits for the job's result.
    pub fn is_foreground(&self) -> bool {
        !matches!(self, JobKind::Explain)
    }

    pub fn is_pausable(&self) -> bool {
        matches!(
            self,
            JobKind::Grow
                | JobKind::QuestionPass
                | JobKind::AnswerQuestions
                | JobKind::UserCommand(_)
        )
    }
}

/// An error is the reason that there is no score, and no failure of the job.
pub type CrossValidationResult = Result<(CrossValidation, Arc<FoldFits>), String>;

pub enum JobOutcome {
    Grown(NodeProposal),
    /// The result is in the learner's cache.
    Cached,
    Proposed(Box<Proposal>),
    QuestionsSearched(Option<Box<Proposal>>),
    /// Committed without confirmation, as one undo step.
    Committed {
        step: String,
        events: Vec<TreeEvent>,
    },
    /// The estimates that complete the step of the last edit.
    EditRefitted(TreeEvent),
    DataLoaded(Box<DataLoadResult>),
    Refitted {
        estimates: Option<TreeEvent>,
        suggestion: Option<RowIndex>,
    },
    HoldoutEvaluated(Box<HoldoutEvaluation>),
    CrossValidated(Box<CrossValidationResult>),
    EvidenceComputed(Box<EvidenceRecord>),
    /// The status message of an export that has been written.
    Exported(String),
    Answered(Vec<TreeEvent>),
    Explained(TreeEvent),
    Unexplained(Association),
    Message(String),
}

pub enum JobMessage {
    Event(TreeEvent),
    Notification(JobNotification),
    Done(Result<JobOutcome, ControllerError>),
}

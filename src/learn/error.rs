//! The errors of learning jobs.

use super::hyperparameters::MIN_LABELS_FOR_RULES;
use crate::{
    llm,
    metrics::InsufficientLabels,
    questions::QuestionError,
    tree::{InvalidEvent, NodeId},
    util::{job_handle::Cancelled, text::select_remedy},
};

#[derive(Debug, thiserror::Error)]
pub enum LearnError {
    #[error(transparent)]
    Llm(#[from] llm::LlmError),
    #[error(
        "cannot grow a tree with no model and no labelled rows; {remedy}", remedy = select_remedy("choose a model with --model, or label some rows", "choose a model with M, or label some rows with i")
    )]
    NoModelOrLabels,
    #[error(
        "the task has no numeric or categorical feature, and the allowed text tests require labelled rows; label some rows"
    )]
    LabelsRequired,
    #[error(
        "the task has only text features, and the allowed tests require rows of text; add a data file, or allow questions with {remedy}", remedy = select_remedy("--tests", "the command \"speed or questions\"")
    )]
    TextDataRequired,
    #[error("{remedy}", remedy = select_remedy("--method paper requires a model; choose one with --model, or use --method guided", "the paper's method requires a model; choose one with M"))]
    ModelRequired,
    #[error(transparent)]
    Question(QuestionError),
    #[error("the test routes every row at node {0} to the same side; choose another test")]
    DegenerateSplit(NodeId),
    #[error(transparent)]
    InvalidEvent(#[from] InvalidEvent),
    #[error("rules require at least {min_count} labelled rows of at least two classes, and this branch has {0} labelled rows; label more rows, or choose a larger branch", min_count = MIN_LABELS_FOR_RULES)]
    InsufficientLabels(usize),
    #[error(
        "rules require a numeric or categorical feature, and none is in use; grow a tree to test text features"
    )]
    NoRuleFeatures,
    #[error(
        "the rule \"{rule}\" would contradict a fixed direction ({direction}); change or veto the rule, or reset the direction"
    )]
    NonMonotoneRule { rule: String, direction: String },
    #[error(transparent)]
    TooFewToScore(#[from] InsufficientLabels),
    #[error(
        "cannot divide the labelled working rows into {0} folds: that requires two classes with two labels each, and a class with a labelled row or group for each fold"
    )]
    TooManyFolds(usize),
    #[error(
        "there is no cross-validated score: {0} would have to be fitted again by a model in each fold. Score the held-out rows, or a labelled file"
    )]
    FoldsRequireModel(String),
    #[error("cannot start the threads for cross-validation ({0})")]
    ThreadPool(#[from] rayon::ThreadPoolBuildError),
}

impl From<Cancelled> for LearnError {
    fn from(cancelled: Cancelled) -> LearnError {
        LearnError::Llm(cancelled.into())
    }
}

impl From<QuestionError> for LearnError {
    fn from(error: QuestionError) -> LearnError {
        match error {
            QuestionError::Llm(cause) => LearnError::Llm(cause),
            other => LearnError::Question(other),
        }
    }
}

//! Applies a tree or a rule set to rows, with or without a model.

mod answers;
mod csv_output;
mod drift;
mod error;
mod guidance;
mod predictor;
mod report;

pub use answers::answer_questions;
pub use error::PredictError;
pub use guidance::RuleGuidance;
pub use predictor::Predictor;
pub use report::{EvaluationReport, UNKNOWN_GROUP_NAME};

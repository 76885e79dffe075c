//! Errors from predicting or scoring rows.

use crate::{data::DataError, learn::LearnError, llm::LlmError};

#[derive(Debug, thiserror::Error)]
pub enum PredictError {
    #[error("this session has no rules; distil some first")]
    NoRules,
    #[error("--with-model needs a model; choose one with --model")]
    NoModel,
    #[error("this tree was made without rows, so there is nothing to compare the new rows with")]
    NoReferenceRows,
    #[error("that column has over {0} values; choose one with a few groups")]
    TooManyGroups(usize),
    #[error(transparent)]
    Data(#[from] DataError),
    #[error(transparent)]
    Learn(#[from] LearnError),
    #[error(transparent)]
    Llm(#[from] LlmError),
}

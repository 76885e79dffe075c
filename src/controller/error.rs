//! Errors from running a command.

use std::{io, path::PathBuf};

use crate::{data, export, learn, llm, predict, session, task, tree::InvalidEvent};

#[derive(Debug, thiserror::Error)]
pub enum ControllerError {
    #[error("{0}")]
    Rejected(String),
    #[error("the data file is still being read; try again in a moment")]
    DataLoading,
    #[error("{0}")]
    DataUnavailable(String),
    #[error("this session has no data rows. Start one from a table to use them")]
    NoRows,
    #[error("cannot use {path}: {cause}. Check the path, and that its disk has free space")]
    File { path: PathBuf, cause: io::Error },
    #[error("in {path}, {cause}")]
    TaskFile {
        path: PathBuf,
        cause: task::TaskFileError,
    },
    #[error(transparent)]
    InvalidTask(#[from] task::TaskFileError),
    #[error(transparent)]
    Data(#[from] data::DataError),
    #[error(transparent)]
    InvalidEvent(#[from] InvalidEvent),
    #[error(transparent)]
    Llm(#[from] llm::LlmError),
    #[error(transparent)]
    Learn(#[from] learn::LearnError),
    #[error(transparent)]
    Predict(#[from] predict::PredictError),
    #[error(transparent)]
    Session(#[from] session::SessionError),
    #[error(transparent)]
    Export(#[from] export::ExportError),
}

impl ControllerError {
    pub(super) fn reject<T>(reason: impl Into<String>) -> Result<T, ControllerError> {
        Err(ControllerError::Rejected(reason.into()))
    }

    pub(super) fn for_path(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> ControllerError {
        |cause| ControllerError::File {
            path: path.into(),
            cause,
        }
    }
}

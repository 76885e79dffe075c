//! Errors from reading, writing or replaying a session file.

use std::{
    io,
    path::{Path, PathBuf},
};

use super::FORMAT_VERSION;
use crate::{tree::InvalidEvent, util::text::select_remedy};

#[derive(Debug, thiserror::Error)]
pub enum SessionError {
    #[error("cannot read {path}: {cause}. Check the path")]
    Read { path: PathBuf, cause: io::Error },
    #[error("cannot save to {path}: {cause}. Free some space, or choose a writable directory")]
    Write { path: PathBuf, cause: io::Error },
    #[error("{0} already exists. Choose another name{remedy}", remedy = select_remedy(", or pass --force to replace it", ""))]
    AlreadyExists(PathBuf),
    #[error("{0} is open in another Espalier. Close that one first")]
    InUse(PathBuf),
    #[error("{0} is not an Espalier session. {remedy}", remedy = select_remedy("`espalier grow` makes one", "Open a table to make one"))]
    NotSession(PathBuf),
    #[error("{0} is over 2 GiB, the most that a session can be")]
    TooLarge(PathBuf),
    #[error(
        "{path} is in session format {version}, and this Espalier reads formats up to {FORMAT_VERSION}. Install a newer Espalier"
    )]
    UnsupportedVersion { path: PathBuf, version: u32 },
    #[error(
        "{0} declares session format 0, which does not exist, so its header is damaged. Open an earlier copy"
    )]
    InvalidVersion(PathBuf),
    #[error("line {line} of {path} is damaged ({cause}). A copy of the lines above it will open")]
    Corrupt {
        path: PathBuf,
        line: usize,
        cause: String,
    },
    #[error("this session is open for review only. Fork it from its history to edit a copy")]
    ReadOnly,
    #[error(
        "{path} has been altered: its events cannot be replayed ({cause}). Open an earlier copy"
    )]
    Inconsistent { path: PathBuf, cause: InvalidEvent },
    #[error("{0} was replaced by a shorter session while it was open. Open it again")]
    Shortened(PathBuf),
    #[error(transparent)]
    InvalidEvent(#[from] InvalidEvent),
}

impl SessionError {
    pub(super) fn from_read(path: &Path) -> impl FnOnce(io::Error) -> SessionError {
        |cause| SessionError::Read {
            path: path.into(),
            cause,
        }
    }

    pub(super) fn from_write(path: &Path) -> impl FnOnce(io::Error) -> SessionError {
        |cause| SessionError::Write {
            path: path.into(),
            cause,
        }
    }

    pub(super) fn from_replay(path: &Path) -> impl FnOnce(InvalidEvent) -> SessionError {
        |cause| SessionError::Inconsistent {
            path: path.into(),
            cause,
        }
    }

    pub(super) fn from_corrupt_line(
        path: &Path,
        line: usize,
        cause: impl ToString,
    ) -> SessionError {
        let (path, cause) = (path.into(), cause.to_string());
        SessionError::Corrupt { path, line, cause }
    }
}

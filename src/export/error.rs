//! Errors from exporting or importing a tree.

use std::{
    io,
    path::{Path, PathBuf},
};

use super::{DOCUMENT_VERSION, MAX_DOCUMENT_BYTES};
use crate::tree::{InvalidEvent, NodeId};

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error("it is not approved; approve it first, or export it with --draft")]
    Unapproved,
    #[error(
        "the file was changed outside Espalier, so its approval no longer holds; approve it again, or use --draft"
    )]
    HashMismatch,
    #[error(
        "node {node} puts a question to a model, which {format} cannot do; give it another test, or export JSON and use predict"
    )]
    QuestionUnsupported { node: NodeId, format: &'static str },
    #[error(
        "node {node} compares meanings with an encoder, which {format} cannot do; give it another test, or export JSON and use predict"
    )]
    SimilarUnsupported { node: NodeId, format: &'static str },
    #[error("this is not a tree that Espalier exported ({0}); export it again")]
    Malformed(String),
    #[error("the tree in this file is inconsistent ({0}); export it again")]
    InvalidTree(#[from] InvalidEvent),
    #[error(
        "this tree is in format {0}, and this Espalier reads formats up to {DOCUMENT_VERSION}; update Espalier"
    )]
    UnsupportedVersion(u64),
    #[error("the file is over {} MB, too large to be a tree; choose one that Espalier exported", MAX_DOCUMENT_BYTES >> 20)]
    TooLarge,
    #[error("{} exists; choose another name, or add --force to replace it", .0.display())]
    FileExists(PathBuf),
    #[error("{} is {description}, which no output may replace; choose another name", path.display())]
    ProtectedOutput { path: PathBuf, description: String },
    #[error("cannot write {} ({cause}); check that the directory exists, is writable and has free space", path.display())]
    Write { path: PathBuf, cause: io::Error },
}

impl ExportError {
    /// Converts a failure to write `path`.
    pub fn from_io(path: &Path) -> impl Fn(io::Error) -> ExportError {
        move |cause| match cause.kind() {
            io::ErrorKind::AlreadyExists => ExportError::FileExists(path.into()),
            _ => ExportError::Write {
                path: path.into(),
                cause,
            },
        }
    }
}

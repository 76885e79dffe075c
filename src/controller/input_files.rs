//! Identifies and reads the files that a user names.

use std::{io::Read, path::Path};

use super::ControllerError;
use crate::{
    data::decode_text,
    export::{MAX_DOCUMENT_BYTES, TreeDocument},
    session::{Session, is_session_file},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileKind {
    Session,
    Task,
    /// An exported tree.
    Tree,
    Table,
}

impl FileKind {
    pub fn from_path(path: &Path) -> FileKind {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        match extension.to_str() {
            _ if is_session_file(path) => FileKind::Session,
            Some("espalier") => FileKind::Session,
            Some("toml") => FileKind::Task,
            Some("json") => FileKind::Tree,
            _ => FileKind::Table,
        }
    }
}

pub fn read_text_file(path: &Path) -> Result<String, ControllerError> {
    let mut bytes = vec![];
    let file = std::fs::File::open(path).map_err(ControllerError::for_path(path))?;
    file.take(MAX_DOCUMENT_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(ControllerError::for_path(path))?;
    match bytes.len() > MAX_DOCUMENT_BYTES {
        true => ControllerError::reject(format!(
            "{} is over 64 MiB, which is more than a task or a tree can be",
            path.display()
        )),
        false => Ok(decode_text(&bytes).into()),
    }
}

/// Reads an exported tree, or a session without locking it.
pub fn read_document(path: &Path) -> Result<TreeDocument, ControllerError> {
    match FileKind::from_path(path) {
        FileKind::Session => Ok(TreeDocument::from_session(&Session::open_read_only(path)?)),
        _ => TreeDocument::parse(&read_text_file(path)?)
            .map_err(|cause| ControllerError::Rejected(format!("{}: {cause}", path.display()))),
    }
}

//! Refuses an output path that would replace an input, whatever path or link names it.

use std::path::{Path, PathBuf};

use super::{ExportError, TreeDocument};
use crate::{
    data::{DataSource, RawTable},
    session::{Session, is_session_file},
    tree::TreeEvent,
};

/// Compares file identity (device and inode), which sees through symbolic and hard links.
pub fn check_not_input(
    output: &Path,
    inputs: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<(), ExportError> {
    // The comparison opens both paths, which would block on a pipe.
    let is_output = |input: &Path| {
        output.is_file()
            && input.is_file()
            && same_file::is_same_file(output, input).unwrap_or(false)
    };
    match inputs.into_iter().find(|input| is_output(input.as_ref())) {
        Some(input) => Err(ExportError::ProtectedOutput {
            path: output.into(),
            description: format!("the input file {}", input.as_ref().display()),
        }),
        None => Ok(()),
    }
}

/// The data files that a tree was fitted to, which no export or prediction may replace.
pub struct ProtectedFiles {
    sources: Vec<DataSource>,
    /// The directory of the session or exported tree, where its data files are also looked for.
    directory: PathBuf,
}

impl ProtectedFiles {
    /// Includes the files of earlier states, which an undo reads again.
    pub fn from_session(session: &Session) -> ProtectedFiles {
        let log = session.get_journal();
        let mut sources = [
            &session.get_header().sources[..],
            session.get_state().get_sources(),
        ]
        .concat();
        for event in log
            .transactions
            .iter()
            .flat_map(|transaction| &transaction.events)
        {
            if let TreeEvent::Sources(added) = event {
                sources.extend_from_slice(added);
            }
        }
        let moved = sources.iter().filter_map(|source| {
            Some(DataSource {
                path: log.relocated_paths.get(&source.hash)?.clone(),
                ..source.clone()
            })
        });
        ProtectedFiles {
            sources: moved.chain(sources.clone()).collect(),
            directory: session.get_path().with_file_name(""),
        }
    }

    /// `document` is the content of the exported tree at `path`.
    pub fn from_document(document: &TreeDocument, path: &Path) -> ProtectedFiles {
        let directory = path.with_file_name("");
        let files = document.data.iter();
        ProtectedFiles {
            sources: files.map(|file| file.to_source(&directory)).collect(),
            directory,
        }
    }

    /// Also refuses any session or task file, since no export or prediction is one.
    pub fn check_output(&self, output: &Path) -> Result<(), ExportError> {
        let Some(target) = output.canonicalize().ok().filter(|path| path.is_file()) else {
            return Ok(());
        };
        let paths = self.sources.iter().flat_map(|source| {
            let file_name = source.path.file_name().unwrap_or_default();
            [source.path.clone(), self.directory.join(file_name)]
        });
        check_not_input(output, paths)?;
        // An exported tree records the name and hash of its data file, but not the directory.
        let is_moved_source = |source: &DataSource| {
            source.path.file_name() == target.file_name()
                && RawTable::from_path(&target, source)
                    .is_ok_and(|sheet| sheet.get_source().hash == source.hash)
        };
        let description = match target.extension() {
            _ if is_session_file(&target) => "a session",
            Some(extension) if extension.eq_ignore_ascii_case("toml") => "a task file",
            _ if self.sources.iter().any(is_moved_source) => "the tree's data file",
            _ => return Ok(()),
        };
        Err(ExportError::ProtectedOutput {
            path: output.into(),
            description: description.into(),
        })
    }
}

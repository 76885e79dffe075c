//! The examples in `sessions/`, embedded in the binary. Each has a task file, and optionally a
//! table and a recorded session.

use std::path::PathBuf;

use include_dir::{Dir, include_dir};

use super::{ControllerError, OpenedSession, SessionPlan, SessionRequest};
use crate::{export::write_atomically, util::directories};

static EXAMPLE_FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/sessions");

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Example {
    pub name: &'static str,
}

pub fn list_examples() -> Vec<Example> {
    let names = EXAMPLE_FILES
        .files()
        .filter_map(|file| file.path().to_str()?.strip_suffix(".toml"));
    names.map(|name| Example { name }).collect()
}

impl Example {
    fn get_file_contents(self, extension: &str) -> Option<&'static [u8]> {
        Some(
            EXAMPLE_FILES
                .get_file(format!("{}.{extension}", self.name))?
                .contents(),
        )
    }

    /// The comment on the first line of the task file.
    pub fn get_description(self) -> &'static str {
        let task = self
            .get_file_contents("toml")
            .and_then(|bytes| str::from_utf8(bytes).ok());
        task.and_then(|task| task.lines().next()?.strip_prefix("# "))
            .unwrap_or_default()
    }

    pub fn has_recording(self) -> bool {
        self.get_file_contents("espalier").is_some()
    }

    /// Writes the example's file with `extension` to disk, because a session refers to its table by
    /// path. An existing file may hold the user's edits, and is not overwritten.
    fn extract_file(self, extension: &str) -> Result<Option<PathBuf>, ControllerError> {
        let Some(contents) = self.get_file_contents(extension) else {
            return Ok(None);
        };
        let directory = directories::get_data_directory().join("examples");
        let path = directory.join(format!("{}.{extension}", self.name));
        if !path.exists() {
            directories::create_private_directory(&directory)
                .map_err(ControllerError::for_path(&directory))?;
            write_atomically(&path, false, contents)?;
        }
        Ok(Some(path))
    }

    pub fn build_plan(self, request: SessionRequest) -> Result<SessionPlan, ControllerError> {
        SessionRequest {
            task_path: self.extract_file("toml")?,
            ..request
        }
        .build_plan(self.extract_file("csv")?.as_deref())
    }

    pub fn open_recording(self) -> Result<OpenedSession, ControllerError> {
        self.extract_file("csv")?;
        let path = self.extract_file("espalier")?;
        OpenedSession::from_session_file(&path.ok_or(ControllerError::Rejected(format!(
            "{} has no recording",
            self.name
        )))?)
    }
}

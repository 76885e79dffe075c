//! The user's inputs for a new session: a file, and optionally a task file, a target and an output
//! path.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    ControllerError, FileKind, OpenedSession, OptionOverrides, SessionPlan,
    overrides::refuse_fixed_options, read_text_file,
};
use crate::{
    data::{RawTable, ReadOptions},
    export::{TreeDocument, check_not_input},
    task::TaskFile,
    tree::{GrowthOptions, TreeState},
};

#[derive(Clone, Debug, Default)]
pub struct SessionRequest {
    pub task_path: Option<PathBuf>,
    pub target: Option<String>,
    pub goal: Option<String>,
    /// The worksheet, in a workbook.
    pub sheet_name: Option<String>,
    pub header_row: Option<u64>,
    /// For a new session, where `overrides` states no value.
    pub options: GrowthOptions,
    pub overrides: OptionOverrides,
    pub output_path: Option<PathBuf>,
    pub force: bool,
}

impl SessionRequest {
    pub fn resolve_options(&self) -> GrowthOptions {
        self.overrides.apply_to(&self.options)
    }

    /// Applies this request's options to a saved session, or refuses them and changes nothing.
    pub fn resume(
        &self,
        mut opened_session: OpenedSession,
        user: &str,
    ) -> Result<OpenedSession, ControllerError> {
        let session = opened_session.get_session();
        if self
            .output_path
            .iter()
            .any(|path| path != session.get_path())
            || self.force
        {
            return ControllerError::reject(
                "a session is saved in place, so --output and --force do not apply; copy the file first to keep the original",
            );
        }
        self.check_against(session.get_state())?;
        opened_session.apply_overrides(&self.overrides, user)?;
        Ok(opened_session)
    }

    /// Starts a session from the exported tree at `path`, with this request's options.
    pub fn import(&self, path: &Path, user: &str) -> Result<OpenedSession, ControllerError> {
        self.check_against(&TreeDocument::parse(&read_text_file(path)?)?.to_state()?)?;
        let mut opened_session =
            OpenedSession::from_exported_tree(path, user, self.output_path.as_deref(), self.force)?;
        opened_session.apply_overrides(&self.overrides, user)?;
        Ok(opened_session)
    }

    fn check_against(&self, state: &TreeState) -> Result<(), ControllerError> {
        let (task, source) = (state.get_task(), state.get_sources().first());
        let worksheet = source.and_then(|source| source.sheet.as_ref());
        refuse_fixed_options([
            ("--task", self.task_path.is_some()),
            (
                "--target",
                self.target.iter().any(|name| *name != task.target),
            ),
            ("--goal", self.goal.iter().any(|goal| *goal != task.goal)),
            (
                "--sheet",
                self.sheet_name.iter().any(|name| Some(name) != worksheet),
            ),
            (
                "--header-row",
                self.header_row.is_some()
                    && self.header_row != source.and_then(|source| source.header_row),
            ),
        ])?;
        self.overrides.check_against(state)
    }

    /// Reads `file`, which is a table or a task file, along with the task file if one was named.
    pub fn build_plan(&self, file: Option<&Path>) -> Result<SessionPlan, ControllerError> {
        let (table_path, task_path) = match file {
            Some(path) if FileKind::from_path(path) == FileKind::Task => (None, Some(path)),
            table_path => (table_path, self.task_path.as_deref()),
        };
        if let Some(output) = &self.output_path {
            check_not_input(
                output,
                [file, self.task_path.as_deref()].into_iter().flatten(),
            )?;
        }
        let parse_task_file = |path| {
            TaskFile::parse(&read_text_file(path)?).map_err(|cause| ControllerError::TaskFile {
                path: path.into(),
                cause,
            })
        };
        let mut task_file = task_path
            .map(parse_task_file)
            .transpose()?
            .unwrap_or_default();
        task_file.target = self.target.clone().or(task_file.target);
        task_file.goal = self.goal.clone().or(task_file.goal);
        let raw_table = table_path
            .map(|path| {
                RawTable::from_path(
                    path,
                    ReadOptions::new(self.sheet_name.as_deref(), self.header_row),
                )
            })
            .transpose()?;
        Ok(SessionPlan {
            raw_table: raw_table.map(Arc::new),
            task_file,
            task_path: task_path.map(Into::into),
            options: self.resolve_options(),
            has_default_depth: self.overrides.depth.is_none()
                && self.options.depth == GrowthOptions::default().depth,
            output_path: self.output_path.clone(),
            force: self.force,
        })
    }
}

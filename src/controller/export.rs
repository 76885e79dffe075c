//! Exports from a session: the tree, and the manually entered labels.

use std::path::{Path, PathBuf};

use super::{
    ControllerError,
    context::SessionContext,
    evidence::{compute_evidence, needs_evidence},
    jobs::{JobKind, JobOutcome},
};
use crate::{
    export::{self, ExportFormat, ExportOptions, ProtectedFiles, TreeDocument, check_not_input},
    session::Session,
    tree::NodeId,
    util::text::{escape_spreadsheet_formula, format_count},
};

/// Builds the export document: the session's tree and its provenance.
pub fn build_document(session: &Session) -> TreeDocument {
    TreeDocument::from_session(session)
}

pub(super) struct Exporter {
    /// The task file or exported tree that this run started from.
    pub input_path: Option<PathBuf>,
}

impl Exporter {
    /// Refuses a path that holds this run's input, its data, a session or a task file.
    pub fn check_output_path(&self, session: &Session, path: &Path) -> Result<(), ControllerError> {
        check_not_input(path, &self.input_path)?;
        Ok(ProtectedFiles::from_session(session).check_output(path)?)
    }

    /// A report without recorded evidence is written by a job, which computes the evidence first.
    pub(super) fn export_tree(
        &self,
        context: &mut SessionContext,
        path: PathBuf,
        format: ExportFormat,
        options: ExportOptions,
        force: bool,
    ) -> Result<String, ControllerError> {
        self.check_output_path(&context.session, &path)?;
        let mut document = build_document(&context.session);
        let write_document = move |document: &TreeDocument| {
            let text = export::render_document(document, format, &options)?;
            export::write_atomically(&path, force, text.as_bytes())?;
            let description = if document.draft { "a draft " } else { "" };
            Ok(format!("exported {description}to {}", path.display()))
        };
        if !(format.shows_evidence() && needs_evidence(context)) {
            return write_document(&document);
        }
        context.spawn_job(NodeId::ROOT, JobKind::Export, move |learner, state, job| {
            document.set_evidence(compute_evidence(learner, state, &job.handle)?);
            write_document(&document).map(JobOutcome::Exported)
        });
        Ok("computing the report's figures".into())
    }

    pub(super) fn export_labels(
        &self,
        session: &Session,
        path: &Path,
        force: bool,
    ) -> Result<String, ControllerError> {
        self.check_output_path(session, path)?;
        let (task, labels) = (
            session.get_state().get_task(),
            session.get_state().get_manual_labels(),
        );
        if labels.is_empty() {
            return ControllerError::reject("no case has been labelled in this session");
        }
        let mut writer = csv::Writer::from_writer(vec![]);
        let rows = labels
            .iter()
            .map(|(row, class)| ((row + 1).to_string(), &task.classes[*class].label));
        for (row, label) in [("row".to_string(), &task.target)].into_iter().chain(rows) {
            writer
                .write_record([row.as_str(), &escape_spreadsheet_formula(label)])
                .expect("writing to memory cannot fail");
        }
        export::write_atomically(
            path,
            force,
            &writer.into_inner().expect("writing to memory cannot fail"),
        )?;
        Ok(format!(
            "saved {} to {}",
            format_count(labels.len(), "label"),
            path.display()
        ))
    }
}

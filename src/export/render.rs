//! Dispatches a document to the renderer of its format.

use super::{
    ExportError, ExportFormat, ExportOptions, TreeDocument, escape_controls, html, mermaid, pmml,
    program::ScoringProgram, python, sql,
};

pub fn render_document(
    document: &TreeDocument,
    format: ExportFormat,
    options: &ExportOptions,
) -> Result<String, ExportError> {
    if document.draft && !options.allow_draft {
        return Err(if document.has_hash_mismatch {
            ExportError::HashMismatch
        } else {
            ExportError::Unapproved
        });
    }
    let state = document.to_state()?;
    let build_program = |format_name| ScoringProgram::new(document, &state, format_name);
    Ok(match format {
        ExportFormat::Json => escape_controls(&document.to_json()),
        ExportFormat::Sql => sql::render_sql(&build_program("SQL")?, options),
        ExportFormat::Python => python::render_python(&build_program("Python")?),
        ExportFormat::Pmml => pmml::render_pmml(&build_program("PMML")?),
        ExportFormat::Html => html::render_report(document, &state),
        ExportFormat::OnePage => html::render_one_page(document, &state),
        ExportFormat::Mermaid => mermaid::render_flowchart(document, &state),
    })
}

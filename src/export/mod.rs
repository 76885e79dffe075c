//! Tree export: the [`TreeDocument`], and one module per output format.

mod control_characters;
mod error;
mod formatting;
mod html;
mod import;
mod json;
mod markup;
mod mermaid;
mod name_scope;
mod options;
mod output_file;
mod pmml;
mod program;
mod protected_files;
mod python;
mod redaction;
mod render;
mod sql;

pub use control_characters::escape_controls;
pub use error::ExportError;
pub use json::{
    Change, DOCUMENT_VERSION, DataFileRecord, DocumentMetrics, MAX_DOCUMENT_BYTES, NodeRecord,
    Provenance, TreeDocument,
};
pub use options::{ExportFormat, ExportOptions, SqlDialect};
pub use output_file::write_atomically;
pub use protected_files::{ProtectedFiles, check_not_input};
pub use render::render_document;

//! The export formats and their options.

use std::path::Path;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum ExportFormat {
    /// The whole record, which can be imported again
    #[default]
    Json,
    /// One SELECT
    Sql,
    /// A function with no dependencies
    Python,
    /// PMML 4.4, for scoring engines
    Pmml,
    /// A report to read, print and sign
    Html,
    /// One printed page, for the bedside or the desk
    OnePage,
    /// A diagram for Markdown pages
    Mermaid,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum SqlDialect {
    /// SQLite, DuckDB and PostgreSQL
    #[default]
    #[value(aliases = ["sqlite", "duckdb", "postgres", "postgresql"])]
    Standard,
    /// Spark and Databricks
    Spark,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ExportOptions {
    /// Allows exporting an unapproved tree.
    pub allow_draft: bool,
    pub table_name: String,
    pub dialect: SqlDialect,
    /// Input columns that the SQL query copies to its output.
    pub passthrough_columns: Vec<String>,
}

impl Default for ExportOptions {
    fn default() -> ExportOptions {
        ExportOptions {
            allow_draft: false,
            table_name: "cases".into(),
            dialect: SqlDialect::Standard,
            passthrough_columns: vec![],
        }
    }
}

impl ExportFormat {
    pub fn get_extension(self) -> &'static str {
        match self {
            ExportFormat::Json => "json",
            ExportFormat::Sql => "sql",
            ExportFormat::Python => "py",
            ExportFormat::Pmml => "pmml",
            ExportFormat::Html => "html",
            ExportFormat::OnePage => "one-page.html",
            ExportFormat::Mermaid => "mmd",
        }
    }

    pub fn shows_evidence(self) -> bool {
        matches!(self, ExportFormat::Html | ExportFormat::OnePage)
    }

    /// The format with the longest extension that `path` ends in.
    pub fn from_path(path: &Path) -> Option<ExportFormat> {
        let file_name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
        let formats = <ExportFormat as clap::ValueEnum>::value_variants().iter();
        formats
            .copied()
            .filter(|format| file_name.ends_with(&format!(".{}", format.get_extension())))
            .max_by_key(|format| format.get_extension().len())
    }
}

//! The `export` subcommand.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::{output_file::OutputArgs, runner};
use crate::{
    controller::{FileKind, UserSettings, compute_evidence},
    export::{self, ExportFormat, ExportOptions, SqlDialect},
};

#[derive(Args)]
pub struct ExportArgs {
    /// A session or an exported tree
    tree: PathBuf,
    /// [default: by the output's extension, or else json]
    #[arg(long, value_enum)]
    format: Option<ExportFormat>,
    /// Export without approval, marked as a draft
    #[arg(long)]
    draft: bool,
    /// The table that the SQL reads
    #[arg(long, value_name = "NAME", default_value_t = ExportOptions::default().table_name)]
    table: String,
    /// How the SQL quotes names and text
    #[arg(long, value_enum, default_value_t)]
    dialect: SqlDialect,
    /// Copy this column, such as an id, into the SQL's result
    #[arg(long, value_name = "COL")]
    keep: Vec<String>,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run_export(args: ExportArgs, user_settings: UserSettings) -> Result<()> {
    let ExportArgs {
        tree,
        format,
        draft,
        table,
        dialect,
        keep,
        output,
    } = args;
    let format = format
        .or_else(|| ExportFormat::from_path(output.output.as_ref()?))
        .unwrap_or_default();
    let mut document = output.read_tree(&tree)?;
    let lacks_evidence = format.shows_evidence() && document.evidence.is_none();
    if lacks_evidence
        && (draft || !document.draft)
        && FileKind::from_path(&tree) == FileKind::Session
    {
        let controller = runner::open_read_only_controller(&tree, user_settings)?;
        if controller.get_dataset().is_ok() {
            let (learner, handle) = (controller.get_learner()?, runner::create_progress_handle()?);
            document.set_evidence(compute_evidence(learner, controller.get_state(), &handle)?);
        }
    }
    let text = export::render_document(
        &document,
        format,
        &ExportOptions {
            allow_draft: draft,
            table_name: table,
            dialect,
            passthrough_columns: keep,
        },
    )?;
    output.write_with(|write| write(text.as_bytes()))
}

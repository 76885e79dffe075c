//! The `drift` subcommand: compares new rows with those that a tree was made from.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::{
    eval_report::metrics_to_json,
    predict::build_predictor,
    print::{print_json, print_stderr, print_stdout},
    runner,
    table_args::TableArgs,
};
use crate::{
    controller::{FileKind, UserSettings, read_document},
    data::RawTable,
    learn::build_drift_reference,
};

#[derive(Args)]
pub struct DriftArgs {
    /// A session or an exported tree
    tree: PathBuf,
    /// New rows, with or without labels
    data: PathBuf,
    #[command(flatten)]
    table: TableArgs,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run_drift(args: DriftArgs, user_settings: UserSettings) -> Result<()> {
    let document = read_document(&args.tree)?;
    let predictor = build_predictor(&document, &user_settings, Default::default())?;
    let mut reference = document.drift_reference;
    if reference.is_none() && FileKind::from_path(&args.tree) == FileKind::Session {
        let controller = runner::open_read_only_controller(&args.tree, user_settings)?;
        let (task, dataset) = (
            controller.get_state().get_task(),
            controller.get_dataset().ok(),
        );
        reference = dataset.map(|dataset| build_drift_reference(task, dataset));
    }
    let raw_table = RawTable::from_path(&args.data, &args.table)?;
    let report = predictor.measure_drift(&raw_table, reference.as_ref())?;
    for note in raw_table.get_notes().iter().chain(&report.notes) {
        print_stderr(note);
    }
    if !args.json {
        let tables = report.list_tables(&predictor.state);
        return print_stdout(&Vec::from_iter(tables.iter().map(ToString::to_string)).join("\n"));
    }
    print_json(&json!({
        "rows": report.row_count,
        "features": report.features,
        "leaf_psi": report.segment_index.psi,
        "leaf_level": report.segment_index.level,
        "leaves": report.segments,
        "metrics": report.metrics.as_ref().map(metrics_to_json),
    }))
}

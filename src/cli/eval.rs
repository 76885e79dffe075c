//! The `eval` subcommand: metrics on a labelled file, on the held-out rows, or by cross-validation.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::{Args, value_parser};

use super::{
    eval_report::{RowSubset, build_json_report, format_report},
    predict::{RouteArgs, build_predictor},
    print::{print_json, print_stderr, print_stdout},
    runner,
    table_args::TableArgs,
};
use crate::{
    controller::{
        Command, Controller, CrossValidationStatus, EvaluationRows, FileKind, UserSettings,
        read_document,
    },
    data::RawTable,
    export::TreeDocument,
    learn,
    predict::EvaluationReport,
};

#[derive(Args)]
pub struct EvalArgs {
    /// A session or an exported tree
    tree: PathBuf,
    /// Labelled rows [default: the session's held-out rows; that look goes on record]
    data: Option<PathBuf>,
    /// Cross-validate the growing procedure on the working rows, in this many folds
    #[arg(long, value_name = "K", conflicts_with = "data", value_parser = value_parser!(u16).range(2..))]
    cv: Option<u16>,
    #[command(flatten)]
    route: RouteArgs,
    /// Break the metrics down by this column
    #[arg(long, value_name = "COL")]
    by: Option<String>,
    #[command(flatten)]
    table: TableArgs,
    /// Print JSON, with the points of each curve
    #[arg(long)]
    json: bool,
}

type Evaluation = (RowSubset, EvaluationReport);

pub fn run_eval(args: EvalArgs, user_settings: UserSettings) -> Result<()> {
    let document = read_document(&args.tree)?;
    let is_session = FileKind::from_path(&args.tree) == FileKind::Session;
    let (subset, evaluation) = match (&args.data, args.cv) {
        (Some(path), _) => evaluate_file(&args, path, &document, user_settings)?,
        (None, Some(_)) if !is_session => bail!(
            "--cv requires a session, because an exported tree holds no rows; give the session, or a labelled file without --cv"
        ),
        (None, Some(_)) => cross_validate_session(
            &args,
            &mut runner::open_read_only_controller(&args.tree, user_settings)?,
        )?,
        (None, None) if is_session => evaluate_session_rows(&args, user_settings)?,
        (None, None) => get_recorded_evaluation(&args, &document)?,
    };
    let state = document.to_state()?;
    match args.json {
        true => print_json(&build_json_report(&subset, &evaluation, &state)),
        false => print_stdout(&format_report(&subset, &evaluation, &state)),
    }
}

fn evaluate_file(
    args: &EvalArgs,
    path: &Path,
    document: &TreeDocument,
    user_settings: UserSettings,
) -> Result<Evaluation> {
    let raw_table = RawTable::from_path(path, &args.table)?;
    raw_table
        .get_notes()
        .iter()
        .for_each(|note| print_stderr(note));
    let hash = raw_table.get_source().hash;
    if document.data.iter().any(|file| file.hash == hash) {
        print_stderr("note: the tree was fitted to rows of this file, so they flatter it");
    }
    if let Some(column) = &document.options.weight
        && raw_table.get_column_index(column).is_err()
    {
        print_stderr(&format!(
            "note: this file has no column {column:?}, so its rows are not weighted"
        ));
    }
    let predictor = build_predictor(document, &user_settings, args.route.get_route())?;
    let mut comparators = None;
    if FileKind::from_path(&args.tree) == FileKind::Session {
        let controller = runner::open_read_only_controller(&args.tree, user_settings)?;
        comparators = (controller.get_learner().ok())
            .and_then(|learner| learn::fit_comparators(learner, controller.get_state()));
    }
    let report = predictor.evaluate_table(&raw_table, args.by.as_deref(), comparators.as_ref())?;
    Ok((RowSubset::Given, report))
}

fn cross_validate_session(args: &EvalArgs, controller: &mut Controller) -> Result<Evaluation> {
    controller.get_dataset()?;
    runner::run_to_completion(controller, Command::CrossValidate(args.cv.map(usize::from)))?;
    let report =
        controller.compute_evaluation(EvaluationRows::CrossValidated, args.by.as_deref())?;
    let CrossValidationStatus::Ready(validation) = controller.get_cross_validation() else {
        bail!("cross-validation gave no result");
    };
    Ok((
        RowSubset::CrossValidated(Box::new(validation.clone())),
        report,
    ))
}

/// Without enough held-out labels, cross-validates.
fn evaluate_session_rows(args: &EvalArgs, user_settings: UserSettings) -> Result<Evaluation> {
    let mut controller = runner::open_controller(&args.tree, user_settings)?;
    let group_column = args.by.as_deref();
    // Computed first, so that an invalid `--by` column fails before a holdout evaluation is
    // recorded.
    let training_report = controller.compute_evaluation(EvaluationRows::Working, group_column)?;
    if let Err(error) = controller.check_holdout_available() {
        print_stderr(&format!("note: {error}"));
        return cross_validate_session(args, &mut controller).or_else(|error| {
            print_stderr(&format!("note: {error}"));
            Ok((RowSubset::Working, training_report))
        });
    }
    runner::run_to_completion(
        &mut controller,
        Command::EvaluateHoldout(args.route.get_route()),
    )?;
    let evaluation_count = controller.get_session().get_journal().count_looks();
    print_stderr(&format!(
        "this is look {evaluation_count} at the held-out score, and is on record"
    ));
    let report = controller.compute_evaluation(EvaluationRows::HeldOut, group_column)?;
    Ok((RowSubset::HeldOut, report))
}

fn get_recorded_evaluation(args: &EvalArgs, document: &TreeDocument) -> Result<Evaluation> {
    ensure!(
        args.by.is_none(),
        "an exported tree holds no rows to break down; name a labelled file"
    );
    let recorded = &document.metrics;
    let validation =
        (document.evidence.as_ref()).and_then(|evidence| evidence.cross_validation.as_ref());
    let (subset, metrics, comparators) = match (&recorded.held_out, validation, &recorded.working) {
        (Some(metrics), ..) => (
            RowSubset::HeldOut,
            metrics,
            recorded.held_out_comparators.clone(),
        ),
        (_, Some(validation), _) => (
            RowSubset::CrossValidated(Box::new(validation.clone())),
            &validation.metrics,
            validation.comparators.clone(),
        ),
        (.., Some(metrics)) => (RowSubset::Working, metrics, Default::default()),
        _ => bail!("this tree has no score on record; name a labelled file"),
    };
    let report = EvaluationReport {
        metrics: Ok(metrics.clone()),
        comparators,
        groups: vec![],
    };
    Ok((subset, report))
}

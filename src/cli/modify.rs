//! The subcommands that modify a session: `grow`, `calibrate`, `refine` and `approve`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{
    print::{print_stderr, print_stdout},
    review::format_findings,
    runner,
    show::format_outline,
    value_parsers::{build_choice_parser, build_steps_parser, parse_node_id},
};
use crate::{
    controller::{
        Command, Controller, DataStatus, FileKind, OpenedSession, RefinementRequest,
        SessionRequest, UserSettings, find_current_holdout_evaluation, recent,
    },
    session::Session,
    tree::{Criterion, ElicitationMode, GrowthMethod, GrowthOptions, NodeId, TestKind},
};

pub fn run_grow(
    file: Option<PathBuf>,
    request: SessionRequest,
    user_settings: UserSettings,
    writes_reasons: bool,
) -> Result<()> {
    ensure!(
        file.is_some() || request.task_path.is_some(),
        "name a table, a task file (--task), or both"
    );
    let opened_session: OpenedSession = match file.as_deref() {
        Some(path) if FileKind::from_path(path) == FileKind::Session => {
            request.resume(Session::open(path)?.into(), &user_settings.user_name)?
        }
        file => request
            .build_plan(file)?
            .start_session(&user_settings.user_name)?,
    };
    let mut controller = Controller::new(opened_session, user_settings)?;
    recent::add_session(controller.get_session().get_path());
    runner::run_to_completion(&mut controller, Command::SetPaused(true))?;
    runner::run_to_completion(&mut controller, Command::FinishGrowth).with_context(|| {
        let path = controller.get_session().get_path().display();
        format!("{path} is unfinished, and the same command resumes it")
    })?;
    if controller.get_proposal().is_some() {
        runner::run_to_completion(&mut controller, Command::AcceptProposal)?;
    }
    print_stdout(&format_outline(controller.get_state()))?;
    if writes_reasons {
        runner::write_explanations(&mut controller)?;
    }
    print_stderr(&format!(
        "saved {}, after {} model calls",
        controller.get_session().get_path().display(),
        controller.get_session().get_journal().usage.requests
    ));
    Ok(())
}

pub fn run_calibrate(
    session_path: &Path,
    data_path: Option<PathBuf>,
    node: NodeId,
    method: GrowthMethod,
    learning_rate: f64,
    user_settings: UserSettings,
) -> Result<()> {
    let mut controller = runner::open_controller(session_path, user_settings)?;
    // If the session's data is unavailable, `data_path` is probably the same file, moved or with
    // labels added.
    let get_replacement_path = |controller: &Controller| {
        data_path
            .clone()
            .filter(|_| *controller.get_data_status() != DataStatus::Ready)
    };
    if let Some(path) = get_replacement_path(&controller) {
        runner::run_to_completion(&mut controller, Command::RelocateDataFile(path))?;
    }
    if let Some(path) = get_replacement_path(&controller) {
        runner::run_to_completion(&mut controller, Command::ReplaceDataFile(path))?;
        runner::run_to_completion(&mut controller, Command::AcceptProposal)?;
    }
    runner::run_to_completion(
        &mut controller,
        Command::Calibrate {
            node,
            method,
            learning_rate,
            extra_data_path: data_path,
        },
    )?;
    if controller.get_proposal().is_some() {
        runner::run_to_completion(&mut controller, Command::AcceptProposal)?;
    }
    print_stdout(&format_outline(controller.get_state()))
}

#[derive(clap::Args)]
pub struct RefineArgs {
    session: PathBuf,
    /// Only this node's subtree
    #[arg(long, value_name = "ID", default_value = "1", value_parser = parse_node_id)]
    node: NodeId,
    /// How many times to revise each test [default: 3, or 10 with --method paper]
    #[arg(long, value_name = "K", value_parser = build_steps_parser())]
    steps: Option<u32>,
    #[arg(long, value_parser = build_choice_parser::<GrowthMethod>(), default_value = "guided")]
    method: GrowthMethod,
    /// Allow only these kinds of test, separated by commas [default: as the tree was grown]
    #[arg(long, value_parser = build_choice_parser::<TestKind>(), value_name = "KINDS", value_delimiter = ',')]
    tests: Option<Vec<TestKind>>,
    /// What a test is scored by [default: as the tree was grown]
    #[arg(long, value_parser = build_choice_parser::<Criterion>())]
    criterion: Option<Criterion>,
}

pub fn run_refine(
    args: RefineArgs,
    elicitation_mode: Option<ElicitationMode>,
    user_settings: UserSettings,
) -> Result<()> {
    let mut controller = runner::open_controller(&args.session, user_settings)?;
    let session_options = controller.get_state().get_options().clone();
    let options = GrowthOptions {
        steps: args.steps,
        method: args.method,
        tests: args.tests.unwrap_or(session_options.tests),
        criterion: args.criterion.unwrap_or(session_options.criterion),
        elicitation_mode: elicitation_mode.or(session_options.elicitation_mode),
        ..session_options
    };
    runner::run_to_completion(
        &mut controller,
        Command::Refine(Box::new(RefinementRequest {
            node: args.node,
            options,
            chosen_split: None,
        })),
    )?;
    if controller.get_proposal().is_some() {
        runner::run_to_completion(&mut controller, Command::AcceptProposal)?;
    }
    print_stdout(&format_outline(controller.get_state()))
}

pub fn run_approve(
    session_path: &Path,
    approver: String,
    user_settings: UserSettings,
) -> Result<()> {
    let mut controller = runner::open_controller(session_path, user_settings)?;
    print_stderr(&format_findings(&controller.list_findings()));
    runner::run_to_completion(
        &mut controller,
        Command::Approve {
            node: None,
            approver: approver.clone(),
        },
    )?;
    let score = find_current_holdout_evaluation(controller.get_session())
        .and_then(|evaluation| evaluation.metrics.auc);
    let score = score.map(|auc| format!("; held-out AUC {auc}"));
    print_stdout(&format!(
        "approved by {}{}",
        approver.trim(),
        score.unwrap_or_default()
    ))
}

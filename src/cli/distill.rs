//! The `distill` subcommand.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, builder::RangedU64ValueParser};

use super::{
    print::{print_stderr, print_stdout},
    runner,
    shared_args::TaskArgs,
    show::format_outline,
    standard_input::retain_standard_input,
};
use crate::{
    controller::{Command, Controller, RuleCommand, UserSettings},
    tree::{GrowthOptions, MAX_RULES, NodeId},
};

#[derive(Args)]
pub struct DistillArgs {
    /// A table with labels
    data: PathBuf,
    /// At most this many rules [default: the elbow of the validation curve, up to 15]
    #[arg(long, value_name = "K", value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_RULES as u64))]
    rules: Option<usize>,
    #[command(flatten)]
    task: TaskArgs,
}

pub fn run_distill(args: DistillArgs, user_settings: UserSettings) -> Result<()> {
    let plan = args
        .task
        .into_request(GrowthOptions::default())
        .build_plan(Some(&retain_standard_input(args.data)?))?;
    let mut controller =
        Controller::new(plan.start_session(&user_settings.user_name)?, user_settings)?;
    runner::run_to_completion(
        &mut controller,
        Command::Rules(RuleCommand::Distill(NodeId::ROOT, args.rules)),
    )?;
    print_stdout(&format_outline(controller.get_state()))?;
    print_stderr(&format!(
        "saved {}",
        controller.get_session().get_path().display()
    ));
    Ok(())
}

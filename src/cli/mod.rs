//! The command-line front end. Results go to stdout; progress and errors go to stderr.

mod args;
mod distill;
mod drift;
mod eval;
mod eval_report;
mod export;
mod modify;
mod output_file;
mod predict;
mod print;
mod review;
mod runner;
mod shared_args;
mod show;
mod standard_input;
mod suggest;
mod table_args;
mod value_parsers;

use std::{
    io::{self, Write},
    process::ExitCode,
    sync::Arc,
};

use anyhow::Result;
use args::{Cli, CliCommand};
use clap::CommandFactory;
use clap_mangen::Man;
use print::print_stderr;
use standard_input::retain_standard_input;

use crate::{
    controller::{UserSettings, get_login_name},
    llm::UserConfig,
    tui::{self, LaunchOptions},
    util::signals::install_cleanup_handler,
};

pub fn main() -> ExitCode {
    let Err(error) = run_cli(Cli::parse_args()) else {
        return ExitCode::SUCCESS;
    };
    // A broken pipe, as from `| head`, is not an error.
    let is_broken_pipe = |cause: &io::Error| cause.kind() == io::ErrorKind::BrokenPipe;
    if error
        .chain()
        .any(|cause| cause.downcast_ref().is_some_and(is_broken_pipe))
    {
        return ExitCode::SUCCESS;
    }
    print_stderr(&format!("error: {error:#}"));
    ExitCode::FAILURE
}

fn run_cli(cli: Cli) -> Result<()> {
    let config = UserConfig::load()?;
    let requested_mode = cli.model.beliefs;
    let elicitation_mode = requested_mode.or(config.beliefs);
    let user_settings = UserSettings {
        user_name: config.name.clone().unwrap_or_else(get_login_name),
        llm_settings: cli.model.to_llm_settings(&config),
        waker: Arc::new(|| {}),
    };
    let Some(command) = cli.command else {
        return tui::run_tui(LaunchOptions {
            file: cli.file,
            request: cli.growth.into_request(requested_mode, elicitation_mode),
            llm_settings: user_settings.llm_settings,
            user_name: config.name,
            theme: cli.theme.or(config.theme),
            no_colour: std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()),
            ascii: cli.ascii,
        });
    };
    install_cleanup_handler()?;
    match command {
        CliCommand::Grow {
            data,
            growth,
            no_reasons,
        } => modify::run_grow(
            data.map(retain_standard_input).transpose()?,
            growth.into_request(requested_mode, elicitation_mode),
            user_settings,
            !no_reasons,
        ),
        CliCommand::Suggest(args) => suggest::run_suggest(args, &user_settings.llm_settings),
        CliCommand::Calibrate {
            session,
            data,
            node,
            method,
            rate,
        } => {
            let data = data.map(retain_standard_input).transpose()?;
            modify::run_calibrate(&session, data, node, method, rate, user_settings)
        }
        CliCommand::Refine(args) => modify::run_refine(args, elicitation_mode, user_settings),
        CliCommand::Review(args) => review::run_review(args, user_settings),
        CliCommand::Comment(args) => review::run_comment(args, user_settings),
        CliCommand::Approve { session, by } => modify::run_approve(&session, by, user_settings),
        CliCommand::Show { session, json } => show::run_show(&session, json),
        CliCommand::Distill(args) => distill::run_distill(args, user_settings),
        CliCommand::Predict(args) => predict::run_predict(args, user_settings),
        CliCommand::Eval(args) => eval::run_eval(args, user_settings),
        CliCommand::Export(args) => export::run_export(args, user_settings),
        CliCommand::Drift(args) => drift::run_drift(args, user_settings),
        CliCommand::Completions { shell } => {
            let mut script = vec![];
            clap_complete::generate(shell, &mut Cli::command(), "espalier", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
        CliCommand::Man => Ok(write_man_page(&mut io::stdout())?),
    }
}

/// Writes one man page: the top-level options, then each subcommand's.
fn write_man_page(writer: &mut impl Write) -> io::Result<()> {
    let root_command = Cli::command();
    Man::new(root_command.clone()).render(writer)?;
    for command in root_command
        .get_subcommands()
        .filter(|command| command.get_arguments().next().is_some())
    {
        let mut options = vec![];
        Man::new(command.clone()).render_options_section(&mut options)?;
        let heading = format!(".SH \"ESPALIER {}\"", command.get_name().to_uppercase());
        writer.write_all(
            String::from_utf8_lossy(&options)
                .replacen(".SH OPTIONS", &heading, 1)
                .as_bytes(),
        )?;
    }
    Ok(())
}

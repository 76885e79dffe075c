//! The `suggest` subcommand.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::Result;
use clap::Args;

use super::{print::print_stderr, runner, table_args::TableArgs};
use crate::{
    controller::{SessionRequest, read_text_file},
    llm::LlmSettings,
    task::set_top_level_key,
    util::text::{format_count, replace_controls},
};

#[derive(Args)]
pub struct SuggestArgs {
    /// A table, whose column names the model describes without seeing a row
    data: Option<PathBuf>,
    /// The task file to add to, which needs only a goal. It is not modified
    #[arg(long, value_name = "T.toml")]
    task: Option<PathBuf>,
    /// What is being decided, if there is no task file or it has no goal
    #[arg(long, value_name = "TEXT")]
    goal: Option<String>,
    /// The table's target column
    #[arg(long, value_name = "COL")]
    target: Option<String>,
    #[command(flatten)]
    table: TableArgs,
}

pub fn run_suggest(args: SuggestArgs, llm_settings: &LlmSettings) -> Result<()> {
    let request = SessionRequest {
        task_path: args.task,
        goal: args.goal,
        target: args.target,
        sheet_name: args.table.sheet,
        header_row: args.table.header_row,
        ..SessionRequest::default()
    };
    let mut plan = request.build_plan(args.data.as_deref())?;
    let mut text = (plan.task_path.as_deref()).map_or(Ok(String::new()), read_text_file)?;
    for (key, value) in [("goal", &request.goal), ("target", &request.target)] {
        if let Some(value) = value {
            text = set_top_level_key(&text, key, value)?;
        }
    }
    let client = plan.create_proposal_client(llm_settings)?;
    if let Some(byte_count) = client.get_pending_download_bytes() {
        runner::print_download_notice("model", byte_count);
    }
    let mut proposals = Vec::new();
    let handle = runner::create_progress_handle()?;
    plan.propose_task(&client, &handle, &mut |proposal| proposals.push(proposal))?;
    // Clears the progress bar.
    drop(handle);
    let summary = format_count(proposals.len(), "proposal");
    for proposal in proposals {
        plan.task_file.apply_proposal(proposal);
    }
    let comment = format!("proposed by {}", client.get_name());
    let text = plan.task_file.merge_into_text(&text, &comment)?;
    // Fails if the user's own declarations are incomplete in a way that no proposal repairs.
    plan.infer_task_and_options()?;
    io::stdout().write_all(replace_controls(&text).as_bytes())?;
    print_stderr(&format!(
        "{summary}, marked \"{comment}\". A model can be wrong: check each one before you grow a tree"
    ));
    Ok(())
}

//! The `review` and `comment` subcommands.

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::Result;
use clap::{ArgGroup, Args};

use super::{
    print::{print_json, print_stdout},
    runner,
    value_parsers::parse_node_id,
};
use crate::{
    controller::{Command, ReviewCommand, UserSettings},
    metrics::Finding,
    tree::NodeId,
    util::text::sanitize_text,
};

#[derive(Args)]
pub struct ReviewArgs {
    session: PathBuf,
    /// Print the findings, comments and approvals as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
#[command(group = ArgGroup::new("action").required(true))]
pub struct CommentArgs {
    session: PathBuf,
    /// The comment or the reply
    #[arg(required_unless_present = "resolve")]
    text: Option<String>,
    /// Comment on this node
    #[arg(long, group = "action", value_name = "ID", value_parser = parse_node_id)]
    node: Option<NodeId>,
    /// Reply to the comment with this number, which reopens it if it was resolved
    #[arg(long, group = "action", value_name = "N")]
    reply: Option<NonZeroUsize>,
    /// Resolve the comment with this number, after replying with TEXT if it is given
    #[arg(long, group = "action", value_name = "N")]
    resolve: Option<NonZeroUsize>,
    /// Who is writing [default: your saved name, or else your login name]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
}

pub fn format_findings(findings: &[Finding]) -> String {
    let lines = findings.iter().map(|finding| {
        let marker = if finding.is_warning() { '!' } else { '-' };
        format!("\n  {marker} {}", sanitize_text(&finding.text))
    });
    format!("Before you sign:{}", lines.collect::<String>())
}

pub fn run_review(args: ReviewArgs, user_settings: UserSettings) -> Result<()> {
    let controller = runner::open_read_only_controller(&args.session, user_settings)?;
    let (state, findings) = (controller.get_state(), controller.list_findings());
    if args.json {
        return print_json(&serde_json::json!({
            "findings": findings,
            "comments": state.get_threads(),
            "approvals": state.list_approvals(),
        }));
    }
    let mut lines = vec![];
    for (index, thread) in state.get_threads().iter().enumerate() {
        lines.extend([String::new(), thread.format_heading(index)]);
        lines.extend(thread.comments.iter().map(|comment| {
            let date = comment.at.strftime("%F");
            format!("    {}, {date}: {}", comment.by, comment.text)
        }));
    }
    let status = state.format_approvers().unwrap_or("a draft".into());
    lines.extend([String::new(), format!("It is {status}.")]);
    let lines = lines
        .iter()
        .map(|line| format!("\n{}", sanitize_text(line)));
    print_stdout(&(format_findings(&findings) + &lines.collect::<String>()))
}

pub fn run_comment(args: CommentArgs, user_settings: UserSettings) -> Result<()> {
    let mut controller = runner::open_controller(&args.session, user_settings)?;
    let to_index = |number: NonZeroUsize| number.get() - 1;
    let message = match (args.text, args.reply.or(args.resolve)) {
        (Some(text), Some(number)) => Some(ReviewCommand::Reply(to_index(number), text)),
        (text, _) => (args.node.zip(text)).map(|(node, text)| ReviewCommand::Comment(node, text)),
    };
    let commands = [
        args.by.map(ReviewCommand::SetAuthor),
        message,
        args.resolve.map(to_index).map(ReviewCommand::Resolve),
    ];
    (commands.into_iter().flatten()).try_for_each(|command| {
        runner::run_to_completion(&mut controller, Command::Review(command))
    })
}

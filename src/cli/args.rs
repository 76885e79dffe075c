//! The top-level command and its subcommands.

use std::path::PathBuf;

use clap::{
    Arg, CommandFactory, FromArgMatches, Parser, Subcommand, error::ErrorKind, parser::ValueSource,
};

use super::{
    distill::DistillArgs,
    drift::DriftArgs,
    eval::EvalArgs,
    export::ExportArgs,
    modify::RefineArgs,
    predict::PredictArgs,
    review::{CommentArgs, ReviewArgs},
    shared_args::{GrowthArgs, ModelArgs},
    suggest::SuggestArgs,
    value_parsers::{build_choice_parser, parse_fraction, parse_node_id},
};
use crate::{
    controller::PAPER_LEARNING_RATE,
    tree::{GrowthMethod, NodeId},
};

const HELP_EXAMPLES: &str = "\
Examples:
  espalier                                    Start screen, with examples and a file picker
  espalier patients.csv --target outcome      Watch a tree grow, and correct it
  espalier grow patients.csv --target outcome -o risk.espalier
  espalier approve risk.espalier --by \"Your Name\"
  espalier export risk.espalier -o risk.json
  espalier predict risk.json new-patients.csv";

/// Grow, correct and approve a decision tree with a language model
#[derive(Parser)]
#[command(name = "espalier", version, after_help = HELP_EXAMPLES)]
pub struct Cli {
    /// A table, a task file, a session or an exported tree to open on the screen
    pub file: Option<PathBuf>,
    #[command(flatten)]
    pub growth: GrowthArgs,
    /// dark, light, high-contrast, colour-blind, or one of your own
    #[arg(long, value_name = "NAME", help_heading = "Screen")]
    pub theme: Option<String>,
    /// Draw with ASCII characters only
    #[arg(long, help_heading = "Screen")]
    pub ascii: bool,
    #[command(flatten)]
    pub model: ModelArgs,
    #[command(subcommand)]
    pub command: Option<CliCommand>,
}

impl Cli {
    /// Rejects TUI options that precede a subcommand, where they would be ignored.
    pub fn parse_args() -> Cli {
        let mut root_command = Cli::command();
        let matches = root_command.get_matches_mut();
        let is_given = |arg: &&Arg| {
            !arg.is_global_set()
                && matches.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine)
        };
        let misplaced = root_command
            .get_arguments()
            .filter(|arg| arg.get_action().takes_values())
            .find(is_given)
            .map(ToString::to_string);
        if let (Some(command), Some(arg)) = (matches.subcommand_name(), misplaced) {
            root_command
                .error(
                    ErrorKind::ArgumentConflict,
                    format!("put {arg} after `{command}`"),
                )
                .exit();
        }
        Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    }
}

#[derive(Subcommand)]
pub enum CliCommand {
    /// Print a task file with the classes, features or column descriptions that the model proposes
    Suggest(SuggestArgs),
    /// Grow a tree from a table, a task file or both, or resume an interrupted session
    Grow {
        /// A table, or a session to resume or to grow deeper
        data: Option<PathBuf>,
        #[command(flatten)]
        growth: GrowthArgs,
        /// Do not have the model write a reason for each split, after the tree is saved
        #[arg(long)]
        no_reasons: bool,
    },
    /// Fit a tree's probabilities to labels, keeping its structure
    Calibrate {
        session: PathBuf,
        /// More labelled rows, which are added to the session's own
        data: Option<PathBuf>,
        /// Only this node's subtree
        #[arg(long, value_name = "ID", default_value = "1", value_parser = parse_node_id)]
        node: NodeId,
        #[arg(long, value_parser = build_choice_parser::<GrowthMethod>(), default_value = "guided")]
        method: GrowthMethod,
        /// The learning rate of --method paper
        #[arg(long, default_value_t = PAPER_LEARNING_RATE, value_parser = parse_fraction)]
        rate: f64,
    },
    /// Look for better tests for a node and the splits below it, learning from the labels
    Refine(RefineArgs),
    /// Boil boosted trees down to a few rules
    Distill(DistillArgs),
    /// Print a session's tree, even one that is open elsewhere
    Show {
        session: PathBuf,
        /// Print it as JSON, with the model's usage
        #[arg(long)]
        json: bool,
    },
    /// Write CSV with a prediction for each row of a table
    Predict(PredictArgs),
    /// Score a tree on labelled rows or by cross-validation, beside simple models
    Eval(EvalArgs),
    /// List what a reviewer would find in a session, with its comments and approvals
    Review(ReviewArgs),
    /// Comment on a node, or answer or resolve a comment; no approval is withdrawn
    Comment(CommentArgs),
    /// Compare new rows, labelled or not, with those that a tree was made from
    Drift(DriftArgs),
    /// Approve every node of a session's tree
    Approve {
        session: PathBuf,
        /// Who is signing
        #[arg(long, value_name = "NAME")]
        by: String,
    },
    /// Write an approved tree as JSON, SQL, Python, PMML, a report or a diagram
    Export(ExportArgs),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
}

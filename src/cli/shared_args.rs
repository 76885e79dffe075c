//! The option groups that several subcommands share.

use std::path::PathBuf;

use clap::{Args, value_parser};

use super::table_args::TableArgs;
use super::value_parsers::{build_choice_parser, build_steps_parser, parse_fraction};
use crate::{
    controller::{OptionOverrides, SessionRequest},
    llm::{DEFAULT_ENCODER, EncoderSpec, LlmSettings, ModelSpec, UserConfig},
    tree::{Criterion, ElicitationMode, GrowthMethod, GrowthOptions, MAX_DEPTH, TestKind},
};

#[derive(Args)]
#[command(next_help_heading = "Model")]
pub struct ModelArgs {
    /// local, local:REPO_OR_PATH, ollama:NAME, openai:NAME, anthropic:NAME or none [default: local]
    #[arg(long, global = true)]
    model: Option<ModelSpec>,
    /// The address of an OpenAI-compatible server, ending in /v1
    #[arg(long, global = true, value_name = "URL")]
    base_url: Option<String>,
    #[arg(long, global = true, value_name = "REPO_OR_PATH", help = format!("The sentence encoder for text, or none [default: {DEFAULT_ENCODER}]"))]
    encoder: Option<EncoderSpec>,
    /// How to get the model's beliefs [default: chosen by the model]
    #[arg(long, global = true, value_parser = build_choice_parser::<ElicitationMode>())]
    pub beliefs: Option<ElicitationMode>,
    /// Allow rows and texts to be sent to another machine
    #[arg(long, global = true)]
    send_rows: bool,
    /// Stop before making more model calls than this
    #[arg(long, global = true, value_name = "N")]
    max_calls: Option<u64>,
    /// Neither read nor write the caches of replies and embeddings
    #[arg(long, global = true)]
    no_cache: bool,
}

impl ModelArgs {
    pub fn to_llm_settings(&self, config: &UserConfig) -> LlmSettings {
        let settings = config.resolve_settings(self.model.clone(), self.base_url.clone());
        LlmSettings {
            encoder: self.encoder.clone().unwrap_or(settings.encoder),
            max_calls: self.max_calls.or(settings.max_calls),
            use_disk_cache: !self.no_cache,
            send_rows: self.send_rows,
            ..settings
        }
    }
}

/// The task, the holdout and the session's path.
#[derive(Args)]
pub struct TaskArgs {
    /// A task file: the goal, the classes and the features
    #[arg(long, value_name = "T.toml")]
    task: Option<PathBuf>,
    /// The column to predict
    #[arg(long, value_name = "COL")]
    target: Option<String>,
    /// What is being decided, as in "whether a patient has diabetes"
    #[arg(long, value_name = "TEXT")]
    goal: Option<String>,
    #[command(flatten)]
    table: TableArgs,
    #[arg(long, value_parser = parse_fraction, help = format!("The share of rows to keep out of every fit [default: {}]", GrowthOptions::default().holdout))]
    holdout: Option<f64>,
    /// Hold out rows with the same value of this column together [default: a repeated id column]
    #[arg(long, value_name = "COL")]
    group: Option<String>,
    /// Hold out the rows with the highest values, or the latest dates, of this column
    #[arg(long, value_name = "COL")]
    holdout_by: Option<String>,
    /// The column of case weights, which is then not a feature
    #[arg(long, value_name = "COL")]
    weight: Option<String>,
    /// Decides which rows are held out [default: 0]
    #[arg(long)]
    seed: Option<u64>,
    /// Where to save the session [default: in your data directory]
    #[arg(short, long, value_name = "SESSION")]
    output: Option<PathBuf>,
    /// Replace the output file if it exists
    #[arg(long)]
    force: bool,
}

impl TaskArgs {
    /// `options` holds the values for a new session that the command line does not override.
    pub fn into_request(self, options: GrowthOptions) -> SessionRequest {
        SessionRequest {
            task_path: self.task,
            target: self.target,
            goal: self.goal,
            sheet_name: self.table.sheet,
            header_row: self.table.header_row,
            options,
            overrides: OptionOverrides {
                holdout: self.holdout,
                seed: self.seed,
                group: self.group,
                holdout_by: self.holdout_by,
                weight: self.weight,
                ..OptionOverrides::default()
            },
            output_path: self.output,
            force: self.force,
        }
    }
}

#[derive(Args)]
pub struct GrowthArgs {
    #[command(flatten)]
    task: TaskArgs,
    #[arg(long, value_parser = value_parser!(u32).range(1..=i64::from(MAX_DEPTH)), help = format!("The most tests on any path [default: {}, or more for text with many classes]", GrowthOptions::default().depth))]
    depth: Option<u32>,
    /// The most conditions in the tree [default: chosen by cross-validation]
    #[arg(long, value_name = "N")]
    conditions: Option<u32>,
    /// The fewest working rows in a leaf [default: scaled to the table]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    min_leaf: Option<u32>,
    /// How to choose the tests [default: guided]
    #[arg(long, value_parser = build_choice_parser::<GrowthMethod>())]
    method: Option<GrowthMethod>,
    /// Allow only these kinds of test, separated by commas
    #[arg(long, value_parser = build_choice_parser::<TestKind>(), value_name = "KINDS", value_delimiter = ',')]
    tests: Option<Vec<TestKind>>,
    /// Stop splitting once a class is this likely
    #[arg(long, value_name = "P", value_parser = parse_fraction)]
    confidence: Option<f64>,
    /// How many times to revise each question
    #[arg(long, value_name = "K", value_parser = build_steps_parser())]
    steps: Option<u32>,
    /// What a question is scored by [default: gini]
    #[arg(long, value_parser = build_choice_parser::<Criterion>())]
    criterion: Option<Criterion>,
}

impl GrowthArgs {
    /// `requested_mode` comes from `--beliefs`, and `default_mode` from that or the config file.
    pub fn into_request(
        self,
        requested_mode: Option<ElicitationMode>,
        default_mode: Option<ElicitationMode>,
    ) -> SessionRequest {
        let mut request = self.task.into_request(GrowthOptions {
            elicitation_mode: default_mode,
            ..GrowthOptions::default()
        });
        request.overrides = OptionOverrides {
            depth: self.depth,
            conditions: self.conditions,
            min_leaf: self.min_leaf,
            method: self.method,
            tests: self.tests,
            way: requested_mode,
            confidence: self.confidence,
            steps: self.steps,
            criterion: self.criterion,
            ..request.overrides
        };
        request
    }
}

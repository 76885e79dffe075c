//! The `predict` subcommand.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context as _, Result, ensure};
use clap::Args;

use super::{
    output_file::OutputArgs, print::print_stderr, runner, table_args::TableArgs,
    value_parsers::build_choice_parser,
};
use crate::{
    controller::{Command, FileKind, RuleCommand, UserSettings},
    export::{NodeRecord, TreeDocument, check_not_input},
    learn::{self, PromptContext, PromptContextKind},
    llm::LlmClient,
    predict::{Predictor, RuleGuidance},
    questions::{AnswerRoute, describe_stale_cutoff, iter_similar_nodes, require_encoder},
    tree::GrowthMethod,
};

#[derive(Args)]
pub struct PredictArgs {
    /// A session or an exported tree
    tree: PathBuf,
    /// The rows to predict for
    data: PathBuf,
    #[command(flatten)]
    with_model: WithModelArgs,
    #[command(flatten)]
    route: RouteArgs,
    /// Copy this column, such as an id, into the output
    #[arg(long, value_name = "COL")]
    keep: Vec<String>,
    /// Predict even if most of a tested column is unseen categories, or far outside the tree's range
    #[arg(long)]
    allow_unfamiliar: bool,
    #[command(flatten)]
    table: TableArgs,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(Args)]
pub struct RouteArgs {
    /// Answer questions with their classifiers and not the model: far faster, and less accurate
    #[arg(long)]
    fast: bool,
}

impl RouteArgs {
    pub fn get_route(&self) -> AnswerRoute {
        if self.fast {
            AnswerRoute::Classifier
        } else {
            AnswerRoute::Model
        }
    }
}

#[derive(Args)]
struct WithModelArgs {
    /// Ask the model about each row, with the rules in its prompt
    #[arg(long)]
    with_model: bool,
    /// guided blends the model's answer with the rules', and paper takes it alone
    #[arg(long, value_parser = build_choice_parser::<GrowthMethod>(), default_value = "guided", requires = "with_model")]
    method: GrowthMethod,
    /// What the prompt shows before the row. All but rules are baselines, and are not blended
    #[arg(long, value_parser = build_choice_parser::<PromptContextKind>(), default_value = "rules", requires = "with_model")]
    context: PromptContextKind,
}

impl WithModelArgs {
    /// Sets the predictor's model and prompt context. Fits the blend weight first if the rule set
    /// has none for this model.
    fn configure_predictor(
        &self,
        predictor: &mut Predictor,
        path: &Path,
        user_settings: UserSettings,
    ) -> Result<()> {
        if !self.with_model {
            return Ok(());
        }
        let rule_set = predictor
            .state
            .get_rule_set()
            .filter(|rule_set| rule_set.scope.is_empty());
        let rule_set = rule_set.context(
            "--with-model needs rules for the whole table; `espalier distill` makes them",
        )?;
        let model = LlmClient::from_settings(&user_settings.llm_settings)?
            .context("--with-model needs a model; choose one with --model")?;
        let should_blend =
            self.method == GrowthMethod::Guided && self.context == PromptContextKind::Rules;
        let mut guidance = RuleGuidance {
            prompt_context: PromptContext::from_rule_set(rule_set, predictor.state.get_task()),
            blend: rule_set
                .blend
                .clone()
                .filter(|blend| should_blend && blend.model == model.get_name()),
        };
        if self.context != PromptContextKind::Rules || (should_blend && guidance.blend.is_none()) {
            ensure!(
                FileKind::from_path(path) == FileKind::Session,
                "--with-model needs the rows that the rules were fitted to; run it on the session, and then export again"
            );
            let mut controller = runner::open_controller(path, user_settings)?;
            guidance.prompt_context = learn::build_prompt_context(
                controller.get_learner()?,
                controller.get_state(),
                rule_set,
                self.context,
            )?;
            if should_blend {
                runner::run_to_completion(
                    &mut controller,
                    Command::Rules(RuleCommand::FitBlendWeight),
                )?;
                guidance.blend = controller
                    .get_state()
                    .get_rule_set()
                    .and_then(|rule_set| rule_set.blend.clone());
                ensure!(
                    guidance.blend.is_some(),
                    "cannot fit the model's blend weight; finish growing the tree first"
                );
            }
        }
        (predictor.model, predictor.guidance) = (Some(Arc::new(model)), Some(guidance));
        Ok(())
    }
}

/// Opens the model only if the tree has question or similar tests.
pub fn build_predictor(
    document: &TreeDocument,
    user_settings: &UserSettings,
    answer_route: AnswerRoute,
) -> Result<Predictor> {
    if document.has_hash_mismatch {
        print_stderr(&format!("note: {}", TreeDocument::ALTERED_NOTE));
    }
    let is_unfinished = |node: &NodeRecord| node.test.is_none() && node.stop.is_none();
    if document.nodes.iter().any(is_unfinished) {
        print_stderr(
            "note: this tree has not finished growing; `espalier grow SESSION` resumes it",
        );
    }
    let mut predictor = Predictor {
        state: document.to_state()?,
        model: None,
        handle: runner::create_progress_handle()?,
        guidance: None,
        answer_route,
    };
    let tests = predictor.state.collect_active_tests();
    if tests
        .iter()
        .any(|test| test.get_kind().needs_recorded_scores())
    {
        predictor.model = LlmClient::from_settings(&user_settings.llm_settings)?.map(Arc::new);
    }
    if let Some((node, _, contrast)) = iter_similar_nodes(&predictor.state).next()
        && predictor.state.get_active_rule_set().is_none()
        && let Some(byte_count) = require_encoder(predictor.model.as_deref(), node, contrast)?
            .get_pending_download_bytes()
    {
        runner::print_download_notice("encoder", byte_count);
    }
    for (id, node) in predictor.state.iter_nodes() {
        let stale_warning = node
            .get_test()
            .zip(predictor.model.as_ref())
            .and_then(|(test, model)| describe_stale_cutoff(test, model));
        stale_warning
            .iter()
            .for_each(|warning| print_stderr(&format!("warning: node {id}: {warning}")));
    }
    Ok(predictor)
}

pub fn run_predict(args: PredictArgs, user_settings: UserSettings) -> Result<()> {
    if let Some(output) = &args.output.output {
        check_not_input(output, [&args.data])?;
    }
    let document = args.output.read_tree(&args.tree)?;
    let mut predictor = build_predictor(&document, &user_settings, args.route.get_route())?;
    args.with_model
        .configure_predictor(&mut predictor, &args.tree, user_settings)?;
    let data = (args.data.as_path(), (&args.table).into());
    let notes = args.output.write_with(|write| {
        predictor.write_predictions(data, &args.keep, args.allow_unfamiliar, write)
    })?;
    notes.iter().for_each(|note| print_stderr(note));
    Ok(())
}

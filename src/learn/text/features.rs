//! Selects the text features to search, and estimates the model calls that a search needs.

use crate::{
    data::Table,
    learn::{
        binning::prose::is_prose,
        hyperparameters::{
            DRAFTS_PER_STEP, GUIDED_STEPS, MAX_SAMPLE_ROWS, MAX_SEED_QUESTIONS, MAX_SURVIVORS,
            PAPER_STEPS, SCREENING_ROWS,
        },
        job_context::JobContext,
        learner::Learner,
        method::{MethodSettings, QuestionOptimizer},
        priors::elicitor::{collect_feature_domains, select_elicitation_mode},
    },
    llm::LlmClient,
    questions::{QuestionEvaluator, get_batch_size, get_text_column},
    task::FeatureKind,
    tree::{ElicitationMode, NodeId, Predicate, TestKind, TreeState},
};

fn iter_text_features(state: &TreeState, node: NodeId) -> impl Iterator<Item = &str> {
    let features = state
        .get_task()
        .iter_used_features()
        .map(|(_, feature)| feature);
    features
        .filter(move |feature| {
            feature.kind == FeatureKind::Text && state.is_feature_allowed(node, &feature.name)
        })
        .map(|feature| feature.name.as_str())
}

/// The name and column of each text feature allowed at `node`.
pub fn collect_text_features<'a>(
    learner: &'a Learner,
    state: &'a TreeState,
    node: NodeId,
) -> Vec<(&'a str, &'a [String])> {
    let column = |name| get_text_column(state.get_task(), &learner.get_dataset()?.table, name);
    iter_text_features(state, node)
        .filter_map(|name| Some((name, column(name)?)))
        .collect()
}

/// The text features to search for questions. Non-prose columns such as names and codes are
/// included only if the task has no other usable feature.
pub fn select_question_features<'a>(
    learner: &'a Learner,
    state: &'a TreeState,
    node: NodeId,
) -> Vec<&'a str> {
    if !state.get_options().tests.contains(&TestKind::Question) {
        return vec![];
    }
    let Some(data) = learner.get_dataset() else {
        return iter_text_features(state, node).collect();
    };
    let mut features = collect_text_features(learner, state, node);
    let has_prose = |(_, texts): &(&str, &[String])| is_prose(texts, &data.working_rows);
    if features.iter().any(has_prose)
        || !(features.is_empty()
            || collect_feature_domains(learner, state, NodeId::ROOT).is_empty())
    {
        features.retain(has_prose);
    }
    features.into_iter().map(|(name, _)| name).collect()
}

/// The name and column, in `table`, of each feature to search for questions. With no dataset,
/// `table` holds synthetic rows.
pub fn collect_question_columns<'a>(
    learner: &'a Learner,
    state: &'a TreeState,
    node: NodeId,
    table: &'a Table,
) -> Vec<(&'a str, &'a [String])> {
    let names = select_question_features(learner, state, node).into_iter();
    names
        .filter_map(|name| Some((name, get_text_column(state.get_task(), table, name)?)))
        .collect()
}

/// Whether the options and the task allow some test that needs no language model.
pub fn allows_free_tests(state: &TreeState) -> bool {
    let mut kinds = state.get_options().tests.iter();
    kinds.any(|kind| matches!(kind, TestKind::Mentions | TestKind::Similar))
        || state
            .iter_splittable_features(NodeId::ROOT)
            .next()
            .is_some()
}

/// Whether `job` has a model and the task has a text feature to search for questions.
pub fn can_search_questions(learner: &Learner, state: &TreeState, job: &JobContext) -> bool {
    job.client.is_some() && !select_question_features(learner, state, NodeId::ROOT).is_empty()
}

/// An approximate upper bound on the model calls of a question search at `node`.
pub fn estimate_question_calls(
    learner: &Learner,
    state: &TreeState,
    node: NodeId,
    client: &LlmClient,
) -> u64 {
    let options = state.get_options();
    let feature_count = select_question_features(learner, state, node).len();
    let row_count = state[node]
        .estimate
        .rows
        .or(learner
            .get_dataset()
            .map(|data| data.working_rows.len() as u32))
        .unwrap_or(0) as usize;
    let (steps, calls) = match MethodSettings::from_state(state).question_optimizer {
        QuestionOptimizer::SequentialRevision => {
            let steps = options.steps.unwrap_or(PAPER_STEPS) as usize;
            (5 * steps, (steps + 1) * row_count)
        }
        QuestionOptimizer::SuccessiveHalving => {
            let steps = options.steps.unwrap_or(GUIDED_STEPS) as usize;
            let question_count = steps + MAX_SEED_QUESTIONS.min(state.get_task().classes.len());
            let routed_count = client
                .get_encoder()
                .map_or(row_count, |_| row_count.min(MAX_SAMPLE_ROWS));
            let answer_count =
                (question_count + MAX_SURVIVORS) * SCREENING_ROWS.min(row_count) + routed_count;
            (
                steps * DRAFTS_PER_STEP,
                answer_count / get_batch_size(select_elicitation_mode(state, client)),
            )
        }
    };
    (feature_count * (steps + calls)) as u64
}

pub fn make_evaluator<'a>(
    learner: &'a Learner,
    state: &TreeState,
    job: &'a JobContext,
) -> Option<QuestionEvaluator<'a>> {
    let model = job.client.as_deref()?;
    let mode = if model.get_capabilities().prefers_token_scores {
        ElicitationMode::Probe
    } else {
        select_elicitation_mode(state, model)
    };
    let allow_batching = MethodSettings::from_state(state).allows_batching;
    let evaluator = QuestionEvaluator {
        client: model,
        handle: &job.handle,
        cache: &learner.answer_cache,
        mode,
        allow_batching,
        reads_whole_text: true,
    };
    let model_answers = state.collect_model_answers();
    for test in state.collect_active_tests() {
        if let Predicate::Question {
            question,
            model,
            reads_whole_text: true,
            ..
        } = &test.predicate
            && let Some(row_answers) = model_answers.get(&(test.feature.clone(), question.clone()))
            && *model == evaluator.format_id()
        {
            evaluator.preload_cache(&test.feature, question, row_answers);
        }
    }
    Some(evaluator)
}

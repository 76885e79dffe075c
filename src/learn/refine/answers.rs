//! Keeps the working rows' answers complete after a change to the tree.

use std::collections::BTreeSet;

use crate::{
    learn::{
        branch::node_rows::Branch,
        error::LearnError,
        hyperparameters::{QUESTION_PASS_TOKENS, SCREENING_BUDGET_SHARE},
        job_context::JobContext,
        learner::Learner,
        prune::has_expert_work,
        split::question::has_alike_sides,
        text::{
            cases::shuffle_rows,
            features::make_evaluator,
            progress::{SearchContext, SearchProgress},
            question_search::QuestionSearch,
            token_budget::TokenBudget,
        },
    },
    questions::{AnswerRoute, QuestionError, get_text_column, route_through_questions},
    tree::{
        NodeId, QuestionAnswers, RoutingContext, SplitTest, StopReason, TreeEvent, TreeState,
        TreeTransaction,
    },
};

/// Routes each working row that reaches a question with no entry in `known_answers`. A question that
/// was put to a sample gets a new sample, and any other is put to each such row.
pub fn answer_working_rows(
    learner: &Learner,
    transaction: &mut TreeTransaction,
    mut known_answers: QuestionAnswers,
    job: &JobContext,
) -> Result<(), LearnError> {
    let Some(data) = learner.get_dataset() else {
        return Ok(());
    };
    let mut sampled_nodes = BTreeSet::new();
    loop {
        let state = transaction.get_state();
        let routing = RoutingContext {
            answers: &known_answers,
            ..state.make_routing_context(&data.table)
        };
        let new_answers = route_through_questions(
            AnswerRoute::Sample,
            state,
            routing,
            &data.working_rows,
            job.client.as_deref(),
            &job.handle,
        )?;
        let pending_nodes: Vec<NodeId> = new_answers
            .deferred_nodes
            .difference(&sampled_nodes)
            .copied()
            .collect();
        transaction.apply_all(new_answers.into_events())?;
        if pending_nodes.is_empty() {
            return Ok(());
        }
        for node in pending_nodes {
            transaction.apply_all(resample_question(
                learner,
                transaction.get_state(),
                node,
                job,
            )?)?;
            sampled_nodes.insert(node);
        }
        known_answers = transaction.get_state().get_answers().clone();
    }
}

/// The events that route the rows now at `node` through its question, with its cut-off unchanged.
fn resample_question(
    learner: &Learner,
    state: &TreeState,
    node: NodeId,
    job: &JobContext,
) -> Result<Vec<TreeEvent>, LearnError> {
    let teacher = learner.get_or_fit_teacher(state);
    let Some(test) = state[node].get_test() else {
        return Ok(vec![]);
    };
    let texts = get_text_column(
        state.get_task(),
        &teacher.training_sample.data.table,
        &test.feature,
    );
    let (Some(question), Some(texts)) = (test.get_question(), texts) else {
        return Ok(vec![]);
    };
    let evaluator =
        make_evaluator(learner, state, job).ok_or(QuestionError::ModelRequired(node))?;
    let branch = Branch::from_node(state, &teacher, node);
    let context = SearchContext {
        branch: &branch,
        progress: &SearchProgress::default(),
        handle: &job.handle,
    };
    let budget = TokenBudget::new(QUESTION_PASS_TOKENS, state, evaluator.client);
    let search = QuestionSearch::new(context, &evaluator, (&test.feature, texts), budget)?;
    let rows = shuffle_rows(branch.data.rows.iter().copied(), state.get_options().seed);
    let sample_size = search.select_sample_size(&[question], &rows, SCREENING_BUDGET_SHARE);
    search.answer_rows(question, &rows[..sample_size.unwrap_or(0)])?;
    search.answer_unsure_rows(test, question)?;
    let estimates = search.attach_classifier(&mut test.clone())?;
    let mut events = search.ledger.borrow_mut().take_events(&test.feature);
    events.extend(estimates);
    Ok(events)
}

/// Removes, from the bottom up, each question at or below `subtree_root` whose two sides decide and
/// score alike. The expert's work stays. The estimates must be current.
pub fn prune_alike_questions(
    transaction: &mut TreeTransaction,
    subtree_root: NodeId,
) -> Result<(), LearnError> {
    let nodes: Vec<NodeId> = transaction
        .get_state()
        .iter_subtree(subtree_root)
        .map(|(id, _)| id)
        .collect();
    for node in nodes.into_iter().rev() {
        let state = transaction.get_state();
        let is_question = state[node]
            .get_test()
            .and_then(SplitTest::get_question)
            .is_some();
        if is_question && has_alike_sides(state, node) && !has_expert_work(state, node) {
            transaction.apply(TreeEvent::MarkedLeaf {
                node,
                reason: StopReason::SmallGain,
            })?;
        }
    }
    Ok(())
}

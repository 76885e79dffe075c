//! The second pass over a tree that was grown without a language model: replaces tests with
//! questions where those are clearly better, within one token budget.

use std::sync::mpsc;

use crate::{
    learn::{
        branch::node_rows::Branch,
        criterion::has_sufficient_gain,
        cross_validate::sizes::select_size_limit,
        error::LearnError,
        estimates::evaluate_test,
        grow::{builder::TreeBuilder, frontier::Frontier},
        hyperparameters::{
            MAX_PASS_OVERRUN, MAX_STORED_CANDIDATES, MIN_CASES_FOR_QUESTION, QUESTION_PASS_TOKENS,
        },
        job_context::JobContext,
        learner::Learner,
        prune::has_expert_work,
        split::question::search_questions,
        text::{
            progress::{SearchContext, SearchProgress},
            token_budget::{TokenBudget, compute_node_share, compute_total_impurity},
        },
    },
    tree::{
        Candidate, NodeId, NodeKind, Side, StopReason, TestKind, TreeEvent, TreeState,
        TreeTransaction, argmax,
    },
};

/// Visits the subtree of `subtree_root`, the most impure node first. Below each new question the
/// tree is grown again. Returns `None` if no question is better than the test in its place.
pub fn propose_questions(
    learner: &Learner,
    state: &TreeState,
    subtree_root: NodeId,
    job: &JobContext,
) -> Result<Option<TreeTransaction>, LearnError> {
    let Some(client) = job
        .client
        .as_deref()
        .filter(|_| learner.get_dataset().is_some())
    else {
        return Ok(None);
    };
    let mut budget = TokenBudget {
        max_overrun: MAX_PASS_OVERRUN,
        ..TokenBudget::new(QUESTION_PASS_TOKENS, state, client)
    };
    let (mut transaction, mut queue, mut has_question) =
        (TreeTransaction::new(state), vec![subtree_root], false);
    while !queue.is_empty() && budget.max_tokens > 0.0 {
        let state = &transaction.get_state().clone();
        let node = queue.remove(argmax(
            queue.iter().map(|&id| compute_total_impurity(state, id)),
        ));
        if is_replaceable(state, node) {
            let teacher = learner.get_or_fit_teacher(state);
            let branch = Branch::from_node(state, &teacher, node);
            let context = SearchContext {
                branch: &branch,
                progress: &SearchProgress::default(),
                handle: &job.handle,
            };
            let competitors = Vec::from_iter(state[node].get_test().cloned());
            let node_budget = budget.scale_by(compute_node_share(state, node));
            let result = search_questions(learner, context, job, &competitors, node_budget)?;
            budget.max_tokens -= result.spent_tokens;
            if result.spent_tokens > 0.0 {
                budget.max_overrun = 1.0;
            }
            let (answers, beliefs): (Vec<_>, Vec<_>) =
                result.events.into_iter().partition(TreeEvent::is_answer);
            transaction.apply_all(answers)?;
            if let Some(winner) = result
                .winners
                .first()
                .filter(|winner| is_improvement(learner, state, node, winner))
                .cloned()
            {
                let mut candidates = [
                    result.winners,
                    result.runners_up,
                    state[node].candidates.clone(),
                ]
                .concat();
                candidates.truncate(MAX_STORED_CANDIDATES);
                transaction.apply_all(beliefs)?;
                transaction.apply(TreeEvent::Candidates { node, candidates })?;
                regrow_below(learner, &mut transaction, node, winner, job)?;
                has_question = true;
            }
        }
        if !transaction.get_state()[node].is_leaf() {
            queue.extend(node.get_children());
        }
    }
    Ok(has_question.then_some(transaction))
}

fn is_replaceable(state: &TreeState, node: NodeId) -> bool {
    use StopReason::{NoSignal, NoTest, Size, SmallGain};
    let is_eligible = match &state[node].kind {
        NodeKind::Split(split) => split.test.get_kind() != TestKind::Question,
        NodeKind::Leaf(NoTest | SmallGain | NoSignal | Size) => {
            node.get_depth() < state.get_options().depth
        }
        _ => false,
    };
    is_eligible && !has_expert_work(state, node)
}

fn is_improvement(
    learner: &Learner,
    state: &TreeState,
    node: NodeId,
    question: &Candidate,
) -> bool {
    let min_leaf = state.get_options().min_leaf;
    let is_better = match state[node].get_test() {
        // With labels the search has compared them. Without, the model is trusted over another
        // test of the same text.
        Some(test) => {
            learner.get_or_fit_teacher(state).label_count >= MIN_CASES_FOR_QUESTION
                || test.feature == question.split.test.feature
                || question.gain > evaluate_test(learner, state, node, test).gain
        }
        None => {
            let size_limit = select_size_limit(learner, state);
            size_limit.allows_split(state, size_limit.count_remaining(state), node, question)
        }
    };
    is_better
        && has_sufficient_gain(question, &state[node].estimate)
        && question.branches.iter().all(|side| side.rows >= min_leaf)
}

/// Splits `node` by `question`, and grows its children best-first to the depth of its old subtree.
fn regrow_below(
    learner: &Learner,
    transaction: &mut TreeTransaction,
    node: NodeId,
    question: Candidate,
    job: &JobContext,
) -> Result<(), LearnError> {
    let state = transaction.get_state();
    let depth = match state[node].is_leaf() {
        true => state.get_options().depth,
        false => state
            .iter_subtree(node)
            .map(|(id, _)| id.get_depth())
            .fold(0, u32::max),
    };
    transaction.apply_all([
        TreeEvent::Opened { node, depth },
        TreeEvent::Split {
            node,
            candidate: Box::new(question),
            depth,
        },
    ])?;
    // Without labels, another test of the text could only overrule the class that a side names.
    let state = &transaction.get_state().clone();
    if learner.get_or_fit_teacher(state).label_count < MIN_CASES_FOR_QUESTION
        && state.iter_splittable_features(node).next().is_none()
    {
        let is_binary = state.get_task().classes.len() == 2;
        let children = node.get_children().into_iter();
        for node in children
            .filter(|child| state[*child].is_open() && (is_binary || child.get_side() == Side::Yes))
        {
            transaction.apply(TreeEvent::MarkedLeaf {
                node,
                reason: StopReason::Confident,
            })?;
        }
    }
    let (sender, receiver) = mpsc::channel();
    let growth_job = JobContext {
        client: job.client.clone(),
        handle: job.handle.clone(),
        on_event: Box::new(move |event| drop(sender.send(event))),
    };
    let mut frontier = Frontier::default();
    while transaction.get_state().is_growing() {
        let state = &transaction.get_state().clone();
        if let Some(event) = frontier.pop_event(state) {
            transaction.apply(event)?;
        } else if let Some(open_node) = state
            .iter_open_nodes()
            .find(|&id| !frontier.has_proposal(id))
        {
            let select_limit = |state: &TreeState| select_size_limit(learner, state);
            frontier.insert_proposal(
                open_node,
                TreeBuilder::new(learner, state).propose_split(
                    open_node,
                    &growth_job,
                    select_limit,
                )?,
            );
            transaction.apply_all(receiver.try_iter())?;
        }
    }
    Ok(())
}

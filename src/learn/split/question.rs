//! Searches for the questions at a node, and evaluates them as splits.

use crate::{
    learn::{
        error::LearnError,
        estimates::evaluate_test,
        hyperparameters::{
            HALVING_BUDGET_SHARE, MAX_ALIKE_PROB_DIFFERENCE, MAX_RUNNER_UP_QUESTIONS,
            MIN_CASES_FOR_QUESTION, MIN_IMPURITY,
        },
        job_context::JobContext,
        learner::Learner,
        method::{MethodSettings, QuestionOptimizer},
        text::{
            cases::{compute_weighted_gini, sum_class_weights},
            features::{allows_free_tests, collect_question_columns, make_evaluator},
            progress::SearchContext,
            question_search::{QuestionCandidate, QuestionSearch},
            token_budget::TokenBudget,
        },
    },
    tree::{Author, Candidate, NodeId, SplitTest, StopReason, TreeEvent, TreeState},
};

/// The result of a search for questions.
#[derive(Default)]
pub struct QuestionResult {
    /// The best question on each text feature, if it beats the competitors; best first.
    pub winners: Vec<Candidate>,
    /// Other useful questions, which can replace a vetoed winner.
    pub runners_up: Vec<Candidate>,
    /// The answers and beliefs that must be applied before a candidate is used.
    pub events: Vec<TreeEvent>,
    pub spent_tokens: f64,
}

pub fn is_sequential(state: &TreeState) -> bool {
    MethodSettings::from_state(state).question_optimizer == QuestionOptimizer::SequentialRevision
}

/// Whether growth uses only the tests that need no model, and leaves questions to a second pass.
pub fn defers_questions(learner: &Learner, state: &TreeState) -> bool {
    let teacher = learner.get_or_fit_teacher(state);
    !is_sequential(state)
        && learner.get_dataset().is_some()
        && allows_free_tests(state)
        && (teacher.label_count >= MIN_CASES_FOR_QUESTION
            || teacher.prior.is_some()
            || teacher.reads_text)
}

/// Whether both children of `node` are leaves with one decision and about the same probabilities.
pub fn has_alike_sides(state: &TreeState, node: NodeId) -> bool {
    let ([no, yes], decisions) = (node.get_children(), state.compute_decisions());
    decisions.contains_key(&no)
        && decisions.get(&no) == decisions.get(&yes)
        && std::iter::zip(state.compute_probs(no), state.compute_probs(yes))
            .all(|(no, yes)| (no - yes).abs() < MAX_ALIKE_PROB_DIFFERENCE)
}

fn would_have_alike_sides(state: &TreeState, node: NodeId, candidate: &Candidate) -> bool {
    let events = [
        TreeEvent::MarkedLeaf {
            node,
            reason: StopReason::Pruned,
        },
        TreeEvent::Split {
            node,
            candidate: Box::new(candidate.clone()),
            depth: 0,
        },
    ];
    state
        .with_events(&events)
        .is_ok_and(|state| has_alike_sides(&state, node))
}

/// Searches each text feature for a question that beats `competitors`.
pub fn search_questions(
    learner: &Learner,
    context: SearchContext,
    job: &JobContext,
    competitors: &[SplitTest],
    budget: TokenBudget,
) -> Result<QuestionResult, LearnError> {
    let (state, node) = (context.branch.state, context.branch.node);
    let mut result = QuestionResult::default();
    let sample = &context.branch.teacher.training_sample;
    let Some(evaluator) = make_evaluator(learner, state, job) else {
        return Ok(result);
    };
    let columns = collect_question_columns(learner, state, node, &sample.data.table);
    for &column in &columns {
        let mut search = QuestionSearch::new(
            context,
            &evaluator,
            column,
            budget.scale_by(1.0 / columns.len() as f64),
        )?;
        let (tests, events) = match sample.has_real_data {
            true => {
                let questions = rank_questions(&mut search, competitors)?;
                route_questions(&search, &questions)?
            }
            false => {
                let (test, events) = search.select_described_question()?.unzip();
                (Vec::from_iter(test), events.unwrap_or_default())
            }
        };
        let answered_state = state.with_events(&events)?;
        let mut candidates = tests
            .iter()
            .map(|test| {
                evaluate_test(learner, &answered_state, node, test).with_author(search.get_author())
            })
            .filter(|candidate| {
                is_sequential(state) || !would_have_alike_sides(state, node, candidate)
            });
        if let Some(winner) = candidates.next() {
            // A runner-up's gain comes from fewer answers, and must not reorder it above the winner.
            result
                .runners_up
                .extend(candidates.map(|candidate| Candidate {
                    gain: candidate.gain.min(winner.gain),
                    ..candidate
                }));
            result.winners.push(winner);
        }
        result.events.extend(events);
        result.spent_tokens += search.ledger.borrow().spent_tokens;
    }
    result.winners.sort_by(|a, b| b.gain.total_cmp(&a.gain));
    Ok(result)
}

fn uses_pseudo_labels(search: &QuestionSearch) -> bool {
    search.context.branch.teacher.label_count < MIN_CASES_FOR_QUESTION
        && !is_sequential(search.get_state())
}

/// Best first; empty unless the best beats `competitors`.
fn rank_questions(
    search: &mut QuestionSearch,
    competitors: &[SplitTest],
) -> Result<Vec<QuestionCandidate>, LearnError> {
    if uses_pseudo_labels(search) && search.context.branch.data.rows.len() >= MIN_CASES_FOR_QUESTION
    {
        search.cases = search.generate_pseudo_labels()?;
    }
    if search.cases.len() < MIN_CASES_FOR_QUESTION
        || compute_weighted_gini(&[sum_class_weights(&search.cases)]) < MIN_IMPURITY
    {
        return Ok(vec![]);
    }
    Ok(if is_sequential(search.get_state()) {
        let min_score = search.compute_min_score(competitors);
        Vec::from_iter(
            search
                .run_paper_search()?
                .filter(|best| best.score > min_score),
        )
    } else if uses_pseudo_labels(search) {
        search.rank_direct_questions()?
    } else {
        search.run_successive_halving(competitors)?
    })
}

/// Routes every row at the node through the first of `questions`, and through those of the next few
/// that need no further answer. Returns their tests, and the events of the whole search.
fn route_questions(
    search: &QuestionSearch,
    questions: &[QuestionCandidate],
) -> Result<(Vec<SplitTest>, Vec<TreeEvent>), LearnError> {
    let (mut tests, mut events) = (vec![], vec![]);
    for QuestionCandidate { question, test, .. } in
        questions.iter().take(1 + MAX_RUNNER_UP_QUESTIONS)
    {
        if tests.is_empty() {
            search.answer_unsure_rows(test, question)?;
        } else if search.encoder.is_none() && !search.partition_by_answered(question)[1].is_empty()
        {
            continue;
        }
        events.extend(search.attach_classifier(tests.push_mut(test.clone()))?);
    }
    if uses_pseudo_labels(search) && !questions.is_empty() {
        events.push(
            search.build_belief_event(
                questions
                    .iter()
                    .map(|candidate| (&candidate.test, &candidate.contingency)),
            ),
        );
    }
    // Pseudo-labels also put the path's questions to new rows. Recording those answers would move
    // rows between nodes whose counts are already stored.
    let path = search
        .get_state()
        .get_path_conditions(search.context.branch.node);
    let mut answer_events = search.ledger.borrow_mut().take_events(search.feature);
    answer_events.retain(|event| {
        !matches!(event, TreeEvent::Answered { question, .. }
            if path.iter().any(|condition| condition.test.get_question() == Some(question.as_str())))
    });
    events.splice(0..0, answer_events);
    Ok((tests, events))
}

/// Fits the cut-off of a given `question`, and evaluates it as a split. Also returns the events
/// that must be applied before the candidate is used.
pub fn fit_question(
    learner: &Learner,
    mut search: QuestionSearch,
    question: &str,
    author: Author,
) -> Result<(Candidate, Vec<TreeEvent>), LearnError> {
    if uses_pseudo_labels(&search) {
        search.cases = search.generate_pseudo_labels()?;
    }
    let sample_size = search.encoder.and_then(|_| {
        search.select_sample_size(&[question], &search.list_case_rows(), HALVING_BUDGET_SHARE)
    });
    let fitted_question =
        search.evaluate_candidate(question, "", sample_size.unwrap_or(usize::MAX))?;
    let (tests, events) = route_questions(&search, &[fitted_question])?;
    let state = search.get_state().with_events(&events)?;
    let candidate = evaluate_test(learner, &state, search.context.branch.node, &tests[0]);
    Ok((candidate.with_author(author), events))
}

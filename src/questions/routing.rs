//! Evaluates the questions that rows need in order to be routed through a tree.

use std::collections::BTreeSet;

use super::{
    answer_source::AnswerSource,
    error::QuestionError,
    evaluator::{AnswerCache, QuestionEvaluator},
    fast_route::{AnswerRoute, classify_rows},
    prompt::get_max_text_chars,
    similarity::score_similar_tests,
};
use crate::{
    data::{Column, RowIndex, Table},
    llm::LlmClient,
    task::Task,
    tree::{
        ElicitationMode, NodeId, Predicate, QuestionAnswers, RoutingContext, SplitTest, TreeEvent,
        TreeState,
    },
    util::job_handle::JobHandle,
};

/// The number of rows routed to their leaves together, so that a prefix cache still holds their
/// texts at the next question.
const ROUTING_CHUNK_ROWS: usize = 96;

pub fn get_text_column<'a>(task: &Task, table: &'a Table, feature: &str) -> Option<&'a [String]> {
    match table.columns.get(task.get_feature_index(feature)?)? {
        Column::Text(texts) => Some(texts),
        _ => None,
    }
}

/// Each node with a question test, and the name of the model that its cut-off was fitted to.
pub fn iter_question_nodes(state: &TreeState) -> impl Iterator<Item = (NodeId, &str)> {
    state
        .iter_nodes()
        .filter_map(|(id, node)| match &node.get_test()?.predicate {
            Predicate::Question { model, .. } => {
                Some((id, AnswerSource::parse_stored(model).get_model_name()))
            }
            _ => None,
        })
}

/// A warning if the cut-off of `test` was fitted to a model other than that of `client`.
pub fn describe_stale_cutoff(test: &SplitTest, client: &LlmClient) -> Option<String> {
    let Predicate::Question {
        model: evaluator_id,
        ..
    } = &test.predicate
    else {
        return None;
    };
    let (fitted_model, current_model) = (
        AnswerSource::parse_stored(evaluator_id).get_model_name(),
        client.get_name(),
    );
    (fitted_model != current_model).then(|| {
        format!("its cut-off was fitted to {fitted_model} and is stale for {current_model}; refine fits it again")
    })
}

/// The result of [`answer_path_questions`].
#[derive(Default)]
pub struct NewAnswers {
    /// Only the answers that were not already known.
    pub answers: QuestionAnswers,
    /// The same from the questions' classifiers, as scores of 0 or 1.
    pub estimates: QuestionAnswers,
    /// With [`AnswerRoute::Sample`], the nodes at which routing stopped.
    pub deferred_nodes: BTreeSet<NodeId>,
    /// Answers that could not be read. Such a row goes where a missing value does.
    pub failed_count: usize,
    /// Rows whose call failed with a transient error. They are absent from `answers`.
    pub failed_row_count: usize,
    /// The number of answers based on a truncated text.
    pub truncated_count: usize,
}

impl NewAnswers {
    /// The answers and the estimates together.
    pub fn into_scores(mut self) -> QuestionAnswers {
        for (key, scores) in self.estimates {
            self.answers.entry(key).or_default().extend(scores);
        }
        self.answers
    }

    pub fn into_events(self) -> impl Iterator<Item = TreeEvent> {
        let estimates = self
            .estimates
            .into_iter()
            .map(|((feature, question), scores)| {
                let collect_rows = |score| {
                    let rows = scores
                        .iter()
                        .filter(|(_, other)| **other == Some(score))
                        .map(|(row, _)| *row);
                    Vec::from_iter(rows.collect::<BTreeSet<_>>())
                };
                TreeEvent::AnswersEstimated {
                    feature,
                    question,
                    rows: [0.0, 1.0].map(collect_rows),
                }
            });
        self.answers
            .into_iter()
            .map(|((feature, question), row_answers)| {
                let mut scores: Vec<_> = row_answers.into_iter().collect();
                scores.sort_by_key(|(row, _)| *row);
                TreeEvent::Answered {
                    feature,
                    question,
                    scores,
                }
            })
            .chain(estimates)
    }
}

/// Scores `rows` for the `similar` tests, and evaluates the questions on their paths, skipping
/// answers already in `routing`.
pub fn answer_path_questions(
    state: &TreeState,
    routing: RoutingContext,
    rows: &[RowIndex],
    client: Option<&LlmClient>,
    handle: &JobHandle,
) -> Result<NewAnswers, QuestionError> {
    route_through_questions(AnswerRoute::Model, state, routing, rows, client, handle)
}

/// Like [`answer_path_questions`], with the answers obtained by `route`.
pub fn route_through_questions(
    route: AnswerRoute,
    state: &TreeState,
    routing: RoutingContext,
    rows: &[RowIndex],
    client: Option<&LlmClient>,
    handle: &JobHandle,
) -> Result<NewAnswers, QuestionError> {
    let mut new_answers = NewAnswers {
        answers: score_similar_tests(state, routing, rows, client, handle)?,
        ..NewAnswers::default()
    };
    if iter_question_nodes(state).next().is_none() {
        return Ok(new_answers);
    }
    let (cache, mut known_answers) = (AnswerCache::default(), routing.answers.clone());
    for (key, scores) in &new_answers.answers {
        known_answers.entry(key.clone()).or_default().extend(scores);
    }
    let chunk_size =
        if client.is_some_and(|client| client.get_capabilities().caches_prompt_prefixes) {
            ROUTING_CHUNK_ROWS
        } else {
            usize::MAX
        };
    let mut stack: Vec<(NodeId, Vec<RowIndex>)> = rows
        .chunks(chunk_size)
        .rev()
        .map(|rows| (NodeId::ROOT, rows.to_vec()))
        .collect();
    while let Some((node, rows)) = stack.pop() {
        let Some(test) = state[node].get_test() else {
            continue;
        };
        if let (
            Predicate::Question {
                question,
                model: evaluator_id,
                reads_whole_text,
                ..
            },
            Some(texts),
        ) = (
            &test.predicate,
            get_text_column(routing.task, routing.table, &test.feature),
        ) {
            let key = (test.feature.clone(), question.clone());
            let row_answers = known_answers.entry(key.clone()).or_default();
            let mut unanswered_rows = rows.clone();
            unanswered_rows
                .retain(|row| !row_answers.contains_key(row) && !texts[*row as usize].is_empty());
            if unanswered_rows.is_empty() {
                // Every row can be routed.
            } else if route == AnswerRoute::Sample && test.is_sampled() {
                new_answers.deferred_nodes.insert(node);
                continue;
            } else if route == AnswerRoute::Classifier {
                let scores = classify_rows(node, test, texts, &unanswered_rows, client, handle)?;
                row_answers.extend(&scores);
                new_answers.estimates.entry(key).or_default().extend(scores);
            } else {
                let client = client.ok_or(QuestionError::ModelRequired(node))?;
                let is_probed = client.get_capabilities().prefers_token_scores
                    || AnswerSource::parse_stored(evaluator_id)
                        == AnswerSource::Probed(client.get_name());
                let mode = if is_probed {
                    ElicitationMode::Probe
                } else {
                    ElicitationMode::Ask
                };
                let evaluator = QuestionEvaluator {
                    client,
                    handle,
                    cache: &cache,
                    mode,
                    allow_batching: true,
                    reads_whole_text: *reads_whole_text,
                };
                let answers =
                    evaluator.collect_answers(&test.feature, texts, question, &unanswered_rows)?;
                new_answers.failed_count +=
                    answers.values().filter(|answer| answer.is_none()).count();
                new_answers.failed_row_count += unanswered_rows.len() - answers.len();
                new_answers.truncated_count += unanswered_rows
                    .iter()
                    .filter(|&&row| {
                        !reads_whole_text
                            && texts[row as usize]
                                .chars()
                                .nth(get_max_text_chars(mode))
                                .is_some()
                    })
                    .count();
                row_answers.extend(&answers);
                new_answers.answers.entry(key).or_default().extend(answers);
            }
        }
        let sides = RoutingContext {
            answers: &known_answers,
            ..routing
        }
        .compile_test(test)
        .partition_rows(&rows);
        stack.extend(
            node.get_children()
                .into_iter()
                .zip(sides)
                .filter(|(_, rows)| !rows.is_empty()),
        );
    }
    Ok(new_answers)
}

//! Estimates the tokens that answers cost, and divides a search's budget among nodes.
//!
//! The cost depends on the session's state and not on a clock or a cache, so a search is repeatable.

use std::collections::{BTreeMap, HashSet};

use crate::{
    data::RowIndex,
    learn::hyperparameters::{
        FAST_MODEL_BUDGET_FACTOR, GUIDED_STEPS, MAX_NODE_BUDGET_SHARE, NODE_BUDGET_SCALE,
    },
    llm::LlmClient,
    questions::RowAnswers,
    tree::{NodeId, TreeEvent, TreeState, compute_gini},
};

/// The tokens of the prompt between a text and its question, and after the question.
const TEXT_OVERHEAD_TOKENS: f64 = 12.0;
const QUESTION_OVERHEAD_TOKENS: f64 = 3.0;

/// The tokens that the search at one node may use.
#[derive(Clone, Copy)]
pub struct TokenBudget {
    pub max_tokens: f64,
    /// The multiple of `max_tokens` that the smallest useful sample may cost. It is 1 for all but
    /// the first search of a job.
    pub max_overrun: f64,
}

impl TokenBudget {
    /// `base_tokens` applies to a low-throughput model at the default number of steps.
    pub fn new(base_tokens: f64, state: &TreeState, client: &LlmClient) -> TokenBudget {
        let steps = state.get_options().steps.unwrap_or(0).max(GUIDED_STEPS);
        let model_factor = match client.get_capabilities().has_low_throughput {
            true => 1.0,
            false => FAST_MODEL_BUDGET_FACTOR,
        };
        TokenBudget {
            max_tokens: base_tokens * model_factor * f64::from(steps) / f64::from(GUIDED_STEPS),
            max_overrun: f64::INFINITY,
        }
    }

    pub fn is_first_search(self) -> bool {
        self.max_overrun > 1.0
    }

    pub fn scale_by(self, factor: f64) -> TokenBudget {
        TokenBudget {
            max_tokens: self.max_tokens * factor,
            ..self
        }
    }

    /// The part of this budget for `node`, if it covers the subtree of `subtree_root`. Each node
    /// takes its share, and its children divide the remainder in proportion to their impurity.
    pub fn allocate(self, state: &TreeState, subtree_root: NodeId, node: NodeId) -> TokenBudget {
        let path = node.iter_from_root();
        let descendants = path.filter(|&id| id != subtree_root && id.is_in_subtree(subtree_root));
        let compute_inherited_share = |id: NodeId| {
            let parent = id.get_parent()?;
            let [no, yes] = parent
                .get_children()
                .map(|child| compute_total_impurity(state, child));
            let sibling_share = compute_total_impurity(state, id) / (no + yes).max(f64::EPSILON);
            Some((1.0 - compute_node_share(state, parent)) * sibling_share)
        };
        let inherited_share: f64 = descendants.filter_map(compute_inherited_share).product();
        TokenBudget {
            max_overrun: if node == subtree_root {
                self.max_overrun
            } else {
                1.0
            },
            ..self.scale_by(inherited_share * compute_node_share(state, node))
        }
    }
}

/// The Gini impurity of `node`, weighted by its share of all cases.
pub fn compute_total_impurity(state: &TreeState, node: NodeId) -> f64 {
    let estimate = &state[node].estimate;
    estimate.share * compute_gini(&estimate.probs)
}

/// The share of a subtree's budget for its root. It falls with the effective number of classes,
/// because each class needs a split.
pub fn compute_node_share(state: &TreeState, node: NodeId) -> f64 {
    let class_share = 1.0 - compute_gini(&state[node].estimate.probs);
    match node.get_depth() + 1 >= state.get_options().depth {
        true => 1.0,
        false => (NODE_BUDGET_SCALE * class_share).min(MAX_NODE_BUDGET_SHARE),
    }
}

/// A token is about four ASCII characters, or two bytes of other text.
fn estimate_token_count(text: &[u8]) -> f64 {
    let ascii_count = text.iter().filter(|byte| byte.is_ascii()).count();
    ascii_count as f64 / 4.0 + (text.len() - ascii_count) as f64 / 2.0
}

pub fn estimate_text_tokens(text: &str) -> f64 {
    estimate_token_count(text.as_bytes()) + TEXT_OVERHEAD_TOKENS
}

/// The rows of one text feature that have been answered for each question, and the cost so far.
pub struct AnswerLedger {
    pub spent_tokens: f64,
    caches_prefixes: bool,
    answered_rows: BTreeMap<String, HashSet<RowIndex>>,
    /// The answers that are not yet in the session's state.
    new_answers: BTreeMap<String, BTreeMap<RowIndex, Option<f64>>>,
}

impl AnswerLedger {
    pub fn new(state: &TreeState, feature: &str, client: &LlmClient) -> AnswerLedger {
        // The scores of an encoder are recorded under keys that start with a bracket.
        let answered_rows = state
            .collect_model_answers()
            .into_iter()
            .filter(|((name, question), _)| name == feature && !question.starts_with('['))
            .map(|((_, question), scores)| (question, scores.into_keys().collect()));
        AnswerLedger {
            spent_tokens: 0.0,
            caches_prefixes: client.get_capabilities().caches_prompt_prefixes,
            answered_rows: answered_rows.collect(),
            new_answers: BTreeMap::new(),
        }
    }

    pub fn is_answered(&self, question: &str, row: RowIndex) -> bool {
        let rows = self.answered_rows.get(question);
        rows.is_some_and(|rows| rows.contains(&row))
    }

    /// The tokens that `questions` cost for `row`. A prefix cache keeps the text, and also the start
    /// that a question shares with an earlier one.
    pub fn estimate_cost(&self, questions: &[&str], row: RowIndex, text: &str) -> f64 {
        let mut earlier_questions: Vec<&str> =
            self.answered_rows.keys().map(String::as_str).collect();
        earlier_questions
            .retain(|question| self.caches_prefixes && self.is_answered(question, row));
        let mut cost = 0.0;
        for &question in questions
            .iter()
            .filter(|question| !self.is_answered(question, row))
        {
            let prefix_lengths = earlier_questions.iter().map(|earlier| {
                let byte_pairs = earlier.bytes().zip(question.bytes());
                byte_pairs.take_while(|(a, b)| a == b).count()
            });
            let cached_length = prefix_lengths.max();
            cost += cached_length.map_or(estimate_text_tokens(text), |_| 0.0)
                + estimate_token_count(&question.as_bytes()[cached_length.unwrap_or(0)..])
                + QUESTION_OVERHEAD_TOKENS;
            earlier_questions.extend(self.caches_prefixes.then_some(question));
        }
        cost
    }

    pub fn record_answers(&mut self, question: &str, answers: &RowAnswers, texts: &[String]) {
        // Sorted, so that the floating-point total does not depend on the hash order.
        let sorted_answers = BTreeMap::from_iter(answers.clone());
        for &row in sorted_answers.keys() {
            self.spent_tokens += self.estimate_cost(&[question], row, &texts[row as usize]);
        }
        let answered_rows = self.answered_rows.entry(question.into()).or_default();
        answered_rows.extend(answers.keys());
        let new_answers = self.new_answers.entry(question.into()).or_default();
        new_answers.extend(sorted_answers);
    }

    /// The events that record the answers obtained since the last call.
    pub fn take_events(&mut self, feature: &str) -> Vec<TreeEvent> {
        let new_answers = std::mem::take(&mut self.new_answers).into_iter();
        new_answers
            .map(|(question, scores)| TreeEvent::Answered {
                feature: feature.into(),
                question,
                scores: scores.into_iter().collect(),
            })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prefix_cache_charges_for_a_text_and_a_shared_question_start_once() {
        let text = "x".repeat(80);
        let estimate_cost = |caches_prefixes| {
            let ledger = AnswerLedger {
                spent_tokens: 0.0,
                caches_prefixes,
                answered_rows: BTreeMap::new(),
                new_answers: BTreeMap::new(),
            };
            ledger.estimate_cost(&["Is this red?", "Is this old?"], 0, &text)
        };
        // The text is 20 + 12 tokens, and a question 3 + 3, of which 2 are shared.
        assert_eq!([estimate_cost(true), estimate_cost(false)], [42.0, 76.0]);
    }
}

//! Distinguishes the answers that a model gave from those that were estimated.

use std::sync::Arc;

use super::{NodeId, QuestionAnswers, SplitTest, TreeState};
use crate::data::RowIndex;

impl TreeState {
    /// An answer replaces an estimate.
    pub(super) fn record_answers(
        &mut self,
        key: (String, String),
        scores: Vec<(RowIndex, Option<f64>)>,
    ) {
        if let Some(rows) = Arc::make_mut(&mut self.estimated_rows).get_mut(&key) {
            scores.iter().for_each(|(row, _)| _ = rows.remove(row));
        }
        let answers = Arc::make_mut(&mut self.answers);
        answers.entry(key).or_default().extend(scores);
    }

    /// An estimate is stored as a score of 0 or 1, and never replaces an answer.
    pub(super) fn record_estimated_answers(
        &mut self,
        key: (String, String),
        [no_rows, yes_rows]: [Vec<RowIndex>; 2],
    ) {
        let estimated_rows = Arc::make_mut(&mut self.estimated_rows)
            .entry(key.clone())
            .or_default();
        let scores = Arc::make_mut(&mut self.answers).entry(key).or_default();
        for (rows, score) in [(no_rows, 0.0), (yes_rows, 1.0)] {
            for row in rows {
                if estimated_rows.contains(&row) || !scores.contains_key(&row) {
                    estimated_rows.insert(row);
                    scores.insert(row, Some(score));
                }
            }
        }
    }

    /// Returns `answers` without those that this state records as estimates.
    pub fn exclude_estimated_answers(&self, mut answers: QuestionAnswers) -> QuestionAnswers {
        for (key, rows) in &*self.estimated_rows {
            if let Some(scores) = answers.get_mut(key) {
                scores.retain(|row, _| !rows.contains(row));
            }
        }
        answers
    }

    /// The recorded answers, without the estimates.
    pub fn collect_model_answers(&self) -> QuestionAnswers {
        self.exclude_estimated_answers(self.get_answers().clone())
    }

    /// The prefix of a count at `node`: a tilde if it is an estimate.
    pub fn get_count_marker(&self, node: NodeId) -> &'static str {
        if self.has_estimated_counts(node) {
            "~"
        } else {
            ""
        }
    }

    /// A sentence for each question that was put to a sample.
    pub fn describe_samples(&self) -> impl Iterator<Item = String> {
        self.iter_nodes().filter_map(|(id, node)| {
            let description = node
                .get_test()?
                .get_answer_classifier()?
                .describe_sample()?;
            Some(format!("Node {id}: {description}"))
        })
    }

    /// Whether the row and label counts of `node` depend on estimated answers.
    pub fn has_estimated_counts(&self, node: NodeId) -> bool {
        let mut ancestors = node.iter_from_root().filter(|&id| id != node);
        ancestors.any(|id| self[id].get_test().is_some_and(SplitTest::is_sampled))
    }
}

//! Scores questions without labels, using the model's direct classification of each text as a
//! pseudo-label.

use super::{
    cases::{ContingencyTable, WeightedCase, score_split, shuffle_rows},
    question_search::{QuestionCandidate, QuestionSearch},
    successive_halving::{build_direct_question, sort_candidates},
};
use crate::{
    data::RowIndex,
    learn::{
        hyperparameters::{
            HALVING_BUDGET_SHARE, MIN_PSEUDO_LABEL_GAIN, PSEUDO_LABEL_LOG_ODDS_STD,
            PSEUDO_LABEL_ROWS,
        },
        stats::probs::{compute_mean_and_std, logit, to_probs},
    },
    llm,
    tree::{Belief, Criterion, ElicitationMode, FeatureEffect, Side, SplitTest, TreeEvent, argmax},
};

impl QuestionSearch<'_> {
    /// The rows of `rows` that have a text, in evaluation order.
    fn order_text_rows(&self, rows: &[RowIndex]) -> Vec<RowIndex> {
        let rows = rows
            .iter()
            .copied()
            .filter(|&row| !self.texts[row as usize].is_empty());
        let mut rows = shuffle_rows(rows, self.get_state().get_options().seed);
        rows.sort_by_cached_key(|&row| self.rank_long_text(row));
        rows
    }

    /// A sample of the node's rows, with class probabilities from the model's answers to the direct
    /// questions. It is empty if the budget allows no sample.
    pub fn generate_pseudo_labels(&self) -> llm::Result<Vec<WeightedCase>> {
        let (branch, task) = (self.context.branch, self.get_state().get_task());
        let questions: Vec<String> = (0..task.classes.len())
            .map(|class| build_direct_question(task, class))
            .collect();
        let questions: Vec<&str> = questions.iter().map(String::as_str).collect();
        let mut node_rows = self.order_text_rows(&branch.data.rows);
        // Rows that an ancestor's search answered cost nothing.
        node_rows.sort_by_cached_key(|&row| !self.ledger.borrow().is_answered(questions[0], row));
        let sample_size = self.select_sample_size(&questions, &node_rows, HALVING_BUDGET_SHARE);
        node_rows.truncate(sample_size.unwrap_or(0).min(PSEUDO_LABEL_ROWS));
        let mut reference_rows = self.order_text_rows(&branch.teacher.rows);
        reference_rows.retain(|&row| {
            let ledger = self.ledger.borrow();
            node_rows.contains(&row)
                || questions
                    .iter()
                    .all(|question| ledger.is_answered(question, row))
        });
        let class_count = task.classes.len();
        let mut weights =
            vec![task.get_class_priors().unwrap_or(vec![1.0; class_count]); node_rows.len()];
        for (class, question) in questions.into_iter().enumerate() {
            // Standardise against the answered rows of the whole table, which cancels the model's bias
            // toward yes or no.
            let reference_logits: Vec<f64> = self
                .answer_rows(question, &reference_rows)?
                .into_iter()
                .flatten()
                .map(logit)
                .collect();
            let (mean, std_dev) = compute_mean_and_std(&reference_logits);
            for (weights, answer) in weights
                .iter_mut()
                .zip(self.answer_rows(question, &node_rows)?)
            {
                let z_score = answer.map_or(0.0, |p| (logit(p) - mean) / std_dev.max(1e-3));
                weights[class] *= (PSEUDO_LABEL_LOG_ODDS_STD * z_score.clamp(-3.0, 3.0)
                    / std::f64::consts::SQRT_2)
                    .exp();
            }
        }
        let case = |(row, weights): (RowIndex, Vec<f64>)| WeightedCase {
            row,
            class: argmax(weights.iter().copied()),
            class_weights: to_probs(weights),
        };
        Ok(node_rows.into_iter().zip(weights).map(case).collect())
    }

    /// The direct questions that divide the pseudo-labelled cases, best first. If all are vetoed,
    /// the model writes another.
    pub fn rank_direct_questions(&self) -> llm::Result<Vec<QuestionCandidate>> {
        let mut questions = self.list_direct_questions();
        if questions.is_empty() && self.budget.is_first_search() {
            let revision = self.revise_question(None, &mut Default::default())?;
            questions.extend(revision.map(|revision| revision.question));
        }
        let evaluate = |question: &String| self.evaluate_candidate(question, "", usize::MAX);
        let mut candidates = questions
            .iter()
            .map(evaluate)
            .collect::<llm::Result<Vec<_>>>()?;
        candidates.retain(|candidate| {
            candidate.has_enough_rows_per_side()
                && score_split(&candidate.contingency, Criterion::Gini) > MIN_PSEUDO_LABEL_GAIN
        });
        sort_candidates(&mut candidates);
        Ok(candidates)
    }

    /// A belief event with the log shift of each class on each side of each of `splits`.
    pub fn build_belief_event<'t>(
        &self,
        splits: impl IntoIterator<Item = (&'t SplitTest, &'t ContingencyTable)>,
    ) -> TreeEvent {
        let mut effects = vec![];
        for (test, contingency) in splits {
            let node_probs = to_probs(
                contingency[0]
                    .iter()
                    .zip(&contingency[1])
                    .map(|(no, yes)| no + yes),
            );
            for side in Side::BOTH {
                let side_probs = to_probs(
                    contingency[side as usize]
                        .iter()
                        .map(|weight| weight + 1e-3),
                );
                let shifts = side_probs
                    .iter()
                    .zip(&node_probs)
                    .map(|(side, node)| (side / node.max(1e-6)).ln());
                effects.push((
                    test.format_label(side, self.get_state().get_task()),
                    shifts.collect(),
                ));
            }
        }
        let belief = Belief {
            feature: self.feature.into(),
            effect: FeatureEffect::Categories(effects),
            model: self.evaluator.client.get_name().into(),
            mode: ElicitationMode::Probe,
            reason: String::new(),
            irrelevant: false,
            reference: Default::default(),
        };
        TreeEvent::Believed {
            node: self.context.branch.node,
            beliefs: vec![belief],
        }
    }
}

//! The score that a question must reach, and the sampling error of its own.

use super::{
    cases::{
        WeightedCase, build_contingency, compute_chi_squared, compute_max_score, score_split,
        sum_class_weights, take_reweighted,
    },
    features::allows_free_tests,
    question_search::{QuestionCandidate, QuestionSearch},
    ridge::RidgeFit,
};
use crate::{
    learn::{
        hyperparameters::{
            MAX_SAMPLE_ROWS, MIN_CASES_FOR_QUESTION, MIN_ROWS_PER_SIDE, QUESTION_GAIN_FACTOR,
            QUESTION_MIN_GAIN,
        },
        method::{MethodSettings, QuestionOptimizer},
        stats::probs::{compute_mean_and_std, to_probs},
    },
    llm::Embedding,
    tree::{Criterion, Side, SplitTest, TestKind, compute_gini},
};

impl QuestionSearch<'_> {
    /// The score that a question must exceed to beat all `competitors`.
    pub fn compute_min_score(&self, competitors: &[SplitTest]) -> f64 {
        let score_competitor = |test: &SplitTest| {
            let sides = self.context.route_cases(test, &self.cases);
            let score = score_split(
                &build_contingency(&self.cases, &sides),
                self.get_criterion(),
            );
            match test.get_kind() {
                TestKind::Question => score,
                TestKind::Similar => {
                    QUESTION_GAIN_FACTOR
                        * self
                            .cross_validate_embeddings(&sides)
                            .map_or(score, |limit| score.min(limit))
                }
                _ => QUESTION_GAIN_FACTOR * score,
            }
        };
        competitors
            .iter()
            .map(score_competitor)
            .fold(self.compute_model_penalty(), f64::max)
    }

    /// The leave-one-out score of a fit to the embeddings that divides the classes as `sides` does.
    /// A `similar` test selects its phrases on the cases, so its own score is too high.
    fn cross_validate_embeddings(&self, sides: &[Side]) -> Option<f64> {
        let [no, yes] = build_contingency(&self.cases, sides);
        let cases = take_reweighted(&self.cases, MAX_SAMPLE_ROWS);
        let embeddings: Option<Vec<&Embedding>> = cases
            .iter()
            .map(|case| self.embeddings.get(&case.row))
            .collect();
        let get_yes_rate =
            |case: &WeightedCase| yes[case.class] / (no[case.class] + yes[case.class]);
        let fit = RidgeFit::new(
            &embeddings?,
            &cases.iter().map(get_yes_rate).collect::<Vec<_>>(),
        );
        let threshold = fit.find_threshold(
            sides[..cases.len()]
                .iter()
                .filter(|side| **side == Side::Yes)
                .count(),
        );
        let predictions = fit.held_out_predictions.iter();
        let sides: Vec<Side> = predictions
            .map(|&score| Side::from_bool(score > threshold))
            .collect();
        Some(score_split(
            &build_contingency(&cases, &sides),
            self.get_criterion(),
        ))
    }

    /// The minimum gain of a question where a test that needs no model could take its node.
    fn compute_model_penalty(&self) -> f64 {
        let (branch, state) = (self.context.branch, self.get_state());
        let has_alternatives = MethodSettings::from_state(state).question_optimizer
            == QuestionOptimizer::SuccessiveHalving
            && allows_free_tests(state)
            && branch.teacher.label_count >= MIN_CASES_FOR_QUESTION;
        let root_impurity = compute_gini(&branch.teacher.fitted_probs.compute_mean_probs());
        f64::from(has_alternatives) * QUESTION_MIN_GAIN * root_impurity
            / branch.data.stats.estimate.share
    }

    /// The score of a question that identifies one class without error.
    pub fn compute_perfect_score(&self) -> f64 {
        compute_max_score(&sum_class_weights(&self.cases), self.get_criterion())
    }

    /// The standard error of the score of `candidate`, as an estimate of its score on all cases.
    pub fn compute_score_error(&self, candidate: &QuestionCandidate) -> f64 {
        let node_probs = to_probs(sum_class_weights(&self.cases));
        let side_probs = candidate.contingency.clone().map(to_probs);
        // The Gini gain is the mean decrease in the cases' Brier loss.
        let compute_loss =
            |probs: &[f64], class: usize| 2.0 - 2.0 * probs[class] - compute_gini(probs);
        let decreases: Vec<f64> = self
            .cases
            .iter()
            .zip(&candidate.sides)
            .map(|(case, &side)| {
                compute_loss(&node_probs, case.class)
                    - compute_loss(&side_probs[side as usize], case.class)
            })
            .collect();
        let sample_size = decreases.len() as f64;
        let unsampled_share = 1.0 - sample_size / self.cases.len() as f64;
        let gini_error =
            compute_mean_and_std(&decreases).1 * (unsampled_share / sample_size).sqrt();
        gini_error * candidate.score
            / score_split(&candidate.contingency, Criterion::Gini).max(1e-9)
    }
}

impl QuestionCandidate {
    pub fn has_enough_rows_per_side(&self) -> bool {
        let count_rows = |side| self.sides.iter().filter(|&&other| other == side).count();
        Side::BOTH
            .into_iter()
            .all(|side| count_rows(side) >= MIN_ROWS_PER_SIDE)
    }

    pub fn compute_chi_squared(&self) -> f64 {
        compute_chi_squared(&self.contingency, self.sides.len())
    }
}

//! The guided question search, by successive halving within a token budget: many questions are
//! evaluated on few rows, and the best on more.

use super::{
    cases::sum_class_weights,
    question_generation::DraftHistory,
    question_search::{QuestionCandidate, QuestionSearch},
};
use crate::{
    learn::hyperparameters::{
        DRAFT_TOKENS, GUIDED_STEPS, HALVING_BUDGET_SHARE, HALVING_Z_SCORE, MAX_SAMPLE_ROWS,
        MAX_SEED_QUESTIONS, MAX_SURVIVORS, MIN_QUESTION_CHI_SQUARED, MIN_ROWS_PER_SIDE,
        MIN_SAMPLE_ROWS, MIN_SAMPLED_CHI_SQUARED, NEAR_PERFECT_SCORE_SHARE, REVISION_BUDGET_SHARE,
        SCREENING_BUDGET_SHARE, SCREENING_ROWS, SCREENING_ROWS_PER_CLASS,
    },
    llm,
    task::{ClassId, Task},
    tree::SplitTest,
};

/// The question that asks directly whether a case is in `class`.
pub fn build_direct_question(task: &Task, class: ClassId) -> String {
    let phrase = task.classes[class].phrase.as_str();
    let (prefix, rest) = match phrase.split_once(' ') {
        Some(("is", rest)) => ("Is", rest),
        _ => ("Would you say", phrase),
    };
    format!("{prefix} this {} {rest}?", task.case)
}

/// Puts the highest score first, among those that were evaluated on the most rows.
pub fn sort_candidates(candidates: &mut [QuestionCandidate]) {
    candidates.sort_by(|a, b| {
        b.sides
            .len()
            .cmp(&a.sides.len())
            .then(b.score.total_cmp(&a.score))
    });
}

impl QuestionSearch<'_> {
    fn count_cases(&self, class: ClassId) -> usize {
        self.cases.iter().filter(|case| case.class == class).count()
    }

    /// The allowed direct questions for the most frequent classes at the node.
    pub fn list_direct_questions(&self) -> Vec<String> {
        let class_totals = sum_class_weights(&self.cases);
        let mut classes: Vec<ClassId> = (0..class_totals.len()).collect();
        classes.retain(|&class| self.count_cases(class) >= MIN_ROWS_PER_SIDE);
        classes.sort_by(|&a, &b| class_totals[b].total_cmp(&class_totals[a]));
        let questions = classes
            .into_iter()
            .map(|class| build_direct_question(self.get_state().get_task(), class));
        questions
            .filter(|question| self.is_question_allowed(question))
            .take(MAX_SEED_QUESTIONS)
            .collect()
    }

    /// The questions that beat chance, best first; empty unless the best also beats `competitors`.
    pub fn run_successive_halving(
        &self,
        competitors: &[SplitTest],
    ) -> llm::Result<Vec<QuestionCandidate>> {
        let classes = 0..self.get_state().get_task().classes.len();
        let majority_count = classes.map(|class| self.count_cases(class)).max();
        let minority_count = self.cases.len() - majority_count.unwrap_or(0);
        let min_score = self.compute_min_score(competitors);
        if minority_count < MIN_ROWS_PER_SIDE || min_score >= self.compute_perfect_score() {
            return Ok(vec![]);
        }
        // A question that leads another kind of test needs rows to confirm that, more than a revision.
        let near_perfect_score = NEAR_PERFECT_SCORE_SHARE * self.compute_perfect_score();
        let has_free_competitor = competitors.iter().any(|test| test.get_question().is_none());
        let sufficient_score = match has_free_competitor {
            true => near_perfect_score.min(min_score),
            false => near_perfect_score,
        };
        let mut candidates = self.generate_candidates(sufficient_score)?;
        self.halve_candidates(&mut candidates, min_score)?;
        // The budget limits the evidence, and with no other test the alternative is no split at all.
        let min_chi_squared = |candidate: &QuestionCandidate| {
            let is_only_option = competitors.is_empty() && self.budget.is_first_search();
            match is_only_option && candidate.sides.len() < self.cases.len() {
                true => MIN_SAMPLED_CHI_SQUARED,
                false => MIN_QUESTION_CHI_SQUARED,
            }
        };
        let is_significant = |candidate: &QuestionCandidate| {
            candidate.compute_chi_squared() > min_chi_squared(candidate)
        };
        let has_winner = candidates.first().is_some_and(|best| {
            is_significant(best)
                && (competitors.is_empty()
                    || best.score - self.compute_score_error(best) > min_score)
        });
        candidates.retain(|candidate| {
            has_winner && is_significant(candidate) && candidate.has_enough_rows_per_side()
        });
        Ok(candidates
            .into_iter()
            .skip_while(|candidate| candidate.score <= min_score)
            .collect())
    }

    /// Evaluates the direct questions, and then one revision at each step, on the same few rows,
    /// until one exceeds `sufficient_score`.
    fn generate_candidates(&self, sufficient_score: f64) -> llm::Result<Vec<QuestionCandidate>> {
        let (direct_questions, rows) = (self.list_direct_questions(), self.list_case_rows());
        let questions: Vec<&str> = direct_questions.iter().map(String::as_str).collect();
        let max_row_count = SCREENING_ROWS.max(SCREENING_ROWS_PER_CLASS * questions.len());
        let Some(row_count) = self.select_sample_size(&questions, &rows, SCREENING_BUDGET_SHARE)
        else {
            return Ok(vec![]);
        };
        let rows = &rows[..row_count.min(max_row_count)];
        let mut candidates = vec![];
        for question in questions {
            if candidates.is_empty() {
                // The first pass over the texts is slow, so report an early result.
                self.evaluate_candidate(question, "", MIN_SAMPLE_ROWS)?;
            }
            candidates.push(self.evaluate_candidate(question, "", rows.len())?);
        }
        let mut history = DraftHistory::default();
        history.questions = direct_questions;
        for _ in 0..self.get_state().get_options().steps.unwrap_or(GUIDED_STEPS) {
            sort_candidates(&mut candidates);
            let best = candidates
                .first()
                .filter(|best| best.compute_chi_squared() > MIN_QUESTION_CHI_SQUARED);
            let has_tokens = self.ledger.borrow().spent_tokens + DRAFT_TOKENS
                < REVISION_BUDGET_SHARE * self.budget.max_tokens;
            if self.context.progress.is_stop_requested()
                || !has_tokens
                || best.is_some_and(|best| best.score > sufficient_score)
            {
                break;
            }
            if let Some(revision) = self.revise_question(best, &mut history)?
                && let Some(row_count) = self.select_sample_size(&[&revision.question], rows, 1.0)
            {
                candidates.push(self.evaluate_candidate(
                    &revision.question,
                    &revision.critique,
                    row_count,
                )?);
            }
        }
        sort_candidates(&mut candidates);
        Ok(candidates)
    }

    /// Doubles the rows of the candidates that could still win, and drops one at each round.
    fn halve_candidates(
        &self,
        candidates: &mut [QuestionCandidate],
        min_score: f64,
    ) -> llm::Result<()> {
        let rows = self.list_case_rows();
        for max_survivors in (2..=MAX_SURVIVORS).rev().chain(std::iter::repeat(1)) {
            let Some(best) = candidates.first() else {
                break;
            };
            let (row_count, score_to_beat) = (best.sides.len(), best.score.max(min_score));
            let could_win = |candidate: &&QuestionCandidate| {
                candidate.sides.len() == row_count
                    && candidate.score > 0.0
                    && candidate.score + HALVING_Z_SCORE * self.compute_score_error(candidate)
                        >= score_to_beat
            };
            let survivors = candidates.iter().take(max_survivors).take_while(could_win);
            let questions: Vec<String> = survivors
                .map(|candidate| candidate.question.clone())
                .collect();
            let next_rows = &rows[..rows.len().min(2 * row_count)];
            let next_count = match self.encoder {
                // The winner will be put to every row, so these answers cost nothing more.
                None if questions.len() == 1 => next_rows.len(),
                _ => {
                    let questions: Vec<&str> = questions.iter().map(String::as_str).collect();
                    self.count_affordable_rows(&questions, next_rows, HALVING_BUDGET_SHARE)
                        .min(MAX_SAMPLE_ROWS)
                }
            };
            if questions.is_empty()
                || self.context.progress.is_stop_requested()
                || (next_count <= row_count && max_survivors == 1)
            {
                break;
            }
            for (candidate, question) in candidates.iter_mut().zip(&questions) {
                *candidate = self.evaluate_candidate(question, "", next_count.max(row_count))?;
            }
            sort_candidates(candidates);
        }
        Ok(())
    }
}

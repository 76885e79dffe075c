//! The shared context of a question search on one text feature at one node.

use std::{cell::RefCell, collections::HashMap};

use serde_json::{Value, json};

use super::{
    cases::{
        ContingencyTable, WeightedCase, build_contingency, collect_labelled_cases, fit_cutoff,
        score_split, take_reweighted,
    },
    progress::{SearchContext, group_by_correctness, is_same_test},
    token_budget::{AnswerLedger, TokenBudget, estimate_text_tokens},
};
use crate::{
    data::RowIndex,
    learn::{
        hyperparameters::{MAX_SAMPLE_ROWS, MAX_TEXT_BUDGET_SHARE, MIN_SAMPLE_ROWS},
        method::{MethodSettings, QuestionOptimizer},
    },
    llm::{self, Embedding, RowQuote, TextEncoder},
    questions::{QuestionEvaluator, quote_cell},
    task::ClassId,
    tree::{Author, Criterion, Predicate, Side, Split, SplitTest, TreeState},
    util::job_handle::JobNotification,
};

pub struct QuestionSearch<'a> {
    pub context: SearchContext<'a>,
    pub evaluator: &'a QuestionEvaluator<'a>,
    pub feature: &'a str,
    pub texts: &'a [String],
    /// In evaluation order.
    pub cases: Vec<WeightedCase>,
    pub budget: TokenBudget,
    pub ledger: RefCell<AnswerLedger>,
    /// `None` if a question must be put to every row.
    pub encoder: Option<&'a TextEncoder>,
    /// Of each row at the node, if there is an encoder.
    pub embeddings: HashMap<RowIndex, Embedding>,
}

/// A question with its results on a prefix of the cases.
#[derive(Clone)]
pub struct QuestionCandidate {
    pub question: String,
    pub test: SplitTest,
    /// The side of each evaluated case.
    pub sides: Vec<Side>,
    pub contingency: ContingencyTable,
    pub score: f64,
}

impl<'a> QuestionSearch<'a> {
    pub fn new(
        context: SearchContext<'a>,
        evaluator: &'a QuestionEvaluator<'a>,
        (feature, texts): (&'a str, &'a [String]),
        budget: TokenBudget,
    ) -> llm::Result<QuestionSearch<'a>> {
        let (branch, client) = (context.branch, evaluator.client);
        let is_budgeted = MethodSettings::from_state(branch.state).question_optimizer
            == QuestionOptimizer::SuccessiveHalving;
        let encoder = client.get_encoder().filter(|_| is_budgeted);
        let mut embeddings = HashMap::new();
        if let Some(encoder) = encoder {
            let rows = &branch.data.rows;
            let node_texts: Vec<&String> = rows.iter().map(|&row| &texts[row as usize]).collect();
            embeddings.extend(
                rows.iter()
                    .copied()
                    .zip(encoder.embed_texts(&node_texts, context.handle)?),
            );
        }
        let mut search = QuestionSearch {
            context,
            evaluator,
            feature,
            texts,
            cases: vec![],
            budget,
            ledger: AnswerLedger::new(branch.state, feature, client).into(),
            encoder: encoder.map(|encoder| &**encoder),
            embeddings,
        };
        let mut cases = collect_labelled_cases(branch, |row| !texts[row as usize].is_empty());
        cases.sort_by_cached_key(|case| search.rank_long_text(case.row).filter(|_| is_budgeted));
        search.cases = cases;
        Ok(search)
    }

    /// A sort key that puts the texts that would take much of the budget last, shortest first.
    pub fn rank_long_text(&self, row: RowIndex) -> Option<usize> {
        let text = &self.texts[row as usize];
        let max_tokens = MAX_TEXT_BUDGET_SHARE * self.budget.max_tokens;
        let is_long = self.budget.is_first_search() && estimate_text_tokens(text) > max_tokens;
        is_long.then_some(text.len())
    }

    pub fn list_case_rows(&self) -> Vec<RowIndex> {
        self.cases.iter().map(|case| case.row).collect()
    }

    /// The length of the longest prefix of `rows` for which `questions` can be answered before
    /// `budget_share` of the budget is spent.
    pub fn count_affordable_rows(
        &self,
        questions: &[&str],
        rows: &[RowIndex],
        budget_share: f64,
    ) -> usize {
        let ledger = self.ledger.borrow();
        let mut remaining = (budget_share * self.budget.max_tokens - ledger.spent_tokens).max(0.0);
        let is_affordable = |row: &&RowIndex| {
            remaining -= ledger.estimate_cost(questions, **row, &self.texts[**row as usize]);
            remaining >= 0.0
        };
        rows.iter().take_while(is_affordable).count()
    }

    /// Like [`Self::count_affordable_rows`], within the limits on the size of a sample. `None` if
    /// the smallest sample is not affordable.
    pub fn select_sample_size(
        &self,
        questions: &[&str],
        rows: &[RowIndex],
        budget_share: f64,
    ) -> Option<usize> {
        let rows = &rows[..rows.len().min(MAX_SAMPLE_ROWS)];
        let min_count = MIN_SAMPLE_ROWS.min(rows.len());
        let is_feasible =
            self.count_affordable_rows(questions, &rows[..min_count], self.budget.max_overrun)
                == min_count;
        if !is_feasible && self.budget.is_first_search() {
            self.context.handle.notify(JobNotification::Waiting(format!(
                "node {}: the texts are too long to try a question quickly; refine tries one anyway",
                self.context.branch.node
            )));
        }
        is_feasible.then(|| {
            self.count_affordable_rows(questions, rows, budget_share)
                .max(min_count)
        })
    }

    pub fn get_state(&self) -> &TreeState {
        self.context.branch.state
    }

    pub fn get_criterion(&self) -> Criterion {
        self.get_state().get_options().criterion
    }

    pub fn build_test(&self, question: &str, cutoff: f64, missing: Side) -> SplitTest {
        let predicate = Predicate::Question {
            question: question.into(),
            cutoff,
            model: self.evaluator.format_id(),
            reads_whole_text: self.evaluator.reads_whole_text,
            classifier: None,
        };
        SplitTest {
            feature: self.feature.into(),
            predicate,
            missing,
        }
    }

    /// Whether `question` is neither vetoed nor already on the path to the node.
    pub fn is_question_allowed(&self, question: &str) -> bool {
        let (node, test) = (
            self.context.branch.node,
            self.build_test(question, 0.5, Side::No),
        );
        let is_repeat = self
            .get_state()
            .get_path_conditions(node)
            .iter()
            .any(|condition| is_same_test(&condition.test, &test));
        !is_repeat && self.get_state().is_test_allowed(node, &test)
    }

    pub fn answer_rows(&self, question: &str, rows: &[RowIndex]) -> llm::Result<Vec<Option<f64>>> {
        let answers = self
            .evaluator
            .collect_answers(self.feature, self.texts, question, rows)?;
        self.ledger
            .borrow_mut()
            .record_answers(question, &answers, self.texts);
        Ok(rows.iter().map(|row| *answers.get(row)?).collect())
    }

    /// Evaluates `question` on the first `case_count` cases, fits its cut-off and records the
    /// attempt.
    pub fn evaluate_candidate(
        &self,
        question: &str,
        critique: &str,
        case_count: usize,
    ) -> llm::Result<QuestionCandidate> {
        let cases = take_reweighted(&self.cases, case_count);
        let answers = self.answer_rows(
            question,
            &cases.iter().map(|case| case.row).collect::<Vec<_>>(),
        )?;
        let cutoff = MethodSettings::from_state(self.get_state())
            .fixed_cutoff
            .unwrap_or_else(|| fit_cutoff(&cases, &answers, self.get_criterion()));
        let yes_count = answers
            .iter()
            .flatten()
            .filter(|answer| **answer > cutoff)
            .count();
        let missing = Side::from_bool(2 * yes_count > answers.iter().flatten().count());
        let sides: Vec<Side> = answers
            .iter()
            .map(|answer| answer.map_or(missing, |p| Side::from_bool(p > cutoff)))
            .collect();
        let (test, contingency) = (
            self.build_test(question, cutoff, missing),
            build_contingency(&cases, &sides),
        );
        let split = Split {
            test: test.clone(),
            by: self.get_author(),
            reason: String::new(),
        };
        self.context.record_attempt(split, critique, &cases, &sides);
        Ok(QuestionCandidate {
            question: question.into(),
            score: score_split(&contingency, self.get_criterion()),
            test,
            sides,
            contingency,
        })
    }

    pub fn get_author(&self) -> Author {
        Author::Model(self.evaluator.client.get_name().into())
    }

    /// For each side, up to `max_count` correctly routed and `max_count` misrouted texts. Each
    /// group is limited to half of `max_bytes`.
    pub fn collect_examples(
        &self,
        candidate: &QuestionCandidate,
        target_class: ClassId,
        max_count: usize,
        max_bytes: usize,
    ) -> [SideExamples; 2] {
        group_by_correctness(&self.cases, &candidate.sides, target_class).map(|groups| {
            let [correct, misrouted] = groups.map(|group| {
                let quotes = group
                    .iter()
                    .take(max_count)
                    .map(|case| quote_cell(case.row, self.feature, self.texts, 400));
                let take_within_budget = |used_bytes: &mut usize, quote: RowQuote| {
                    *used_bytes += quote.text.len();
                    (*used_bytes <= max_bytes / 2).then_some(quote)
                };
                quotes.scan(0, take_within_budget).collect()
            });
            SideExamples { correct, misrouted }
        })
    }
}

/// Example texts on one side of a question.
pub struct SideExamples {
    correct: Vec<RowQuote>,
    misrouted: Vec<RowQuote>,
}

impl SideExamples {
    pub fn to_json(&self) -> Value {
        let texts = |quotes: &[RowQuote]| {
            quotes
                .iter()
                .map(|quote| quote.text.clone())
                .collect::<Vec<_>>()
        };
        json!({ "right": texts(&self.correct), "wrong": texts(&self.misrouted) })
    }

    pub fn collect_quotes(&self) -> Vec<RowQuote> {
        [&self.correct[..], &self.misrouted].concat()
    }
}

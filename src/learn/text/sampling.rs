//! Routes every row at a node through a question that the model answered for a sample.

use super::{
    cases::shuffle_rows,
    imputation::{EmbeddedRow, ImputedAnswers, impute_answers},
    question_search::QuestionSearch,
};
use crate::{
    data::RowIndex,
    learn::{hyperparameters::MAX_SAMPLE_ROWS, stats::probs::logit},
    llm,
    tree::{Predicate, SplitTest, TreeEvent},
};

impl QuestionSearch<'_> {
    /// The node's rows that have a text, as `[answered, unanswered]` for `question`.
    pub fn partition_by_answered(&self, question: &str) -> [Vec<RowIndex>; 2] {
        let rows = self.context.branch.data.rows.iter().copied();
        let rows = rows.filter(|&row| !self.texts[row as usize].is_empty());
        let ledger = self.ledger.borrow();
        shuffle_rows(rows, self.get_state().get_options().seed)
            .into_iter()
            .partition::<Vec<_>, _>(|&row| ledger.is_answered(question, row))
            .into()
    }

    /// `None` without an encoder, or if `test` has no usable answer.
    pub fn impute_unanswered_rows(&self, test: &SplitTest) -> llm::Result<Option<ImputedAnswers>> {
        let (
            Some(encoder),
            Predicate::Question {
                question, cutoff, ..
            },
        ) = (self.encoder, &test.predicate)
        else {
            return Ok(None);
        };
        let [answered_rows, unanswered_rows] = self.partition_by_answered(question);
        let to_embedded_row = |row: RowIndex| EmbeddedRow {
            row,
            label: self.context.branch.teacher.get_label(row),
            embedding: &self.embeddings[&row],
        };
        let answers = answered_rows
            .iter()
            .zip(self.answer_rows(question, &answered_rows)?);
        let (answered, margins): (Vec<_>, Vec<_>) = answers
            .filter_map(|(&row, answer)| {
                Some((to_embedded_row(row), logit(answer?) - logit(*cutoff)))
            })
            .take(MAX_SAMPLE_ROWS)
            .unzip();
        let unanswered: Vec<_> = unanswered_rows.into_iter().map(to_embedded_row).collect();
        Ok((!answered.is_empty())
            .then(|| impute_answers(encoder.get_name(), &answered, &margins, &unanswered)))
    }

    /// Spends the rest of the budget on the rows of which the classifier is unsure, or on all
    /// remaining rows if they are few. Without a classifier, every row is answered.
    pub fn answer_unsure_rows(&self, test: &SplitTest, question: &str) -> llm::Result<()> {
        let [answered_rows, unanswered_rows] = self.partition_by_answered(question);
        let count_affordable = |rows| self.count_affordable_rows(&[question], rows, 1.0);
        let is_few = unanswered_rows.len() <= answered_rows.len()
            && count_affordable(&unanswered_rows) == unanswered_rows.len();
        match self.impute_unanswered_rows(test)?.filter(|_| !is_few) {
            Some(ImputedAnswers {
                mut unsure_rows, ..
            }) => {
                unsure_rows.truncate(self.count_affordable_rows(&[question], &unsure_rows, 1.0));
                self.answer_rows(question, &unsure_rows)?
            }
            None => self.answer_rows(question, &unanswered_rows)?,
        };
        Ok(())
    }

    /// Stores the classifier in `test`, and returns the event that routes the unanswered rows.
    pub fn attach_classifier(&self, test: &mut SplitTest) -> llm::Result<Option<TreeEvent>> {
        let (
            Some(imputed),
            Predicate::Question {
                question,
                classifier,
                ..
            },
        ) = (self.impute_unanswered_rows(test)?, &mut test.predicate)
        else {
            return Ok(None);
        };
        let event = (imputed.classifier.estimated_rows > 0).then(|| TreeEvent::AnswersEstimated {
            feature: self.feature.into(),
            question: question.clone(),
            rows: imputed.rows,
        });
        *classifier = Some(Box::new(imputed.classifier));
        Ok(event)
    }
}

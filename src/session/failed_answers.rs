//! Excludes the non-answers that version 0.1.0 journalled for rows whose model call had failed.
//!
//! In the journal they are identical to "cannot say"; only the call log distinguishes them.

use std::collections::HashMap;

use super::journal::Journal;
use crate::{data::RowIndex, tree::QuestionAnswers};

/// Returns `answers` without the empty ones whose latest call in `journal` was a transient failure.
pub(super) fn exclude_failed_answers(
    answers: &QuestionAnswers,
    journal: &Journal,
) -> QuestionAnswers {
    let mut answers = answers.clone();
    let exchanges = || journal.calls.iter().map(|call| &call.exchange);
    if !exchanges().any(|exchange| exchange.reply.is_transient_failure()) {
        return answers;
    }
    for ((feature, question), scores) in &mut answers {
        let latest_call_failed: HashMap<RowIndex, bool> = exchanges()
            .filter(|exchange| exchange.prompt.contains_text(question))
            .flat_map(|exchange| {
                let has_failed = exchange.reply.is_transient_failure();
                let rows = exchange.prompt.get_quoted_rows(feature);
                rows.map(move |row| (row, has_failed))
            })
            .collect();
        scores.retain(|row, score| score.is_some() || latest_call_failed.get(row) != Some(&true));
    }
    answers
}

//! An error in a formula, with its position.

use crate::util::text::truncate_with_ellipsis;

/// The most characters that an excerpt shows on each side of the position.
const MAX_CONTEXT_CHARS: usize = 30;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("at character {position} of `{excerpt}`, {problem}")]
pub struct FormulaError {
    /// 1-based.
    pub position: usize,
    /// The text around the position, which "▸" marks.
    excerpt: String,
    problem: String,
}

impl FormulaError {
    /// `offset` is a byte offset in `text`.
    pub(in crate::task) fn new(
        text: &str,
        offset: usize,
        problem: impl Into<String>,
    ) -> FormulaError {
        let (before, after) = text.split_at(offset);
        let char_count = before.chars().count();
        let skipped_count = char_count.saturating_sub(MAX_CONTEXT_CHARS);
        let ellipsis = if skipped_count > 0 { "…" } else { "" };
        let before: String = before.chars().skip(skipped_count).collect();
        let after = truncate_with_ellipsis(after, MAX_CONTEXT_CHARS);
        FormulaError {
            position: char_count + 1,
            excerpt: format!("{ellipsis}{before}▸{after}"),
            problem: problem.into(),
        }
    }
}

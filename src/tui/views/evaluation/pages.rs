//! The pages of the metrics screen, and the lines of those that hold tables.

use ratatui::text::Line;

use crate::{
    metrics::{self, ComparatorScores, CrossValidation, Metrics, TextTable},
    tui::{Theme, ViewContext},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Page {
    Scores,
    Segments,
    Curves,
    NetBenefit,
    Stability,
}

/// The scores of one set of rows.
#[derive(Clone, Copy)]
pub struct Scores<'a> {
    pub metrics: &'a Metrics,
    pub comparators: &'a ComparatorScores,
    /// `None` for the held-out rows.
    pub validation: Option<&'a CrossValidation>,
}

pub fn build_table_lines(table: &TextTable, width: usize, theme: &Theme) -> Vec<Line<'static>> {
    let (header, rows) = table.format_lines(width, |cell| theme.sanitize_text(cell));
    let mut lines = theme.wrap_text(&table.title, width, theme.base.bold());
    lines.extend(
        header
            .into_iter()
            .map(|line| Line::styled(line, theme.muted)),
    );
    lines.extend(rows.into_iter().map(Line::from));
    lines
}

impl Page {
    pub const ALL: [Page; 5] = [
        Page::Scores,
        Page::Segments,
        Page::Curves,
        Page::NetBenefit,
        Page::Stability,
    ];

    pub fn get_name(self, cx: ViewContext) -> &'static str {
        match self {
            Page::Scores => "Scores",
            Page::Segments if cx.get_state().get_active_rule_set().is_some() => "Rules",
            Page::Segments => "Leaves",
            Page::Curves => "ROC and reliability",
            Page::NetBenefit => "Decision curve",
            Page::Stability => "Stability",
        }
    }

    /// The page's tables and notes. A plot is not among them.
    pub fn build_lines(self, scores: Scores, width: usize, cx: ViewContext) -> Vec<Line<'static>> {
        let (state, theme, metrics) = (cx.get_state(), cx.theme, scores.metrics);
        let task = state.get_task();
        let (mut tables, notes): (Vec<TextTable>, Vec<String>) = match (self, scores.validation) {
            (Page::Scores, validation) => {
                let policy = state.get_policy().format_description(task);
                let notes = validation.iter().flat_map(|validation| &validation.notes);
                let tables = vec![
                    metrics::tabulate_comparators(metrics, scores.comparators),
                    metrics::tabulate_scores(&[("Espalier", metrics)], task),
                ];
                let policy_note = format!("Decisions follow {policy}.");
                (tables, notes.cloned().chain([policy_note]).collect())
            }
            (Page::Segments, validation) => {
                let tables = vec![
                    metrics::tabulate_leaves(metrics, state),
                    metrics::tabulate_rules(metrics, state),
                    metrics::tabulate_confusion(metrics, task),
                ];
                let note = validation.map(|_| CrossValidation::SEGMENT_NOTE.into());
                (tables, Vec::from_iter(note))
            }
            (Page::Stability, Some(validation)) => {
                let note = "A similar test divides the same rows in nearly the same way, at any depth. A test that few folds find may be an accident of these rows.";
                let note = if validation.splits.is_empty() {
                    "The tree has no test."
                } else {
                    note
                };
                (
                    vec![metrics::tabulate_splits(validation)],
                    vec![note.into()],
                )
            }
            (Page::NetBenefit, _) => (vec![metrics::tabulate_decision_curve(metrics)], vec![]),
            (Page::Curves | Page::Stability, _) => (vec![], vec![]),
        };
        tables.retain(|table| !table.rows.is_empty());
        let mut blocks: Vec<_> = (tables.iter())
            .map(|table| build_table_lines(table, width, theme))
            .collect();
        let notes = theme.wrap_text(&notes.join(" "), width, theme.muted);
        // The notes must be visible without scrolling, and only the comparison is always short.
        let index = usize::from(self == Page::Scores && blocks.len() > 1);
        blocks.insert(index, notes);
        blocks.retain(|block| !block.is_empty());
        blocks.join(&Line::default())
    }
}

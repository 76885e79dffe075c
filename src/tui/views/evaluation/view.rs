//! Selects the rows and the page of the metrics screen, and lays the page out.

use std::cell::Cell;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::{
    layout::{
        Constraint::{Fill, Length},
        Layout, Rect,
    },
    text::Span,
};

use super::{
    dialogs,
    pages::{Page, Scores},
    plots,
};
use crate::{
    controller::{CrossValidationStatus, EvaluationRows, find_current_holdout_evaluation},
    metrics::Answerer,
    tui::{
        Action, Canvas, ClickTarget, Effect, KeyHint, View, ViewContext,
        canvas::{slice_row, slice_rows},
        text::get_spinner_frame,
        view::move_cursor,
    },
};

#[derive(Default)]
pub struct EvaluationView {
    /// An index into [`Page::ALL`].
    page_index: usize,
    /// Whether to show the held-out scores, if they are open.
    prefers_holdout: bool,
    scroll_offset: usize,
    /// The number of lines that did not fit in the last render.
    overflow_line_count: Cell<usize>,
}

fn find_holdout_scores<'a>(cx: ViewContext<'a>) -> Option<Scores<'a>> {
    let evaluation = find_current_holdout_evaluation(cx.get_controller().get_session())?;
    Some(Scores {
        metrics: &evaluation.metrics,
        comparators: &evaluation.comparators,
        validation: None,
    })
}

impl EvaluationView {
    /// The scores to show, or the text that replaces them.
    fn select_scores<'a>(&self, cx: ViewContext<'a>) -> Result<Scores<'a>, String> {
        let allows_holdout = self.prefers_holdout && Page::ALL[self.page_index] != Page::Stability;
        if let Some(scores) = find_holdout_scores(cx).filter(|_| allows_holdout) {
            return Ok(scores);
        }
        match cx.get_controller().get_cross_validation() {
            CrossValidationStatus::Ready(validation) => Ok(Scores {
                metrics: &validation.metrics,
                comparators: &validation.comparators,
                validation: Some(validation),
            }),
            CrossValidationStatus::Unavailable(cause) => Err(format!("Not scored: {cause}.")),
            _ => Err(format!(
                "{} cross-validating",
                get_spinner_frame(cx.tick_count)
            )),
        }
    }

    fn render_tabs(&self, canvas: &mut Canvas, mut area: Rect, cx: ViewContext) {
        for (index, page) in Page::ALL.into_iter().enumerate() {
            let tab = match index == self.page_index {
                true => Span::styled(format!("[{}]", page.get_name(cx)), cx.theme.accent),
                false => Span::styled(format!(" {} ", page.get_name(cx)), cx.theme.muted),
            };
            let [tab_area, rest] = area.layout(&Layout::horizontal([
                Length(tab.width() as u16 + 1),
                Fill(1),
            ]));
            canvas.render_line(tab_area, tab);
            let key = KeyCode::Char(char::from(b'1' + index as u8));
            canvas.click_regions.push((tab_area, ClickTarget::Key(key)));
            area = rest;
        }
    }

    fn render_page(&self, canvas: &mut Canvas, area: Rect, scores: Scores, cx: ViewContext) {
        let page = Page::ALL[self.page_index];
        let split_area = |right| area.layout::<2>(&Layout::horizontal([Fill(1), right]).spacing(3));
        let text_area = match page {
            Page::Curves => {
                let [roc_area, reliability_area] = split_area(Fill(1));
                plots::render_roc(canvas, roc_area, scores.metrics);
                return plots::render_reliability(canvas, reliability_area, scores.metrics);
            }
            Page::NetBenefit => {
                let [plot_area, table_area] = split_area(Length(30));
                plots::render_decision_curve(canvas, plot_area, scores.metrics);
                table_area
            }
            _ => area,
        };
        let mut lines = page.build_lines(scores, text_area.width.into(), cx);
        let overflow_line_count = lines.len().saturating_sub(text_area.height.into());
        self.overflow_line_count.set(overflow_line_count);
        canvas.render_lines(
            text_area,
            lines.split_off(self.scroll_offset.min(overflow_line_count)),
        );
    }
}

fn format_title(scores: Scores) -> String {
    let is_weighted = !scores.metrics.confusion_weights.is_empty();
    let rows = format!(
        "{} {}rows",
        scores.metrics.labelled,
        if is_weighted { "weighted " } else { "" }
    );
    match scores.validation {
        Some(validation) => format!("Cross-validated: {} folds, {rows}", validation.fold_count),
        None => match scores.metrics.answered_by {
            Some(answerer) => format!(
                "Held out: {rows}, answered by {}",
                answerer.get_description()
            ),
            None => format!("Held out: {rows}"),
        },
    }
}

impl View for EvaluationView {
    fn handle_key(&mut self, key: KeyEvent, cx: ViewContext) -> Vec<Effect> {
        let (page_count, has_holdout) = (Page::ALL.len(), find_holdout_scores(cx).is_some());
        let page_index = match key.code {
            KeyCode::Right | KeyCode::Tab => self.page_index + 1,
            KeyCode::Left | KeyCode::BackTab => self.page_index + page_count - 1,
            KeyCode::Char(digit @ '1'..='5') => digit as usize - '1' as usize,
            KeyCode::Char('h') => {
                // A score by the fast route can be replaced by the model's.
                let is_fast = find_holdout_scores(cx)
                    .is_some_and(|scores| scores.metrics.answered_by == Some(Answerer::Classifier));
                let has_holdout = has_holdout && !(is_fast && self.prefers_holdout);
                self.prefers_holdout = !(has_holdout && self.prefers_holdout);
                return Vec::from_iter((!has_holdout).then(|| dialogs::open_holdout_dialog(cx)));
            }
            KeyCode::Char('g') => {
                let rows = match has_holdout && self.prefers_holdout {
                    true => EvaluationRows::HeldOut,
                    false => EvaluationRows::CrossValidated,
                };
                return vec![dialogs::open_group_menu(rows, cx)];
            }
            KeyCode::Char('f') => return vec![dialogs::open_fold_count_dialog()],
            KeyCode::Char('d') => return vec![Effect::DispatchAction(Action::Drift)],
            KeyCode::Char('c') => return vec![Effect::DispatchAction(Action::Policy)],
            code => {
                move_cursor(
                    &mut self.scroll_offset,
                    self.overflow_line_count.get() + 1,
                    code,
                );
                return vec![];
            }
        };
        (self.page_index, self.scroll_offset) = (page_index % page_count, 0);
        vec![]
    }

    fn render(&self, canvas: &mut Canvas, area: Rect, cx: ViewContext) {
        let scores = self.select_scores(cx);
        let title = (scores.as_ref().copied()).map_or("Cross-validation".into(), format_title);
        let inner = canvas.render_pane(area, &title, true);
        self.render_tabs(canvas, slice_row(inner, 0), cx);
        let page_area = slice_rows(inner, 2, usize::MAX);
        self.overflow_line_count.set(0);
        match scores {
            Ok(scores) => self.render_page(canvas, page_area, scores, cx),
            Err(text) => drop(canvas.render_paragraph(page_area, &text, cx.theme.base)),
        }
        if self.scroll_offset < self.overflow_line_count.get() {
            canvas.render_caption(area, "↓ more");
        }
    }

    fn get_key_hints(&self) -> Vec<KeyHint> {
        vec![
            ("← →", "page"),
            ("h", "held out"),
            ("g", "by group"),
            ("c", "costs"),
            ("f", "folds"),
            ("d", "drift"),
            ("esc", "back"),
        ]
    }

    fn is_full_screen(&self) -> bool {
        true
    }
}

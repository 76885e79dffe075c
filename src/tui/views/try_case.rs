//! Traces one case through the tree or the rules. The answers come from the user or from a data
//! row.

use std::collections::BTreeSet;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::{
    layout::{Constraint::Fill, Layout, Rect},
    text::{Line, Span},
};

use super::case_trace::{CaseTrace, trace_case};
use crate::{
    data::RowIndex,
    tree::{RuleSet, Side, SplitTest, select_display_class},
    tui::{
        Canvas, ClickTarget, Effect, KeyHint, View, ViewContext,
        label_layout::{LabelLayout, indent_lines},
        panes::{self, TreeViewModel},
        view::move_cursor,
        widgets::InputDialog,
    },
    util::text::format_percent,
};

/// The rows that are kept for the question or the decision.
const RESULT_HEIGHT: usize = 10;

/// The possible answers to `test`, where `None` is a missing value.
fn list_answers(test: &SplitTest) -> &'static [Option<Side>] {
    let answers = &[Some(Side::No), Some(Side::Yes), None];
    &answers[..if test.can_be_unknown() { 3 } else { 2 }]
}

#[derive(Default)]
pub struct TryCaseView {
    /// The user's answers from the root down. `None` is a missing value.
    answers: Vec<Option<Side>>,
    row: Option<RowIndex>,
    cursor: usize,
}

impl TryCaseView {
    pub fn from_row(row: RowIndex) -> TryCaseView {
        TryCaseView {
            row: Some(row),
            ..TryCaseView::default()
        }
    }

    fn render_question(
        &self,
        canvas: &mut Canvas,
        area: Rect,
        trace: &CaseTrace,
        test: &SplitTest,
        cx: ViewContext,
    ) {
        let (theme, state, answers) = (cx.theme, cx.get_state(), list_answers(test));
        let question = format!("Which is true of this {}?", state.get_task().case);
        let list_area = canvas.render_paragraph(area, &question, theme.base.bold());
        let layout = LabelLayout {
            width: area.width.into(),
            last_line_width: area.width.into(),
            max_lines: usize::from(list_area.height / 2).max(1),
        };
        canvas.render_multiline_list(list_area, answers.len(), self.cursor, true, |index| {
            let lines = match answers[index] {
                Some(side) => {
                    let label = state.build_branch_label(trace.node, test, side);
                    theme.build_label_lines(&label, layout, theme.base, [])
                }
                None => vec![Line::raw("not known")],
            };
            (lines, ClickTarget::Item(index))
        });
    }

    fn render_decision(&self, canvas: &mut Canvas, area: Rect, trace: &CaseTrace, cx: ViewContext) {
        let (theme, state) = (cx.theme, cx.get_state());
        let classes = &state.get_task().classes;
        let (probs, decision, basis) = match state.get_active_rule_set() {
            Some(rule_set) => {
                let (mask, costs) = (
                    trace.compute_rule_mask(),
                    rule_set.compute_costs(state.get_policy()),
                );
                let prediction = rule_set.predict_from_mask(mask, &costs);
                let basis = format!(
                    "rules met: {} of {}",
                    mask.count_ones(),
                    rule_set.rules.len()
                );
                (prediction.probs, prediction.decision, basis)
            }
            None => {
                let leaf = &state[trace.node];
                let basis = match (&leaf.probs_override, leaf.estimate.count_labels()) {
                    (Some(_), _) => "set by hand".into(),
                    (_, 0) => "an unchecked estimate".into(),
                    (_, label_count) => format!("labels behind it: {label_count}"),
                };
                (
                    state.compute_probs(trace.node),
                    state.compute_decisions()[&trace.node],
                    basis,
                )
            }
        };
        let heading = format!("Decision: {}", classes[decision].label);
        let area = canvas.render_paragraph(area, &heading, theme.get_class_style(decision).bold());
        let class = select_display_class(&probs);
        let mut text = format!(
            "{} {} ({basis}).",
            classes[class].label,
            format_percent(probs[class])
        );
        if let Some((row, dataset)) = self.row.zip(cx.get_controller().get_dataset().ok())
            && let Some(label) = state.get_row_label(dataset, row)
        {
            text += &format!("\nIts label is {}.", classes[label].label);
        }
        canvas.render_paragraph(area, &text, theme.base);
    }
}

/// Lists the rules, each marked as met, not met or still to be asked.
fn render_rule_results(
    canvas: &mut Canvas,
    area: Rect,
    rule_set: &RuleSet,
    trace: &CaseTrace,
    cx: ViewContext,
) {
    let (theme, task) = (cx.theme, cx.get_state().get_task());
    let inner = canvas.render_pane(area, "Rules", false);
    let baseline = format!("Start from {}.", task.format_probabilities(&rule_set.base));
    let list_area = canvas.render_paragraph(inner, &baseline, theme.muted);
    let first_met_index = trace.rule_results.iter().position(|is_met| *is_met);
    let cursor = match trace.pending_test {
        Some(_) => trace.rule_results.len(),
        None => first_met_index.unwrap_or(0),
    };
    canvas.render_multiline_list(list_area, rule_set.rules.len(), cursor, false, |index| {
        let (marker, style) = match trace.rule_results.get(index) {
            Some(true) => ("✓ ", theme.accent),
            Some(false) => ("x ", theme.muted),
            None => ("? ", theme.base),
        };
        let text = format!(
            "r{} {}",
            index + 1,
            rule_set.rules[index].format_sentence(task)
        );
        let lines = theme.wrap_text(&text, usize::from(inner.width).saturating_sub(2), style);
        (
            indent_lines(lines, Span::raw(marker)),
            ClickTarget::Item(index),
        )
    });
    canvas.render_caption(area, "✓ met   x not met");
}

fn build_row_number_dialog(cx: ViewContext) -> Result<InputDialog, String> {
    let row_count = cx
        .get_controller()
        .get_dataset()
        .map_err(|error| error.to_string())?
        .table
        .row_count;
    let on_submit = move |text: &str, _, cx: ViewContext| {
        let row = text
            .parse::<RowIndex>()
            .ok()
            .filter(|row| (1..=row_count).contains(&(*row as usize)))
            .ok_or(format!("type a number from 1 to {row_count}"))?;
        match cx
            .get_controller()
            .get_dataset()
            .is_ok_and(|dataset| dataset.working_rows.binary_search(&(row - 1)).is_ok())
        {
            true => Ok(vec![
                Effect::CloseView,
                Effect::CloseView,
                Effect::push_view(TryCaseView::from_row(row - 1)),
            ]),
            false => Err(format!(
                "row {row} is held out, and stays sealed; try another"
            )),
        }
    };
    Ok(InputDialog::new(
        "Try a row",
        format!("Which row, from 1 to {row_count}?"),
        on_submit,
    ))
}

impl View for TryCaseView {
    fn handle_key(&mut self, key: KeyEvent, cx: ViewContext) -> Vec<Effect> {
        let pending_test = trace_case(cx, self.row, &self.answers).pending_test;
        let choices = pending_test.map_or(&[][..], list_answers);
        match key.code {
            KeyCode::Char('r') => {
                return vec![
                    build_row_number_dialog(cx).map_or_else(Effect::ShowError, Effect::push_view),
                ];
            }
            KeyCode::Enter => match choices.get(std::mem::take(&mut self.cursor)) {
                Some(answer) => self.answers.push(*answer),
                None => *self = TryCaseView::default(),
            },
            KeyCode::Backspace | KeyCode::Left | KeyCode::Char('h') => {
                self.answers.pop();
                self.cursor = 0;
            }
            code => _ = move_cursor(&mut self.cursor, choices.len(), code),
        }
        vec![]
    }

    fn render(&self, canvas: &mut Canvas, area: Rect, cx: ViewContext) {
        let trace = trace_case(cx, self.row, &self.answers);
        let (theme, state) = (cx.theme, cx.get_state());
        let [predictor_area, form_area] = area.layout(&Layout::horizontal([Fill(11), Fill(9)]));
        match state.get_active_rule_set() {
            Some(rule_set) => render_rule_results(canvas, predictor_area, rule_set, &trace, cx),
            None => {
                let mut view_model = TreeViewModel::from_state(state, trace.node);
                view_model.highlight_path = true;
                panes::render_outline(canvas, predictor_area, &view_model, &BTreeSet::new(), false);
            }
        }
        canvas.click_regions.clear();
        let mut remaining_area = canvas.render_pane(
            form_area,
            &self
                .row
                .map_or("Try a case".into(), |row| format!("Row {}", row + 1)),
            true,
        );
        let width = remaining_area.width.into();
        let mut lines: Vec<_> = trace
            .lines
            .iter()
            .flat_map(|line| theme.wrap_text(line, width, theme.base))
            .collect();
        lines.extend((!lines.is_empty()).then(Line::default));
        // The earliest lines give way, so that the question or the decision stays visible.
        let line_limit = usize::from(remaining_area.height).saturating_sub(RESULT_HEIGHT);
        lines.drain(..lines.len().saturating_sub(line_limit));
        remaining_area = canvas.render_lines(remaining_area, lines);
        match trace.pending_test {
            Some(test) => self.render_question(canvas, remaining_area, &trace, test, cx),
            None => self.render_decision(canvas, remaining_area, &trace, cx),
        }
    }

    fn get_key_hints(&self) -> Vec<KeyHint> {
        vec![
            ("↑↓", "move"),
            ("enter", "answer, or start again"),
            ("←", "step back"),
            ("r", "try a row"),
            ("esc", "back"),
        ]
    }

    fn is_full_screen(&self) -> bool {
        true
    }

    fn get_cursor_mut(&mut self) -> Option<&mut usize> {
        Some(&mut self.cursor)
    }
}

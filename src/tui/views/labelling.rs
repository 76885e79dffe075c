//! Interactive labelling: shows the most informative row, and takes its class from one key press.

use std::collections::BTreeSet;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::{
    layout::{
        Constraint::{Fill, Length},
        Layout, Rect,
    },
    text::{Line, Span},
};

use crate::{
    controller::Command,
    task::FeatureRole,
    tree::NodeId,
    tui::{
        Action, Canvas, ClickTarget, Effect, KeyHint, View, ViewContext,
        panes::{self, TreeViewModel},
        text::get_spinner_frame,
        view::move_cursor,
    },
};

#[derive(Default)]
pub struct LabellingView {
    /// The highlighted class, for tasks with more classes than there are digits.
    cursor: usize,
    scroll_offset: usize,
}

impl View for LabellingView {
    fn handle_key(&mut self, key: KeyEvent, cx: ViewContext) -> Vec<Effect> {
        let (row, class_count) = (
            cx.get_controller().get_suggested_row(),
            cx.get_state().get_task().classes.len(),
        );
        let class = match key.code {
            KeyCode::Char(digit @ '1'..='9') => digit as usize - '1' as usize,
            KeyCode::Enter => self.cursor,
            KeyCode::Char('s' | ' ') => return vec![Effect::RunCommand(Command::SuggestRow(row))],
            KeyCode::Char('u') => {
                return vec![
                    Effect::DispatchAction(Action::Undo),
                    Effect::RunCommand(Command::SuggestRow(None)),
                ];
            }
            code @ (KeyCode::PageUp | KeyCode::PageDown) => {
                move_cursor(
                    &mut self.scroll_offset,
                    cx.get_state().get_task().features.len(),
                    code,
                );
                return vec![];
            }
            code => {
                move_cursor(&mut self.cursor, class_count, code);
                return vec![];
            }
        };
        // Ignore the key while no row is displayed, so that it cannot label the next one.
        row.filter(|_| class < class_count)
            .map(|row| Effect::RunCommand(Command::LabelRow(row, Some(class))))
            .into_iter()
            .collect()
    }

    fn render(&self, canvas: &mut Canvas, area: Rect, cx: ViewContext) {
        let (theme, controller, state, task) = (
            cx.theme,
            cx.get_controller(),
            cx.get_state(),
            cx.get_state().get_task(),
        );
        let [left, right] = area.layout(&Layout::horizontal([Fill(1), Fill(1)]));
        let [tree_area, score_area] = right.layout(&Layout::vertical([Fill(1), Length(5)]));
        // The row's leaf is not highlighted, because that would bias the label.
        panes::render_outline(
            canvas,
            tree_area,
            &TreeViewModel::from_state(state, NodeId::ROOT),
            &BTreeSet::new(),
            false,
        );
        panes::render_score(canvas, score_area, controller);
        canvas.click_regions.clear();
        let [row_area, class_list_area] = left.layout(&Layout::vertical([
            Fill(1),
            Length(task.classes.len().min(9) as u16 + 2),
        ]));
        let inner = canvas.render_pane(
            class_list_area,
            &format!(
                "This {}… ({} labelled here)",
                task.case,
                state.get_manual_labels().len()
            ),
            true,
        );
        canvas.render_list(inner, task.classes.len(), self.cursor, true, |index| {
            let digit = if index < 9 {
                format!("{} ", index + 1)
            } else {
                "  ".into()
            };
            (
                Line::from(vec![
                    Span::styled(digit, theme.accent),
                    Span::styled(
                        task.classes[index].phrase.as_str(),
                        theme.get_class_style(index),
                    ),
                ]),
                ClickTarget::Item(index),
            )
        });
        let Some(row) = controller.get_suggested_row() else {
            let inner = canvas.render_pane(row_area, "Case", false);
            let text = if controller.is_running() {
                format!("{} finding the next case", get_spinner_frame(cx.tick_count))
            } else {
                "Every working row is labelled or skipped.".into()
            };
            canvas.render_paragraph(inner, &text, theme.muted);
            return;
        };
        let mut remaining_area = canvas.render_pane(row_area, &format!("Row {}", row + 1), false);
        let name_width = usize::from(remaining_area.width) / 2;
        for feature in task
            .features
            .iter()
            .filter(|feature| matches!(feature.role, FeatureRole::Used | FeatureRole::Identifier))
            .skip(self.scroll_offset)
        {
            if remaining_area.is_empty() {
                return canvas.render_caption(row_area, "PgDn for more");
            }
            let value = controller
                .format_cell(row, Some(&feature.name))
                .unwrap_or("not known".into());
            let name = Span::styled(
                theme.fit_feature_name(
                    &feature.name,
                    cx.get_state().get_task(),
                    name_width.saturating_sub(1),
                ) + " ",
                theme.muted,
            );
            remaining_area = match value.len() > name_width {
                true => canvas.render_lines(
                    remaining_area,
                    [name.into()]
                        .into_iter()
                        .chain(theme.wrap_text(&value, remaining_area.width.into(), theme.base))
                        .collect(),
                ),
                false => canvas.render_lines(
                    remaining_area,
                    vec![Line::from(vec![name, Span::raw(value)])],
                ),
            };
        }
    }

    fn get_key_hints(&self) -> Vec<KeyHint> {
        vec![
            ("1-9", "give its class"),
            ("s", "skip"),
            ("u", "undo"),
            ("esc", "done"),
        ]
    }

    fn is_full_screen(&self) -> bool {
        true
    }

    fn get_cursor_mut(&mut self) -> Option<&mut usize> {
        Some(&mut self.cursor)
    }
}

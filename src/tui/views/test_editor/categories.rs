//! The editor that assigns categories to the two sides of a test.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::{
    layout::Rect,
    text::{Line, Span},
};

use super::preview::{SplitPreview, format_estimate_spans};
use crate::{
    tree::{NodeEstimate, Predicate, select_display_class},
    tui::{
        Action, Canvas, ClickTarget, Effect, KeyHint, View, ViewContext,
        canvas::{clamp_dialog_width, slice_rows},
        view::move_cursor,
    },
    util::text::abbreviate_among,
};

pub struct CategoryEditor {
    preview: SplitPreview,
    category_estimates: Vec<(String, NodeEstimate)>,
    cursor: usize,
}

impl CategoryEditor {
    pub(super) fn new(
        preview: SplitPreview,
        category_estimates: Vec<(String, NodeEstimate)>,
    ) -> CategoryEditor {
        CategoryEditor {
            preview,
            category_estimates,
            cursor: 0,
        }
    }

    fn is_on_yes_side(&self, category: &String) -> bool {
        matches!(&self.preview.get_test().predicate, Predicate::Category { yes, .. } if yes.contains(category))
    }
}

impl View for CategoryEditor {
    fn handle_key(&mut self, key: KeyEvent, cx: ViewContext) -> Vec<Effect> {
        let sides_nonempty = [true, false].map(|side| {
            self.category_estimates
                .iter()
                .any(|(name, _)| self.is_on_yes_side(name) == side)
        });
        match (key.code, self.category_estimates.get(self.cursor)) {
            (KeyCode::Enter, _) if sides_nonempty == [true; 2] => {
                return self.preview.apply_split(cx);
            }
            (KeyCode::Enter, _) => {
                return vec![Effect::ShowError(
                    "each side needs at least one category".into(),
                )];
            }
            (
                KeyCode::Char(' ' | 'h' | 'l') | KeyCode::Left | KeyCode::Right,
                Some((category, _)),
            ) => {
                let was_yes = self.is_on_yes_side(category);
                self.preview.update_test(cx, |test| {
                    if let Predicate::Category { yes, no } = &mut test.predicate {
                        let (from, to) = if was_yes { (yes, no) } else { (no, yes) };
                        from.retain(|other| other != category);
                        to.push(category.clone());
                    }
                });
            }
            (KeyCode::Char('o'), _) => {
                return vec![
                    Effect::CloseView,
                    Effect::DispatchAction(Action::OrderCategories),
                ];
            }
            (KeyCode::Char('m'), _) => self.preview.toggle_missing_side(cx),
            (code, _) => _ = move_cursor(&mut self.cursor, self.category_estimates.len(), code),
        }
        vec![]
    }

    fn render(&self, canvas: &mut Canvas, area: Rect, cx: ViewContext) {
        let (theme, width) = (cx.theme, clamp_dialog_width(area, 90));
        let summary = self.preview.format_summary(cx, width);
        let names = || {
            self.category_estimates
                .iter()
                .map(|(name, _)| name.as_str())
        };
        let name_width = width.saturating_sub(32);
        let inner = canvas.render_dialog(
            area,
            &format!("Groups of {}", self.preview.get_test().feature),
            width,
            self.category_estimates.len() + summary.len() + 1,
        );
        let remaining_area = canvas.render_lines(inner, summary);
        let class = select_display_class(&cx.get_state().compute_probs(self.preview.node));
        canvas.render_list(
            slice_rows(remaining_area, 1, usize::MAX),
            self.category_estimates.len(),
            self.cursor,
            true,
            |index| {
                let (name, estimate) = &self.category_estimates[index];
                let side = match self.is_on_yes_side(name) {
                    true => Span::styled("● yes ", theme.accent),
                    false => Span::styled("○ no  ", theme.muted),
                };
                let mut spans = vec![
                    side,
                    Span::raw(
                        theme
                            .fit_to_width(&abbreviate_among(name, names(), name_width), name_width)
                            + " ",
                    ),
                ];
                spans.extend(format_estimate_spans(theme, estimate, class));
                (Line::from(spans), ClickTarget::Item(index))
            },
        );
    }

    fn get_key_hints(&self) -> Vec<KeyHint> {
        vec![
            ("space", "other side"),
            ("m", "swap where unknowns go"),
            ("o", "order"),
            ("enter", "apply"),
            ("esc", "cancel"),
        ]
    }

    fn get_cursor_mut(&mut self) -> Option<&mut usize> {
        Some(&mut self.cursor)
    }
}

//! The editor for the order of a feature's categories.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::{
    layout::Rect,
    text::{Line, Span},
};

use crate::{
    controller::TreeEdit,
    task::{Feature, FeatureKind},
    tui::{
        Canvas, ClickTarget, Effect, EffectsResult, KeyHint, View, ViewContext,
        canvas::{clamp_dialog_width, slice_rows},
        view::move_cursor,
        widgets::{Menu, MenuItem},
    },
};

struct CategoryOrderEditor {
    feature: String,
    categories: Vec<String>,
    cursor: usize,
    /// Whether the category at the cursor moves with it.
    is_dragging: bool,
}

/// Lists the categorical features, with the selected node's first.
pub fn open_category_order_menu(cx: ViewContext) -> EffectsResult {
    let state = cx.get_state();
    let selected_test = state[cx.selected_node].get_test();
    let mut features: Vec<&Feature> = state
        .get_task()
        .iter_used_features()
        .map(|(_, feature)| feature)
        .collect();
    features.sort_by_key(|feature| selected_test.is_none_or(|test| test.feature != feature.name));
    let build_item = |feature: &Feature| {
        let FeatureKind::Category {
            categories,
            ordered,
        } = feature.kind.clone()
        else {
            return None;
        };
        let (name, detail) = (
            feature.name.clone(),
            categories.join(if ordered { " < " } else { ", " }),
        );
        Some(MenuItem::new(&feature.name, detail, move |_| {
            vec![Effect::push_view(CategoryOrderEditor {
                feature: name.clone(),
                categories: categories.clone(),
                cursor: 0,
                is_dragging: false,
            })]
        }))
    };
    let items: Vec<MenuItem> = features.into_iter().filter_map(build_item).collect();
    match items.is_empty() {
        true => Err("this task has no feature with categories".into()),
        false => Ok(vec![Effect::push_view(Menu::new(
            "Order the categories of",
            items,
        ))]),
    }
}

impl CategoryOrderEditor {
    fn apply_order(&self, order: Option<Vec<String>>) -> Vec<Effect> {
        vec![
            Effect::apply_edit(TreeEdit::SetCategoryOrder(self.feature.clone(), order)),
            Effect::CloseView,
        ]
    }
}

impl View for CategoryOrderEditor {
    fn handle_key(&mut self, key: KeyEvent, _: ViewContext) -> Vec<Effect> {
        match key.code {
            KeyCode::Enter => return self.apply_order(Some(self.categories.clone())),
            KeyCode::Char('x') => return self.apply_order(None),
            KeyCode::Char(' ') => self.is_dragging = !self.is_dragging,
            KeyCode::Char('r') => self.categories.reverse(),
            code => {
                let previous_cursor = self.cursor;
                move_cursor(&mut self.cursor, self.categories.len(), code);
                if self.is_dragging && self.cursor != previous_cursor {
                    let category = self.categories.remove(previous_cursor);
                    self.categories.insert(self.cursor, category);
                }
            }
        }
        vec![]
    }

    fn render(&self, canvas: &mut Canvas, area: Rect, cx: ViewContext) {
        let (theme, width) = (cx.theme, clamp_dialog_width(area, 60));
        let title = format!("Order of {}", self.feature);
        let inner = canvas.render_dialog(area, &title, width, self.categories.len() + 2);
        let hint = Line::styled(
            "Lowest first. New splits keep neighbours together.",
            theme.muted,
        );
        let list_area = slice_rows(canvas.render_lines(inner, vec![hint]), 1, usize::MAX);
        canvas.render_list(
            list_area,
            self.categories.len(),
            self.cursor,
            true,
            |index| {
                let marker = if self.is_dragging && index == self.cursor {
                    "↑↓"
                } else {
                    ""
                };
                let spans = vec![
                    Span::styled(format!("{:>3} {marker:<3}", index + 1), theme.muted),
                    Span::raw(theme.fit_to_width(&self.categories[index], width.saturating_sub(7))),
                ];
                (Line::from(spans), ClickTarget::Item(index))
            },
        );
    }

    fn get_key_hints(&self) -> Vec<KeyHint> {
        vec![
            (
                "space",
                if self.is_dragging {
                    "put down"
                } else {
                    "pick up"
                },
            ),
            ("r", "reverse"),
            ("x", "no order"),
            ("enter", "apply"),
            ("esc", "cancel"),
        ]
    }

    fn get_cursor_mut(&mut self) -> Option<&mut usize> {
        Some(&mut self.cursor)
    }
}

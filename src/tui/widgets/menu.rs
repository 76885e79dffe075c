//! A list dialog with a text filter.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::{
    layout::Rect,
    text::{Line, Span},
};
use unicode_width::UnicodeWidthStr;

use super::list_filter::ListFilter;
use crate::tui::{
    Canvas, ClickTarget, Effect, KeyHint, View, ViewContext,
    canvas::{clamp_dialog_width, slice_row, slice_rows},
};

/// The rows below the list for a blank line and the highlighted name in full.
const FULL_NAME_HEIGHT: usize = 5;

pub struct MenuItem {
    name: String,
    detail: String,
    dimmed: bool,
    on_select: Box<dyn Fn(ViewContext) -> Vec<Effect> + Send>,
}

impl MenuItem {
    /// The menu closes before the effects from `on_select` run.
    pub fn new(
        name: impl Into<String>,
        detail: impl Into<String>,
        on_select: impl Fn(ViewContext) -> Vec<Effect> + Send + 'static,
    ) -> MenuItem {
        MenuItem {
            name: name.into(),
            detail: detail.into(),
            dimmed: false,
            on_select: Box::new(on_select),
        }
    }

    /// If `disabled_reason` is `Some`, the item is dimmed and shows the reason as its detail.
    pub fn with_disabled_reason(self, disabled_reason: Option<String>) -> MenuItem {
        match disabled_reason {
            Some(detail) => MenuItem {
                detail,
                dimmed: true,
                ..self
            },
            None => self,
        }
    }
}

pub struct Menu {
    title: String,
    items: Vec<MenuItem>,
    filter: ListFilter,
}

impl Menu {
    pub fn new(title: impl Into<String>, items: impl IntoIterator<Item = MenuItem>) -> Menu {
        Menu {
            title: title.into(),
            items: items.into_iter().collect(),
            filter: ListFilter::new(),
        }
    }

    pub fn with_cursor(mut self, cursor: usize) -> Menu {
        self.filter.cursor = cursor;
        self
    }

    /// The items that contain every word of the filter, with matches in the name first.
    fn filter_items(&self) -> Vec<&MenuItem> {
        let query = self.filter.get_text().to_lowercase();
        let contains_all_words = |text: &str| {
            query
                .split_whitespace()
                .all(|word| text.to_lowercase().contains(word))
        };
        let mut matching_items: Vec<&MenuItem> = self
            .items
            .iter()
            .filter(|item| contains_all_words(&format!("{} {}", item.name, item.detail)))
            .collect();
        matching_items.sort_by_cached_key(|item| {
            (
                !item.name.to_lowercase().starts_with(&query),
                !contains_all_words(&item.name),
            )
        });
        matching_items
    }
}

impl View for Menu {
    fn handle_key(&mut self, key: KeyEvent, cx: ViewContext) -> Vec<Effect> {
        let matching_items = self.filter_items();
        let match_count = matching_items.len();
        if let (KeyCode::Enter, Some(item)) = (key.code, matching_items.get(self.filter.cursor)) {
            return [Effect::CloseView]
                .into_iter()
                .chain((item.on_select)(cx))
                .collect();
        }
        self.filter.handle_key(key, match_count);
        vec![]
    }

    fn handle_paste(&mut self, text: &str) {
        self.filter.handle_paste(text);
    }

    fn get_cursor_mut(&mut self) -> Option<&mut usize> {
        Some(&mut self.filter.cursor)
    }

    fn render(&self, canvas: &mut Canvas, area: Rect, cx: ViewContext) {
        let theme = cx.theme;
        let get_max_width = |get_text: fn(&MenuItem) -> &str| {
            self.items
                .iter()
                .map(|item| get_text(item).width())
                .max()
                .unwrap_or(0)
        };
        let (name_width, detail_width) = (
            get_max_width(|item| &item.name),
            get_max_width(|item| &item.detail),
        );
        let width = clamp_dialog_width(
            area,
            (name_width + detail_width + 2)
                .max(self.title.width())
                .clamp(40, 110),
        );
        let name_width = name_width.min(if detail_width == 0 {
            width
        } else {
            width * 3 / 5
        });
        let footer_height = match get_max_width(|item| &item.name) > name_width {
            true => FULL_NAME_HEIGHT,
            false => 0,
        };
        let height = self.items.len().clamp(1, 24) + 2 + footer_height;
        let inner = canvas.render_dialog(area, &self.title, width, height);
        self.filter
            .render(canvas, slice_row(inner, 0), "type to narrow the list");
        let list_height = usize::from(inner.height)
            .saturating_sub(2 + footer_height)
            .max(1);
        let (matching_items, list_area) = (self.filter_items(), slice_rows(inner, 2, list_height));
        if let Some(item) = matching_items.get(self.filter.cursor) {
            canvas.render_paragraph(
                slice_rows(inner, list_height + 3, usize::MAX),
                &item.name,
                theme.base,
            );
        }
        if matching_items.is_empty() {
            canvas.render_line(list_area, "nothing matches");
        }
        canvas.render_list(
            list_area,
            matching_items.len(),
            self.filter.cursor,
            true,
            |index| {
                let item = matching_items[index];
                let name = Span::styled(
                    theme.fit_to_width(&item.name, name_width),
                    if item.dimmed { theme.muted } else { theme.base },
                );
                let detail = Span::styled(
                    theme.fit_to_width(&item.detail, width.saturating_sub(name_width + 2)),
                    theme.muted,
                );
                (
                    Line::from(vec![name, "  ".into(), detail]),
                    ClickTarget::Item(index),
                )
            },
        );
    }

    fn get_key_hints(&self) -> Vec<KeyHint> {
        vec![("↑↓", "move"), ("enter", "choose"), ("esc", "back")]
    }
}

//! The filter text and the cursor of a list that typing narrows.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::{layout::Rect, text::Span};

use super::TextField;
use crate::tui::{Canvas, view::move_cursor};

pub struct ListFilter {
    field: TextField,
    /// An index into the matching items.
    pub cursor: usize,
}

impl ListFilter {
    pub fn new() -> ListFilter {
        ListFilter {
            field: TextField::new(""),
            cursor: 0,
        }
    }

    pub fn get_text(&self) -> String {
        self.field.get_text()
    }

    /// Every character is text here, including `j` and `k`.
    pub fn handle_key(&mut self, key: KeyEvent, match_count: usize) {
        if matches!(key.code, KeyCode::Char(_))
            || !move_cursor(&mut self.cursor, match_count, key.code)
        {
            self.field.handle_key(key);
            self.cursor = 0;
        }
    }

    pub fn handle_paste(&mut self, text: &str) {
        self.field.handle_paste(text);
        self.cursor = 0;
    }

    pub fn render(&self, canvas: &mut Canvas, area: Rect, placeholder: &str) {
        match self.get_text().is_empty() {
            true => canvas.render_line(area, Span::styled(placeholder, canvas.theme.muted)),
            false => self.field.render(canvas, area),
        }
    }
}

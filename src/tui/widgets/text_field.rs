//! A single-line text input, soft-wrapped when rendered.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::{layout::Rect, style::Style, widgets::Widget};
use tui_textarea::{TextArea, WrapMode};

use crate::{tui::Canvas, util::text::sanitize_text};

pub struct TextField(TextArea<'static>);

impl TextField {
    pub fn new(text: &str) -> TextField {
        let mut text_area = TextArea::default();
        text_area.set_cursor_line_style(Style::new());
        text_area.set_wrap_mode(WrapMode::WordOrGlyph);
        let mut field = TextField(text_area);
        field.handle_paste(text);
        field
    }

    /// `text` starts selected, so typing replaces it and an arrow key keeps it.
    pub fn with_selected_text(text: &str) -> TextField {
        let mut field = TextField::new(text);
        field.0.set_selection_style(Style::new().underlined());
        field.0.select_all();
        field
    }

    pub fn get_text(&self) -> String {
        self.0.lines().join(" ").trim().into()
    }

    pub fn handle_paste(&mut self, text: &str) {
        self.0
            .insert_str(sanitize_text(&text.replace(['\r', '\n'], " ")));
    }

    pub fn handle_key(&mut self, key: KeyEvent) {
        match (key.code, key.modifiers) {
            // Ctrl-U clears the line, as in a shell. The widget's default binding is undo.
            (KeyCode::Char('u'), KeyModifiers::CONTROL) => drop(self.0.clear()),
            (KeyCode::Enter | KeyCode::Tab | KeyCode::Esc, _) => {}
            _ => drop(self.0.input(key)),
        }
    }

    pub fn render(&self, canvas: &mut Canvas, area: Rect) {
        if !area.is_empty() {
            (&self.0).render(area, canvas.buffer);
        }
    }
}

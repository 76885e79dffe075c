//! A scrollable text dialog, with optional key handlers.

use std::cell::Cell;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::{layout::Rect, text::Line};

use crate::tui::{
    Canvas, Effect, KeyHint, View, ViewContext, canvas::clamp_dialog_width,
    commands::parse_key_name, view::move_cursor,
};

type BodyRenderer = Box<dyn Fn(ViewContext, usize) -> Vec<Line<'static>> + Send>;
type KeyHandler = Box<dyn Fn(ViewContext) -> Vec<Effect> + Send>;

pub struct Pager {
    title: String,
    width: usize,
    render_body: BodyRenderer,
    key_handlers: Vec<(KeyHint, KeyHandler)>,
    scroll_offset: usize,
    /// The number of lines that did not fit in the last render.
    overflow_line_count: Cell<usize>,
}

impl Pager {
    /// `render_body` receives the available width, and is called for every frame.
    pub fn new(
        title: impl Into<String>,
        width: usize,
        render_body: impl Fn(ViewContext, usize) -> Vec<Line<'static>> + Send + 'static,
    ) -> Pager {
        Pager {
            title: title.into(),
            width,
            render_body: Box::new(render_body),
            key_handlers: vec![],
            scroll_offset: 0,
            overflow_line_count: Cell::new(0),
        }
    }

    pub fn from_text(title: impl Into<String>, text: String) -> Pager {
        Pager::new(title, 72, move |cx, width| {
            cx.theme.wrap_text(&text, width, cx.theme.base)
        })
    }

    pub fn with_key_handler(
        mut self,
        hint: KeyHint,
        handler: impl Fn(ViewContext) -> Vec<Effect> + Send + 'static,
    ) -> Pager {
        self.key_handlers.push((hint, Box::new(handler)));
        self
    }
}

impl View for Pager {
    fn handle_key(&mut self, key: KeyEvent, cx: ViewContext) -> Vec<Effect> {
        let handler = self
            .key_handlers
            .iter()
            .find(|(hint, _)| parse_key_name(hint.0) == Some(key.code));
        match handler {
            Some((_, handler)) => handler(cx),
            None if key.code == KeyCode::Char('q') => self.handle_key(KeyCode::Esc.into(), cx),
            None if key.code == KeyCode::Esc => vec![Effect::CloseView],
            None => {
                move_cursor(
                    &mut self.scroll_offset,
                    self.overflow_line_count.get() + 1,
                    key.code,
                );
                vec![]
            }
        }
    }

    fn render(&self, canvas: &mut Canvas, area: Rect, cx: ViewContext) {
        let width = clamp_dialog_width(area, self.width);
        let mut lines = (self.render_body)(cx, width);
        let inner = canvas.render_dialog(area, &self.title, width, lines.len());
        self.overflow_line_count
            .set(lines.len().saturating_sub(inner.height.into()));
        let scroll_offset = self.scroll_offset.min(self.overflow_line_count.get());
        canvas.render_lines(inner, lines.split_off(scroll_offset));
        if scroll_offset < self.overflow_line_count.get() && !inner.is_empty() {
            canvas.render_caption(
                Rect {
                    height: inner.height + 1,
                    ..inner
                },
                "↓ more",
            );
        }
    }

    fn get_key_hints(&self) -> Vec<KeyHint> {
        let mut hints: Vec<KeyHint> = self.key_handlers.iter().map(|(hint, _)| *hint).collect();
        hints.extend((self.overflow_line_count.get() > 0).then_some(("↑↓", "scroll")));
        if hints.iter().all(|hint| hint.0 != "esc") {
            hints.push(("esc", "back"));
        }
        hints
    }
}

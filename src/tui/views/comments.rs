//! The comment threads: reading, starting, answering and resolving them.

use std::cell::Cell;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::{layout::Rect, text::Line};

use crate::{
    controller::{Command, ReviewCommand},
    tree::CommentThread,
    tui::{
        Action, Canvas, ClickTarget, Effect, KeyHint, View, ViewContext, canvas::slice_rows,
        text::format_local_time, view::move_cursor, widgets::InputDialog,
    },
};

const MAX_LIST_HEIGHT: usize = 6;

pub struct CommentsView {
    cursor: usize,
    /// The number of the selected thread's last lines that are scrolled out of view.
    scroll_offset: usize,
    overflow_line_count: Cell<usize>,
}

fn run_review_command(command: ReviewCommand) -> Effect {
    Effect::RunCommand(Command::Review(command))
}

fn open_text_dialog(
    title: String,
    cx: ViewContext,
    build_command: impl Fn(String) -> ReviewCommand + Send + 'static,
) -> Vec<Effect> {
    let question = format!(
        "Writing as {}. It goes into the report, so name no {}. Approvals stand.",
        cx.user_name,
        cx.get_state().get_task().case
    );
    let on_submit = move |text: &str, _, _: ViewContext| {
        let command = build_command(text.into());
        Ok(vec![run_review_command(command), Effect::CloseView])
    };
    vec![Effect::push_view(InputDialog::new(
        title, question, on_submit,
    ))]
}

fn format_thread(thread: &CommentThread, width: usize, cx: ViewContext) -> Vec<Line<'static>> {
    let theme = cx.theme;
    let mut lines = theme.wrap_text(&format!("About: {}", thread.subject), width, theme.muted);
    let format_stamp = |name: &str, at| format!("{name}, {}", format_local_time(at));
    for comment in &thread.comments {
        lines.push(Line::default());
        let stamp = format_stamp(&comment.by, comment.at);
        lines.extend(theme.wrap_text(&stamp, width, theme.accent));
        lines.extend(theme.wrap_text(&comment.text, width, theme.base));
    }
    if let Some(resolution) = &thread.resolution {
        let stamp = format_stamp(&resolution.by, resolution.at);
        lines.push(Line::default());
        lines.extend(theme.wrap_text(&format!("✓ Resolved by {stamp}"), width, theme.good));
    }
    lines
}

impl CommentsView {
    /// Starts at the selected node's latest thread, or else at the first open one.
    pub fn new(cx: ViewContext) -> CommentsView {
        let threads = cx.get_state().get_threads();
        let cursor = (threads.iter())
            .rposition(|thread| thread.node == cx.selected_node)
            .or_else(|| (threads.iter()).position(|thread| thread.resolution.is_none()));
        CommentsView {
            cursor: cursor.unwrap_or(0),
            scroll_offset: 0,
            overflow_line_count: Cell::new(0),
        }
    }

    /// After `c`, `cursor` is the index that the new thread will have, if it is saved.
    fn get_selected_index(&self, cx: ViewContext) -> Option<usize> {
        let last_index = cx.get_state().get_threads().len().checked_sub(1)?;
        Some(self.cursor.min(last_index))
    }
}

impl View for CommentsView {
    fn handle_key(&mut self, key: KeyEvent, cx: ViewContext) -> Vec<Effect> {
        let (threads, node) = (cx.get_state().get_threads(), cx.selected_node);
        let selected_index = self.get_selected_index(cx);
        match (key.code, selected_index) {
            (KeyCode::Char('c'), _) => {
                self.cursor = threads.len();
                let title = format!(
                    "Comment on node {node}: {}",
                    cx.get_state().format_node_label(node)
                );
                open_text_dialog(title, cx, move |text| ReviewCommand::Comment(node, text))
            }
            (KeyCode::Char('n'), _) => vec![Effect::DispatchAction(Action::SetAuthor)],
            (KeyCode::Char('r'), Some(index)) => {
                let title = format!("Reply to comment #{}", index + 1);
                open_text_dialog(title, cx, move |text| ReviewCommand::Reply(index, text))
            }
            (KeyCode::Char('x'), Some(index)) => {
                vec![run_review_command(ReviewCommand::Resolve(index))]
            }
            (KeyCode::Enter, Some(index)) => {
                vec![Effect::CloseView, Effect::SelectNode(threads[index].node)]
            }
            (KeyCode::Char('r' | 'x'), None) => {
                vec![Effect::ShowError("there is no comment; c adds one".into())]
            }
            (KeyCode::PageUp | KeyCode::PageDown, _) => {
                // The offset counts from the last line.
                let is_up = key.code == KeyCode::PageUp;
                let direction = [KeyCode::PageUp, KeyCode::PageDown][usize::from(is_up)];
                let offset_count = self.overflow_line_count.get() + 1;
                move_cursor(&mut self.scroll_offset, offset_count, direction);
                vec![]
            }
            (code, _) => {
                (self.cursor, self.scroll_offset) = (selected_index.unwrap_or(0), 0);
                move_cursor(&mut self.cursor, threads.len(), code);
                vec![]
            }
        }
    }

    fn get_cursor_mut(&mut self) -> Option<&mut usize> {
        Some(&mut self.cursor)
    }

    fn is_full_screen(&self) -> bool {
        true
    }

    fn render(&self, canvas: &mut Canvas, area: Rect, cx: ViewContext) {
        let (theme, threads) = (cx.theme, cx.get_state().get_threads());
        let title = format!(
            "Comments: you are {}, at node {}",
            cx.user_name, cx.selected_node
        );
        let list_height = match threads.len() {
            0 => area.height.into(),
            count => count.min(MAX_LIST_HEIGHT) + 2,
        };
        let list_area = canvas.render_pane(slice_rows(area, 0, list_height), &title, true);
        let Some(selected_index) = self.get_selected_index(cx) else {
            let text = "There are none yet. c comments on the selected node, and withdraws no approval. n changes your name.";
            canvas.render_paragraph(list_area, text, theme.base);
            return;
        };
        canvas.render_list(list_area, threads.len(), selected_index, true, |index| {
            let thread = &threads[index];
            let (status, style) = match thread.resolution {
                Some(_) => ("resolved", theme.muted),
                None => ("open", theme.base),
            };
            let text = format!(
                "#{:<2} {status:8} node {:<3} {}",
                index + 1,
                thread.node.to_string(),
                thread.comments[0].text
            );
            let line = Line::styled(theme.fit_to_width(&text, list_area.width.into()), style);
            (line, ClickTarget::Item(index))
        });
        let pane_area = slice_rows(area, list_height, usize::MAX);
        let title = format!("Comment #{}", selected_index + 1);
        let inner = canvas.render_pane(pane_area, &title, false);
        let mut lines = format_thread(&threads[selected_index], inner.width.into(), cx);
        let overflow_line_count = lines.len().saturating_sub(inner.height.into());
        self.overflow_line_count.set(overflow_line_count);
        let first_line = overflow_line_count.saturating_sub(self.scroll_offset);
        canvas.render_lines(inner, lines.split_off(first_line));
        if overflow_line_count > 0 {
            canvas.render_caption(pane_area, "PgUp and PgDn scroll");
        }
    }

    fn get_key_hints(&self) -> Vec<KeyHint> {
        vec![
            ("c", "comment"),
            ("r", "reply"),
            ("x", "resolve"),
            ("enter", "go to node"),
            ("n", "your name"),
            ("esc", "back"),
        ]
    }
}

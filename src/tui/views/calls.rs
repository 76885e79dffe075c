//! The exact LLM prompts and responses that produced a node's estimates.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::{
    layout::{Constraint::Fill, Layout, Rect},
    text::{Line, Span},
};

use crate::{
    llm::{Exchange, LlmReply},
    session::LlmCallRecord,
    tree::NodeId,
    tui::{
        Canvas, ClickTarget, Effect, KeyHint, View, ViewContext, view::move_cursor, widgets::Pager,
    },
    util::text::format_count,
};

pub struct LlmCallsView {
    node: NodeId,
    cursor: usize,
}

impl LlmCallsView {
    pub fn new(cx: ViewContext) -> Result<LlmCallsView, String> {
        let view = LlmCallsView {
            node: cx.selected_node,
            cursor: 0,
        };
        match view.collect_calls(cx).is_empty() {
            true => Err("no model was asked about this node".into()),
            false => Ok(view),
        }
    }

    /// The node's calls, then those of its ancestors, whose beliefs it inherits. Duplicates are
    /// omitted.
    fn collect_calls<'a>(&self, cx: ViewContext<'a>) -> Vec<&'a LlmCallRecord> {
        let mut seen = std::collections::HashSet::new();
        let calls = cx
            .get_controller()
            .get_session()
            .get_journal()
            .calls
            .iter()
            .filter(|call| self.node.is_in_subtree(call.node));
        let mut calls: Vec<&LlmCallRecord> = calls
            .filter(|call| {
                seen.insert((
                    call.node,
                    &call.exchange.key,
                    call.exchange.reply.is_usable(),
                ))
            })
            .collect();
        calls.sort_by_key(|call| std::cmp::Reverse(call.node));
        calls
    }
}

fn format_reply(exchange: &Exchange) -> String {
    match &exchange.reply {
        LlmReply::Scores(scores) => {
            let scores = exchange
                .answers
                .iter()
                .zip(scores)
                .map(|(answer, score)| format!("\"{answer}\" {score:.2}"));
            scores.collect::<Vec<_>>().join(", ")
        }
        LlmReply::Text(text) => text.clone(),
        LlmReply::Rejected { text, reason } => format!("not used ({reason}): {text}"),
        LlmReply::Failed(cause) => format!("failed: {cause}"),
    }
}

fn format_call_details(exchange: &Exchange, cx: ViewContext, width: usize) -> Vec<Line<'static>> {
    let (theme, controller) = (cx.theme, cx.get_controller());
    let prompt = exchange
        .prompt
        .restore_prompt(|row, feature| controller.format_cell(row, feature));
    let reply_title = if matches!(exchange.reply, LlmReply::Scores(_)) {
        "Scores of the answers (a higher one is likelier)"
    } else {
        "Reply"
    };
    let sections = [
        ("System", prompt.system),
        ("Prompt", prompt.user),
        ("The reply was begun with", prompt.prefill),
        (reply_title, format_reply(exchange)),
    ];
    let mut lines = vec![];
    for (title, text) in sections.into_iter().filter(|(_, text)| !text.is_empty()) {
        lines.push(Line::styled(title, theme.accent));
        lines.extend(theme.wrap_text(&text, width, theme.base));
    }
    let cache_suffix = if exchange.cached {
        ", from the cache"
    } else {
        ""
    };
    lines.push(Line::styled(
        format!(
            "{}, prompts/{}.j2{cache_suffix}",
            exchange.model, exchange.template
        ),
        theme.muted,
    ));
    lines
}

impl View for LlmCallsView {
    fn handle_key(&mut self, key: KeyEvent, cx: ViewContext) -> Vec<Effect> {
        let calls = self.collect_calls(cx);
        if key.code != KeyCode::Enter {
            move_cursor(&mut self.cursor, calls.len(), key.code);
            return vec![];
        }
        let exchange = calls[self.cursor].exchange.clone();
        vec![Effect::push_view(Pager::new(
            "Prompt and reply",
            110,
            move |cx, width| format_call_details(&exchange, cx, width),
        ))]
    }

    fn render(&self, canvas: &mut Canvas, area: Rect, cx: ViewContext) {
        let (theme, calls) = (cx.theme, self.collect_calls(cx));
        let [list_area, details_area] = area.layout(&Layout::vertical([Fill(2), Fill(3)]));
        let inner = canvas.render_pane(
            list_area,
            &format!(
                "{} behind node {}",
                format_count(calls.len(), "call"),
                self.node
            ),
            true,
        );
        let width = usize::from(inner.width).saturating_sub(9);
        canvas.render_list(inner, calls.len(), self.cursor, true, |index| {
            let LlmCallRecord { node, exchange } = calls[index];
            let summary = match exchange.prompt.prefill.len() {
                ..20 => exchange.prompt.user.lines().last().unwrap_or_default(),
                _ => &exchange.prompt.prefill,
            };
            let spans = [
                (theme.fit_to_width(&format!("node {node}"), 8), theme.muted),
                (theme.fit_to_width(summary, width * 2 / 3) + " ", theme.base),
                (
                    theme.fit_to_width(&format_reply(exchange), width / 3),
                    theme.muted,
                ),
            ];
            (
                spans
                    .map(|(text, style)| Span::styled(text, style))
                    .into_iter()
                    .collect(),
                ClickTarget::Item(index),
            )
        });
        let inner = canvas.render_pane(details_area, "Prompt and reply", false);
        canvas.render_lines(
            inner,
            format_call_details(&calls[self.cursor].exchange, cx, inner.width.into()),
        );
    }

    fn get_key_hints(&self) -> Vec<KeyHint> {
        vec![("↑↓", "move"), ("enter", "read in full"), ("esc", "back")]
    }

    fn is_full_screen(&self) -> bool {
        true
    }

    fn get_cursor_mut(&mut self) -> Option<&mut usize> {
        Some(&mut self.cursor)
    }
}

//! The dialog that lists the review findings and asks for the signer's name.

use std::cell::Cell;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::{
    layout::Rect,
    text::{Line, Span},
};

use crate::{
    controller::{Command, ReviewCommand},
    metrics::Finding,
    tree::NodeId,
    tui::{
        Canvas, Effect, EffectsResult, KeyHint, View, ViewContext,
        canvas::{clamp_dialog_width, slice_row, slice_rows},
        view::{move_cursor, select_next_matching},
        widgets::TextField,
    },
    util::text::format_count,
};

/// A blank line, the prompt and the name field.
const NAME_ROW_COUNT: usize = 3;

pub struct ApprovalView {
    /// `None` approves every node.
    node: Option<NodeId>,
    findings: Vec<Finding>,
    name_field: TextField,
    scroll_offset: usize,
    /// The number of lines that did not fit in the last render.
    overflow_line_count: Cell<usize>,
}

fn build_approval_effects(node: Option<NodeId>, name: &str, cx: ViewContext) -> Vec<Effect> {
    let approve = Effect::RunCommand(Command::Approve {
        node,
        approver: name.into(),
    });
    let select_next = node.and_then(|_| select_next_matching(cx, |node| node.approval.is_none()));
    let mut effects = vec![approve];
    effects.extend(select_next.unwrap_or_default());
    effects
}

impl ApprovalView {
    pub fn new(node: Option<NodeId>, cx: ViewContext) -> ApprovalView {
        let name = if cx.has_signer_name { cx.user_name } else { "" };
        ApprovalView {
            node,
            findings: cx.get_controller().list_findings(),
            name_field: TextField::with_selected_text(name),
            scroll_offset: 0,
            overflow_line_count: Cell::new(0),
        }
    }

    /// Opens the dialog only if the name is unknown, or if this approval completes the tree's.
    pub fn approve_selected_node(cx: ViewContext) -> EffectsResult {
        let (state, node) = (cx.get_state(), cx.selected_node);
        if state.get_active_rule_set().is_some() {
            return Err(
                "this session predicts with its rules; B shows them, and A approves them".into(),
            );
        }
        let completes_tree =
            (state.iter_nodes()).all(|(id, other)| other.approval.is_none() == (id == node));
        Ok(match completes_tree || !cx.has_signer_name {
            true => vec![Effect::push_view(ApprovalView::new(Some(node), cx))],
            false => build_approval_effects(Some(node), cx.user_name, cx),
        })
    }

    fn format_body(&self, width: usize, cx: ViewContext) -> Vec<Line<'static>> {
        let (theme, state) = (cx.theme, cx.get_state());
        let size = match state.get_active_rule_set() {
            Some(rule_set) => format_count(rule_set.rules.len(), "rule"),
            None => format_count(state.count_nodes().div_ceil(2), "leaf"),
        };
        let status = state.format_approvers().unwrap_or("a draft".into());
        let summary = format!(
            "It has {size}, and is {status}. A later edit withdraws the approval of what it touches; a comment does not."
        );
        let mut lines = theme.wrap_text(&summary, width, theme.muted);
        lines.extend([
            Line::default(),
            Line::styled("Before you sign", theme.base.bold()),
        ]);
        for finding in &self.findings {
            let (marker, style) = match finding.is_warning() {
                true => ("! ", theme.warning),
                false => ("- ", theme.base),
            };
            let wrapped = theme.wrap_text(&finding.text, width.saturating_sub(2), style);
            lines.extend(wrapped.into_iter().enumerate().map(|(index, mut line)| {
                let prefix = if index == 0 { marker } else { "  " };
                line.spans.insert(0, Span::styled(prefix, style));
                line
            }));
        }
        lines
    }

    fn submit_name(&self, cx: ViewContext) -> Vec<Effect> {
        let name = self.name_field.get_text();
        let mut effects = build_approval_effects(self.node, &name, cx);
        effects.insert(1, Effect::CloseView);
        // A second signer at this keyboard does not become the author of later edits.
        if !cx.has_signer_name {
            let set_author = Command::Review(ReviewCommand::SetAuthor(name.clone()));
            effects.insert(0, Effect::RunCommand(set_author));
            effects.push(Effect::SaveUserName(name));
        }
        effects
    }
}

impl View for ApprovalView {
    fn handle_key(&mut self, key: KeyEvent, cx: ViewContext) -> Vec<Effect> {
        match key.code {
            KeyCode::Enter => return self.submit_name(cx),
            KeyCode::Up | KeyCode::Down | KeyCode::PageUp | KeyCode::PageDown => {
                let offset_count = self.overflow_line_count.get() + 1;
                move_cursor(&mut self.scroll_offset, offset_count, key.code);
            }
            _ => self.name_field.handle_key(key),
        }
        vec![]
    }

    fn handle_paste(&mut self, text: &str) {
        self.name_field.handle_paste(text);
    }

    fn render(&self, canvas: &mut Canvas, area: Rect, cx: ViewContext) {
        let title = match (self.node, cx.get_state().get_active_rule_set()) {
            (Some(node), _) => format!("Approve node {node}"),
            (None, Some(_)) => "Approve the rules".into(),
            (None, None) => "Approve the whole tree".into(),
        };
        let width = clamp_dialog_width(area, 74);
        let mut lines = self.format_body(width, cx);
        let inner = canvas.render_dialog(area, &title, width, lines.len() + NAME_ROW_COUNT);
        let body_height = usize::from(inner.height).saturating_sub(NAME_ROW_COUNT);
        let overflow_line_count = lines.len().saturating_sub(body_height);
        self.overflow_line_count.set(overflow_line_count);
        let scroll_offset = self.scroll_offset.min(overflow_line_count);
        canvas.render_lines(
            slice_rows(inner, 0, body_height),
            lines.split_off(scroll_offset),
        );
        if scroll_offset < overflow_line_count {
            let more = Line::styled("↓ more", cx.theme.accent).right_aligned();
            canvas.render_line(slice_row(inner, body_height), more);
        }
        canvas.render_line(
            slice_row(inner, body_height + 1),
            "Your name, to sign with:",
        );
        let field_row = slice_row(inner, body_height + 2);
        canvas.render_line(field_row, Span::styled("▸", cx.theme.accent));
        let field_area = Rect {
            x: field_row.x + 2,
            ..field_row
        };
        (self.name_field).render(canvas, field_area.intersection(field_row));
    }

    fn get_key_hints(&self) -> Vec<KeyHint> {
        let scroll = (self.overflow_line_count.get() > 0).then_some(("↑↓", "scroll"));
        let hints = [Some(("enter", "sign")), scroll, Some(("esc", "cancel"))];
        hints.into_iter().flatten().collect()
    }
}

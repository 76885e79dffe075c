//! The tree as an outline, with each node's label wrapped beside its figures.

use std::collections::BTreeSet;

use ratatui::{
    layout::Rect,
    text::{Line, Span},
};
use unicode_width::UnicodeWidthStr;

use super::{TreeViewModel, format_node_size, select_display_class};
use crate::{
    learn::labels_contradict_prior,
    tree::{Author, NodeId, NodeKind, Side, StopReason, TreeState},
    tui::{
        Canvas, ClickTarget, Theme,
        canvas::{slice_row, slice_rows},
        label_layout::LabelLayout,
        text::get_spinner_frame,
    },
    util::text::{abbreviate_among, format_percent},
};

/// The line limit for the label of a node that is not selected.
const MAX_LABEL_LINES: usize = 3;

/// The guides of a deep node are cut, so that its label has at least this width.
const MIN_LABEL_WIDTH: usize = 14;

/// A narrower outline leaves out the size column.
const MIN_WIDTH_WITH_SIZES: usize = 38;

const DECISION_HEADING: &str = "   decision";

/// The nodes that have no folded ancestor, in pre-order.
pub fn list_visible_nodes(state: &TreeState, folded: &BTreeSet<NodeId>) -> Vec<NodeId> {
    let is_hidden = |id: &NodeId| {
        id.iter_from_root()
            .any(|ancestor| ancestor != *id && folded.contains(&ancestor))
    };
    state
        .iter_subtree(NodeId::ROOT)
        .map(|(id, _)| id)
        .filter(|id| folded.is_empty() || !is_hidden(id))
        .collect()
}

pub fn render_outline(
    canvas: &mut Canvas,
    area: Rect,
    view_model: &TreeViewModel,
    folded: &BTreeSet<NodeId>,
    focused: bool,
) {
    let (theme, state) = (canvas.theme, view_model.state);
    let inner = canvas.render_pane(area, "Tree", focused);
    let ids = list_visible_nodes(state, folded);
    let columns = ColumnWidths::new(inner.width.into(), view_model, &ids);
    canvas.render_line(
        slice_row(inner, 0),
        Span::styled(columns.format_heading(theme, view_model), theme.muted),
    );
    let cursor = ids
        .iter()
        .position(|id| *id == view_model.selected)
        .unwrap_or(0);
    canvas.render_multiline_list(
        slice_rows(inner, 1, usize::MAX),
        ids.len(),
        cursor,
        focused,
        |index| {
            let id = ids[index];
            let max_lines = match index == cursor {
                true => usize::from(inner.height / 2).max(MAX_LABEL_LINES),
                false => MAX_LABEL_LINES,
            };
            let lines =
                columns.build_node_lines(theme, view_model, id, folded.contains(&id), max_lines);
            (lines, ClickTarget::Node(id))
        },
    );
    if state
        .iter_nodes()
        .any(|(_, node)| node.estimate.count_labels() == 0)
    {
        canvas.render_caption(area, "~ estimate, unchecked");
    }
}

/// The outline's column widths. The bar shrinks before the label column.
struct ColumnWidths {
    total: usize,
    label: usize,
    bar: usize,
    size: usize,
    class: usize,
}

impl ColumnWidths {
    const MARKER_WIDTH: usize = 3;
    const PERCENT_WIDTH: usize = 5;
    const ARROW_WIDTH: usize = 3;

    fn new(width: usize, view_model: &TreeViewModel, ids: &[NodeId]) -> ColumnWidths {
        let state = view_model.state;
        let size = match width {
            ..MIN_WIDTH_WITH_SIZES => 0,
            _ => {
                let marker_width = usize::from(state.describe_samples().next().is_some());
                (format_node_size(&state[NodeId::ROOT].estimate).len() + marker_width).max(4) + 1
            }
        };
        let classes = state.get_task().classes.iter();
        let class_name_width = classes.map(|class| class.label.width()).max().unwrap_or(0);
        let min_class_width = if width >= 60 {
            DECISION_HEADING.len()
        } else {
            0
        };
        let class =
            (class_name_width.min((width / 5).min(16)) + Self::ARROW_WIDTH).max(min_class_width);
        let remaining_width =
            width.saturating_sub(Self::MARKER_WIDTH + Self::PERCENT_WIDTH + size + class);
        let bar = match remaining_width {
            ..30 => 0,
            30..56 => remaining_width / 5,
            _ => (remaining_width / 4).min(24),
        };
        let get_label_width =
            |&id: &NodeId| 3 * id.get_depth() as usize + state.format_node_label(id).width();
        let max_label_width = ids.iter().take(64).map(get_label_width).max().unwrap_or(0);
        ColumnWidths {
            total: width,
            // Cap the label width, so that the numbers stay near the labels on a wide screen.
            label: (remaining_width - bar).min(max_label_width.max(50) + 8),
            bar,
            size,
            class,
        }
    }

    fn format_heading(&self, theme: &Theme, view_model: &TreeViewModel) -> String {
        let probability_heading = match view_model.state.get_task().classes.len() {
            2 => view_model.get_class_label(0),
            _ => "probability",
        };
        let width = self.label + Self::MARKER_WIDTH + self.bar + Self::PERCENT_WIDTH;
        let probability_heading =
            theme.fit_to_width(probability_heading, probability_heading.width().min(width));
        let size_heading = match view_model.state[NodeId::ROOT].estimate.rows {
            _ if self.size == 0 => "",
            Some(_) => "rows",
            None => "size",
        };
        let used_width = width + self.size;
        let decision_heading =
            Some(DECISION_HEADING).filter(|heading| used_width + heading.len() <= self.total);
        format!(
            "{}{probability_heading}{size_heading:>size$}{}",
            " ".repeat(width - probability_heading.width()),
            decision_heading.unwrap_or_default(),
            size = self.size
        )
    }

    fn build_node_lines(
        &self,
        theme: &Theme,
        view_model: &TreeViewModel,
        id: NodeId,
        is_folded: bool,
        max_lines: usize,
    ) -> Vec<Line<'static>> {
        let is_highlighted = view_model.highlight_path && view_model.selected.is_in_subtree(id);
        let is_dimmed = view_model.highlight_path && !is_highlighted;
        let [mut first_prefix, mut other_prefix] =
            self.format_indent_guides(id, view_model.state[id].is_open());
        if is_folded {
            first_prefix += "+ ";
            other_prefix += "  ";
        }
        let prefix_width = first_prefix.width();
        let layout = LabelLayout {
            width: self.total.saturating_sub(prefix_width),
            last_line_width: self.label.saturating_sub(prefix_width),
            max_lines,
        };
        let (guide_style, label_style) = match (is_highlighted, is_dimmed) {
            (true, _) => (theme.accent, theme.accent),
            (_, true) => (theme.border, theme.border),
            _ => (theme.border, theme.base),
        };
        let figures = self.build_figure_spans(theme, view_model, id).into_iter();
        let figures = figures.map(|span| match is_dimmed {
            true => span.style(theme.border),
            false => span,
        });
        let label = view_model.state.build_node_label(id);
        let mut lines = theme.build_label_lines(&label, layout, label_style, figures);
        let last_index = lines.len() - 1;
        for (index, line) in lines.iter_mut().enumerate() {
            let prefix = if index == 0 {
                &first_prefix
            } else {
                &other_prefix
            };
            let max_width = if index == last_index {
                self.label
            } else {
                self.total
            };
            let prefix = String::from_iter(prefix.chars().take(max_width));
            line.spans.insert(0, Span::styled(prefix, guide_style));
        }
        lines
    }

    /// The status marker, probability, size and decision of node `id`.
    fn build_figure_spans(
        &self,
        theme: &Theme,
        view_model: &TreeViewModel,
        id: NodeId,
    ) -> Vec<Span<'static>> {
        let (state, node) = (view_model.state, &view_model.state[id]);
        let probs = state.compute_probs(id);
        let decision = view_model.decisions.get(&id).copied();
        let decision = decision.filter(|_| !node.is_unfinished());
        // With several classes, the percentage is for the class that is named beside it.
        let class = decision
            .filter(|_| probs.len() > 2)
            .unwrap_or_else(|| select_display_class(&probs));
        let probability_text = match node.probs_override {
            Some(_) => format_percent(probs[class]),
            None => node.estimate.format_probability(probs[class]),
        };
        let size_text = match self.size {
            0 => String::new(),
            _ => format!(
                "{}{}",
                view_model.state.get_count_marker(id),
                format_node_size(&node.estimate)
            ),
        };
        let mut spans = vec![get_status_marker(theme, view_model, id)];
        spans.extend(theme.build_bar(probs[class], self.bar, theme.get_class_style(class)));
        spans.extend([
            Span::styled(
                format!("{probability_text:>0$}", Self::PERCENT_WIDTH),
                theme.base,
            ),
            Span::styled(format!("{size_text:>0$}", self.size), theme.muted),
        ]);
        if let Some(named_class) = decision.or((probs.len() > 2).then_some(class)) {
            let name = abbreviate_among(
                view_model.get_class_label(named_class),
                state
                    .get_task()
                    .classes
                    .iter()
                    .map(|class| class.label.as_str()),
                self.class - Self::ARROW_WIDTH,
            );
            let arrow = if decision.is_some() { '→' } else { ' ' };
            spans.push(Span::styled(
                theme.fit_to_width(&format!(" {arrow} {name}"), self.class),
                theme.get_class_style(named_class),
            ));
        }
        spans
    }

    /// The guides for the first line of node `id`, and for its other lines.
    fn format_indent_guides(&self, id: NodeId, is_open: bool) -> [String; 2] {
        let is_wide = self.label >= 36;
        let max_levels = self.total.saturating_sub(MIN_LABEL_WIDTH) / (2 + usize::from(is_wide));
        let skipped_levels = (id.get_depth() as usize).saturating_sub(max_levels.max(1));
        [true, false].map(|is_first_line| {
            let get_guide_chars = |ancestor: NodeId| {
                let stem = if is_open { '┄' } else { '─' };
                let (first, second) = match (ancestor == id && is_first_line, ancestor.get_side()) {
                    (true, Side::No) => ('├', stem),
                    (true, Side::Yes) => ('└', stem),
                    (false, Side::No) => ('│', ' '),
                    (false, Side::Yes) => (' ', ' '),
                };
                [Some(first), is_wide.then_some(second), Some(' ')]
            };
            let ancestors = id.iter_from_root().skip(1 + skipped_levels);
            ancestors.flat_map(get_guide_chars).flatten().collect()
        })
    }
}

/// The node's highest-priority status marker. The help dialog lists the markers.
pub fn get_status_marker(theme: &Theme, view_model: &TreeViewModel, id: NodeId) -> Span<'static> {
    let node = &view_model.state[id];
    let is_manual_split = node
        .get_split()
        .is_some_and(|split| matches!(split.by, Author::Expert(_)));
    let (marker, style) = match &node.kind {
        _ if view_model.is_working_on(id) => {
            (get_spinner_frame(view_model.tick_count), theme.accent)
        }
        NodeKind::Open { .. } => ('…', theme.muted),
        NodeKind::Failed { .. } => ('x', theme.bad),
        NodeKind::Leaf(StopReason::Waiting) => ('?', theme.warning),
        _ if node.approval.is_some() => ('✓', theme.good),
        _ if node.locked => ('⊘', theme.warning),
        _ if labels_contradict_prior(&node.estimate) => ('!', theme.warning),
        _ if is_manual_split
            || node.probs_override.is_some()
            || node.decision_override.is_some()
            || !node.note.is_empty() =>
        {
            ('✎', theme.accent)
        }
        _ => (' ', theme.base),
    };
    Span::styled(format!(" {marker} "), style)
}

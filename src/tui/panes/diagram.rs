//! A top-down diagram of as much of the tree around the selected node as fits.

use std::collections::{BTreeSet, HashMap};

use ratatui::{
    layout::Rect,
    text::{Line, Span},
};
use unicode_width::UnicodeWidthStr;

use super::{TreeViewModel, outline::get_status_marker, select_display_class};
use crate::{
    tree::{BranchLabel, LabelStyle, NodeId, Side, TreeState},
    tui::{Canvas, ClickTarget, Theme, label_layout::LabelLayout},
};

/// A level's rows besides those of the value: the feature, the probability and the connector.
const FIXED_ROW_COUNT: i64 = 3;
const MAX_VALUE_ROW_COUNT: usize = 3;
const MIN_NODE_WIDTH: usize = 13;
const MAX_NODE_WIDTH: usize = 22;

/// The tested feature of node `id`, and the rest of its label.
fn split_node_label(state: &TreeState, id: NodeId) -> (String, BranchLabel) {
    let mut label = state.build_node_label(id);
    if label.style == LabelStyle::Answer {
        return (String::new(), label);
    }
    label.short_subject = None;
    (std::mem::take(&mut label.subject), label)
}

fn wrap_value(
    theme: &Theme,
    label: &BranchLabel,
    node_width: usize,
    max_lines: usize,
) -> Vec<String> {
    let layout = LabelLayout {
        width: node_width - 1,
        last_line_width: node_width - 1,
        max_lines,
    };
    theme.wrap_label(label, layout)
}

/// The node width and the number of value rows that the labels on the path to `selected`, and of
/// the children on that path, need.
fn measure_nodes(theme: &Theme, state: &TreeState, selected: NodeId) -> (usize, usize) {
    let labels: Vec<_> = selected
        .iter_from_root()
        .filter(|id| !state[*id].is_leaf())
        .flat_map(NodeId::get_children)
        .map(|id| split_node_label(state, id))
        .collect();
    let get_width = |(name, value): &(String, BranchLabel)| {
        name.width().max(value.format_parts("?").1.width()) + 1
    };
    let node_width = labels.iter().map(get_width).max().unwrap_or(0);
    let node_width = node_width.clamp(MIN_NODE_WIDTH, MAX_NODE_WIDTH);
    let count_rows = |(_, value): &(String, BranchLabel)| {
        wrap_value(theme, value, node_width, MAX_VALUE_ROW_COUNT).len()
    };
    (node_width, labels.iter().map(count_rows).max().unwrap_or(1))
}

/// Returns the root of the visible subtree and the expanded nodes. Each expanded node adds one
/// column.
fn select_visible_nodes(
    state: &TreeState,
    selected: NodeId,
    max_columns: i64,
    max_levels: i64,
) -> (NodeId, BTreeSet<NodeId>) {
    let max_expanded = (max_columns - 1).max(0) as usize;
    let levels_below = i64::from(!state[selected].is_leaf());
    let levels_above = (max_expanded as i64 - levels_below)
        .min(max_levels - 1 - levels_below)
        .max(0);
    let subtree_root = selected
        .iter_from_root()
        .rev()
        .take(levels_above as usize + 1)
        .last()
        .unwrap_or(selected);
    let fits_height =
        |id: NodeId| i64::from(id.get_depth() - subtree_root.get_depth()) + 1 < max_levels;
    let mut splits: Vec<NodeId> = state
        .iter_subtree(subtree_root)
        .filter(|(id, node)| !node.is_leaf() && fits_height(*id))
        .map(|(id, _)| id)
        .collect();
    // Expand the path to `selected` first, then by depth, so that no node is expanded before its
    // parent.
    splits.sort_by_key(|id| {
        (
            !selected.is_in_subtree(*id),
            id.get_depth(),
            !id.is_in_subtree(selected),
        )
    });
    (
        subtree_root,
        splits.into_iter().take(max_expanded).collect(),
    )
}

pub fn render_diagram(canvas: &mut Canvas, area: Rect, view_model: &TreeViewModel) {
    let (theme, state) = (canvas.theme, view_model.state);
    let inner = canvas.render_pane(area, "Diagram", false);
    let (width, height) = (i64::from(inner.width), i64::from(inner.height));
    let (node_width, value_row_count) = measure_nodes(theme, state, view_model.selected);
    let level_height = FIXED_ROW_COUNT + value_row_count as i64;
    let (subtree_root, expanded) = select_visible_nodes(
        state,
        view_model.selected,
        width / node_width as i64,
        (height + 1) / level_height,
    );
    let is_visible = |id: &NodeId| {
        *id == subtree_root
            || id
                .get_parent()
                .is_some_and(|parent| expanded.contains(&parent))
    };
    let visible_nodes: Vec<NodeId> = state
        .iter_subtree(subtree_root)
        .map(|(id, _)| id)
        .filter(is_visible)
        .collect();
    let column_count = expanded.len() as i64 + 1;
    let slot_width = (width / column_count).clamp(node_width as i64, 40);
    let terminal_nodes = visible_nodes
        .iter()
        .filter(|id| !expanded.contains(id))
        .zip(0..);
    let mut centres: HashMap<NodeId, i64> = terminal_nodes
        .map(|(id, entry)| {
            (
                *id,
                (width - column_count * slot_width) / 2 + entry * slot_width + slot_width / 2,
            )
        })
        .collect();
    for id in expanded.iter().rev() {
        centres.insert(
            *id,
            id.get_children()
                .iter()
                .map(|child| centres[child])
                .sum::<i64>()
                / 2,
        );
    }
    let get_cell_area = |x: i64, y: i64, cell_width: i64| {
        let fits = x >= 0 && x + cell_width <= width && y < height;
        fits.then(|| Rect::new(inner.x + x as u16, inner.y + y as u16, cell_width as u16, 1))
    };
    for &id in &visible_nodes {
        let (node, centre, y) = (
            &state[id],
            centres[&id],
            i64::from(id.get_depth() - subtree_root.get_depth()) * level_height,
        );
        let on_path = view_model.selected.is_in_subtree(id);
        let (name, value_label) = split_node_label(state, id);
        let name = theme.fit_feature_name(&name, state.get_task(), slot_width as usize - 1);
        let mut values = wrap_value(theme, &value_label, slot_width as usize, value_row_count);
        values.resize(value_row_count, String::new());
        let probs = state.compute_probs(id);
        let class = select_display_class(&probs);
        let fit_to_slot = |text: &str| {
            theme
                .fit_to_width(text, slot_width as usize - 1)
                .trim()
                .to_string()
        };
        let mut probability_spans = vec![get_status_marker(theme, view_model, id)];
        match probs.len() {
            2 => probability_spans.extend(theme.build_bar(
                probs[class],
                (slot_width as usize - 11).min(15),
                theme.get_class_style(class),
            )),
            _ => probability_spans.push(Span::styled(
                theme.fit_to_width(view_model.get_class_label(class), slot_width as usize - 11),
                theme.get_class_style(class),
            )),
        }
        probability_spans.push(Span::raw(format!(
            "{:>6}",
            node.estimate.format_probability(probs[class])
        )));
        let style = if on_path { theme.accent } else { theme.base };
        let mut lines = vec![Line::styled(fit_to_slot(&name), theme.muted)];
        lines.extend(
            values
                .iter()
                .map(|value| Line::styled(fit_to_slot(value), style)),
        );
        lines.push(Line::from(probability_spans));
        let connector_row = y + level_height - 1;
        for (row, line) in (y..).zip(lines) {
            let Some(cell) = get_cell_area(centre - slot_width / 2, row, slot_width) else {
                continue;
            };
            canvas.render_line(cell, line.centered());
            canvas.click_regions.push((cell, ClickTarget::Node(id)));
            if id == view_model.selected {
                canvas.buffer.set_style(cell, theme.selection);
            }
        }
        if !expanded.contains(&id) {
            if let Some(cell) = get_cell_area(centre, connector_row, 1).filter(|_| !node.is_leaf())
            {
                canvas.render_line(cell, Span::styled("▾", theme.muted));
            }
            continue;
        }
        let [no, yes] = id.get_children().map(|child| centres[&child]);
        for x in no..=yes {
            let glyph = [(centre, "┴"), (no, "╭"), (yes, "╮")]
                .iter()
                .find(|entry| entry.0 == x)
                .map_or("─", |entry| entry.1);
            let is_highlighted = view_model
                .selected
                .is_in_subtree(id.get_child(Side::from_bool(x > centre)))
                || (x == centre && on_path);
            if let Some(cell) = get_cell_area(x, connector_row, 1) {
                canvas.render_line(
                    cell,
                    Span::styled(
                        glyph,
                        if is_highlighted {
                            theme.accent
                        } else {
                            theme.border
                        },
                    ),
                );
            }
        }
    }
    if visible_nodes.len() < state.iter_nodes().count() {
        canvas.render_caption(area, "follows the cursor");
    }
}

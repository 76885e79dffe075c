//! Renders the tree as nested HTML elements, so that the browser wraps each label in full.

use std::collections::BTreeMap;

use super::elements::{escape_text, render_block, render_styled_text};
use crate::{
    export::{formatting::format_probability, markup::render_element},
    task::ClassId,
    tree::{NodeId, TreeState},
};

/// Deeper columns would be too narrow on paper.
const MAX_HORIZONTAL_DEPTH: u32 = 4;

pub(super) const DIAGRAM_LEGEND: &str = "A branch marked \"or missing\" takes a value that is not known, and a category that is not listed.";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum TreeLayout {
    /// Left to right, or as an outline if the tree is too deep for that.
    Horizontal,
    Outline,
}

/// Lets a long column name wrap after an underscore.
fn render_branch(label: &str) -> String {
    let markup = escape_text(label).replace('_', "_<wbr>");
    render_element("span", &[("class", "branch")], &markup)
}

fn render_subtree(state: &TreeState, decisions: &BTreeMap<NodeId, ClassId>, id: NodeId) -> String {
    let mut node = render_styled_text("span", "id", &id.to_string())
        + &render_branch(&state.format_node_label(id))
        + &render_styled_text("span", "probability", &format_probability(state, id));
    let (class, children) = match decisions.get(&id) {
        Some(&decision) => {
            let class = if decision == 0 {
                "decision first"
            } else {
                "decision"
            };
            node += &render_styled_text("span", class, &state.get_task().classes[decision].label);
            ("node leaf", String::new())
        }
        None => {
            let subtrees = (id.get_children()).map(|child| render_subtree(state, decisions, child));
            ("node", render_block("children", &subtrees.concat()))
        }
    };
    let node = render_element(
        "div",
        &[("class", class), ("id", &format!("node-{id}"))],
        &node,
    );
    render_block("subtree", &(node + &children))
}

pub(super) fn render_tree_diagram(state: &TreeState, layout: TreeLayout) -> String {
    let depths = state.iter_nodes().map(|(id, _)| id.get_depth());
    let depth = depths.max().unwrap_or(0);
    let class = match layout == TreeLayout::Horizontal && depth <= MAX_HORIZONTAL_DEPTH {
        true => "tree horizontal",
        false => "tree outline",
    };
    render_element(
        "div",
        &[
            ("class", class),
            ("style", &format!("--levels:{}", depth + 1)),
        ],
        &render_subtree(state, &state.compute_decisions(), NodeId::ROOT),
    )
}

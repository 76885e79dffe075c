//! The panes of the main screen. Those that take a [`TreeViewModel`] can also render a past state.

mod candidates;
mod diagram;
mod histogram;
mod node;
mod outline;
mod status;

use std::collections::BTreeMap;

pub use diagram::render_diagram;
pub use histogram::build_histogram;
pub use node::render_node_details;
pub use outline::{list_visible_nodes, render_outline};
pub use status::{render_activity, render_header, render_score};

use super::ViewContext;
use crate::{
    controller::Controller,
    task::ClassId,
    tree::{NodeEstimate, NodeId, TreeState, select_display_class},
    util::text::format_percent,
};

pub struct TreeViewModel<'a> {
    pub state: &'a TreeState,
    pub selected: NodeId,
    /// Whether to highlight the path to the selected node and dim the other nodes.
    pub highlight_path: bool,
    /// `Some` when `state` is the controller's current state.
    controller: Option<&'a Controller>,
    decisions: BTreeMap<NodeId, ClassId>,
    tick_count: usize,
}

impl<'a> TreeViewModel<'a> {
    pub fn from_state(state: &'a TreeState, selected: NodeId) -> TreeViewModel<'a> {
        TreeViewModel {
            state,
            selected,
            highlight_path: false,
            controller: None,
            decisions: state.compute_decisions(),
            tick_count: 0,
        }
    }

    pub fn from_context(cx: ViewContext<'a>) -> TreeViewModel<'a> {
        TreeViewModel {
            controller: cx.controller,
            tick_count: cx.tick_count,
            ..TreeViewModel::from_state(cx.get_state(), cx.selected_node)
        }
    }

    fn is_working_on(&self, node: NodeId) -> bool {
        self.controller.is_some_and(|controller| {
            controller.is_working_on(node) && controller.get_pending_confirmation().is_none()
        })
    }

    fn get_class_label(&self, class: ClassId) -> &'a str {
        &self.state.get_task().classes[class].label
    }
}

/// The row count, or the estimated percentage of cases if there is no data.
pub fn format_node_size(estimate: &NodeEstimate) -> String {
    estimate.rows.map_or_else(
        || format!("~{}", format_percent(estimate.share)),
        |rows| rows.to_string(),
    )
}

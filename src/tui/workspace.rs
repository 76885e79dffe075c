//! The main screen: the selection, the folded nodes and the pane layout.

use std::collections::BTreeSet;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::{
    Constraint::{self, Fill, Length},
    Layout, Rect,
};

use super::{
    Action, Canvas, ClickTarget, Effect, KeyHint, ViewContext,
    commands::{iter_commands, parse_key_name},
    panes::{self, TreeViewModel},
    view::move_cursor,
};
use crate::{
    controller::{Controller, DataStatus, TreeEdit},
    tree::{Author, Candidate, NodeId, NodeKind, Side, Split, StopReason, TreeState},
};

/// Below this width, the focused candidate list and the diagram replace the outline.
const MIN_SIDE_BY_SIDE_WIDTH: u16 = 100;

/// The pane that fills the screen.
#[derive(Clone, Copy, PartialEq)]
enum ZoomedPane {
    Outline,
    /// The node pane, or the diagram if it is shown.
    Details,
}

pub struct Workspace {
    selected_node: NodeId,
    /// The index of the highlighted candidate. `Some` while the node pane has focus.
    candidate_index: Option<usize>,
    folded_nodes: BTreeSet<NodeId>,
    zoomed_pane: Option<ZoomedPane>,
    pub show_diagram: bool,
    /// Whether the selection follows the node being grown. Any key press clears it.
    pub follows_growth: bool,
}

impl Default for Workspace {
    fn default() -> Workspace {
        Workspace {
            selected_node: NodeId::ROOT,
            candidate_index: None,
            folded_nodes: BTreeSet::new(),
            zoomed_pane: None,
            show_diagram: false,
            follows_growth: false,
        }
    }
}

impl Workspace {
    pub fn get_selected_node(&self) -> NodeId {
        self.selected_node
    }

    pub fn get_highlighted_candidate<'a>(&self, state: &'a TreeState) -> Option<&'a Candidate> {
        state[self.selected_node]
            .candidates
            .get(self.candidate_index?)
    }

    /// Enlarges the outline, then the details, and then restores both.
    pub fn cycle_zoom(&mut self) {
        self.zoomed_pane = match self.zoomed_pane {
            None if self.candidate_index.is_none() && !self.show_diagram => {
                Some(ZoomedPane::Outline)
            }
            None | Some(ZoomedPane::Outline) => Some(ZoomedPane::Details),
            Some(ZoomedPane::Details) => None,
        };
    }

    pub fn select_node(&mut self, node: NodeId) {
        self.folded_nodes
            .retain(|folded_node| *folded_node == node || !node.is_in_subtree(*folded_node));
        (
            self.selected_node,
            self.candidate_index,
            self.follows_growth,
        ) = (node, None, false);
    }

    pub fn handle_click(&mut self, target: ClickTarget) {
        match target {
            ClickTarget::Node(node) => self.select_node(node),
            ClickTarget::Item(index) => {
                (self.candidate_index, self.follows_growth) = (Some(index), false)
            }
            ClickTarget::Key(_) => {}
        }
    }

    /// Moves the selection to its nearest existing ancestor, and drops folds and candidate indices
    /// that are no longer valid.
    pub fn clamp_selection(&mut self, state: &TreeState) {
        self.selected_node = self
            .selected_node
            .iter_from_root()
            .rfind(|id| state.get_node(*id).is_some())
            .unwrap_or(NodeId::ROOT);
        self.folded_nodes
            .retain(|id| state.get_node(*id).is_some_and(|node| !node.is_leaf()));
        let last_index = state[self.selected_node].candidates.len().checked_sub(1);
        self.candidate_index = self
            .candidate_index
            .zip(last_index)
            .map(|(index, last_index)| index.min(last_index));
    }

    pub fn follow_growth(&mut self, controller: &Controller) {
        if self.follows_growth && controller.get_pending_confirmation().is_none() {
            let active_node = controller
                .get_state()
                .iter_nodes()
                .find(|(id, _)| controller.is_working_on(*id));
            self.selected_node = active_node.map_or(NodeId::ROOT, |(id, _)| id);
        }
        self.clamp_selection(controller.get_state());
    }

    pub fn handle_key(&mut self, key: KeyEvent, cx: ViewContext) -> Vec<Effect> {
        self.follows_growth = false;
        let state = cx.get_state();
        let is_unmodified = !key
            .modifiers
            .intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
        if let Some(spec) =
            iter_commands().find(|spec| is_unmodified && parse_key_name(spec.key) == Some(key.code))
        {
            return vec![Effect::DispatchAction(spec.action)];
        }
        let candidate_count = state[self.selected_node].candidates.len();
        match (key.code, &mut self.candidate_index) {
            (KeyCode::Tab | KeyCode::BackTab, None) if candidate_count == 0 => {
                return vec![Effect::ShowError(
                    "no split has been proposed here; g asks for some".into(),
                )];
            }
            (KeyCode::Tab | KeyCode::BackTab, None) => self.candidate_index = Some(0),
            (KeyCode::Enter, None)
                if is_awaiting_choice(state, self.selected_node) && candidate_count > 0 =>
            {
                self.candidate_index = Some(0)
            }
            (
                KeyCode::Tab | KeyCode::BackTab | KeyCode::Esc | KeyCode::Left | KeyCode::Char('h'),
                Some(_),
            ) => self.candidate_index = None,
            (KeyCode::Esc, None) => self.zoomed_pane = None,
            (KeyCode::Enter, Some(index)) => {
                let proposed = state[self.selected_node].candidates[*index].split.clone();
                let reason = format!(
                    "Chosen from the splits proposed by {}. {}",
                    proposed.by, proposed.reason
                );
                let split = Split {
                    by: Author::Expert(cx.user_name.into()),
                    reason,
                    ..proposed
                };
                return vec![
                    Effect::apply_edit(TreeEdit::Split(self.selected_node, split)),
                    Effect::SelectNode(self.selected_node),
                ];
            }
            (code, Some(index)) => _ = move_cursor(index, candidate_count, code),
            (code, None) => self.navigate_tree(code, state),
        }
        vec![]
    }

    fn navigate_tree(&mut self, key: KeyCode, state: &TreeState) {
        let (node, is_split) = (self.selected_node, !state[self.selected_node].is_leaf());
        let is_expanded = is_split && !self.folded_nodes.contains(&node);
        match key {
            KeyCode::Enter | KeyCode::Left | KeyCode::Char('h') if is_expanded => {
                self.folded_nodes.insert(node);
            }
            KeyCode::Left | KeyCode::Char('h') => {
                self.selected_node = node.get_parent().unwrap_or(node)
            }
            KeyCode::Right | KeyCode::Char('l') if is_expanded => {
                self.selected_node = node.get_child(Side::No)
            }
            KeyCode::Enter | KeyCode::Right | KeyCode::Char('l') => {
                _ = self.folded_nodes.remove(&node)
            }
            _ => {
                let visible_nodes = panes::list_visible_nodes(state, &self.folded_nodes);
                let mut index = visible_nodes.iter().position(|id| *id == node).unwrap_or(0);
                move_cursor(&mut index, visible_nodes.len(), key);
                self.selected_node = visible_nodes[index];
            }
        }
    }

    pub fn render(&self, canvas: &mut Canvas, area: Rect, cx: ViewContext, focused: bool) {
        let controller = cx.get_controller();
        let strip_height = match area.height {
            _ if self.zoomed_pane.is_some() => 0,
            0..16 => 0,
            16..32 => 4,
            _ => 6,
        };
        let [header_area, body_area, strip_area] = area.layout(&Layout::vertical([
            Length(1),
            Fill(1),
            Length(strip_height),
        ]));
        panes::render_header(canvas, header_area, cx);
        let view_model = TreeViewModel::from_context(cx);
        let [tree_area, diagram_area, node_area] = self.split_body(body_area);
        if !tree_area.is_empty() {
            let has_focus = focused && self.candidate_index.is_none();
            panes::render_outline(
                canvas,
                tree_area,
                &view_model,
                &self.folded_nodes,
                has_focus,
            );
        }
        if !diagram_area.is_empty() {
            panes::render_diagram(canvas, diagram_area, &view_model);
        }
        if !node_area.is_empty() {
            let candidate_index = self.candidate_index.filter(|_| focused);
            panes::render_node_details(canvas, node_area, &view_model, candidate_index);
        }
        let [activity_area, score_area] = strip_area.layout(&Layout::horizontal([
            Fill(1),
            Length((strip_area.width / 2).max(44)),
        ]));
        panes::render_activity(canvas, activity_area, cx);
        panes::render_score(canvas, score_area, controller);
    }

    /// The areas of the outline, the diagram and the node pane. A hidden pane's area is empty.
    fn split_body(&self, area: Rect) -> [Rect; 3] {
        const HIDDEN: Constraint = Length(0);
        let has_candidate_focus = self.candidate_index.is_some();
        let is_narrow = area.width < MIN_SIDE_BY_SIDE_WIDTH;
        let [tree, details] = match self.zoomed_pane {
            Some(ZoomedPane::Outline) if !has_candidate_focus => [Fill(1), HIDDEN],
            Some(_) => [HIDDEN, Fill(1)],
            None if self.show_diagram && area.width >= 170 => {
                return area.layout(&Layout::horizontal([Length(56), Fill(1), Length(56)]));
            }
            None if is_narrow && (has_candidate_focus || self.show_diagram) => [HIDDEN, Fill(1)],
            None if self.show_diagram => [Fill(2), Fill(3)],
            None => [Fill(11), Fill(9)],
        };
        let constraints = match self.show_diagram && !has_candidate_focus {
            true => [tree, details, HIDDEN],
            false => [tree, HIDDEN, details],
        };
        area.layout(&Layout::horizontal(constraints))
    }

    /// Hints for the enabled commands, most useful first.
    pub fn get_key_hints(&self, cx: ViewContext) -> Vec<KeyHint> {
        use Action::*;
        let (controller, state) = (cx.get_controller(), cx.get_state());
        let mut hints = vec![];
        let mut actions = vec![Pause];
        match (self.candidate_index, &state[self.selected_node].kind) {
            (Some(_), _) => {
                hints.extend([("enter", "take this split"), ("esc", "back")]);
                actions.extend([Edit, Veto]);
            }
            (None, _) if is_awaiting_choice(state, self.selected_node) => {
                hints.push(("enter", "choose a split"));
                actions.extend([Prune, StepMode]);
            }
            (None, NodeKind::Failed { .. }) => hints.push(("g", "try again")),
            (None, _) if state.get_tree_approval().is_some() => {
                actions.extend([Export, TryCase, Evaluate, Edit])
            }
            (None, NodeKind::Split(_)) => actions.extend([
                Edit, Veto, ApproveAll, Undo, Calibrate, Refine, Approve, Prune, TryCase, Export,
            ]),
            (None, _) => actions.extend([
                Edit, GrowLevel, ApproveAll, Undo, Override, Approve, TryCase, Export,
            ]),
        }
        let root = &state[NodeId::ROOT];
        if self.candidate_index.is_none()
            && root.estimate.count_labels() == 0
            && !root.beliefs.is_empty()
            && state.get_tree_approval().is_none()
        {
            actions.insert(1, ReviewBeliefs);
        }
        if matches!(controller.get_data_status(), DataStatus::Unavailable { .. }) {
            actions.insert(0, Relocate);
        }
        match (self.zoomed_pane, self.show_diagram) {
            (Some(_), _) => actions.insert(0, Zoom),
            (None, true) => actions = [vec![Diagram, Zoom], actions].concat(),
            (None, false) => actions.extend([Zoom, Diagram]),
        }
        actions.extend([Calls, History, Quit, Palette, Help]);
        let to_hint = |action: Action| match action.get_spec() {
            spec if action == Pause && controller.get_pending_confirmation().is_some() => {
                (spec.key, "resume")
            }
            spec => (spec.key, spec.name),
        };
        hints.extend(
            actions
                .into_iter()
                .filter(|action| action.get_disabled_reason(cx).is_none())
                .map(to_hint),
        );
        if self.candidate_index.is_none() && !state[self.selected_node].candidates.is_empty() {
            hints.insert(hints.len().saturating_sub(2).min(4), ("tab", "splits"));
        }
        hints
    }
}

fn is_awaiting_choice(state: &TreeState, node: NodeId) -> bool {
    state[node].kind == NodeKind::Leaf(StopReason::Waiting)
}

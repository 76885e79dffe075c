//! Brings a grown tree to a new size or depth, keeping the expert's work.

use std::collections::BTreeSet;

use super::{
    criterion::{GiniCriterion, SplitCriterion, SplitSides},
    grow::frontier::compute_priority,
};
use crate::tree::{
    Author, Candidate, Checklist, GrowthOptions, Node, NodeId, NodeKind, StopReason, TreeEvent,
    TreeSize, TreeState, argmax,
};

/// The events that set `options` and remove the splits below a lowered depth. With `size`, they also
/// remove the splits beyond it, or open the leaves that it leaves room to split.
pub fn plan_resize(
    state: &TreeState,
    options: GrowthOptions,
    size: Option<TreeSize>,
) -> Vec<TreeEvent> {
    let options = GrowthOptions {
        size: size.unwrap_or(options.size),
        ..options
    };
    let (current, depth) = (state.get_options(), options.depth);
    let (max_size, should_grow) = match size {
        // A checklist is fitted to its size, so it is replaced and not trimmed.
        Some(_) if state.grows_checklists() => (0, true),
        Some(TreeSize::Conditions(count)) => (count, count > state.count_conditions()),
        size => (u32::MAX, size.is_some()),
    };
    // The expert can grow a node past the depth limit, so only lowering the limit trims by depth.
    let max_depth = if depth < current.depth {
        depth
    } else {
        u32::MAX
    };
    let kept_splits = select_kept_splits(state, list_protected_splits(state), max_size, max_depth);
    let mut events = vec![];
    if options != *current {
        events.push(TreeEvent::Options(options));
    }
    for (id, node) in state.iter_nodes() {
        if kept_splits.contains(&id)
            || id
                .get_parent()
                .is_some_and(|parent| !kept_splits.contains(&parent))
        {
            continue;
        }
        let is_openable = should_grow && id.get_depth() < depth && !state.is_locked(id);
        if is_openable && (!node.is_leaf() || is_reopenable(node)) {
            events.push(TreeEvent::Opened { node: id, depth });
        } else if !node.is_leaf() {
            events.push(build_pruning_event(id, depth));
        }
    }
    events
}

fn is_reopenable(leaf: &Node) -> bool {
    let is_limited = matches!(
        leaf.kind,
        NodeKind::Leaf(StopReason::Size | StopReason::NoSignal | StopReason::Depth)
    );
    is_limited && !has_override(leaf)
}

/// The events that prune the subtree below `subtree_root` until the tree is no larger and no deeper
/// than `original`, or than the depth option.
pub fn plan_subtree_pruning(
    state: &TreeState,
    subtree_root: NodeId,
    original: &TreeState,
) -> Vec<TreeEvent> {
    let iter_splits = || {
        state
            .iter_nodes()
            .filter(|(_, node)| !node.is_leaf())
            .map(|(id, _)| id)
    };
    let mut kept = list_protected_splits(state);
    kept.extend(iter_splits().filter(|id| *id == subtree_root || !id.is_in_subtree(subtree_root)));
    let depths = original
        .iter_subtree(subtree_root)
        .map(|(id, _)| id.get_depth());
    let max_depth = depths.fold(state.get_options().depth, u32::max);
    let kept = select_kept_splits(state, kept, original.count_conditions(), max_depth);
    iter_splits()
        .filter(|id| {
            !kept.contains(id) && id.get_parent().is_some_and(|parent| kept.contains(&parent))
        })
        .map(|node| build_pruning_event(node, max_depth))
        .collect()
}

/// The event that exchanges the subtrees of `node`, if each then gets the side of `candidate` whose
/// probabilities are nearer its own. A new text test may be the negation of the old one.
pub fn plan_child_swap(
    state: &TreeState,
    node: NodeId,
    candidate: &Candidate,
) -> Option<TreeEvent> {
    state[node].get_test()?;
    let [no, yes] = node.get_children().map(|child| state.compute_probs(child));
    let [new_no, new_yes] = candidate.branches.each_ref().map(|side| &side.probs);
    let alignment: f64 = (0..no.len())
        .map(|class| (yes[class] - no[class]) * (new_yes[class] - new_no[class]))
        .sum();
    (alignment < 0.0).then_some(TreeEvent::ChildrenSwapped { node })
}

/// The events that reopen each part of a subtree that holds none of the expert's work.
pub fn plan_reopening(state: &TreeState, subtree_root: NodeId) -> Vec<TreeEvent> {
    let kept = list_protected_splits(state);
    let depth = state.get_options().depth.max(subtree_root.get_depth() + 1);
    let is_reopened = |(id, node): &(NodeId, &Node)| {
        let is_topmost =
            *id == subtree_root || id.get_parent().is_some_and(|parent| kept.contains(&parent));
        let is_pruned = *id != subtree_root && node.kind == NodeKind::Leaf(StopReason::Pruned);
        is_topmost
            && !(kept.contains(id) || state.is_locked(*id) || has_override(node) || is_pruned)
    };
    let reopened = state.iter_subtree(subtree_root).filter(is_reopened);
    reopened
        .map(|(node, _)| TreeEvent::Opened { node, depth })
        .collect()
}

fn has_override(node: &Node) -> bool {
    node.probs_override.is_some() || node.decision_override.is_some()
}

fn build_pruning_event(node: NodeId, max_depth: u32) -> TreeEvent {
    let reason = match node.get_depth() < max_depth {
        true => StopReason::Size,
        false => StopReason::Depth,
    };
    TreeEvent::MarkedLeaf { node, reason }
}

fn iter_protected_splits(state: &TreeState) -> impl Iterator<Item = NodeId> {
    state
        .iter_nodes()
        .filter_map(|(id, node)| find_protected_split(state, id, node))
}

/// The number of nodes that hold the expert's work.
pub fn count_protected_nodes(state: &TreeState) -> usize {
    iter_protected_splits(state).count()
}

/// Whether `subtree_root` or a descendant was written, edited, pruned, locked or approved by the
/// expert. A note or steer on `subtree_root` itself survives a new split there, and does not count.
pub fn has_expert_work(state: &TreeState, subtree_root: NodeId) -> bool {
    state.is_locked(subtree_root)
        || state.iter_subtree(subtree_root).any(|(id, node)| {
            find_protected_split(state, id, node)
                .is_some_and(|split| split.is_in_subtree(subtree_root))
                || has_override(node)
                || node.approval.is_some()
                || node.kind == NodeKind::Leaf(StopReason::Pruned)
        })
}

/// The splits that the expert's work depends on.
fn list_protected_splits(state: &TreeState) -> BTreeSet<NodeId> {
    iter_protected_splits(state)
        .flat_map(|id| id.iter_from_root())
        .collect()
}

/// `kept`, and then the other splits in the order in which best-first growth takes them, while they
/// fit.
fn select_kept_splits(
    state: &TreeState,
    mut kept: BTreeSet<NodeId>,
    max_size: u32,
    max_depth: u32,
) -> BTreeSet<NodeId> {
    // The first cut of a checklist on a path pays for its items.
    let get_cost = |id: NodeId| {
        let get_checklist = |id: NodeId| Checklist::from_test(state[id].get_test()?);
        let mut ancestors = id.iter_from_root().filter(|&ancestor| ancestor != id);
        match get_checklist(id) {
            None => 1,
            checklist if ancestors.any(|ancestor| get_checklist(ancestor) == checklist) => 0,
            Some(checklist) => checklist.items.len() as u32,
        }
    };
    let mut size: u32 = kept.iter().map(|&id| get_cost(id)).sum();
    let is_removable = |id: &NodeId| !state[*id].is_leaf() && id.get_depth() < max_depth;
    let children = kept.iter().flat_map(|id| id.get_children());
    let mut frontier: Vec<NodeId> = children
        .chain([NodeId::ROOT])
        .filter(|id| !kept.contains(id))
        .filter(is_removable)
        .collect();
    while !frontier.is_empty() {
        let id = frontier.remove(argmax(
            frontier.iter().map(|&id| get_split_priority(state, id)),
        ));
        if get_cost(id) == 0 || size + get_cost(id) <= max_size {
            size += get_cost(id);
            kept.insert(id);
            frontier.extend(id.get_children().into_iter().filter(is_removable));
        }
    }
    kept
}

/// The deepest split that must stay for a lock, test, override, note or steer at `id` to stay.
fn find_protected_split(state: &TreeState, id: NodeId, node: &Node) -> Option<NodeId> {
    let is_locked = state.is_locked(id);
    if node
        .get_split()
        .is_some_and(|split| is_locked || matches!(split.by, Author::Expert(_)))
    {
        return Some(id);
    }
    let has_text = !node.note.is_empty() || !node.steer.is_empty();
    id.get_parent()
        .filter(|_| is_locked || has_override(node) || has_text)
}

/// The priority recorded when the split was grown or, without one, its Gini gain.
fn get_split_priority(state: &TreeState, id: NodeId) -> f64 {
    let mut candidates = state[id].candidates.iter();
    match candidates.find(|candidate| Some(&candidate.split.test) == state[id].get_test()) {
        Some(candidate) => compute_priority(candidate),
        None => {
            let sides =
                SplitSides::from_estimates(id.get_children().map(|child| &state[child].estimate));
            state[id].estimate.share * GiniCriterion.compute_gain(sides)
        }
    }
}

//! Grows CART on the labels alone.

use super::frontier::compute_priority;
use crate::{
    learn::{branch::node_rows::Branch, learner::Learner, teacher::model::TeacherModel},
    tree::{Candidate, GrowthOptions, NodeId, TreeEvent, TreeState, argmax, compute_gini},
};

/// Grows best-first to the tree's number of conditions or, if it has none, to the depth option.
/// Ignores beliefs, overrides and vetoes.
pub fn fit_cart_baseline(learner: &Learner, state: &TreeState) -> TreeState {
    let tree_depth = state.iter_nodes().map(|(id, _)| id.get_depth()).max();
    let depth = tree_depth.unwrap_or(0).max(state.get_options().depth);
    let options = GrowthOptions {
        depth,
        ..GrowthOptions::default()
    };
    let empty_state = TreeState::new(
        state.get_task().clone(),
        options,
        state.get_sources().to_vec(),
    );
    let teacher = TeacherModel::from_labels_only(learner.get_training_sample(state), state);
    let root = Branch::from_root(&empty_state, &teacher);
    let max_split_count = match state.count_conditions() {
        0 => usize::MAX,
        condition_count => condition_count as usize,
    };
    assemble_cart(&root, find_cart_splits(&root, max_split_count))
}

/// At most `max_count` splits below `root`, best first, down to the depth option.
pub fn find_cart_splits(root: &Branch, max_count: usize) -> Vec<(NodeId, Candidate)> {
    let depth = root.state.get_options().depth;
    let root = Branch {
        data: root.data.clone(),
        ..*root
    };
    let (mut frontier, mut splits) = (Vec::from_iter(find_cart_split(root, depth)), vec![]);
    while !frontier.is_empty() && splits.len() < max_count {
        let priorities = frontier
            .iter()
            .map(|(_, candidate)| compute_priority(candidate));
        let (branch, best) = frontier.remove(argmax(priorities));
        let children = branch.split_into_children(&best.split.test);
        frontier.extend(
            children
                .into_iter()
                .filter_map(|child| find_cart_split(child, depth)),
        );
        splits.push((branch.node, best));
    }
    splits
}

/// The ungrown tree of `root` with `splits`, in which a parent precedes its children.
pub fn assemble_cart(root: &Branch, splits: Vec<(NodeId, Candidate)>) -> TreeState {
    let root_estimate = vec![(NodeId::ROOT, root.data.stats.estimate.clone())];
    let split_events = splits
        .into_iter()
        .map(|(node, candidate)| TreeEvent::Split {
            node,
            candidate: Box::new(candidate),
            depth: 0,
        });
    let mut tree = root.state.clone();
    for event in [TreeEvent::Estimates(root_estimate)]
        .into_iter()
        .chain(split_events)
    {
        // Only a split beyond `MAX_DEPTH` can be rejected, and the tree is valid without it.
        tree.apply(event).ok();
    }
    tree
}

fn find_cart_split(branch: Branch, max_depth: u32) -> Option<(Branch, Candidate)> {
    if branch.node.get_depth() >= max_depth
        || compute_gini(&branch.data.stats.estimate.probs) < 1e-7
    {
        return None;
    }
    let best = branch.find_candidates().into_iter().next()?;
    Some((branch, best))
}

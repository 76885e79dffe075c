//! The CART comparator: grown on the labels under a tree's constraints, and pruned to its size.

use crate::{
    learn::{
        branch::node_rows::Branch,
        grow::{
            cart::{assemble_cart, find_cart_splits},
            frontier::compute_priority,
        },
        hyperparameters::CART_GROWTH_FACTOR,
        learner::Learner,
        teacher::model::TeacherModel,
    },
    tree::{Candidate, GrowthOptions, NodeId, TestKind, TreeSize, TreeState},
};

/// The number of conditions in the tree of `state`, or in its rules if they predict.
pub fn count_active_conditions(state: &TreeState) -> u32 {
    match state.get_active_rule_set() {
        Some(_) => state.collect_active_tests().len() as u32,
        None => state.count_conditions(),
    }
}

/// Without a minimum leaf size in the options, a leaf has the square root of the label count, since
/// CART does not shrink the rates of small leaves.
pub fn fit_pruned_cart(learner: &Learner, state: &TreeState) -> TreeState {
    let size = count_active_conditions(state);
    let depths = state.iter_nodes().map(|(id, _)| id.get_depth());
    let options = GrowthOptions {
        depth: depths.fold(state.get_options().depth, u32::max),
        tests: vec![TestKind::Threshold, TestKind::Category, TestKind::Missing],
        ..GrowthOptions::default()
    };
    let ungrown = state.to_ungrown(options.with_size(TreeSize::Conditions(size)), |_| true);
    let mut teacher = TeacherModel::from_labels_only(learner.get_training_sample(state), state);
    let default_min_leaf = (teacher.label_count as f64).sqrt().floor().max(1.0);
    teacher.min_leaf_rows = (state.get_options().min_leaf).map_or(default_min_leaf, f64::from);
    let root = Branch::from_root(&ungrown, &teacher);
    let mut splits = find_cart_splits(&root, CART_GROWTH_FACTOR * size as usize);
    while splits.len() > size as usize
        && let Some(weakest) = find_weakest_link(&splits, splits.len() - size as usize)
    {
        splits.retain(|(node, _)| !node.is_in_subtree(weakest));
    }
    assemble_cart(&root, splits)
}

/// Of the subtrees with at most `max_split_count` splits, the one with the least gain for each.
fn find_weakest_link(splits: &[(NodeId, Candidate)], max_split_count: usize) -> Option<NodeId> {
    let subtrees = splits.iter().filter_map(|&(root, _)| {
        let subtree = splits.iter().filter(|(node, _)| node.is_in_subtree(root));
        let gains: Vec<f64> = subtree.map(|(_, split)| compute_priority(split)).collect();
        let mean_gain = gains.iter().sum::<f64>() / gains.len() as f64;
        (gains.len() <= max_split_count).then_some((root, mean_gain))
    });
    let weakest = subtrees.min_by(|a, b| a.1.total_cmp(&b.1));
    weakest.map(|(root, _)| root)
}

//! Finds the branch of a node, from the cache or from its parent's branch.

use super::node_rows::Branch;
use crate::{
    learn::teacher::{branch_cache::BranchCacheKey, model::TeacherModel},
    tree::{Condition, NodeId, SplitTest, TreeState},
    util::sync::lock_ignoring_poison,
};

/// `None` below a question or similar test, whose scores can change while the test stays equal.
fn build_cache_key(state: &TreeState, node: NodeId) -> Option<BranchCacheKey> {
    let path_tests = node
        .iter_from_root()
        .filter_map(|id| Some((id.get_parent()?, state.get_parent_condition(id)?.test)));
    let make_key_part = |(ancestor, test): (NodeId, SplitTest)| {
        // The root's beliefs are already part of the teacher model.
        let beliefs = if ancestor == NodeId::ROOT {
            &[][..]
        } else {
            &state[ancestor].beliefs
        };
        (!test.get_kind().needs_recorded_scores()).then(|| (test, beliefs.to_vec()))
    };
    path_tests.map(make_key_part).collect()
}

impl<'a> Branch<'a> {
    pub fn from_node(state: &'a TreeState, teacher: &'a TeacherModel, node: NodeId) -> Branch<'a> {
        Branch::from_ancestors(state, teacher, node).apply_node_beliefs()
    }

    /// The branch of `node` before the node's own beliefs are applied.
    pub fn from_ancestors(
        state: &'a TreeState,
        teacher: &'a TeacherModel,
        node: NodeId,
    ) -> Branch<'a> {
        let Some((parent, Condition { test, side })) =
            node.get_parent().zip(state.get_parent_condition(node))
        else {
            return Branch::from_root(state, teacher);
        };
        let cache_key = build_cache_key(state, node);
        let cached = lock_ignoring_poison(&teacher.branch_cache.0)
            .get(&node)
            .filter(|(cached_key, _)| Some(cached_key) == cache_key.as_ref())
            .map(|(_, entry)| entry.clone());
        let data = cached.unwrap_or_else(|| {
            let children = Branch::from_node(state, teacher, parent).split_into_children(&test);
            let entries = children.map(|child| child.data);
            let data = entries[side as usize].clone();
            if let Some(cache_key) = cache_key {
                let keyed_entries = entries.map(|entry| (cache_key.clone(), entry));
                lock_ignoring_poison(&teacher.branch_cache.0)
                    .extend(parent.get_children().into_iter().zip(keyed_entries));
            }
            data
        });
        Branch {
            state,
            teacher,
            node,
            data,
        }
    }
}

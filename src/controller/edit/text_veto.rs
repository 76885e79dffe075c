//! Keeps the subtrees of a text test that is being replaced.

use super::editor::{EditError, TreeEditor};
use crate::{
    learn,
    task::FeatureKind,
    tree::{NodeId, Side, Split, TreeEvent, argmax},
};

impl TreeEditor<'_> {
    /// If `node` tests a text, aligns its subtrees with the sides of `replacement` or, without one,
    /// removes the test alone. Returns whether the test was removed.
    pub(super) fn keep_subtrees_of_text_test(
        &mut self,
        node: NodeId,
        replacement: Option<&Split>,
    ) -> Result<bool, EditError> {
        let state = &self.get_state().clone();
        let feature = state[node]
            .get_test()
            .and_then(|test| state.get_task().get_feature(&test.feature));
        let is_text_test = feature.is_some_and(|feature| feature.kind == FeatureKind::Text);
        let Some(learner) = self.find_blocking_learner()?.filter(|_| is_text_test) else {
            return Ok(false);
        };
        if let Some(split) = replacement {
            let candidate = learn::evaluate_test(learner, state, node, &split.test);
            self.transaction
                .apply_all(learn::plan_child_swap(state, node, &candidate))?;
            return Ok(false);
        }
        let rank_side = |side: Side| {
            let child = node.get_child(side);
            let has_split = !state[child].is_leaf();
            (
                has_split,
                learn::has_expert_work(state, child),
                state.iter_subtree(child).count(),
            )
        };
        let side = Side::from_bool(rank_side(Side::Yes) > rank_side(Side::No));
        if !rank_side(side).0 {
            return Ok(false);
        }
        self.apply_event(TreeEvent::Lifted { node, side })?;
        self.reestimate_subtree(node)?;
        // The expert's tests on the other side move to the largest leaf.
        if let (true, true, _) = rank_side(side.opposite()) {
            let leaves: Vec<_> = self
                .get_state()
                .iter_subtree(node)
                .filter(|(_, node)| node.is_leaf())
                .collect();
            let (leaf, _) = leaves[argmax(leaves.iter().map(|(_, leaf)| leaf.estimate.share))];
            self.copy_subtree(state, node.get_child(side.opposite()), leaf)?;
        }
        self.remove_redundant_splits(node)?;
        Ok(true)
    }
}

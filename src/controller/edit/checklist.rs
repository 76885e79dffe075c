//! Replaces the items that a veto, a feature's role or a fixed direction excludes from a checklist.

use super::editor::{EditError, TreeEditor};
use crate::{
    learn,
    tree::{Checklist, ChecklistItem, NodeId, TreeState},
};

impl TreeEditor<'_> {
    /// If the checklist at `node` has items for which `is_excluded` holds, replaces each with the
    /// best other item and returns true. The remaining items, their points and the cuts stay.
    pub(super) fn replace_excluded_items(
        &mut self,
        node: NodeId,
        is_excluded: impl Fn(&TreeState, &ChecklistItem) -> bool,
    ) -> Result<bool, EditError> {
        let state = &self.get_state().clone();
        let Some(checklist) = state[node].get_test().and_then(Checklist::from_test) else {
            return Ok(false);
        };
        let mut items = checklist.items.to_vec();
        items.retain(|item| !is_excluded(state, item));
        let excluded_count = checklist.items.len() - items.len();
        let (true, Some(root), Some(class)) = (
            excluded_count > 0,
            state.find_checklist_root(checklist),
            state.find_scored_class(checklist),
        ) else {
            return Ok(false);
        };
        let Some(learner) = self.find_blocking_learner()? else {
            return Ok(false);
        };
        for _ in 0..excluded_count {
            let mut suggestions =
                learn::suggest_items(learner, state, root, &items, class).into_iter();
            items.extend(suggestions.find(|item| !is_excluded(state, item)));
        }
        let revised = Checklist {
            items: &items,
            ..checklist
        };
        learn::update_checklist_cuts(learner, &mut self.transaction, revised)?;
        self.remove_redundant_splits(NodeId::ROOT)?;
        Ok(true)
    }

    /// Replaces each item that contradicts a direction. Returns a suffix for the step description.
    pub(super) fn replace_non_monotone_items(&mut self) -> Result<&'static str, EditError> {
        let mut suffix = "";
        // The estimates before the edit show which class each checklist counts toward.
        for checklist in self.original_state.list_checklists() {
            let node = self.get_state().find_checklist_root(checklist);
            if let Some((node, class)) = node.zip(self.original_state.find_scored_class(checklist))
                && self.replace_excluded_items(node, |state, item| {
                    !learn::is_item_monotone(state, item, class)
                })?
            {
                suffix = "; the checklist items that contradicted it are replaced";
            }
        }
        Ok(suffix)
    }
}

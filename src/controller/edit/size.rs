//! Edits of the limits on growth: depth, size, leaf size and kinds of test.

use super::editor::{EditError, TreeEditor};
use crate::{
    controller::ControllerError,
    learn::{self, plan_resize},
    tree::{GrowthOptions, NodeId, TestKind, TreeEvent, TreeSize},
};

impl TreeEditor<'_> {
    pub(super) fn set_growth_options(
        &mut self,
        options: GrowthOptions,
    ) -> Result<String, EditError> {
        let step = match options.min_leaf {
            min_leaf if min_leaf == self.get_state().get_options().min_leaf => {
                format!("grow to depth {}", options.depth)
            }
            Some(row_count) => format!("require at least {row_count} rows in a new leaf"),
            None => "scale the minimum leaf size to the table".into(),
        };
        let events = plan_resize(self.get_state(), options, None);
        self.transaction.apply_all(events)?;
        Ok(step)
    }

    pub(super) fn set_test_kinds(&mut self, tests: Vec<TestKind>) -> Result<String, EditError> {
        let names: Vec<&str> = tests.iter().map(|kind| kind.get_name()).collect();
        let options = GrowthOptions {
            tests,
            ..self.get_state().get_options().clone()
        };
        self.apply_event(TreeEvent::Options(options))?;
        self.transaction
            .apply_all(learn::plan_reopening(self.get_state(), NodeId::ROOT))?;
        Ok(format!("grow again with these tests: {}", names.join(", ")))
    }

    pub(super) fn resize_tree(&mut self, size: TreeSize) -> Result<String, EditError> {
        let state = self.get_state();
        let (old_count, is_growing) = (state.count_conditions(), state.is_growing());
        let events = plan_resize(
            state,
            state.get_options().clone().with_size(size),
            Some(size),
        );
        let changes_nodes = events
            .iter()
            .any(|event| !matches!(event, TreeEvent::Options(_)));
        let refusal = match size {
            _ if changes_nodes || is_growing => None,
            TreeSize::Conditions(count) if count < old_count => {
                Some("every remaining split holds a lock or your own work; prune one with x")
            }
            TreeSize::Conditions(count) if count > old_count => {
                Some("no leaf can be split further; raise the depth, or grow a pruned leaf with g")
            }
            _ => None,
        };
        if let Some(message) = refusal {
            return Ok(ControllerError::reject(message)?);
        }
        self.transaction.apply_all(events)?;
        Ok(format!("set the size to {size}"))
    }
}

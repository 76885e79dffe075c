//! Checks a command's preconditions against the session and the selected node.

use super::{
    Action, ViewContext,
    commands::Precondition::{
        CanRedo, CanUndo, HasData, HasJobs, HasLabels, IsLeaf, IsSplit, NotGrowing, Unlocked,
        Writable,
    },
};
use crate::controller::DataStatus;

impl Action {
    /// The reason why the action is disabled, or `None` if all its preconditions hold.
    pub fn get_disabled_reason(self, cx: ViewContext) -> Option<String> {
        let (controller, state, id) = (cx.get_controller(), cx.get_state(), cx.selected_node);
        let require = |is_met: bool, reason: &str| (!is_met).then(|| reason.to_string());
        self.get_spec()
            .preconditions
            .iter()
            .find_map(|precondition| match precondition {
                Writable => require(
                    controller.get_session().is_writable(),
                    "this session is open for review only; fork it from its history (H)",
                ),
                HasData if *controller.get_data_status() == DataStatus::Loading => None,
                HasData => controller
                    .get_dataset()
                    .err()
                    .map(|error| error.to_string()),
                IsSplit => require(
                    !state[id].is_leaf(),
                    "a leaf has no test; select a node that splits",
                ),
                IsLeaf => require(
                    state[id].is_leaf(),
                    "this applies to a leaf; an inner node averages its leaves",
                ),
                Unlocked => state
                    .find_blocking_lock(id)
                    .map(|locked_node| format!("node {locked_node} is locked; L there unlocks it")),
                HasJobs => require(
                    controller.is_busy()
                        || controller.get_explaining_node().is_some()
                        || controller.get_pending_confirmation().is_some(),
                    "nothing is running",
                ),
                NotGrowing => {
                    let selected_node_only = matches!(self, Action::Approve);
                    require(
                        !if selected_node_only {
                            state[id].is_open()
                        } else {
                            state.is_growing()
                        },
                        "the tree is still growing; wait, or stop it with X",
                    )
                }
                HasLabels => require(
                    state[id].estimate.count_labels() > 0,
                    "no labelled row reaches this node; i labels cases",
                ),
                CanUndo => require(
                    controller
                        .get_session()
                        .get_journal()
                        .peek_undo_step()
                        .is_some(),
                    "nothing to undo",
                ),
                CanRedo => require(
                    controller
                        .get_session()
                        .get_journal()
                        .peek_redo_step()
                        .is_some(),
                    "nothing to redo",
                ),
            })
    }
}

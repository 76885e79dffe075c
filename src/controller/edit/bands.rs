//! Several cuts of one number, as a chain of splits along the yes side.

use super::editor::{EditError, TreeEditor, reject};
use crate::tree::{NodeId, Side, Split, SplitTest, TestKind, TreeEvent};

impl TreeEditor<'_> {
    /// `tests` are ascending thresholds of one feature. Cuts already in the chain are moved. The
    /// node's subtrees stay below the lowest and the highest band, and a new band is a leaf.
    pub(super) fn split_into_bands(
        &mut self,
        first_node: NodeId,
        tests: Vec<SplitTest>,
    ) -> Result<String, EditError> {
        let Some(feature) = tests.first().map(|test| test.feature.clone()) else {
            return reject("bands need at least one threshold");
        };
        let (mut node, mut labels) = (first_node, vec![]);
        for test in tests {
            self.get_state().require_node(node)?;
            let label = test.format_label(Side::Yes, self.get_state().get_task());
            if self.get_state().find_veto(node, &test).is_some() {
                return reject(format!("{label} is vetoed; lift that veto first"));
            }
            labels.push(label);
            let split = Split {
                test,
                by: self.get_author(),
                reason: "Set by hand.".into(),
            };
            let has_other_test = self.get_state()[node].get_test().is_some_and(|test| {
                test.feature != feature || test.get_kind() != TestKind::Threshold
            });
            if node != first_node && has_other_test {
                let (split, side) = (split.clone(), Side::Yes);
                self.apply_event(TreeEvent::Inserted { node, split, side })?;
            }
            self.set_split(node, split)?;
            node = node.get_child(Side::Yes);
        }
        Ok(format!(
            "split node {first_node} into bands at {}",
            labels.join(", ")
        ))
    }
}

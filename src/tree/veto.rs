//! Vetoes: the tests and features that the expert has excluded, and their scope.

use serde::{Deserialize, Serialize};

use super::{NodeId, Predicate, Side, SplitTest};
use crate::task::Task;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Veto {
    pub node: NodeId,
    pub target: VetoTarget,
    pub reason: String,
    pub by: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum VetoTarget {
    /// Excludes this test from all later growth. At the veto's node, a threshold or category test
    /// also excludes its whole feature, since the next best split would otherwise be nearly
    /// identical.
    Test(SplitTest),
    /// Excludes the feature from the node's subtree.
    Feature(String),
}

impl Veto {
    /// Whether this veto excludes every test of `feature` at `node`.
    pub fn excludes_feature(&self, node: NodeId, feature: &str) -> bool {
        match &self.target {
            VetoTarget::Feature(name) => name == feature && node.is_in_subtree(self.node),
            VetoTarget::Test(test) => {
                let is_tabular_test = matches!(
                    test.predicate,
                    Predicate::Threshold { .. } | Predicate::Category { .. }
                );
                is_tabular_test && node == self.node && test.feature == feature
            }
        }
    }

    pub fn excludes_test(&self, node: NodeId, test: &SplitTest, task: &Task) -> bool {
        test.list_features()
            .iter()
            .any(|feature| self.excludes_feature(node, feature))
            || matches!(&self.target, VetoTarget::Test(vetoed) if self.covers_test(vetoed, node, test, task))
    }

    /// A vetoed test is also excluded as a checklist's item. In the veto's subtree, a vetoed
    /// checklist is excluded at every total.
    fn covers_test(&self, vetoed: &SplitTest, node: NodeId, test: &SplitTest, task: &Task) -> bool {
        match (vetoed.get_checklist(), test.get_checklist()) {
            (Some((vetoed_items, _)), Some((items, _))) if node.is_in_subtree(self.node) => {
                vetoed_items == items
            }
            (Some(_), _) => vetoed.is_equivalent_to(test, task),
            (None, _) => test
                .list_feature_tests()
                .iter()
                .any(|part| vetoed.is_equivalent_to(part, task)),
        }
    }

    /// Describes the veto's target, as in "age > 50" or "age, anywhere".
    pub fn format_target(&self, task: &Task) -> String {
        match &self.target {
            VetoTarget::Test(test) => test.format_label(Side::Yes, task),
            VetoTarget::Feature(name) if self.node == NodeId::ROOT => format!("{name}, anywhere"),
            VetoTarget::Feature(name) => format!("{name}, from node {} down", self.node),
        }
    }
}

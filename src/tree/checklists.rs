//! The checklists that a tree's points tests share, and the tree's size in conditions.

use super::{ChecklistItem, NodeEstimate, NodeId, SplitTest, TestKind, TreeState, argmax};
use crate::task::ClassId;

/// A checklist, which one or more nodes cut at different totals.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Checklist<'a> {
    pub name: &'a str,
    pub items: &'a [ChecklistItem],
}

impl<'a> Checklist<'a> {
    pub fn from_test(test: &'a SplitTest) -> Option<Checklist<'a>> {
        let (name, (items, _)) = (&test.feature, test.get_checklist()?);
        Some(Checklist { name, items })
    }
}

/// The class whose probability rises most from the no side to the yes side.
pub fn find_favoured_class([no, yes]: [&NodeEstimate; 2]) -> ClassId {
    argmax(yes.probs.iter().zip(&no.probs).map(|(yes, no)| yes - no))
}

impl TreeState {
    fn iter_tests(&self) -> impl Iterator<Item = &SplitTest> {
        self.iter_nodes().filter_map(|(_, node)| node.get_test())
    }

    /// Each distinct checklist once, the root's first.
    pub fn list_checklists(&self) -> Vec<Checklist<'_>> {
        let mut checklists = vec![];
        for checklist in self.iter_tests().filter_map(Checklist::from_test) {
            if !checklists.contains(&checklist) {
                checklists.push(checklist);
            }
        }
        checklists
    }

    /// The topmost node that cuts `checklist`.
    pub fn find_checklist_root(&self, checklist: Checklist) -> Option<NodeId> {
        let mut ids = self.iter_nodes().map(|(id, _)| id);
        ids.find(|&id| self[id].get_test().and_then(Checklist::from_test) == Some(checklist))
    }

    /// The class that a higher total of `checklist` makes more likely.
    pub fn find_scored_class(&self, checklist: Checklist) -> Option<ClassId> {
        let children = self.find_checklist_root(checklist)?.get_children();
        Some(find_favoured_class(
            children.map(|child| &self[child].estimate),
        ))
    }

    /// One for each plain test, and one for each item of each checklist, however often it is cut.
    pub fn count_conditions(&self) -> u32 {
        let plain_tests = self
            .iter_tests()
            .filter(|test| test.get_checklist().is_none());
        let item_counts = self
            .list_checklists()
            .into_iter()
            .map(|checklist| checklist.items.len());
        (plain_tests.count() + item_counts.sum::<usize>()) as u32
    }

    /// The increase in [`TreeState::count_conditions`] from splitting a leaf on `test`.
    pub fn count_added_conditions(&self, test: &SplitTest) -> u32 {
        match Checklist::from_test(test) {
            None => 1,
            Some(checklist) if self.list_checklists().contains(&checklist) => 0,
            Some(checklist) => checklist.items.len() as u32,
        }
    }

    /// Whether growth may take points tests, which make a tree of one size no part of the next.
    pub fn grows_checklists(&self) -> bool {
        self.get_options().tests.contains(&TestKind::Points)
    }

    /// Whether growth may cut an ancestor's checklist again at `node`, which adds no condition.
    pub fn allows_free_split(&self, node: NodeId) -> bool {
        let path = self.get_path_conditions(node);
        self.grows_checklists()
            && path
                .iter()
                .any(|condition| condition.test.get_checklist().is_some())
    }

    /// A name for a new checklist at `node` that no feature and no checklist outside its subtree
    /// has. It includes the node's id, because nodes are searched concurrently.
    pub fn choose_checklist_name(&self, node: NodeId) -> String {
        let is_used = |name: &str| {
            let mut other_nodes = self.iter_nodes().filter(|(id, _)| !id.is_in_subtree(node));
            self.get_task().get_feature(name).is_some()
                || other_nodes
                    .any(|(_, other)| other.get_test().is_some_and(|test| test.feature == name))
        };
        let mut name = match node {
            NodeId::ROOT => "score".to_string(),
            _ => format!("score{node}"),
        };
        while is_used(&name) {
            name.insert_str(0, "total ");
        }
        name
    }
}

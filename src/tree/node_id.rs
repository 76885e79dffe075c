//! Node ids use heap indexing: the root is 1, and the children of n are 2n (no) and 2n + 1 (yes).
//!
//! Ids therefore do not depend on the order in which model replies arrive.

use std::fmt;

use serde::{Deserialize, Serialize};

pub const MAX_DEPTH: u32 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    No,
    Yes,
}

impl Side {
    pub const BOTH: [Side; 2] = [Side::No, Side::Yes];

    pub fn from_bool(is_yes: bool) -> Side {
        Side::BOTH[usize::from(is_yes)]
    }

    pub fn opposite(self) -> Side {
        Side::from_bool(self == Side::No)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "u32")]
pub struct NodeId(u32);

impl NodeId {
    pub const ROOT: NodeId = NodeId(1);

    pub fn get_child(self, side: Side) -> NodeId {
        NodeId(2 * self.0 + side as u32)
    }

    pub fn get_children(self) -> [NodeId; 2] {
        Side::BOTH.map(|side| self.get_child(side))
    }

    pub fn get_parent(self) -> Option<NodeId> {
        (self.0 > 1).then_some(NodeId(self.0 / 2))
    }

    /// The side of its parent that this node is on.
    pub fn get_side(self) -> Side {
        Side::from_bool(self.0 % 2 == 1)
    }

    pub fn get_depth(self) -> u32 {
        self.0.ilog2()
    }

    /// The ids on the path from the root to this node, both included.
    pub fn iter_from_root(self) -> impl DoubleEndedIterator<Item = NodeId> {
        (0..=self.get_depth())
            .rev()
            .map(move |levels_up| NodeId(self.0 >> levels_up))
    }

    /// Whether this node is `subtree_root` or one of its descendants.
    pub fn is_in_subtree(self, subtree_root: NodeId) -> bool {
        let relative_depth = self.get_depth().checked_sub(subtree_root.get_depth());
        relative_depth.is_some_and(|relative_depth| self.0 >> relative_depth == subtree_root.0)
    }

    /// The id of this node after the subtree rooted at `from` moves to `to`.
    pub fn rebase(self, from: NodeId, to: NodeId) -> NodeId {
        let relative_depth = self.get_depth() - from.get_depth();
        NodeId(self.0 - (from.0 << relative_depth) + (to.0 << relative_depth))
    }
}

impl TryFrom<u32> for NodeId {
    type Error = String;

    fn try_from(id: u32) -> Result<NodeId, String> {
        match id.checked_ilog2() {
            Some(..=MAX_DEPTH) => Ok(NodeId(id)),
            _ => Err(format!("{id} is not a valid node id; the root is 1")),
        }
    }
}

impl From<NodeId> for u32 {
    fn from(id: NodeId) -> u32 {
        id.0
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn node_ids_encode_path_from_root() {
        let [no, yes] = NodeId(3).get_children();
        assert_eq!((no, yes, yes.get_depth()), (NodeId(6), NodeId(7), 2));
        assert!(NodeId(13).is_in_subtree(NodeId(3)) && !NodeId(13).is_in_subtree(NodeId(2)));
        assert!(NodeId(13).iter_from_root().eq([1, 3, 6, 13].map(NodeId)));
        assert_eq!(NodeId(13).rebase(NodeId(6), NodeId(3)), NodeId(7));
        assert!(NodeId::try_from(0).is_err());
    }
}

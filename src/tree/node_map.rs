//! The nodes of a tree, with indexes that spare each event a scan of all of them.

use std::sync::Arc;

use imbl::{OrdMap, OrdSet};

use super::{Node, NodeId};

/// A persistent map: a clone takes constant time, and an update copies one path of the map.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct NodeMap {
    nodes: OrdMap<NodeId, Arc<Node>>,
    open_ids: OrdSet<NodeId>,
    approved_count: usize,
}

impl NodeMap {
    pub fn get_node(&self, id: NodeId) -> Option<&Node> {
        self.nodes.get(&id).map(Arc::as_ref)
    }

    pub fn iter_nodes(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.nodes.iter().map(|(id, node)| (*id, node.as_ref()))
    }

    pub fn iter_open_ids(&self) -> impl Iterator<Item = NodeId> {
        self.open_ids.iter().copied()
    }

    pub fn count_nodes(&self) -> usize {
        self.nodes.len()
    }

    pub fn count_approved_nodes(&self) -> usize {
        self.approved_count
    }

    /// `id` must be unused.
    pub fn insert_node(&mut self, id: NodeId, node: Arc<Node>) {
        if node.is_open() {
            self.open_ids.insert(id);
        }
        self.approved_count += usize::from(node.approval.is_some());
        self.nodes.insert(id, node);
    }

    /// `id` must exist.
    pub fn remove_node(&mut self, id: NodeId) -> Arc<Node> {
        let node = self.nodes.remove(&id).expect("the event was validated");
        if node.is_open() {
            self.open_ids.remove(&id);
        }
        self.approved_count -= usize::from(node.approval.is_some());
        node
    }

    pub fn update_node(&mut self, id: NodeId, update: impl FnOnce(&mut Node)) {
        let mut node = self.remove_node(id);
        update(Arc::make_mut(&mut node));
        self.insert_node(id, node);
    }
}

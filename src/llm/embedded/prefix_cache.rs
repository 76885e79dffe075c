//! The KV cache, as a trie of recently computed tokens.
//!
//! Prompts with a common prefix share nodes, within a batch and across calls.

use std::collections::HashMap;

use super::attention::KvCacheEntry;

pub type TrieNodeId = usize;

#[derive(Default)]
pub struct TrieNode {
    pub token: u32,
    pub position: usize,
    /// One entry per layer.
    pub kv_entries: Vec<KvCacheEntry>,
    parent: Option<TrieNodeId>,
    /// Invariant: at least the `last_used` of every child.
    last_used: u64,
}

#[derive(Default)]
pub struct PrefixCache {
    pub nodes: Vec<TrieNode>,
    children: HashMap<(Option<TrieNodeId>, u32), TrieNodeId>,
    free_list: Vec<TrieNodeId>,
    clock: u64,
}

impl PrefixCache {
    /// Returns the node of the last of `tokens`, appending any nodes that it creates to
    /// `new_nodes`, parents first. Stops and returns `None` if `new_nodes` would exceed
    /// `max_new_nodes`.
    pub fn insert_sequence(
        &mut self,
        tokens: &[u32],
        new_nodes: &mut Vec<TrieNodeId>,
        max_new_nodes: usize,
    ) -> Option<TrieNodeId> {
        self.clock += 1;
        let mut parent = None;
        for (position, &token) in tokens.iter().enumerate() {
            let id = match self.children.get(&(parent, token)) {
                Some(&id) => id,
                None if new_nodes.len() >= max_new_nodes => return None,
                None => *new_nodes.push_mut(self.insert_node(TrieNode {
                    token,
                    position,
                    parent,
                    ..TrieNode::default()
                })),
            };
            self.nodes[id].last_used = self.clock;
            parent = Some(id);
        }
        parent
    }

    fn insert_node(&mut self, node: TrieNode) -> TrieNodeId {
        let id = self.free_list.pop().unwrap_or_else(|| {
            self.nodes.push(TrieNode::default());
            self.nodes.len() - 1
        });
        self.children.insert((node.parent, node.token), id);
        self.nodes[id] = node;
        id
    }

    /// Iterates from node `id` up through its ancestors.
    pub fn iter_path(&self, id: TrieNodeId) -> impl Iterator<Item = &TrieNode> {
        std::iter::successors(Some(&self.nodes[id]), |node| {
            Some(&self.nodes[node.parent?])
        })
    }

    /// Evicts the least recently used nodes, deepest first, until at most `capacity` remain.
    pub fn evict_to_capacity(&mut self, capacity: usize) {
        let excess = self.children.len().saturating_sub(capacity);
        if excess == 0 {
            return;
        }
        let mut ids: Vec<TrieNodeId> = self.children.values().copied().collect();
        let eviction_key = |&id: &TrieNodeId| {
            (
                self.nodes[id].last_used,
                std::cmp::Reverse(self.nodes[id].position),
            )
        };
        ids.select_nth_unstable_by_key(excess - 1, eviction_key);
        for &id in &ids[..excess] {
            let node = std::mem::take(&mut self.nodes[id]);
            self.children.remove(&(node.parent, node.token));
            self.free_list.push(id);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count_inserted_nodes(trie: &mut PrefixCache, tokens: &[u32]) -> usize {
        let mut new_nodes = Vec::new();
        let last_node = trie
            .insert_sequence(tokens, &mut new_nodes, usize::MAX)
            .unwrap();
        assert!(
            trie.iter_path(last_node)
                .map(|node| node.token)
                .eq(tokens.iter().rev().copied())
        );
        new_nodes.len()
    }

    #[test]
    fn shares_prefixes_and_evicts_least_recently_used_leaves() {
        let mut trie = PrefixCache::default();
        assert_eq!(count_inserted_nodes(&mut trie, &[1, 2, 3, 4]), 4);
        assert_eq!(count_inserted_nodes(&mut trie, &[1, 2, 5]), 1);
        trie.evict_to_capacity(4);
        assert_eq!(count_inserted_nodes(&mut trie, &[1, 2, 5]), 0);
        assert_eq!(count_inserted_nodes(&mut trie, &[1, 2, 3, 4]), 1);
    }
}

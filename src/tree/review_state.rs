//! Validates and applies review events.

use std::sync::Arc;

use super::{Comment, CommentThread, InvalidEvent, NodeId, ReviewEvent, TreeState};

fn validate_comment(comment: &Comment) -> Result<(), InvalidEvent> {
    match comment.by.trim().is_empty() || comment.text.trim().is_empty() {
        true => Err(InvalidEvent::EmptyComment),
        false => Ok(()),
    }
}

impl TreeState {
    pub fn get_threads(&self) -> &[CommentThread] {
        &self.threads
    }

    pub fn iter_open_threads(&self) -> impl Iterator<Item = &CommentThread> {
        let threads = self.threads.iter();
        threads.filter(|thread| thread.resolution.is_none())
    }

    fn require_thread(&self, index: usize) -> Result<&CommentThread, InvalidEvent> {
        let thread = self.threads.get(index);
        thread.ok_or(InvalidEvent::ThreadNotFound(index.saturating_add(1)))
    }

    pub(super) fn validate_review_event(&self, event: &ReviewEvent) -> Result<(), InvalidEvent> {
        match event {
            ReviewEvent::Commented(thread) => {
                self.require_node(thread.node)?;
                thread.comments.first().ok_or(InvalidEvent::EmptyComment)?;
                thread.comments.iter().try_for_each(validate_comment)
            }
            ReviewEvent::Replied { thread, comment } => {
                self.require_thread(*thread)?;
                validate_comment(comment)
            }
            ReviewEvent::Resolved { thread, .. } => {
                match self.require_thread(*thread)?.resolution {
                    Some(_) => Err(InvalidEvent::ThreadResolved(thread + 1)),
                    None => Ok(()),
                }
            }
            ReviewEvent::Attributed { node, .. } => self.require_node(*node),
        }
    }

    pub(super) fn apply_review_event(&mut self, event: ReviewEvent) {
        match event {
            ReviewEvent::Commented(thread) => Arc::make_mut(&mut self.threads).push(thread),
            ReviewEvent::Replied { thread, comment } => {
                let thread = &mut Arc::make_mut(&mut self.threads)[thread];
                thread.comments.push(comment);
                thread.resolution = None;
            }
            ReviewEvent::Resolved { thread, resolution } => {
                Arc::make_mut(&mut self.threads)[thread].resolution = Some(resolution)
            }
            ReviewEvent::Attributed {
                node,
                annotation,
                by,
            } => self.nodes.update_node(node, |node| {
                node.annotation_authors.insert(annotation, by);
            }),
        }
    }

    /// Moves each thread in the subtree of `subtree_root` to the node that `map_node` gives.
    pub(super) fn move_threads(
        &mut self,
        subtree_root: NodeId,
        map_node: impl Fn(NodeId) -> NodeId,
    ) {
        for thread in Arc::make_mut(&mut self.threads) {
            if thread.node.is_in_subtree(subtree_root) {
                thread.node = map_node(thread.node);
            }
        }
    }
}

//! Review records: comment threads, and the authors of annotations. None affects a prediction or
//! an approval.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::NodeId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comment {
    pub by: String,
    pub at: Timestamp,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resolution {
    pub by: String,
    pub at: Timestamp,
}

/// A comment with its replies. Threads are never removed, so their indices are stable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommentThread {
    /// Follows the node when it moves, and becomes its nearest ancestor when it is removed.
    pub node: NodeId,
    /// The node's test or label at the time of the first comment.
    pub subject: String,
    /// Oldest first, and never empty.
    pub comments: Vec<Comment>,
    /// `None` while the thread is open.
    pub resolution: Option<Resolution>,
}

impl CommentThread {
    pub fn format_status(&self) -> String {
        match &self.resolution {
            Some(resolution) => format!("resolved by {}", resolution.by),
            None => "open".into(),
        }
    }

    /// As in "#1 on node 3 (age > 50): open", for the thread at `index` 0.
    pub fn format_heading(&self, index: usize) -> String {
        let (node, subject, status) = (self.node, &self.subject, self.format_status());
        format!("#{} on node {node} ({subject}): {status}", index + 1)
    }
}

/// A value of a node that a person sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Annotation {
    Probs,
    Decision,
    Note,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReviewEvent {
    Commented(CommentThread),
    /// Appends to the thread at index `thread`, and reopens it.
    Replied {
        thread: usize,
        comment: Comment,
    },
    Resolved {
        thread: usize,
        resolution: Resolution,
    },
    /// Records who last set `annotation` on `node`.
    Attributed {
        node: NodeId,
        annotation: Annotation,
        by: String,
    },
}

impl ReviewEvent {
    /// The events that give `node` these `authors`.
    pub fn iter_attributions(
        node: NodeId,
        authors: &BTreeMap<Annotation, String>,
    ) -> impl Iterator<Item = ReviewEvent> {
        authors
            .iter()
            .map(move |(&annotation, by)| ReviewEvent::Attributed {
                node,
                annotation,
                by: by.clone(),
            })
    }
}

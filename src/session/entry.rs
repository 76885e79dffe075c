//! The records of a session file, one JSON value per line.

use std::{path::PathBuf, sync::Arc};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::hash::compute_evidence_fingerprint;
use crate::{
    data::{DataSource, RowFingerprints},
    llm::Exchange,
    metrics::{ComparatorScores, DriftReference, Evidence, Metrics},
    task::Task,
    tree::{GrowthOptions, NodeId, TreeEvent, TreeState},
};

/// The session format that this build writes.
pub const FORMAT_VERSION: u32 = 2;

/// The first line of a session file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SessionHeader {
    #[serde(rename = "espalier_session")]
    pub version: u32,
    pub task: Task,
    pub options: GrowthOptions,
    pub sources: Vec<DataSource>,
}

/// Any line after the header.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JournalEntry {
    #[serde(rename = "frame")]
    Transaction(Transaction),
    Undo(AuthorTimestamp),
    Redo(AuthorTimestamp),
    Call(LlmCallRecord),
    #[serde(rename = "look")]
    HoldoutEvaluation(Box<HoldoutEvaluation>),
    Evidence(Box<EvidenceRecord>),
    Imported(ImportedHistory),
    /// The rows of the data files whose hashes, joined by spaces, are `sources`.
    Fingerprints {
        sources: String,
        rows: Arc<RowFingerprints>,
    },
    /// The histograms of the working rows of the data files that `sources` names, as above.
    DriftReference {
        sources: String,
        reference: DriftReference,
    },
    /// The data file with content hash `hash` is now at `path`.
    Moved {
        hash: String,
        path: PathBuf,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AuthorTimestamp {
    pub by: String,
    pub at: Timestamp,
}

impl AuthorTimestamp {
    pub fn now(author: &str) -> AuthorTimestamp {
        AuthorTimestamp {
            by: author.into(),
            at: Timestamp::now(),
        }
    }
}

/// Events that are applied atomically. They share one line, so a torn write keeps all of them or
/// none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transaction {
    pub stamp: AuthorTimestamp,
    /// Description of the user action. `None` for a job's transaction, which is undone together
    /// with the preceding step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
    pub events: Vec<TreeEvent>,
    /// Binds the approvals in `events` to the content approved. Recording the transaction sets it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval_hash: Option<String>,
}

impl Transaction {
    pub fn new(user: &str, step: Option<String>, events: Vec<TreeEvent>) -> Transaction {
        Transaction {
            stamp: AuthorTimestamp::now(user),
            step,
            events,
            approval_hash: None,
        }
    }

    pub fn has_approval(&self) -> bool {
        let mut events = self.events.iter();
        events.any(|event| matches!(event, TreeEvent::Approved { .. }))
    }
}

/// One step of an exported history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub by: String,
    pub at: Timestamp,
    pub what: String,
}

/// What happened to an imported tree before this session began.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ImportedHistory {
    pub history: Vec<Change>,
    /// The number of holdout evaluations that have no entry in this session.
    #[serde(rename = "look_count")]
    pub holdout_evaluation_count: usize,
}

/// An LLM request and response, with the node that it was made for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LlmCallRecord {
    pub node: NodeId,
    pub exchange: Exchange,
}

/// A report's evidence, with the fingerprint of the state that it was computed for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EvidenceRecord {
    pub fingerprint: String,
    #[serde(flatten)]
    pub evidence: Evidence,
}

impl EvidenceRecord {
    pub fn new(state: &TreeState, evidence: Evidence) -> EvidenceRecord {
        EvidenceRecord {
            fingerprint: compute_evidence_fingerprint(state),
            evidence,
        }
    }
}

/// One evaluation on the holdout rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HoldoutEvaluation {
    pub stamp: AuthorTimestamp,
    /// Fingerprint of the scored predictions. An edit changes it, which seals the holdout score
    /// again.
    #[serde(rename = "tree")]
    pub tree_fingerprint: String,
    pub metrics: Metrics,
    /// On the same rows.
    #[serde(flatten)]
    pub comparators: ComparatorScores,
}

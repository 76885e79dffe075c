//! The JSON export format. Its schema is `docs/tree.schema.json`.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use crate::session::Change;
use crate::{
    data::DataSource,
    llm::TokenUsage,
    metrics::{ComparatorScores, DriftReference, Evidence, Metrics},
    questions,
    session::{Session, hash, redaction::collect_history},
    task::{FeatureRole, Task},
    tree::{
        Annotation, Approval, Author, BaseRateSource, Belief, BeliefOverride, CommentThread,
        DecisionPolicy, Explanation, GrowthOptions, NodeEstimate, NodeId, NodeKind, Probs, RuleSet,
        Side, SplitTest, StopReason, TreeState, Veto,
    },
};

pub const DOCUMENT_VERSION: u64 = 2;
pub const MAX_DOCUMENT_BYTES: usize = 64 << 20;

/// Export metadata that is in the session journal but not in the tree state.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Provenance {
    pub history: Vec<Change>,
    /// The number of holdout evaluations so far.
    pub holdout_evaluation_count: usize,
    /// The holdout metrics, if they were computed for the current tree.
    pub held_out_metrics: Option<Metrics>,
    pub held_out_comparators: ComparatorScores,
    pub drift_reference: Option<DriftReference>,
    pub usage: TokenUsage,
    /// The models that were called.
    pub models: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DataFileRecord {
    pub name: String,
    pub hash: String,
    pub rows: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sheet: Option<String>,
    /// The row of the column names, if the user gave it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub header_row: Option<u64>,
    /// The revision of the reader. `None` is revision 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<u8>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DocumentMetrics {
    pub working: Option<Metrics>,
    pub held_out: Option<Metrics>,
    #[serde(default)]
    pub held_out_comparators: ComparatorScores,
    pub held_out_looks: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NodeRecord {
    pub id: NodeId,
    pub parent: Option<NodeId>,
    /// The branch of the parent that leads to this node.
    pub side: Option<Side>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test: Option<SplitTest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<Author>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// The model's own sentence on why the split's direction holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub explanation: Option<Explanation>,
    /// Why growth stopped at this leaf. `None` for a split, and for a leaf that is still open.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop: Option<StopReason>,
    /// The predicted class probabilities.
    pub probs: Probs,
    /// Whether the node has no labelled rows, so that `probs` is only an estimate.
    pub unchecked: bool,
    /// The label of a leaf's predicted class.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decision: Option<String>,
    pub probs_by_expert: bool,
    pub decision_by_expert: bool,
    pub estimate: NodeEstimate,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
    /// The model's beliefs at this node, used to estimate probabilities when an imported tree is
    /// edited.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub beliefs: Vec<Belief>,
    /// Who last set the override of the probabilities or the decision, or the note.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub authors: BTreeMap<Annotation, String>,
    pub locked: bool,
    /// The latest approval.
    pub approval: Option<Approval>,
    /// The other approvers' approvals, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_approvals: Vec<Approval>,
}

impl NodeRecord {
    /// Oldest first.
    pub fn list_approvals(&self) -> impl Iterator<Item = &Approval> {
        self.earlier_approvals.iter().chain(&self.approval)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TreeDocument {
    #[serde(rename = "espalier_tree")]
    pub version: u64,
    /// Identifies the content that is approved: see [`hash::compute_content_hash`].
    pub hash: String,
    /// Covers every other key, with the approvals, metrics and history.
    #[serde(default)]
    pub checksum: String,
    pub draft: bool,
    /// The last of `approvals`.
    pub approval: Option<Approval>,
    /// One for each approver of the tree, oldest first.
    #[serde(default)]
    pub approvals: Vec<Approval>,
    pub task: Task,
    pub policy: DecisionPolicy,
    /// Informative only: an import derives it again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_rate_source: Option<BaseRateSource>,
    /// The root is first.
    pub nodes: Vec<NodeRecord>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule_set: Option<RuleSet>,
    /// The prompts for answering the tree's question tests, if it has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asking: Option<Value>,
    pub vetoes: Vec<Veto>,
    /// The expert's belief overrides, by feature name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub stances: BTreeMap<String, BeliefOverride>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub comments: Vec<CommentThread>,
    pub metrics: DocumentMetrics,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
    /// The language models that took part.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub models: Vec<String>,
    /// The histograms that `drift` compares new rows with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drift_reference: Option<DriftReference>,
    pub options: GrowthOptions,
    pub data: Vec<DataFileRecord>,
    pub history: Vec<Change>,
    pub usage: TokenUsage,
    /// Whether the file that this was read from was changed outside Espalier.
    #[serde(skip)]
    pub has_hash_mismatch: bool,
}

impl From<&DataSource> for DataFileRecord {
    fn from(source: &DataSource) -> DataFileRecord {
        let name = source
            .path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into();
        DataFileRecord {
            name,
            hash: source.hash.clone(),
            rows: source.rows,
            sheet: source.sheet.clone(),
            header_row: source.header_row,
            revision: source.revision,
        }
    }
}

impl DataFileRecord {
    /// An export stores only the file name, which is resolved in `directory`.
    pub fn to_source(&self, directory: &Path) -> DataSource {
        DataSource {
            path: directory.join(Path::new(&self.name).file_name().unwrap_or_default()),
            hash: self.hash.clone(),
            rows: self.rows,
            sheet: self.sheet.clone(),
            header_row: self.header_row,
            revision: self.revision,
        }
    }
}

fn build_node_records(state: &TreeState) -> Vec<NodeRecord> {
    let decisions = state.compute_decisions();
    let records = state.iter_nodes().map(|(id, node)| NodeRecord {
        id,
        parent: id.get_parent(),
        side: id.get_parent().map(|_| id.get_side()),
        test: node.get_test().cloned(),
        by: node.get_split().map(|split| split.by.clone()),
        reason: node
            .get_split()
            .map(|split| split.reason.clone())
            .unwrap_or_default(),
        explanation: state.find_explanation(id).cloned(),
        stop: if let NodeKind::Leaf(stop) = node.kind {
            Some(stop)
        } else {
            None
        },
        probs: state.compute_probs(id),
        unchecked: node.estimate.count_labels() == 0,
        decision: decisions
            .get(&id)
            .map(|&class| state.get_task().classes[class].label.clone()),
        probs_by_expert: node.probs_override.is_some(),
        decision_by_expert: node.decision_override.is_some(),
        estimate: node.estimate.clone(),
        note: node.note.clone(),
        beliefs: node.beliefs.clone(),
        authors: node.annotation_authors.clone(),
        locked: node.locked,
        approval: node.approval.clone(),
        earlier_approvals: node.earlier_approvals.clone(),
    });
    records.collect()
}

/// The language models behind the beliefs and the tests, with `recorded_names`.
pub(super) fn list_models(state: &TreeState, recorded_names: &[String]) -> Vec<String> {
    let mut names: BTreeSet<&String> = recorded_names.iter().collect();
    for (_, node) in state.iter_nodes() {
        names.extend(node.beliefs.iter().map(|belief| &belief.model));
        if let Some(Author::Model(name)) = node.get_split().map(|split| &split.by) {
            names.insert(name);
        }
    }
    names.into_iter().cloned().collect()
}

/// `reference` without the columns that have been excluded since it was recorded.
fn redact_reference(reference: &DriftReference, task: &Task) -> DriftReference {
    let mut features = reference.features.clone();
    features.retain(|histogram| {
        let role = task
            .get_feature(&histogram.name)
            .map(|feature| feature.role);
        matches!(role, Some(FeatureRole::Used | FeatureRole::Protected))
    });
    DriftReference { features }
}

/// Hashes every key of an exported `tree` except `checksum`.
pub(super) fn compute_tree_checksum(mut tree: Value) -> String {
    if let Some(fields) = tree.as_object_mut() {
        fields.shift_remove("checksum");
    }
    hash::compute_checksum(&tree)
}

impl TreeDocument {
    pub const ALTERED_NOTE: &str =
        "this file was changed outside Espalier, so its tree is not approved";

    /// The session's tree with the record of who did what to it.
    pub fn from_session(session: &Session) -> TreeDocument {
        let (log, state) = (session.get_journal(), session.get_state());
        let look = session.find_current_look();
        let provenance = Provenance {
            history: collect_history(log, state),
            holdout_evaluation_count: log.count_looks(),
            held_out_metrics: look.map(|look| look.metrics.clone()),
            held_out_comparators: look
                .map(|look| look.comparators.clone())
                .unwrap_or_default(),
            drift_reference: session.find_drift_reference().cloned(),
            usage: log.usage,
            models: log.usage_by_model.keys().cloned().collect(),
        };
        let mut document = TreeDocument {
            has_hash_mismatch: session.has_invalid_approval(),
            ..TreeDocument::new(state, &provenance)
        };
        if let Some(evidence) = session.find_current_evidence() {
            document.set_evidence(evidence.clone());
        }
        document
    }

    /// The held-out rows are described only once their score has been opened.
    pub fn set_evidence(&mut self, mut evidence: Evidence) {
        (evidence.cohort.held_out).take_if(|_| self.metrics.held_out.is_none());
        self.evidence = Some(evidence);
        self.update_checksum();
    }

    pub fn new(state: &TreeState, provenance: &Provenance) -> TreeDocument {
        let policy = match (state.get_active_rule_set(), state.get_policy()) {
            // The export omits the rule set's `cells`, which a sensitivity target needs, so the
            // resolved costs are stored.
            (Some(rule_set), sensitivity_policy @ DecisionPolicy::Sensitivity { .. }) => {
                DecisionPolicy::Costs(rule_set.compute_costs(sensitivity_policy))
            }
            (_, policy) => policy.clone(),
        };
        let mut document = TreeDocument {
            version: DOCUMENT_VERSION,
            hash: String::new(),
            checksum: String::new(),
            draft: state.get_tree_approval().is_none(),
            approval: state.get_tree_approval().cloned(),
            approvals: state.list_approvals().into_iter().cloned().collect(),
            task: state.get_task().clone(),
            policy,
            base_rate_source: (state.get_active_rule_set().is_none())
                .then(|| state.get_base_rate_source()),
            nodes: build_node_records(state),
            rule_set: state.get_rule_set().map(|rule_set| RuleSet {
                label_counts: vec![],
                ..rule_set.clone()
            }),
            asking: questions::iter_question_nodes(state)
                .next()
                .and_then(|_| questions::build_prompt_spec().ok()),
            vetoes: state.get_vetoes().to_vec(),
            stances: state.get_belief_overrides().clone(),
            comments: state.get_threads().to_vec(),
            evidence: None,
            models: list_models(state, &provenance.models),
            metrics: DocumentMetrics {
                working: Metrics::from_recorded_counts(state).ok(),
                held_out: provenance.held_out_metrics.clone(),
                held_out_comparators: provenance.held_out_comparators.clone(),
                held_out_looks: provenance.holdout_evaluation_count,
            },
            drift_reference: (provenance.drift_reference.as_ref())
                .map(|reference| redact_reference(reference, state.get_task())),
            options: state.get_options().clone(),
            data: state
                .get_sources()
                .iter()
                .map(DataFileRecord::from)
                .collect(),
            history: provenance.history.clone(),
            usage: provenance.usage,
            has_hash_mismatch: false,
        };
        document.redact_task();
        document.redact_records();
        document.update_hashes(state);
        document
    }

    /// Sets `hash` and `checksum`, given the `state` that this document describes.
    pub(super) fn update_hashes(&mut self, state: &TreeState) {
        self.hash = hash::compute_content_hash(state, &self.task);
        self.update_checksum();
    }

    fn update_checksum(&mut self) {
        let tree = serde_json::to_value(&*self).expect("every field has a JSON form");
        self.checksum = compute_tree_checksum(tree);
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("every field has a JSON form") + "\n"
    }
}

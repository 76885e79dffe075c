//! Imports an exported tree, for prediction or further editing.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{
    DOCUMENT_VERSION, ExportError, MAX_DOCUMENT_BYTES, NodeRecord, TreeDocument,
    json::{compute_tree_checksum, list_models},
};
use crate::{
    metrics::Metrics,
    session::{format_1, hash::compute_content_hash, redaction::redact_step_text},
    task::{FeatureKind, MAX_CATEGORIES, MAX_CLASSES, MAX_FEATURES, Task},
    tree::{Author, Candidate, NodeId, ReviewEvent, Split, StopReason, TreeEvent, TreeState},
};

fn ensure_well_formed(
    condition: bool,
    message: impl FnOnce() -> String,
) -> Result<(), ExportError> {
    if condition {
        Ok(())
    } else {
        Err(ExportError::Malformed(message()))
    }
}

fn is_within_limits(task: &Task) -> bool {
    let has_valid_category_count = |kind: &FeatureKind| !matches!(kind, FeatureKind::Category { categories, .. } if categories.len() > MAX_CATEGORIES);
    (2..=MAX_CLASSES).contains(&task.classes.len())
        && task.features.len() <= MAX_FEATURES
        && task
            .features
            .iter()
            .all(|feature| has_valid_category_count(&feature.kind))
}

impl TreeDocument {
    /// Reads any format as the current one. A file that does not match its hashes is read as a
    /// draft, with no approvals, scores or history.
    pub fn parse(text: &str) -> Result<TreeDocument, ExportError> {
        #[derive(Deserialize)]
        struct DocumentVersion {
            espalier_tree: u64,
        }

        if text.len() > MAX_DOCUMENT_BYTES {
            return Err(ExportError::TooLarge);
        }
        let text = text.trim_start_matches('\u{feff}');
        let malformed = |error: serde_json::Error| ExportError::Malformed(error.to_string());
        let mut tree: Value = serde_json::from_str(text).map_err(malformed)?;
        let version = DocumentVersion::deserialize(&tree)
            .map_err(malformed)?
            .espalier_tree;
        if version > DOCUMENT_VERSION {
            return Err(ExportError::UnsupportedVersion(version));
        }
        let is_format_1 = version < 2;
        let is_intact_format_1 = is_format_1 && format_1::verify_tree(&mut tree);
        let mut document = TreeDocument::deserialize(&tree).map_err(malformed)?;
        let state = document.to_state()?;
        let is_intact = match is_format_1 {
            true => is_intact_format_1,
            false => {
                document.checksum == compute_tree_checksum(tree)
                    && document.hash == compute_content_hash(&state, &document.task)
            }
        };
        if is_format_1 {
            document.migrate_format_1(&state);
        }
        if !is_intact {
            document.remove_unverified_records();
        }
        document.models = list_models(&state, &document.models);
        document.redact_records();
        document.update_hashes(&state);
        let class_count = document.task.classes.len();
        let has_valid_confusion_shape = |m: &Metrics| {
            m.confusion.len() == class_count
                && m.confusion.iter().all(|row| row.len() == class_count)
        };
        let mut scores = document.list_all_metrics().into_iter();
        ensure_well_formed(scores.all(has_valid_confusion_shape), || {
            "its confusion matrix does not match its class count".into()
        })?;
        Ok(document)
    }

    fn list_all_metrics(&self) -> Vec<&Metrics> {
        let validation = (self.evidence.iter()).flat_map(|evidence| &evidence.cross_validation);
        let comparators = (validation.clone().map(|validation| &validation.comparators))
            .chain([&self.metrics.held_out_comparators])
            .flat_map(|scores| scores.list_scores());
        let subgroups = (self.evidence.iter()).flat_map(|evidence| evidence.subgroups.values());
        (self.metrics.working.iter().chain(&self.metrics.held_out))
            .chain(subgroups.flatten().map(|(_, metrics)| metrics))
            .chain(validation.map(|validation| &validation.metrics))
            .chain(comparators.map(|(_, metrics)| metrics))
            .collect()
    }

    fn migrate_format_1(&mut self, state: &TreeState) {
        self.version = DOCUMENT_VERSION;
        self.approvals = state.list_approvals().into_iter().cloned().collect();
        self.approval = self.approvals.last().cloned();
        for change in &mut self.history {
            change.what = redact_step_text(&change.what, state);
        }
    }

    fn remove_unverified_records(&mut self) {
        for node in &mut self.nodes {
            (node.approval, node.earlier_approvals) = (None, vec![]);
            node.authors.clear();
        }
        (self.metrics.working, self.metrics.held_out) = (None, None);
        (self.approval, self.approvals, self.history) = (None, vec![], vec![]);
        self.metrics.held_out_comparators = Default::default();
        (self.comments, self.evidence) = (vec![], None);
        (self.draft, self.has_hash_mismatch) = (true, true);
    }

    /// The events that rebuild this tree in a new session with the same task.
    pub fn to_events(&self) -> Result<Vec<TreeEvent>, ExportError> {
        Ok(self.replay_events()?.1)
    }

    pub fn to_state(&self) -> Result<TreeState, ExportError> {
        Ok(self.replay_events()?.0)
    }

    fn replay_events(&self) -> Result<(TreeState, Vec<TreeEvent>), ExportError> {
        ensure_well_formed(is_within_limits(&self.task), || {
            "it has too few classes, or too many classes, features or categories".into()
        })?;
        ensure_well_formed(self.task.has_unique_feature_names(), || {
            "two features have one name".into()
        })?;
        self.task
            .validate_formulas()
            .map_err(|error| ExportError::Malformed(error.to_string()))?;
        let mut state = TreeState::new(self.task.clone(), self.options.clone(), vec![]);
        let mut events = self.build_structure_events()?;
        events
            .iter()
            .try_for_each(|event| state.apply(event.clone()))?;
        let policy_decisions = state.compute_decisions();
        let mut annotation_events = vec![];
        for record in self.nodes.iter().filter(|record| record.test.is_none()) {
            let class = self
                .task
                .classes
                .iter()
                .position(|c| Some(&c.label) == record.decision.as_ref());
            ensure_well_formed(class.is_some(), || {
                format!(
                    "leaf {} has a decision that is not one of the classes",
                    record.id
                )
            })?;
            if record.decision_by_expert || class != policy_decisions.get(&record.id).copied() {
                annotation_events.push(TreeEvent::Decided {
                    node: record.id,
                    class,
                });
            }
        }
        let attributions = (self.nodes.iter())
            .flat_map(|record| ReviewEvent::iter_attributions(record.id, &record.authors));
        let threads = self.comments.iter().cloned().map(ReviewEvent::Commented);
        annotation_events.extend(attributions.chain(threads).map(TreeEvent::Review));
        // Locks and approvals are applied last, because a lock rejects edits and an edit revokes
        // approvals.
        let locked = self.nodes.iter().filter(|record| record.locked);
        annotation_events.extend(locked.map(|record| TreeEvent::Locked {
            node: record.id,
            locked: true,
        }));
        annotation_events.extend(self.nodes.iter().flat_map(|record| {
            record.list_approvals().map(|approval| TreeEvent::Approved {
                node: Some(record.id),
                approval: approval.clone(),
            })
        }));
        annotation_events
            .iter()
            .try_for_each(|event| state.apply(event.clone()))?;
        events.extend(annotation_events);
        Ok((state, events))
    }

    fn build_structure_events(&self) -> Result<Vec<TreeEvent>, ExportError> {
        let records: BTreeMap<NodeId, &NodeRecord> = self.nodes.iter().map(|r| (r.id, r)).collect();
        ensure_well_formed(records.len() == self.nodes.len(), || {
            "two nodes have one id".into()
        })?;
        let find_record = |id| {
            records
                .get(&id)
                .ok_or_else(|| ExportError::Malformed(format!("node {id} is missing")))
        };
        let mut events = vec![TreeEvent::Estimates(vec![(
            NodeId::ROOT,
            find_record(NodeId::ROOT)?.estimate.clone(),
        )])];
        for (&node, record) in &records {
            ensure_well_formed(record.parent == node.get_parent(), || {
                format!("node {node} has the wrong parent")
            })?;
            if let Some(test) = record.test.clone() {
                let [no, yes] = node
                    .get_children()
                    .map(|child| find_record(child).map(|r| r.estimate.clone()));
                let split = Split {
                    test,
                    by: record.by.clone().unwrap_or(Author::Data),
                    reason: record.reason.clone(),
                };
                let candidate = Box::new(Candidate {
                    split,
                    branches: [no?, yes?],
                    gain: 0.0,
                });
                events.push(TreeEvent::Split {
                    node,
                    candidate,
                    depth: 0,
                });
            } else {
                events.push(TreeEvent::MarkedLeaf {
                    node,
                    reason: record.stop.unwrap_or(StopReason::Depth),
                });
                if record.probs_by_expert || record.probs != record.estimate.probs {
                    events.push(TreeEvent::Overridden {
                        node,
                        probs: Some(record.probs.clone()),
                    });
                }
            }
            if let Some(explanation) = record.explanation.clone() {
                events.push(TreeEvent::Explained { node, explanation });
            }
            if !record.beliefs.is_empty() {
                events.push(TreeEvent::Believed {
                    node,
                    beliefs: record.beliefs.clone(),
                });
            }
            if !record.note.is_empty() {
                events.push(TreeEvent::Noted {
                    node,
                    text: record.note.clone(),
                });
            }
        }
        for veto in &self.vetoes {
            // A veto on a pruned node moves to the nearest remaining ancestor.
            let node = veto
                .node
                .iter_from_root()
                .rfind(|id| records.contains_key(id))
                .unwrap_or(NodeId::ROOT);
            events.push(TreeEvent::Vetoed(crate::tree::Veto {
                node,
                ..veto.clone()
            }));
        }
        events.extend(
            self.rule_set
                .clone()
                .map(|rule_set| TreeEvent::Rules(Some(Box::new(rule_set)))),
        );
        events.extend(self.stances.iter().map(|(feature, belief_override)| {
            TreeEvent::BeliefOverridden {
                feature: feature.clone(),
                belief_override: Some(*belief_override),
            }
        }));
        events.push(TreeEvent::Policy(self.policy.clone()));
        Ok(events)
    }
}

//! The hashes that sessions and exported trees store.
//!
//! Each is the SHA-256 of canonical JSON (RFC 8785) built from stored keys, so none depends on
//! Rust names, field order or number formatting. Keys with an empty value are left out, so a new
//! optional field changes no existing hash.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{
    task::Task,
    tree::{TreeEvent, TreeState},
};

pub(super) fn compute_sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Hashes every key and value of `value`, whatever its layout was.
pub fn compute_checksum(value: &Value) -> String {
    let bytes = serde_json_canonicalizer::to_vec(value).expect("a `Value` has only finite numbers");
    compute_sha256(&bytes)
}

fn remove_empty_fields(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(remove_empty_fields),
        Value::Object(fields) => fields.retain(|_, field| {
            remove_empty_fields(field);
            match field {
                Value::Null | Value::Bool(false) => false,
                Value::String(text) => !text.is_empty(),
                Value::Array(items) => !items.is_empty(),
                Value::Object(fields) => !fields.is_empty(),
                Value::Bool(true) | Value::Number(_) => true,
            }
        }),
        _ => {}
    }
}

fn hash_nonempty_fields(mut value: Value) -> String {
    remove_empty_fields(&mut value);
    compute_checksum(&value)
}

/// The tests, probabilities, decisions and rules that determine the predictions.
fn describe_predictor(state: &TreeState) -> Value {
    let decisions = state.compute_decisions();
    let nodes = state.iter_nodes().map(|(id, node)| {
        let probs = node.is_leaf().then(|| state.compute_probs(id));
        json!({"id": id, "test": node.get_test(), "probs": probs, "decision": decisions.get(&id)})
    });
    let rule_set = state.get_active_rule_set().map(|set| {
        let rules = set.rules.iter();
        let rules = rules.map(|rule| json!({"conditions": rule.conditions, "effect": rule.effect}));
        json!({
            "base": set.base,
            "rules": Value::from_iter(rules),
            "costs": set.compute_costs(state.get_policy()),
        })
    });
    json!({"nodes": Value::from_iter(nodes), "rule_set": rule_set})
}

/// Identifies what an approver signs: `task`, the policy, the predictor, and its reasons and notes.
pub fn compute_content_hash(state: &TreeState, task: &Task) -> String {
    let annotations = state.iter_nodes().map(|(id, node)| {
        json!({
            "by": node.get_split().map(|split| &split.by),
            "reason": node.get_split().map(|split| &split.reason),
            "explanation": state.find_explanation(id),
            "note": node.note,
            "unchecked": node.estimate.count_labels() == 0,
        })
    });
    hash_nonempty_fields(json!({
        "task": task,
        // A rule set's policy is in its costs, which is how an export stores it.
        "policy": state.get_active_rule_set().is_none().then(|| state.get_policy()),
        "predictor": describe_predictor(state),
        "annotations": Value::from_iter(annotations),
    }))
}

/// Binds the `approvals` events, with their names and times, to the content of `state`.
pub(super) fn compute_approval_hash(state: &TreeState, approvals: &[&TreeEvent]) -> String {
    let content_hash = compute_content_hash(state, state.get_task());
    hash_nonempty_fields(json!({"content": content_hash, "approvals": approvals}))
}

/// Changes whenever a prediction for a held-out row could.
pub fn compute_fingerprint(state: &TreeState) -> String {
    hash_nonempty_fields(json!({
        "predictor": describe_predictor(state),
        "sources": state.get_sources(),
    }))
}

/// Changes whenever the cohort or a cross-validated score could.
pub(super) fn compute_evidence_fingerprint(state: &TreeState) -> String {
    let locked_nodes = state.iter_nodes().filter(|(_, node)| node.locked);
    hash_nonempty_fields(json!({
        "content": compute_content_hash(state, state.get_task()),
        "sources": state.get_sources(),
        "options": state.get_options(),
        "vetoes": state.get_vetoes(),
        "stances": state.get_belief_overrides(),
        "labels": state.get_manual_labels(),
        "locks": Vec::from_iter(locked_nodes.map(|(id, _)| id)),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checksum_is_the_sha256_of_canonical_json() {
        let value = serde_json::from_str(r#"{"b": [53.0, 1e-7], "a": null}"#).unwrap();
        assert_eq!(
            compute_checksum(&value),
            compute_sha256(br#"{"a":null,"b":[53,1e-7]}"#)
        );
    }

    #[test]
    fn added_field_changes_a_hash_only_when_it_has_a_value() {
        let hash_with = |added| hash_nonempty_fields(json!({"test": {"x": 1, "added": added}}));
        let expected = hash_nonempty_fields(json!({"test": {"x": 1}}));
        for empty in [json!(null), json!(false), json!(""), json!([]), json!({})] {
            assert_eq!(hash_with(empty), expected);
        }
        for value in [json!(0), json!(true), json!("a"), json!([null])] {
            assert_ne!(hash_with(value), expected);
        }
    }
}

//! The frozen layout of format 1, whose hashes depend on key order and on number types.
//!
//! A layout is a JSON value. An object lists the keys of format 1 in order, with `*` for any key,
//! and applies to each element of an array. `0.0` marks floats, and `null` a value to keep as it is.

use serde_json::{Value, json};

use super::hash::compute_sha256;
use crate::tree::TreeState;

/// The length of a format 1 fingerprint, in hexadecimal digits.
pub(super) const FINGERPRINT_LENGTH: usize = 16;

/// Writes `value` as format 1 did, without the keys that `layout` lacks.
fn apply_layout(value: &Value, layout: &Value) -> Value {
    match (value, layout) {
        (Value::Array(items), _) => items
            .iter()
            .map(|item| apply_layout(item, layout))
            .collect(),
        (Value::Number(number), Value::Number(_)) => number.as_f64().into(),
        (Value::Object(fields), Value::Object(layouts)) => {
            let format_field =
                |key: &String, layout| Some((key.clone(), apply_layout(fields.get(key)?, layout)));
            if let Some(layout) = layouts.get("*") {
                let mut keys: Vec<_> = fields.keys().collect();
                keys.sort();
                let keys = keys.into_iter();
                return keys.filter_map(|key| format_field(key, layout)).collect();
            }
            let layouts = layouts.iter();
            layouts
                .filter_map(|(key, layout)| format_field(key, layout))
                .collect()
        }
        _ => value.clone(),
    }
}

fn get_test_layout() -> Value {
    json!({
        "feature": null, "kind": null, "threshold": 0.0, "yes": null, "no": null, "phrases": null,
        "question": null, "cutoff": 0.0, "model": null, "missing": null,
    })
}

fn get_condition_layout() -> Value {
    json!({"test": get_test_layout(), "side": null})
}

fn get_rule_layout() -> Value {
    json!({"conditions": get_condition_layout(), "effect": 0.0, "share": 0.0, "by": null})
}

fn get_policy_layout() -> Value {
    json!({"costs": 0.0, "sensitivity": {"class": null, "wanted": 0.0}})
}

fn get_tree_layout() -> Value {
    let approval = json!({"by": null, "at": null});
    let task = json!({
        "goal": null, "case": null, "target": null,
        "classes": {"label": null, "phrase": null, "rate": 0.0},
        "features": {
            "name": null, "description": null, "type": null, "range": 0.0, "unit": null,
            "categories": null, "ordered": null, "missing": null, "role": null, "written": null,
        },
    });
    let belief = json!({
        "feature": null,
        "effect": {"slope": {"shifts": 0.0, "cut": 0.0}, "categories": 0.0},
        "model": null, "way": null, "reason": null,
    });
    let node = json!({
        "id": null, "parent": null, "side": null, "test": get_test_layout(), "by": null,
        "reason": null, "stop": null, "probs": 0.0, "unchecked": null, "decision": null,
        "probs_by_expert": null, "decision_by_expert": null,
        "estimate": {"share": 0.0, "rows": null, "counts": null, "model": 0.0, "probs": 0.0},
        "note": null, "beliefs": belief, "locked": null, "approval": approval,
    });
    let rule_set = json!({
        "base": 0.0, "rules": get_rule_layout(), "predicts": null, "scope": get_condition_layout(),
        "vetoes": {"conditions": get_condition_layout(), "reason": null, "by": null},
        "curve": {"auc": 0.0, "ensemble": 0.0, "elbow": null},
        "blend": {"model": null, "weight": 0.0, "centre": 0.0, "rows": null},
    });
    let veto = json!({
        "node": null, "target": {"test": get_test_layout(), "feature": null}, "reason": null,
        "by": null,
    });
    let metrics = json!({
        "labelled": null, "auc": {"value": 0.0, "low": 0.0, "high": 0.0}, "accuracy": 0.0,
        "balanced_accuracy": 0.0, "f1": 0.0, "brier": 0.0, "confusion": null, "roc": 0.0,
        "reliability": {"predicted": 0.0, "observed": 0.0, "rows": null},
    });
    let options = json!({
        "depth": null, "method": null, "tests": null, "seed": null, "holdout": 0.0, "way": null,
        "confidence": 0.0, "criterion": null, "steps": null,
    });
    json!({
        "espalier_tree": null, "hash": null, "draft": null, "approval": approval, "task": task,
        "policy": get_policy_layout(), "nodes": node, "rule_set": rule_set, "asking": null,
        "vetoes": veto,
        "stances": {"*": {"scaled": 0.0, "rises": null, "falls": null}},
        "metrics": {"working": metrics, "held_out": metrics, "held_out_looks": null},
        "options": options,
        "data": {"name": null, "hash": null, "rows": null, "sheet": null},
        "history": {"by": null, "at": null, "what": null},
        "usage": {"requests": null, "input_tokens": null, "output_tokens": null},
    })
}

/// Reduces an exported `tree` to the keys that its hash covers, and returns whether the hash matches.
pub fn verify_tree(tree: &mut Value) -> bool {
    *tree = apply_layout(tree, &get_tree_layout());
    let stored_hash = tree
        .get_mut("hash")
        .map(|hash| std::mem::replace(hash, "".into()));
    stored_hash == Some(compute_sha256(tree.to_string().as_bytes()).into())
}

/// The fingerprint that format 1 stored with a holdout evaluation.
pub(super) fn compute_fingerprint(state: &TreeState) -> String {
    let (decisions, test_layout) = (state.compute_decisions(), get_test_layout());
    let nodes = state.iter_nodes().map(|(id, node)| {
        let outcome = decisions
            .get(&id)
            .map(|class| (class, state.compute_probs(id)));
        json!([
            id,
            apply_layout(&json!(node.get_test()), &test_layout),
            outcome
        ])
    });
    let source_layout = json!({"path": null, "hash": null, "rows": null, "sheet": null});
    let sources = apply_layout(&json!(state.get_sources()), &source_layout);
    let rule_set = state.get_active_rule_set().map(|set| {
        let rules = apply_layout(&json!(set.rules), &get_rule_layout());
        let policy = apply_layout(&json!(state.get_policy()), &get_policy_layout());
        json!([set.base, rules, policy])
    });
    let text = json!([Value::from_iter(nodes), sources, rule_set]).to_string();
    compute_sha256(text.as_bytes())[..FINGERPRINT_LENGTH].into()
}

//! Text formatting shared by the human-readable export formats.

use crate::tree::{NodeId, Rule, TreeState, select_display_class};

/// The displayed class label and its probability: "61%", or "about 60%, unchecked" if `node` has no
/// labelled rows.
pub fn format_probability_parts(state: &TreeState, node: NodeId) -> (&str, String) {
    let probs = state.compute_probs(node);
    let class = select_display_class(&probs);
    let probability = state[node].estimate.describe_probability(probs[class]);
    (&state.get_task().classes[class].label, probability)
}

/// Formats as "ill: 61%".
pub fn format_probability(state: &TreeState, node: NodeId) -> String {
    let (label, probability) = format_probability_parts(state, node);
    format!("{label}: {probability}")
}

/// Formats each non-zero effect as "ill +12.0 points". With two classes, only the first is shown.
pub fn format_rule_effects(state: &TreeState, rule: &Rule) -> String {
    let classes = state.get_task().classes.iter().zip(&rule.effect);
    let nonzero_effects = classes
        .take(if rule.effect.len() == 2 {
            1
        } else {
            usize::MAX
        })
        .filter(|(_, effect)| **effect != 0.0);
    nonzero_effects
        .map(|(class, effect)| format!("{} {:+.1} points", class.label, effect * 100.0))
        .collect::<Vec<_>>()
        .join(", ")
}

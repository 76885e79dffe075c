//! Text descriptions of a session's history: transactions, and differences between states.

use std::collections::BTreeSet;

use super::Transaction;
use crate::{
    task::Task,
    tree::{NodeId, Side, TreeEvent, TreeState},
    util::text::format_percent,
};

/// A one-line description of the transaction, or `None` if it has only bookkeeping events.
pub fn describe_transaction(transaction: &Transaction, task: &Task) -> Option<String> {
    let describe_event = |event: &TreeEvent| match event {
        TreeEvent::Believed { node, beliefs } => {
            let features: Vec<_> = beliefs
                .iter()
                .map(|belief| belief.feature.as_str())
                .collect();
            Some(format!("node {node}: asked about {}", features.join(", ")))
        }
        TreeEvent::Candidates { node, candidates } => {
            let best_label = candidates.first()?.split.test.format_label(Side::Yes, task);
            Some(format!("node {node}: best so far is {best_label}"))
        }
        TreeEvent::Split {
            node, candidate, ..
        } => Some(format!(
            "node {node}: split on {}",
            candidate.split.test.format_label(Side::Yes, task)
        )),
        TreeEvent::MarkedLeaf { node, reason } => Some(format!(
            "node {node}: a leaf, as {}",
            reason.get_description()
        )),
        TreeEvent::Explained { node, explanation } => {
            Some(format!("node {node}: {}", explanation.format_quote()))
        }
        TreeEvent::Failed { node, cause } => Some(format!("node {node} failed: {cause}")),
        _ => None,
    };
    transaction
        .step
        .clone()
        .or_else(|| transaction.events.iter().rev().find_map(describe_event))
}

/// The nodes that differ between `before` and `after`, each with a description. Rule changes are
/// listed under the root.
pub fn diff_states(before: &TreeState, after: &TreeState) -> Vec<(NodeId, String)> {
    let ids: BTreeSet<NodeId> = before
        .iter_nodes()
        .chain(after.iter_nodes())
        .map(|(id, _)| id)
        .collect();
    let decisions = [before.compute_decisions(), after.compute_decisions()];
    let classes = &after.get_task().classes;
    let mut changes: Vec<(NodeId, String)> = vec![];
    for id in ids {
        let summarize_node =
            |(state, leaf_decisions): (&TreeState, &std::collections::BTreeMap<NodeId, usize>)| {
                let Some(node) = state.get_node(id) else {
                    return "nothing".into();
                };
                let description = match node.get_test() {
                    Some(test) => format!(
                        "{}, unknown counts as {}",
                        test.format_label(Side::Yes, state.get_task()),
                        if test.missing == Side::Yes {
                            "yes"
                        } else {
                            "no"
                        }
                    ),
                    None => {
                        let percent = format_percent(state.compute_probs(id)[0]);
                        format!(
                            "{percent} {}, decides {}",
                            classes[0].label, classes[leaf_decisions[&id]].label
                        )
                    }
                };
                let approved = if node.approval.is_some() {
                    ", approved"
                } else {
                    ""
                };
                let note = if node.note.is_empty() {
                    String::new()
                } else {
                    format!(", note: {}", node.note)
                };
                format!("{description}{approved}{note}")
            };
        let [old, new] = [(before, &decisions[0]), (after, &decisions[1])].map(summarize_node);
        if old != new {
            changes.push((id, format!("{old} → {new}")));
        }
    }
    let [old, new] = [before, after].map(|state| {
        let rules = state
            .get_active_rule_set()
            .into_iter()
            .flat_map(|rule_set| &rule_set.rules);
        rules
            .map(|rule| rule.format_sentence(state.get_task()))
            .collect::<Vec<_>>()
    });
    for index in (0..old.len().max(new.len())).filter(|&index| old.get(index) != new.get(index)) {
        let [old, new] =
            [&old, &new].map(|sentences| sentences.get(index).map_or("nothing", String::as_str));
        changes.push((NodeId::ROOT, format!("r{}: {old} → {new}", index + 1)));
    }
    changes
}

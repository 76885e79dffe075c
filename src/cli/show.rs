//! The `show` subcommand: a session's tree as text or JSON.

use std::{collections::BTreeSet, path::Path};

use anyhow::Result;
use unicode_width::UnicodeWidthStr;

use super::print::{print_json, print_stderr, print_stdout};
use crate::{
    controller::build_document,
    export::TreeDocument,
    metrics::describe_rule_labels,
    session::Session,
    tree::{NodeId, NodeKind, RuleSet, Side, TreeState, select_display_class},
    util::text::{format_count, format_percent, sanitize_text},
};

pub fn run_show(path: &Path, json: bool) -> Result<()> {
    let session = Session::open_read_only(path)?;
    if session.has_invalid_approval() {
        print_stderr(&format!("note: {}", TreeDocument::ALTERED_NOTE));
    }
    if !json {
        return print_stdout(&format_outline(session.get_state()));
    }
    let mut output = serde_json::to_value(build_document(&session))?;
    output["usage"] = serde_json::to_value(session.get_journal().usage)?;
    output["condition_count"] = session.get_state().count_conditions().into();
    print_json(&output)
}

pub fn format_outline(state: &TreeState) -> String {
    let (task, decisions) = (state.get_task(), state.compute_decisions());
    let format_branch = |id: NodeId| {
        let get_connector = |ancestor: NodeId| match (ancestor == id, ancestor.get_side()) {
            (true, Side::No) => "├─ ",
            (true, Side::Yes) => "└─ ",
            (false, Side::No) => "│  ",
            (false, Side::Yes) => "   ",
        };
        id.iter_from_root()
            .skip(1)
            .map(get_connector)
            .collect::<String>()
            + &sanitize_text(&state.format_node_label(id))
    };
    let rows: Vec<_> = state
        .iter_subtree(NodeId::ROOT)
        .map(|(id, node)| (id, node, format_branch(id)))
        .collect();
    let width = rows
        .iter()
        .map(|row| row.2.width())
        .max()
        .unwrap_or(0)
        .min(70);
    let approval_status = state.format_approvers().unwrap_or("draft".into());
    let mut text = format!(
        "Decides {} ({approval_status})\n",
        sanitize_text(&task.goal)
    );
    if let Some(rule_set) = state.get_active_rule_set() {
        return text + &format_rule_set(state, rule_set);
    }
    for (id, node, branch) in rows {
        let (probs, estimate) = (state.compute_probs(id), &node.estimate);
        let class = select_display_class(&probs);
        let percentage = match node.probs_override {
            Some(_) => format_percent(probs[class]),
            None => estimate.format_probability(probs[class]),
        };
        let size = estimate.rows.map_or(
            format!("~{} of cases", format_percent(estimate.share)),
            |rows| {
                format!(
                    "{}{}",
                    state.get_count_marker(id),
                    format_count(rows, "row")
                )
            },
        );
        let outcome = match &node.kind {
            NodeKind::Open { .. } => "  still to grow".into(),
            NodeKind::Failed { cause, .. } => format!("  failed: {cause}"),
            NodeKind::Leaf(_) => format!("  → {}", task.classes[decisions[&id]].label),
            NodeKind::Split(_) => String::new(),
        };
        let padding = " ".repeat(width.saturating_sub(branch.width()));
        let summary = format!(
            "{percentage:>6} {}, {size}{outcome}",
            task.classes[class].label
        );
        text += &format!("{id:>4} {branch}{padding} {}\n", sanitize_text(&summary));
    }
    text.extend(state.describe_samples().map(|note| note + "\n"));
    for checklist in state.list_checklists() {
        text += &format!("{} is the sum of:\n", sanitize_text(checklist.name));
        for item in checklist.items {
            text += &format!("     {}\n", sanitize_text(&item.format_line(task)));
        }
    }
    if state
        .iter_nodes()
        .any(|(_, node)| node.estimate.count_labels() == 0)
    {
        text += "~ marks an estimate that no label has checked.\n";
    }
    let source = state.get_base_rate_source();
    text += source.get_description();
    text += match source.is_unchecked() {
        true => "; [rates] in a task file sets the base rate.\n",
        false => ".\n",
    };
    let tests = state.iter_nodes().filter_map(|(_, node)| node.get_test());
    let claims: BTreeSet<_> = tests
        .filter_map(|test| state.describe_cut_off_claim(test))
        .collect();
    text.extend(claims.iter().map(|claim| sanitize_text(claim) + "\n"));
    text
}

fn format_rule_set(state: &TreeState, rule_set: &RuleSet) -> String {
    let task = state.get_task();
    let mut lines = vec![format!(
        "Start from {}, and add each rule that is met.",
        task.format_probabilities(&rule_set.base)
    )];
    lines.extend((1..).zip(&rule_set.rules).map(|(number, rule)| {
        let (name, support_percent) = (format!("r{number}"), format_percent(rule.share));
        let labels = describe_rule_labels(state, rule_set, number - 1);
        format!(
            "{name:>4} {} Met by {support_percent}.{}",
            rule.format_sentence(task),
            labels.map_or(String::new(), |labels| format!(" {labels}"))
        )
    }));
    lines.extend(rule_set.curve.get_auc(rule_set.rules.len()).map(|auc| {
        format!(
            "Validation AUC {auc:.2} with this many rules, and {:.2} with the whole ensemble.",
            rule_set.curve.ensemble
        )
    }));
    lines
        .iter()
        .map(|line| sanitize_text(line) + "\n")
        .collect()
}

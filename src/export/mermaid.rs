//! Exports a Mermaid flowchart.

use super::{
    TreeDocument, formatting,
    program::{format_header_lines, list_tested_derived_features},
};
use crate::{task::Feature, tree::TreeState};

/// Joins `lines` into a quoted label, with special characters as Mermaid entity codes.
fn format_label(lines: &[String]) -> String {
    let escape_char = |c: char| match c {
        _ if c.is_alphanumeric() || " .,?+-/≤≥".contains(c) => c.to_string(),
        _ if c.is_control() => " ".into(),
        _ => format!("#{};", c as u32),
    };
    let lines: Vec<String> = lines
        .iter()
        .map(|line| line.chars().map(escape_char).collect())
        .collect();
    format!("\"{}\"", lines.join("<br/>"))
}

pub fn render_flowchart(document: &TreeDocument, state: &TreeState) -> String {
    let heading = format_header_lines(document);
    let mut lines = vec!["flowchart LR".to_string()];
    lines.extend(heading.iter().map(|line| format!("%% {line}")));
    lines.push(format!("status([{}]) ~~~ n1", format_label(&heading[1..2])));
    if let Some(rule_set) = state.get_active_rule_set() {
        lines.push(format!(
            "n1[{}]",
            format_label(&[
                "Start from".into(),
                state.get_task().format_probabilities(&rule_set.base)
            ])
        ));
        for (number, rule) in (1..).zip(&rule_set.rules) {
            let (condition, effect) = (
                format_label(&[rule.format_conditions(state.get_task())]),
                format_label(&[formatting::format_rule_effects(state, rule)]),
            );
            lines.push(format!("n1 -->|{condition}| r{number}[{effect}]"));
        }
    } else {
        for (index, checklist) in state.list_checklists().iter().enumerate() {
            let items = checklist
                .items
                .iter()
                .map(|item| item.format_line(state.get_task()));
            let text: Vec<_> = [checklist.name.to_string()]
                .into_iter()
                .chain(items)
                .collect();
            lines.push(format!("checklist{index}[{}]", format_label(&text)));
        }
        let decisions = state.compute_decisions();
        for (id, _) in state.iter_nodes() {
            let decision = decisions
                .get(&id)
                .map(|&class| format!("Decide {}", state.get_task().classes[class].label));
            let text = [
                format!("Node {id}"),
                formatting::format_probability(state, id),
            ]
            .into_iter()
            .chain(decision);
            let node = format!("n{id}[{}]", format_label(&text.collect::<Vec<_>>()));
            lines.push(match id.get_parent() {
                Some(parent) => format!(
                    "n{parent} -->|{}| {node}",
                    format_label(&[state.format_node_label(id)])
                ),
                None => node,
            });
        }
    }
    let derived_features = list_tested_derived_features(state).into_iter();
    let definitions: Vec<String> = derived_features
        .filter_map(Feature::format_definition)
        .collect();
    if !definitions.is_empty() {
        lines.push(format!("formulas([{}]) ~~~ n1", format_label(&definitions)));
    }
    lines.join("\n    ") + "\n"
}

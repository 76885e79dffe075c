//! The parts that specify the tree or the rule set.

use super::{
    elements::{render_caption, render_paragraph, render_subsection, render_table},
    plots::render_rule_effects,
    tree_diagram::{DIAGRAM_LEGEND, TreeLayout, render_tree_diagram},
};
use crate::{
    export::{formatting, program::list_tested_derived_features},
    metrics::compute_wilson_interval,
    tree::{
        Annotation, Checklist, Clause, Condition, Node, NodeId, RuleSet, TreeState,
        select_display_class,
    },
    util::text::format_percent,
};

const MISSING_FOOTNOTE: &str = "† or not known.";

fn format_leaf_counts(state: &TreeState, leaf: NodeId) -> [String; 2] {
    let estimate = &state[leaf].estimate;
    let class = select_display_class(&state.compute_probs(leaf));
    let (class_count, label_count) = (estimate.counts[class], estimate.count_labels());
    let weights = estimate.list_label_weights();
    let (low, high) = compute_wilson_interval(weights[class], weights.iter().sum());
    match label_count {
        0 => ["none".into(), String::new()],
        _ => [
            format!(
                "{}{class_count} of {label_count}",
                state.get_count_marker(leaf)
            ),
            format!("{} to {}", format_percent(low), format_percent(high)),
        ],
    }
}

fn format_conditions(conditions: &[Condition], state: &TreeState) -> String {
    let format_clause =
        |clause: Clause| clause.text + if clause.accepts_missing { "†" } else { "" };
    let clauses = Condition::build_clauses(conditions, state.get_task()).into_iter();
    clauses
        .map(format_clause)
        .collect::<Vec<_>>()
        .join("; and ")
}

/// Names the author of an override, if `is_set`.
fn format_override_suffix(node: &Node, annotation: Annotation, is_set: bool) -> String {
    match is_set {
        true => format!(
            " (set by {})",
            node.get_annotation_author(annotation).unwrap_or("hand")
        ),
        false => String::new(),
    }
}

pub(super) fn render_checklists(state: &TreeState) -> String {
    let render_checklist = |checklist: Checklist| {
        let rows = checklist.items.iter().map(|item| {
            let label = item.build_label(state.get_task());
            vec![label.to_string(), item.points.to_string()]
        });
        let instruction = "Add the points of each item that is true. A missing value scores only where the item says so.";
        render_subsection(
            &format!("Checklist: {}", checklist.name),
            &[
                render_paragraph(instruction),
                render_table(&["Item", "Points"], rows),
            ],
        )
    };
    (state.list_checklists().into_iter().map(render_checklist)).collect()
}

fn render_leaf_table(state: &TreeState) -> String {
    let (task, decisions) = (state.get_task(), state.compute_decisions());
    let leaves = (state.iter_subtree(NodeId::ROOT)).filter(|(_, node)| node.is_leaf());
    let rows = leaves.map(|(id, node)| {
        let [has_decision, has_probs] = [
            node.decision_override.is_some(),
            node.probs_override.is_some(),
        ];
        let [counts, interval] = format_leaf_counts(state, id);
        vec![
            id.to_string(),
            match id == NodeId::ROOT {
                true => state.format_node_label(id),
                false => format_conditions(&state.get_path_conditions(id), state),
            },
            task.classes[decisions[&id]].label.clone()
                + &format_override_suffix(node, Annotation::Decision, has_decision),
            formatting::format_probability(state, id)
                + &format_override_suffix(node, Annotation::Probs, has_probs),
            format!(
                "{}{}",
                state.get_count_marker(id),
                format_percent(node.estimate.share)
            ),
            counts,
            interval,
        ]
    });
    let headers = [
        "Leaf",
        "If",
        "Decide",
        "Chance",
        "Share",
        "Labels",
        "95% interval",
    ];
    render_table(&headers, rows)
}

pub(super) fn render_tree(state: &TreeState) -> String {
    let footnote = format!(
        "{MISSING_FOOTNOTE} Shares and labels are those of the working rows. An unchecked figure is an estimate with no label behind it."
    );
    let footnote = state
        .describe_samples()
        .fold(footnote, |text, note| format!("{text} {note}"));
    [
        render_tree_diagram(state, TreeLayout::Horizontal),
        render_caption(DIAGRAM_LEGEND),
        render_checklists(state),
        render_subsection(
            "The leaves in words",
            &[render_leaf_table(state), render_caption(&footnote)],
        ),
    ]
    .concat()
}

pub(super) fn describe_rule_sum(state: &TreeState, rule_set: &RuleSet) -> String {
    format!(
        "Start from {}. Add the effect of every rule that the {} meets, and keep the result within 0% and 100%.",
        state.get_task().format_probabilities(&rule_set.base),
        state.get_task().case
    )
}

/// `is_detailed` adds each rule's share of the cases, and its author.
pub(super) fn render_rule_table(
    state: &TreeState,
    rule_set: &RuleSet,
    is_detailed: bool,
) -> String {
    let headers = ["Rule", "If", "Effect", "Met by", "Chosen by"];
    let column_count = if is_detailed { headers.len() } else { 3 };
    let rows = (1..).zip(&rule_set.rules).map(|(number, rule)| {
        let cells = [
            format!("r{number}"),
            format_conditions(&rule.conditions, state),
            formatting::format_rule_effects(state, rule),
            format_percent(rule.share),
            rule.by.to_string(),
        ];
        cells[..column_count].to_vec()
    });
    render_table(&headers[..column_count], rows) + &render_caption(MISSING_FOOTNOTE)
}

pub(super) fn render_rules(state: &TreeState, rule_set: &RuleSet) -> String {
    render_paragraph(&describe_rule_sum(state, rule_set))
        + &render_rule_table(state, rule_set, true)
        + &render_rule_effects(rule_set)
}

/// Empty if no test reads a derived feature.
pub(super) fn render_formulas(state: &TreeState) -> String {
    let features = list_tested_derived_features(state).into_iter();
    let rows = features.filter_map(|feature| {
        Some(vec![
            feature.name.clone(),
            feature.formula.as_ref()?.to_string(),
        ])
    });
    let explanation = "A difference of dates is in days. A value is not known if one of its columns is not, or if it divides by zero.";
    match render_table(&["Feature", "Formula"], rows) {
        table if table.is_empty() => table,
        table => render_subsection("Derived features", &[table, render_caption(explanation)]),
    }
}

//! The derived fields and nodes of the `TreeModel`, for a tree or a rule set.

use super::{
    expression::{
        reduce_with_function, render_apply, render_derived_field, render_double, render_field_ref,
        render_string,
    },
    indicator::{format_total_name, render_indicator},
};
use crate::{
    export::{markup::render_element, program::ScoringProgram},
    tree::{ChecklistItem, FIXED_POINT_SCALE, NodeId, RuleSet, Side, to_fixed_point},
};

fn render_equals_predicate(name: &str, value: usize) -> String {
    render_element(
        "SimplePredicate",
        &[
            ("field", name),
            ("operator", "equal"),
            ("value", &value.to_string()),
        ],
        "",
    )
}

/// The rendered parts of a `TreeModel`. `output_expressions` is set for a rule set, whose outputs
/// are computed explicitly.
pub(super) struct PmmlModel {
    pub derived_fields: String,
    pub root_node: String,
    pub output_expressions: Option<Vec<String>>,
}

pub(super) fn build_tree_model(program: &ScoringProgram) -> PmmlModel {
    let state = program.state;
    let field_name = |node: NodeId| {
        format!(
            "node {node}: {}",
            state.format_node_label(node.get_child(Side::Yes))
        )
    };
    let decisions = state.compute_decisions();
    // Children follow their parents, so reverse order renders each child before its parent.
    let mut rendered_nodes = std::collections::BTreeMap::new();
    for (id, node) in state.iter_nodes().collect::<Vec<_>>().into_iter().rev() {
        let probs = state.compute_probs(id);
        let class = decisions
            .get(&id)
            .copied()
            .unwrap_or_else(|| crate::tree::argmax(probs.iter().copied()));
        let mut inner = id
            .get_parent()
            .map_or(render_element("True", &[], ""), |parent| {
                render_equals_predicate(&field_name(parent), id.get_side() as usize)
            });
        for (class, p) in program.task.classes.iter().zip(&probs) {
            let p = format!("{p:?}");
            inner += &render_element(
                "ScoreDistribution",
                &[
                    ("value", &class.label),
                    ("recordCount", &p),
                    ("probability", &p),
                ],
                "",
            );
        }
        if !node.is_leaf() {
            inner.extend(
                id.get_children()
                    .iter()
                    .filter_map(|child| rendered_nodes.remove(child)),
            );
        }
        rendered_nodes.insert(
            id,
            render_element(
                "Node",
                &[
                    ("id", &id.to_string()),
                    ("score", &program.task.classes[class].label),
                ],
                &inner,
            ),
        );
    }
    let fields = state.iter_nodes().filter_map(|(id, node)| {
        Some(render_derived_field(
            &field_name(id),
            &render_indicator(program, node.get_test()?, Side::Yes),
        ))
    });
    let totals = program
        .checklists
        .iter()
        .enumerate()
        .map(|(index, checklist)| {
            let terms = checklist
                .items
                .iter()
                .map(|ChecklistItem { condition, points }| {
                    let indicator = render_indicator(program, &condition.test, condition.side);
                    render_apply("*", &[indicator, render_double((*points).into())])
                });
            render_derived_field(
                &format_total_name(index),
                &reduce_with_function("+", terms).unwrap_or_default(),
            )
        });
    PmmlModel {
        derived_fields: totals.chain(fields).collect(),
        root_node: rendered_nodes.into_values().collect(),
        output_expressions: None,
    }
}

pub(super) fn build_rule_set_model(program: &ScoringProgram, rule_set: &RuleSet) -> PmmlModel {
    let classes = &program.task.classes;
    let numbered = || {
        (1..)
            .zip(&rule_set.rules)
            .map(|(number, rule)| (format!("rule {number}"), number, rule))
    };
    let mut fields = String::new();
    for (name, _, rule) in numbered() {
        let indicators = rule
            .conditions
            .iter()
            .map(|c| render_indicator(program, &c.test, c.side));
        fields += &render_derived_field(
            &name,
            &reduce_with_function("*", indicators).unwrap_or_default(),
        );
    }
    let score = |class: usize| render_field_ref(&format!("points for class {class}"));
    for class in 0..classes.len() {
        let effects = numbered().map(|(name, _, rule)| {
            render_apply(
                "*",
                &[
                    render_field_ref(&name),
                    render_double(to_fixed_point(rule.effect[class]) as f64),
                ],
            )
        });
        let sum = render_apply(
            "sum",
            &effects
                .chain([
                    render_double(to_fixed_point(rule_set.base[class]) as f64),
                    render_double(0.0),
                ])
                .collect::<Vec<_>>(),
        );
        let clamped = render_apply(
            "min",
            &[
                render_apply("max", &[sum, render_double(0.0)]),
                render_double(FIXED_POINT_SCALE),
            ],
        );
        fields += &render_derived_field(&format!("points for class {class}"), &clamped);
    }
    let costs = rule_set.compute_costs(program.state.get_policy());
    let weighted_scores: Vec<_> = (0..classes.len())
        .map(|class| render_apply("*", &[score(class), render_double(costs[class])]))
        .collect();
    fields += &render_derived_field("most points", &render_apply("max", &weighted_scores));
    let mut nodes = render_element("True", &[], "");
    for (index, class) in classes.iter().enumerate() {
        let (name, is_best) = (
            format!("class {index} leads"),
            render_apply(
                "equal",
                &[
                    weighted_scores[index].clone(),
                    render_field_ref("most points"),
                ],
            ),
        );
        fields += &render_derived_field(
            &name,
            &render_apply("if", &[is_best, render_double(1.0), render_double(0.0)]),
        );
        nodes += &render_element(
            "Node",
            &[("score", &class.label)],
            &render_equals_predicate(&name, 1),
        );
    }
    let total = render_apply("sum", &(0..classes.len()).map(score).collect::<Vec<_>>());
    let mut outputs: Vec<_> = (0..classes.len())
        .map(|class| render_apply("/", &[score(class), total.clone()]))
        .collect();
    // PMML treats an empty constant as a missing value, so "." is a placeholder that is removed at
    // the end.
    let names = numbered().map(|(name, n, _)| {
        render_apply(
            "if",
            &[
                render_apply("equal", &[render_field_ref(&name), render_double(1.0)]),
                render_string(&format!("r{n}.")),
                render_string("."),
            ],
        )
    });
    let names = render_apply(
        "concat",
        &names
            .chain([render_string("."), render_string(".")])
            .collect::<Vec<_>>(),
    );
    outputs.push(render_apply(
        "trimBlanks",
        &[render_apply(
            "replace",
            &[names, render_string("\\.+"), render_string(" ")],
        )],
    ));
    PmmlModel {
        derived_fields: fields,
        root_node: render_element("Node", &[("score", &classes[0].label)], &nodes),
        output_expressions: Some(outputs),
    }
}

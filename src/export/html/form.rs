//! The form that predicts one case in the browser. `form.js` implements the routing.

use serde_json::{Value, json};

use super::elements::render_text_element;
use crate::{
    data::MISSING_MARKERS,
    export::{
        escape_controls,
        markup::{escape_markup, render_element},
        program::{convert_to_fixed_point, get_missing_sentinels},
    },
    task::{Feature, FeatureKind, Formula, NumberUnit, Term},
    tree::{FIXED_POINT_SCALE, Node, NodeId, Predicate, Side, SplitTest, TreeState},
};

fn render_select<'a>(name: &str, options: impl IntoIterator<Item = &'a str>) -> String {
    let options = options.into_iter().enumerate().map(|(index, option)| {
        render_element(
            "option",
            &[("value", &index.to_string())],
            &escape_markup(option),
        )
    });
    render_element(
        "select",
        &[("name", name)],
        &format!(
            "<option value=\"\">not known</option>{}",
            options.collect::<String>()
        ),
    )
}

fn render_input(index: usize, feature: &Feature) -> String {
    let name = format!("input-{index}");
    let control = match &feature.kind {
        FeatureKind::Number {
            unit: NumberUnit::Date,
            ..
        } => format!("<input name=\"{name}\" type=\"date\">"),
        FeatureKind::Number {
            unit: NumberUnit::Time,
            ..
        } => format!("<input name=\"{name}\" type=\"time\">"),
        FeatureKind::Number { .. } => format!(
            "<input name=\"{name}\" type=\"number\" step=\"any\" placeholder=\"not known\">"
        ),
        FeatureKind::Category { categories, .. } => {
            let categories = categories.iter().map(String::as_str);
            render_select(&name, categories.chain(["another value"]))
        }
        FeatureKind::Text => render_element("textarea", &[("name", &name)], ""),
    };
    render_element(
        "label",
        &[("title", &feature.description)],
        &(render_text_element("span", &feature.name) + &control),
    )
}

/// A term is a number, a column name, or `[operator, left, right]`.
fn serialize_formula(formula: &Formula) -> Value {
    formula.fold_terms(|term| match term {
        Term::Number(value) => json!(value),
        Term::Column(name) => json!(name),
        Term::Binary(operator, left, right) => json!([operator.get_symbol(), left, right]),
    })
}

pub fn render_form(state: &TreeState) -> String {
    let task = state.get_task();
    let tests = state.collect_active_tests();
    let is_input = |feature: &&Feature| {
        tests.iter().any(|test| {
            test.reads_feature(&feature.name) && !test.get_kind().needs_recorded_scores()
        })
    };
    let tested_names: Vec<&str> = task
        .features
        .iter()
        .filter(is_input)
        .map(|feature| feature.name.as_str())
        .collect();
    let inputs = task.list_input_columns(&tested_names);
    // A page has neither model nor encoder, so its reader answers for them.
    let format_question = |test: &SplitTest| match &test.predicate {
        Predicate::Question { question, .. } => Some(question.clone()),
        Predicate::Similar(_) => Some(format!(
            "In your judgement, {}?",
            test.format_label(Side::Yes, task)
        )),
        _ => None,
    };
    let mut questions: Vec<String> = tests
        .iter()
        .filter_map(|test| format_question(test))
        .collect();
    questions.sort_unstable();
    questions.dedup();
    let question_controls = questions.iter().enumerate().map(|(index, question)| {
        render_element(
            "label",
            &[],
            &(render_text_element("span", question)
                + &render_select(&format!("question-{index}"), ["no", "yes"])),
        )
    });
    let controls: String = inputs
        .iter()
        .enumerate()
        .map(|(index, feature)| render_input(index, feature))
        .chain(question_controls)
        .collect();
    let decisions = state.compute_decisions();
    let serialize_node = |(id, node): (NodeId, &Node)| {
        let test = node.get_test().map(|test| match format_question(test) {
            Some(question) => SplitTest {
                predicate: Predicate::from_question(&question),
                ..test.clone()
            },
            None => test.clone(),
        });
        let unchecked = node.estimate.count_labels() == 0;
        (
            id.to_string(),
            json!({"test": test, "probs": state.compute_probs(id), "decision": decisions.get(&id), "unchecked": unchecked}),
        )
    };

    let model = json!({
        "classes": task.classes.iter().map(|class| &class.label).collect::<Vec<_>>(),
        "inputs": inputs.iter().map(|f| json!({"feature": f, "sentinels": get_missing_sentinels(f)})).collect::<Vec<_>>(),
        "formulas": task.iter_derived_features().map(|(feature, formula)| (&feature.name, serialize_formula(formula))).collect::<Vec<_>>(),
        "missingMarkers": MISSING_MARKERS,
        "questions": questions,
        "nodes": state.iter_nodes().map(serialize_node).collect::<serde_json::Map<_, _>>(),
        "ruleSet": state.get_active_rule_set().map(|rule_set| json!({
            "scale": FIXED_POINT_SCALE,
            "base": convert_to_fixed_point(&rule_set.base),
            "costs": rule_set.compute_costs(state.get_policy()),
            "rules": rule_set.rules.iter().map(|r| json!({"conditions": r.conditions, "effect": convert_to_fixed_point(&r.effect)})).collect::<Vec<_>>(),
        })),
    });
    // Escape "<", so that a name cannot close the script element.
    let model = escape_controls(&model.to_string()).replace('<', "\\u003c");
    format!(
        "<form id=\"case\" autocomplete=\"off\">{controls}</form>\n<output id=\"result\"></output>\n\
         <script type=\"application/json\" id=\"model\">{model}</script>\n<script>\n{}</script>\n",
        include_str!("form.js")
    )
}

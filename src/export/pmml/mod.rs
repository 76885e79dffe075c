//! Exports PMML 4.4. Each split test is a derived field (1 for yes, 0 for no) that a `TreeModel`
//! reads.

mod expression;
mod formulas;
mod indicator;
mod model;

use model::{build_rule_set_model, build_tree_model};

use super::{
    markup::render_element,
    program::{ScoringProgram, format_header_lines, get_missing_sentinels},
};
use crate::task::{Feature, FeatureKind, NumberUnit};

fn render_data_field(feature: &Feature) -> String {
    let (optype, data_type, codes) = match feature.kind {
        FeatureKind::Number {
            unit: NumberUnit::Whole | NumberUnit::Decimal,
            ..
        } => ("continuous", "double", get_missing_sentinels(feature)),
        _ => ("categorical", "string", vec![]),
    };
    let codes = codes.iter().map(|code| {
        render_element(
            "Value",
            &[("value", &code.to_string()), ("property", "missing")],
            "",
        )
    });
    render_element(
        "DataField",
        &[
            ("name", &feature.name),
            ("optype", optype),
            ("dataType", data_type),
        ],
        &codes.collect::<String>(),
    )
}

pub fn render_pmml(program: &ScoringProgram) -> String {
    let task = program.task;
    let model = program.state.get_active_rule_set().map_or_else(
        || build_tree_model(program),
        |rule_set| build_rule_set_model(program, rule_set),
    );
    let labels = task
        .classes
        .iter()
        .map(|class| render_element("Value", &[("value", &class.label)], ""));
    let target = [
        ("name", task.target.as_str()),
        ("optype", "categorical"),
        ("dataType", "string"),
    ];
    let dictionary = program
        .iter_columns()
        .map(render_data_field)
        .chain([render_element(
            "DataField",
            &target,
            &labels.collect::<String>(),
        )]);
    let schema = program
        .iter_columns()
        .map(|f| render_element("MiningField", &[("name", &f.name)], ""));
    let schema = schema.chain([render_element(
        "MiningField",
        &[("name", &task.target), ("usageType", "target")],
        "",
    )]);
    let columns = program.state.get_prediction_columns();
    let outputs = columns.iter().enumerate().map(|(index, name)| {
        let class = index
            .checked_sub(1)
            .and_then(|index| task.classes.get(index));
        let (optype, data_type) = if class.is_some() {
            ("continuous", "double")
        } else {
            ("categorical", "string")
        };
        // Inputs and outputs share one namespace.
        let is_taken =
            *name == task.target || program.inputs.iter().any(|input| input.name == *name);
        let name = if is_taken {
            format!("{name} (output)")
        } else {
            name.clone()
        };
        let mut attributes = vec![
            ("name", name.as_str()),
            ("optype", optype),
            ("dataType", data_type),
        ];
        let expression = model
            .output_expressions
            .as_ref()
            .and_then(|expressions| expressions.get(index.checked_sub(1)?));
        attributes.extend(match (expression, class) {
            _ if index == 0 => vec![("feature", "predictedValue")],
            (Some(_), _) => vec![("feature", "transformedValue")],
            (None, Some(class)) => vec![("feature", "probability"), ("value", &class.label)],
            (None, None) => vec![("feature", "entityId")],
        });
        render_element(
            "OutputField",
            &attributes,
            expression.map_or("", String::as_str),
        )
    });
    let application = render_element(
        "Application",
        &[("name", "Espalier"), ("version", env!("CARGO_PKG_VERSION"))],
        "",
    );
    let inner = [
        render_element("MiningSchema", &[], &schema.collect::<String>()),
        render_element("Output", &[], &outputs.collect::<String>()),
        if model.derived_fields.is_empty() {
            String::new()
        } else {
            render_element(
                "LocalTransformations",
                &[],
                &(formulas::render_digits_fields(program)
                    + &formulas::render_formula_fields(program)
                    + &model.derived_fields),
            )
        },
        model.root_node.clone(),
    ];
    let parts = [
        render_element(
            "Header",
            &[(
                "description",
                &format_header_lines(program.document).join(" "),
            )],
            &application,
        ),
        render_element("DataDictionary", &[], &dictionary.collect::<String>()),
        render_element(
            "TreeModel",
            &[("functionName", "classification")],
            &inner.concat(),
        ),
    ];
    let root = render_element(
        "PMML",
        &[("xmlns", "http://www.dmg.org/PMML-4_4"), ("version", "4.4")],
        &parts.concat(),
    );
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{root}")
}

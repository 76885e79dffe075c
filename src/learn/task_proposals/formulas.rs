//! Proposes derived features for a table, from the names of its numeric columns alone.

use serde::Deserialize;
use serde_json::json;

use super::proposer::{
    TaskProposer, build_array_schema, build_string_schema, clean_text, skip_invalid_reply,
};
use crate::{
    llm::{self, schema::build_object_schema},
    task::{FeatureSpec, Operator, Task, TaskProposal, quote_column_name},
};

const MAX_PROPOSED_FORMULAS: usize = 3;
const MAX_LISTED_COLUMNS: usize = 60;
const MAX_REPLY_TOKENS: usize = 400;
const OPERATORS: [Operator; 4] = [
    Operator::Divide,
    Operator::Subtract,
    Operator::Add,
    Operator::Multiply,
];

#[derive(Deserialize)]
struct FormulasReply {
    formulas: Vec<FormulaReply>,
}

#[derive(Deserialize)]
struct FormulaReply {
    #[serde(default)]
    meaning: String,
    left: String,
    operator: String,
    right: String,
}

/// Each proposed feature is named by its formula. No two combine the same pair of columns.
pub fn propose_formulas(proposer: &mut TaskProposer, task: &Task) -> llm::Result<()> {
    let columns: Vec<&str> = (task.iter_used_features())
        .filter(|(_, feature)| feature.is_plain_number() && feature.formula.is_none())
        .map(|(_, feature)| feature.name.as_str())
        .take(MAX_LISTED_COLUMNS)
        .collect();
    if columns.len() < 2 {
        return Ok(());
    }
    // A small model adds columns of different units, and describes formulas other than those that
    // it writes. A ratio is valid in any units.
    let is_small_model = proposer.client.get_capabilities().prefers_token_scores;
    let symbols = OPERATORS.map(Operator::get_symbol);
    let operators = &symbols[..if is_small_model { 1 } else { symbols.len() }];
    let column_schema = json!({ "type": "string", "enum": columns });
    let item_schema = build_object_schema([
        ("meaning", build_string_schema()),
        ("left", column_schema.clone()),
        ("operator", json!({ "type": "string", "enum": operators })),
        ("right", column_schema),
    ]);
    let list_schema = build_array_schema(item_schema, 0, MAX_PROPOSED_FORMULAS);
    let replies = skip_invalid_reply(proposer.request_json(
        "suggest-formulas",
        json!({ "columns": columns, "operators": operators, "max_count": MAX_PROPOSED_FORMULAS }),
        build_object_schema([("formulas", list_schema)]),
        MAX_REPLY_TOKENS,
        |reply: FormulasReply| Ok(reply.formulas),
    ))?;
    let mut used_pairs: Vec<Vec<&str>> = (task.iter_derived_features())
        .map(|(_, formula)| formula.list_columns())
        .collect();
    for reply in replies.iter().flatten().take(MAX_PROPOSED_FORMULAS) {
        let pair = vec![reply.left.as_str(), reply.right.as_str()];
        let [left, right] = [&reply.left, &reply.right].map(|name| quote_column_name(name));
        let formula = format!("{left} {} {right}", reply.operator);
        let is_same_pair = |used: &Vec<&str>| pair.iter().all(|name| used.contains(name));
        if reply.left == reply.right
            || !pair.iter().all(|name| columns.contains(name))
            || !operators.contains(&reply.operator.as_str())
            || used_pairs.iter().any(is_same_pair)
            || task.get_feature_index(&formula).is_some()
        {
            continue;
        }
        used_pairs.push(pair);
        let spec = FeatureSpec {
            description: match is_small_model {
                true => String::new(),
                false => clean_text(&reply.meaning),
            },
            formula: Some(formula.clone()),
            ..FeatureSpec::default()
        };
        proposer.emit_proposal(TaskProposal::Feature(formula, spec));
    }
    Ok(())
}

//! Proposes the case noun, the classes and their base rates.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::json;

use super::proposer::{
    TaskProposer, build_array_schema, build_constant_schema, build_string_schema, clean_text,
    collect_distinct, skip_invalid_reply,
};
use crate::{
    llm::{self, schema::build_object_schema},
    task::TaskProposal,
};

const MAX_PROPOSED_CLASSES: usize = 6;
const MAX_CLASSES_REPLY_TOKENS: usize = 300;

#[derive(Deserialize)]
struct ClassesReply {
    case: String,
    #[serde(default)]
    classes: Vec<ClassReply>,
}

#[derive(Deserialize)]
struct ClassReply {
    label: String,
    phrase: String,
}

pub fn propose_case_and_classes(proposer: &mut TaskProposer) -> llm::Result<()> {
    let needs_case = proposer.get_case().is_none();
    let needs_classes = proposer.task_file.classes.is_empty();
    if !needs_case && !needs_classes {
        return Ok(());
    }
    let case_schema = (proposer.get_case()).map_or_else(build_string_schema, build_constant_schema);
    let class_schema =
        build_object_schema(["label", "phrase"].map(|key| (key, build_string_schema())));
    let mut properties = vec![("case", case_schema)];
    if needs_classes {
        let classes_schema = build_array_schema(class_schema, 2, MAX_PROPOSED_CLASSES);
        properties.push(("classes", classes_schema));
    }
    let validate = |reply: ClassesReply| {
        let labels = collect_distinct(reply.classes.iter().map(|class| &class.label));
        let is_valid_count = (2..=MAX_PROPOSED_CLASSES).contains(&labels.len());
        if needs_classes && (!is_valid_count || labels.len() < reply.classes.len()) {
            return Err(format!(
                "it must have from 2 to {MAX_PROPOSED_CLASSES} classes with distinct labels"
            ));
        }
        let phrases = reply.classes.iter().map(|class| clean_text(&class.phrase));
        let classes = labels.into_iter().zip(phrases).collect();
        Ok((clean_text(&reply.case), classes))
    };
    let (case, classes) = proposer.request_json(
        "suggest-classes",
        json!({}),
        build_object_schema(properties),
        MAX_CLASSES_REPLY_TOKENS,
        validate,
    )?;
    if needs_case && !case.is_empty() {
        proposer.emit_proposal(TaskProposal::Case(case));
    }
    if needs_classes {
        proposer.emit_proposal(TaskProposal::Classes(classes));
    }
    Ok(())
}

pub fn propose_rates(proposer: &mut TaskProposer) -> llm::Result<()> {
    if !proposer.task_file.rates.is_empty() {
        return Ok(());
    }
    let classes = proposer.task_file.classes.iter();
    let (labels, phrases): (Vec<&str>, Vec<&str>) =
        (classes.map(|(label, phrase)| (label.as_str(), phrase.as_str()))).unzip();
    let rates = match proposer.make_reference_elicitor() {
        Some(elicitor) if !phrases.contains(&"") => {
            (elicitor.estimate_base_rates(&phrases)?).map(|rates| round_rates(&labels, rates))
        }
        _ => skip_invalid_reply(request_percentages(proposer, &labels))?,
    };
    if let Some(rates) = rates {
        proposer.emit_proposal(TaskProposal::Rates(rates));
    }
    Ok(())
}

fn request_percentages(
    proposer: &TaskProposer,
    labels: &[&str],
) -> llm::Result<Vec<(String, f64)>> {
    let percentage_schema = json!({ "type": "number", "minimum": 0.1, "maximum": 99.9 });
    let properties = (labels.iter()).map(|&label| (label, percentage_schema.clone()));
    proposer.request_json(
        "suggest-rates",
        json!({}),
        build_object_schema(properties),
        labels.iter().map(|label| label.len() + 16).sum(),
        |percentages| normalize_percentages(labels, &percentages),
    )
}

fn normalize_percentages(
    labels: &[&str],
    percentages: &HashMap<String, f64>,
) -> Result<Vec<(String, f64)>, String> {
    let get_percentage = |&label: &&str| {
        let percentage = percentages.get(label).copied();
        percentage
            .filter(|value| *value > 0.0 && *value <= 100.0)
            .ok_or(format!("{label:?} needs a percentage above 0"))
    };
    let values: Vec<f64> = (labels.iter().map(get_percentage)).collect::<Result<_, _>>()?;
    Ok(round_rates(labels, values))
}

/// Each label's share of the total, rounded to three decimal places and strictly between 0 and 1.
fn round_rates(labels: &[&str], values: Vec<f64>) -> Vec<(String, f64)> {
    let total: f64 = values.iter().sum();
    let to_rate = |value: f64| (value / total * 1000.0).round().clamp(1.0, 999.0) / 1000.0;
    let rates = labels.iter().zip(values);
    rates
        .map(|(&label, value)| (label.into(), to_rate(value)))
        .collect()
}

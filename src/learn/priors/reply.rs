//! Parses the numbers and names in a model's reply, repairing only unambiguous errors.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::context::FeatureDomain;
use crate::{
    learn::stats::probs::to_probs,
    llm::schema::build_object_schema,
    task::Task,
    tree::{Predicate, Probs},
};

/// The maximum relative error in a sum of probabilities that is treated as rounding.
const PROB_SUM_TOLERANCE: f64 = 0.06;

/// The threshold or categories of a split in a model's reply.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct SplitReply {
    threshold: Value,
    categories: Option<Vec<Value>>,
}

/// The class probabilities for each side of a split in a model's reply.
#[derive(Clone, Debug, Deserialize)]
pub struct SideProbsReply {
    no: BTreeMap<String, Value>,
    yes: BTreeMap<String, Value>,
}

impl SplitReply {
    pub fn to_predicate(&self, domain: &FeatureDomain) -> Result<Predicate, String> {
        let name = &domain.name;
        if domain.range.is_some() {
            let prompt_value =
                parse_number(&self.threshold).ok_or(format!("{name} has no threshold"))?;
            let threshold = domain.parse_threshold(prompt_value)?;
            return Ok(Predicate::Threshold { threshold });
        }
        let selected = self.categories.iter().flatten().map(|value| {
            let category_name = format_category_name(value);
            let matched = find_by_name(&domain.categories, |category| category, &category_name);
            matched.ok_or(format!("{name} has no category \"{category_name}\" here"))
        });
        let selected: Vec<&String> = selected.collect::<Result<_, _>>()?;
        let categories = domain.categories.iter().cloned();
        let (yes, no): (Vec<_>, Vec<_>) =
            categories.partition(|category| selected.contains(&category));
        match yes.is_empty() || no.is_empty() {
            true => Err(format!("the categories of {name} are all on one side")),
            false => Ok(Predicate::Category { yes, no }),
        }
    }
}

impl SideProbsReply {
    /// The probabilities as `[no, yes]`.
    pub fn parse_probs(&self, task: &Task) -> Result<[Probs; 2], String> {
        Ok([
            parse_class_probs(&self.no, task)?,
            parse_class_probs(&self.yes, task)?,
        ])
    }

    pub fn build_schema(task: &Task) -> [(&str, Value); 2] {
        let class_properties = task
            .classes
            .iter()
            .map(|c| (c.label.as_str(), json!({ "type": "number" })));
        let probs_schema = build_object_schema(class_properties);
        [("yes", probs_schema.clone()), ("no", probs_schema)]
    }
}

pub fn parse_class_probs(entries: &BTreeMap<String, Value>, task: &Task) -> Result<Probs, String> {
    let entries: Vec<_> = entries.iter().collect();
    let class_probs = task.classes.iter().map(|class| {
        let parsed = find_by_name(&entries, |(label, _)| label, &class.label)
            .and_then(|(_, p)| parse_number(p));
        parsed
            .filter(|p| *p >= 0.0)
            .ok_or(format!("it gives no probability for \"{}\"", class.label))
    });
    let class_probs: Vec<f64> = class_probs.collect::<Result<_, _>>()?;
    let sum: f64 = class_probs.iter().sum();
    match [1.0, 100.0]
        .iter()
        .any(|expected_sum| (sum / expected_sum - 1.0).abs() <= PROB_SUM_TOLERANCE)
    {
        true => Ok(to_probs(class_probs)),
        false => Err(format!("its probabilities add up to {sum:.2}")),
    }
}

/// A model may write a category such as 3 as a number.
pub fn format_category_name(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), String::from)
}

pub fn parse_number(value: &Value) -> Option<f64> {
    let parse_string = || value.as_str()?.trim().trim_end_matches('%').parse().ok();
    value
        .as_f64()
        .or_else(parse_string)
        .filter(|n| n.is_finite())
}

/// The item named `query`, or else the unique item that matches when case, spaces and underscores
/// are ignored.
pub fn find_by_name<'a, T>(
    items: &'a [T],
    get_name: impl Fn(&T) -> &str,
    query: &str,
) -> Option<&'a T> {
    let normalise = |text: &str| text.to_lowercase().replace([' ', '_'], "");
    let mut fuzzy_matches = items
        .iter()
        .filter(|item| normalise(get_name(item)) == normalise(query));
    let unique_match = fuzzy_matches
        .next()
        .filter(|_| fuzzy_matches.next().is_none());
    items
        .iter()
        .find(|item| get_name(item) == query)
        .or(unique_match)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::task::tests::make_clinic_task;

    fn parse_yes_side(yes: Value) -> Result<Probs, String> {
        let sides: SideProbsReply =
            serde_json::from_value(json!({ "no": { "ill": 0, "well": 1 }, "yes": yes })).unwrap();
        sides.parse_probs(&make_clinic_task()).map(|[_, yes]| yes)
    }

    #[test]
    fn normalises_percentages_quoted_numbers_and_case() {
        assert_eq!(
            parse_yes_side(json!({ "Ill": "25%", "well": 75 })),
            Ok(vec![0.25, 0.75])
        );
        assert_eq!(
            parse_yes_side(json!({ "ill": 0.49, "well": 0.49 })),
            Ok(vec![0.5, 0.5])
        );
    }

    #[test]
    fn rejects_invalid_or_missing_probabilities() {
        assert_eq!(
            parse_yes_side(json!({ "ill": 0.7, "well": 0.7 })),
            Err("its probabilities add up to 1.40".into())
        );
        assert!(parse_yes_side(json!({ "ill": 1.0 })).is_err());
        assert!(parse_yes_side(json!({ "ill": 1.2, "well": -0.2 })).is_err());
    }

    #[test]
    fn rejects_ambiguous_name() {
        let names = ["Blood pressure", "a b", "A_B"];
        assert_eq!(
            find_by_name(&names, |n| n, "blood_pressure"),
            Some(&names[0])
        );
        assert_eq!(find_by_name(&names, |n| n, "A_B"), Some(&names[2]));
        assert_eq!(find_by_name(&names, |n| n, "ab"), None);
    }
}

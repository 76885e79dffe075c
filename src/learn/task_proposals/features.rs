//! Proposes features: their names in one request, then the values of each in its own request.

use serde::Deserialize;
use serde_json::{Value, json};

use super::proposer::{
    TaskProposer, build_array_schema, build_constant_schema, build_string_schema, clean_text,
    collect_distinct, skip_invalid_reply, to_snake_case,
};
use crate::{
    learn::{
        binning::round_threshold::find_roundest_threshold,
        priors::{context::FeatureDomain, reference_values::CutOffEstimate},
    },
    llm::{self, LlmError, schema::build_object_schema},
    task::{FeatureSpec, FeatureType, TaskProposal},
};

pub const PROPOSED_FEATURE_COUNT: usize = 8;
const MAX_PROPOSED_CATEGORIES: usize = 6;
/// A cut-off further outside a proposed range than this many widths is taken to be in another unit.
const MAX_RANGE_EXTENSION: f64 = 10.0;
const MAX_NAMES_REPLY_TOKENS: usize = 240;
const MAX_VALUES_REPLY_TOKENS: usize = 120;

#[derive(Deserialize)]
struct NamesReply {
    variables: Vec<String>,
}

#[derive(Deserialize)]
struct ValuesReply {
    values: ProposedValues,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum ProposedValues {
    Number { unit: String, min: f64, max: f64 },
    Boolean,
    Ordinal { levels: Vec<String> },
    Nominal { categories: Vec<String> },
}

/// Proposes a range or categories for each feature that the user named without them.
pub fn complete_declared_features(proposer: &mut TaskProposer) -> llm::Result<()> {
    for (name, spec) in proposer.task_file.features.clone() {
        if spec.lacks_values() {
            let spec = request_values(proposer, &name.replace('_', " "), &spec)?;
            proposer.emit_proposal(TaskProposal::Feature(name, spec));
        }
    }
    Ok(())
}

pub fn propose_new_features(proposer: &mut TaskProposer) -> llm::Result<()> {
    let features = proposer.task_file.features.iter();
    let declared_names: Vec<String> = features.map(|(name, _)| name.replace('_', " ")).collect();
    let names_schema = build_array_schema(
        build_string_schema(),
        PROPOSED_FEATURE_COUNT,
        PROPOSED_FEATURE_COUNT,
    );
    let titles = proposer.request_json(
        "suggest-features",
        json!({ "declared": declared_names, "count": PROPOSED_FEATURE_COUNT }),
        build_object_schema([("variables", names_schema)]),
        MAX_NAMES_REPLY_TOKENS,
        |reply: NamesReply| Ok(collect_distinct(&reply.variables)),
    )?;
    for (index, title) in titles.iter().take(PROPOSED_FEATURE_COUNT).enumerate() {
        proposer.report_progress(index, titles.len().min(PROPOSED_FEATURE_COUNT));
        let (name, task_file) = (to_snake_case(title), &proposer.task_file);
        let mut reserved_names = (task_file.features.iter().map(|(name, _)| name))
            .chain(task_file.classes.iter().map(|(label, _)| label))
            .chain(&task_file.target);
        if name.is_empty() || reserved_names.any(|reserved| to_snake_case(reserved) == name) {
            continue;
        }
        let spec = request_values(proposer, title, &FeatureSpec::default());
        if let Some(spec) = skip_invalid_reply(spec)? {
            proposer.emit_proposal(TaskProposal::Feature(name, spec));
        }
    }
    match proposer.task_file.features.is_empty() {
        true => Err(LlmError::InvalidReply("it has no valid feature".into())),
        false => Ok(()),
    }
}

/// The schema of each variant of [`ProposedValues`] that `declared` allows.
fn build_values_schemas(declared: &FeatureSpec) -> Vec<Value> {
    let build_variant = |name, properties: &[(&str, Value)]| {
        let tag = [("type", build_constant_schema(name))];
        build_object_schema(tag.iter().chain(properties).cloned())
    };
    let list = build_array_schema(build_string_schema(), 2, MAX_PROPOSED_CATEGORIES);
    let number_properties = [
        ("unit", build_string_schema()),
        ("min", json!({ "type": "number" })),
        ("max", json!({ "type": "number" })),
    ];
    let number = build_variant("number", &number_properties);
    let boolean = build_variant("boolean", &[]);
    let ordinal = build_variant("ordinal", &[("levels", list.clone())]);
    let nominal = build_variant("nominal", &[("categories", list)]);
    match declared.get_declared_type() {
        None => vec![number, boolean, ordinal, nominal],
        Some(FeatureType::Number) => vec![number],
        _ if declared.ordered == Some(true) => vec![ordinal],
        _ => vec![boolean, ordinal, nominal],
    }
}

fn request_values(
    proposer: &TaskProposer,
    title: &str,
    declared: &FeatureSpec,
) -> llm::Result<FeatureSpec> {
    let variable = match declared.description.as_str() {
        "" => title.into(),
        description => format!("{title} ({description})"),
    };
    let schema = build_object_schema([
        // A small model attends to the variable better if its reply starts by repeating it.
        ("variable", build_constant_schema(&variable)),
        ("values", json!({ "anyOf": build_values_schemas(declared) })),
    ]);
    let mut spec = proposer.request_json(
        "suggest-values",
        json!({ "variable": variable }),
        schema,
        MAX_VALUES_REPLY_TOKENS + variable.len(),
        |reply: ValuesReply| reply.values.complete_spec(title, declared),
    )?;
    if let (Some((low, high)), Some(elicitor)) = (spec.range, proposer.make_reference_elicitor()) {
        let extension = MAX_RANGE_EXTENSION * (high - low);
        let domain = FeatureDomain {
            words: title.into(),
            description: spec.description.clone(),
            range: Some((low - extension, high + extension)),
            ..FeatureDomain::default()
        };
        if let CutOffEstimate::Established(cut_off) = elicitor.estimate_cut_off(&domain, true)? {
            spec.range = Some(extend_range((low, high), cut_off));
        }
    }
    Ok(spec)
}

/// Extends a range that does not contain `cut_off` strictly, so that it has values on both sides. A
/// small model often gives the normal range, which ends at the cut-off.
fn extend_range((low, high): (f64, f64), cut_off: f64) -> (f64, f64) {
    let round_between = |from: f64, to: f64| find_roundest_threshold(from, to).value;
    if cut_off >= high {
        let width = cut_off - low;
        (low, round_between(cut_off + width, cut_off + 2.0 * width))
    } else if cut_off <= low && cut_off != 0.0 {
        let width = high - cut_off;
        let extended = round_between(cut_off - width, cut_off - width / 2.0);
        (
            if cut_off > 0.0 {
                extended.max(0.0)
            } else {
                extended
            },
            high,
        )
    } else {
        (low, high)
    }
}

impl ProposedValues {
    /// `declared` with these values. A key that `declared` sets is unchanged.
    fn complete_spec(self, title: &str, declared: &FeatureSpec) -> Result<FeatureSpec, String> {
        let mut spec = declared.clone();
        let is_number = matches!(self, ProposedValues::Number { .. });
        if (declared.get_declared_type())
            .is_some_and(|declared_type| (declared_type == FeatureType::Number) != is_number)
        {
            return Err(format!("{title:?} is declared with another type"));
        }
        match self {
            ProposedValues::Number { unit, min, max } => {
                if min >= max || !(max - min).is_finite() {
                    return Err(format!("the range of {title:?} is {min} to {max}"));
                }
                spec.range = Some((min, max));
                let unit = clean_text(&unit);
                if spec.description.is_empty() && !matches!(unit.as_str(), "" | "none") {
                    spec.description = format!("{}, {unit}", title.replace('_', " "));
                }
            }
            ProposedValues::Boolean => spec.categories = vec!["no".into(), "yes".into()],
            ProposedValues::Ordinal { levels } => {
                spec.categories = collect_distinct(&levels);
                spec.ordered.get_or_insert(true);
            }
            ProposedValues::Nominal { categories } => {
                spec.categories = collect_distinct(&categories)
            }
        }
        match is_number || spec.categories.len() > 1 {
            true => Ok(spec),
            false => Err(format!("{title:?} has fewer than two categories")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn range_is_extended_only_past_a_cut_off_that_it_excludes() {
        assert_eq!(extend_range((60.0, 100.0), 80.0), (60.0, 100.0));
        assert_eq!(extend_range((60.0, 100.0), 100.0), (60.0, 150.0));
        assert_eq!(extend_range((-2.5, 2.5), -2.5), (-6.0, 2.5));
        assert_eq!(extend_range((20.0, 100.0), 20.0), (0.0, 100.0));
    }
}

//! The prompt context for a task and a branch: feature names, category names and ranges, but no row
//! data.

use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    learn::binning::training_sample::TrainingSample,
    task::{Feature, FeatureBound, FeatureKind, NumberUnit, Task},
    tree::{Condition, NodeId, TreeState, compute_feature_bound},
    util::text::truncate_with_ellipsis,
};

/// A prompt lists at most this many categories of a feature, the most frequent.
const MAX_PROMPT_CATEGORIES: usize = 24;

const DAYS_PER_YEAR: f64 = 365.2425;

/// A numeric or categorical feature, with the values that are still possible at a node.
#[derive(Clone, Debug, Default, Serialize)]
pub struct FeatureDomain {
    pub name: String,
    /// The display name, as in "blood pressure" for "blood_pressure".
    pub words: String,
    pub description: String,
    /// The minimum and maximum of a numeric feature. Dates are given as fractional years.
    pub range: Option<(f64, f64)>,
    pub categories: Vec<String>,
    pub date: bool,
}

impl FeatureDomain {
    /// `None` for a text feature, or a feature with only one possible value at `node`.
    pub fn new(
        feature_index: usize,
        state: &TreeState,
        node: NodeId,
        training_sample: &TrainingSample,
    ) -> Option<FeatureDomain> {
        let feature = &state.get_task().features[feature_index];
        let mut domain = FeatureDomain {
            name: feature.name.clone(),
            words: format_feature_name(feature),
            description: truncate_with_ellipsis(&feature.format_description(), 200),
            range: None,
            categories: vec![],
            date: false,
        };
        match (
            &feature.kind,
            compute_feature_bound(feature, &state.get_path_conditions(node)),
        ) {
            (FeatureKind::Number { range, unit }, FeatureBound::Interval { above, at_most }) => {
                let (low, high) = (range.0.max(above), range.1.min(at_most));
                domain.date = *unit == NumberUnit::Date;
                let unit_name = if *unit == NumberUnit::Time {
                    "minutes after midnight"
                } else {
                    &feature.symbol
                };
                if domain.description.is_empty() && !unit_name.is_empty() {
                    domain.description = format!("in {unit_name}");
                }
                domain.range = Some((domain.to_prompt_value(low), domain.to_prompt_value(high)));
                (low < high).then_some(domain)
            }
            (FeatureKind::Category { categories, .. }, FeatureBound::Categories(remaining)) => {
                let bins = training_sample.bins[feature_index].as_ref()?;
                let mut selected_bins: Vec<usize> = (0..bins.get_missing_bin()).collect();
                selected_bins.retain(|&bin| bins.frequencies[bin] > 0.0);
                selected_bins.sort_by(|&a, &b| bins.frequencies[b].total_cmp(&bins.frequencies[a]));
                selected_bins = selected_bins
                    .into_iter()
                    .filter(|&bin| remaining.contains(&categories[bin]))
                    .take(MAX_PROMPT_CATEGORIES)
                    .collect();
                selected_bins.sort_unstable();
                domain.categories = selected_bins
                    .iter()
                    .map(|&bin| categories[bin].clone())
                    .collect();
                (selected_bins.len() > 1).then_some(domain)
            }
            _ => None,
        }
    }

    /// Whether the feature is a whole number from 0 to 1.
    pub fn is_flag(&self, task: &Task) -> bool {
        let flag_kind = FeatureKind::Number {
            range: (0.0, 1.0),
            unit: NumberUnit::Whole,
        };
        (task.get_feature_index(&self.name))
            .is_some_and(|index| task.features[index].kind == flag_kind)
    }

    pub fn to_column_value(&self, prompt_value: f64) -> f64 {
        match self.date {
            true => ((prompt_value - 1970.0) * DAYS_PER_YEAR).round(),
            false => prompt_value,
        }
    }

    pub fn to_prompt_value(&self, value: f64) -> f64 {
        match self.date {
            true => ((1970.0 + value / DAYS_PER_YEAR) * 100.0).round() / 100.0,
            false => value,
        }
    }

    /// Converts `prompt_value` to a threshold in column units, or fails if it is outside `range`.
    pub fn parse_threshold(&self, prompt_value: f64) -> Result<f64, String> {
        let (low, high) = self.range.unwrap_or_default();
        match (low..high).contains(&prompt_value) {
            true => Ok(self.to_column_value(prompt_value)),
            false => Err(format!(
                "the threshold {prompt_value} for {} is outside {low} to {high}",
                self.name
            )),
        }
    }
}

pub fn format_feature_name(feature: &Feature) -> String {
    truncate_with_ellipsis(feature.name.replace('_', " ").trim(), 120)
}

/// The notes, steers, vetoes and distilled rules that apply to a node.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ExpertGuidance {
    pub notes: Vec<String>,
    pub steers: Vec<String>,
    pub vetoes: Vec<String>,
    pub rules: Vec<String>,
}

impl ExpertGuidance {
    pub fn from_node(state: &TreeState, node: NodeId) -> ExpertGuidance {
        let truncate = |text: &str| truncate_with_ellipsis(text.trim(), 400);
        let collect_on_path = |text: fn(&crate::tree::Node) -> &String| {
            let texts = node.iter_from_root().map(|id| truncate(text(&state[id])));
            texts.filter(|text| !text.is_empty()).collect()
        };
        let vetoes = state
            .get_vetoes()
            .iter()
            .filter(|veto| node.is_in_subtree(veto.node));
        let vetoes = vetoes.map(|veto| {
            match (veto.format_target(state.get_task()), truncate(&veto.reason)) {
                (target, reason) if reason.is_empty() => target,
                (target, reason) => format!("{target} ({reason})"),
            }
        });
        ExpertGuidance {
            notes: collect_on_path(|node| &node.note),
            steers: collect_on_path(|node| &node.steer),
            vetoes: vetoes.collect(),
            rules: state.format_relevant_rules(node),
        }
    }

    pub fn is_empty(&self) -> bool {
        [&self.notes, &self.steers, &self.vetoes, &self.rules]
            .iter()
            .all(|entries| entries.is_empty())
    }
}

/// The variables shared by this module's templates. If `node` is `None`, as in the survey, the
/// conditions and guidance are empty.
pub fn build_template_variables(state: &TreeState, node: Option<NodeId>) -> Value {
    let task = state.get_task();
    let path = node.map_or(vec![], |node| state.get_path_conditions(node));
    json!({
        "goal": task.goal,
        "case": task.case,
        "cases": task.pluralize_case(),
        "classes": task.classes,
        "probs": null,
        "conditions": Condition::format_clauses(&path, task),
        "guidance": node.map(|node| ExpertGuidance::from_node(state, node)).unwrap_or_default(),
    })
}

/// Merges two JSON objects; keys in `extra` take precedence.
pub fn merge_variables(base: &Value, extra: Value) -> Value {
    let fields = [base, &extra]
        .into_iter()
        .filter_map(Value::as_object)
        .flatten();
    Value::Object(
        fields
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect(),
    )
}

/// Rounds to two decimal places, so that small changes in `probs` do not change the prompt.
pub fn round_probs(probs: &[f64]) -> Vec<f64> {
    probs.iter().map(|p| (p * 100.0).round() / 100.0).collect()
}

//! The reply to an `Ask` request: its schema, and its conversion to beliefs.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    context::FeatureDomain,
    reply::{find_by_name, format_category_name, parse_class_probs, parse_number},
    summary::QUANTILE_LEVELS,
};
use crate::{
    learn::{
        hyperparameters::{
            CHECKLIST_EFFECT_WEIGHT, LOG_ODDS_PER_POINT, MAX_STATED_LOG_ODDS, MIN_ESTIMATED_RATE,
        },
        stats::probs::to_probs,
    },
    llm::schema::build_object_schema,
    task::{Class, ClassId, Task},
    tree::{FeatureEffect, MAX_ITEM_POINTS, ReferenceValues},
    util::text::truncate_with_ellipsis,
};

#[derive(Deserialize)]
pub struct AskReply {
    #[serde(default)]
    base_rates: BTreeMap<String, Value>,
    pub features: Vec<Value>,
    #[serde(default)]
    checklist: Vec<Value>,
}

#[derive(Deserialize)]
struct FeatureReply {
    feature: String,
    #[serde(default)]
    reason: String,
    values: Vec<Value>,
    log_odds: BTreeMap<String, Vec<Value>>,
    #[serde(default)]
    unique_share: Value,
    #[serde(default)]
    cut_off: Value,
    #[serde(default)]
    shares: Vec<Value>,
}

#[derive(Deserialize)]
pub struct ChecklistItemReply {
    feature: String,
    above: Option<f64>,
    at_most: Option<f64>,
    categories: Option<Vec<Value>>,
    class: String,
    points: f64,
}

/// One feature's entry, validated.
pub struct StatedEffect<'a> {
    pub domain: &'a FeatureDomain,
    pub effect: FeatureEffect,
    pub reason: String,
    pub reference: ReferenceValues,
    /// Whether the model gave every value a log-odds of zero, and no checklist item.
    pub is_flat: bool,
}

/// The classes whose log-odds are requested. Of two, the first determines the second.
pub fn list_scored_classes(task: &Task) -> &[Class] {
    match task.classes.len() {
        2 => &task.classes[..1],
        _ => &task.classes,
    }
}

impl AskReply {
    pub fn build_schema(task: &Task, domains: &[FeatureDomain]) -> Value {
        let build_array = |items: Value| json!({ "type": "array", "items": items });
        let build_by_class = |classes: &[Class], schema: Value| {
            build_object_schema(classes.iter().map(|c| (c.label.as_str(), schema.clone())))
        };
        let names: Vec<_> = domains.iter().map(|domain| &domain.name).collect();
        let labels: Vec<_> = task.classes.iter().map(|class| &class.label).collect();
        let name = json!({ "type": "string", "enum": names });
        let number = json!({ "type": "number" });
        let optional_number = json!({ "type": ["number", "null"] });
        let log_odds = build_by_class(list_scored_classes(task), build_array(number.clone()));
        let feature = build_object_schema([
            ("feature", name.clone()),
            ("reason", json!({ "type": "string" })),
            (
                "values",
                build_array(json!({ "type": ["number", "string"] })),
            ),
            ("log_odds", log_odds),
            ("shares", build_array(number.clone())),
            ("unique_share", number.clone()),
            ("cut_off", optional_number.clone()),
        ]);
        let item = build_object_schema([
            ("feature", name),
            ("above", optional_number.clone()),
            ("at_most", optional_number),
            ("categories", build_array(json!({ "type": "string" }))),
            ("class", json!({ "type": "string", "enum": labels })),
            ("points", json!({ "type": "integer" })),
        ]);
        build_object_schema([
            ("base_rates", build_by_class(&task.classes, number)),
            ("features", build_array(feature)),
            ("checklist", build_array(item)),
        ])
    }

    /// Empty unless the rates are sound.
    pub fn parse_base_rates(&self, task: &Task) -> Vec<f64> {
        let rates = parse_class_probs(&self.base_rates, task);
        rates
            .map_or_default(|rates| to_probs(rates.iter().map(|rate| rate.max(MIN_ESTIMATED_RATE))))
    }

    /// The well-formed items. The checklist only refines the effects, so a faulty item is skipped.
    pub fn parse_checklist(&self) -> Vec<ChecklistItemReply> {
        let items = self.checklist.iter();
        items
            .filter_map(|item| ChecklistItemReply::deserialize(item).ok())
            .collect()
    }
}

/// Validates one of a reply's `features`, and averages its effect with that of its items in
/// `checklist`.
pub fn parse_stated_effect<'a>(
    entry: &Value,
    checklist: &[ChecklistItemReply],
    domains: &'a [FeatureDomain],
    task: &Task,
) -> Result<StatedEffect<'a>, String> {
    let reply = FeatureReply::deserialize(entry)
        .map_err(|error| format!("a feature's entry has the wrong shape ({error})"))?;
    let find_domain = |name| find_by_name(domains, |domain| &domain.name, name);
    let domain = find_domain(&reply.feature).ok_or_else(|| {
        let name = truncate_with_ellipsis(&reply.feature, 60);
        format!("\"{name}\" is not a feature on offer")
    })?;
    let mut effect = reply.parse_effect(domain, task)?;
    let has_no_stated_effect = effect.compute_magnitude() == 0.0;
    let reference = reply.parse_reference_values(domain, &effect, task);
    let checklist_weight = match checklist.is_empty() {
        true => 0.0,
        false => CHECKLIST_EFFECT_WEIGHT,
    };
    let unique_share = parse_number(&reply.unique_share).map_or(1.0, |s| s.clamp(0.0, 1.0));
    effect.scale_by(unique_share * (1.0 - checklist_weight));
    for item in checklist {
        if find_domain(&item.feature).is_some_and(|other| other.name == domain.name)
            && let Some(class) = find_class(task, &item.class)
        {
            let points = item.points.clamp(0.0, MAX_ITEM_POINTS.into());
            let shift = checklist_weight * LOG_ODDS_PER_POINT * points;
            item.add_to_effect(&mut effect, domain, class, shift);
        }
    }
    let words: Vec<_> = reply.reason.split_whitespace().collect();
    Ok(StatedEffect {
        domain,
        is_flat: has_no_stated_effect && effect.compute_magnitude() == 0.0,
        effect,
        reason: truncate_with_ellipsis(&words.join(" "), 300),
        reference,
    })
}

fn find_class(task: &Task, label: &str) -> Option<ClassId> {
    let class = find_by_name(&task.classes, |class| &class.label, label)?;
    task.classes.iter().position(|other| other == class)
}

impl FeatureReply {
    /// For each of `values`, the shift of each class.
    fn parse_shifts(&self, task: &Task) -> Result<Vec<Vec<f64>>, String> {
        let entries: Vec<_> = self.log_odds.iter().collect();
        let mut shifts = vec![vec![0.0; task.classes.len()]; self.values.len()];
        for (index, class) in list_scored_classes(task).iter().enumerate() {
            let log_odds: Option<Vec<f64>> = find_by_name(&entries, |entry| entry.0, &class.label)
                .and_then(|(_, values)| values.iter().map(parse_number).collect());
            let log_odds = log_odds.filter(|log_odds| log_odds.len() == shifts.len());
            let log_odds = log_odds.ok_or_else(|| {
                let (name, label) = (&self.feature, &class.label);
                format!("{name} needs one log-odds of \"{label}\" for each value")
            })?;
            for (value_shifts, shift) in shifts.iter_mut().zip(log_odds) {
                value_shifts[index] = shift.clamp(-MAX_STATED_LOG_ODDS, MAX_STATED_LOG_ODDS);
            }
        }
        Ok(shifts)
    }

    /// `effect` is this entry's, before any checklist item is added.
    fn parse_reference_values(
        &self,
        domain: &FeatureDomain,
        effect: &FeatureEffect,
        task: &Task,
    ) -> ReferenceValues {
        let cut_off = parse_number(&self.cut_off).filter(|_| !domain.is_flag(task));
        let mut reference = ReferenceValues {
            cut_off: cut_off.and_then(|value| domain.parse_threshold(value).ok()),
            ..ReferenceValues::default()
        };
        if let FeatureEffect::Curve(knots) = effect
            && knots.len() == QUANTILE_LEVELS.len()
        {
            reference.quantiles = QUANTILE_LEVELS
                .into_iter()
                .zip(knots.iter().map(|knot| knot.0))
                .collect();
        }
        let parse_share = |(value, share): (&Value, &Value)| {
            let stated = format_category_name(value);
            let name = find_by_name(&domain.categories, |category| category, &stated).cloned();
            Some((
                name.unwrap_or(stated),
                parse_number(share).filter(|s| (0.0..=1.0).contains(s))?,
            ))
        };
        if self.shares.len() == self.values.len() {
            let shares = self.values.iter().zip(&self.shares).map(parse_share);
            reference.shares = shares.collect::<Option<_>>().unwrap_or_default();
        }
        reference
    }

    fn parse_effect(&self, domain: &FeatureDomain, task: &Task) -> Result<FeatureEffect, String> {
        let (name, shifts) = (&domain.name, self.parse_shifts(task)?);
        if domain.range.is_none() {
            let mut by_category: Vec<_> = (domain.categories.iter())
                .map(|category| (category.clone(), vec![0.0; task.classes.len()]))
                .collect();
            for (value, value_shifts) in self.values.iter().zip(shifts) {
                let stated = format_category_name(value);
                let category = find_by_name(&domain.categories, |category| category, &stated);
                let entry = by_category.iter_mut().find(|e| Some(&e.0) == category);
                let entry = entry.ok_or(format!("{name} has no category \"{stated}\" here"))?;
                entry.1 = value_shifts;
            }
            return Ok(FeatureEffect::Categories(by_category));
        }
        let values: Option<Vec<f64>> = self.values.iter().map(parse_number).collect();
        let values = values.filter(|values| values.len() >= 2 && values.is_sorted());
        let values = values.ok_or(format!("the values of {name} are not ascending numbers"))?;
        let (low, high) = domain.range.unwrap_or_default();
        if values[0] > high || values[values.len() - 1] < low {
            return Err(format!("the values of {name} are outside {low} to {high}"));
        }
        let values = values.into_iter().map(|v| domain.to_column_value(v));
        Ok(FeatureEffect::Curve(values.zip(shifts).collect()))
    }
}

impl ChecklistItemReply {
    /// Adds `shift` to the log-odds of `class` wherever the item is met.
    fn add_to_effect(
        &self,
        effect: &mut FeatureEffect,
        domain: &FeatureDomain,
        class: ClassId,
        shift: f64,
    ) {
        match effect {
            FeatureEffect::Categories(by_category) => {
                for value in self.categories.iter().flatten() {
                    let stated = format_category_name(value);
                    let category = find_by_name(&domain.categories, |category| category, &stated);
                    if let Some(entry) = by_category.iter_mut().find(|e| Some(&e.0) == category) {
                        entry.1[class] += shift;
                    }
                }
            }
            FeatureEffect::Curve(knots) => {
                // Effects are centred later, so "at most" is the negative of "above".
                for (threshold, step) in [(self.above, shift), (self.at_most, -shift)] {
                    if let Some(Ok(threshold)) = threshold.map(|t| domain.parse_threshold(t)) {
                        add_step(knots, threshold, class, step);
                    }
                }
            }
            FeatureEffect::Slope { .. } => {}
        }
    }
}

/// Raises the shift of `class` by `step` at every value above `threshold`.
fn add_step(knots: &mut Vec<(f64, Vec<f64>)>, threshold: f64, class: ClassId, step: f64) {
    let lower_knot = (
        threshold,
        FeatureEffect::interpolate_curve(knots, threshold),
    );
    let above = FeatureEffect::interpolate_curve(knots, threshold.next_up());
    knots.retain(|knot| knot.0 != threshold);
    let index = knots.partition_point(|knot| knot.0 < threshold);
    knots.splice(index..index, [lower_knot, (threshold.next_up(), above)]);
    for (_, shifts) in &mut knots[index + 1..] {
        shifts[class] += step;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::task::tests::make_clinic_task;

    fn parse_age_effect(entry: Value, checklist: Value) -> Result<FeatureEffect, String> {
        let domains = [FeatureDomain {
            name: "age".into(),
            range: Some((20.0, 80.0)),
            ..FeatureDomain::default()
        }];
        let checklist: Vec<_> = serde_json::from_value(checklist).unwrap();
        parse_stated_effect(&entry, &checklist, &domains, &make_clinic_task()).map(|s| s.effect)
    }

    fn build_entry(values: Value, log_odds: Value) -> Value {
        json!({ "feature": "Age", "values": values, "log_odds": { "ill": log_odds }, "unique_share": 0.5 })
    }

    fn compute_log_odds(effect: &FeatureEffect, age: f64) -> f64 {
        let FeatureEffect::Curve(knots) = effect else {
            panic!("a number's effect is a curve");
        };
        let shifts = FeatureEffect::interpolate_curve(knots, age);
        shifts[0] - shifts[1]
    }

    #[test]
    fn curve_keeps_its_u_shape_and_is_scaled_by_its_unique_share() {
        let entry = build_entry(json!([30, 50, 70]), json!([2, -1, 3]));
        let effect = parse_age_effect(entry, json!([])).unwrap();
        assert_eq!(
            [20.0, 40.0, 50.0, 60.0, 80.0].map(|age| compute_log_odds(&effect, age)),
            [1.0, 0.25, -0.5, 0.5, 1.5]
        );
    }

    #[test]
    fn checklist_item_adds_a_step_just_above_its_threshold() {
        let entry = build_entry(json!([30, 70]), json!([0, 0]));
        let checklist = json!([
            { "feature": "age", "above": 65, "class": "ill", "points": 2 },
            { "feature": "age", "at_most": 25, "class": "well", "points": 1 },
            { "feature": "age", "above": 900, "class": "ill", "points": 3 },
        ]);
        let effect = parse_age_effect(entry, checklist).unwrap();
        let point = CHECKLIST_EFFECT_WEIGHT * LOG_ODDS_PER_POINT;
        for (age, expected_points) in [(25.0, 0.0), (26.0, 1.0), (65.0, 1.0), (65.5, 3.0)] {
            assert!((compute_log_odds(&effect, age) - point * expected_points).abs() < 1e-12);
        }
    }

    #[test]
    fn rejects_unsorted_unmatched_and_out_of_range_values() {
        for (values, log_odds, expected) in [
            (json!([50, 30]), json!([0, 1]), "not ascending"),
            (json!([30, 50]), json!([0]), "for each value"),
            (json!([0.3, 0.5]), json!([0, 1]), "outside 20 to 80"),
        ] {
            let error = parse_age_effect(build_entry(values, log_odds), json!([])).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }
}

//! A feature's row in the setup form, and its editors.

use std::sync::Arc;

use super::{
    form::{SetupForm, build_plan_item, open_plan_dialog},
    formulas::build_formula_items,
};
use crate::{
    controller::SessionPlan,
    data::parse_number,
    task::{Feature, FeatureKind, FeatureRole, FeatureSpec, FeatureType, Notation, NumberUnit},
    tui::{
        Effect,
        widgets::{Menu, MenuItem},
    },
};

const VALUES_HINT: &str =
    "a range, as in \"20 to 90\", or categories, as in \"never, former, current\"";

fn get_declared_feature(form: &SetupForm, name: &str) -> FeatureSpec {
    let declared = form
        .get_task_file()
        .features
        .iter()
        .find(|(other, _)| other == name);
    declared
        .map(|(_, declared)| declared.clone())
        .unwrap_or_default()
}

fn get_inferred_feature<'a>(form: &'a SetupForm, name: &str) -> Option<&'a Feature> {
    form.task.as_ref().ok()?.get_feature(name)
}

/// A one-line summary of the feature's type and values, and whether the feature is used.
pub fn summarize_feature(form: &SetupForm, name: &str) -> (String, bool) {
    let Some(feature) = get_inferred_feature(form, name) else {
        let FeatureSpec {
            range, categories, ..
        } = get_declared_feature(form, name);
        let range = range.map(|(low, high)| format!("{low} to {high}"));
        return (
            range.unwrap_or_else(|| format!("{} ", categories.join(", "))),
            true,
        );
    };
    let format_bound =
        |unit: &NumberUnit, value: f64| unit.format_value((value * 1e4).round() / 1e4);
    let kind = match (feature.role, &feature.kind) {
        (FeatureRole::Identifier, _) => "left out: it looks like an id".into(),
        (FeatureRole::Ignored, _) => "left out".into(),
        (FeatureRole::Protected, _) => "protected: never split on".into(),
        (_, FeatureKind::Number { range, unit }) => {
            format!(
                "{}, {} to {}",
                match unit {
                    NumberUnit::Date => "date",
                    NumberUnit::Time => "time",
                    _ => "number",
                },
                format_bound(unit, range.0),
                format_bound(unit, range.1)
            )
        }
        (
            _,
            FeatureKind::Category {
                categories,
                ordered: true,
            },
        ) => format!("ordered: {}", categories.join(" < ")),
        (_, FeatureKind::Category { categories, .. }) => {
            format!("category: {}", categories.join(", "))
        }
        (_, FeatureKind::Text) => "text".into(),
    };
    let missing = (!feature.missing.is_empty())
        .then(|| format!("{} means missing", feature.missing.join(" or ")));
    let description = (!feature.description.is_empty()).then(|| feature.description.clone());
    let parts: Vec<String> = [
        feature
            .formula
            .as_ref()
            .map(|formula| format!("= {formula}")),
        description,
        missing,
        Some(kind),
    ]
    .into_iter()
    .flatten()
    .collect();
    (parts.join(" · "), feature.role == FeatureRole::Used)
}

fn build_ignore_toggle(
    form: &SetupForm,
    name: &str,
) -> impl Fn(&mut SessionPlan) -> anyhow::Result<()> + Clone + Send + use<> {
    let is_used = get_inferred_feature(form, name).map_or(
        get_declared_feature(form, name).ignore != Some(true),
        |feature| feature.role == FeatureRole::Used,
    );
    let name = name.to_string();
    move |plan| {
        let feature = plan.task_file.get_or_insert_feature(&name);
        (feature.ignore, feature.protected) = (Some(is_used), false);
        Ok(())
    }
}

pub fn toggle_feature(form: &SetupForm, name: &str) -> Vec<Effect> {
    form.rebuild_with(0, build_ignore_toggle(form, name))
}

fn split_list(text: &str) -> Vec<String> {
    text.split([',', ';'])
        .map(|item| item.trim().to_string())
        .filter(|item| !item.is_empty())
        .collect()
}

fn set_values(feature: &mut FeatureSpec, text: &str) -> Result<(), String> {
    let range = text
        .split_once(" to ")
        .and_then(|(low, high)| parse_number(low).zip(parse_number(high)));
    (feature.range, feature.categories) = match (range, split_list(text)) {
        (Some((low, high)), _) if low < high => (range, vec![]),
        (None, categories) if categories.len() > 1 => (None, categories),
        _ => return Err(format!("type {VALUES_HINT}")),
    };
    (feature.explicit_type, feature.ordered) = (None, None);
    Ok(())
}

pub fn open_add_feature_dialog(form: &SetupForm) -> Vec<Effect> {
    let question = format!("Its name and a colon, then {VALUES_HINT}. For example:\nage: 20 to 90");
    open_plan_dialog(form, "Add a feature", &question, "", |plan, text| {
        let (name, values) = text
            .split_once(':')
            .filter(|(name, _)| !name.trim().is_empty())
            .ok_or("start with a name and a colon")?;
        set_values(plan.task_file.get_or_insert_feature(name.trim()), values)
    })
}

pub fn open_feature_menu(form: &SetupForm, name: String) -> Vec<Effect> {
    let (shared_form, current) = (Arc::new(form.clone()), get_declared_feature(form, &name));
    let build_input_item =
        |title: &'static str,
         question: String,
         current: String,
         update: fn(&mut FeatureSpec, &str) -> Result<(), String>| {
            let (form, name) = (shared_form.clone(), name.clone());
            MenuItem::new(title, current.clone(), move |_| {
                let name = name.clone();
                open_plan_dialog(&form, title, &question, &current, move |plan, text| {
                    update(plan.task_file.get_or_insert_feature(&name), text)
                })
            })
        };
    let build_update_item = |title: &str, detail: &str, update: fn(&mut FeatureSpec)| {
        let name = name.clone();
        build_plan_item(&shared_form, title, detail, move |plan| {
            update(plan.task_file.get_or_insert_feature(&name));
            Ok(())
        })
    };
    let mut items = vec![
        build_input_item(
            "Describe it",
            format!("What is {name}, and in what unit?"),
            get_inferred_feature(form, &name)
                .map_or(current.description, |feature| feature.description.clone()),
            |feature, text| {
                feature.description = text.into();
                Ok(())
            },
        ),
        build_plan_item(
            &shared_form,
            "Use it, or leave it out",
            "",
            build_ignore_toggle(form, &name),
        ),
        build_update_item(
            "Protect it",
            "never split on it, but break the metrics down by it",
            |feature| feature.protected = true,
        ),
    ];
    let categories = match get_inferred_feature(form, &name).map(|feature| &feature.kind) {
        Some(FeatureKind::Category { categories, .. }) => categories.join(", "),
        _ => String::new(),
    };
    if !categories.is_empty() {
        items.push(build_input_item(
            "Put it in order",
            "The categories from lowest to highest, with commas between:".into(),
            categories,
            |feature, text| {
                (feature.categories, feature.ordered) = (split_list(text), Some(true));
                Ok(())
            },
        ));
    }
    if let Some(formula) = &current.formula {
        items.extend(build_formula_items(&shared_form, &name, formula));
    } else if form.plan.raw_table.is_none() {
        items.push(build_input_item(
            "Change its values",
            format!("Type {VALUES_HINT}:"),
            String::new(),
            set_values,
        ));
    } else {
        items.extend([
            build_input_item(
                "Values that mean missing",
                "Such as 0 or -999, with commas between:".into(),
                current.missing.join(", "),
                |feature, text| {
                    feature.missing = split_list(text);
                    Ok(())
                },
            ),
            build_update_item("It is a number", "", |feature| {
                set_feature_type(feature, FeatureType::Number, None)
            }),
            build_update_item(
                "It is a category",
                "codes such as 1, 2, 3 that are not amounts",
                |feature| set_feature_type(feature, FeatureType::Category, None),
            ),
            build_update_item(
                "It is text",
                "prose, to be searched and asked about",
                |feature| set_feature_type(feature, FeatureType::Text, None),
            ),
            build_update_item("It is a date, day first", "31/12/2024", |feature| {
                set_feature_type(feature, FeatureType::Date, Some(Notation::DayFirst))
            }),
            build_update_item("It is a date, month first", "12/31/2024", |feature| {
                set_feature_type(feature, FeatureType::Date, Some(Notation::MonthFirst))
            }),
            build_update_item("It has decimal points", "1,234.5", |feature| {
                set_feature_type(feature, FeatureType::Number, Some(Notation::DecimalPoint))
            }),
            build_update_item("It has decimal commas", "1.234,5", |feature| {
                set_feature_type(feature, FeatureType::Number, Some(Notation::DecimalComma))
            }),
        ]);
    }
    vec![Effect::push_view(Menu::new(name.clone(), items))]
}

fn set_feature_type(feature: &mut FeatureSpec, kind: FeatureType, notation: Option<Notation>) {
    (feature.explicit_type, feature.written) = (Some(kind), notation);
    (feature.range, feature.categories, feature.ordered) = (None, vec![], None);
}

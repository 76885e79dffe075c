//! Adding, changing and removing a derived feature in the setup form.

use std::sync::Arc;

use super::form::{SetupForm, build_plan_item, open_plan_dialog};
use crate::{
    task::{FeatureSpec, TaskFileError},
    tui::{
        Effect,
        dialogs::{FORMULA_QUESTION, FORMULA_TITLE, split_definition},
        widgets::MenuItem,
    },
};

/// Entering the name of a derived feature replaces its formula.
pub fn open_formula_dialog(form: &SetupForm, initial_text: &str) -> Vec<Effect> {
    let task = form.task.clone().ok();
    open_plan_dialog(
        form,
        FORMULA_TITLE,
        FORMULA_QUESTION,
        initial_text,
        move |plan, text| {
            let (name, formula) = split_definition(text);
            let spec = FeatureSpec {
                formula: Some(formula),
                ..FeatureSpec::default()
            };
            if let Some(mut task) = task.clone() {
                task.features
                    .retain(|feature| feature.name != name || feature.formula.is_none());
                let result = task.add_derived_feature(&name, &spec, |_, _| Ok(vec![]));
                result.map_err(|error: TaskFileError| error.to_string())?;
            }
            let entry = plan.task_file.get_or_insert_feature(&name);
            (entry.formula, entry.range) = (spec.formula, None);
            Ok(())
        },
    )
}

/// The menu items of the derived feature `name`, in place of those for a column's type.
pub fn build_formula_items(form: &Arc<SetupForm>, name: &str, formula: &str) -> [MenuItem; 2] {
    let definition = if name == formula {
        name.into()
    } else {
        format!("{name} = {formula}")
    };
    let (shared_form, name) = (form.clone(), name.to_owned());
    [
        MenuItem::new("Change its formula", formula, move |_| {
            open_formula_dialog(&shared_form, &definition)
        }),
        build_plan_item(form, "Remove it", "", move |plan| {
            plan.task_file.features.retain(|(other, _)| *other != name);
            Ok(())
        }),
    ]
}

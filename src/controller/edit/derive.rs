//! Adds a derived feature to the task of an open session, and excludes it with its columns.

use super::editor::{EditError, TreeEditor, reject};
use crate::{
    controller::ControllerError,
    data::normalize_text,
    task::{FeatureRole, FeatureSpec, Formula, Task},
    tree::{TreeEvent, Veto, VetoTarget},
};

impl TreeEditor<'_> {
    /// The controller then reloads the data, which computes the new column, and refits.
    pub(super) fn derive_feature(
        &mut self,
        name: &str,
        formula: String,
    ) -> Result<String, EditError> {
        let dataset = self.data.get_learner()?.get_dataset();
        let compute_values = |task: &Task, formula: &Formula| {
            let Some(data) = dataset else {
                return Ok(task.sample_formula_values(formula));
            };
            let values = data.table.evaluate_formula(task, formula);
            let values: Vec<f64> = data
                .working_rows
                .iter()
                .map(|&row| values[row as usize])
                .collect();
            match values.iter().all(|value| value.is_nan()) {
                true => ControllerError::reject(format!(
                    "{formula} is missing in every working row; check its columns and divisors"
                )),
                false => Ok(values),
            }
        };
        let mut task = self.original_state.get_task().clone();
        let spec = FeatureSpec {
            formula: Some(formula),
            ..FeatureSpec::default()
        };
        task.add_derived_feature(name, &spec, compute_values)?;
        for veto in self.original_state.get_vetoes() {
            if let VetoTarget::Feature(column) = &veto.target
                && task
                    .iter_dependent_features(column)
                    .any(|feature| feature.name == name)
            {
                return reject(format!(
                    "{} is vetoed; lift that veto first",
                    veto.format_target(&task)
                ));
            }
        }
        let definition = task
            .get_feature(name)
            .and_then(|feature| feature.format_definition());
        self.apply_event(TreeEvent::Task(task))?;
        Ok(format!("derive {}", definition.as_deref().unwrap_or(name)))
    }

    /// A veto on a column also vetoes each formula that reads it.
    pub(super) fn veto_with_dependents(&mut self, veto: Veto) -> Result<String, EditError> {
        if let VetoTarget::Feature(column) = &veto.target {
            for name in self.list_used_dependents(column) {
                self.apply_veto(Veto {
                    target: VetoTarget::Feature(name),
                    ..veto.clone()
                })?;
            }
        }
        self.apply_veto(veto)
    }

    /// Protecting a column also protects each formula that reads it.
    pub(super) fn set_role_with_dependents(
        &mut self,
        name: String,
        role: FeatureRole,
    ) -> Result<String, EditError> {
        let weight_column = self.get_state().get_options().weight.as_deref();
        if role == FeatureRole::Used
            && weight_column.is_some_and(|column| normalize_text(column) == normalize_text(&name))
        {
            return reject(format!(
                "{name} holds the case weights, so it cannot be a feature"
            ));
        }
        if role == FeatureRole::Protected {
            for dependent in self.list_used_dependents(&name) {
                self.set_feature_role(dependent, role)?;
            }
        }
        self.set_feature_role(name, role)
    }

    fn list_used_dependents(&self, column: &str) -> Vec<String> {
        let dependents = self.get_state().get_task().iter_dependent_features(column);
        let used = dependents.filter(|feature| feature.role == FeatureRole::Used);
        used.map(|feature| feature.name.clone()).collect()
    }
}

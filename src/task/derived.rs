//! The derived features of a task, whose values a formula computes from its columns.

use foldhash::HashSet;

use super::{
    Feature, FeatureKind, FeatureRole, FeatureSpec, Formula, MAX_FEATURES, Task, TaskFileError,
};

/// The number of random cases from which a range is estimated when there is no table.
const RANGE_SAMPLE_COUNT: usize = 1_000;

impl Task {
    pub fn iter_derived_features(&self) -> impl Iterator<Item = (&Feature, &Formula)> {
        let features = self.features.iter();
        features.filter_map(|feature| Some((feature, feature.formula.as_ref()?)))
    }

    /// The derived features whose formulas read the column `name`.
    pub fn iter_dependent_features(&self, name: &str) -> impl Iterator<Item = &Feature> {
        let derived = self.iter_derived_features();
        derived.filter_map(move |(feature, formula)| {
            formula.list_columns().contains(&name).then_some(feature)
        })
    }

    /// The columns that a file needs for the features `names`, in the task's order.
    pub fn list_input_columns(&self, names: &[&str]) -> Vec<&Feature> {
        let mut input_names: HashSet<&str> = names.iter().copied().collect();
        for (feature, formula) in self.iter_derived_features() {
            if names.contains(&feature.name.as_str()) {
                input_names.extend(formula.list_columns());
            }
        }
        let features = self.features.iter();
        features
            .filter(|column| column.formula.is_none() && input_names.contains(column.name.as_str()))
            .collect()
    }

    /// Whether `feature` is used, or is read by a derived feature that is.
    pub fn is_feature_required(&self, feature: &Feature) -> bool {
        let is_used = |feature: &Feature| feature.role == FeatureRole::Used;
        is_used(feature) || self.iter_dependent_features(&feature.name).any(is_used)
    }

    pub fn validate_formulas(&self) -> Result<(), TaskFileError> {
        self.iter_derived_features().try_for_each(|(feature, formula)| {
            let name = &feature.name;
            let name_count = self.features.iter().filter(|other| other.name == *name).count();
            if name_count > 1 || *name == self.target || name.trim().is_empty() {
                let message = format!("a derived feature needs a new name, and {name:?} is empty or in use; choose another");
                return Err(TaskFileError::new(&["features", name], message));
            }
            if !feature.is_plain_number() || !feature.missing.is_empty() {
                let message = format!("{name:?} has a formula, so it is a number with no missing-value markers");
                return Err(TaskFileError::new(&["features", name], message));
            }
            formula.validate_columns(&self.features, feature.role).map_err(|error| TaskFileError::from_formula(name, &error))
        })
    }

    /// Appends the derived feature `name`. Unless `spec` has a range, it is that of the values that
    /// `compute_values` returns for the validated formula.
    pub fn add_derived_feature<E: From<TaskFileError>>(
        &mut self,
        name: &str,
        spec: &FeatureSpec,
        compute_values: impl FnOnce(&Task, &Formula) -> Result<Vec<f64>, E>,
    ) -> Result<(), E> {
        if self.features.len() >= MAX_FEATURES {
            return Err(TaskFileError::from_feature_limit().into());
        }
        let text = spec.formula.as_deref().unwrap_or_default();
        let formula =
            Formula::parse(text).map_err(|error| TaskFileError::from_formula(name, &error))?;
        let index = self.features.len();
        self.features.push(Feature {
            formula: Some(formula.clone()),
            ..spec.to_feature(name, FeatureKind::from_values(&[], None), FeatureRole::Used)
        });
        let values = self
            .validate_formulas()
            .map_err(E::from)
            .and_then(|()| compute_values(self, &formula));
        let values = values.inspect_err(|_| self.features.truncate(index))?;
        self.features[index].kind = FeatureKind::from_values(&values, spec.range);
        Ok(())
    }

    /// The values of `formula` for random cases that are uniform over the declared ranges. The
    /// outer 1% at each end are dropped, because a ratio has no bound near a divisor of zero.
    pub fn sample_formula_values(&self, formula: &Formula) -> Vec<f64> {
        let mut values = formula.evaluate_rows(RANGE_SAMPLE_COUNT, |name| {
            let index = self.get_feature_index(name).unwrap_or_default();
            let (low, high) = match self.features[index].kind {
                FeatureKind::Number { range, .. } => range,
                _ => (f64::NAN, f64::NAN),
            };
            let mut rng = fastrand::Rng::with_seed(index as u64);
            (0..RANGE_SAMPLE_COUNT)
                .map(|_| low + rng.f64() * (high - low))
                .collect()
        });
        values.retain(|value| !value.is_nan());
        values.sort_unstable_by(f64::total_cmp);
        let tail_count = values.len() / 100;
        values[tail_count..values.len() - tail_count].to_vec()
    }
}

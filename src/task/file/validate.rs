//! Semantic validation of a parsed task file.

use super::{FeatureSpec, FeatureType, TaskFile};
use crate::{
    task::{Formula, MAX_CATEGORIES, MAX_CLASSES, MAX_FEATURES, TaskFileError, format_suggestion},
    util::text::select_remedy,
};

impl TaskFile {
    pub(super) fn validate(&self) -> Result<(), TaskFileError> {
        if self.classes.len() == 1 || self.classes.len() > MAX_CLASSES {
            let message = format!(
                "{} from 2 to {MAX_CLASSES} classes",
                select_remedy("[classes] must list", "use \"Add a class\" until there are")
            );
            return Err(TaskFileError::new(&["classes"], message));
        }
        if self
            .classes
            .iter()
            .any(|(label, _)| label.trim().is_empty())
        {
            let message =
                "a class has an empty label; use the value that the target column contains";
            return Err(TaskFileError::new(&["classes"], message));
        }
        if self.features.len() > MAX_FEATURES {
            return Err(TaskFileError::from_feature_limit());
        }
        self.validate_rates()?;
        self.features
            .iter()
            .try_for_each(|(name, feature)| feature.validate(name))
    }

    fn validate_rates(&self) -> Result<(), TaskFileError> {
        let labels = || self.classes.iter().map(|(label, _)| label.as_str());
        for (label, rate) in &self.rates {
            let message = if !(*rate > 0.0 && *rate < 1.0) {
                format!("the rate of {label:?} must lie between 0 and 1; write 35% as 0.35")
            } else if !self.classes.is_empty() && labels().all(|class_label| class_label != label) {
                format!(
                    "{label:?} has a rate but is not a class; {}",
                    format_suggestion(label, labels())
                )
            } else {
                continue;
            };
            return Err(TaskFileError::new(&["rates", label], message));
        }
        let sum: f64 = self.rates.iter().map(|(_, rate)| rate).sum();
        match sum > 1.02 {
            true => Err(TaskFileError::new(
                &["rates"],
                format!("the rates add up to {sum:.2}; reduce them so that their sum is at most 1"),
            )),
            false => Ok(()),
        }
    }
}

impl FeatureSpec {
    fn validate(&self, name: &str) -> Result<(), TaskFileError> {
        let reject =
            |key, message: String| Err(TaskFileError::new(&["features", name, key], message));
        if let Some(formula) = &self.formula {
            Formula::parse(formula).map_err(|error| TaskFileError::from_formula(name, &error))?;
            if self
                .get_declared_type()
                .is_some_and(|declared| declared != FeatureType::Number)
            {
                return reject(
                    "",
                    format!("{name:?} has a formula, so it is a number; remove its other type"),
                );
            }
        }
        let categories = &self.categories;
        let type_flags = [self.range.is_some(), !categories.is_empty(), self.text];
        if self.explicit_type.is_none() && type_flags.iter().filter(|is_set| **is_set).count() > 1 {
            return reject(
                "",
                format!("{name:?} can have only one of range, categories and text"),
            );
        }
        if self
            .range
            .is_some_and(|(low, high)| !(low <= high && (high - low).is_finite()))
        {
            return reject(
                "range",
                format!("the range of {name:?} must be [low, high]"),
            );
        }
        if categories.len() > MAX_CATEGORIES {
            let message = format!("{name:?} has over {MAX_CATEGORIES} categories; group some");
            return reject("categories", message);
        }
        match (0..categories.len()).find(|&index| categories[..index].contains(&categories[index]))
        {
            Some(index) => reject(
                "categories",
                format!("{:?} is listed twice; remove one", categories[index]),
            ),
            None => Ok(()),
        }
    }
}

//! The classification task: classes, features and per-node feature bounds.

mod bounds;
mod derived;
mod error;
mod feature;
mod file;
mod formula;
mod number;
mod suggestion;
mod validate_formula;

use std::cell::Cell;

pub use bounds::FeatureBound;
pub use error::TaskFileError;
pub use feature::{Feature, FeatureKind, FeatureRole};
pub use file::{
    FeatureDirection, FeatureSpec, FeatureType, TaskFile, TaskProposal, set_top_level_key,
};
pub use formula::{Formula, FormulaError, Operator, Term, quote_column_name};
pub use number::{Notation, NumberUnit};
use serde::{Deserialize, Serialize};
pub use suggestion::{format_suggestion, suggest_similar_name};

use crate::util::text::{format_percent, pluralize};

pub const MAX_CLASSES: usize = 50;
pub const MAX_FEATURES: usize = 2_000;
pub const MAX_CATEGORIES: usize = 1_000;

/// An index into [`Task::classes`].
pub type ClassId = usize;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Task {
    /// Completes "decide ...", as in "whether a patient has diabetes".
    pub goal: String,
    /// The singular noun for one row, such as "patient".
    pub case: String,
    pub target: String,
    /// Index 0 is the positive class, whose probability the TUI plots.
    pub classes: Vec<Class>,
    pub features: Vec<Feature>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Class {
    pub label: String,
    /// The verb phrase that describes a case of this class, such as "has diabetes".
    pub phrase: String,
    /// The prior probability declared by the expert.
    pub rate: Option<f64>,
}

impl Task {
    pub fn get_feature_index(&self, name: &str) -> Option<usize> {
        thread_local! {
        // Callers mostly visit the features in order, so a search starts where the last one ended.
        static START_INDEX: Cell<usize> = const { Cell::new(0) };
        }
        let start = START_INDEX.get().min(self.features.len());
        let mut indices = (start..self.features.len()).chain((0..start).rev());
        indices
            .find(|&index| self.features[index].name == name)
            .inspect(|&index| START_INDEX.set(index))
    }

    /// [`Task::get_feature_index`] relies on this, so a task from a saved file is checked.
    pub fn has_unique_feature_names(&self) -> bool {
        let mut names = foldhash::HashSet::default();
        self.features
            .iter()
            .all(|feature| names.insert(&feature.name))
    }

    pub fn get_feature(&self, name: &str) -> Option<&Feature> {
        self.get_feature_index(name)
            .map(|index| &self.features[index])
    }

    /// The features that a split test may use, each with its index.
    pub fn iter_used_features(&self) -> impl Iterator<Item = (usize, &Feature)> {
        let features = self.features.iter().enumerate();
        features.filter(|(_, feature)| feature.role == FeatureRole::Used)
    }

    /// A copy in which only `feature_names` are used, so that an input file may omit the other
    /// columns.
    pub fn with_used_features(&self, feature_names: &[&str]) -> Task {
        let mut task = self.clone();
        for feature in &mut task.features {
            feature.role = match feature_names.contains(&feature.name.as_str()) {
                true => FeatureRole::Used,
                false => FeatureRole::Ignored,
            };
        }
        task
    }

    /// The declared class rates, normalised. Classes without a rate share the remainder equally.
    /// `None` if no rate is declared.
    pub fn get_class_priors(&self) -> Option<Vec<f64>> {
        let declared: Vec<f64> = self.classes.iter().filter_map(|c| c.rate).collect();
        let sum: f64 = declared.iter().sum();
        if sum <= 0.0 {
            return None;
        }
        let undeclared_count = self.classes.len() - declared.len();
        let total = if undeclared_count == 0 {
            sum
        } else {
            sum.max(1.0)
        };
        let default_rate = (total - sum) / undeclared_count.max(1) as f64;
        let rates = self
            .classes
            .iter()
            .map(|c| c.rate.unwrap_or(default_rate) / total);
        Some(rates.collect())
    }

    /// As in "ill 30%, well 70%".
    pub fn format_probabilities(&self, probs: &[f64]) -> String {
        let rates = self
            .classes
            .iter()
            .zip(probs)
            .map(|(class, p)| format!("{} {}", class.label, format_percent(*p)));
        rates.collect::<Vec<_>>().join(", ")
    }

    /// The plural of [`Task::case`].
    pub fn pluralize_case(&self) -> String {
        pluralize(&self.case)
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// A synthetic task with the features age (number), smoker (category) and note (text).
    pub(crate) fn make_clinic_task() -> Task {
        let make_class = |label: &str, phrase: &str| Class {
            label: label.into(),
            phrase: phrase.into(),
            rate: None,
        };
        let make_feature = |name: &str, kind| Feature {
            name: name.into(),
            description: String::new(),
            kind,
            missing: vec![],
            role: FeatureRole::Used,
            written: None,
            symbol: String::new(),
            formula: None,
        };
        let age = FeatureKind::Number {
            range: (20.0, 80.0),
            unit: NumberUnit::Whole,
        };
        let smoker = FeatureKind::Category {
            categories: vec!["never".into(), "former".into(), "current".into()],
            ordered: false,
        };
        Task {
            goal: "whether a patient is ill".into(),
            case: "patient".into(),
            target: "outcome".into(),
            classes: vec![make_class("ill", "is ill"), make_class("well", "is well")],
            features: vec![
                make_feature("age", age),
                make_feature("smoker", smoker),
                make_feature("note", FeatureKind::Text),
            ],
        }
    }

    #[test]
    fn undeclared_rates_split_the_remainder() {
        let mut task = make_clinic_task();
        assert_eq!(task.get_class_priors(), None);
        task.classes[0].rate = Some(0.25);
        assert_eq!(task.get_class_priors(), Some(vec![0.25, 0.75]));
        task.classes[1].rate = Some(0.25);
        assert_eq!(task.get_class_priors(), Some(vec![0.5, 0.5]));
    }

    #[test]
    fn pluralizes_case_noun() {
        for (singular, expected) in [
            ("day", "days"),
            ("biopsy", "biopsies"),
            ("mass", "masses"),
            ("pregnant woman", "pregnant women"),
            ("child", "children"),
        ] {
            let case = singular.into();
            assert_eq!(
                Task {
                    case,
                    ..make_clinic_task()
                }
                .pluralize_case(),
                expected
            );
        }
    }
}

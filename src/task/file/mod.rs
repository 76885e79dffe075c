//! The TOML task file. Its declarations override what is inferred from the table.

mod feature_spec;
mod merge;
mod pairs;
mod proposal;
mod validate;

pub use feature_spec::{FeatureDirection, FeatureSpec, FeatureType};
pub use merge::set_top_level_key;
pub use proposal::TaskProposal;
use serde::{Deserialize, Serialize};

use super::{Class, Feature, FeatureKind, FeatureRole, Task, TaskFileError};

use crate::util::text::select_remedy;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TaskFile {
    pub goal: Option<String>,
    pub case: Option<String>,
    pub target: Option<String>,
    /// (label, phrase) pairs. See [`Class::phrase`].
    #[serde(with = "pairs", skip_serializing_if = "Vec::is_empty")]
    pub classes: Vec<(String, String)>,
    #[serde(with = "pairs", skip_serializing_if = "Vec::is_empty")]
    pub rates: Vec<(String, f64)>,
    #[serde(with = "pairs", skip_serializing_if = "Vec::is_empty")]
    pub features: Vec<(String, FeatureSpec)>,
}

impl TaskFile {
    pub fn parse(text: &str) -> Result<TaskFile, TaskFileError> {
        let file: TaskFile =
            toml::from_str(text).map_err(|e| TaskFileError::from_toml(text, &e))?;
        file.validate()
            .map_err(|error| error.with_line_number(text))?;
        Ok(file)
    }

    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("every field has a TOML form")
    }

    /// The entries that have no formula.
    pub fn iter_column_specs(&self) -> impl Iterator<Item = &(String, FeatureSpec)> {
        self.features
            .iter()
            .filter(|(_, spec)| spec.formula.is_none())
    }

    pub fn iter_derived_specs(&self) -> impl Iterator<Item = &(String, FeatureSpec)> {
        self.features
            .iter()
            .filter(|(_, spec)| spec.formula.is_some())
    }

    /// Returns the entry for `name`, inserting a default one if it is absent.
    pub fn get_or_insert_feature(&mut self, name: &str) -> &mut FeatureSpec {
        let index = self
            .features
            .iter()
            .position(|(feature_name, _)| feature_name == name);
        let index = index.unwrap_or_else(|| {
            self.features.push((name.into(), FeatureSpec::default()));
            self.features.len() - 1
        });
        &mut self.features[index].1
    }

    /// A file that declares all of `task`, with this file's directions, which a task does not hold.
    pub fn complete_from(&self, task: &Task) -> TaskFile {
        let mut file = TaskFile::from(task);
        for (name, spec) in &mut file.features {
            let original = self.features.iter().find(|(other, _)| other == name);
            spec.direction = original.and_then(|(_, original)| original.direction);
        }
        file
    }

    /// Builds the task from this file alone, without a table.
    pub fn to_task(&self) -> Result<Task, TaskFileError> {
        let missing_error = |requirement: &str| {
            TaskFileError::new(&[], format!("with no table, the task needs {requirement}"))
        };
        if self.classes.is_empty() {
            return Err(missing_error(select_remedy(
                "a [classes] section, with lines like \"ill\" = \"is ill\"",
                "two classes; choose \"Add a class\"",
            )));
        }
        let features = self.iter_column_specs().map(|(name, spec)| {
            let kind = spec.get_declared_kind().or((spec.ignore == Some(true)).then_some(FeatureKind::Text));
            let kind = kind.ok_or_else(|| {
                missing_error(&select_remedy(
                    format!("range = [low, high], categories = [...] or text = true for the feature {name:?}"),
                    format!("values for the feature {name:?}; select it and choose \"Change its values\""),
                ))
            })?;
            Ok(spec.to_feature(name, kind, FeatureRole::Used))
        });
        let features = features.collect::<Result<_, TaskFileError>>()?;
        let mut task = self.build_task(
            (self.target.as_deref().unwrap_or("class"), ""),
            &[],
            features,
        )?;
        for (name, spec) in self.iter_derived_specs() {
            task.add_derived_feature(name, spec, |task, formula| {
                Ok(task.sample_formula_values(formula))
            })?;
        }
        match task.iter_used_features().count() {
            0 => Err(missing_error(select_remedy(
                "a [features.NAME] section for each feature",
                "a feature; choose \"Add a feature\"",
            ))),
            _ => Ok(task),
        }
    }

    /// Builds a task, with default text for an unset goal, case or class phrase. `labels` is used
    /// only if the file declares no classes.
    pub fn build_task(
        &self,
        (target, target_label): (&str, &str),
        labels: &[String],
        features: Vec<Feature>,
    ) -> Result<Task, TaskFileError> {
        let mut resolved = self.clone();
        if resolved.classes.is_empty() {
            resolved.classes = labels
                .iter()
                .map(|label| (label.clone(), String::new()))
                .collect();
        }
        resolved.validate()?;
        let target_phrase = match target_label {
            "" => target.replace('_', " "),
            label => label.into(),
        };
        let build_class = |(label, phrase): (String, String)| Class {
            rate: self
                .rates
                .iter()
                .find(|(rate_label, _)| *rate_label == label)
                .map(|(_, rate)| *rate),
            phrase: match phrase.trim() {
                "" => format!("has {target_phrase} \"{label}\""),
                phrase => phrase.into(),
            },
            label,
        };
        let non_blank = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
        let case = non_blank(&self.case).unwrap_or("case".into());
        Ok(Task {
            goal: non_blank(&self.goal).unwrap_or(format!("the {target_phrase} of each {case}")),
            case,
            target: target.into(),
            classes: resolved.classes.into_iter().map(build_class).collect(),
            features,
        })
    }
}

impl From<&Task> for TaskFile {
    fn from(task: &Task) -> TaskFile {
        let classes = task.classes.iter();
        TaskFile {
            goal: Some(task.goal.clone()),
            case: Some(task.case.clone()),
            target: Some(task.target.clone()),
            classes: classes
                .clone()
                .map(|c| (c.label.clone(), c.phrase.clone()))
                .collect(),
            rates: classes
                .filter_map(|c| Some((c.label.clone(), c.rate?)))
                .collect(),
            features: task
                .features
                .iter()
                .map(|f| (f.name.clone(), f.into()))
                .collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::task::tests::make_clinic_task;

    #[test]
    fn task_round_trips_through_toml_in_order() {
        let mut task = make_clinic_task();
        task.classes.reverse();
        task.classes[1].rate = Some(0.35);
        task.features[0].missing = vec!["0".into()];
        task.features[1].role = FeatureRole::Protected;
        let text = TaskFile::from(&task).to_toml();
        assert_eq!(TaskFile::parse(&text).unwrap().to_task().unwrap(), task);
    }

    #[test]
    fn completed_file_keeps_its_directions() {
        let file = TaskFile::parse("[features.age]\ndirection = 'falls'").unwrap();
        let text = file.complete_from(&make_clinic_task()).to_toml();
        let features = TaskFile::parse(&text).unwrap().features;
        let directions: Vec<_> = features.iter().map(|(_, spec)| spec.direction).collect();
        assert_eq!(directions, [Some(FeatureDirection::Falls), None, None]);
    }

    #[test]
    fn errors_include_line_number_and_suggestion() {
        let classes = "[classes]\nill = 'is ill'\nwell = 'is well'\n";
        for (text, expected) in [
            (
                "\ngaol = 'x'".into(),
                "line 2: \"gaol\" is not known here; did you mean \"goal\"?",
            ),
            (
                "[features.a]\ntype = 'catgory'".into(),
                "did you mean \"category\"?",
            ),
            ("goal = who is ill".into(), "in straight quotes"),
            (
                "[features.a]\n\nrange = [9, 1]".into(),
                "line 3: the range of \"a\"",
            ),
            (
                format!("{classes}[rates]\nill = 35"),
                "line 5: the rate of \"ill\"",
            ),
            (
                format!("{classes}[rates]\nwel = 0.3"),
                "did you mean \"well\"?",
            ),
        ] {
            let message = TaskFile::parse(&text).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }

    #[test]
    fn requires_feature_types_without_a_table() {
        let file = TaskFile::parse("[classes]\na = ''\nb = ''\n[features.age]\nmissing = [0]");
        let message = file.unwrap().to_task().unwrap_err().to_string();
        assert!(message.contains("range = [low, high]") && message.contains("\"age\""));
    }
}

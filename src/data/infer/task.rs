//! Infers a task from a raw table's working rows. Declarations in the task file take precedence.

use rayon::prelude::*;

use super::{classes, feature::infer_feature, profile::TrainingRows};
use crate::{
    data::{
        ParseError, RawTable,
        normalize::{CategoryLookup, find_column},
        read::raw_table::require_column,
    },
    task::{FeatureSpec, Task, TaskFile, format_suggestion},
};

impl RawTable {
    /// Reads only the rows that `held_out_mask` does not mark.
    pub(in crate::data) fn infer_from_working_rows(
        &self,
        file: &TaskFile,
        held_out_mask: &[bool],
        group_column: Option<&str>,
    ) -> Result<Task, ParseError> {
        let headers = self.get_headers();
        let training_rows = |column| TrainingRows {
            raw_table: self,
            column_index: column,
            held_out_mask,
        };
        let (target, target_index) = self.resolve_target(file)?;
        let default_spec = FeatureSpec::default();
        let mut specs: Vec<_> = headers.iter().map(|name| (name, &default_spec)).collect();
        for (name, feature) in file.iter_column_specs() {
            match require_column(headers, name) {
                Ok(index) => specs[index] = (name, feature),
                Err(_)
                    if feature.ignore == Some(true)
                        && headers.iter().all(|h| strsim::jaro_winkler(h, name) < 0.8) => {}
                Err(error) => return Err(error),
            }
        }
        let columns = (0..headers.len())
            .into_par_iter()
            .filter(|&index| Some(index) != target_index);
        let group_index = group_column.and_then(|name| find_column(headers, name));
        let features = columns.map(|index| {
            infer_feature(
                training_rows(index),
                specs[index].0,
                specs[index].1,
                Some(index) == group_index,
            )
        });
        let infer_labels = || match target_index {
            Some(index) if file.classes.is_empty() => {
                classes::infer_classes(training_rows(index), target)
            }
            _ => Ok(vec![]),
        };
        let (labels, features): (_, Vec<_>) = rayon::join(infer_labels, || features.collect());
        let mut task = file.build_task(
            (
                target,
                target_index.map_or("", |index| &self.column_metadata[index].label),
            ),
            &labels?,
            features.into_iter().collect::<Result<_, _>>()?,
        )?;
        self.add_derived_features(&mut task, file, held_out_mask)?;
        match task.iter_used_features().count() {
            0 => Err(ParseError::NoFeatures),
            _ => Ok(task),
        }
    }

    /// Returns the target's name and column index. The index is `None` for an unlabelled table.
    fn resolve_target<'a>(
        &'a self,
        file: &'a TaskFile,
    ) -> Result<(&'a str, Option<usize>), ParseError> {
        let headers = self.get_headers();
        match (file.target.as_deref(), file.classes.is_empty()) {
            (Some(name), true) => {
                require_column(headers, name).map(|index| (headers[index].as_str(), Some(index)))
            }
            (None, true) => Err(ParseError::NoTarget(match self.guess_target() {
                Some(guess) => format!("perhaps {guess:?}"),
                None => format_suggestion("", headers.iter().map(String::as_str)),
            })),
            (name, false) => {
                let name = name.unwrap_or("class");
                let index = find_column(headers, name);
                // A label column that is treated as a feature would leak the target.
                let lookup =
                    CategoryLookup::new(file.classes.iter().map(|(label, _)| label.as_str()));
                let contains_labels = |&index: &usize| {
                    let samples = self.sample_values(index);
                    let is_generic = samples.iter().all(|cell| classes::is_generic_label(cell));
                    samples.len() > 1
                        && samples.iter().all(|cell| lookup.get_index(cell).is_some())
                        && (!is_generic
                            || file.target.is_none()
                            || strsim::jaro_winkler(&headers[index], name) > 0.9)
                        && file
                            .features
                            .iter()
                            .all(|(feature_name, _)| *feature_name != headers[index])
                };
                match (index, (0..headers.len()).rev().find(contains_labels)) {
                    (None, Some(other)) if file.target.is_none() => Err(ParseError::NoTarget(
                        format!("perhaps {:?}", headers[other]),
                    )),
                    (None, Some(other)) => Err(ParseError::ColumnNotFound {
                        name: name.into(),
                        hint: format!("did you mean {:?}?", headers[other]),
                    }),
                    _ => Ok((name, index)),
                }
            }
        }
    }
}

//! User-facing notes on type inference, so that an incorrect inference is visible.

use rayon::prelude::*;

use crate::{
    data::{
        RawTable,
        annotated::{has_two_digit_year, parse_infinity_sign, split_bound},
        normalize::{CategoryLookup, find_column, is_missing},
        notation::{is_zero_padded, parse_number},
    },
    task::{Feature, FeatureKind, FeatureRole, Notation, NumberUnit, Task},
    util::text::select_remedy,
};

/// The number of cells inspected per column.
const MAX_SAMPLED_CELLS: usize = 5_000;

impl RawTable {
    /// [`RawTable::get_notes`], followed by notes on how `task` interprets this table's columns.
    pub fn collect_inference_notes(&self, task: &Task) -> Vec<String> {
        let mut notes = self.get_notes().to_vec();
        if find_column(self.get_headers(), &task.target).is_none() {
            notes.push(format!(
                "There is no column {:?}, so every row is unlabelled.",
                task.target
            ));
        }
        let note = |feature: &Feature| {
            let note =
                self.describe_inference(feature, find_column(self.get_headers(), &feature.name)?)?;
            Some(format!("Column {:?} {note}.", feature.name))
        };
        let columns = task
            .features
            .par_iter()
            .filter(|feature| feature.formula.is_none());
        notes.par_extend(columns.filter_map(note));
        notes
    }

    /// The first value label in `column` whose code `feature` does not call missing.
    fn find_value_label(&self, feature: &Feature, column: usize) -> Option<&str> {
        let cells = &self.batches.first()?.columns[column];
        let labels = cells
            .iter_labelled_codes()
            .filter(|(_, code)| !is_missing(&code.to_string(), &feature.missing));
        labels
            .map(|(row, _)| cells.get_cell(row))
            .find(|label| parse_number(label).is_none())
    }

    fn describe_inference(&self, feature: &Feature, column: usize) -> Option<String> {
        let cells: Vec<&str> = self.iter_cells(column).take(MAX_SAMPLED_CELLS).collect();
        let mut cells = cells.iter().copied();
        match (feature.role, &feature.kind, feature.written) {
            (FeatureRole::Identifier, ..) => Some("looks like an id, and is left out".into()),
            (FeatureRole::Used, FeatureKind::Number { .. }, _)
                if let Some(label) = self.find_value_label(feature, column) =>
            {
                Some(format!(
                    "has value labels, such as {label:?}, and is read as their numbers"
                ))
            }
            (FeatureRole::Ignored, ..) => self
                .iter_cells(column)
                .all(|cell| is_missing(cell, &[]))
                .then(|| "is empty, and is left out".into()),
            (
                _,
                FeatureKind::Number {
                    range: (low, high),
                    unit: unit @ NumberUnit::Date,
                },
                _,
            ) if cells.clone().any(|cell| {
                cell.len() > 5 && cell.contains(char::is_numeric) && has_two_digit_year(cell)
            }) =>
            {
                let [low, high] = [low, high].map(|days| unit.format_value(*days));
                Some(format!(
                    "has years with no century, and is read as {low} to {high}"
                ))
            }
            (
                _,
                FeatureKind::Number {
                    unit: NumberUnit::Time,
                    ..
                },
                _,
            ) => Some("holds times of day".into()),
            (_, FeatureKind::Number { .. }, _) if feature.has_unit_symbol() => {
                Some(format!("holds numbers in {}", feature.symbol))
            }
            (_, FeatureKind::Number { .. }, _)
                if let Some(cell) = cells.clone().find(|cell| {
                    split_bound(cell).is_some() || parse_infinity_sign(cell).is_some()
                }) =>
            {
                Some(format!(
                    "has {cell:?}, which is read as a number just past that limit"
                ))
            }
            (
                _,
                FeatureKind::Number {
                    unit: NumberUnit::Whole,
                    ..
                },
                _,
            ) if let Some(cell) = cells.clone().find(|cell| is_zero_padded(cell)) => {
                let remedy = select_remedy(
                    "give it type = \"category\" in a task file",
                    "select it in the set-up form and choose \"It is a category\"",
                );
                Some(format!(
                    "has {cell:?}, which is read as a number; if it is a code, {remedy}"
                ))
            }
            (_, FeatureKind::Category { categories, .. }, _)
                if let Some(name) = categories
                    .iter()
                    .find(|name| *name == "NA" || is_zero_padded(name)) =>
            {
                Some(format!("has {name:?}, which is read as a category"))
            }
            (_, _, Some(Notation::DayFirst)) => Some("holds dates with the day first".into()),
            (_, _, Some(Notation::MonthFirst)) => Some("holds dates with the month first".into()),
            (_, FeatureKind::Number { range, unit }, _)
                if *unit != NumberUnit::Date && range.0 <= -9.0 =>
            {
                // A repeated minimum far below the other values is usually a missing-value
                // sentinel.
                let values: Vec<f64> = cells.filter_map(parse_number).collect();
                let others = || values.iter().copied().filter(|value| *value > range.0);
                let second_lowest = others().reduce(f64::min)?;
                let minimum = range.0;
                (values.len() - others().count() >= 3 && second_lowest > minimum / 10.0).then(
                    || {
                        let remedy = select_remedy(
                            format!("give it missing = [{minimum}] in a task file"),
                            "select it in the set-up form and choose \"Values that mean missing\""
                                .into(),
                        );
                        format!("often holds {minimum}; if that means \"not known\", {remedy}")
                    },
                )
            }
            (_, FeatureKind::Category { categories, .. }, _) => {
                let lookup = CategoryLookup::new(categories.iter().map(String::as_str));
                cells.find_map(|cell| {
                    let category = &categories[lookup.get_index(cell)? as usize];
                    (category != cell)
                        .then(|| format!("has {cell:?}, which is read as {category:?}"))
                })
            }
            _ => None,
        }
    }
}

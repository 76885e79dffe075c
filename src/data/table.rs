//! Typed columns.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::task::{Feature, FeatureKind, Formula, Task};

/// The 0-based index of a data row. A second file's rows follow the first's.
pub type RowIndex = u32;

/// Identifies a file from which a session's rows were loaded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DataSource {
    pub path: PathBuf,
    /// SHA-256 of the file's bytes and then those of its SAS catalog, in hex.
    pub hash: String,
    pub rows: u32,
    /// The worksheet name, if the file is a workbook.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sheet: Option<String>,
    /// The row of the column names, if the user gave it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub header_row: Option<u64>,
    /// The revision of the reader. `None` is revision 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<u8>,
}

impl DataSource {
    /// The key under which a journal stores what it derived from `sources`.
    pub fn join_hashes(sources: &[DataSource]) -> String {
        Vec::from_iter(sources.iter().map(|source| source.hash.as_str())).join(" ")
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    /// NaN encodes a missing value.
    Number(Vec<f64>),
    /// Indices into the feature's categories, or [`Column::MISSING`] or [`Column::UNSEEN`].
    Category(Vec<u32>),
    /// An empty string encodes a missing value.
    Text(Vec<String>),
}

impl Column {
    pub const MISSING: u32 = u32::MAX;
    pub const UNSEEN: u32 = u32::MAX - 1;

    /// Formats the cell at `row`. Returns `None` if it is missing or an unseen category.
    pub fn format_cell(&self, feature: &Feature, row: RowIndex) -> Option<String> {
        let row = row as usize;
        match (self, &feature.kind) {
            (Column::Number(values), FeatureKind::Number { unit, .. }) => {
                (!values[row].is_nan()).then(|| unit.format_value(values[row]))
            }
            (Column::Category(codes), FeatureKind::Category { categories, .. }) => {
                categories.get(codes[row] as usize).cloned()
            }
            (Column::Text(texts), _) => Some(texts[row].clone()).filter(|text| !text.is_empty()),
            _ => None,
        }
    }
}

/// One column for each of a task's features, in the task's order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    pub row_count: usize,
    pub columns: Vec<Column>,
}

impl Table {
    /// A table of `rows`, in that order.
    pub fn select_rows(&self, rows: &[RowIndex]) -> Table {
        fn select_values<T: Clone>(values: &[T], rows: &[RowIndex]) -> Vec<T> {
            rows.iter()
                .map(|&row| values[row as usize].clone())
                .collect()
        }
        let columns = self.columns.iter().map(|column| match column {
            Column::Number(values) => Column::Number(select_values(values, rows)),
            Column::Category(codes) => Column::Category(select_values(codes, rows)),
            Column::Text(texts) => Column::Text(select_values(texts, rows)),
        });
        Table {
            row_count: rows.len(),
            columns: columns.collect(),
        }
    }

    /// The value of `formula` in each row. `task` describes this table's columns.
    pub fn evaluate_formula(&self, task: &Task, formula: &Formula) -> Vec<f64> {
        formula.evaluate_rows(self.row_count, |name| {
            match task
                .get_feature_index(name)
                .map(|index| &self.columns[index])
            {
                Some(Column::Number(values)) => values.clone(),
                _ => vec![f64::NAN; self.row_count],
            }
        })
    }

    /// Overwrites the column of each derived feature, unless it was left empty as unused.
    pub fn compute_derived_columns(&mut self, task: &Task) {
        for (index, feature) in task.features.iter().enumerate() {
            if let (Some(formula), Column::Number(values)) =
                (&feature.formula, &self.columns[index])
                && !values.is_empty()
            {
                self.columns[index] = Column::Number(self.evaluate_formula(task, formula));
            }
        }
    }
}

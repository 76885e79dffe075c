//! Decides whether a column with value labels holds categories, or numbers of which a few are labelled.

use foldhash::HashMap;

use super::profile::TrainingRows;
use crate::{
    data::{
        ColumnReading, ParseError, ReadingSetting,
        normalize::{is_missing, is_missing_number},
        notation::parse_finite_float,
    },
    task::{FeatureKind, FeatureSpec},
};

/// A distinct value of a labelled column.
struct CodedValue<'a> {
    code: f64,
    /// The label, or the code's digits if it has none.
    text: &'a str,
    first_row: u64,
}

impl CodedValue<'_> {
    fn is_labelled(&self) -> bool {
        parse_finite_float(self.text) != Some(self.code)
    }
}

/// The distinct values of the working rows, in the order of their codes. Empty if the column has
/// no value labels.
#[derive(Default)]
pub struct CodedValues<'a> {
    values: Vec<CodedValue<'a>>,
    /// The values whose codes the task file calls missing.
    missing: Vec<CodedValue<'a>>,
}

impl<'a> CodedValues<'a> {
    pub fn from_rows(training_rows: TrainingRows<'a>, spec: &FeatureSpec) -> CodedValues<'a> {
        if !training_rows.get_metadata().has_value_labels {
            return CodedValues::default();
        }
        let mut values = HashMap::default();
        let (raw_table, column) = (training_rows.raw_table, training_rows.column_index);
        let cells = raw_table.batches.iter().flat_map(|batch| {
            let codes = batch.columns[column].get_plain_numbers();
            batch.iter_cells(column).zip(codes)
        });
        for (((first_row, text), &code), is_held_out) in cells.zip(training_rows.held_out_mask) {
            if !is_held_out && !code.is_nan() {
                values.entry(code.to_bits()).or_insert(CodedValue {
                    code,
                    text,
                    first_row,
                });
            }
        }
        let mut values: Vec<_> = values.into_values().collect();

        values.sort_by(|a, b| a.code.total_cmp(&b.code));

        let (missing, values) = values
            .into_iter()
            .partition(|value| is_missing(&value.code.to_string(), &spec.missing));
        CodedValues { values, missing }
    }

    /// A category is matched by its label, so the labels of missing codes must be markers too.
    pub fn iter_missing_labels(&self) -> impl Iterator<Item = String> {
        let labelled = self
            .missing
            .iter()
            .filter(|value| value.is_labelled() && self.is_categorical());
        labelled.map(|value| value.text.into())
    }

    /// Whether most of the values have a label.
    pub fn is_categorical(&self) -> bool {
        2 * self
            .values
            .iter()
            .filter(|value| value.is_labelled())
            .count()
            > self.values.len()
    }

    /// Orders the categories as the file does, if it calls them ordinal or they are a scale with
    /// unlabelled steps. The task file overrides both.
    pub fn apply_order(&self, kind: &mut FeatureKind, rows: TrainingRows, spec: &FeatureSpec) {
        let FeatureKind::Category {
            categories,
            ordered,
        } = kind
        else {
            return;
        };
        let metadata = rows.get_metadata();
        let declared = metadata.category_order.iter().map(String::as_str);
        let order: Vec<&str> = declared.chain(self.values.iter().map(|v| v.text)).collect();
        let has_unlabelled_step = matches!(&self.values[..], [first, steps @ .., last]
            if first.is_labelled() && last.is_labelled() && !steps.iter().all(CodedValue::is_labelled));
        let is_ordinal = metadata.is_ordered || has_unlabelled_step;
        if order.is_empty() || !spec.categories.is_empty() || (*ordered && !is_ordinal) {
            return;
        }
        categories.sort_by_cached_key(|category| order.iter().position(|text| text == category));
        *ordered = spec.ordered.unwrap_or(is_ordinal && categories.len() > 2);
    }

    /// For a numeric column: fails if a labelled code is set apart from the unlabelled numbers, as
    /// 99 for "refused" is from ages, or if its label means "not known".
    pub fn check_sentinels(&self, column: &str) -> Result<(), ParseError> {
        let mut measured = self.values.iter().filter(|value| !value.is_labelled());
        let Some(low) = measured.next().map(|value| value.code) else {
            return Ok(());
        };
        let high = measured.next_back().map_or(low, |value| value.code);
        let is_sentinel = |value: &&CodedValue| {
            value.is_labelled()
                && (!(low - 1.0..=high + 1.0).contains(&value.code)
                    || (value.code < 0.0 && low >= 0.0)
                    || is_missing_number(value.text, &[]))
        };
        let sentinels: Vec<_> = self.values.iter().filter(is_sentinel).collect();
        let Some(first) = sentinels.first() else {
            return Ok(());
        };
        let codes = sentinels.iter().map(|value| value.code.to_string());
        let readings = [
            ColumnReading::new("a missing value", ReadingSetting::Missing(codes.collect())),
            ColumnReading::new(format!("the number {}", first.code), ReadingSetting::Number),
        ];
        Err(ParseError::from_readings(
            first.first_row,
            column,
            first.text,
            readings,
        ))
    }
}

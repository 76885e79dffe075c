//! A batch of consecutive rows, stored column by column as trimmed strings.

use std::sync::Arc;

use csv::StringRecord;

use super::{
    field_index::FieldIndex,
    layout::{TableLayout, is_sentence},
    skipped_rows::SkippedRows,
    string_column::StringColumn,
};
use crate::data::{
    MAX_CELL_BYTES, ParseError,
    normalize::{is_missing_number, normalize_text, trim_cell},
    notation::is_number_or_date,
};

/// With more fields, each cell of a column is a cache miss, so the columns are copied out.
const MAX_INDEXED_FIELDS: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct RecordBatch {
    /// One entry for each column of the layout. Unselected columns are empty.
    pub columns: Vec<StringColumn>,
    /// Each row's 1-based number in the file.
    pub row_numbers: Vec<u64>,
    pub skipped: SkippedRows,
}

impl RecordBatch {
    pub fn new(layout: &TableLayout) -> RecordBatch {
        RecordBatch {
            columns: vec![StringColumn::default(); layout.column_names.len()],
            ..RecordBatch::default()
        }
    }

    /// The rows of `index`, numbered from `first_row`. Returns it as the error if a row might be one
    /// that [`RecordBatch::push_record`] skips or rejects. It must not hold the file's last record.
    pub fn from_index(
        layout: &TableLayout,
        index: FieldIndex,
        first_row: u64,
    ) -> Result<RecordBatch, FieldIndex> {
        let is_data_row = |row: usize| {
            let get_cell = |field: usize| trim_cell(&index.get_text()[index.get_range(row, field)]);
            let byte_count =
                index.get_range(row, layout.field_count - 1).end - index.get_range(row, 0).start;
            byte_count <= MAX_CELL_BYTES
                && (1..layout.field_count).any(|field| {
                    let cell = get_cell(field);
                    !cell.is_empty() && cell != layout.header[field]
                })
        };
        let row_count = index.count_rows();
        if first_row <= layout.last_header_row
            || !layout.blank_fields.is_empty()
            || !(0..row_count).all(is_data_row)
        {
            return Err(index);
        }
        let (mut batch, index) = (RecordBatch::new(layout), Arc::new(index));
        for &(column, field) in &layout.selected_columns {
            let cells = StringColumn::from_index(index.clone(), field);
            batch.columns[column] = match layout.field_count > MAX_INDEXED_FIELDS {
                true => cells.iter().collect(),
                false => cells,
            };
        }
        batch.row_numbers = (first_row..first_row + row_count as u64).collect();
        Ok(batch)
    }

    /// Appends `record`, unless it precedes the data or is a non-data row. `is_last` marks the
    /// file's last record.
    pub fn push_record(
        &mut self,
        layout: &TableLayout,
        row: u64,
        record: &StringRecord,
        is_last: bool,
    ) -> Result<(), ParseError> {
        if row <= layout.last_header_row {
            return Ok(());
        }
        let cells = || record.iter().map(trim_cell);
        let first_cell = cells().find(|cell| !cell.is_empty());
        if first_cell.is_none() && !layout.keeps_empty_records {
            self.skipped.add_empty_row();
            return Ok(());
        }
        if let Some(reason) =
            first_cell.and_then(|cell| get_skip_reason(layout, record, cell, is_last))
        {
            self.skipped.add_row(row, reason);
            return Ok(());
        }
        let is_non_empty = |field_index: usize| {
            record
                .get(field_index)
                .is_some_and(|cell| !trim_cell(cell).is_empty())
        };
        if record.len() < layout.field_count
            || (layout.field_count..record.len()).any(is_non_empty)
            || layout
                .blank_fields
                .iter()
                .any(|&field_index| is_non_empty(field_index))
        {
            return Err(ParseError::FieldCountMismatch {
                row,
                found: record.len(),
                expected: layout.field_count,
            });
        }
        if record.as_slice().len() > MAX_CELL_BYTES && cells().any(|c| c.len() > MAX_CELL_BYTES) {
            return Err(ParseError::CellTooLarge(row));
        }
        for &(column, field_index) in &layout.selected_columns {
            let cell = trim_cell(&record[field_index]);
            // Exporters write ="007" to stop a spreadsheet from converting the value.
            let literal = cell
                .strip_prefix("=\"")
                .and_then(|rest| rest.strip_suffix('"'));
            self.columns[column].push_cell(literal.filter(|_| layout.revision > 0).unwrap_or(cell));
        }
        self.row_numbers.push(row);
        Ok(())
    }

    /// Parses the columns' numbers once, for inference, hashing and conversion.
    pub fn with_plain_numbers(mut self) -> RecordBatch {
        self.columns
            .iter_mut()
            .for_each(StringColumn::parse_plain_numbers);
        self
    }

    /// Iterates over the (row number, cell) pairs of `column`.
    pub fn iter_cells(&self, column: usize) -> impl Iterator<Item = (u64, &str)> {
        self.row_numbers
            .iter()
            .copied()
            .zip(self.columns[column].iter())
    }
}

fn get_skip_reason(
    layout: &TableLayout,
    record: &StringRecord,
    first_cell: &str,
    is_last: bool,
) -> Option<&'static str> {
    let cells = || record.iter().map(trim_cell);
    let is_title = || {
        let has_single_cell = (record.len() == 1 && layout.field_count > 2)
            || ((layout.is_first_column_numeric
                || (layout.skips_sentences && is_sentence(first_cell)))
                && layout.field_count > 2
                && cells().skip(1).all(str::is_empty));
        has_single_cell && !is_number_or_date(first_cell) && !is_missing_number(first_cell, &[])
    };
    let is_totals_row = || {
        let word = normalize_text(first_cell.trim_end_matches(':'));
        ["total", "totals", "grand total", "sum"].contains(&word.as_str())
            && cells()
                .filter(|c| !c.is_empty())
                .skip(1)
                .all(is_number_or_date)
    };
    if layout.field_count > 1
        && cells()
            .take(layout.field_count)
            .eq(layout.header.iter().map(String::as_str))
    {
        Some("the column names again")
    } else if is_title() || (record.len() == 1 && first_cell == "```") {
        Some("a title or a remark")
    } else if is_last && layout.field_count > 1 && is_totals_row() {
        Some("totals")
    } else {
        None
    }
}

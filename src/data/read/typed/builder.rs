//! Collects a decoder's values into record batches, within the size limits.

use std::mem::take;

use super::column::{ColumnDefinition, ValueFormat};
use crate::data::{
    MAX_CELL_BYTES, ParseError,
    normalize::find_column,
    read::{
        layout::TableLayout,
        loaded_table::{LoadedTable, check_table_size},
        memory_budget::MemoryBudget,
        record_batch::RecordBatch,
        string_column::StringColumn,
    },
};

/// Small, because inference formats the numbers of a column's first batch as text.
pub const BATCH_ROWS: usize = 8_192;

/// A column and its values since the last batch. Its format decides which of the two is filled.
struct PendingColumn {
    definition: ColumnDefinition,
    is_selected: bool,
    numbers: Vec<f64>,
    texts: StringColumn,
}

pub struct TableBuilder {
    budget: MemoryBudget,
    required_columns: Option<Vec<String>>,
    columns: Vec<PendingColumn>,
    selected_count: usize,
    batches: Vec<RecordBatch>,
    row_count: usize,
    pending_row_count: usize,
    pub notes: Vec<String>,
    /// The bytes of a second file that the cells depend on.
    pub catalog: Vec<u8>,
}

impl TableBuilder {
    pub fn new(budget: MemoryBudget, required_columns: Option<Vec<String>>) -> TableBuilder {
        TableBuilder {
            budget,
            required_columns,
            columns: vec![],
            selected_count: 0,
            batches: vec![],
            row_count: 0,
            pending_row_count: 0,
            notes: vec![],
            catalog: vec![],
        }
    }

    /// Returns the column's index, if its values are needed.
    pub fn add_column(
        &mut self,
        definition: ColumnDefinition,
    ) -> Result<Option<usize>, ParseError> {
        let index = self.columns.len();
        check_table_size(0, index + 1)?;
        let is_selected = (self.required_columns.as_ref()).is_none_or(|names| {
            // The layout names such a column, so its name cannot be matched yet.
            let is_renamed = definition.name.is_empty()
                || (self.columns.iter()).any(|other| other.definition.name == definition.name);
            is_renamed || find_column(names, &definition.name).is_some()
        });
        self.selected_count += usize::from(is_selected);
        self.columns.push(PendingColumn {
            definition,
            is_selected,
            numbers: vec![],
            texts: StringColumn::default(),
        });
        Ok(is_selected.then_some(index))
    }

    pub fn get_definition(&mut self, column: usize) -> &mut ColumnDefinition {
        &mut self.columns[column].definition
    }

    /// Fails if the selected columns would exceed the limit on cells with `row_count` rows.
    pub fn check_row_count(&self, row_count: usize) -> Result<(), ParseError> {
        check_table_size(row_count, self.selected_count.max(1))
    }

    /// NaN is a missing value.
    #[inline]
    pub fn push_number(&mut self, column: usize, value: f64) -> Result<(), ParseError> {
        let column = &mut self.columns[column];
        column.numbers.push(value);
        match column.definition.metadata.has_value_labels {
            true => {
                let label = column.definition.get_number_label(value);
                self.budget.consume_bytes(label.map_or(0, str::len) as u64)
            }
            false => Ok(()),
        }
    }

    /// An empty `text` is a missing value.
    pub fn push_text(&mut self, column: usize, text: &str) -> Result<(), ParseError> {
        let column = &mut self.columns[column];
        let text = column.definition.resolve_text(text);
        if text.len() > MAX_CELL_BYTES {
            let row_index = self.row_count - self.pending_row_count + column.texts.count_cells();
            return Err(ParseError::CellTooLarge(row_index as u64 + 1));
        }
        self.budget.consume_bytes(text.len() as u64)?;
        column.texts.push_cell(text);
        Ok(())
    }

    /// Completes `count` rows, whose values were pushed to every selected column.
    pub fn end_rows(&mut self, count: usize) -> Result<(), ParseError> {
        self.row_count += count;
        self.pending_row_count += count;
        self.check_row_count(self.row_count)?;
        if self.pending_row_count >= BATCH_ROWS {
            self.flush_batch();
        }
        Ok(())
    }

    /// Fails if fewer or more rows were read than the file's header declares.
    pub fn ensure_row_count(&self, declared_count: u64) -> anyhow::Result<()> {
        anyhow::ensure!(
            self.row_count as u64 == declared_count,
            "it declares {declared_count} rows but holds {}",
            self.row_count
        );
        Ok(())
    }

    fn flush_batch(&mut self) {
        let row_count = take(&mut self.pending_row_count);
        let convert_column = |column: &mut PendingColumn| {
            let cells = match column.definition.format {
                ValueFormat::Text => {
                    column.texts.parse_plain_numbers();
                    take(&mut column.texts)
                }
                _ => (column.definition).convert_numbers(take(&mut column.numbers)),
            };
            // A damaged file can make a decoder return columns of unequal length.
            assert!(!column.is_selected || cells.count_cells() == row_count);
            cells
        };
        let last_row = self.row_count as u64;
        self.batches.push(RecordBatch {
            columns: self.columns.iter_mut().map(convert_column).collect(),
            row_numbers: (last_row + 1 - row_count as u64..=last_row).collect(),
            ..RecordBatch::default()
        });
    }

    pub fn into_table(mut self) -> Result<LoadedTable, ParseError> {
        self.flush_batch();
        let definitions = self.columns.iter().map(|column| &column.definition);
        let names: Vec<&str> = definitions.clone().map(|d| d.name.as_str()).collect();
        let mut layout = TableLayout::from_header(0, &names, |_| true)?;
        (self.notes.into_iter()).for_each(|note| layout.skipped.add_note(note));
        Ok(LoadedTable {
            column_metadata: definitions.map(|d| d.metadata.clone()).collect(),
            catalog: self.catalog,
            ..LoadedTable::new(layout, self.batches)
        })
    }
}

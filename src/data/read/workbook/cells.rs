//! A worksheet's non-empty cells, within a memory limit that is proportional to the file's size.

use calamine::Data;
use foldhash::HashSet;

use crate::data::{
    ParseError,
    annotated::{self, scale_decimal},
    read::{loaded_table::check_table_size, memory_budget::MemoryBudget},
};

/// Row index, column index and text.
pub type SparseCell = (u32, u32, String);

/// Collects cells as a reader yields them. A dense range would let one distant cell fill memory.
pub struct CellCollector {
    cells: Vec<SparseCell>,
    columns: HashSet<u32>,
    budget: MemoryBudget,
}

impl CellCollector {
    pub fn new(budget: MemoryBudget) -> CellCollector {
        CellCollector {
            cells: vec![],
            columns: HashSet::default(),
            budget,
        }
    }

    pub fn add_cell(&mut self, (row, column): (u32, u32), text: String) -> Result<(), ParseError> {
        if text.is_empty() {
            return Ok(());
        }
        self.budget.consume_cells(&text, 1)?;
        self.cells.push((row, column, text));
        self.columns.insert(column);
        check_table_size(1, self.columns.len())
    }

    /// Repeats the first cell of each range down to the range's last row. A row with no cell of its
    /// own stays empty.
    pub fn fill_merged_ranges(
        &mut self,
        ranges: impl Iterator<Item = ((u32, u32), u32)>,
    ) -> Result<(), ParseError> {
        self.cells.sort_by_key(|cell| (cell.0, cell.1));
        let original_count = self.cells.len();
        let mut rows: Vec<u32> = self.cells.iter().map(|cell| cell.0).collect();
        rows.dedup();
        for ((first_row, column), last_row) in ranges {
            let find_cell = |cells: &[SparseCell], row| {
                cells[..original_count]
                    .binary_search_by_key(&(row, column), |cell| (cell.0, cell.1))
            };
            let Ok(index) = find_cell(&self.cells, first_row) else {
                continue;
            };
            let covered_rows = &rows[rows.partition_point(|&row| row <= first_row)..];
            for &row in covered_rows.iter().take_while(|&&row| row <= last_row) {
                match find_cell(&self.cells, row) {
                    // Charged too, which bounds the time that overlapping ranges take.
                    Ok(_) => self.budget.consume_cells("", 1)?,
                    Err(_) => self.add_cell((row, column), self.cells[index].2.clone())?,
                }
            }
        }
        Ok(())
    }

    /// Sorted by row and then by column, with one cell for each position.
    pub fn into_cells(mut self) -> Vec<SparseCell> {
        self.cells.sort_by_key(|cell| (cell.0, cell.1));
        self.cells.dedup_by_key(|cell| (cell.0, cell.1));
        self.cells
    }
}

pub fn to_workbook_error(error: impl std::fmt::Display) -> ParseError {
    ParseError::InvalidWorkbook(error.to_string())
}

/// Whether a number format multiplies by 100. A quoted or escaped percent sign is only a label.
pub fn is_percent_format(format_code: &str) -> bool {
    let mut unquoted_parts = format_code.split('"').step_by(2);
    unquoted_parts.any(|part| part.replace("\\%", "").contains('%'))
}

/// `text` as a percentage, if it is a number.
pub fn format_percentage(text: String) -> String {
    text.parse().map_or(text, annotated::format_percentage)
}

pub fn format_cell(cell: Data) -> String {
    match cell {
        Data::DateTime(time) if time.is_datetime() => match time.as_datetime() {
            Some(datetime) if time.as_f64() < 1.0 => datetime.time().to_string(),
            Some(datetime) => datetime.date().to_string(),
            None => time.as_f64().to_string(),
        },
        Data::Float(value) if value != 0.0 && f64::from(value as i32) == value => {
            (value as i32).to_string()
        }
        // A spreadsheet shows 15 digits, which hides the rounding error of its formulas.
        Data::Float(value) => match value.to_string() {
            text if text.len() <= 15 => text,
            _ => scale_decimal(value, 1.0).to_string(),
        },
        Data::String(text) => text,
        Data::Error(_) => String::new(),
        other => other.to_string(),
    }
}

//! Code shared by the readers that have typed cells and load the entire file.

use super::{layout::TableLayout, record_batch::RecordBatch};
use crate::{data::ParseError, task::MAX_FEATURES};

/// Limits the memory that a small, sparse file can allocate.
const MAX_CELLS: usize = 50_000_000;

/// What a file declares about a column besides its name.
#[derive(Clone, Debug, Default)]
pub struct ColumnMetadata {
    /// The variable label.
    pub label: String,
    /// Whether the cells are value labels where one exists, and the plain numbers are their codes.
    pub has_value_labels: bool,
    pub is_ordered: bool,
    /// The order of a column that has no codes. Empty if none is declared.
    pub category_order: Vec<String>,
}

pub struct LoadedTable {
    pub layout: TableLayout,
    /// At least one.
    pub batches: Vec<RecordBatch>,
    /// For a workbook, the name of the selected worksheet and the names of all worksheets.
    pub sheets: Option<(String, Vec<String>)>,
    /// One entry for each column, or none if the format declares nothing.
    pub column_metadata: Vec<ColumnMetadata>,
    /// The bytes of a SAS catalog that labelled the cells.
    pub catalog: Vec<u8>,
}

impl LoadedTable {
    pub fn new(layout: TableLayout, batches: Vec<RecordBatch>) -> LoadedTable {
        LoadedTable {
            layout,
            batches,
            sheets: None,
            column_metadata: vec![],
            catalog: vec![],
        }
    }
}

pub fn check_table_size(row_count: usize, column_count: usize) -> Result<(), ParseError> {
    match column_count {
        _ if column_count > MAX_FEATURES => Err(ParseError::TooManyColumns),
        _ if row_count.saturating_mul(column_count) > MAX_CELLS => Err(ParseError::TooLarge),
        _ => Ok(()),
    }
}

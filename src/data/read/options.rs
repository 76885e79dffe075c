//! The choices that determine which cells of a file form the table.

use crate::data::DataSource;

/// Increases whenever a readable file would give other rows, names or cells.
pub const READER_REVISION: u8 = 2;

#[derive(Clone, Debug)]
pub struct ReadOptions {
    pub sheet: Option<String>,
    /// The 1-based row of the column names. `None` detects it.
    pub header_row: Option<u64>,
    /// A session refers to rows by index, so it rereads its files under the revision that it stored.
    pub revision: u8,
    /// If given, a reader may leave the cells of other columns unread.
    pub required_columns: Option<Vec<String>>,
}

impl ReadOptions {
    pub fn new(sheet: Option<&str>, header_row: Option<u64>) -> ReadOptions {
        ReadOptions {
            sheet: sheet.map(String::from),
            header_row,
            revision: READER_REVISION,
            required_columns: None,
        }
    }
}

impl From<Option<&str>> for ReadOptions {
    fn from(sheet: Option<&str>) -> ReadOptions {
        ReadOptions::new(sheet, None)
    }
}

impl From<&DataSource> for ReadOptions {
    fn from(source: &DataSource) -> ReadOptions {
        ReadOptions {
            sheet: source.sheet.clone(),
            header_row: source.header_row,
            revision: source.revision.unwrap_or(0),
            required_columns: None,
        }
    }
}

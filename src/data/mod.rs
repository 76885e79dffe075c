//! Reads a file into typed columns and splits its rows into working and held-out sets.
//!
//! A [`RawTable`] holds all of a file's cells. A task is inferred from it, and converts it to a
//! [`Dataset`]. A [`TableStream`] reads a file of any size in chunks.

mod annotated;
mod column_stats;
mod dataset;
mod error;
mod holdout;
mod infer;
mod normalize;
mod notation;
mod read;
mod readings;
mod stream;
mod table;
#[cfg(test)]
mod tests;
mod weights;

pub use annotated::parse_time;
pub use dataset::Dataset;
pub use error::{DataError, ParseError};
pub use holdout::{Holdout, Partition, RowAssignment, RowFingerprints, RowIdentity, RowSet};
pub use infer::boolean::{BOOLEAN_SPELLINGS, get_category_aliases, is_indicator};
pub use normalize::{MISSING_MARKERS, NUMERIC_MISSING_MARKERS, normalize_text};
pub use notation::{parse_date, parse_number};
pub use read::{
    encoding::decode_text, input::is_standard_input, options::ReadOptions, raw_table::RawTable,
    string_column::StringColumn,
};
pub use readings::{ColumnReading, ReadingSetting};
pub use stream::{TableChunk, TableStream};
pub use table::{Column, DataSource, RowIndex, Table};

/// The maximum size of one cell.
pub const MAX_CELL_BYTES: usize = 1 << 20;
/// The maximum size of a file that is loaded into memory. A [`TableStream`] of delimited text has
/// no limit.
pub const MAX_FILE_BYTES: u64 = 2 << 30;

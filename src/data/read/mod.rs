//! Reads every supported format into batches of string cells.

#[cfg(test)]
mod chunk_tests;
mod delimited;
pub(super) mod encoding;
mod field_index;
mod header;
pub(super) mod input;
mod json;
pub(super) mod layout;
pub(super) mod loaded_table;
mod memory_budget;
pub(super) mod options;
mod plain_decimal;
pub(super) mod raw_table;
pub(super) mod record_batch;
mod sampled_row;
mod skipped_rows;
mod spacing;
pub(super) mod string_column;
pub(super) mod table_reader;
mod typed;
mod workbook;

//! All cells of a file as strings, before type conversion.

use std::{
    io::{self, Read},
    path::{Path, PathBuf},
    sync::OnceLock,
};

use sha2::{Digest, Sha256};

use super::{
    input::open_input,
    loaded_table::ColumnMetadata,
    options::ReadOptions,
    record_batch::RecordBatch,
    table_reader::{NumberStyle, TableReader},
};
use crate::{
    data::{
        DataError, DataSource, MAX_FILE_BYTES, ParseError,
        normalize::{find_column, is_missing, normalize_text},
    },
    task::{MAX_CLASSES, format_suggestion},
    util::text::select_remedy,
};

#[derive(Clone, Debug)]
pub struct RawTable {
    /// The path as the user entered it, for error messages.
    pub(in crate::data) display_path: PathBuf,
    pub(in crate::data) batches: Vec<RecordBatch>,
    pub(in crate::data) number_style: NumberStyle,
    /// One entry for each column.
    pub(in crate::data) column_metadata: Vec<ColumnMetadata>,
    /// Column names, and each row's key over those columns.
    pub(in crate::data) value_keys: OnceLock<(Vec<String>, Vec<u64>)>,
    headers: Vec<String>,
    source: DataSource,
    sheet_names: Vec<String>,
    notes: Vec<String>,
}

/// Hashes bytes as they are read, so that the file need not be buffered.
struct HashingReader<R> {
    inner: R,
    hasher: Sha256,
}

impl<R: Read> Read for HashingReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes_read = self.inner.read(buffer)?;
        self.hasher.update(&buffer[..bytes_read]);
        Ok(bytes_read)
    }
}

pub(in crate::data) fn format_sheet_note(sheets: Option<&(String, Vec<String>)>) -> Option<String> {
    let (selected, sheet_names) = sheets.filter(|(_, sheet_names)| sheet_names.len() > 1)?;
    Some(format!(
        "Read the sheet {selected:?}, of {sheet_names:?}; {} chooses another.",
        select_remedy("--sheet", "\"Worksheet\" in the set-up form")
    ))
}

pub(in crate::data) fn require_column(headers: &[String], name: &str) -> Result<usize, ParseError> {
    find_column(headers, name).ok_or_else(|| ParseError::ColumnNotFound {
        name: name.into(),
        hint: format_suggestion(name, headers.iter().map(String::as_str)),
    })
}

impl RawTable {
    /// The format is detected from the content.
    pub fn from_path(path: &Path, options: impl Into<ReadOptions>) -> Result<RawTable, DataError> {
        let options = options.into();
        let read = || {
            let file = open_input(path)?;
            if path
                .metadata()
                .is_ok_and(|metadata| metadata.len() > MAX_FILE_BYTES)
            {
                return Err(ParseError::TooLarge);
            }
            let mut raw_table = RawTable::from_reader(path, file, &options)?;
            raw_table.source.path = std::path::absolute(path)?;
            Ok(raw_table)
        };
        read().map_err(|error| error.with_path(path))
    }

    pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<RawTable, DataError> {
        RawTable::from_reader(Path::new(name), bytes, &None.into())
            .map_err(|error| error.with_path(Path::new(name)))
    }

    fn from_reader(
        name: &Path,
        source: impl Read + Send,
        options: &ReadOptions,
    ) -> Result<RawTable, ParseError> {
        let mut source = HashingReader {
            inner: source.take(MAX_FILE_BYTES),
            hasher: Sha256::new(),
        };
        let TableReader {
            layout,
            first_batch,
            number_style,
            sheets,
            mut column_metadata,
            catalog,
            remaining_batches,
        } = TableReader::new(&mut source, name, options)?;
        column_metadata.resize(layout.column_names.len(), ColumnMetadata::default());
        let mut batches = vec![first_batch];
        remaining_batches
            .for_each_batch(&layout, Ok, |batch| batch.map(|batch| batches.push(batch)))?;
        let row_count: usize = batches.iter().map(|batch| batch.row_numbers.len()).sum();
        match row_count {
            0 => return Err(ParseError::NoRows),
            _ if source.inner.limit() == 0 => return Err(ParseError::TooLarge),
            _ => {}
        }
        let mut skipped = layout.skipped;
        batches
            .iter()
            .for_each(|batch| skipped.merge(&batch.skipped));
        let notes = format_sheet_note(sheets.as_ref())
            .into_iter()
            .chain(skipped.format_notes())
            .collect();
        let (sheet, sheet_names) = sheets.unzip();
        let hash = hex::encode(source.hasher.chain_update(catalog).finalize());
        Ok(RawTable {
            display_path: name.into(),
            batches,
            number_style,
            column_metadata,
            value_keys: OnceLock::new(),
            headers: layout.column_names,
            source: DataSource {
                path: name.into(),
                hash,
                rows: row_count as u32,
                sheet,
                header_row: options.header_row,
                revision: Some(options.revision).filter(|revision| *revision > 0),
            },
            sheet_names: sheet_names.unwrap_or_default(),
            notes,
        })
    }

    pub fn get_headers(&self) -> &[String] {
        &self.headers
    }

    pub fn get_row_count(&self) -> usize {
        self.source.rows as usize
    }

    pub fn get_source(&self) -> DataSource {
        self.source.clone()
    }

    /// Empty unless the file is a workbook.
    pub fn get_sheet_names(&self) -> &[String] {
        &self.sheet_names
    }

    /// Notes on the selected worksheet and skipped rows. [`RawTable::collect_inference_notes`] adds
    /// notes on type inference.
    pub fn get_notes(&self) -> &[String] {
        &self.notes
    }

    /// The index of the column `name`, matched case-insensitively.
    pub fn get_column_index(&self, name: &str) -> Result<usize, DataError> {
        require_column(&self.headers, name).map_err(|error| error.with_path(&self.display_path))
    }

    /// The trimmed cells of `column`, in row order.
    pub fn iter_cells(&self, column: usize) -> impl Iterator<Item = &str> {
        self.batches
            .iter()
            .flat_map(move |batch| batch.columns[column].iter())
    }

    /// The first five distinct non-missing values of `column`.
    pub fn sample_values(&self, column: usize) -> Vec<String> {
        self.collect_distinct_values(column, 5)
    }

    fn collect_distinct_values(&self, column: usize, max_count: usize) -> Vec<String> {
        let mut values: Vec<String> = vec![];
        for cell in self
            .iter_cells(column)
            .filter(|cell| !is_missing(cell, &[]))
            .take(5_000)
        {
            if values.len() < max_count && values.iter().all(|value| value != cell) {
                values.push(cell.into());
            }
        }
        values
    }

    /// The last column with a valid class count, preferring one with a conventional target name.
    pub fn guess_target(&self) -> Option<&str> {
        const TARGET_COLUMN_NAMES: [&str; 8] = [
            "target",
            "label",
            "class",
            "classes",
            "outcome",
            "diagnosis",
            "result",
            "y",
        ];
        let columns = || (0..self.headers.len()).rev();
        let has_valid_class_count = |index: &usize| {
            (2..=MAX_CLASSES).contains(&self.collect_distinct_values(*index, MAX_CLASSES + 1).len())
        };
        let name_matches = columns().filter(|&index| {
            TARGET_COLUMN_NAMES.contains(&normalize_text(&self.headers[index]).as_str())
        });
        name_matches
            .chain(columns())
            .find(has_valid_class_count)
            .map(|index| self.headers[index].as_str())
    }
}

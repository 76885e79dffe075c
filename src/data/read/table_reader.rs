//! Reads any supported format as a layout followed by record batches.

use std::{
    io::{Cursor, Read},
    mem::take,
    path::Path,
};

use rayon::prelude::*;

use super::{
    delimited::ChunkReader, input::read_to_end_limited, json, layout::TableLayout,
    loaded_table::ColumnMetadata, options::ReadOptions, record_batch::RecordBatch,
    typed::TypedFormat, workbook,
};
use crate::{
    data::{ParseError, notation},
    task::Notation,
};

/// Bounds the memory of the results that wait for the sink.
const MAX_BATCHES_PER_ROUND: usize = 16;

pub struct TableReader<'a> {
    pub layout: TableLayout,
    /// Contains every required column, whatever is selected later.
    pub first_batch: RecordBatch,
    pub number_style: NumberStyle,
    pub sheets: Option<(String, Vec<String>)>,
    /// Empty if the format declares nothing about its columns.
    pub column_metadata: Vec<ColumnMetadata>,
    /// The bytes of a SAS catalog that labelled the cells.
    pub catalog: Vec<u8>,
    pub remaining_batches: RemainingBatches<'a>,
}

/// The batches after the first.
pub enum RemainingBatches<'a> {
    Unread(Box<ChunkReader<'a>>),
    Loaded(Vec<RecordBatch>),
}

/// File-level evidence for how to parse ambiguous numbers such as 1.234 and 1,234.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NumberStyle {
    /// The format stores numbers natively, and the reader formatted them with a decimal point.
    Native,
    Inferred(Notation),
    /// Tab- or pipe-delimited: 1.234 is a decimal, but 1,234 is ambiguous.
    Unspecified,
    /// Semicolon-delimited, which is common in locales where "." is the thousands separator.
    Ambiguous,
}

impl NumberStyle {
    fn from_batch(batch: &RecordBatch, delimiter: u8) -> NumberStyle {
        let implied_notations = batch.columns.iter().filter_map(|cells| {
            let non_empty = cells.iter().filter(|cell| !cell.is_empty()).take(50);
            let parsed_values: Vec<_> = non_empty.map(notation::parse_number_cell).collect();
            let number_count = parsed_values
                .iter()
                .filter(|parsed| **parsed != notation::ParsedValue::Invalid)
                .count();
            parsed_values
                .iter()
                .find_map(|parsed| parsed.get_implied_notation())
                .filter(|_| number_count * 2 > parsed_values.len())
        });
        let implied_notations: Vec<Notation> = implied_notations.collect();
        match (implied_notations.first(), delimiter) {
            (Some(first), _) if implied_notations.iter().all(|other| other == first) => {
                NumberStyle::Inferred(*first)
            }
            (_, b',') => NumberStyle::Inferred(Notation::DecimalPoint),
            (_, b';') => NumberStyle::Ambiguous,
            _ => NumberStyle::Unspecified,
        }
    }
}

impl<'a> TableReader<'a> {
    pub fn new(
        mut source: impl Read + Send + 'a,
        path: &Path,
        options: &ReadOptions,
    ) -> Result<TableReader<'a>, ParseError> {
        let mut prefix = vec![];
        (&mut source).take(256).read_to_end(&mut prefix)?;
        let typed_format = TypedFormat::detect(&prefix);
        let (is_workbook, is_json) = (workbook::is_workbook(&prefix), json::is_json(&prefix));
        let source = Cursor::new(prefix).chain(source);
        if typed_format.is_some() || is_workbook || is_json {
            let size_hint = path.metadata().map_or(0, |metadata| metadata.len());
            let bytes = read_to_end_limited(source, size_hint)?;
            let mut table = match typed_format {
                Some(format) => format.read_table(bytes, path, options)?,
                None if is_workbook => workbook::read_table(&bytes, options)?,
                None => json::read_table(&bytes, options)?,
            };
            return Ok(TableReader {
                layout: table.layout,
                first_batch: table.batches.remove(0),
                number_style: NumberStyle::Native,
                sheets: table.sheets,
                column_metadata: table.column_metadata,
                catalog: table.catalog,
                remaining_batches: RemainingBatches::Loaded(table.batches),
            });
        }
        let mut chunk_reader = ChunkReader::new(source)?;
        let chunk = chunk_reader.read_chunk()?.ok_or(ParseError::EmptyFile)?;
        let layout = chunk_reader.dialect.detect_layout(&chunk, options)?;
        let first_batch = chunk_reader.dialect.parse_batch(chunk, &layout)?;
        let number_style = NumberStyle::from_batch(&first_batch, chunk_reader.dialect.delimiter);
        Ok(TableReader {
            layout,
            first_batch,
            number_style,
            sheets: None,
            column_metadata: vec![],
            catalog: vec![],
            remaining_batches: RemainingBatches::Unread(Box::new(chunk_reader)),
        })
    }
}

impl RemainingBatches<'_> {
    /// Parses batches and applies `map` in parallel, and passes the results to `sink` in file
    /// order. Reading, parsing and `sink` overlap.
    pub fn for_each_batch<T: Send, E>(
        self,
        layout: &TableLayout,
        map: impl Fn(RecordBatch) -> Result<T, ParseError> + Sync,
        mut sink: impl FnMut(Result<T, ParseError>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut chunk_reader = match self {
            RemainingBatches::Unread(chunk_reader) => chunk_reader,
            RemainingBatches::Loaded(batches) => {
                let mut batches = batches.into_iter();
                while batches.len() > 0 {
                    let round: Vec<_> = batches.by_ref().take(MAX_BATCHES_PER_ROUND).collect();
                    let results: Vec<_> = round.into_par_iter().map(&map).collect();
                    results.into_iter().try_for_each(&mut sink)?;
                }
                return Ok(());
            }
        };
        let dialect = chunk_reader.dialect;
        let chunks_per_round = (4 * rayon::current_num_threads()).min(MAX_BATCHES_PER_ROUND);
        let mut read_chunks = || -> Vec<_> {
            std::iter::from_fn(|| chunk_reader.read_chunk().transpose())
                .take(chunks_per_round)
                .collect()
        };
        let (mut chunks, mut results) = (read_chunks(), vec![]);
        while !chunks.is_empty() {
            let (current_chunks, previous_results) = (take(&mut chunks), take(&mut results));
            let parse_chunk =
                |chunk: Result<_, ParseError>| map(dialect.parse_batch(chunk?, layout)?);
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| chunks = read_chunks());
                scope
                    .spawn(|_| results = current_chunks.into_par_iter().map(parse_chunk).collect());
                previous_results.into_iter().try_for_each(&mut sink)
            })?;
        }
        results.into_iter().try_for_each(sink)
    }
}

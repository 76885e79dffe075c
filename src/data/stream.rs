//! Streams a file of any size as a sequence of typed tables.

use std::path::{Path, PathBuf};

use super::{
    DataError, ParseError, ReadOptions, StringColumn, Table,
    column_stats::ColumnStats,
    infer::convert::ColumnConverter,
    read::{
        input::open_input,
        raw_table::{format_sheet_note, require_column},
        record_batch::RecordBatch,
        table_reader::TableReader,
    },
};
use crate::task::Task;

/// A range of consecutive rows.
pub struct TableChunk {
    /// Columns of unused features are empty.
    pub table: Table,
    /// The requested passthrough columns, unconverted.
    pub passthrough_columns: Vec<StringColumn>,
}

pub struct TableStream<'a> {
    path: PathBuf,
    task: &'a Task,
    reader: TableReader<'static>,
    converters: Vec<ColumnConverter<'a>>,
    passthrough_indices: Vec<usize>,
    /// If false, a column that is mostly unseen or on another scale is an error.
    pub allows_unfamiliar: bool,
}

impl<'a> TableStream<'a> {
    /// The file must contain only the used features of `task` (see [`Task::with_used_features`])
    /// and `passthrough_names`; other columns are optional.
    pub fn open(
        path: &Path,
        options: impl Into<ReadOptions>,
        task: &'a Task,
        passthrough_names: &[String],
    ) -> Result<TableStream<'a>, DataError> {
        let mut options = options.into();
        let required_features = task
            .features
            .iter()
            .filter(|feature| task.is_feature_required(feature));
        let required_names = required_features
            .map(|feature| &feature.name)
            .chain(passthrough_names);
        options.required_columns = Some(required_names.cloned().collect());
        let open = || {
            let mut reader = TableReader::new(open_input(path)?, path, &options)?;
            let (names, first_batch) = (
                &reader.layout.column_names,
                std::slice::from_ref(&reader.first_batch),
            );
            let converters =
                ColumnConverter::build_all(task, names, first_batch, reader.number_style)?;
            (converters.iter())
                .try_for_each(|converter| converter.check_scales(&reader.first_batch))?;
            let passthrough_indices = passthrough_names
                .iter()
                .map(|name| require_column(names, name))
                .collect::<Result<Vec<_>, _>>()?;
            let used = converters.iter().filter(|c| c.is_required);
            let selected: Vec<usize> = used
                .filter_map(ColumnConverter::get_column_index)
                .chain(passthrough_indices.clone())
                .collect();
            reader
                .layout
                .selected_columns
                .retain(|(column, _)| selected.contains(column));
            Ok(TableStream {
                path: path.into(),
                task,
                reader,
                converters,
                passthrough_indices,
                allows_unfamiliar: false,
            })
        };
        open().map_err(|error: ParseError| error.with_path(path))
    }

    /// Applies `map` to chunks in parallel and passes the results to `sink` in file order. Returns
    /// notes on skipped rows, missing values and unseen categories.
    pub fn for_each_chunk<T: Send, E: From<DataError>>(
        self,
        map: impl Fn(TableChunk) -> T + Sync,
        mut sink: impl FnMut(T) -> Result<(), E>,
    ) -> Result<Vec<String>, E> {
        let TableStream {
            path,
            task,
            reader,
            converters,
            passthrough_indices: passthrough,
            allows_unfamiliar,
        } = self;
        let convert = |batch: RecordBatch| {
            let row_count = batch.row_numbers.len();
            let mut columns = vec![];
            for converter in &converters {
                let is_required = converter.is_required;
                let mut column = converter.create_column(if is_required { row_count } else { 0 });
                if !allows_unfamiliar {
                    converter.check_labelled_codes(&batch)?;
                }
                if is_required {
                    converter.append_batch(&mut column, &batch)?;
                }
                columns.push(column);
            }
            let mut table = Table { row_count, columns };
            table.compute_derived_columns(task);
            let column_stats: Vec<_> = table
                .columns
                .iter()
                .zip(&converters)
                .map(|(column, c)| ColumnStats::from_column(column, c.feature))
                .collect();
            let passthrough = passthrough
                .iter()
                .map(|&index| batch.columns[index].clone())
                .collect();
            Ok((
                map(TableChunk {
                    table,
                    passthrough_columns: passthrough,
                }),
                column_stats,
                batch.skipped,
            ))
        };
        let mut skipped = reader.layout.skipped.clone();
        let mut totals = vec![ColumnStats::default(); converters.len()];
        let mut consume = |converted: Result<(T, Vec<ColumnStats>, _), ParseError>| {
            let (mapped, column_stats, increment) =
                converted.map_err(|error| error.with_path(&path))?;
            skipped.merge(&increment);
            totals
                .iter_mut()
                .zip(column_stats)
                .for_each(|(total, increment)| total.merge(increment));
            for (total, converter) in totals.iter().zip(&converters) {
                if let Some(error) = total
                    .find_mismatch(converter.feature)
                    .filter(|_| !allows_unfamiliar)
                {
                    return Err(error.with_path(&path).into());
                }
            }
            sink(mapped)
        };
        consume(convert(reader.first_batch))?;
        reader
            .remaining_batches
            .for_each_batch(&reader.layout, convert, consume)?;
        let mut notes: Vec<_> = format_sheet_note(reader.sheets.as_ref())
            .into_iter()
            .chain(skipped.format_notes())
            .collect();
        notes.extend(
            totals
                .into_iter()
                .zip(&converters)
                .flat_map(|(total, converter)| total.format_notes(converter)),
        );
        Ok(notes)
    }
}

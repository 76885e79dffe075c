//! Reads SAS .sas7bdat files, with the value labels of a catalog beside them.

use std::{io::Cursor, ops::ControlFlow, path::Path};

use anyhow::{Context, Result};
use sas7bdat::{
    CellValue, ColumnMeta, Dataset, LabelSet, LogicalType, RowView, ValueKey,
    catalog::{normalize_format_name, parse_catalog},
};

use super::{
    builder::TableBuilder,
    column::{ColumnDefinition, EPOCH_1960_SECONDS, SECONDS_PER_DAY, ValueFormat},
};
use crate::data::{
    ParseError,
    read::input::{open_input, read_to_end_limited},
};

/// The label sets of the catalog that has the file's name, or else SAS's default name.
fn read_catalog(data_path: &Path, builder: &mut TableBuilder) -> Result<Vec<LabelSet>> {
    let paths = [
        data_path.with_extension("sas7bcat"),
        data_path.with_file_name("formats.sas7bcat"),
    ];
    let Some(path) = paths.iter().find(|path| path.is_file()) else {
        return Ok(vec![]);
    };
    let mut read = || -> Result<_> {
        builder.catalog = read_to_end_limited(open_input(path)?, 0)?;
        Ok(parse_catalog(&mut Cursor::new(&builder.catalog))?)
    };
    let name = path.file_name().unwrap_or_default().display();
    let catalog = read()
        .ok()
        .with_context(|| format!("its catalog {name} is unreadable"))?;
    (builder.notes).push(format!("Read the value labels in {name}."));
    Ok(catalog.label_sets)
}

/// The format of a numeric column that is not a date or a time.
pub fn get_number_format(format_name: &str) -> ValueFormat {
    match format_name.starts_with("PERCENT") || format_name.starts_with("NLPCT") {
        true => ValueFormat::Percent,
        false => ValueFormat::Number,
    }
}

fn build_definition(column: &ColumnMeta, label_sets: &[LabelSet]) -> ColumnDefinition {
    let format_name = normalize_format_name(column.format.as_deref().unwrap_or(""));
    let format = match column.logical_type {
        LogicalType::String | LogicalType::Bytes => ValueFormat::Text,
        LogicalType::Date => ValueFormat::from_epoch(SECONDS_PER_DAY, EPOCH_1960_SECONDS),
        LogicalType::DateTime => ValueFormat::from_epoch(1.0, EPOCH_1960_SECONDS),
        LogicalType::Time => ValueFormat::Time,
        LogicalType::Integer | LogicalType::Float => get_number_format(&format_name),
    };
    let label = column.label.as_deref().unwrap_or("");
    let mut definition = ColumnDefinition::new(&column.name, label, format);
    let label_set = (label_sets.iter()).find(|set| normalize_format_name(&set.name) == format_name);
    for entry in label_set.into_iter().flat_map(|set| &set.labels) {
        match &entry.key {
            ValueKey::Numeric(code) if code.is_finite() => {
                definition.add_number_label(*code, &entry.label)
            }
            ValueKey::Integer(code) => definition.add_number_label((*code).into(), &entry.label),
            ValueKey::String(code) => definition.add_text_label(code, &entry.label),
            _ => {}
        }
    }
    definition
}

fn push_row(
    builder: &mut TableBuilder,
    columns: &[(usize, usize)],
    row: &RowView,
) -> Result<(), ParseError> {
    for &(index, column) in columns {
        let is_text = matches!(builder.get_definition(column).format, ValueFormat::Text);
        match *row.get(index).unwrap_or(&CellValue::Null) {
            CellValue::Str(text) => builder.push_text(column, text),
            CellValue::Bytes(bytes) => builder.push_text(column, &String::from_utf8_lossy(bytes)),
            CellValue::Null if is_text => builder.push_text(column, ""),
            CellValue::Null => builder.push_number(column, f64::NAN),
            CellValue::Int32(value) => builder.push_number(column, value.into()),
            CellValue::Int64(value) => builder.push_number(column, value as f64),
            CellValue::Float64(value) => builder.push_number(column, value),
            CellValue::Date(date) => builder.push_number(column, date.days_since_sas_epoch.into()),
            CellValue::DateTime(time) => {
                builder.push_number(column, time.seconds_since_sas_epoch as f64)
            }
            CellValue::Time(time) => {
                builder.push_number(column, time.seconds_since_midnight.into())
            }
        }?;
    }
    builder.end_rows(1)
}

pub fn read_rows(bytes: Vec<u8>, path: &Path, builder: &mut TableBuilder) -> Result<()> {
    let dataset = Dataset::from_bytes(bytes)?;
    let label_sets = read_catalog(path, builder)?;
    let mut columns = vec![];
    for (index, column) in dataset.columns().iter().enumerate() {
        let column = builder.add_column(build_definition(column, &label_sets))?;
        columns.extend(column.map(|column| (index, column)));
    }
    let mut result = Ok(());
    dataset.visit_rows(|row| {
        result = push_row(builder, &columns, &row);
        Ok(match result {
            Ok(()) => ControlFlow::Continue(()),
            Err(_) => ControlFlow::Break(()),
        })
    })?;
    result?;
    let metadata = dataset.metadata();
    builder.ensure_row_count(
        metadata
            .row_count
            .saturating_sub(metadata.deleted_row_count),
    )
}

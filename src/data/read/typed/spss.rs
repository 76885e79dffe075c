//! Reads SPSS .sav and .zsav files.

use std::io::Cursor;

use ambers::{Measure, MissingSpec, SpssMetadata, Value};
use anyhow::{Result, bail};
use spss_arrow::{
    array::{Array, AsArray},
    datatypes::{
        DataType, Date32Type, DurationMicrosecondType, Field, Float64Type, TimestampMicrosecondType,
    },
};

use super::{
    builder::{BATCH_ROWS, TableBuilder},
    column::{ColumnDefinition, SECONDS_PER_DAY, ValueFormat},
};
use crate::util::text::select_remedy;

fn build_definition(field: &Field, metadata: &SpssMetadata) -> ColumnDefinition {
    let name = field.name();
    let format = match field.data_type() {
        DataType::Utf8View => ValueFormat::Text,
        DataType::Date32 => ValueFormat::from_epoch(SECONDS_PER_DAY, 0.0),
        DataType::Timestamp(..) => ValueFormat::from_epoch(1.0, 0.0),
        DataType::Duration(_) if metadata.format(name).is_some_and(|f| f.starts_with("TIME")) => {
            ValueFormat::Time
        }
        _ => ValueFormat::Number,
    };
    let mut definition = ColumnDefinition::new(name, metadata.label(name).unwrap_or(""), format);
    definition.metadata.is_ordered = metadata.measure(name) == Some(Measure::Ordinal);
    for (code, label) in metadata.value_labels(name).into_iter().flatten() {
        match code {
            Value::Numeric(code) => definition.add_number_label(*code, label),
            Value::String(code) => definition.add_text_label(code, label),
        }
    }
    definition
}

fn is_declared_missing(missing: &[MissingSpec], value: f64) -> bool {
    missing.iter().any(|spec| match *spec {
        MissingSpec::Value(code) => value == code,
        MissingSpec::Range { lo, hi } => (lo..=hi).contains(&value),
        MissingSpec::StringValue(_) => false,
    })
}

fn push_values(
    builder: &mut TableBuilder,
    column: usize,
    array: &dyn Array,
    missing: &[MissingSpec],
) -> Result<()> {
    /// Missing values are declared in SPSS's own unit: seconds since 14 October 1582.
    const EPOCH_SECONDS: f64 = -141_428.0 * SECONDS_PER_DAY;
    if let Some(texts) = array.as_string_view_opt() {
        for text in texts {
            let is_missing = |text: &&str| {
                (missing.iter())
                    .any(|spec| matches!(spec, MissingSpec::StringValue(code) if code == text))
            };
            builder.push_text(column, text.filter(|t| !is_missing(t)).unwrap_or(""))?;
        }
        return Ok(());
    }
    let to_seconds = |microseconds: i64| microseconds as f64 / 1e6;
    let (values, unit_seconds, epoch_seconds) = match array.data_type() {
        DataType::Date32 => (
            array.as_primitive::<Date32Type>().unary(f64::from),
            SECONDS_PER_DAY,
            EPOCH_SECONDS,
        ),
        DataType::Timestamp(..) => (
            (array.as_primitive::<TimestampMicrosecondType>()).unary(to_seconds),
            1.0,
            EPOCH_SECONDS,
        ),
        DataType::Duration(_) => (
            (array.as_primitive::<DurationMicrosecondType>()).unary(to_seconds),
            1.0,
            0.0,
        ),
        _ => (array.as_primitive::<Float64Type>().clone(), 1.0, 0.0),
    };
    for value in &values {
        let is_missing = |v: &f64| is_declared_missing(missing, v * unit_seconds - epoch_seconds);
        builder.push_number(column, value.filter(|v| !is_missing(v)).unwrap_or(f64::NAN))?;
    }
    Ok(())
}

pub fn read_rows(bytes: &[u8], builder: &mut TableBuilder) -> Result<()> {
    let mut scanner = ambers::scan_sav_from_reader(Cursor::new(bytes), BATCH_ROWS)?;
    let metadata = scanner.metadata().clone();
    let (mut names, mut columns) = (vec![], vec![]);
    let schema = scanner.schema();
    for field in schema.fields() {
        if let Some(column) = builder.add_column(build_definition(field, &metadata))? {
            let missing = metadata.variable_missing_values.get(field.name());
            names.push(field.name().as_str());
            columns.push((column, missing.map_or(&[][..], Vec::as_slice)));
        }
    }
    // A batch with no column has no row count.
    if !names.is_empty() {
        scanner.select(&names)?;
    }
    if let Some(name) = &metadata.weight_variable {
        let remedy = select_remedy("--weight", "\"Case weights\" in the set-up form");
        (builder.notes).push(format!(
            "The file is weighted by {name:?}; {remedy} applies those weights."
        ));
    }
    while let Some(batch) = scanner.next_batch()? {
        for (&(column, missing), array) in columns.iter().zip(batch.columns()) {
            push_values(builder, column, array, missing)?;
        }
        builder.end_rows(batch.num_rows())?;
    }
    // SPSS ignores the header's row width, so some writers leave it wrong. Any other finding means
    // that values are lost or shifted.
    let mut warnings = scanner.metadata().warnings.iter();
    match warnings.find(|warning| !warning.contains("values per row")) {
        Some(warning) => bail!("{warning}"),
        None => Ok(()),
    }
}

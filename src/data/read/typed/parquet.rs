//! Reads Parquet files.

use anyhow::Result;
use arrow_array::{
    Array,
    cast::AsArray,
    types::{Float32Type, Float64Type, Int64Type},
};
use arrow_cast::{
    cast,
    display::{ArrayFormatter, FormatOptions},
};
use arrow_schema::{DataType, Field, TimeUnit};
use bytes::Bytes;
use jiff::{fmt::temporal::DateTimeParser, tz::TimeZone};
use parquet::arrow::{
    ProjectionMask,
    arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder},
};

use super::{
    builder::{BATCH_ROWS, TableBuilder},
    column::{ColumnDefinition, SECONDS_PER_DAY, ValueFormat, widen_float},
};

/// Parquet has no standard key for a column's label. These are the ones that writers use.
const LABEL_KEYS: [&str; 3] = ["description", "label", "comment"];

fn get_value_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, value_type) => value_type,
        other => other,
    }
}

fn get_units_per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}

/// `has_wide_integers` means that a double cannot hold the column's integers, as with long ids.
fn build_definition(field: &Field, has_wide_integers: bool) -> Result<ColumnDefinition> {
    let format = match get_value_type(field.data_type()) {
        DataType::Date32 | DataType::Date64 => ValueFormat::from_epoch(SECONDS_PER_DAY, 0.0),
        DataType::Timestamp(_, zone_name) => ValueFormat::Timestamp {
            unit_seconds: 1.0,
            epoch_seconds: 0.0,
            time_zone: match zone_name {
                Some(name) => DateTimeParser::new().parse_time_zone(name.as_bytes())?,
                None => TimeZone::UTC,
            },
        },
        DataType::Time32(_) | DataType::Time64(_) => ValueFormat::Time,
        DataType::Duration(_) => ValueFormat::Number,
        other if other.is_floating() || (other.is_integer() && !has_wide_integers) => {
            ValueFormat::Number
        }
        _ => ValueFormat::Text,
    };
    let label = LABEL_KEYS
        .into_iter()
        .find_map(|key| field.metadata().get(key));
    let mut definition = ColumnDefinition::new(field.name(), label.map_or("", |l| l), format);
    definition.metadata.is_ordered = field.dict_is_ordered() == Some(true);
    Ok(definition)
}

fn push_numbers(builder: &mut TableBuilder, column: usize, array: &dyn Array) -> Result<()> {
    let mut push = |value: Option<f64>| builder.push_number(column, value.unwrap_or(f64::NAN));
    match get_value_type(array.data_type()) {
        DataType::Float16 | DataType::Float32 => {
            let floats = cast(array, &DataType::Float32)?;
            let mut values = floats.as_primitive::<Float32Type>().iter();
            values.try_for_each(|value| push(value.map(widen_float)))?;
        }
        data_type if data_type.is_temporal() => {
            let integers = cast(array, &DataType::Int64)?;
            let convert = |value: i64| match *data_type {
                DataType::Duration(unit) => value as f64 / get_units_per_second(unit) as f64,
                DataType::Timestamp(unit, _) | DataType::Time32(unit) | DataType::Time64(unit) => {
                    value.div_euclid(get_units_per_second(unit)) as f64
                }
                DataType::Date64 => value as f64 / (1000.0 * SECONDS_PER_DAY),
                _ => value as f64,
            };
            let mut values = integers.as_primitive::<Int64Type>().iter();
            values.try_for_each(|value| push(value.map(convert)))?;
        }
        _ => {
            let doubles = cast(array, &DataType::Float64)?;
            let mut values = doubles.as_primitive::<Float64Type>().iter();
            values.try_for_each(push)?;
        }
    }
    Ok(())
}

fn push_texts(builder: &mut TableBuilder, column: usize, array: &dyn Array) -> Result<()> {
    let value_type = get_value_type(array.data_type());
    // Some writers leave text unannotated, as binary.
    if value_type.is_string() || matches!(value_type, DataType::Binary | DataType::LargeBinary) {
        let texts = cast(array, &DataType::BinaryView)?;
        for bytes in texts.as_binary_view() {
            builder.push_text(column, &String::from_utf8_lossy(bytes.unwrap_or_default()))?;
        }
        return Ok(());
    }
    let formatter = ArrayFormatter::try_new(array, &FormatOptions::new())?;
    for row in 0..array.len() {
        builder.push_text(column, &formatter.value(row).try_to_string()?)?;
    }
    Ok(())
}

/// Whether the statistics of the top-level column at `index` show an integer beyond 2^53.
fn has_wide_integers(file: &ParquetRecordBatchReaderBuilder<Bytes>, index: usize) -> bool {
    let schema = file.parquet_schema();
    let leaf = (0..schema.num_columns()).find(|&leaf| schema.get_column_root_idx(leaf) == index);
    let row_groups = file.metadata().row_groups().iter();
    let mut statistics = row_groups.filter_map(|group| group.column(leaf?).statistics());
    statistics.any(|statistics| match statistics {
        parquet::file::statistics::Statistics::Int64(range) => [range.min_opt(), range.max_opt()]
            .into_iter()
            .flatten()
            .any(|value| value.unsigned_abs() > 1 << f64::MANTISSA_DIGITS),
        _ => false,
    })
}

/// The dictionary of the column at `index`. Only one row is read, because a batch that spans row
/// groups gets a new dictionary in another order.
fn read_dictionary(
    file: ParquetRecordBatchReaderBuilder<Bytes>,
    index: usize,
) -> Result<Vec<String>> {
    let projection = ProjectionMask::roots(file.parquet_schema(), [index]);
    let batch = file
        .with_projection(projection)
        .with_batch_size(1)
        .build()?
        .next()
        .transpose()?;
    let Some(dictionary) = batch
        .as_ref()
        .and_then(|batch| batch.column(0).as_any_dictionary_opt())
    else {
        return Ok(vec![]);
    };
    let values = cast(dictionary.values(), &DataType::Utf8)?;
    Ok(values
        .as_string::<i32>()
        .iter()
        .flatten()
        .map(String::from)
        .collect())
}

pub fn read_rows(bytes: Bytes, builder: &mut TableBuilder) -> Result<()> {
    let metadata = ArrowReaderMetadata::load(&bytes, ArrowReaderOptions::new())?;
    let open_file =
        || ParquetRecordBatchReaderBuilder::new_with_metadata(bytes.clone(), metadata.clone());
    let file = open_file();
    let (mut field_indices, mut columns) = (vec![], vec![]);
    for (index, field) in file.schema().fields().iter().enumerate() {
        let skip_reason = match field.name() {
            _ if field.data_type().is_nested() => "holds lists or records",
            name if name.starts_with("__index_level_") => "is a pandas row index",
            _ => {
                let definition = build_definition(field, has_wide_integers(&file, index))?;
                if let Some(column) = builder.add_column(definition)? {
                    if field.dict_is_ordered() == Some(true) {
                        builder.get_definition(column).metadata.category_order =
                            read_dictionary(open_file(), index)?;
                    }
                    field_indices.push(index);
                    columns.push(column);
                }
                continue;
            }
        };
        let name = field.name();
        (builder.notes).push(format!("Column {name:?} {skip_reason}, and is left out."));
    }
    let declared_count = u64::try_from(file.metadata().file_metadata().num_rows())?;
    builder.check_row_count(declared_count as usize)?;
    let projection = ProjectionMask::roots(file.parquet_schema(), field_indices);
    let reader = file.with_projection(projection).with_batch_size(BATCH_ROWS);
    for batch in reader.build()? {
        let batch = batch?;
        for (&column, array) in columns.iter().zip(batch.columns()) {
            match builder.get_definition(column).format {
                ValueFormat::Text => push_texts(builder, column, array)?,
                _ => push_numbers(builder, column, array)?,
            }
        }
        builder.end_rows(batch.num_rows())?;
    }
    builder.ensure_row_count(declared_count)
}

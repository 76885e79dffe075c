//! Reads Stata .dta files.

use std::{borrow::Cow, io::Cursor};

use anyhow::{Context, Result};
use dta::stata::{
    dta::{
        dta_reader::DtaReader, long_string_table::LongStringTable, value::Value,
        value_label_table::ValueLabelTable, variable::Variable, variable_type::VariableType,
    },
    temporal::TemporalKind,
};
use encoding_rs::Encoding;
use jiff::{Span, civil::date};

use super::{
    builder::TableBuilder,
    column::{ColumnDefinition, EPOCH_1960_SECONDS, SECONDS_PER_DAY, ValueFormat, widen_float},
};
use crate::data::read::loaded_table::check_table_size;

/// Files from before Stata 14 name no encoding, and are decoded as Windows-1252. pyreadstat and R
/// write UTF-8 in them.
fn restore_utf8<'a>(text: &'a str, encoding: &'static Encoding) -> Cow<'a, str> {
    match encoding.encode(text).0 {
        Cow::Owned(bytes) => String::from_utf8(bytes).map_or(text.into(), Cow::Owned),
        Cow::Borrowed(_) => text.into(),
    }
}

fn build_definition(
    variable: &Variable,
    labels: &ValueLabelTable,
    encoding: &'static Encoding,
) -> ColumnDefinition {
    let format = match (variable.variable_type(), get_temporal_kind(variable)) {
        (VariableType::FixedString(_) | VariableType::LongString, _) => ValueFormat::Text,
        (_, None | Some(TemporalKind::Year)) => ValueFormat::Number,
        _ if is_time_of_day(variable) => ValueFormat::Time,
        (_, Some(TemporalKind::DateTime | TemporalKind::DateTimeLeap)) => {
            ValueFormat::from_epoch(0.001, EPOCH_1960_SECONDS)
        }
        _ => ValueFormat::from_epoch(SECONDS_PER_DAY, EPOCH_1960_SECONDS),
    };
    let [name, label] =
        [variable.name(), variable.label()].map(|text| restore_utf8(text, encoding));
    let mut definition = ColumnDefinition::new(&name, &label, format);
    let label_set = labels.get(variable.value_label_name());
    for entry in label_set.into_iter().flat_map(|set| set.entries()) {
        definition.add_number_label(entry.value().into(), &restore_utf8(entry.label(), encoding));
    }
    definition
}

/// Stata stores a time of day as a datetime whose format shows no date, such as %tcHH:MM.
fn is_time_of_day(variable: &Variable) -> bool {
    let format = variable.format().to_ascii_lowercase();
    format.contains("hh")
        && !["dd", "nn", "yy", "mon", "jjj"]
            .iter()
            .any(|code| format.contains(code))
}

/// A minus sign only aligns the format to the left.
fn get_temporal_kind(variable: &Variable) -> Option<TemporalKind> {
    TemporalKind::from_format(&variable.format().replacen("%-", "%", 1))
}

/// For a count of weeks, months, quarters or half-years since 1960, the days to that period's start.
fn convert_period_to_days(count: f64, kind: Option<TemporalKind>) -> Option<f64> {
    let periods = count as i64;
    let (months, days) = match kind.filter(|_| count.is_finite())? {
        // Stata's year has exactly 52 weeks.
        TemporalKind::Week => (periods.div_euclid(52) * 12, periods.rem_euclid(52) * 7),
        TemporalKind::Month => (periods, 0),
        TemporalKind::Quarter => (periods.checked_mul(3)?, 0),
        TemporalKind::HalfYear => (periods.checked_mul(6)?, 0),
        _ => return None,
    };
    let epoch = date(1960, 1, 1);
    let start = (epoch.checked_add(Span::new().try_months(months).ok()?)).ok()?;
    Some((start - epoch).get_days() as f64 + days as f64)
}

pub fn read_rows(bytes: &[u8], builder: &mut TableBuilder) -> Result<()> {
    let reader = DtaReader::new()
        .from_reader(Cursor::new(bytes))
        .read_header()?;
    let row_count = reader.header().observation_count();
    check_table_size(0, reader.header().variable_count() as usize)?;
    // The long strings and the value labels follow the rows.
    let mut reader = reader.read_schema()?;
    reader.skip_to_end()?;
    let mut reader = reader.into_record_reader()?.seek_long_strings()?;
    let (mut long_strings, mut labels) = (LongStringTable::for_reading(), ValueLabelTable::new());
    reader.read_remaining_into(&mut long_strings)?;
    let mut reader = reader.into_value_label_reader()?;
    reader.read_remaining_into(&mut labels)?;
    let mut reader = reader.seek_records()?;

    let (mut columns, encoding) = (vec![], reader.encoding());
    for (index, variable) in reader.schema().variables().iter().enumerate() {
        let column = builder.add_column(build_definition(variable, &labels, encoding))?;
        columns.extend(column.map(|column| (index, column, get_temporal_kind(variable))));
    }
    builder.check_row_count(row_count as usize)?;

    while let Some(record) = reader.read_lazy_record()? {
        for &(index, column, temporal_kind) in &columns {
            let number = match record.value(index)? {
                Value::Byte(value) => value.present().map(f64::from),
                Value::Int(value) => value.present().map(f64::from),
                Value::Long(value) => value.present().map(f64::from),
                Value::Float(value) => value.present().map(widen_float),
                Value::Double(value) => value.present(),
                Value::String(text) => {
                    builder.push_text(column, &restore_utf8(&text, encoding))?;
                    continue;
                }
                // Variable 0 stands for the empty string.
                Value::LongStringRef(reference) if reference.variable() == 0 => {
                    builder.push_text(column, "")?;
                    continue;
                }
                Value::LongStringRef(reference) => {
                    let entry = long_strings.get(&reference);
                    let entry = entry.context("a long string is absent")?;
                    builder.push_text(
                        column,
                        &restore_utf8(&encoding.decode(entry.data()).0, encoding),
                    )?;
                    continue;
                }
            };
            let number = number.unwrap_or(f64::NAN);
            let value = match builder.get_definition(column).format {
                ValueFormat::Time => number.rem_euclid(1000.0 * SECONDS_PER_DAY) / 1000.0,
                _ => convert_period_to_days(number, temporal_kind).unwrap_or(number),
            };
            builder.push_number(column, value)?;
        }
        builder.end_rows(1)?;
    }
    builder.ensure_row_count(row_count)
}

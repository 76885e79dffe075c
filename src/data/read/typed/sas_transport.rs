//! Reads the first data set of a SAS transport (.xpt) file.

use anyhow::{Result, ensure};
use sas_xport::sas::{
    SasVariableType,
    xport::{XportReader, XportValue, XportVariable},
};

use super::{
    builder::TableBuilder,
    column::{ColumnDefinition, EPOCH_1960_SECONDS, SECONDS_PER_DAY, ValueFormat},
    sas::get_number_format,
};
use crate::data::ParseError;

const RECORD_BYTES: usize = 80;
/// Prefixes of SAS format names. Some datetime names start with a date's, so they are tested first.
const DATETIME_FORMATS: &str = "DATETIME DATEAMPM DTDATE DTMONYY DTWKDATX DTYEAR DTYYQC MDYAMPM NLDATM E8601DT E8601DN E8601DZ B8601DT B8601DN B8601DZ IS8601DT IS8601DN IS8601DZ";
const DATE_FORMATS: &str = "DATE DDMMYY MMDDYY YYMM MMYY MONYY YYMON YYQ JULIAN WEEKDAT WORDDAT NLDATE E8601DA B8601DA IS8601DA";
const TIME_FORMATS: &str = "TIME TOD HHMM E8601TM B8601TM IS8601TM";

fn build_definition(variable: &XportVariable) -> ColumnDefinition {
    let name = variable.full_format().trim().to_ascii_uppercase();
    let is_among = |prefixes: &str| prefixes.split(' ').any(|prefix| name.starts_with(prefix));
    let format = match variable.value_type() {
        SasVariableType::Character => ValueFormat::Text,
        _ if is_among(DATETIME_FORMATS) => ValueFormat::from_epoch(1.0, EPOCH_1960_SECONDS),
        _ if is_among(DATE_FORMATS) => ValueFormat::from_epoch(SECONDS_PER_DAY, EPOCH_1960_SECONDS),
        _ if is_among(TIME_FORMATS) => ValueFormat::Time,
        _ => get_number_format(&name),
    };
    ColumnDefinition::new(variable.full_name(), variable.full_label(), format)
}

pub fn read_rows(bytes: &[u8], builder: &mut TableBuilder) -> Result<()> {
    // The format stores no row count, so only this reveals a truncated file.
    ensure!(
        bytes.len().is_multiple_of(RECORD_BYTES),
        "it ends within a record"
    );
    // The format names no encoding either.
    let reader = XportReader::options()
        .add_fallback_encoding(encoding_rs::WINDOWS_1252)
        .from_reader(bytes)?;
    let mut dataset = reader.next_dataset()?.ok_or(ParseError::EmptyFile)?;
    let mut columns = vec![];
    for variable in dataset.schema().variables() {
        columns.push(builder.add_column(build_definition(variable))?);
    }
    while let Some(record) = dataset.next_record()? {
        for (value, column) in record.iter().zip(&columns) {
            match (value, *column) {
                (_, None) => {}
                (XportValue::Character(text), Some(column)) => builder.push_text(column, text)?,
                (XportValue::Number(value), Some(column)) => builder.push_number(column, *value)?,
            }
        }
        builder.end_rows(1)?;
    }
    let name = dataset.schema().dataset_name().to_owned();
    if dataset.next_dataset()?.is_some() {
        (builder.notes).push(format!("Read the file's first data set, {name:?}."));
    }
    Ok(())
}

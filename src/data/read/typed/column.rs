//! What a typed file declares about one column, and how its stored numbers become cells.

use std::fmt::Write;

use foldhash::HashMap;
use jiff::{
    SignedDuration, Timestamp,
    civil::{DateTime, datetime},
    tz::TimeZone,
};

use crate::data::{
    annotated::format_percentage,
    normalize::trim_cell,
    read::{loaded_table::ColumnMetadata, string_column::StringColumn},
};

/// The longest variable label in SPSS and SAS. Parquet has no limit, and a label goes into prompts.
const MAX_LABEL_CHARS: usize = 256;
pub const SECONDS_PER_DAY: f64 = 86_400.0;
/// SAS and Stata count from 1 January 1960.
pub const EPOCH_1960_SECONDS: f64 = -3653.0 * SECONDS_PER_DAY;

/// By civil arithmetic, because 31 December 9999, a common "no end" date, is beyond [`Timestamp`].
fn convert_to_datetime(unix_seconds: f64, time_zone: &TimeZone) -> Option<DateTime> {
    let seconds = unix_seconds.floor() as i64;
    let offset = time_zone.to_offset(Timestamp::from_second(seconds).unwrap_or(Timestamp::MAX));
    let duration = SignedDuration::from_secs(seconds.checked_add(offset.seconds().into())?);
    datetime(1970, 1, 1, 0, 0, 0, 0).checked_add(duration).ok()
}

/// The meaning of a column's stored values.
#[derive(Clone, Default)]
pub enum ValueFormat {
    #[default]
    Number,
    Text,
    /// A fraction that is shown as a percentage.
    Percent,
    /// A count of `unit_seconds` from an epoch, which is given in Unix time.
    Timestamp {
        unit_seconds: f64,
        epoch_seconds: f64,
        time_zone: TimeZone,
    },
    /// Seconds since midnight.
    Time,
}

impl ValueFormat {
    /// A date and time with no time zone.
    pub fn from_epoch(unit_seconds: f64, epoch_seconds: f64) -> ValueFormat {
        ValueFormat::Timestamp {
            unit_seconds,
            epoch_seconds,
            time_zone: TimeZone::UTC,
        }
    }

    /// Writes `value` as a CSV export would. A date beyond the calendar stays a number, which
    /// inference rejects.
    fn write_value(&self, text: &mut String, value: f64) -> std::fmt::Result {
        match self {
            ValueFormat::Percent => write!(text, "{}", format_percentage(value)),
            ValueFormat::Timestamp {
                unit_seconds,
                epoch_seconds,
                time_zone,
            } if let Some(datetime) =
                convert_to_datetime(value * unit_seconds + epoch_seconds, time_zone) =>
            {
                match *unit_seconds < SECONDS_PER_DAY {
                    true => write!(text, "{} {}", datetime.date(), datetime.time()),
                    false => write!(text, "{}", datetime.date()),
                }
            }
            ValueFormat::Time if value >= 0.0 => {
                let seconds = value as u64;
                let (hours, minutes) = (seconds / 3600, seconds / 60 % 60);
                write!(text, "{hours:02}:{minutes:02}:{:02}", seconds % 60)
            }
            _ => write!(text, "{value}"),
        }
    }
}

#[derive(Clone, Default)]
pub struct ColumnDefinition {
    pub name: String,
    pub format: ValueFormat,
    pub metadata: ColumnMetadata,
    number_labels: HashMap<u64, String>,
    text_labels: HashMap<String, String>,
}

/// Adding zero turns -0.0 into 0.0.
fn get_code_key(code: f64) -> u64 {
    (code + 0.0).to_bits()
}

/// The double that has the same shortest decimal as `value`: 0.1, and not 0.10000000149.
pub fn widen_float(value: f32) -> f64 {
    (zmij::Buffer::new().format(value).parse()).unwrap_or(value.into())
}

impl ColumnDefinition {
    pub fn new(name: &str, label: &str, format: ValueFormat) -> ColumnDefinition {
        let mut definition = ColumnDefinition {
            name: trim_cell(name).into(),
            format,
            ..ColumnDefinition::default()
        };
        if trim_cell(label) != definition.name {
            let label = label.split_whitespace().collect::<Vec<_>>().join(" ");
            definition.metadata.label = label.chars().take(MAX_LABEL_CHARS).collect();
        }
        definition
    }

    pub fn add_number_label(&mut self, code: f64, label: &str) {
        if matches!(self.format, ValueFormat::Number) && !trim_cell(label).is_empty() {
            self.metadata.has_value_labels = true;
            self.number_labels
                .insert(get_code_key(code), trim_cell(label).into());
        }
    }

    pub fn add_text_label(&mut self, code: &str, label: &str) {
        if !trim_cell(label).is_empty() {
            self.text_labels
                .insert(trim_cell(code).into(), trim_cell(label).into());
        }
    }

    /// The label of `text`, or else the trimmed text.
    pub fn resolve_text<'a>(&'a self, text: &'a str) -> &'a str {
        let text = trim_cell(text);
        self.text_labels.get(text).map_or(text, String::as_str)
    }

    pub fn get_number_label(&self, code: f64) -> Option<&str> {
        (self.number_labels.get(&get_code_key(code))).map(String::as_str)
    }

    /// A labelled column keeps its codes beside its labels, so a feature of either kind can read it.
    pub fn convert_numbers(&self, mut values: Vec<f64>) -> StringColumn {
        let is_number = matches!(self.format, ValueFormat::Number);
        if is_number && self.number_labels.is_empty() && !values.iter().any(|v| v.is_infinite()) {
            return StringColumn::from_numbers(values);
        }
        let (mut cells, mut text) = (StringColumn::default(), String::new());
        for value in &mut values {
            text.clear();
            match self.get_number_label(*value) {
                Some(label) => text.push_str(label),
                None if value.is_nan() => {}
                None => _ = self.format.write_value(&mut text, *value),
            }
            cells.push_cell(&text);
            if value.is_infinite() {
                *value = f64::NAN;
            }
        }
        match is_number {
            true => cells.with_codes(values),
            false => cells,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_numbers_are_written_as_in_a_csv_export() {
        let days = ValueFormat::from_epoch(SECONDS_PER_DAY, EPOCH_1960_SECONDS);
        for (format, value, expected) in [
            (days.clone(), -1.0, "1959-12-31"),
            (days.clone(), 2_936_549.0, "9999-12-31"),
            (days, 1e9, "1000000000"),
            (
                ValueFormat::from_epoch(0.001, EPOCH_1960_SECONDS),
                90_061_500.0,
                "1960-01-02 01:01:01",
            ),
            (ValueFormat::Time, 63_000.0, "17:30:00"),
            (ValueFormat::Percent, 0.07, "7%"),
            (ValueFormat::Number, f64::INFINITY, "inf"),
            (ValueFormat::Number, f64::NAN, ""),
        ] {
            let cells = ColumnDefinition::new("x", "", format).convert_numbers(vec![value]);
            assert_eq!(cells.get_cell(0), expected);
        }
    }
}

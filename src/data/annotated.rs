//! Parses cells that are more than a number or a full date: bounds, units, times and partial dates.
//!
//! Row keys use only [`super::notation`], so a spelling added here changes no stored key.

use jiff::{
    Span,
    civil::{Date, Time},
};

use super::notation::{ParsedValue, parse_date_cell, parse_number_cell};
use crate::task::NumberUnit;

pub const DAYS_PER_CENTURY: f64 = 36_524.25;
/// 1000-01-01, in days since 1970-01-01.
pub const YEAR_1000_DAYS: f64 = -354_285.0;
const MAX_UNIT_CHARS: usize = 16;

/// 1 or -1 for a spelling of infinity.
pub fn parse_infinity_sign(cell: &str) -> Option<f64> {
    let (sign, word) = match cell.strip_prefix(['-', '−']) {
        Some(word) => (-1.0, word),
        None => (1.0, cell.trim_start_matches('+')),
    };
    let mut spellings = ["inf", "infinity", "∞"].iter();
    spellings
        .any(|spelling| spelling.eq_ignore_ascii_case(word))
        .then_some(sign)
}

/// Splits ">90" into the number and an offset of half its last digit toward the open side.
pub fn split_bound(cell: &str) -> Option<(&str, f64)> {
    let operators = [
        (">=", 0.0),
        ("<=", 0.0),
        ("≥", 0.0),
        ("≤", 0.0),
        (">", 0.5),
        ("<", -0.5),
    ];
    let (number, offset) = operators
        .iter()
        .find_map(|(operator, offset)| Some((cell.strip_prefix(operator)?.trim_start(), offset)))?;
    let fraction = number.rsplit_once(['.', ',']).map_or("", |parts| parts.1);
    let decimal_count = fraction.bytes().take_while(u8::is_ascii_digit).count();
    Some((number, offset / 10_f64.powi(decimal_count as i32)))
}

/// Splits "12 kg" into the number and the unit.
pub fn split_unit(cell: &str) -> Option<(&str, &str)> {
    let (number, unit) = cell.split_at(cell.find(|c: char| c.is_alphabetic() || c == '°')?);
    let is_unit = unit.chars().count() <= MAX_UNIT_CHARS
        && !unit.contains(' ')
        && (unit.contains('/') || !unit.contains(|c: char| c.is_ascii_digit()));
    (is_unit && parse_number_cell(number.trim_end()) != ParsedValue::Invalid)
        .then(|| (number.trim_end(), unit))
}

/// Equal for "year" and "Years".
pub fn normalize_unit(unit: &str) -> String {
    let unit = unit.trim_end_matches('.').to_lowercase();
    let singular = unit.strip_suffix('s').filter(|stem| stem.len() > 1);
    singular.unwrap_or(&unit).into()
}

/// Whether `cell` is a dash beside a currency symbol, which accounting formats print for zero.
pub fn is_currency_dash(cell: &str) -> bool {
    cell != "-"
        && cell.matches('-').count() == 1
        && !cell.contains(char::is_numeric)
        && !cell.contains('%')
        && parse_number_cell(&cell.replace('-', "0")) == ParsedValue::Unambiguous(0.0)
}

/// Parses a time of day to whole minutes after midnight.
pub fn parse_time(text: &str) -> Option<f64> {
    const FORMATS: [&str; 6] = [
        "%H:%M",
        "%H:%M:%S%.f",
        "%I:%M %p",
        "%I:%M%p",
        "%I:%M:%S %p",
        "PT%HH%MM%SS",
    ];
    let text = text.trim();
    // A score such as 3:1 is not a time.
    let has_minutes = text.split(':').skip(1).all(|part| part.len() >= 2);
    let time = (FORMATS.iter()).find_map(|format| Time::strptime(format, text).ok())?;
    has_minutes.then(|| f64::from(time.hour()) * 60.0 + f64::from(time.minute()))
}

/// `cell` without a trailing time of day.
fn strip_time(cell: &str) -> &str {
    let mut separators = cell.match_indices([' ', ':']);
    let separator = separators.find(|(offset, _)| parse_time(&cell[offset + 1..]).is_some());
    separator.map_or(cell, |(offset, _)| cell[..offset].trim_end_matches(','))
}

/// [`parse_date_cell`], and also SAS dates, dotted short dates, and months, as their first day.
pub fn parse_any_date_cell(cell: &str) -> ParsedValue {
    let parsed = parse_date_cell(cell);
    let is_first_millennium =
        matches!(parsed, ParsedValue::Unambiguous(days) if days < YEAR_1000_DAYS);
    // "Jun 2019" also parses as June 20 of the year 19.
    if (parsed != ParsedValue::Invalid && !is_first_millennium) || !(6..=40).contains(&cell.len()) {
        return parsed;
    }
    let text = strip_time(cell);
    let parse = |format: &str, text: &str| Date::strptime(format, text).ok();
    let parse_month = || {
        let text = format!("1 {}", text.replace(['-', '/'], " "));
        let mut formats = ["%d %b %Y", "%d %B %Y", "%d %Y %m", "%d %m %Y"].iter();
        formats.find_map(|format| parse(format, &text).filter(|date| date.year() >= 1800))
    };
    let date = match text.len() {
        9 => parse("%d%b%Y", text),
        8 => parse("%d.%m.%y", text),
        7 => parse("%d%b%y", text),
        _ => None,
    };
    match date.or_else(|| text.contains(['-', '/', ' ']).then(parse_month)?) {
        Some(date) => ParsedValue::Unambiguous(NumberUnit::to_epoch_days(date)),
        None => parse_date_cell(text),
    }
}

/// Whether `cell`, which must be a date, omits the century.
pub fn has_two_digit_year(cell: &str) -> bool {
    let mut digit_runs = cell.split(|c: char| !c.is_ascii_digit());
    digit_runs.all(|digits| digits.len() < 4)
}

/// Moves the date `epoch_days` by whole centuries, to within 50 years of `anchor_days`.
pub fn shift_to_nearest_century(epoch_days: f64, anchor_days: f64) -> f64 {
    let shift = || {
        let century_count = ((anchor_days - epoch_days) / DAYS_PER_CENTURY).round() as i64;
        let days = Span::new().try_days(epoch_days as i64).ok()?;
        let years = Span::new()
            .try_years(century_count.checked_mul(100)?)
            .ok()?;
        let date = Date::constant(1970, 1, 1).checked_add(days).ok()?;
        date.checked_add(years).ok()
    };
    shift().map_or(epoch_days, NumberUnit::to_epoch_days)
}

/// `value` times `factor`, rounded to a spreadsheet's 15 digits, so that 0.07 times 100 is 7.
pub fn scale_decimal(value: f64, factor: f64) -> f64 {
    format!("{:.14e}", value * factor)
        .parse()
        .unwrap_or(value * factor)
}

/// The text that a cell with a percent format shows: "70%" for 0.7.
pub fn format_percentage(fraction: f64) -> String {
    format!("{}%", scale_decimal(fraction, 100.0))
}

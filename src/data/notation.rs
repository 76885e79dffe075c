//! Parses numbers and dates in locale-dependent notations.

use jiff::civil::Date;
use unicode_normalization::UnicodeNormalization;

use crate::task::{Notation, NumberUnit};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ParsedValue {
    Unambiguous(f64),
    /// Valid in exactly one notation, which therefore applies to its column.
    ImpliesNotation(f64, Notation),
    /// Valid in both notations, with different values.
    Ambiguous([(f64, Notation); 2]),
    Invalid,
}

impl ParsedValue {
    pub fn resolve_value(self, notation: Option<Notation>) -> Option<f64> {
        match self {
            ParsedValue::Unambiguous(value) | ParsedValue::ImpliesNotation(value, _) => Some(value),
            ParsedValue::Ambiguous(candidates) => candidates
                .iter()
                .find(|(_, candidate)| Some(*candidate) == notation)
                .map(|(value, _)| *value),
            ParsedValue::Invalid => None,
        }
    }

    pub fn get_implied_notation(self) -> Option<Notation> {
        match self {
            ParsedValue::ImpliesNotation(_, notation) => Some(notation),
            _ => None,
        }
    }

    fn from_candidates(
        first: (Option<f64>, Notation),
        second: (Option<f64>, Notation),
    ) -> ParsedValue {
        match (first.0, second.0) {
            (Some(a), Some(b)) if a == b => ParsedValue::Unambiguous(a),
            (Some(a), Some(b)) => ParsedValue::Ambiguous([(a, first.1), (b, second.1)]),
            (Some(a), None) => ParsedValue::ImpliesNotation(a, first.1),
            (None, Some(b)) => ParsedValue::ImpliesNotation(b, second.1),
            (None, None) => ParsedValue::Invalid,
        }
    }
}

/// Parses a user-entered number. An ambiguous separator is treated as a decimal point.
pub fn parse_number(text: &str) -> Option<f64> {
    parse_number_cell(text.trim()).resolve_value(Some(Notation::DecimalPoint))
}

/// Parses an unambiguous date to days since 1970-01-01.
pub fn parse_date(text: &str) -> Option<f64> {
    parse_date_cell(text.trim()).resolve_value(None)
}

pub fn parse_finite_float(text: &str) -> Option<f64> {
    text.parse().ok().filter(|value: &f64| value.is_finite())
}

/// Percent and currency symbols are stripped, so "25%" parses as 25.
pub fn parse_number_cell(cell: &str) -> ParsedValue {
    const UNIT_SYMBOLS: &str = "%$€£¥₹₩₽₺₪¢ ";
    const CURRENCIES: [&str; 7] = ["USD", "EUR", "GBP", "CHF", "JPY", "R$", "US$"];
    if cell.len() > 100 || !cell.chars().any(char::is_numeric) || cell.contains(['²', '³']) {
        return ParsedValue::Invalid;
    }
    let text: String = cell
        .nfkc()
        .map(|c| if "−–".contains(c) { '-' } else { c })
        .collect();
    let strip_symbols = |text: &'_ str| -> String {
        let without_currency = CURRENCIES
            .iter()
            .find_map(|c| text.strip_prefix(c).or(text.strip_suffix(c)));
        without_currency
            .unwrap_or(text)
            .trim_matches(|c| UNIT_SYMBOLS.contains(c))
            .into()
    };
    let text = strip_symbols(&text);
    let bracketed = text
        .strip_prefix('(')
        .and_then(|rest| rest.strip_suffix(')'));
    let negated = bracketed
        .or(text.strip_prefix('-'))
        .or(text.strip_suffix('-'));
    let digits = strip_symbols(negated.unwrap_or(text.trim_start_matches('+')));
    let sign = if negated.is_some() { -1.0 } else { 1.0 };
    let parse_with =
        |decimal, thousands| parse_grouped_digits(&digits, decimal, thousands).map(|n| sign * n);
    ParsedValue::from_candidates(
        (parse_with('.', ','), Notation::DecimalPoint),
        (parse_with(',', '.'), Notation::DecimalComma),
    )
}

fn parse_grouped_digits(text: &str, decimal: char, thousands: char) -> Option<f64> {
    let (integer_part, fraction) = text.split_once(decimal).unwrap_or((text, ""));
    let groups: Vec<&str> = integer_part.split([thousands, ' ', '\'', '’']).collect();
    match groups[..] {
        _ if text.starts_with(['-', '+']) => None,
        [_] => parse_finite_float(&text.replacen(decimal, ".", 1)),
        // Two-digit inner groups are Indian digit grouping, as in 12,34,567.
        [first, ref inner @ .., last]
            if (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && inner
                    .iter()
                    .all(|g| g.len() == 3 || (g.len() == 2 && integer_part.contains(',')))
                && last.len() == 3 =>
        {
            parse_finite_float(&format!("{}.{fraction}", groups.concat()))
        }
        _ => None,
    }
}

/// A trailing time of day is ignored.
pub fn parse_date_cell(cell: &str) -> ParsedValue {
    const MONTH_NAME_FORMATS: [&str; 7] = [
        "%d %b %Y",
        "%d %B %Y",
        "%b %d, %Y",
        "%B %d, %Y",
        "%b %d %Y",
        "%d-%b-%y",
        "%d-%b-%Y",
    ];
    if !(6..=40).contains(&cell.len()) {
        return ParsedValue::Invalid;
    }
    let date_part = match cell.split_once([' ', 'T']) {
        Some((date_part, time)) if time.contains(':') => date_part,
        _ => cell,
    };
    let parse = |format: &str, text: &str| {
        Date::strptime(format, text)
            .ok()
            .map(NumberUnit::to_epoch_days)
    };
    let dashed = date_part.replace(['/', '.'], "-");
    let parse_both_orders = |year: &str| {
        ParsedValue::from_candidates(
            (parse(&format!("%d-%m-{year}"), &dashed), Notation::DayFirst),
            (
                parse(&format!("%m-%d-{year}"), &dashed),
                Notation::MonthFirst,
            ),
        )
    };
    let is_numeric = dashed.bytes().all(|b| b.is_ascii_digit() || b == b'-');
    let epoch_days = match dashed.split('-').map(str::len).collect::<Vec<_>>()[..] {
        _ if !is_numeric => MONTH_NAME_FORMATS
            .iter()
            .find_map(|format| parse(format, cell)),
        [4, _, _] => parse("%Y-%m-%d", &dashed),
        [_, _, 4] => return parse_both_orders("%Y"),
        [_, _, 2] if date_part.contains('/') => return parse_both_orders("%y"),
        _ => None,
    };
    epoch_days.map_or(ParsedValue::Invalid, ParsedValue::Unambiguous)
}

/// Whether `cell` is three or more digits with a leading zero, as codes are.
pub fn is_zero_padded(cell: &str) -> bool {
    cell.len() > 2 && cell.starts_with('0') && cell.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether `cell` parses as a number or a date in any notation.
pub fn is_number_or_date(cell: &str) -> bool {
    parse_number_cell(cell) != ParsedValue::Invalid || parse_date_cell(cell) != ParsedValue::Invalid
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_unambiguous_numbers() {
        for (cell, expected) in [
            ("1,234.5", 1234.5),
            ("1.234,5", 1234.5),
            ("1\u{a0}234,5", 1234.5),
            ("12,34,567", 1_234_567.0),
            ("0,125", 0.125),
            ("-$3.50", -3.5),
            ("($1,200.00)", -1200.0),
            ("12,5 €", 12.5),
            ("25%", 25.0),
            ("−4", -4.0),
            ("1,5E+02", 150.0),
            ("１２", 12.0),
        ] {
            assert_eq!(
                parse_number_cell(cell).resolve_value(None),
                Some(expected),
                "{cell}"
            );
        }
        for cell in [
            "1,2,3",
            "18-29",
            "inf",
            "3 4",
            "<5",
            "--4",
            "10.03.2004",
            "1e999",
        ] {
            assert_eq!(parse_number_cell(cell), ParsedValue::Invalid, "{cell}");
        }
    }

    #[test]
    fn ambiguous_value_requires_notation() {
        assert_eq!(parse_number_cell("1.234").resolve_value(None), None);
        assert_eq!(
            parse_number_cell("1.234").resolve_value(Some(Notation::DecimalComma)),
            Some(1234.0)
        );
        assert_eq!(parse_date_cell("01/02/1970").resolve_value(None), None);
        assert_eq!(
            parse_date_cell("01/02/1970").resolve_value(Some(Notation::DayFirst)),
            Some(31.0)
        );
    }

    #[test]
    fn parses_common_date_formats() {
        for cell in [
            "1970-01-31",
            "1970/1/31",
            "1970-01-31T23:10:00Z",
            "31.01.1970",
            "1/31/70 08:00",
            "31 Jan 1970",
            "31-Jan-70",
            "January 31, 1970",
        ] {
            assert_eq!(parse_date(cell), Some(30.0), "{cell}");
        }
        assert_eq!(parse_date_cell("18.00.00"), ParsedValue::Invalid);
    }
}

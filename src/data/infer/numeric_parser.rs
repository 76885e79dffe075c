//! Parses the cells of a numeric or date column in that column's notation.

use super::conventions::CellConventions;
use crate::{
    data::{
        ColumnReading, ParseError, ReadingSetting, annotated,
        normalize::is_missing_number,
        notation::{self, ParsedValue, parse_finite_float},
        read::{record_batch::RecordBatch, string_column::StringColumn, table_reader::NumberStyle},
    },
    task::{Notation, NumberUnit},
    util::text::select_remedy,
};

/// Parses the cells of one column as numbers or dates.
pub struct NumericParser<'a> {
    is_date: bool,
    pub notation: Option<Notation>,
    /// Whether the column has ambiguous dates and no date that determines the day-month order.
    pub is_order_assumed: bool,
    /// Whether a cell that contains "." can be parsed directly as an `f64`.
    allows_fast_path: bool,
    /// Applies only with `conventions`, because row keys must not change.
    has_decimal_comma_text: bool,
    missing_markers: &'a [String],
    missing_values: Vec<f64>,
    /// `None` reads only plain numbers and full dates, as row keys require.
    conventions: Option<CellConventions>,
}

/// Whether a column of a typed file holds numbers as text with decimal commas, so that 9.542 is a
/// whole number. A stored number is formatted with a point, so there must be no sign of those.
fn holds_decimal_comma_text(batches: &[RecordBatch], column: usize) -> bool {
    if !batches
        .iter()
        .any(|batch| batch.columns[column].has_text_with_comma())
    {
        return false;
    }
    let cells = batches
        .iter()
        .flat_map(|batch| batch.columns[column].iter());
    let (mut comma_count, mut ambiguous_count) = (0, 0);
    for cell in cells.filter(|cell| cell.contains([',', '.'])).take(20_000) {
        let parsed = notation::parse_number_cell(cell);
        match parsed.get_implied_notation() {
            Some(Notation::DecimalComma) => comma_count += 1,
            Some(_) => return false,
            None => ambiguous_count += usize::from(matches!(parsed, ParsedValue::Ambiguous(_))),
        }
    }
    comma_count > ambiguous_count
}

impl<'a> NumericParser<'a> {
    /// The notation comes from the column's cells, else from `declared_notation`, else from the
    /// file's `style`.
    pub fn new(
        (batches, column, style): (&[RecordBatch], usize, NumberStyle),
        is_date: bool,
        declared_notation: Option<Notation>,
        missing_markers: &'a [String],
    ) -> NumericParser<'a> {
        let cells = batches
            .iter()
            .flat_map(|batch| batch.columns[column].iter());
        let cells =
            cells
                .filter(|cell| !cell.is_empty())
                .take(if is_date { 200_000 } else { 20_000 });
        let declared_notation = declared_notation.filter(|notation| {
            !matches!(
                notation,
                Notation::Accounting | Notation::Fraction | Notation::Percent
            )
        });
        let mut is_order_assumed = false;
        let notation = match style {
            _ if is_date => {
                let candidates =
                    cells.filter(|cell| cell.bytes().take(4).any(|b| b"/.-".contains(&b)));
                let parsed_values = candidates.map(notation::parse_date_cell);
                let implied_notation = parsed_values
                    .inspect(|r| is_order_assumed |= matches!(r, ParsedValue::Ambiguous(_)))
                    .find_map(ParsedValue::get_implied_notation);
                is_order_assumed &= implied_notation.is_none();
                implied_notation.or(declared_notation)
            }
            NumberStyle::Native => Some(Notation::DecimalPoint),
            _ => {
                let may_have_separator = batches
                    .iter()
                    .any(|batch| batch.columns[column].may_have_separator());
                let implied_notation = cells.take_while(|_| may_have_separator).find_map(|cell| {
                    cell.contains([',', '.'])
                        .then(|| notation::parse_number_cell(cell).get_implied_notation())?
                });
                let suggested = if let NumberStyle::Inferred(notation) = style {
                    Some(notation)
                } else {
                    None
                };
                implied_notation.or(declared_notation).or(suggested)
            }
        };
        let allows_fast_path = notation.map_or(style == NumberStyle::Unspecified, |n| {
            n != Notation::DecimalComma
        });
        let missing_values = missing_markers
            .iter()
            .filter_map(|marker| notation::parse_number(marker))
            .collect();
        NumericParser {
            is_date,
            notation,
            is_order_assumed,
            allows_fast_path,
            has_decimal_comma_text: !is_date
                && style == NumberStyle::Native
                && holds_decimal_comma_text(batches, column),
            missing_markers,
            missing_values,
            conventions: None,
        }
    }

    pub(super) fn with_conventions(mut self, conventions: CellConventions) -> NumericParser<'a> {
        if self.has_decimal_comma_text {
            (self.notation, self.allows_fast_path) = (Some(Notation::DecimalComma), false);
        }
        NumericParser {
            conventions: Some(conventions),
            ..self
        }
    }

    /// Whether a plain number stands for another value, or for none.
    fn reinterprets_plain_numbers(&self) -> bool {
        self.is_date || (self.conventions.as_ref()).is_some_and(|c| c.is_time || c.has_fractions)
    }

    /// [`NumericParser::parse_cell`] for each cell of `column`.
    #[inline]
    pub fn parse_column(
        &self,
        column: &StringColumn,
    ) -> impl Iterator<Item = Result<f64, ParsedValue>> {
        let numbers = self.get_plain_numbers(column);
        (0..column.count_cells()).map(move |row| match numbers.get(row) {
            Some(value) if self.missing_values.contains(value) => Ok(f64::NAN),
            Some(value) if !value.is_nan() => Ok(*value),
            _ => self.parse_cell(column.get_cell(row)),
        })
    }

    /// The column's plain numbers, or none if this parser could read one of them differently.
    pub fn get_plain_numbers<'c>(&self, column: &'c StringColumn) -> &'c [f64] {
        match self.allows_fast_path && !self.reinterprets_plain_numbers() {
            true => column.get_plain_numbers(),
            false => &[],
        }
    }

    /// The values of `column`, if all of its cells are plain numbers and none means missing.
    pub fn get_complete_values<'c>(&self, column: &'c StringColumn) -> Option<&'c [f64]> {
        let numbers = self.get_plain_numbers(column);
        // A fold has no early exit, so it is vectorised.
        let has_nan = numbers
            .iter()
            .fold(false, |has_nan, value| has_nan | value.is_nan());
        let has_marker = || {
            self.missing_values
                .iter()
                .any(|marker| numbers.contains(marker))
        };
        (!numbers.is_empty() && !has_nan && !has_marker()).then_some(numbers)
    }

    /// Returns NaN for a missing value, and the [`ParsedValue`] as the error for an invalid or
    /// ambiguous one.
    pub fn parse_cell(&self, cell: &str) -> Result<f64, ParsedValue> {
        let use_fast_path =
            !self.reinterprets_plain_numbers() && (self.allows_fast_path || !cell.contains('.'));
        let value = match use_fast_path.then(|| parse_finite_float(cell)).flatten() {
            Some(value) => value,
            None => self.parse_formatted_cell(cell)?,
        };
        Ok(if self.missing_values.contains(&value) {
            f64::NAN
        } else {
            value
        })
    }

    fn parse_formatted_cell(&self, cell: &str) -> Result<f64, ParsedValue> {
        let conventions = self.conventions.as_ref();
        if is_missing_number(cell, self.missing_markers) {
            let is_zero = cell == "-" && conventions.is_some_and(|c| c.is_dash_zero);
            return Ok(if is_zero { 0.0 } else { f64::NAN });
        }
        match conventions {
            None if self.is_date => self.resolve_value(notation::parse_date_cell(cell)),
            None => self.resolve_value(notation::parse_number_cell(cell)),
            Some(conventions) if self.is_date => {
                let days = self.resolve_value(annotated::parse_any_date_cell(cell))?;
                let anchor = conventions
                    .century_anchor
                    .filter(|_| annotated::has_two_digit_year(cell));
                Ok(anchor.map_or(days, |anchor| {
                    annotated::shift_to_nearest_century(days, anchor)
                }))
            }
            Some(conventions) if conventions.is_time => {
                annotated::parse_time(cell).ok_or(ParsedValue::Invalid)
            }
            Some(conventions) => self.parse_amount(cell, conventions),
        }
    }

    fn parse_amount(&self, cell: &str, conventions: &CellConventions) -> Result<f64, ParsedValue> {
        if let Some(sign) = annotated::parse_infinity_sign(cell) {
            let (low, high) = conventions.range.unwrap_or((f64::NAN, f64::NAN));
            return Ok(if sign > 0.0 { high } else { low } + sign * (high - low).max(1.0));
        }
        let bound = annotated::split_bound(cell).filter(|_| conventions.allows_bounds);
        let (text, offset) = bound.unwrap_or((cell, 0.0));
        let parsed = match notation::parse_number_cell(text) {
            ParsedValue::Invalid if annotated::is_currency_dash(cell) => return Ok(0.0),
            ParsedValue::Invalid => annotated::split_unit(text)
                .filter(|(_, unit)| annotated::normalize_unit(unit) == conventions.unit)
                .map_or(ParsedValue::Invalid, |(number, _)| {
                    notation::parse_number_cell(number)
                }),
            parsed => parsed,
        };
        let value = self.resolve_value(parsed)? + offset;
        Ok(match cell.contains('%') {
            true if conventions.divides_percentages => annotated::scale_decimal(value, 0.01),
            false if conventions.has_fractions => annotated::scale_decimal(value, 100.0),
            _ => value,
        })
    }

    fn resolve_value(&self, parsed: ParsedValue) -> Result<f64, ParsedValue> {
        match parsed.get_implied_notation() {
            // A column that mixes day-first and month-first dates is an error.
            Some(implied_notation)
                if self.is_date && self.notation.is_some_and(|n| n != implied_notation) =>
            {
                Err(parsed)
            }
            _ => parsed.resolve_value(self.notation).ok_or(parsed),
        }
    }

    /// The error for a `cell` of `column` that [`NumericParser::parse_cell`] rejected as `parsed`.
    pub fn build_error(
        &self,
        row: u64,
        column: &str,
        cell: &str,
        parsed: ParsedValue,
    ) -> ParseError {
        let conventions = self.conventions.clone().unwrap_or_default();
        let problem = match parsed {
            ParsedValue::Ambiguous(candidates) => {
                let unit = if self.is_date {
                    NumberUnit::Date
                } else {
                    NumberUnit::Decimal
                };
                let readings = candidates.map(|(value, notation)| {
                    ColumnReading::new(unit.format_value(value), ReadingSetting::Written(notation))
                });
                return ParseError::from_readings(row, column, cell, readings);
            }
            ParsedValue::Invalid
                if !conventions.unit.is_empty() && annotated::split_unit(cell).is_some() =>
            {
                format!(
                    "is not in {}, the unit of this column; convert it",
                    conventions.unit
                )
            }
            ParsedValue::Invalid if self.is_date && parse_finite_float(cell).is_some() => {
                "is a number among dates; if it is a spreadsheet's count of days, format the \
                 column as dates and save it again"
                    .into()
            }
            ParsedValue::Invalid => {
                let type_name = match () {
                    _ if self.is_date => "date",
                    _ if conventions.is_time => "time",
                    _ => "number",
                };
                let marker: String = cell.chars().take(60).collect();
                let remedy = select_remedy(
                    format!("in a task file give this feature missing = [{marker:?}] or type = \"category\""),
                    "select the column in the set-up form and choose \"Values that mean missing\" or \"It is a category\"".into(),
                );
                format!("is not a {type_name}; correct or empty the cell, or {remedy}")
            }
            _ => {
                "has a different day-month order from the preceding rows; write dates as 2024-01-31"
                    .into()
            }
        };
        ParseError::from_cell(row, column, cell, problem)
    }
}

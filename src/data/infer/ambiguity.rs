//! Detects numeric columns whose cells are each valid, but that have two plausible readings.

use foldhash::HashSet;

use crate::{
    data::{ColumnReading, ParseError, ReadingSetting, notation::parse_number},
    task::{Feature, Notation},
};

/// The number of a column's first cells that are examined.
pub const MAX_EXAMINED_CELLS: usize = 5_000;
/// Under half of all one-digit decimals ascend, so this many with no exception are rarely decimals.
const MIN_CHOICE_PAIRS: usize = 5;

/// A row number and its cell.
type NumberedCell<'a> = (u64, &'a str);

/// Fails if a dash could be zero, or if a number among percentages could be a fraction.
pub fn check_value_scales(cells: &[NumberedCell], feature: &Feature) -> Result<(), ParseError> {
    let ambiguity = find_accounting_dash(cells, feature).or_else(|| find_fraction(cells, feature));
    ambiguity.map_or(Ok(()), |((row, cell), readings)| {
        Err(ParseError::from_readings(
            row,
            &feature.name,
            cell,
            readings,
        ))
    })
}

fn find_accounting_dash<'a>(
    cells: &[NumberedCell<'a>],
    feature: &Feature,
) -> Option<(NumberedCell<'a>, [ColumnReading; 2])> {
    let is_settled = feature.written == Some(Notation::Accounting)
        || feature.missing.iter().any(|marker| marker == "-");
    let dash = cells.iter().find(|(_, cell)| *cell == "-" && !is_settled)?;
    // A currency symbol, parentheses, or both a thousands separator and decimals.
    let is_money = |cell: &str| {
        cell.contains(['$', '€', '£', '¥', '(']) || (cell.contains('.') && cell.contains(','))
    };
    let has_zero = || {
        cells
            .iter()
            .any(|(_, cell)| parse_number(cell) == Some(0.0))
    };
    let readings = [
        ColumnReading::new("zero", ReadingSetting::Written(Notation::Accounting)),
        ColumnReading::new("a missing value", ReadingSetting::Missing(vec!["-".into()])),
    ];
    (cells.iter().any(|(_, cell)| is_money(cell)) && !has_zero()).then_some((*dash, readings))
}

fn find_fraction<'a>(
    cells: &[NumberedCell<'a>],
    feature: &Feature,
) -> Option<(NumberedCell<'a>, [ColumnReading; 2])> {
    let is_settled = matches!(
        feature.written,
        Some(Notation::Fraction | Notation::Percent)
    );
    if is_settled || !cells.iter().any(|(_, cell)| cell.contains('%')) {
        return None;
    }
    let plain_cells = cells.iter().filter(|(_, cell)| !cell.contains('%'));
    let plain: Vec<_> = plain_cells
        .filter_map(|cell| Some((cell, parse_number(cell.1).filter(|value| *value != 0.0)?)))
        .collect();
    let &(&cell, value) = plain.first()?;
    let readings = [
        (100.0 * value, Notation::Fraction),
        (value, Notation::Percent),
    ]
    .map(|(percentage, notation)| {
        ColumnReading::new(
            format!("{}%", percentage as f32),
            ReadingSetting::Written(notation),
        )
    });
    (plain.iter().all(|(_, value)| value.abs() <= 1.0)).then_some((cell, readings))
}

/// Fails if cells such as "1,4" could be the answers to a multiple-choice question.
pub fn check_choice_lists(cells: &[NumberedCell], column: &str) -> Result<(), ParseError> {
    let mut pairs = cells.iter().filter(|(_, cell)| cell.contains([',', '.']));
    let is_ascending_pair = |cell: &str| {
        let choices = cell
            .split_once(',')
            .map(|(a, b)| (a.parse::<u8>(), b.parse::<u8>(), b));
        matches!(choices, Some((Ok(a), Ok(b), text)) if 0 < a && a < b && b < 20 && !text.starts_with('0'))
    };
    let distinct: HashSet<&str> = pairs.clone().map(|(_, cell)| *cell).collect();
    match pairs.next() {
        Some(&(row, cell))
            if distinct.len() >= MIN_CHOICE_PAIRS
                && distinct.into_iter().all(is_ascending_pair) =>
        {
            let decimal = format!("the decimal {}", cell.replace(',', "."));
            let readings = [
                ColumnReading::new("a list of choices", ReadingSetting::Category),
                ColumnReading::new(decimal, ReadingSetting::Written(Notation::DecimalComma)),
            ];
            Err(ParseError::from_readings(row, column, cell, readings))
        }
        _ => Ok(()),
    }
}

//! What the cells of a numeric column mean beyond their digits: their unit, scale and century.

use foldhash::{HashMap, HashSet};
use jiff::{Timestamp, tz::TimeZone};

use crate::{
    data::{
        annotated::{
            DAYS_PER_CENTURY, has_two_digit_year, normalize_unit, parse_any_date_cell, parse_time,
            split_unit,
        },
        notation::{ParsedValue, parse_number},
    },
    task::{Feature, FeatureKind, FeatureType, Notation, NumberUnit},
};

/// A column with at most this many values is a set of codes or bands, unless it is plainly numeric.
pub const MAX_CODE_CARDINALITY: usize = 10;
/// Dates with no century are in the latest one that puts their midpoint at most this far ahead.
const MAX_DAYS_AHEAD: f64 = 5.0 * 365.0;
/// With a range up to this, a feature that never showed a percent sign holds fractions.
const MAX_FRACTION: f64 = 2.0;

#[derive(Clone, Debug, Default)]
pub struct CellConventions {
    pub is_time: bool,
    /// The unit that may follow a number, normalised.
    pub unit: String,
    /// Whether cells such as ">90" are numbers.
    pub allows_bounds: bool,
    pub is_dash_zero: bool,
    /// Whether a number with no percent sign is multiplied by 100.
    pub has_fractions: bool,
    /// Whether a number with a percent sign is divided by 100.
    pub divides_percentages: bool,
    /// A date with no century is put within 50 years of this one.
    pub century_anchor: Option<f64>,
    /// An infinite value is put one span beyond this. `None` reads it as missing.
    pub range: Option<(f64, f64)>,
}

impl CellConventions {
    /// For the cells of a feature whose kind is settled. `is_workbook` means that a cell's percent
    /// sign is a display format.
    pub fn from_feature(feature: &Feature, is_workbook: bool) -> CellConventions {
        let FeatureKind::Number { range, unit } = feature.kind else {
            return CellConventions::default();
        };
        CellConventions {
            is_time: unit == NumberUnit::Time,
            divides_percentages: is_workbook
                && feature.symbol.is_empty()
                && range.1 <= MAX_FRACTION,
            century_anchor: Some(range.0.midpoint(range.1)),
            range: Some(range),
            ..CellConventions::from_declarations(feature)
        }
    }

    fn from_declarations(feature: &Feature) -> CellConventions {
        CellConventions {
            unit: normalize_unit(&feature.symbol),
            allows_bounds: true,
            is_dash_zero: feature.written == Some(Notation::Accounting),
            has_fractions: feature.written == Some(Notation::Fraction),
            ..CellConventions::default()
        }
    }

    /// For a column whose range is not known yet. `sample` holds its first non-missing cells.
    pub fn from_sample(sample: &[&str], feature: &Feature, kind: FeatureType) -> CellConventions {
        let numbers = sample.iter().filter(|cell| parse_number(cell).is_some());
        CellConventions {
            is_time: kind == FeatureType::Time,
            allows_bounds: !feature.symbol.is_empty() || is_high_cardinality(numbers.copied()),
            century_anchor: (kind == FeatureType::Date)
                .then(|| find_century_anchor(sample))
                .flatten(),
            ..CellConventions::from_declarations(feature)
        }
    }
}

fn is_high_cardinality<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    let mut distinct = HashSet::default();
    let mut new_cells = cells.filter(|cell| distinct.insert(*cell));
    new_cells.nth(MAX_CODE_CARDINALITY).is_some()
}

/// The type to try for a column: a date or a time if most of its first cells are, or else a number.
pub fn guess_numeric_type(sample: &[&str]) -> FeatureType {
    let head = &sample[..sample.len().min(50)];
    let is_mostly = |is_match: fn(&str) -> bool| {
        2 * head.iter().filter(|cell| is_match(cell)).count() > head.len()
    };
    match () {
        _ if is_mostly(|cell| parse_any_date_cell(cell) != ParsedValue::Invalid) => {
            FeatureType::Date
        }
        _ if is_mostly(|cell| parse_time(cell).is_some()) => FeatureType::Time,
        _ => FeatureType::Number,
    }
}

/// The percent sign, or the commonest unit if most cells have one. Empty if there is neither.
pub fn find_symbol(sample: &[&str], is_declared_number: bool) -> String {
    if sample
        .iter()
        .any(|cell| cell.contains('%') && parse_number(cell).is_some())
    {
        return "%".into();
    }
    let mut counts: HashMap<String, (usize, &str)> = HashMap::default();
    let iter_annotated = || {
        let cells = sample
            .iter()
            .take(200)
            .filter(|cell| parse_number(cell).is_none());
        cells.filter_map(|cell| split_unit(cell))
    };
    for (_, unit) in iter_annotated() {
        counts.entry(normalize_unit(unit)).or_insert((0, unit)).0 += 1;
    }
    // Many suffixes are codes, as in seat 12A, and few values are bands, as in "36 months".
    let is_measurement = is_declared_number
        || (counts.len() <= 2
            && 2 * iter_annotated().count() > sample.len().min(200)
            && is_high_cardinality(iter_annotated().map(|(number, _)| number)));
    let commonest = counts.into_values().max().filter(|_| is_measurement);
    commonest.map_or_default(|(_, unit)| unit.into())
}

/// The midpoint of the shortest period that holds the dates in `sample`, if some have no century.
fn find_century_anchor(sample: &[&str]) -> Option<f64> {
    let parse = |cell: &&str| parse_any_date_cell(cell).resolve_value(Some(Notation::DayFirst));
    let (short, full): (Vec<&str>, Vec<&str>) =
        sample.iter().partition(|cell| has_two_digit_year(cell));
    let mut days: Vec<f64> = short.iter().filter_map(parse).collect();
    days.sort_unstable_by(f64::total_cmp);
    days.push(days.first()? + DAYS_PER_CENTURY);
    let widest_gap = days
        .windows(2)
        .max_by(|a, b| (a[1] - a[0]).total_cmp(&(b[1] - b[0])))?;
    let midpoint = widest_gap[0].midpoint(widest_gap[1]) + DAYS_PER_CENTURY / 2.0;
    let latest = match full.iter().find_map(parse) {
        Some(known_date) => known_date + DAYS_PER_CENTURY / 2.0,
        None => {
            NumberUnit::to_epoch_days(Timestamp::now().to_zoned_datetime(TimeZone::UTC).date())
                + MAX_DAYS_AHEAD
        }
    };
    Some(latest - (latest - midpoint).rem_euclid(DAYS_PER_CENTURY))
}

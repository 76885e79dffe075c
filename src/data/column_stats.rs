//! Data quality counts for a streamed file, and the notes that report them.

use super::{Column, ParseError, infer::convert::ColumnConverter};
use crate::{
    task::{Feature, FeatureKind, format_suggestion},
    util::text::format_count,
};

/// A few cases can all have a new category or a low percentage, so fewer values are not refused.
const MIN_VALUES_TO_REFUSE: usize = 5;
/// One case can be extreme.
const MIN_DISTANT_VALUES: usize = 2;
/// A value is far outside a range if it is this fraction of the range's width beyond it.
const RANGE_TOLERANCE: f64 = 0.25;

/// Data quality counts for one column.
#[derive(Clone, Copy, Default)]
pub struct ColumnStats {
    row_count: usize,
    missing_count: usize,
    unseen_count: usize,
    /// The number of values outside the feature's range, and of those far outside it.
    out_of_range_count: usize,
    distant_count: usize,
    /// For a percentage, the number of values that could be fractions.
    fraction_count: usize,
}

fn count_matching<T>(cells: &[T], predicate: impl Fn(&T) -> bool) -> usize {
    cells.iter().filter(|cell| predicate(cell)).count()
}

impl ColumnStats {
    pub fn from_column(column: &Column, feature: &Feature) -> ColumnStats {
        let mut stats = ColumnStats::default();
        match (column, &feature.kind) {
            (
                Column::Number(values),
                &FeatureKind::Number {
                    range: (low, high), ..
                },
            ) => {
                stats.row_count = values.len();
                stats.missing_count = count_matching(values, |value| value.is_nan());
                // New dates normally postdate the training range, and an export omits the range of a
                // column that only a formula reads.
                if feature.is_plain_number() && low < high {
                    stats.out_of_range_count = count_matching(values, |v| *v < low || *v > high);
                }
                if stats.out_of_range_count > 0 {
                    let margin = RANGE_TOLERANCE * (high - low);
                    // A smaller unit gives values near zero, which can be close to a wide range.
                    let floor = (low - margin).max(if low > 0.0 { low / 2.0 } else { f64::MIN });
                    stats.distant_count =
                        count_matching(values, |v| *v < floor || *v > high + margin);
                }
                if feature.symbol == "%" && high >= 10.0 {
                    stats.fraction_count = count_matching(values, |v| 0.0 < *v && *v <= 1.0);
                }
            }
            (Column::Category(codes), _) => {
                stats.row_count = codes.len();
                [stats.missing_count, stats.unseen_count] = [Column::MISSING, Column::UNSEEN]
                    .map(|sentinel| count_matching(codes, |code| *code == sentinel));
            }
            (Column::Text(texts), _) => {
                stats.row_count = texts.len();
                stats.missing_count = count_matching(texts, String::is_empty);
            }
            _ => {}
        }
        stats
    }

    pub fn merge(&mut self, other: ColumnStats) {
        self.row_count += other.row_count;
        self.missing_count += other.missing_count;
        self.unseen_count += other.unseen_count;
        self.out_of_range_count += other.out_of_range_count;
        self.distant_count += other.distant_count;
        self.fraction_count += other.fraction_count;
    }

    /// The error for a column that does not hold what `feature` was made from.
    pub fn find_mismatch(&self, feature: &Feature) -> Option<ParseError> {
        let value_count = self.row_count - self.missing_count;
        let problem = match &feature.kind {
            FeatureKind::Category { categories, .. }
                if value_count >= MIN_VALUES_TO_REFUSE && 2 * self.unseen_count > value_count =>
            {
                let known = format_suggestion("", categories.iter().map(String::as_str));
                format!("are categories that the tree has not seen ({known})")
            }
            FeatureKind::Number {
                range: (low, high), ..
            } if self.distant_count >= MIN_DISTANT_VALUES
                && 2 * self.distant_count > value_count =>
            {
                format!(
                    "are far outside {low} to {high}, the range that the tree was made for, so they may be in another unit"
                )
            }
            _ if value_count >= MIN_VALUES_TO_REFUSE
                && 10 * self.fraction_count > 9 * value_count =>
            {
                "are fractions, but the tree was made for percentages".into()
            }
            _ => return None,
        };
        let column = feature.name.clone();
        Some(ParseError::UnfamiliarColumn { column, problem })
    }

    pub fn format_notes(self, converter: &ColumnConverter) -> Vec<String> {
        let format_nonzero = |count, noun| (count > 0).then(|| format_count(count, noun));
        let is_mostly_out_of_range =
            self.out_of_range_count * 2 > self.row_count - self.missing_count;
        let messages = [
            format_nonzero(self.missing_count, "missing value"),
            format_nonzero(self.unseen_count, "unseen category"),
            is_mostly_out_of_range.then(|| {
                "most values lie outside the range that the tree was made for; check its unit"
                    .into()
            }),
            converter.get_assumed_date_order().map(|first| {
                format!("its dates are read with the {first} first, as the task says")
            }),
        ];
        let name = &converter.feature.name;
        messages
            .into_iter()
            .flatten()
            .map(|message| format!("Column {name:?}: {message}."))
            .collect()
    }
}

//! Units and notations of numeric features.

use jiff::{Timestamp, civil::Date, tz::TimeZone};
use serde::{Deserialize, Serialize};

const SECONDS_PER_DAY: i64 = 86_400;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NumberUnit {
    Whole,
    Decimal,
    /// Days since 1970-01-01.
    Date,
    /// Minutes after midnight.
    Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Notation {
    DecimalPoint,
    DecimalComma,
    DayFirst,
    MonthFirst,
    /// A lone dash is zero.
    Accounting,
    /// Among percentages, 0.38 is 38%.
    Fraction,
    /// Among percentages, 0.38 is 0.38%.
    Percent,
}

impl NumberUnit {
    /// Whether values are points in time, and not amounts.
    pub fn is_temporal(self) -> bool {
        matches!(self, NumberUnit::Date | NumberUnit::Time)
    }

    /// Numbers are not rounded, so a displayed threshold equals the one used for routing.
    pub fn format_value(self, value: f64) -> String {
        let instant =
            Timestamp::from_second((value.floor() as i64).saturating_mul(SECONDS_PER_DAY));
        match (self, instant) {
            (NumberUnit::Date, Ok(instant)) => {
                instant.to_zoned_datetime(TimeZone::UTC).date().to_string()
            }
            (NumberUnit::Time, _) => {
                let minutes = value.floor() as i64;
                format!("{:02}:{:02}", minutes / 60, minutes % 60)
            }
            _ => (value + 0.0).to_string(),
        }
    }

    /// Converts `date` to days since 1970-01-01.
    pub fn to_epoch_days(date: Date) -> f64 {
        (date.duration_since(Date::constant(1970, 1, 1)).as_secs() / SECONDS_PER_DAY) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats_dates_and_numbers() {
        assert_eq!(NumberUnit::to_epoch_days(Date::constant(1970, 2, 1)), 31.0);
        assert_eq!(NumberUnit::Date.format_value(31.0), "1970-02-01");
        assert_eq!(NumberUnit::Decimal.format_value(-0.0), "0");
        assert_eq!(NumberUnit::Whole.format_value(127.0), "127");
    }
}

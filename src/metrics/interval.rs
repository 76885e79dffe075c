//! Confidence intervals at the 95% level.

use serde::{Deserialize, Serialize};

use super::group::WeightSum;
use crate::util::text::format_percent;

/// The normal quantile of a 95% interval.
pub(super) const Z_95: f64 = 1.959_963_984_540_054;

/// A point estimate with its 95% confidence interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConfidenceInterval {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl ConfidenceInterval {
    /// The rate `successes / trials` with its Wilson interval on the effective sample size. `None`
    /// without trials.
    pub fn from_rate(successes: f64, trials: WeightSum) -> Option<ConfidenceInterval> {
        let (value, row_count) = (successes / trials.total, trials.count_effective_rows());
        let (low, high) = compute_wilson_interval(value * row_count, row_count);
        (trials.total > 0.0).then_some(ConfidenceInterval { value, low, high })
    }

    /// As in "62% (51% to 72%)".
    pub fn format_percentages(&self) -> String {
        let [value, low, high] = [self.value, self.low, self.high].map(format_percent);
        format!("{value} ({low} to {high})")
    }
}

impl std::fmt::Display for ConfidenceInterval {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let precision = f.precision().unwrap_or(2);
        write!(
            f,
            "{:.precision$} ({:.precision$} to {:.precision$})",
            self.value, self.low, self.high
        )
    }
}

/// The 95% Wilson interval of a rate.
pub fn compute_wilson_interval(successes: f64, trials: f64) -> (f64, f64) {
    if trials <= 0.0 {
        return (0.0, 1.0);
    }
    let centre = successes + Z_95 * Z_95 / 2.0;
    let half_width = Z_95 * (successes * (trials - successes) / trials + Z_95 * Z_95 / 4.0).sqrt();
    let denominator = trials + Z_95 * Z_95;
    (
        ((centre - half_width) / denominator).max(0.0),
        ((centre + half_width) / denominator).min(1.0),
    )
}

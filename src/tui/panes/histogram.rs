//! A histogram of a numeric feature at a node, divided at a threshold.

use ratatui::text::{Line, Span};

use crate::{
    task::NumberUnit,
    tui::{Theme, text::get_column_glyph},
    util::text::format_percent,
};

const Y_AXIS_WIDTH: usize = 5;

/// `height` rows of bars, divided at `threshold`, followed by the x axis. The y axis gives a bin's
/// share of the values.
pub fn build_histogram(
    theme: &Theme,
    sorted_values: &[f64],
    threshold: f64,
    unit: NumberUnit,
    width: usize,
    height: usize,
) -> Vec<Line<'static>> {
    let width = width.saturating_sub(Y_AXIS_WIDTH);
    if sorted_values.is_empty() || width < 8 {
        return vec![];
    }
    // Trim 0.5% from each tail, so that outliers do not compress the other values into one bin.
    let trim_count = sorted_values.len() / 200;
    let (low, high) = (
        sorted_values[trim_count],
        sorted_values[sorted_values.len() - 1 - trim_count],
    );
    let bin_count = match unit {
        NumberUnit::Decimal => width - 1,
        _ => (width - 1).min((high - low) as usize + 1),
    };
    let get_bin_index = |value: f64| {
        (((value - low) / (high - low).max(f64::MIN_POSITIVE) * bin_count as f64) as usize)
            .min(bin_count - 1)
    };
    let mut counts = vec![0usize; bin_count];
    sorted_values[trim_count..sorted_values.len() - trim_count]
        .iter()
        .for_each(|value| counts[get_bin_index(*value)] += 1);
    let (max_count, bin_width) = (
        counts.iter().copied().max().unwrap_or(1),
        (width - 1) / bin_count,
    );
    let threshold_bin = if threshold < low {
        0
    } else {
        get_bin_index(threshold) + 1
    };
    let format_bars = |counts: &[usize], row| -> String {
        counts
            .iter()
            .flat_map(|n| {
                std::iter::repeat_n(
                    get_column_glyph(*n as f64 / max_count as f64, row, height),
                    bin_width,
                )
            })
            .collect()
    };
    let build_line = |row| {
        let [no, yes] = [&counts[..threshold_bin], &counts[threshold_bin..]]
            .map(|counts| format_bars(counts, row));
        let tick = match row {
            _ if row + 1 == height => {
                format_percent(max_count as f64 / sorted_values.len() as f64) + "┤"
            }
            0 => "0%┤".into(),
            _ => "│".into(),
        };
        Line::from(vec![
            Span::styled(format!("{tick:>Y_AXIS_WIDTH$}"), theme.muted),
            Span::styled(no, theme.muted),
            Span::styled("│", theme.warning),
            Span::styled(yes, theme.accent.not_bold()),
        ])
    };
    let format_bound = |value: f64| unit.format_value((value * 1e4).round() / 1e4);
    let axis = build_x_axis(
        theme,
        [low, threshold, high].map(format_bound),
        threshold_bin * bin_width,
        bin_count * bin_width + 1,
    );
    (0..height).rev().map(build_line).chain([axis]).collect()
}

/// The threshold is centred on `threshold_column`, as far as the labels at the two ends allow.
fn build_x_axis(
    theme: &Theme,
    [low, threshold, high]: [String; 3],
    threshold_column: usize,
    width: usize,
) -> Line<'static> {
    let free_width = width.saturating_sub(low.len() + threshold.len() + high.len());
    let left_gap = threshold_column
        .saturating_sub(low.len() + threshold.len() / 2)
        .min(free_width.saturating_sub(1))
        .max(1);
    let right_gap = free_width.saturating_sub(left_gap).max(1);
    Line::from(vec![
        Span::styled(
            " ".repeat(Y_AXIS_WIDTH) + &low + &" ".repeat(left_gap),
            theme.muted,
        ),
        Span::styled(threshold, theme.warning),
        Span::styled(" ".repeat(right_gap) + &high, theme.muted),
    ])
}

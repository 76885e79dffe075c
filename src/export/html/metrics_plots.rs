//! The ROC, calibration, decision and cumulative gain curves of class 0.

use super::{
    elements::render_block,
    plots::{Axis, Series, SeriesStyle, render_plot},
};
use crate::metrics::{Metrics, compute_wilson_interval};

type Points = Vec<(f64, f64)>;

/// One series for each of `scores` that has points.
fn build_series(
    scores: &[(&str, &Metrics)],
    list_points: impl Fn(&Metrics) -> Points,
) -> Vec<Series> {
    let styles = [SeriesStyle::Primary, SeriesStyle::Secondary];
    (scores.iter().zip(styles))
        .map(|((name, metrics), style)| Series::new(name, style, list_points(metrics)))
        .filter(|series| !series.points.is_empty())
        .collect()
}

/// Both axes run from 0 to 1, and the diagonal is named `diagonal_name`.
fn render_unit_plot(
    caption: &str,
    [x_label, y_label, diagonal_name]: [&str; 3],
    mut series: Vec<Series>,
) -> String {
    if series.is_empty() {
        return String::new();
    }
    let diagonal = vec![(0.0, 0.0), (1.0, 1.0)];
    series.push(Series::new(diagonal_name, SeriesStyle::Reference, diagonal));
    let [x_axis, y_axis] = [x_label, y_label].map(Axis::for_proportion);
    render_plot(caption, &x_axis, &y_axis, &series)
}

fn render_calibration(scores: &[(&str, &Metrics)], label: &str) -> String {
    let mut series = build_series(scores, |metrics| {
        let bins = metrics.reliability.iter();
        bins.map(|bin| (bin.predicted, bin.observed)).collect()
    });
    for (series, (_, metrics)) in series.iter_mut().zip(scores) {
        series.intervals = (metrics.reliability.iter())
            .map(|bin| compute_wilson_interval(bin.observed * bin.rows as f64, bin.rows as f64))
            .collect();
    }
    let labels = ["Predicted chance", "Observed rate", "Perfect calibration"];
    render_unit_plot(&format!("Calibration for {label}"), labels, series)
}

fn render_decision_curve(scores: &[(&str, &Metrics)], label: &str) -> String {
    let mut series = build_series(scores, |metrics| {
        let curve = metrics.decision_curve.iter();
        curve.map(|point| (point.threshold, point.model)).collect()
    });
    let mut curves = scores
        .iter()
        .map(|(name, metrics)| (name, &metrics.decision_curve));
    let Some((name, curve)) = curves.find(|(_, curve)| !curve.is_empty()) else {
        return String::new();
    };
    series.push(Series::new(
        &format!("Act on all ({})", name.to_lowercase()),
        SeriesStyle::Reference,
        Vec::from_iter(curve.iter().map(|point| (point.threshold, point.treat_all))),
    ));
    let points = series.iter().flat_map(|series| &series.points);
    let max_benefit = points.fold(0.01, |max_benefit, (_, benefit)| benefit.max(max_benefit));
    let y_axis = Axis {
        label: "Net benefit (0 is acting on none)",
        range: (-0.15 * max_benefit, 1.1 * max_benefit),
    };
    let x_axis = Axis::for_proportion("Threshold probability");
    render_plot(
        &format!("Decision curve for {label}"),
        &x_axis,
        &y_axis,
        &series,
    )
}

fn list_gain_points(metrics: &Metrics) -> Points {
    let leaves = metrics.leaves.iter();
    let points = leaves.filter_map(|leaf| leaf.cumulative_share.zip(leaf.cumulative_gain));
    match Vec::from_iter(points) {
        points if points.is_empty() => points,
        points => [vec![(0.0, 0.0)], points].concat(),
    }
}

/// `label` is that of class 0.
pub(super) fn render_metrics_plots(scores: &[(&str, &Metrics)], label: &str) -> String {
    let plots = [
        render_unit_plot(
            &format!("ROC curve for {label}"),
            ["1 − specificity", "Sensitivity", "Chance"],
            build_series(scores, |metrics| metrics.roc.clone()),
        ),
        render_calibration(scores, label),
        render_decision_curve(scores, label),
        render_unit_plot(
            &format!("Cumulative gain for {label}, by leaf"),
            ["Share of all cases", "Share of positive cases", "Chance"],
            // As in the leaf table, since the working rows chose the leaves.
            build_series(&scores[..scores.len().min(1)], list_gain_points),
        ),
    ];
    render_block("plots", &plots.concat())
}

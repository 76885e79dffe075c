//! The ROC, reliability and decision curves, with axes and scales.

use ratatui::{
    layout::{Alignment, Rect},
    style::Style,
    symbols::Marker,
    text::{Line, Span},
    widgets::{Axis, Chart, Dataset, GraphType, Widget},
};

use crate::{
    metrics::{Metrics, NetBenefit},
    tui::{
        Canvas,
        canvas::{slice_row, slice_rows},
    },
    util::text::format_percent,
};

/// Both axes start at 0.
struct Plot<'a> {
    x_title: &'a str,
    y_title: &'a str,
    x_max: f64,
    y_max: f64,
    format_y: fn(f64) -> String,
    curve: Vec<(f64, f64)>,
    /// Whether the points of `curve` are joined.
    is_continuous: bool,
    /// Drawn as dots, with its legend.
    reference: (Vec<(f64, f64)>, &'a str),
}

impl Plot<'_> {
    fn render(&self, canvas: &mut Canvas, area: Rect) {
        let (theme, height) = (canvas.theme, usize::from(area.height));
        let (reference_points, reference_name) = &self.reference;
        let legend = Span::styled(format!("• {reference_name}"), theme.warning);
        canvas.render_line(area, Line::from(legend).right_aligned());
        canvas.render_line(area, Span::styled(self.y_title, theme.base.bold()));
        let x_title = Line::from(Span::styled(self.x_title, theme.base.bold())).centered();
        canvas.render_line(slice_row(area, height.saturating_sub(1)), x_title);
        let build_axis = |max: f64, format: fn(f64) -> String| {
            let labels = [0.0, max / 2.0, max].map(format);
            Axis::default()
                .bounds([0.0, max])
                .labels(labels)
                .style(theme.muted)
        };
        let (marker, graph_type) = match (self.is_continuous, theme.ascii) {
            (true, false) => (Marker::Braille, GraphType::Line),
            (true, true) => (Marker::Custom('#'), GraphType::Line),
            (false, _) => (Marker::Custom('█'), GraphType::Scatter),
        };
        let datasets = vec![
            (Dataset::default().data(reference_points))
                .marker(Marker::Dot)
                .style(theme.warning),
            (Dataset::default().data(&self.curve))
                .marker(marker)
                .graph_type(graph_type)
                .style(theme.accent),
        ];
        let chart_area = slice_rows(area, 1, height.saturating_sub(2));
        Chart::new(datasets)
            .style(Style::new().bg(theme.base.bg.unwrap_or_default()))
            .x_axis(build_axis(self.x_max, format_percent).labels_alignment(Alignment::Right))
            .y_axis(build_axis(self.y_max, self.format_y).labels_alignment(Alignment::Right))
            .render(chart_area, canvas.buffer);
        // The chart draws its axes and dots without the theme's ASCII replacements.
        for position in chart_area.intersection(canvas.buffer.area).positions() {
            let cell = &mut canvas.buffer[position];
            cell.set_symbol(&theme.sanitize_text(cell.symbol()));
        }
    }
}

fn build_diagonal(max: f64) -> Vec<(f64, f64)> {
    let values = (0..=10).map(|step| max * f64::from(step) / 10.0);
    values.map(|value| (value, value)).collect()
}

/// The least of a few round bounds that is at least `value`.
fn round_up_bound(value: f64) -> f64 {
    let bounds = [0.002, 0.01, 0.02, 0.04, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8];
    bounds
        .into_iter()
        .find(|bound| *bound >= value)
        .unwrap_or(1.0)
}

pub fn render_roc(canvas: &mut Canvas, area: Rect, metrics: &Metrics) {
    let plot = Plot {
        x_title: "1 - specificity",
        y_title: "Sensitivity",
        x_max: 1.0,
        y_max: 1.0,
        format_y: format_percent,
        curve: metrics.roc.clone(),
        is_continuous: true,
        reference: (build_diagonal(1.0), "chance"),
    };
    plot.render(canvas, area);
}

pub fn render_reliability(canvas: &mut Canvas, area: Rect, metrics: &Metrics) {
    let bins = metrics.reliability.iter();
    let curve: Vec<_> = bins.map(|bin| (bin.predicted, bin.observed)).collect();
    let max = round_up_bound(curve.iter().fold(0.0, |max, (x, y)| x.max(*y).max(max)));
    let plot = Plot {
        x_title: "Predicted rate",
        y_title: "Observed rate",
        x_max: max,
        y_max: max,
        format_y: format_percent,
        curve,
        is_continuous: false,
        reference: (build_diagonal(max), "ideal"),
    };
    plot.render(canvas, area);
}

/// A negative net benefit is drawn on the axis, which is also the curve of treating no case.
pub fn render_decision_curve(canvas: &mut Canvas, area: Rect, metrics: &Metrics) {
    let points = || metrics.decision_curve.iter();
    let get_benefit = |point: &NetBenefit| point.model.max(point.treat_all);
    let last_useful = points().rfind(|point| get_benefit(point) > 0.0);
    let x_max = round_up_bound(last_useful.map_or(1.0, |point| point.threshold + 0.05));
    let visible_points = || points().filter(|point| point.threshold <= x_max);
    let treat_all = visible_points().map(|point| (point.threshold, point.treat_all));
    let plot = Plot {
        x_title: "Threshold probability",
        y_title: "Net benefit",
        x_max,
        y_max: round_up_bound(points().map(get_benefit).fold(0.0, f64::max)),
        format_y: |benefit| format!("{benefit:.3}"),
        curve: (visible_points().map(|point| (point.threshold, point.model.max(0.0)))).collect(),
        is_continuous: true,
        reference: (treat_all.collect(), "treat all"),
    };
    plot.render(canvas, area);
}

//! SVG plots with labelled, scaled axes.

use super::elements::{escape_text, render_text_element};
use crate::{export::markup::render_element, tree::RuleSet};

const PLOT_SIZE: f64 = 180.0;
const LEGEND_LINE_HEIGHT: usize = 13;

pub(super) struct Axis<'a> {
    pub label: &'a str,
    pub range: (f64, f64),
}

impl<'a> Axis<'a> {
    pub fn for_proportion(label: &'a str) -> Axis<'a> {
        let range = (0.0, 1.0);
        Axis { label, range }
    }

    /// Between 2 and 6 multiples of 1, 2 or 5 times a power of ten, each with its label.
    fn list_ticks(&self) -> Vec<(f64, String)> {
        let (low, high) = self.range;
        let min_step = (high - low) / 5.0;
        let magnitude = 10_f64.powf(min_step.log10().floor());
        let mut steps = [1.0, 2.0, 5.0].map(|factor| factor * magnitude).into_iter();
        let step = (steps.find(|step| *step >= min_step * 0.999)).unwrap_or(10.0 * magnitude);
        let precision = (-step.log10() - 1e-9).ceil().clamp(0.0, 6.0) as usize;
        let first_index = (low / step - 1e-9).ceil();
        // Adding the offset also turns -0 into 0.
        (0..=5)
            .map(|offset| (first_index + f64::from(offset)) * step)
            .filter(|value| *value <= high + step * 1e-6)
            .map(|value| (value, format!("{value:.precision$}")))
            .collect()
    }

    /// The position of `value` on an axis of this `length`.
    fn scale_value(&self, value: f64, length: f64) -> f64 {
        (value - self.range.0) / (self.range.1 - self.range.0) * length
    }
}

/// Styles differ in dashes or markers as well as colour, for a monochrome printer.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SeriesStyle {
    Primary,
    Secondary,
    Reference,
}

impl SeriesStyle {
    fn get_class(self) -> &'static str {
        match self {
            SeriesStyle::Primary => "series primary",
            SeriesStyle::Secondary => "series secondary",
            SeriesStyle::Reference => "series reference",
        }
    }
}

pub(super) struct Series {
    pub name: String,
    pub style: SeriesStyle,
    pub points: Vec<(f64, f64)>,
    /// If not empty, each point is drawn as a marker with this vertical interval, and not joined.
    pub intervals: Vec<(f64, f64)>,
}

impl Series {
    pub fn new(name: &str, style: SeriesStyle, points: Vec<(f64, f64)>) -> Series {
        Series {
            name: name.into(),
            style,
            points,
            intervals: vec![],
        }
    }
}

fn render_figure(svg_attributes: &[(&str, &str)], content: &str, caption: &str) -> String {
    let attributes = [&[("role", "img"), ("aria-label", caption)], svg_attributes].concat();
    let svg = render_element("svg", &attributes, content);
    render_element(
        "figure",
        &[],
        &(svg + &render_text_element("figcaption", caption)),
    )
}

/// The grid lines, tick labels and title of a horizontal axis below an area of this size.
fn render_x_axis(axis: &Axis, width: f64, height: f64) -> String {
    let ticks = axis.list_ticks().into_iter().map(|(value, label)| {
        let (x, y) = (axis.scale_value(value, width), height + 13.0);
        format!("<path class=\"grid\" d=\"M{x:.1} 0v{height}\"/><text x=\"{x:.1}\" y=\"{y}\">{label}</text>")
    });
    format!(
        "<g text-anchor=\"middle\">{}<text x=\"{}\" y=\"{}\">{}</text></g>",
        ticks.collect::<String>(),
        width / 2.0,
        height + 27.0,
        escape_text(axis.label)
    )
}

fn render_series(series: &Series, x_axis: &Axis, y_axis: &Axis) -> String {
    let scale_y = |y: f64| PLOT_SIZE - y_axis.scale_value(y, PLOT_SIZE);
    let points =
        (series.points.iter()).map(|&(x, y)| (x_axis.scale_value(x, PLOT_SIZE), scale_y(y)));
    let shapes: String = match series.intervals.is_empty() {
        true => {
            let coordinates: String = points.map(|(x, y)| format!("{x:.1},{y:.1} ")).collect();
            format!("<polyline points=\"{coordinates}\"/>")
        }
        false => (points.zip(&series.intervals))
            .map(|((x, y), &(low, high))| {
                let (low, high) = (scale_y(low), scale_y(high));
                format!("<path class=\"interval\" d=\"M{x:.1} {low:.1}V{high:.1}\"/><circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"2.6\"/>")
            })
            .collect(),
    };
    render_element("g", &[("class", series.style.get_class())], &shapes)
}

pub(super) fn render_plot(
    caption: &str,
    x_axis: &Axis,
    y_axis: &Axis,
    series: &[Series],
) -> String {
    let mut content = render_x_axis(x_axis, PLOT_SIZE, PLOT_SIZE);
    for (value, label) in y_axis.list_ticks() {
        let y = PLOT_SIZE - y_axis.scale_value(value, PLOT_SIZE);
        content += &format!(
            "<path class=\"grid\" d=\"M0 {y:.1}h{PLOT_SIZE}\"/><text x=\"-4\" y=\"{y:.1}\" dy=\"3\" text-anchor=\"end\">{label}</text>"
        );
    }
    let shapes = series
        .iter()
        .map(|series| render_series(series, x_axis, y_axis));
    // The nested element clips the series to the axes.
    content += &format!(
        "<text transform=\"rotate(-90)\" x=\"-{}\" y=\"-32\" text-anchor=\"middle\">{}</text>\
         <rect class=\"frame\" width=\"{PLOT_SIZE}\" height=\"{PLOT_SIZE}\"/>\
         <svg x=\"-3\" y=\"-3\" width=\"186\" height=\"186\" viewBox=\"-3 -3 186 186\">{}</svg>",
        PLOT_SIZE / 2.0,
        escape_text(y_axis.label),
        shapes.collect::<String>()
    );
    for (index, series) in series.iter().enumerate() {
        let y = PLOT_SIZE as usize + 40 + index * LEGEND_LINE_HEIGHT;
        let key = match series.intervals.is_empty() {
            true => format!("<path d=\"M0 {y}h20\"/>"),
            false => format!("<circle cx=\"10\" cy=\"{y}\" r=\"2.6\"/>"),
        };
        content += &render_element("g", &[("class", series.style.get_class())], &key);
        let name = escape_text(&series.name);
        content += &format!("<text x=\"26\" y=\"{y}\" dy=\"3\">{name}</text>");
    }
    let height = PLOT_SIZE as usize + 44 + series.len() * LEGEND_LINE_HEIGHT;
    render_figure(
        &[("viewBox", &format!("-44 -8 236 {height}"))],
        &content,
        caption,
    )
}

pub(super) fn render_rule_effects(rule_set: &RuleSet) -> String {
    const WIDTH: f64 = 400.0;
    let effects: Vec<f64> = (rule_set.rules.iter())
        .map(|rule| 100.0 * rule.effect[rule.select_display_class()])
        .collect();
    let limit = 1.1 * (effects.iter()).fold(1.0, |limit, effect| effect.abs().max(limit));
    let axis = Axis {
        label: "Effect on the chance, in percentage points",
        range: (-limit, limit),
    };
    let height = effects.len() as f64 * 14.0 + 4.0;
    let bars = effects.iter().zip(1..).map(|(effect, number)| {
        let [left, right] = [effect.min(0.0), effect.max(0.0)].map(|x| axis.scale_value(x, WIDTH));
        let y = number * 14;
        format!(
            "<rect class=\"bar\" x=\"{left:.1}\" y=\"{}\" width=\"{:.1}\" height=\"10\"/>\
             <text x=\"-6\" y=\"{y}\" dy=\"-2\" text-anchor=\"end\">r{number}</text>",
            y - 10,
            right - left
        )
    });
    let view_box = format!("-30 -2 440 {}", height + 34.0);
    render_figure(
        &[("viewBox", &view_box), ("width", "480")],
        &(render_x_axis(&axis, WIDTH, height) + &bars.collect::<String>()),
        "Each rule's effect",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_numbers_within_the_range() {
        for (range, expected) in [
            ((0.0, 1.0), "0.0 0.2 0.4 0.6 0.8 1.0"),
            ((-0.03, 0.33), "0.0 0.1 0.2 0.3"),
            ((-0.002, 0.022), "0.000 0.005 0.010 0.015 0.020"),
            ((-23.0, 23.0), "-20 -10 0 10 20"),
        ] {
            let ticks = Axis { label: "", range }.list_ticks();
            let labels: Vec<String> = ticks.into_iter().map(|(_, label)| label).collect();
            assert_eq!(labels.join(" "), expected);
        }
    }
}

//! A bar chart of AUC against a count, such as the number of rules or conditions.

use ratatui::{
    layout::Rect,
    style::Style,
    text::{Line, Span},
};

use crate::tui::{Canvas, Theme, text::get_column_glyph};

const Y_AXIS_WIDTH: usize = 6;
const LEGEND_WIDTH: usize = 11;

pub struct AucChart<'a> {
    /// One bar for each count, from 1.
    pub aucs: &'a [f64],
    pub selected_count: usize,
    /// A count to mark below the axis, with its label.
    pub marked_count: (usize, &'a str),
    /// A horizontal line, with its legend.
    pub reference: Option<(f64, &'a str)>,
    /// A second curve drawn as dots over the bars, with its legend.
    pub overlay: Option<(&'a [f64], &'a str)>,
}

/// The vertical scale, and the width of each count's column.
struct ChartScale {
    y_min: f64,
    y_max: f64,
    height: usize,
    column_width: usize,
}

impl ChartScale {
    fn normalize_auc(&self, auc: f64) -> f64 {
        (auc - self.y_min) / (self.y_max - self.y_min)
    }

    /// The AUC to print at `row`, for the top, middle and bottom rows.
    fn find_tick(&self, row: usize) -> Option<f64> {
        let middle_fraction = 1.0 - (row as f64 + 0.5) / self.height as f64;
        match row {
            0 => Some(self.y_max),
            _ if row + 1 == self.height => Some(self.y_min),
            _ if row == self.height / 2 && self.height >= 5 => {
                Some(self.y_min + middle_fraction * (self.y_max - self.y_min))
            }
            _ => None,
        }
    }

    fn find_row(&self, auc: f64) -> usize {
        self.height
            - ((self.normalize_auc(auc) * self.height as f64).ceil() as usize).clamp(1, self.height)
    }
}

impl AucChart<'_> {
    pub fn render(&self, canvas: &mut Canvas, area: Rect, theme: &Theme) {
        let iter_aucs = || {
            let overlay = self.overlay.iter().flat_map(|(aucs, _)| *aucs);
            self.aucs
                .iter()
                .chain(overlay)
                .copied()
                .chain(self.reference.map(|(auc, _)| auc))
        };
        let (min_auc, y_max) = (
            iter_aucs().fold(1.0, f64::min),
            iter_aucs().fold(0.0, f64::max),
        );
        let plot_width = usize::from(area.width).saturating_sub(Y_AXIS_WIDTH + LEGEND_WIDTH);
        let scale = ChartScale {
            y_min: min_auc - ((y_max - min_auc) / 5.0).max(0.01),
            y_max,
            height: usize::from(area.height).saturating_sub(2).max(1),
            column_width: (plot_width / self.aucs.len().max(1)).clamp(1, 6),
        };
        let (count, label) = self.marked_count;
        let indent =
            Y_AXIS_WIDTH + scale.column_width * count.saturating_sub(1).min(self.aucs.len());
        let mut lines: Vec<Line> = (0..scale.height)
            .map(|row| self.build_plot_line(row, &scale, theme))
            .collect();
        lines.extend([
            self.build_axis(scale.column_width, theme),
            Line::raw(" ".repeat(indent) + label),
        ]);
        canvas.render_lines(area, lines);
    }

    fn get_bar_style(&self, count: usize, theme: &Theme) -> Style {
        if count == self.selected_count {
            theme.accent
        } else {
            theme.muted
        }
    }

    fn build_plot_line(&self, row: usize, scale: &ChartScale, theme: &Theme) -> Line<'static> {
        let axis_text = match scale.find_tick(row) {
            Some(auc) => format!("{auc:.3}┤"),
            None => "│".into(),
        };
        let mut spans = vec![Span::styled(
            format!("{axis_text:>Y_AXIS_WIDTH$}"),
            theme.muted,
        )];
        let reference = self
            .reference
            .filter(|(auc, _)| scale.find_row(*auc) == row);
        let build_background = |width| {
            Span::styled(
                if reference.is_some() { "┄" } else { " " }.repeat(width),
                theme.warning,
            )
        };
        let bar_width = scale.column_width.saturating_sub(1).max(1);
        for (index, auc) in self.aucs.iter().enumerate() {
            let overlay_auc = self.overlay.and_then(|(aucs, _)| aucs.get(index));
            let has_dot = overlay_auc.is_some_and(|auc| scale.find_row(*auc) == row);
            let dot_width = usize::from(has_dot);
            spans.extend(has_dot.then(|| Span::styled("●", theme.warning)));
            spans.push(
                match get_column_glyph(
                    scale.normalize_auc(*auc),
                    scale.height - 1 - row,
                    scale.height,
                ) {
                    ' ' => build_background(bar_width - dot_width),
                    glyph => Span::styled(
                        glyph.to_string().repeat(bar_width - dot_width),
                        self.get_bar_style(index + 1, theme),
                    ),
                },
            );
            spans.push(build_background(scale.column_width - bar_width));
        }
        let overlay = self.overlay.filter(|_| row == 0);
        let legends = [
            reference.map(|(_, label)| format!("┄ {label}")),
            overlay.map(|(_, label)| format!("● {label}")),
        ];
        spans.extend(
            legends
                .into_iter()
                .flatten()
                .map(|legend| Span::styled(legend, theme.warning)),
        );
        Line::from(spans)
    }

    fn build_axis(&self, column_width: usize, theme: &Theme) -> Line<'static> {
        // Narrow columns have a label at 1 and at each multiple of 5.
        let counts: Vec<usize> = (1..=self.aucs.len())
            .filter(|count| column_width > 2 || *count == 1 || count % 5 == 0)
            .collect();
        let labels = counts.iter().enumerate().map(|(index, &count)| {
            let width = counts
                .get(index + 1)
                .map_or(0, |next| (next - count) * column_width);
            Span::styled(format!("{count:<width$}"), self.get_bar_style(count, theme))
        });
        [Span::raw(" ".repeat(Y_AXIS_WIDTH))]
            .into_iter()
            .chain(labels)
            .collect()
    }
}

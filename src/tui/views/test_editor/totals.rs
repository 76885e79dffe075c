//! The table of a checklist's totals: the probability and size at each, with the cut marked.

use ratatui::text::{Line, Span};

use crate::{
    task::ClassId,
    tree::NodeEstimate,
    tui::{ViewContext, panes::format_node_size},
};

const HEADING_WIDTH: usize = 10;
const CELL_WIDTH: usize = 6;

/// `estimates` is indexed by total. If not all totals fit `width`, those around the cut are shown,
/// with an ellipsis.
pub fn format_totals(
    cx: ViewContext,
    estimates: &[NodeEstimate],
    at_least: u32,
    class: ClassId,
    width: usize,
) -> Vec<Line<'static>> {
    let (theme, at_least) = (cx.theme, at_least as usize);
    let cell_count = (width.saturating_sub(HEADING_WIDTH + 2) / CELL_WIDTH).min(estimates.len());
    let first_total = at_least
        .saturating_sub(cell_count / 2)
        .min(estimates.len() - cell_count);
    let format_row = |heading: &str, format_cell: &dyn Fn(usize, &NodeEstimate) -> String| {
        let mut spans = vec![Span::styled(
            theme.fit_to_width(heading, HEADING_WIDTH),
            theme.muted,
        )];
        for (total, estimate) in estimates
            .iter()
            .enumerate()
            .skip(first_total)
            .take(cell_count)
        {
            spans.extend((total == at_least).then(|| Span::styled(" │", theme.accent)));
            spans.push(Span::raw(format!(
                "{:>CELL_WIDTH$}",
                format_cell(total, estimate)
            )));
        }
        Line::from(spans)
    };
    let format_total = |total: usize| match total {
        _ if total == first_total && total > 0 => format!("… {total}"),
        _ if total + 1 == first_total + cell_count && total + 1 < estimates.len() => {
            format!("{total} …")
        }
        _ => total.to_string(),
    };
    vec![
        format_row("total", &|total, _| format_total(total)),
        format_row(
            &cx.get_state().get_task().classes[class].label,
            &|_, estimate| match estimate.share > 0.0 {
                true => estimate.format_probability(estimate.probs[class]),
                false => "·".into(),
            },
        ),
        format_row("size", &|_, estimate| format_node_size(estimate)),
    ]
}

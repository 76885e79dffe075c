//! A node's ranked candidate splits, with details of the highlighted one.

use ratatui::{layout::Rect, text::Span};

use super::{TreeViewModel, build_histogram, format_node_size, select_display_class};
use crate::{
    learn,
    tree::{Candidate, ChecklistItem, Predicate, Side},
    tui::{Canvas, ClickTarget, canvas::slice_rows, label_layout::LabelLayout},
};

/// The line limit for the label of a candidate that is not highlighted.
const MAX_LABEL_LINES: usize = 3;

pub fn render_candidates(
    canvas: &mut Canvas,
    area: Rect,
    view_model: &TreeViewModel,
    cursor: Option<usize>,
) {
    let (theme, state, id) = (canvas.theme, view_model.state, view_model.selected);
    let node = &state[id];
    let candidates = &node.candidates;
    if candidates.is_empty() || area.height < 2 {
        return;
    }
    let width = usize::from(area.width);
    let gain_bar_width = if width < 46 { 4 } else { (width / 8).min(12) };
    let gain_text_width = if width >= 60 { 6 } else { 0 };
    let label_width = width
        .saturating_sub(13 + gain_bar_width + gain_text_width)
        .min(60);
    let class = select_display_class(&state.compute_probs(id));
    let heading = theme.fit_to_width(
        &format!("Splits, for {}", view_model.get_class_label(class)),
        label_width,
    );
    canvas.render_line(
        area,
        Span::styled(format!("{heading}   yes    no gain"), theme.muted),
    );
    let max_gain = candidates
        .iter()
        .map(|c| c.gain)
        .fold(f64::MIN_POSITIVE, f64::max);
    let chosen_index = candidates
        .iter()
        .position(|c| node.get_test() == Some(&c.split.test));
    let reserved_rows = if cursor.is_some() { 4 } else { 0 };
    let list_height = usize::from(area.height)
        .saturating_sub(1 + reserved_rows)
        .max(3);
    let list_area = slice_rows(area, 1, list_height);
    let unused_area = canvas.render_multiline_list(
        list_area,
        candidates.len(),
        cursor.or(chosen_index).unwrap_or(0),
        cursor.is_some(),
        |index| {
            let candidate = &candidates[index];
            let label = state.build_branch_label(id, &candidate.split.test, Side::Yes);
            let layout = LabelLayout {
                width,
                last_line_width: label_width,
                max_lines: if cursor == Some(index) {
                    list_height
                } else {
                    MAX_LABEL_LINES
                },
            };
            if let Some(veto) = state
                .find_veto(id, &candidate.split.test)
                .filter(|_| chosen_index != Some(index))
            {
                let reason = if veto.reason.is_empty() {
                    String::new()
                } else {
                    format!(": {}", veto.reason)
                };
                let mark = Span::styled(format!(" vetoed{reason}"), theme.bad);
                let lines =
                    theme.build_label_lines(&label, layout, theme.muted.crossed_out(), [mark]);
                return (lines, ClickTarget::Item(index));
            }
            let [no, yes] = candidate
                .branches
                .each_ref()
                .map(|branch| branch.format_probability(branch.probs[class]));
            let [filled, _] = theme.build_bar(
                candidate.gain / max_gain,
                gain_bar_width,
                theme.accent.not_bold(),
            );
            let mut spans = vec![
                Span::raw(format!("{yes:>6}{no:>6} ")),
                Span::styled(
                    theme.fit_to_width(&filled.content, gain_bar_width),
                    filled.style,
                ),
            ];
            spans.extend(
                (gain_text_width > 0)
                    .then(|| Span::styled(format!("{:>6.3}", candidate.gain), theme.muted)),
            );
            let style = if chosen_index == Some(index) {
                theme.accent
            } else {
                theme.base
            };
            let lines = theme.build_label_lines(&label, layout, style, spans);
            (lines, ClickTarget::Item(index))
        },
    );
    let used_rows = usize::from(list_area.height - unused_area.height);
    let details_area = slice_rows(area, 2 + used_rows, usize::MAX);
    render_candidate_details(
        canvas,
        details_area,
        view_model,
        &candidates[cursor.or(chosen_index).unwrap_or(0)],
        cursor.is_some(),
    );
}

fn render_candidate_details(
    canvas: &mut Canvas,
    area: Rect,
    view_model: &TreeViewModel,
    candidate: &Candidate,
    with_reason: bool,
) {
    let (theme, test) = (canvas.theme, &candidate.split.test);
    let [no, yes] = candidate.branches.each_ref().map(format_node_size);
    let mut area = area;
    if with_reason {
        let details = match test.get_checklist() {
            Some((items, _)) => format!(
                "Points: {}.",
                ChecklistItem::format_list(items, view_model.state.get_task())
            ),
            None => candidate.split.reason.clone(),
        };
        let text = format!("{yes} go to yes, {no} to no. {details}");
        area = canvas.render_paragraph(area, &text, theme.muted);
    }
    let learner = view_model
        .controller
        .and_then(|controller| controller.get_learner().ok());
    if area.height >= 3
        && let Predicate::Threshold { threshold } = test.predicate
        && let Some(sorted_values) = learner.and_then(|l| {
            learn::sample_numeric_values(l, view_model.state, view_model.selected, &test.feature)
        })
    {
        let height = usize::from(area.height - 1).min(4);
        let lines = build_histogram(
            theme,
            &sorted_values,
            threshold,
            test.get_unit(view_model.state.get_task()),
            usize::from(area.width).min(64),
            height,
        );
        canvas.render_lines(area, lines);
    }
}

//! The details pane for the selected node: its size, class probabilities, status and candidate
//! splits.

use ratatui::{
    layout::Rect,
    style::Style,
    text::{Line, Span},
};
use unicode_width::UnicodeWidthStr;

use super::{TreeViewModel, candidates, select_display_class};
use crate::{
    learn::labels_contradict_prior,
    metrics::{ConfidenceInterval, WeightSum},
    questions::describe_stale_cutoff,
    task::Feature,
    tree::{AnswerClassifier, Author, BaseRateSource, NodeId, NodeKind, Side, StopReason},
    tui::{Canvas, Theme, canvas::slice_rows, text::format_local_time},
    util::text::{format_count, format_percent},
};

/// `candidate_index` is the highlighted candidate, and is `Some` while this pane has focus.
pub fn render_node_details(
    canvas: &mut Canvas,
    area: Rect,
    view_model: &TreeViewModel,
    candidate_index: Option<usize>,
) {
    let (theme, id) = (canvas.theme, view_model.selected);
    let title = format!("Node {id}: {}", view_model.state.format_node_label(id));
    let inner = canvas.render_pane(area, &title, candidate_index.is_some());
    let width = usize::from(inner.width);
    let mut lines = format_node_stats(theme, view_model, width);
    let is_tall = inner.height > 20;
    lines.extend(is_tall.then(Line::default));
    for (text, style) in collect_node_notes(theme, view_model) {
        lines.extend(theme.wrap_text(&text, width, style));
    }
    // A focused candidate list keeps its rows, and the text above it is truncated.
    let reserved_rows = match candidate_index {
        Some(_) => view_model.state[id].candidates.len() + 9,
        None => 0,
    };
    if candidate_index.is_none() && lines.len() > inner.height.into() {
        canvas.render_caption(area, "+ enlarges");
    }
    let max_line_count = usize::from(inner.height).saturating_sub(reserved_rows);
    lines.truncate(max_line_count.max(2));
    let remaining_area = canvas.render_lines(inner, lines);
    candidates::render_candidates(
        canvas,
        slice_rows(remaining_area, 1, usize::MAX),
        view_model,
        candidate_index,
    );
}

fn format_node_stats(
    theme: &Theme,
    view_model: &TreeViewModel,
    width: usize,
) -> Vec<Line<'static>> {
    let (state, id) = (view_model.state, view_model.selected);
    let node = &state[id];
    let estimate = &node.estimate;
    let size_text = match estimate.rows {
        Some(rows) => format!(
            "{}{}, {} of {}",
            state.get_count_marker(id),
            format_count(rows, "row"),
            format_percent(estimate.share),
            state.get_task().pluralize_case()
        ),
        None => format!(
            "About {} of {}, a guess made without data",
            format_percent(estimate.share),
            state.get_task().pluralize_case()
        ),
    };
    let mut lines = theme.wrap_text(&size_text, width, theme.muted);
    let probs = state.compute_probs(id);
    let mut classes: Vec<usize> = (0..if probs.len() == 2 { 1 } else { probs.len() }).collect();
    classes.sort_by(|a, b| probs[*b].total_cmp(&probs[*a]));
    classes.truncate(4);
    let name_width = classes
        .iter()
        .map(|class| view_model.get_class_label(*class).width())
        .max()
        .unwrap_or(0)
        .min(width * 2 / 5);
    for class in classes {
        let probability_text = match node.probs_override {
            Some(_) => format!("{}, set by hand", format_percent(probs[class])),
            None => estimate.describe_probability(probs[class]),
        };
        let text_width = if estimate.count_labels() == 0 || node.probs_override.is_some() {
            22
        } else {
            6
        };
        let bar_width = width.saturating_sub(name_width + text_width).min(20);
        let mut spans = vec![Span::styled(
            theme.fit_to_width(view_model.get_class_label(class), name_width) + " ",
            theme.get_class_style(class).bold(),
        )];
        spans.extend(theme.build_bar(probs[class], bar_width, theme.get_class_style(class)));
        spans.push(Span::raw(format!(" {probability_text}")));
        lines.push(Line::from(spans));
    }
    let class = select_display_class(&probs);
    let model = estimate
        .prior_probs
        .as_ref()
        .map(|model| format!("Model {}", format_percent(model[class])));
    let (class_count, labelled_count) = (estimate.counts[class], estimate.count_labels());
    let weights = estimate.list_label_weights();
    let total_weight = WeightSum::from_count(weights.iter().sum());
    let observed = ConfidenceInterval::from_rate(weights[class], total_weight).map(|rate| {
        let prefix = if estimate.label_weights.is_empty() {
            ""
        } else {
            "weighted "
        };
        format!(
            "Labels {}{class_count} of {labelled_count}, {prefix}{}",
            state.get_count_marker(id),
            rate.format_percentages()
        )
    });
    if observed.is_some() || node.probs_override.is_some() {
        let sources: Vec<String> = model.into_iter().chain(observed).collect();
        let class_prefix = if probs.len() > 2 {
            format!("{}: ", view_model.get_class_label(class))
        } else {
            String::new()
        };
        lines.extend(theme.wrap_text(&(class_prefix + &sources.join(". ")), width, theme.muted));
    }
    lines
}

fn collect_node_notes(theme: &Theme, view_model: &TreeViewModel) -> Vec<(String, Style)> {
    let (state, id) = (view_model.state, view_model.selected);
    let (node, task) = (&state[id], state.get_task());
    let mut notes = vec![];
    let mut add_note = |text: String, style| notes.push((text, style));
    if labels_contradict_prior(&node.estimate) {
        add_note(
            "! The labels contradict the model here.".into(),
            theme.warning,
        );
    }
    match &node.kind {
        NodeKind::Open { .. } if view_model.is_working_on(id) => {
            add_note("Weighing splits…".into(), theme.accent)
        }
        NodeKind::Open { .. } => add_note("Still to grow.".into(), theme.muted),
        NodeKind::Failed { cause, .. } => {
            add_note(format!("Failed: {cause}. g tries again."), theme.bad)
        }
        NodeKind::Leaf(StopReason::Waiting) => add_note(
            "Your choice: Enter picks a split, x leaves a leaf.".into(),
            theme.warning,
        ),
        NodeKind::Leaf(reason) => {
            let class = view_model.decisions[&id];
            let override_suffix = if node.decision_override.is_some() {
                ", set by hand"
            } else {
                ""
            };
            add_note(
                format!(
                    "Decision: {}{override_suffix}.",
                    view_model.get_class_label(class)
                ),
                theme.get_class_style(class).bold(),
            );
            add_note(
                format!("A leaf, as {}.", reason.get_description()),
                theme.muted,
            );
        }
        NodeKind::Split(split) => {
            let test = &split.test;
            add_note(
                format!(
                    "Splits on {}",
                    state.format_known_values(id, test, Side::Yes)
                ),
                theme.base.bold(),
            );
            let missing = if test.missing == Side::Yes {
                "yes"
            } else {
                "no"
            };

            let features = task
                .features
                .iter()
                .filter(|feature| test.reads_feature(&feature.name));
            // A name such as q11 says nothing without its label.
            if let Some(feature) = task
                .get_feature(&test.feature)
                .filter(|feature| !feature.description.is_empty())
            {
                add_note(
                    format!("{}: {}", feature.name, feature.description),
                    theme.muted,
                );
            }
            for definition in features.filter_map(Feature::format_definition) {
                add_note(definition, theme.base);
            }
            for item in test
                .get_checklist()
                .into_iter()
                .flat_map(|(items, _)| items)
            {
                add_note(item.format_line(task), theme.base);
            }
            if let Some(claim) = state.describe_cut_off_claim(test) {
                add_note(claim, theme.base);
            }
            let missing_text = match test.can_be_unknown() {
                true => format!(" Unknown counts as {missing}."),
                false => String::new(),
            };
            if let Some(explanation) = state.find_explanation(id) {
                add_note(explanation.format_quote(), theme.base.italic());
            }
            // A reason that names the labels makes "by the data" redundant.
            let origin = match &split.by {
                Author::Data if !split.reason.is_empty() => split.reason.clone(),
                author => format!("By {author}. {}", split.reason).trim_end().into(),
            };
            add_note(origin + &missing_text, theme.muted);
            if let Some(sample_note) = test
                .get_answer_classifier()
                .and_then(AnswerClassifier::describe_sample)
            {
                add_note(sample_note, theme.muted);
            }
            if let Some(stale_warning) = view_model
                .controller
                .and_then(|controller| describe_stale_cutoff(test, controller.get_model()?))
            {
                add_note(format!("! Note that {stale_warning}."), theme.warning);
            }
        }
    }
    if !node.note.is_empty() {
        add_note(format!("Note: {}", node.note), theme.base);
    }
    for thread in state.iter_open_threads().filter(|thread| thread.node == id) {
        let first = &thread.comments[0];
        add_note(
            format!("# {} comments: {}", first.by, first.text),
            theme.warning,
        );
    }
    if !node.steer.is_empty() {
        add_note(format!("Steered: {}", node.steer), theme.base);
    }
    if state.is_locked(id) {
        add_note("⊘ Locked: no job changes it.".into(), theme.warning);
    }
    for approval in node.list_approvals() {
        add_note(
            format!(
                "✓ Approved by {}, {}",
                approval.by,
                format_local_time(approval.at)
            ),
            theme.good,
        );
    }
    if id == NodeId::ROOT {
        let source = state.get_base_rate_source();
        let description = source.get_description();
        if source.is_unchecked() {
            add_note(
                format!("{description}; e sets the base rate."),
                theme.warning,
            );
        } else if source == BaseRateSource::Task {
            add_note(format!("{description}."), theme.muted);
        }
    }
    if id != NodeId::ROOT {
        add_note(
            format!("These are {}.", state.format_node_rule(id)),
            theme.muted,
        );
    }
    notes
}

//! The header, and the activity and score panes below the tree.

use ratatui::{
    layout::Rect,
    text::{Line, Span},
};

use crate::{
    controller::{
        Controller, CrossValidationStatus, DataStatus, JobProgress, PendingConfirmation,
        find_current_holdout_evaluation,
    },
    llm::LlmClient,
    metrics::Answerer,
    metrics::{CrossValidation, MIN_LABELS_TO_SCORE, Metrics},
    tree::NodeId,
    tui::{Canvas, ViewContext, text::get_spinner_frame},
    util::text::format_count,
};

pub fn render_header(canvas: &mut Canvas, area: Rect, cx: ViewContext) {
    let (theme, controller, state) = (cx.theme, cx.get_controller(), cx.get_state());
    let usage = controller.get_session().get_journal().usage;
    let is_wide = area.width >= 110;
    let model = controller
        .get_model()
        .map_or("no model", |model| model.get_name());
    let mut usage_text = format!(
        "{}  {}",
        theme.fit_to_width(model, 24).trim_end(),
        format_count(usage.requests, "call")
    );
    if is_wide && usage.requests > 0 {
        usage_text += &format!(
            ", {} tokens",
            usage.input_tokens.saturating_add(usage.output_tokens)
        );
    }
    let compute_cost = |model: &LlmClient| {
        model.compute_cost(
            *controller
                .get_session()
                .get_journal()
                .usage_by_model
                .get(model.get_name())?,
        )
    };
    if let Some(cost) = controller.get_model().and_then(compute_cost) {
        usage_text += &format!(", cost {cost:.3}");
    }
    let (status_label, style) = match (
        state.get_tree_approval(),
        controller.get_pending_confirmation(),
    ) {
        _ if !controller.get_session().is_writable() => ("REVIEW ONLY", theme.warning),
        (_, Some(_)) => ("PAUSED", theme.warning),
        (Some(_), _) => ("APPROVED", theme.good),
        _ if controller.is_step_mode() => ("STEP MODE", theme.warning),
        _ => ("DRAFT", theme.warning),
    };
    let right_line = Line::from(vec![
        Span::styled(usage_text + "  ", theme.muted),
        Span::styled(format!(" {status_label} "), style.bold().reversed()),
    ]);
    let file = state
        .get_sources()
        .first()
        .and_then(|source| source.path.file_name());
    let name = file.map_or(state.get_task().target.as_str().into(), |name| {
        name.to_string_lossy()
    });
    let data_summary = match (controller.get_data_status(), controller.get_dataset()) {
        (_, Ok(dataset)) => format!(
            "{} working, {} held out",
            dataset.working_rows.len(),
            dataset.held_out.len()
        ),
        (DataStatus::Loading, _) => "reading…".into(),
        (DataStatus::Unavailable { .. }, _) => "DATA NOT FOUND".into(),
        (DataStatus::Ready, _) => "no data".into(),
    };
    let available_width = usize::from(area.width).saturating_sub(right_line.width() + 12);
    let title = theme.fit_to_width(&format!("{name}  {data_summary}"), available_width);
    canvas.render_line(
        area,
        vec![Span::styled(" espalier  ", theme.accent), Span::raw(title)],
    );
    canvas.render_line(area, right_line.right_aligned());
}

pub fn render_activity(canvas: &mut Canvas, area: Rect, cx: ViewContext) {
    let (theme, controller) = (cx.theme, cx.get_controller());
    let inner = canvas.render_pane(area, "Activity", false);
    let width = usize::from(inner.width);
    let status_line = match (
        controller.get_pending_confirmation(),
        controller.get_progress(),
    ) {
        (Some(confirmation), _) => Some(Line::styled(
            match confirmation {
                PendingConfirmation::Paused => "Paused. Space resumes.",
                PendingConfirmation::DownloadEncoder { .. } => "Needs the encoder. Space asks.",
                PendingConfirmation::Download { .. } => "Needs the model. Space asks.",
                PendingConfirmation::SendRows { .. } => "Needs your consent. Space asks.",
                PendingConfirmation::ExtendBudget => "Budget spent. Space allows more.",
            },
            theme.warning,
        )),
        (_, Some(progress)) => Some(format_progress_line(cx, progress, width)),
        _ if let Some(node) = controller.get_explaining_node() => Some(Line::styled(
            theme.fit_to_width(&format!("writing the reason for node {node}…"), width),
            theme.muted,
        )),
        _ if controller
            .get_proposal()
            .is_some_and(|proposal| proposal.is_unsolicited) =>
        {
            Some(Line::styled("Better question: Q shows it.", theme.good))
        }
        _ => controller.is_busy().then(|| {
            Line::styled(
                format!("{} working", get_spinner_frame(cx.tick_count)),
                theme.accent,
            )
        }),
    };
    let available_rows =
        usize::from(inner.height).saturating_sub(usize::from(status_line.is_some()));
    let recent_lines = controller.get_activity_log().iter().skip(
        controller
            .get_activity_log()
            .len()
            .saturating_sub(available_rows),
    );
    let mut lines: Vec<Line> = recent_lines
        .map(|line| Line::styled(theme.fit_to_width(line, width), theme.muted))
        .collect();
    lines.extend(status_line);
    if lines.is_empty() {
        lines = theme.wrap_text(
            &format!("This tree decides {}.", cx.get_state().get_task().goal),
            width,
            theme.muted,
        );
    }
    canvas.render_lines(inner, lines);
}

fn format_progress_line(cx: ViewContext, progress: &JobProgress, width: usize) -> Line<'static> {
    let (theme, count, bar_width) = (cx.theme, progress.format_count(), width / 5);
    let description = theme.fit_to_width(
        &progress.description.to_string(),
        width.saturating_sub(bar_width + count.len() + 4),
    );
    let mut spans = vec![
        Span::styled(
            format!("{} ", get_spinner_frame(cx.tick_count)),
            theme.accent,
        ),
        Span::raw(description + " "),
    ];
    spans.extend(theme.build_bar(
        progress.completed as f64 / progress.total as f64,
        bar_width,
        theme.accent,
    ));
    spans.push(Span::styled(format!(" {count}"), theme.muted));
    Line::from(spans)
}

/// The fit to the working rows is shown only as the change that an edit made.
pub fn render_score(canvas: &mut Canvas, area: Rect, controller: &Controller) {
    let (theme, state) = (canvas.theme, controller.get_state());
    let title = match state.get_active_rule_set() {
        Some(_) => "Cross-validated, rules (B)",
        None => "Cross-validated score",
    };
    let inner = canvas.render_pane(area, title, false);
    let labelled_count = state[NodeId::ROOT].estimate.count_labels();
    if u64::from(labelled_count) < MIN_LABELS_TO_SCORE {
        let hint = if state.get_sources().is_empty() {
            ""
        } else {
            " i labels cases."
        };
        let text = match labelled_count {
            0 => format!("No labels yet, so no score.{hint}"),
            _ => format!("Too few labels ({labelled_count}) for a score.{hint}"),
        };
        canvas.render_paragraph(inner, &text, theme.muted);
        return;
    }
    let mut lines = vec![match controller.get_cross_validation() {
        CrossValidationStatus::NotRequested => Line::styled("Press m to compute it.", theme.muted),
        CrossValidationStatus::Pending => Line::styled("Computing…", theme.muted),
        CrossValidationStatus::Ready(CrossValidation {
            metrics: Metrics { auc: Some(auc), .. },
            ..
        }) => Line::styled(format!("AUC {auc}"), theme.base.bold()),
        _ => Line::styled("None; m says why.", theme.muted),
    }];
    let holdout_evaluation = find_current_holdout_evaluation(controller.get_session());
    let holdout_auc = holdout_evaluation.and_then(|evaluation| evaluation.metrics.auc);
    let heading = match holdout_evaluation.and_then(|evaluation| evaluation.metrics.answered_by) {
        Some(Answerer::Classifier) => "Held out, fast route",
        _ => "Held out",
    };
    lines.extend(holdout_auc.map(|auc| Line::styled(format!("{heading}: AUC {auc}"), theme.muted)));
    lines.extend(controller.get_last_auc_change().map(|change| {
        let arrow = if change > 0.0 { '▲' } else { '▼' };
        let text = format!("Last edit: training fit {arrow}{:.3}", change.abs());
        Line::styled(text, theme.muted)
    }));
    if matches!(
        controller.get_cross_validation(),
        CrossValidationStatus::Ready(_)
    ) {
        lines.push(Line::styled("Hand edits are not covered.", theme.muted));
    }
    canvas.render_lines(inner, lines);
}

//! The refinement screen: each attempted test, its critique, and example rows from each side.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::{
    layout::{
        Constraint::{Fill, Length},
        Layout, Rect,
    },
    text::{Line, Span},
};

use super::question::{build_question_dialog, build_refine_effect};
use crate::{
    controller::{Command, RefinementRequest, TreeEdit},
    learn::{SplitAttempt, format_test_summary, is_same_test},
    task::{FeatureKind, FeatureRole},
    tree::{GrowthOptions, Side, VetoTarget},
    tui::{
        Action, Canvas, ClickTarget, Effect, EffectsResult, KeyHint, View, ViewContext,
        canvas::{slice_row, slice_rows},
        text::get_spinner_frame,
        view::move_cursor,
        widgets::InputDialog,
    },
    util::text::truncate_with_ellipsis,
};

#[derive(Default)]
pub struct RefinementView {
    cursor: usize,
    /// Until the user moves the cursor, it follows the newest attempt.
    cursor_moved: bool,
}

fn get_attempts(cx: ViewContext) -> Vec<SplitAttempt> {
    cx.get_controller()
        .get_refinement()
        .map_or(vec![], |(_, search_progress)| {
            search_progress.get_attempts()
        })
}

impl RefinementView {
    /// Opens the view, and starts refining the selected node unless a refinement is already
    /// running.
    pub fn open(options: GrowthOptions, cx: ViewContext) -> EffectsResult {
        let start_effect = (!cx.get_controller().is_refining())
            .then(|| build_refine_effect(cx.selected_node, options, None));
        Ok(start_effect
            .into_iter()
            .chain([Effect::push_view(RefinementView::default())])
            .collect())
    }

    fn get_cursor_index(&self, attempt_count: usize) -> usize {
        let last_index = attempt_count.saturating_sub(1);
        if self.cursor_moved {
            self.cursor.min(last_index)
        } else {
            last_index
        }
    }
}

fn build_attempt_veto_dialog(
    attempt: &SplitAttempt,
    request: &RefinementRequest,
    cx: ViewContext,
) -> InputDialog {
    let (node, test, request) = (attempt.node, attempt.split.test.clone(), request.clone());
    let question = format!(
        "Why rule out \"{}\"? Enter alone gives no reason.",
        format_test_summary(&test, cx.get_state().get_task())
    );
    InputDialog::new("Veto", question, move |reason, _, _| {
        let veto = TreeEdit::Veto {
            node,
            target: VetoTarget::Test(test.clone()),
            reason: reason.into(),
        };
        // Restart the search without the vetoed test. Earlier answers come from the cache.
        Ok(vec![
            Effect::apply_edit(veto),
            Effect::CloseView,
            build_refine_effect(request.node, request.options.clone(), None),
        ])
    })
}

impl View for RefinementView {
    fn handle_key(&mut self, key: KeyEvent, cx: ViewContext) -> Vec<Effect> {
        let (attempts, Some((request, _))) =
            (get_attempts(cx), cx.get_controller().get_refinement())
        else {
            return vec![];
        };
        self.cursor = self.get_cursor_index(attempts.len());
        let open_question_dialog = |node, current_test| {
            vec![
                build_question_dialog(node, current_test, cx)
                    .map_or_else(Effect::ShowError, Effect::push_view),
            ]
        };
        match (key.code, attempts.get(self.cursor)) {
            (KeyCode::Char(' '), _) => vec![Effect::DispatchAction(Action::Pause)],
            (KeyCode::Char('s'), _) => vec![Effect::RunCommand(Command::StopRefining)],
            (KeyCode::Char('n'), attempt) => {
                open_question_dialog(attempt.map_or(request.node, |attempt| attempt.node), None)
            }
            (KeyCode::Char('e'), Some(attempt)) => {
                open_question_dialog(attempt.node, Some(&attempt.split.test))
            }
            (KeyCode::Char('v'), Some(attempt)) => vec![Effect::push_view(
                build_attempt_veto_dialog(attempt, request, cx),
            )],
            (KeyCode::Enter, Some(attempt)) => vec![build_refine_effect(
                attempt.node,
                request.options.clone(),
                Some(attempt.split.clone()),
            )],
            (code, _) => {
                self.cursor_moved |= move_cursor(&mut self.cursor, attempts.len(), code);
                vec![]
            }
        }
    }

    fn render(&self, canvas: &mut Canvas, area: Rect, cx: ViewContext) {
        let (theme, controller, attempts) = (cx.theme, cx.get_controller(), get_attempts(cx));
        let cursor = self.get_cursor_index(attempts.len());
        let height = (attempts.len() as u16)
            .saturating_add(4)
            .clamp(7, (area.height * 2 / 5).max(7));
        let [list_area, critique_area, examples_area] =
            area.layout(&Layout::vertical([Length(height), Length(6), Fill(1)]));
        let subtree_root = controller
            .get_refinement()
            .map_or(cx.selected_node, |(request, _)| request.node);
        let inner = canvas.render_pane(
            list_area,
            &format!(
                "Refining node {subtree_root}: {}",
                cx.get_state().format_node_label(subtree_root)
            ),
            true,
        );
        let status = match (
            controller.get_pending_confirmation(),
            controller.get_progress(),
        ) {
            (Some(_), _) => "waiting; space resumes".into(),
            (_, Some(progress)) => format!(
                "{} {} {}",
                get_spinner_frame(cx.tick_count),
                progress.description,
                progress.format_count()
            ),
            _ if controller.is_refining() => format!(
                "{} looking for a better test",
                get_spinner_frame(cx.tick_count)
            ),
            _ => controller
                .get_activity_log()
                .back()
                .cloned()
                .unwrap_or_default(),
        };
        canvas.render_caption(
            list_area,
            &truncate_with_ellipsis(&status, usize::from(inner.width)),
        );
        canvas.render_line(
            inner,
            Span::styled(
                format!(
                    "node impurity 0{:>8.2}  rows    test (● in the tree; lower impurity wins)",
                    compute_max_impurity(cx)
                ),
                theme.muted,
            ),
        );
        canvas.render_list(
            slice_rows(inner, 1, usize::MAX),
            attempts.len(),
            cursor,
            true,
            |index| {
                (
                    format_attempt_line(&attempts[index], inner.width.into(), cx),
                    ClickTarget::Item(index),
                )
            },
        );

        let inner = canvas.render_pane(
            critique_area,
            "The test, and the critique that led to it",
            false,
        );
        let Some(attempt) = attempts.get(cursor) else {
            return;
        };
        let inner = canvas.render_paragraph(
            inner,
            &format_test_summary(&attempt.split.test, cx.get_state().get_task()),
            theme.base.bold(),
        );
        match attempt.critique.as_str() {
            "" => canvas.render_paragraph(
                inner,
                &format!("A starting point, by {}.", attempt.split.by),
                theme.muted,
            ),
            text => canvas.render_paragraph(inner, text, theme.base),
        };
        let [yes_area, no_area] = examples_area.layout(&Layout::horizontal([Fill(1), Fill(1)]));
        render_example_rows(canvas, yes_area, attempt, Side::Yes, cx);
        render_example_rows(canvas, no_area, attempt, Side::No, cx);
    }

    fn get_key_hints(&self) -> Vec<KeyHint> {
        vec![
            ("enter", "take"),
            ("e", "reword"),
            ("n", "new question"),
            ("v", "veto"),
            ("s", "stop early"),
            ("esc", "back"),
        ]
    }

    fn is_full_screen(&self) -> bool {
        true
    }

    fn allows_overlay(&self) -> bool {
        true
    }

    fn get_cursor_mut(&mut self) -> Option<&mut usize> {
        self.cursor_moved = true;
        Some(&mut self.cursor)
    }
}

/// The Gini impurity of equally likely classes, which fills a bar.
fn compute_max_impurity(cx: ViewContext) -> f64 {
    1.0 - 1.0 / cx.get_state().get_task().classes.len() as f64
}

fn format_attempt_line(attempt: &SplitAttempt, width: usize, cx: ViewContext) -> Line<'static> {
    let (theme, state, test) = (cx.theme, cx.get_state(), &attempt.split.test);
    let in_tree = state
        .get_node(attempt.node)
        .and_then(|node| node.get_test())
        .is_some_and(|current_test| is_same_test(current_test, test));
    let marker = Span::styled(if in_tree { "  ● " } else { "    " }, theme.good);
    let test_text = theme.fit_to_width(
        &format_test_summary(test, state.get_task()),
        width.saturating_sub(33),
    );
    let mut spans = vec![Span::raw(format!(
        "{:>4} {:>8.3} ",
        attempt.node.to_string(),
        attempt.impurity
    ))];
    spans.extend(theme.build_bar(
        attempt.impurity / compute_max_impurity(cx),
        9,
        theme.warning,
    ));
    spans.extend([
        Span::raw(format!("{:>6}", attempt.row_count)),
        marker,
        Span::raw(test_text),
    ]);
    Line::from(spans)
}

/// Renders example rows from `side`, each marked as correctly or incorrectly routed.
fn render_example_rows(
    canvas: &mut Canvas,
    area: Rect,
    attempt: &SplitAttempt,
    side: Side,
    cx: ViewContext,
) {
    let (theme, controller, task) = (cx.theme, cx.get_controller(), cx.get_state().get_task());
    let inner = canvas.render_pane(area, if side == Side::Yes { "Yes" } else { "No" }, false);
    let (examples, feature) = (
        &attempt.examples[side as usize],
        &attempt.split.test.feature,
    );
    let is_text = task
        .get_feature(feature)
        .is_some_and(|feature| feature.kind == FeatureKind::Text);
    let example_height = (usize::from(inner.height) / examples.len().max(1)).clamp(2, 5);
    for (index, &(row_index, is_correct)) in examples
        .iter()
        .take(usize::from(inner.height) / example_height)
        .enumerate()
    {
        let example_area = slice_rows(inner, index * example_height, example_height);
        let label = controller
            .get_dataset()
            .ok()
            .and_then(|dataset| cx.get_state().get_row_label(dataset, row_index));
        let label = label.map_or("unlabelled", |class| &task.classes[class].label);
        let (marker, style) = if is_correct {
            ("✓ right", theme.good)
        } else {
            ("! wrong", theme.bad)
        };
        canvas.render_line(
            slice_row(example_area, 0),
            vec![
                Span::styled(marker, style),
                Span::styled(format!("  row {}: {label}", row_index + 1), theme.muted),
            ],
        );
        let other_features = task
            .features
            .iter()
            .filter(|other| !is_text && other.role == FeatureRole::Used && other.name != *feature);
        let format_cell = |name: &String| {
            let value = controller.format_cell(row_index, Some(name))?;
            Some(if is_text {
                truncate_with_ellipsis(&value, 1000)
            } else {
                format!("{name} {value}")
            })
        };
        let cells: Vec<String> = [feature]
            .into_iter()
            .chain(other_features.map(|other| &other.name))
            .take(20)
            .filter_map(format_cell)
            .collect();
        let text = cells
            .join(", ")
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        // Allow 8 columns per line for word wrapping, so that the ellipsis stays visible.
        let max_chars = (example_height - 1) * usize::from(inner.width).saturating_sub(8);
        canvas.render_paragraph(
            slice_rows(example_area, 1, example_height - 1),
            &truncate_with_ellipsis(&text, max_chars),
            theme.base,
        );
    }
}

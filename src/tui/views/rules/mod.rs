//! The rules screen: the validation AUC curve above the list of rules.

mod curve;
mod dialogs;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::{
    layout::{
        Constraint::{Fill, Length},
        Layout, Rect,
    },
    text::Span,
};

use crate::{
    controller::{RuleCommand, TreeEdit},
    metrics::describe_rule_labels,
    tree::{Author, BranchLabel, Condition, LabelStyle, MAX_RULES, NodeId, RuleSet},
    tui::{
        Action, Canvas, ClickTarget, Effect, EffectsResult, KeyHint, View, ViewContext,
        canvas::slice_rows,
        label_layout::{LabelLayout, indent_lines},
        text::get_spinner_frame,
        view::move_cursor,
    },
    util::text::format_percent,
};

#[derive(Default)]
pub struct RulesView {
    cursor: usize,
}

impl RulesView {
    /// Opens the view. If there are no rules, starts distilling them from the selected node's rows.
    pub fn open(cx: ViewContext) -> EffectsResult {
        let start_effect = cx
            .get_state()
            .get_rule_set()
            .is_none()
            .then(|| Effect::run_rule_command(RuleCommand::Distill(cx.selected_node, None)));
        Ok(start_effect
            .into_iter()
            .chain([Effect::push_view(RulesView::default())])
            .collect())
    }

    fn handle_rule_key(
        &self,
        key: KeyCode,
        rule_set: &RuleSet,
        cx: ViewContext,
    ) -> Option<Vec<Effect>> {
        let rule_index = self.cursor.min(rule_set.rules.len().checked_sub(1)?);
        Some(match key {
            KeyCode::Char('v') => vec![Effect::push_view(dialogs::build_rule_veto_dialog(
                rule_index, rule_set, cx,
            ))],
            KeyCode::Char('e') | KeyCode::Enter => {
                vec![Effect::push_view(dialogs::build_conditions_menu(
                    rule_index, rule_set, cx,
                ))]
            }
            KeyCode::Char('g') => vec![
                Effect::apply_edit(TreeEdit::GraftRule(cx.selected_node, rule_index)),
                Effect::CloseView,
                Effect::SelectNode(cx.selected_node),
            ],
            _ => return None,
        })
    }

    fn render_rule_list(
        &self,
        canvas: &mut Canvas,
        area: Rect,
        rule_set: &RuleSet,
        cx: ViewContext,
    ) {
        let (theme, task) = (cx.theme, cx.get_state().get_task());
        let title = match Condition::format_clauses(&rule_set.scope, task) {
            scope if !scope.is_empty() => format!("Rules where {}", scope.join(" and ")),
            _ if rule_set.predicts => "Rules, which this session predicts with".into(),
            _ => "Rules, which advise the tree".into(),
        };
        let inner = canvas.render_pane(area, &title, true);
        let bar_width = usize::from(inner.width) / 16;
        let width = usize::from(inner.width).saturating_sub(20 + bar_width);
        let baseline_text = format!("Start from {}", task.format_probabilities(&rule_set.base));
        canvas.render_line(
            inner,
            Span::styled(
                format!(
                    "    {}  met by  points",
                    theme.fit_to_width(&baseline_text, width)
                ),
                theme.muted,
            ),
        );
        let max_effect = rule_set
            .rules
            .iter()
            .map(|rule| rule.effect[rule.select_display_class()].abs())
            .fold(0.01, f64::max);
        let list_area = slice_rows(inner, 1, usize::from(inner.height).saturating_sub(5).max(1));
        let cursor = self.cursor.min(rule_set.rules.len().saturating_sub(1));
        canvas.render_multiline_list(
            list_area,
            rule_set.rules.len(),
            cursor,
            true,
            |rule_index| {
                let rule = &rule_set.rules[rule_index];
                let (class, effect) = (
                    rule.select_display_class(),
                    rule.effect[rule.select_display_class()],
                );
                let style = theme
                    .get_class_style(class + usize::from(effect < 0.0 && task.classes.len() == 2));
                let marker = if rule.by == Author::Data { "" } else { "✎ " };
                let class_prefix = if task.classes.len() == 2 {
                    String::new()
                } else {
                    format!("{}: ", task.classes[class].label)
                };
                let tests = rule
                    .conditions
                    .iter()
                    .map(|c| c.test.format_label(c.side, task));
                let [bar, _] = theme.build_bar(effect.abs() / max_effect, bar_width, style);
                let text = format!(
                    "{marker}{class_prefix}{}",
                    tests.collect::<Vec<_>>().join(", ")
                );
                let layout = LabelLayout {
                    width: usize::from(inner.width).saturating_sub(4),
                    last_line_width: width,
                    max_lines: list_area.height.into(),
                };
                let columns = [
                    Span::raw(format!("{:>8}", format_percent(rule.share))),
                    Span::styled(format!("{:>+7.0} ", effect * 100.0), style),
                    bar,
                ];
                let label = BranchLabel::new("", LabelStyle::List, text);
                let lines = theme.build_label_lines(&label, layout, theme.base, columns);
                let number = Span::styled(format!("r{:<3}", rule_index + 1), theme.muted);
                (indent_lines(lines, number), ClickTarget::Item(rule_index))
            },
        );
        let sentence = rule_set
            .rules
            .get(cursor)
            .map(|rule| rule.format_sentence(task));
        let details_area = slice_rows(inner, usize::from(list_area.height) + 1, usize::MAX);
        let labels_area = canvas.render_paragraph(
            details_area,
            &sentence.unwrap_or("There are no rules; d distils some.".into()),
            theme.base.bold(),
        );
        let labels = describe_rule_labels(cx.get_state(), rule_set, cursor);
        canvas.render_paragraph(labels_area, &labels.unwrap_or_default(), theme.muted);
    }
}

impl View for RulesView {
    fn handle_key(&mut self, key: KeyEvent, cx: ViewContext) -> Vec<Effect> {
        let action = match key.code {
            KeyCode::Char('d') => {
                return vec![Effect::run_rule_command(RuleCommand::Distill(
                    NodeId::ROOT,
                    None,
                ))];
            }
            KeyCode::Char('n') => {
                return vec![Effect::run_rule_command(RuleCommand::Distill(
                    cx.selected_node,
                    None,
                ))];
            }
            KeyCode::Char('u') => Some(Action::Undo),
            KeyCode::Char('U') => Some(Action::Redo),
            KeyCode::Char('X') => Some(Action::Stop),
            KeyCode::Char('m') => Some(Action::Evaluate),
            KeyCode::Char('t') if cx.get_state().get_active_rule_set().is_some() => {
                Some(Action::TryCase)
            }
            KeyCode::Char('t') => {
                return vec![Effect::ShowError(
                    "the tree predicts, not these rules; p switches to them".into(),
                )];
            }
            KeyCode::Char('A') => Some(Action::ApproveAll),
            KeyCode::Char('E') => Some(Action::Export),
            KeyCode::Char('?') => Some(Action::Help),
            KeyCode::Char('q') => Some(Action::Quit),
            _ => None,
        };
        let Some(rule_set) = cx.get_state().get_rule_set().filter(|_| action.is_none()) else {
            return action.map(Effect::DispatchAction).into_iter().collect();
        };
        let requested_count = cx.get_controller().get_requested_rule_count();
        match key.code {
            KeyCode::Left | KeyCode::Char('h') if requested_count > 1 => {
                vec![Effect::run_rule_command(RuleCommand::Resize(
                    requested_count - 1,
                ))]
            }
            KeyCode::Right | KeyCode::Char('l') if requested_count < MAX_RULES => {
                vec![Effect::run_rule_command(RuleCommand::Resize(
                    requested_count + 1,
                ))]
            }
            KeyCode::Char('p') => vec![Effect::run_rule_command(RuleCommand::UseForPrediction(
                !rule_set.predicts,
            ))],
            KeyCode::Char('V') if rule_set.vetoes.is_empty() => {
                vec![Effect::ShowError("no rule is vetoed".into())]
            }
            KeyCode::Char('V') => vec![Effect::push_view(dialogs::build_rule_veto_list_menu(
                rule_set, cx,
            ))],
            code if move_cursor(&mut self.cursor, rule_set.rules.len(), code) => vec![],
            code => self.handle_rule_key(code, rule_set, cx).unwrap_or_default(),
        }
    }

    fn render(&self, canvas: &mut Canvas, area: Rect, cx: ViewContext) {
        let controller = cx.get_controller();
        let progress_text = controller.is_busy().then(|| {
            let progress = controller
                .get_progress()
                .map(|p| format!("{} {}", p.description, p.format_count()));
            format!(
                "{} {}; X stops",
                get_spinner_frame(cx.tick_count),
                progress.unwrap_or("fitting".into())
            )
        });
        let Some(rule_set) = cx.get_state().get_rule_set() else {
            let inner = canvas.render_pane(area, "Rules", true);
            let empty_text = "There are no rules. d draws them from the whole table, and n from the selected node's rows.";
            canvas.render_paragraph(
                inner,
                progress_text.as_deref().unwrap_or(empty_text),
                cx.theme.base,
            );
            return;
        };
        let [curve_area, list_area] = area.layout(&Layout::vertical([
            Length((area.height / 3 + 1).min(13)),
            Fill(1),
        ]));
        curve::render_validation_curve(canvas, curve_area, rule_set, cx);
        self.render_rule_list(canvas, list_area, rule_set, cx);
        let approvers = || {
            cx.get_state()
                .format_approvers()
                .filter(|_| rule_set.predicts)
        };
        if let Some(caption) = progress_text.or_else(approvers) {
            canvas.render_caption(list_area, &caption);
        }
    }

    fn get_key_hints(&self) -> Vec<KeyHint> {
        vec![
            ("← →", "how many"),
            ("e", "edit"),
            ("v", "veto"),
            ("g", "graft"),
            ("p", "predict with"),
            ("t", "try"),
            ("u", "undo"),
            ("A", "approve"),
            ("E", "export"),
            ("d", "distil all"),
            ("n", "distil node"),
            ("V", "vetoes"),
            ("esc", "tree"),
        ]
    }

    fn is_full_screen(&self) -> bool {
        true
    }

    fn get_cursor_mut(&mut self) -> Option<&mut usize> {
        Some(&mut self.cursor)
    }
}

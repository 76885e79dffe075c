//! The belief review: asks about one direction at a time, beside the tree that the answers change.

use std::collections::BTreeSet;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::layout::{
    Constraint::{Fill, Length},
    Layout, Rect,
};

use crate::{
    controller::TreeEdit,
    learn::{self, DirectionQuestion, get_binary_order},
    task::{Feature, FeatureKind},
    tree::{BeliefOverride, NodeId},
    tui::{
        Action, Canvas, Effect, EffectsResult, KeyHint, View, ViewContext,
        panes::{self, TreeViewModel},
        text::get_spinner_frame,
    },
};

#[derive(Default)]
pub struct BeliefReviewView {
    /// Each skipped feature with the number of overrides at that time, which orders the skips among
    /// the answers for undo.
    skipped_features: Vec<(String, usize)>,
    /// The feature of the last answer, whose edit may still be running.
    answered_feature: Option<String>,
}

/// As in "as dose rises", or "if smoker is yes and not no".
fn format_increase(feature: &Feature) -> String {
    let name = &feature.name;
    match (get_binary_order(&feature.kind), &feature.kind) {
        (Some([low, high]), _) => format!("if {name} is \"{high}\" than if it is \"{low}\""),
        (None, FeatureKind::Category { categories, .. })
            if let [low, .., high] = &categories[..] =>
        {
            format!("as {name} goes from \"{low}\" to \"{high}\"")
        }
        _ => format!("as {name} rises"),
    }
}

impl BeliefReviewView {
    pub fn open(cx: ViewContext) -> EffectsResult {
        cx.get_controller()
            .get_learner()
            .map_err(|error| error.to_string())?;
        match cx.get_state()[NodeId::ROOT].beliefs.is_empty() {
            true => Err(
                "the model has given no belief to review; b sets a direction without one".into(),
            ),
            false => Ok(vec![Effect::push_view(BeliefReviewView::default())]),
        }
    }

    /// The questions that remain; `None` while the fit that orders them is running.
    fn list_questions(&self, cx: ViewContext) -> Option<Vec<DirectionQuestion>> {
        let learner = cx.get_fitted_learner()?;
        let mut questions = learn::list_direction_questions(learner, cx.get_state());
        questions.retain(|question| {
            self.skipped_features
                .iter()
                .all(|(name, _)| *name != question.feature)
        });
        let is_answered = |question: &DirectionQuestion| {
            self.answered_feature.as_ref() == Some(&question.feature)
        };
        let is_edit_running = cx.get_controller().is_running() && questions.iter().any(is_answered);
        (!is_edit_running).then_some(questions)
    }

    fn render_question(&self, canvas: &mut Canvas, area: Rect, cx: ViewContext) {
        let (theme, state) = (cx.theme, cx.get_state());
        let Some(questions) = self.list_questions(cx) else {
            let inner = canvas.render_pane(area, "Review beliefs", true);
            let text = format!("{} fitting the tree", get_spinner_frame(cx.tick_count));
            canvas.render_paragraph(inner, &text, theme.muted);
            return;
        };
        let inner = canvas.render_pane(
            area,
            &format!("Review beliefs ({} left)", questions.len()),
            true,
        );
        let find_feature =
            |question: &DirectionQuestion| state.get_task().get_feature(&question.feature);
        let Some((question, feature)) = questions
            .first()
            .and_then(|question| Some((question, find_feature(question)?)))
        else {
            canvas.render_paragraph(
                inner,
                "Every direction is answered or skipped.",
                theme.muted,
            );
            return;
        };
        let claim = format!(
            "Is it {} likely that the {} {} {}?",
            if question.is_rising { "more" } else { "less" },
            state.get_task().case,
            state.get_task().classes[question.class].phrase,
            format_increase(feature)
        );
        let inner = canvas.render_paragraph(inner, &claim, theme.base.bold());
        let source = match question.is_disputed {
            true => {
                "The tree assumes so, although the model said the opposite of this feature alone."
            }
            false => "The model thinks so, and the tree assumes it.",
        };
        let inner = canvas.render_paragraph(inner, &format!("\n{source}"), theme.base);
        if !feature.description.is_empty() {
            canvas.render_paragraph(
                inner,
                &format!("\n{}: {}", feature.name, feature.description),
                theme.muted,
            );
        }
    }
}

impl View for BeliefReviewView {
    fn handle_key(&mut self, key: KeyEvent, cx: ViewContext) -> Vec<Effect> {
        let override_count = cx.get_state().get_belief_overrides().len();
        if key.code == KeyCode::Char('u') {
            let is_latest = |(_, count): &mut (String, usize)| *count >= override_count;
            let is_edit_running = self.list_questions(cx).is_none();
            self.answered_feature = None;
            return match !is_edit_running && self.skipped_features.pop_if(is_latest).is_some() {
                true => vec![],
                false => vec![Effect::DispatchAction(Action::Undo)],
            };
        }
        // A key is ignored while no question is displayed, so that it cannot answer the next one.
        let Some(question) = self.list_questions(cx).into_iter().flatten().next() else {
            return vec![];
        };
        let name = question.feature.clone();
        let edit = match key.code {
            KeyCode::Char('y') => {
                TreeEdit::OverrideBelief(name, Some(question.build_override(true)))
            }
            KeyCode::Char('n') => TreeEdit::CorrectBelief(name, question.build_override(false)),
            KeyCode::Char('x') => TreeEdit::CorrectBelief(name, BeliefOverride::Scaled(0.0)),
            KeyCode::Char('s' | ' ') => {
                self.skipped_features.push((name, override_count));
                return vec![];
            }
            _ => return vec![],
        };
        self.answered_feature = Some(question.feature);
        vec![Effect::apply_edit(edit)]
    }

    fn render(&self, canvas: &mut Canvas, area: Rect, cx: ViewContext) {
        let [left, right] = area.layout(&Layout::horizontal([Fill(2), Fill(3)]));
        let [tree_area, score_area] = right.layout(&Layout::vertical([Fill(1), Length(5)]));
        let view_model = TreeViewModel::from_state(cx.get_state(), NodeId::ROOT);
        panes::render_outline(canvas, tree_area, &view_model, &BTreeSet::new(), false);
        panes::render_score(canvas, score_area, cx.get_controller());
        canvas.click_regions.clear();
        self.render_question(canvas, left, cx);
    }

    fn get_key_hints(&self) -> Vec<KeyHint> {
        vec![
            ("y", "yes"),
            ("n", "no, the opposite"),
            ("x", "no effect"),
            ("s", "skip"),
            ("u", "undo"),
            ("esc", "done"),
        ]
    }

    fn is_full_screen(&self) -> bool {
        true
    }

    fn allows_overlay(&self) -> bool {
        true
    }
}

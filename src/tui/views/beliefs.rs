//! Shows the LLM's belief about each feature, and lets the user flip, scale or constrain it.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::{
    layout::Rect,
    text::{Line, Span},
};

use crate::{
    controller::TreeEdit,
    learn::{self, EffectSummary, FeatureImportance, get_binary_order, supports_direction},
    task::{Feature, FeatureKind, FeatureRole},
    tree::{BeliefOverride, NodeId},
    tui::{
        Canvas, ClickTarget, Effect, KeyHint, View, ViewContext,
        canvas::{clamp_dialog_width, slice_row, slice_rows},
        view::move_cursor,
    },
};

#[derive(Default)]
pub struct BeliefsView {
    cursor: usize,
}

fn list_belief_features<'a>(cx: ViewContext<'a>) -> Vec<&'a Feature> {
    let is_listed = |feature: &&Feature| {
        matches!(feature.role, FeatureRole::Used | FeatureRole::Protected)
            && feature.kind != FeatureKind::Text
    };
    cx.get_state()
        .get_task()
        .features
        .iter()
        .filter(is_listed)
        .collect()
}

fn get_feature_effects(cx: ViewContext) -> Vec<FeatureImportance> {
    cx.get_fitted_learner()
        .map(|learner| learn::compute_feature_importances(learner, cx.get_state()))
        .unwrap_or_default()
}

fn describe_effect(effect: &EffectSummary, cx: ViewContext) -> String {
    let class = &cx.get_state().get_task().classes[effect.class].label;
    match &effect.extreme_categories {
        _ if effect.shift.abs() < 0.02 => "it makes no difference".into(),
        Some([lowest_category, highest_category]) => {
            format!(
                "{class} is likeliest with \"{highest_category}\" and least likely with \"{lowest_category}\""
            )
        }
        None => format!(
            "{class} gets {} as it rises",
            if effect.shift > 0.0 {
                "likelier"
            } else {
                "less likely"
            }
        ),
    }
}

/// The model's view of a feature, as a line of text.
fn describe_belief(importance: &FeatureImportance, cx: ViewContext) -> Option<String> {
    let (state, name) = (cx.get_state(), &importance.feature);
    if state.is_dismissed(name) {
        return Some("The model: it is irrelevant or unknown, so only labels can bring it into the tree. r overrules this.\n".into());
    }
    let sentences = [
        format!(
            "The model: {}.",
            describe_effect(importance.prior.as_ref()?, cx)
        ),
        state.describe_cut_off(name).unwrap_or_default(),
        state.get_survey_belief(name)?.reason.clone(),
    ];
    let sentences: Vec<_> = sentences
        .into_iter()
        .filter(|text| !text.is_empty())
        .collect();
    Some(sentences.join(" ") + "\n")
}

/// Names the high value of a two-valued feature, whose order the expert cannot otherwise see.
fn format_direction(verb: &str, kind: &FeatureKind) -> String {
    match get_binary_order(kind) {
        Some([_, high]) => format!("{verb} if {high}"),
        None => format!("only {verb}"),
    }
}

impl View for BeliefsView {
    fn handle_key(&mut self, key: KeyEvent, cx: ViewContext) -> Vec<Effect> {
        let features = list_belief_features(cx);
        let Some(feature) = features.get(self.cursor) else {
            return vec![];
        };
        let name = feature.name.clone();
        let scale = match cx.get_state().get_belief_overrides().get(&name) {
            Some(BeliefOverride::Scaled(scale)) => *scale,
            _ => 1.0,
        };
        let belief = cx.get_state().get_survey_belief(&name);
        let is_irrelevant = belief.is_some_and(|belief| belief.irrelevant);
        let get_effect_class = || {
            get_feature_effects(cx)
                .iter()
                .find(|feature_effect| feature_effect.feature == name)
                .map_or(0, |feature_effect| feature_effect.fitted.class)
        };
        let belief_override = match key.code {
            KeyCode::Char('f' | 'w') if belief.is_none() => {
                return vec![Effect::ShowError(
                    "the model has given no belief about this feature".into(),
                )];
            }
            KeyCode::Char('+' | '=' | '-') if !supports_direction(&feature.kind) => {
                return vec![Effect::ShowError(
                    "these categories have no order, so no direction".into(),
                )];
            }
            KeyCode::Char('r') if !cx.get_state().is_dismissed(&name) => {
                return vec![Effect::ShowError(
                    "this feature is not dismissed as irrelevant".into(),
                )];
            }
            KeyCode::Char('r') if belief.is_some_and(|b| b.effect.compute_magnitude() == 0.0) => {
                return vec![Effect::ShowError(
                    "the model gave this feature no effect; label some rows, or split on it by hand".into(),
                )];
            }
            KeyCode::Char('r') => Some(BeliefOverride::Scaled(1.0)),
            KeyCode::Char('f') => Some(BeliefOverride::Scaled(-scale)),
            KeyCode::Char('w') => Some(BeliefOverride::Scaled(if scale.abs() > 0.3 {
                scale / 2.0
            } else {
                0.0
            })),
            KeyCode::Char('+' | '=') => Some(BeliefOverride::Rises(get_effect_class())),
            KeyCode::Char('-') => Some(BeliefOverride::Falls(get_effect_class())),
            KeyCode::Char('0') => None,
            KeyCode::Char('p') => {
                let role = if feature.role == FeatureRole::Used {
                    FeatureRole::Protected
                } else {
                    FeatureRole::Used
                };
                return vec![Effect::apply_edit(TreeEdit::SetFeatureRole(name, role))];
            }
            KeyCode::Char('u') => return vec![Effect::DispatchAction(crate::tui::Action::Undo)],
            code => {
                move_cursor(&mut self.cursor, features.len(), code);
                return vec![];
            }
        };
        vec![Effect::apply_edit(TreeEdit::OverrideBelief(
            name,
            belief_override.filter(|belief_override| {
                is_irrelevant || *belief_override != BeliefOverride::Scaled(1.0)
            }),
        ))]
    }

    fn render(&self, canvas: &mut Canvas, area: Rect, cx: ViewContext) {
        let (theme, state, width) = (cx.theme, cx.get_state(), clamp_dialog_width(area, 100));
        let (features, feature_effects) = (list_belief_features(cx), get_feature_effects(cx));
        let find_effect = |feature: &Feature| {
            feature_effects
                .iter()
                .find(|feature_effect| feature_effect.feature == feature.name)
        };
        let inner = canvas.render_dialog(
            area,
            "Beliefs about each feature",
            width,
            features.len() + 6,
        );
        let name_width = width.saturating_sub(46);
        let heading = format!(
            "{} {:14}{:14}Your word",
            theme.fit_to_width("Feature", name_width),
            "Model",
            "With labels"
        );
        canvas.render_line(inner, Span::styled(heading, theme.muted));
        let all_effects = feature_effects
            .iter()
            .flat_map(|feature_effect| feature_effect.prior.iter().chain([&feature_effect.fitted]));
        let max_shift = all_effects
            .map(|effect| effect.shift.abs())
            .fold(0.1, f64::max);
        let build_effect_bar = |effect: Option<&EffectSummary>| {
            let Some(EffectSummary {
                class,
                shift,
                extreme_categories,
            }) = effect.filter(|effect| effect.shift != 0.0)
            else {
                return Span::raw(" ".repeat(14));
            };
            let sign = if extreme_categories.is_some() {
                '•'
            } else if *shift >= 0.0 {
                '▲'
            } else {
                '▼'
            };
            let [bar, _] = theme.build_bar(shift.abs() / max_shift, 10, theme.base);
            Span::styled(
                theme.fit_to_width(&format!("{sign} {}", bar.content), 14),
                theme.get_class_style(
                    class + usize::from(*shift < 0.0 && state.get_task().classes.len() == 2),
                ),
            )
        };
        let list_area = slice_rows(inner, 1, usize::from(inner.height).saturating_sub(6));
        canvas.render_list(list_area, features.len(), self.cursor, true, |index| {
            let (feature, feature_effect) = (features[index], find_effect(features[index]));
            let override_text = match state.get_belief_overrides().get(&feature.name) {
                _ if feature.role == FeatureRole::Protected => "protected".into(),
                _ if !state.is_feature_allowed(
                    NodeId::ROOT.get_child(crate::tree::Side::No),
                    &feature.name,
                ) && feature_effect.is_none() =>
                {
                    "vetoed".into()
                }
                Some(BeliefOverride::Rises(_)) => format_direction("rises", &feature.kind),
                Some(BeliefOverride::Falls(_)) => format_direction("falls", &feature.kind),
                Some(BeliefOverride::Scaled(-1.0)) => "flipped".into(),
                Some(BeliefOverride::Scaled(1.0)) => "relevant".into(),
                Some(BeliefOverride::Scaled(scale)) => format!("times {scale}"),
                None => String::new(),
            };
            let [mut prior_bar, fitted_bar] = [
                feature_effect.and_then(|s| s.prior.as_ref()),
                feature_effect.map(|s| &s.fitted),
            ]
            .map(build_effect_bar);
            if state.is_dismissed(&feature.name) {
                prior_bar = Span::styled(theme.fit_to_width("irrelevant", 14), theme.muted);
            }
            (
                Line::from(vec![
                    Span::raw(
                        theme.fit_feature_name(
                            &feature.name,
                            cx.get_state().get_task(),
                            name_width,
                        ) + " ",
                    ),
                    prior_bar,
                    fitted_bar,
                    Span::styled(override_text, theme.accent),
                ]),
                ClickTarget::Item(index),
            )
        });
        let Some(feature_effect) = features
            .get(self.cursor)
            .and_then(|feature| find_effect(feature))
        else {
            return;
        };
        let text = format!(
            "{}The tree: {}.",
            describe_belief(feature_effect, cx).unwrap_or_default(),
            describe_effect(&feature_effect.fitted, cx)
        );
        let details_row = usize::from(list_area.height) + 2;
        canvas.render_line(
            slice_row(inner, details_row),
            Span::styled(feature_effect.feature.as_str(), theme.base.bold()),
        );
        canvas.render_paragraph(
            slice_rows(inner, details_row + 1, usize::MAX),
            &text,
            theme.base,
        );
    }

    fn get_key_hints(&self) -> Vec<KeyHint> {
        vec![
            ("f", "flip"),
            ("w", "weaken"),
            ("+", "only rises"),
            ("-", "only falls"),
            ("0", "reset"),
            ("p", "protect"),
            ("u", "undo"),
            ("esc", "back"),
        ]
    }

    fn get_cursor_mut(&mut self) -> Option<&mut usize> {
        Some(&mut self.cursor)
    }
}

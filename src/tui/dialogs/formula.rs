//! Deriving a feature: the suggested formulas, and the dialog in which one is typed.

use super::apply_edit_and_close;
use crate::{
    controller::TreeEdit,
    learn::{FormulaSuggestion, suggest_formulas},
    tui::{
        Effect, EffectsResult, ViewContext,
        widgets::{InputDialog, Menu, MenuItem},
    },
    util::text::format_percent,
};

pub const FORMULA_TITLE: &str = "Derive a feature";
pub const FORMULA_QUESTION: &str = "Type a formula with + - * / over the columns. The name is optional:\n\
    ratio = debt / income\n\
    A difference of dates is in days. Quote a name such as \"mass (kg)\".";

/// Splits "name = formula". A formula with no name is its own name.
pub fn split_definition(text: &str) -> (String, String) {
    let definition = text
        .split_once('=')
        .filter(|(name, _)| !name.contains(['"', '`']));
    let (name, formula) = definition.unwrap_or((text, text));
    (name.trim().into(), formula.trim().into())
}

/// Searches for formulas in the background, and then lists them or opens the input dialog.
pub fn open_formula_menu(cx: ViewContext) -> EffectsResult {
    let learner = cx
        .get_controller()
        .share_learner()
        .map_err(|error| error.to_string())?;
    let state = cx.get_state().clone();
    Ok(vec![Effect::run_in_background(
        "looking for formulas",
        move || {
            Ok(match suggest_formulas(&learner, &state) {
                suggestions if suggestions.is_empty() => open_formula_dialog(""),
                suggestions => vec![Effect::push_view(build_suggestion_menu(suggestions))],
            })
        },
    )])
}

fn build_suggestion_menu(suggestions: Vec<FormulaSuggestion>) -> Menu {
    let items = suggestions.into_iter().map(|suggestion| {
        let text = suggestion.formula.to_string();
        let detail = format!(
            "{} less error than its two columns",
            format_percent(suggestion.error_reduction)
        );
        MenuItem::new(text.clone(), detail, move |_| open_formula_dialog(&text))
    });
    let typed_item = MenuItem::new("another formula", "type it", |_| open_formula_dialog(""));
    Menu::new(
        format!("{FORMULA_TITLE}: the best under cross-validation"),
        items.chain([typed_item]),
    )
}

fn open_formula_dialog(initial_text: &str) -> Vec<Effect> {
    let on_submit = |text: &str, _, _: ViewContext| {
        let (name, formula) = split_definition(text);
        apply_edit_and_close(TreeEdit::DeriveFeature { name, formula })
    };
    let question =
        format!("{FORMULA_QUESTION}\nAfterwards, f splits a node on it, and R regrows with it.");
    vec![Effect::push_view(
        InputDialog::new(FORMULA_TITLE, question, on_submit).with_text(initial_text),
    )]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_ends_at_an_equals_sign_outside_quotes() {
        assert_eq!(
            split_definition(" r = a / \"x=y\""),
            ("r".into(), "a / \"x=y\"".into())
        );
        assert_eq!(
            split_definition("a / `x=y`"),
            ("a / `x=y`".into(), "a / `x=y`".into())
        );
    }
}

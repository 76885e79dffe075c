//! The menu that chooses between a fast tree and a tree of plain questions.

use crate::{
    controller::TreeEdit,
    task::FeatureKind,
    tree::TestKind,
    tui::{
        Effect, ViewContext,
        widgets::{Menu, MenuItem},
    },
};

const TEXT_KINDS: &[TestKind] = &[TestKind::Mentions, TestKind::Similar, TestKind::Question];

/// Each choice has a name, a description and its kinds of text test.
const CHOICES: [(&str, &str, &[TestKind]); 3] = [
    (
        "speed",
        "phrases only; no case needs the language model",
        &[TestKind::Mentions, TestKind::Similar],
    ),
    (
        "the best of both",
        "a question only where it is clearly better",
        TEXT_KINDS,
    ),
    (
        "plain questions",
        "easiest to read; the model reads every case",
        &[TestKind::Question],
    ),
];

pub fn build_text_tests_menu(cx: ViewContext) -> Result<Menu, String> {
    let mut features = cx.get_state().get_task().iter_used_features();
    if !features.any(|(_, feature)| feature.kind == FeatureKind::Text) {
        return Err("this choice applies to text features, and this task has none".into());
    }
    let current_kinds = &cx.get_state().get_options().tests;
    let build_item = |(name, description, kinds): (&str, &str, &[TestKind])| {
        let is_current = TEXT_KINDS
            .iter()
            .all(|kind| kinds.contains(kind) == current_kinds.contains(kind));
        let other_kinds = current_kinds
            .iter()
            .filter(|kind| !TEXT_KINDS.contains(kind));
        let tests: Vec<TestKind> = other_kinds.chain(kinds).copied().collect();
        let label = if is_current {
            format!("{name} (now)")
        } else {
            name.into()
        };
        MenuItem::new(label, description, move |_| {
            vec![Effect::apply_edit(TreeEdit::SetTestKinds(tests.clone()))]
        })
    };
    Ok(Menu::new(
        "Grow again, keeping your work, for",
        CHOICES.map(build_item),
    ))
}

//! The dialog for entering a question test manually.

use crate::{
    controller::{Command, RefinementRequest},
    task::FeatureKind,
    tree::{Author, GrowthOptions, NodeId, Predicate, Side, Split, SplitTest},
    tui::{Effect, ViewContext, widgets::InputDialog},
};

const MAX_QUESTION_CHARS: usize = 300;

pub(super) fn build_refine_effect(
    node: NodeId,
    options: GrowthOptions,
    chosen_split: Option<Split>,
) -> Effect {
    Effect::RunCommand(Command::Refine(Box::new(RefinementRequest {
        node,
        options,
        chosen_split,
    })))
}

/// A dialog for a question test at `node`, prefilled from `current_test` if that is a question.
pub fn build_question_dialog(
    node: NodeId,
    current_test: Option<&SplitTest>,
    cx: ViewContext,
) -> Result<InputDialog, String> {
    let text_features = cx
        .get_state()
        .get_task()
        .iter_used_features()
        .filter(|(_, feature)| feature.kind == FeatureKind::Text);
    let mut features: Vec<String> = text_features
        .map(|(_, feature)| feature.name.clone())
        .collect();
    features
        .sort_by_key(|name| current_test.is_none_or(|current_test| current_test.feature != *name));
    let default_feature = features
        .first()
        .ok_or("a question needs a text feature, and this task has none")?;
    cx.get_controller()
        .get_model()
        .ok_or("a question needs a model to answer it; M chooses one")?;
    let initial_text = current_test
        .and_then(SplitTest::get_question)
        .unwrap_or_default();
    let (intro, choices) = match features.len() {
        1 => (
            format!("The model reads each row's {default_feature} and answers yes or no."),
            vec![],
        ),
        _ => (
            "The model reads the text that you choose below and answers yes or no.".into(),
            features.clone(),
        ),
    };
    let on_submit = move |text: &str, feature_index: usize, cx: ViewContext| {
        if !(1..=MAX_QUESTION_CHARS).contains(&text.chars().count()) {
            return Err(format!(
                "type a question of at most {MAX_QUESTION_CHARS} characters"
            ));
        }
        // The refinement job sets `cutoff` and `model`.
        let predicate = Predicate::from_question(text);
        let test = SplitTest {
            feature: features[feature_index].clone(),
            predicate,
            missing: Side::No,
        };
        let split = Split {
            test,
            by: Author::Expert(cx.user_name.into()),
            reason: String::new(),
        };
        Ok(vec![
            build_refine_effect(node, cx.get_state().get_options().clone(), Some(split)),
            Effect::CloseView,
        ])
    };
    Ok(
        InputDialog::new(format!("Question for node {node}"), intro, on_submit)
            .with_text(initial_text)
            .with_choices(choices),
    )
}

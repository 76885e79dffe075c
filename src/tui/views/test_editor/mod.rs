//! Manual test editors, one for each kind of test.

mod bands;
mod categories;
mod checklist;
mod preview;
mod similar;
mod threshold;
mod totals;

use preview::{SplitPreview, apply_manual_split, build_manual_split, parse_phrases};

use crate::{
    controller::TreeEdit,
    learn::{self, FeatureDistribution},
    task::{Feature, FeatureKind},
    tree::{Predicate, Side, SplitTest},
    tui::{
        Effect, EffectsResult, ViewContext,
        widgets::{InputDialog, Menu, MenuItem},
    },
};

/// Opens the editor for the kind of `test`.
pub fn open_test_editor(test: Option<&SplitTest>, cx: ViewContext) -> EffectsResult {
    let (test, node) = (test.ok_or("a leaf has no test")?.clone(), cx.selected_node);
    let learner = cx
        .get_controller()
        .get_learner()
        .map_err(|error| error.to_string())?;
    let build_preview = || SplitPreview {
        node,
        candidate: learn::evaluate_test(learner, cx.get_state(), node, &test),
    };
    Ok(vec![match (
        &test.predicate,
        learn::compute_feature_distribution(learner, cx.get_state(), node, &test.feature),
    ) {
        (
            Predicate::Threshold { .. },
            Some(FeatureDistribution::Numeric {
                sorted_values,
                thresholds,
                ..
            }),
        ) => Effect::push_view(threshold::ThresholdEditor::new(
            build_preview(),
            sorted_values,
            thresholds,
        )),
        (
            Predicate::Category { .. },
            Some(FeatureDistribution::Categorical {
                categories: category_estimates,
                ..
            }),
        ) => Effect::push_view(categories::CategoryEditor::new(
            build_preview(),
            category_estimates,
        )),
        (Predicate::Points { items, at_least }, _) => Effect::push_view(
            checklist::ChecklistEditor::new(build_preview(), items, *at_least, cx),
        ),
        (Predicate::Mentions { phrases }, _) => {
            let question = format!(
                "Yes if {} contains any of these, whatever the letter case. Put | between phrases.",
                test.feature
            );
            let initial_text = phrases.join(" | ");
            let on_submit = move |text: &str, _, cx: ViewContext| {
                let phrases = parse_phrases(text);
                match phrases.is_empty() {
                    true => Err("type at least one phrase".into()),
                    false => Ok(apply_manual_split(
                        node,
                        SplitTest {
                            predicate: Predicate::Mentions { phrases },
                            ..test.clone()
                        },
                        cx,
                    )),
                }
            };
            Effect::push_view(
                InputDialog::new("Phrases", question, on_submit).with_text(&initial_text),
            )
        }
        (Predicate::Similar(_), _) => return similar::open_similar_editor(&test, cx),
        (Predicate::Missing, _) => {
            return Err("a missing test has no cut to change; f chooses another test".into());
        }
        (Predicate::Question { .. }, _) => {
            Effect::push_view(super::build_question_dialog(node, Some(&test), cx)?)
        }
        _ => {
            return Err(format!(
                "this test of {} cannot be changed here",
                test.feature
            ));
        }
    }])
}

fn open_new_checklist(cx: ViewContext) -> EffectsResult {
    let (node, learner) = (cx.selected_node, cx.get_controller().get_learner());
    let learner = learner.map_err(|error| error.to_string())?;
    let candidate = learn::propose_checklist(learner, cx.get_state(), node)
        .ok_or(format!("no checklist divides the cases at node {node}"))?;
    open_test_editor(Some(&candidate.split.test), cx)
}

/// Opens the editor of a `mentions` test, after a choice of kind if there is an encoder.
fn open_new_text_test(feature: &str, cx: ViewContext) -> Vec<Effect> {
    let empty_test = SplitTest {
        feature: feature.into(),
        predicate: Predicate::Mentions { phrases: vec![] },
        missing: Side::No,
    };
    let model = cx.get_controller().get_model();
    if model.is_none_or(|model| model.get_encoder().is_none()) {
        return open_test_editor(Some(&empty_test), cx).unwrap_or_default();
    }
    let build_item = |name, detail, open_editor: fn(&SplitTest, ViewContext) -> EffectsResult| {
        let test = empty_test.clone();
        MenuItem::new(name, detail, move |cx| {
            open_editor(&test, cx).unwrap_or_else(|reason| vec![Effect::ShowError(reason)])
        })
    };
    let items = [
        build_item(
            "its words",
            "it contains one of some phrases",
            |test, cx| open_test_editor(Some(test), cx),
        ),
        build_item(
            "its meaning",
            "closer to some phrases than to others",
            similar::open_similar_editor,
        ),
    ];
    vec![Effect::push_view(Menu::new(
        format!("Test {feature} by"),
        items,
    ))]
}

pub fn open_force_feature_menu(cx: ViewContext) -> EffectsResult {
    let (state, node) = (cx.get_state(), cx.selected_node);
    let allowed_features = state
        .get_task()
        .iter_used_features()
        .filter(|(_, feature)| state.is_feature_allowed(node, &feature.name));
    let build_item = |(_, feature): (_, &Feature)| {
        let (name, is_text) = (feature.name.clone(), feature.kind == FeatureKind::Text);
        MenuItem::new(
            &feature.name,
            &feature.description,
            move |cx| match is_text {
                true => open_new_text_test(&name, cx),
                false => vec![Effect::apply_edit(TreeEdit::ForceFeature(
                    node,
                    name.clone(),
                ))],
            },
        )
    };
    let checklist_item = MenuItem::new("a checklist", "several features, with points", |cx| {
        open_new_checklist(cx).unwrap_or_else(|reason| vec![Effect::ShowError(reason)])
    });
    let missing_test_item =
        MenuItem::new("a missing value", "whether a feature is recorded", |cx| {
            vec![Effect::push_view(build_missing_test_menu(cx))]
        });
    Ok(vec![Effect::push_view(Menu::new(
        format!("Split node {node} on"),
        allowed_features
            .map(build_item)
            .chain([missing_test_item, checklist_item]),
    ))])
}

fn build_missing_test_menu(cx: ViewContext) -> Menu {
    let (state, node) = (cx.get_state(), cx.selected_node);
    let tests = state
        .get_task()
        .iter_used_features()
        .map(|(_, feature)| SplitTest::from_missing(&feature.name));
    let items = tests
        .filter(|test| state.is_feature_allowed(node, &test.feature))
        .map(|test| {
            MenuItem::new(
                test.format_label(Side::Yes, state.get_task()),
                "",
                move |cx| {
                    vec![Effect::apply_edit(TreeEdit::Split(
                        node,
                        build_manual_split(test.clone(), cx),
                    ))]
                },
            )
        });
    Menu::new(format!("Split node {node} on"), items)
}

//! Tests of the order and the signs of the belief review.

use super::*;
use crate::{
    task::FeatureKind,
    tree::{Belief, BeliefOverride, ElicitationMode, FeatureEffect},
};

/// A task without rows whose smoker feature lists "yes" first, with the given shifts of class 0.
fn make_surveyed_fixture(age_shift: f64, weight_shift: f64, smoker_shift: f64) -> GrowthFixture {
    let (mut fixture, mut task) = (GrowthFixture::new(None, false), make_task());
    task.features[1].kind = FeatureKind::Category {
        categories: vec!["yes".into(), "no".into()],
        ordered: false,
    };
    fixture.apply_event(TreeEvent::Task(task));
    let build_slope = |shift: f64| FeatureEffect::Slope {
        shifts: vec![shift, -shift],
        cut: None,
    };
    let smoker_effect =
        FeatureEffect::Categories(vec![("yes".into(), vec![smoker_shift, -smoker_shift])]);
    let effects = [
        ("age", build_slope(age_shift)),
        ("weight", build_slope(weight_shift)),
        ("smoker", smoker_effect),
    ];
    let beliefs = effects.map(|(name, effect)| Belief {
        feature: name.into(),
        effect,
        model: "believer".into(),
        mode: ElicitationMode::Ask,
        reason: String::new(),
        irrelevant: false,
        reference: Default::default(),
    });
    fixture.apply_event(TreeEvent::Believed {
        node: ROOT,
        beliefs: beliefs.into(),
    });
    fixture
}

#[test]
fn confirming_a_question_keeps_the_models_direction_and_removes_it() {
    let mut fixture = make_surveyed_fixture(1.0, -1.0, 1.0);
    let mut answers = std::collections::BTreeSet::new();
    while let Some(question) = list_direction_questions(&fixture.learner, &fixture.state).pop() {
        fixture.apply_event(TreeEvent::BeliefOverridden {
            feature: question.feature.clone(),
            belief_override: Some(question.build_override(true)),
        });
        assert!(answers.insert(format_direction(&fixture.state, &question.feature).unwrap()));
    }
    assert_eq!(
        Vec::from_iter(answers),
        [
            "ill only falls with weight",
            "ill only rises with age",
            "ill only rises with smoker (from no to yes)"
        ]
    );
}

#[test]
fn moderate_belief_precedes_a_confident_one_and_a_negligible_one() {
    let fixture = make_surveyed_fixture(3.0, 0.7, 0.01);
    let questions = list_direction_questions(&fixture.learner, &fixture.state);
    assert_eq!(questions[0].feature, "weight");
    assert_eq!(questions[0].build_override(false), BeliefOverride::Falls(0));
    assert_eq!(questions[2].feature, "smoker");
}

//! Tests of the probe wordings, and of features that mean nothing to the model.

use super::*;
use crate::{
    task::{FeatureKind, NumberUnit},
    tree::{BeliefOverride, FeatureEffect, StopReason},
};

/// A fixture whose numbers, age and weight, are renamed and undescribed. The mock model finds
/// "qzxvw" and "age 1" improbable.
fn make_renamed_fixture(names: [&str; 2], label_count: usize) -> GrowthFixture {
    let data = generate_patients(300, label_count, |age, _, _| f64::from(age > 50.0));
    let mut fixture = GrowthFixture::new(Some(data), true);
    let mut task = make_task();
    for (index, name) in [0, 3].into_iter().zip(names) {
        task.features[index].name = name.into();
        task.features[index].description.clear();
    }
    fixture.apply_event(TreeEvent::Task(task));
    fixture
}

/// Replaces the features with those of `columns`, all unlabelled.
fn make_custom_fixture(columns: Vec<(&str, FeatureKind, Column)>) -> GrowthFixture {
    let (mut task, mut data) = (make_task(), generate_patients(100, 0, |_, _, _| 0.5));
    let template = task.features[0].clone();
    (task.features, data.table.columns) = (columns.into_iter())
        .map(|(name, kind, column)| {
            let feature = Feature {
                name: name.into(),
                description: String::new(),
                kind,
                ..template.clone()
            };
            (feature, column)
        })
        .unzip();
    let mut fixture = GrowthFixture::new(Some(data), true);
    fixture.state = TreeState::new(task, fixture.state.get_options().clone(), vec![]);
    fixture
}

/// The whole numbers from 0 to `max`, repeated in order.
fn make_number_column(name: &str, max: u32) -> (&str, FeatureKind, Column) {
    let kind = FeatureKind::Number {
        range: (0.0, max.into()),
        unit: NumberUnit::Whole,
    };
    let values = (0..100).map(|row| f64::from(row % (max + 1)));
    (name, kind, Column::Number(values.collect()))
}

#[test]
fn opaque_name_gets_no_prior_although_it_correlates_with_a_known_feature() {
    let columns = ["age", "qzxvw"].map(|name| make_number_column(name, 49));
    let fixture = make_custom_fixture(columns.into()).with_grown_tree(3);
    let teacher = fixture.learner.get_or_fit_teacher(&fixture.state);
    assert!(teacher.effects[0].is_some() && teacher.effects[1].is_none());
    assert!(fixture.state.is_dismissed("qzxvw"));
}

#[test]
fn unusual_name_is_dismissed_only_where_most_names_are_unusual() {
    for (other_name, expected) in [("weight", false), ("terse", true)] {
        let columns = ["age", "coded", other_name].map(|name| make_number_column(name, 49));
        let state = make_custom_fixture(columns.into()).with_grown_tree(1).state;
        assert_eq!(state.is_dismissed("coded"), expected, "{other_name}");
        assert!(!state.is_dismissed("age"));
    }
}

#[test]
fn description_keeps_the_prior_of_an_opaque_name() {
    let mut fixture = make_renamed_fixture(["age", "V1"], 0);
    let mut task = fixture.state.get_task().clone();
    task.features[3].description = "body weight".into();
    fixture.apply_event(TreeEvent::Task(task));
    assert!(!fixture.with_grown_tree(1).state.is_dismissed("V1"));
}

#[test]
fn labels_can_choose_a_dismissed_feature() {
    let fixture = make_renamed_fixture(["V1", "weight"], 32).with_grown_tree(1);
    assert!(fixture.state.is_dismissed("V1"));
    assert_eq!(fixture.get_root_test().feature, "V1");
}

#[test]
fn dismissed_survey_is_neither_reviewed_nor_contradicted_by_labels() {
    let mut fixture = make_renamed_fixture(["V1", "V2"], 200);
    let mut task = fixture.state.get_task().clone();
    task.features[1].name = "V3".into();
    task.features[1].description.clear();
    fixture.apply_event(TreeEvent::Task(task));
    let GrowthFixture { learner, state, .. } = fixture.with_grown_tree(1);
    assert_eq!(list_direction_questions(&learner, &state), []);
    let mut estimates = state.iter_nodes().map(|(_, node)| &node.estimate);
    assert!(estimates.all(|estimate| estimate.prior_probs.is_none()));
}

#[test]
fn root_stays_a_leaf_until_a_feature_has_a_prior() {
    let columns = ["age 1", "V2"].map(|name| make_number_column(name, 49));
    let mut fixture = make_custom_fixture(columns.into()).with_grown_tree(3);
    assert_eq!(
        fixture.state[ROOT].kind,
        NodeKind::Leaf(StopReason::NoPrior)
    );
    fixture.apply_event(TreeEvent::BeliefOverridden {
        feature: "age 1".into(),
        belief_override: Some(BeliefOverride::Rises(0)),
    });
    assert_eq!(fixture.with_grown_tree(1).get_root_test().feature, "age 1");
}

#[test]
fn contradictory_wordings_dismiss_only_enough_numbers() {
    let names = ["erratic a", "erratic b", "erratic c", "erratic d"];
    for (count, expected) in [(3, false), (4, true)] {
        let columns = names[..count]
            .iter()
            .map(|name| make_number_column(name, 9));
        let fixture = make_custom_fixture(columns.collect()).with_grown_tree(1);
        assert_eq!(fixture.state.is_dismissed(names[0]), expected, "{count}");
    }
}

#[test]
fn flag_has_one_effect_however_it_is_coded() {
    let make_category_column = |categories: [&str; 2]| {
        let kind = FeatureKind::Category {
            categories: categories.map(String::from).into(),
            ordered: false,
        };
        let codes = (0..100).map(|row| row % 2);
        ("fever", kind, Column::Category(codes.collect()))
    };
    let columns = [
        (make_number_column("fever", 1), 0),
        (make_category_column(["no", "yes"]), 1),
        (make_category_column(["True", "False"]), 0),
    ];
    for (column, present_index) in columns {
        let fixture = make_custom_fixture(vec![column]).with_grown_tree(1);
        let actual = match &fixture.state[ROOT].beliefs[0].effect {
            FeatureEffect::Categories(entries) => {
                entries[present_index].1[0] - entries[1 - present_index].1[0]
            }
            effect => effect.list_shifts()[0][0],
        };
        // The wordings' log odds ratios are 2 and 4, and each of two classes gets half of the mean.
        assert!((actual - 1.5).abs() < 1e-12, "{actual}");
    }
}

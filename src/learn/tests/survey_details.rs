//! Tests of a probed model's cut-offs, typical values, base rates and judgements of relevance.

use super::*;
use crate::tree::{BaseRateSource, BeliefOverride};

const AGE_CUT_OFF_REPLIES: [(&str, &str); 2] = [("age above", "65 years"), ("For age", "65.")];

fn make_fixture(
    data: Option<Dataset>,
    replies: &[(&'static str, &'static str)],
    irrelevant_features: &[&'static str],
) -> GrowthFixture {
    let backend = MockProbeBackend {
        replies: replies.into(),
        irrelevant_features: irrelevant_features.into(),
        ..MockProbeBackend::default()
    };
    GrowthFixture {
        backend: Some(Arc::new(backend)),
        ..GrowthFixture::new(data, false)
    }
}

fn list_tests<'a>(fixture: &'a GrowthFixture, feature: &str) -> Vec<&'a SplitTest> {
    let nodes = fixture.state.iter_nodes();
    let tests = nodes.filter_map(|(_, node)| node.get_test());
    tests.filter(|test| test.feature == feature).collect()
}

fn make_threshold(threshold: f64) -> Predicate {
    Predicate::Threshold { threshold }
}

#[test]
fn without_a_table_a_number_is_cut_only_at_its_cut_off() {
    let fixture = make_fixture(None, &AGE_CUT_OFF_REPLIES, &[]).with_grown_tree(5);
    let tests = list_tests(&fixture, "age");
    assert!(!tests.is_empty());
    assert!((tests.iter()).all(|test| test.predicate == make_threshold(65.0)));
    assert_eq!(
        fixture.state.describe_cut_off_claim(tests[0]).unwrap(),
        "The model says that 65 is an established cut-off for age."
    );
    for (id, _) in fixture.state.iter_nodes() {
        let path = fixture.state.get_path_conditions(id);
        assert!(path.iter().filter(|c| c.test.feature == "weight").count() <= 1);
    }
}

#[test]
fn a_value_that_wordings_disagree_on_is_used_but_not_called_established() {
    let replies = [
        ("age above", "70"),
        ("For age", "40"),
        ("cut-off for age", "60"),
    ];
    let fixture = make_fixture(None, &replies, &[]).with_grown_tree(1);
    let test = fixture.get_root_test();
    assert_eq!(test.predicate, make_threshold(60.0));
    assert_eq!(
        fixture.state.describe_cut_off_claim(test).unwrap(),
        "The model gave no consistent cut-off for age; 60 is a guess."
    );
}

#[test]
fn a_figure_in_a_thousandfold_unit_is_only_a_guess() {
    let replies = [("age above", "0.06 mg/L"), ("For age", "0.06 mg/L")];
    let fixture = make_fixture(None, &replies, &[]).with_grown_tree(1);
    assert_eq!(fixture.get_root_test().predicate, make_threshold(60.0));
    assert_eq!(fixture.state.describe_cut_off("age"), None);
}

#[test]
fn a_number_with_no_cut_off_is_cut_only_at_its_typical_value() {
    let fixture = make_fixture(None, &[("- weight", "63")], &[]).with_grown_tree(4);
    let tests = list_tests(&fixture, "weight");
    assert!(tests.len() > 1);
    assert!((tests.iter()).all(|test| test.predicate == make_threshold(63.0)));
}

#[test]
fn typical_value_sets_the_branch_sizes() {
    let replies = [&AGE_CUT_OFF_REPLIES[..], &[("- age", "50-60")]].concat();
    let fixture = make_fixture(None, &replies, &[]).with_grown_tree(1);
    // In the range 20 to 80, 55 and 65 differ by 0.76 in logit, which is 1.39 in the level's logit.
    let share = fixture.state[ROOT.get_child(Side::Yes)].estimate.share;
    assert!((share - 0.2).abs() < 0.04, "{share}");
}

/// A table whose ages are 20 to 79, five rows each, and whose other features are constant.
fn make_uniform_age_fixture(cut_off: &'static str) -> GrowthFixture {
    let mut data = generate_patients(300, 0, |_, _, _| 0.5);
    data.table.columns[0] = Column::Number((0..300).map(|row| f64::from(20 + row / 5)).collect());
    data.table.columns[1] = Column::Category(vec![0; 300]);
    data.table.columns[3] = Column::Number(vec![50.0; 300]);
    make_fixture(
        Some(data),
        &[("age above", cut_off), ("For age", cut_off)],
        &[],
    )
}

#[test]
fn with_a_table_a_cut_off_is_used_only_if_it_keeps_the_gain() {
    for (cut_off, expected) in [("52", 52.0), ("77", 50.0)] {
        let fixture = make_uniform_age_fixture(cut_off).with_grown_tree(1);
        assert_eq!(fixture.get_root_test().predicate, make_threshold(expected));
    }
}

#[test]
fn a_cut_off_that_violates_min_leaf_leaves_the_searched_threshold() {
    // 135 rows are above 52, and 145 are above 50.
    let mut fixture = make_uniform_age_fixture("52");
    fixture.apply_event(TreeEvent::Options(GrowthOptions {
        min_leaf: Some(140),
        ..fixture.state.get_options().clone()
    }));
    let fixture = fixture.with_grown_tree(1);
    assert_eq!(fixture.get_root_test().predicate, make_threshold(50.0));
}

#[test]
fn many_labels_leave_the_details_unasked() {
    let data = generate_patients(300, 300, |age, _, _| age / 100.0);
    let fixture = make_fixture(Some(data), &AGE_CUT_OFF_REPLIES, &["age"]).with_grown_tree(1);
    assert!(!fixture.any_prompt_contains("guidelines") && !fixture.state.is_dismissed("age"));
    assert_eq!(fixture.state.get_base_rate_source(), BaseRateSource::Labels);
}

#[test]
fn an_irrelevant_feature_enters_no_tree_until_the_expert_overrules() {
    for data in [None, Some(generate_patients(300, 0, |_, _, _| 0.5))] {
        let mut fixture = make_fixture(data, &[], &["age"]).with_grown_tree(5);
        assert!(list_tests(&fixture, "age").is_empty());
        let importances = compute_feature_importances(&fixture.learner, &fixture.state);
        assert_eq!(importances[0].fitted.shift, 0.0);
        fixture.apply_event(TreeEvent::BeliefOverridden {
            feature: "age".into(),
            belief_override: Some(BeliefOverride::Scaled(1.0)),
        });
        assert_eq!(fixture.with_grown_tree(1).get_root_test().feature, "age");
    }
}

#[test]
fn labels_bring_an_irrelevant_feature_into_the_tree() {
    let data = generate_patients(300, 60, |age, _, _| f64::from(age > 50.0));
    let fixture = make_fixture(Some(data), &[], &["age"]).with_grown_tree(1);
    assert!(fixture.state.is_dismissed("age"));
    assert_eq!(fixture.get_root_test().feature, "age");
}

#[test]
fn a_model_that_doubts_every_feature_dismisses_none() {
    let fixture = make_fixture(None, &[], &["age", "smoker", "weight"]).with_grown_tree(1);
    assert_eq!(fixture.get_root_test().feature, "age");
}

#[test]
fn an_extreme_base_rate_is_moderated_so_that_leaves_decide_differently() {
    let replies = [("is ill is about", "0.01%"), ("is well is about", "99.99%")];
    let fixture = make_fixture(None, &replies, &[]).with_grown_tree(3);
    assert_eq!(
        fixture.state.get_base_rate_source(),
        BaseRateSource::ModeratedModel
    );
    assert!((fixture.state.compute_probs(ROOT)[0] - 0.24).abs() < 0.01);
    let decisions = fixture.state.compute_decisions();
    assert!((0..2).all(|class| decisions.values().any(|decision| *decision == class)));
}

#[test]
fn rates_that_do_not_add_up_are_discarded() {
    let replies = [("is ill is about", "90%"), ("is well is about", "95%")];
    let fixture = make_fixture(None, &replies, &[]).with_grown_tree(1);
    assert_eq!(
        fixture.state.get_base_rate_source(),
        BaseRateSource::Assumed
    );
    assert!((fixture.state.compute_probs(ROOT)[0] - 0.5).abs() < 1e-3);
}

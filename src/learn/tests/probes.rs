//! Tests of growth from probed beliefs without labels.

use super::*;
use crate::tree::{BeliefOverride, Veto, VetoTarget};

fn make_unlabelled_fixture() -> GrowthFixture {
    GrowthFixture::new(Some(generate_patients(300, 0, |_, _, _| 0.5)), true)
}

#[test]
fn splits_on_strongest_belief_and_preserves_parent_mean() {
    let mut fixture = make_unlabelled_fixture();
    let mut task = make_task();
    task.classes[0].rate = Some(0.2);
    fixture.apply_event(TreeEvent::Task(task));
    let fixture = fixture.with_grown_tree(3);
    assert_eq!(fixture.get_root_test().feature, "age");
    assert!(fixture.predict_risk(75.0, 2, 70.0) > 2.0 * fixture.predict_risk(25.0, 0, 30.0));
    assert!((fixture.state.compute_probs(ROOT)[0] - 0.2).abs() < 1e-3);
    for (id, node) in fixture.state.iter_nodes() {
        assert!((fixture.state.compute_probs(id)[0] - node.estimate.probs[0]).abs() < 1e-3);
    }
}

#[test]
fn probes_a_branch_only_if_it_has_guidance() {
    let fixture = make_unlabelled_fixture().with_grown_tree(2);
    assert!(!fixture.any_prompt_contains("where age is"));

    let mut fixture = make_unlabelled_fixture();
    fixture.apply_event(TreeEvent::Noted {
        node: ROOT,
        text: "a rural clinic".into(),
    });
    let fixture = fixture.with_grown_tree(2);
    assert!(
        fixture.any_prompt_contains("where age is high")
            && fixture.any_prompt_contains("where age is low")
    );
    assert!(
        ROOT.get_children()
            .iter()
            .all(|&id| !fixture.state[id].beliefs.is_empty())
    );
}

#[test]
fn grows_on_synthetic_rows_without_data() {
    let fixture = GrowthFixture::new(None, true).with_grown_tree(1);
    let yes = &fixture.state[ROOT.get_child(Side::Yes)].estimate;
    assert_eq!(
        fixture.get_root_test().predicate,
        Predicate::Threshold { threshold: 50.0 }
    );
    assert!(yes.rows.is_none() && (yes.share - 0.5).abs() < 0.05);
    assert_eq!(
        suggest_row_to_label(&fixture.learner, &fixture.state, &[]),
        None
    );
}

#[test]
fn excludes_vetoed_feature_and_adds_reason_to_prompt() {
    let mut fixture = make_unlabelled_fixture();
    fixture.apply_event(TreeEvent::Vetoed(Veto {
        node: ROOT,
        target: VetoTarget::Feature("age".into()),
        reason: "not recorded".into(),
        by: "the expert".into(),
    }));
    let fixture = fixture.with_grown_tree(3);
    let mut tests = fixture
        .state
        .iter_nodes()
        .filter_map(|(_, node)| node.get_test());
    assert!(tests.all(|test| test.feature != "age") && fixture.any_prompt_contains("not recorded"));
}

#[test]
fn steer_changes_root_split() {
    let root_feature_with_steer = |text: &str| {
        let mut fixture = make_unlabelled_fixture();
        fixture.apply_event(TreeEvent::Steered {
            node: ROOT,
            text: text.into(),
        });
        fixture.with_grown_tree(2).get_root_test().feature.clone()
    };
    assert_eq!(root_feature_with_steer("start with weight"), "weight");
    assert_ne!(root_feature_with_steer("avoid age"), "age");
}

#[test]
fn negated_belief_reverses_predictions() {
    let mut fixture = make_unlabelled_fixture();
    fixture.apply_event(TreeEvent::BeliefOverridden {
        feature: "age".into(),
        belief_override: Some(BeliefOverride::Scaled(-1.0)),
    });
    let fixture = fixture.with_grown_tree(2);
    assert!(fixture.predict_risk(25.0, 0, 50.0) > fixture.predict_risk(75.0, 0, 50.0));
    let age = &compute_feature_importances(&fixture.learner, &fixture.state)[0];
    assert!(age.fitted.shift < 0.0 && age.fitted.shift == -age.prior.as_ref().unwrap().shift);
}

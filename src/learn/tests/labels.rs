//! Tests of growth and calibration with labels.

use super::*;
use crate::{
    task::FeatureKind,
    tree::{BeliefOverride, GrowthMethod},
};

#[test]
fn learns_threshold_and_interaction_from_labels_only() {
    let risk = |age, smoker, _| f64::from(age > 63.0 && smoker == 1);
    let fixture =
        GrowthFixture::new(Some(generate_patients(1500, 1500, risk)), false).with_grown_tree(2);
    assert!(fixture.predict_risk(64.0, 1, 50.0) > 0.85);
    assert!(fixture.predict_risk(63.0, 1, 50.0) < 0.1 && fixture.predict_risk(64.0, 2, 50.0) < 0.1);
}

#[test]
fn few_labels_weaken_prior_and_many_reverse_it() {
    let risk_difference = |label_count| {
        let data = generate_patients(300, label_count, |age, _, _| f64::from(age < 45.0));
        let fixture = GrowthFixture::new(Some(data), true).with_grown_tree(2);
        let is_flagged = fixture
            .state
            .iter_nodes()
            .any(|(_, node)| labels_contradict_prior(&node.estimate));
        (
            fixture.predict_risk(75.0, 0, 50.0) - fixture.predict_risk(25.0, 0, 50.0),
            is_flagged,
        )
    };
    let [no_labels, few_labels, many_labels] = [0, 2, 200].map(risk_difference);
    assert!(
        0.0 <= few_labels.0 && few_labels.0 < no_labels.0 && !few_labels.1,
        "{few_labels:?} {no_labels:?}"
    );
    assert!(many_labels.0 < -0.8 && many_labels.1, "{many_labels:?}");
}

#[test]
fn monotonic_constraint_overrides_labels() {
    let risk = |age: f64, smoker, weight| match (smoker, weight > 50.0) {
        (0, _) | (_, true) => age / 90.0,
        _ => 1.0 - age / 90.0,
    };
    let risk_decreases_with_age = |fixture: &GrowthFixture| {
        let mut covariates =
            (0..3).flat_map(|smoker| [25.0, 45.0, 55.0, 75.0].map(|w| (smoker, w)));
        covariates.any(|(smoker, weight)| {
            let risk_at_age = |age: u8| fixture.predict_risk(age.into(), smoker, weight);
            (20..80).any(|age| risk_at_age(age + 1) < risk_at_age(age) - 1e-12)
        })
    };
    let mut fixture =
        GrowthFixture::new(Some(generate_patients(600, 600, risk)), false).with_grown_tree(4);
    assert!(risk_decreases_with_age(&fixture));
    fixture.apply_event(TreeEvent::BeliefOverridden {
        feature: "age".into(),
        belief_override: Some(BeliefOverride::Rises(0)),
    });
    fixture.apply_event(TreeEvent::Estimates(reestimate_subtree(
        &fixture.learner,
        &fixture.state,
        ROOT,
    )));
    assert!(!risk_decreases_with_age(&fixture));
    assert!(!risk_decreases_with_age(&fixture.with_grown_tree(4)));
}

#[test]
fn calibration_is_idempotent_and_limited_to_subtree() {
    for method in [GrowthMethod::Guided, GrowthMethod::Paper] {
        let mut fixture = GrowthFixture::new(Some(generate_patients(200, 0, |_, _, _| 0.5)), true)
            .with_grown_tree(2);
        for row in 0..100 {
            fixture.apply_event(TreeEvent::Labelled {
                row,
                class: Some(usize::from(row % 10 > 0)),
            });
        }
        let (subtree_root, initial_state) = (ROOT.get_child(Side::Yes), fixture.state.clone());
        let first_estimates =
            calibrate_subtree(&fixture.learner, &fixture.state, subtree_root, method, 0.1);
        assert!(
            first_estimates
                .iter()
                .all(|(id, _)| id.is_in_subtree(subtree_root))
        );
        fixture.apply_event(TreeEvent::Estimates(first_estimates.clone()));
        assert!(
            fixture.state.compute_probs(subtree_root)[0] < 0.25
                && initial_state.compute_probs(subtree_root)[0] > 0.6
        );
        assert_eq!(
            calibrate_subtree(&fixture.learner, &fixture.state, subtree_root, method, 0.1),
            first_estimates
        );
    }
}

#[test]
fn calibration_is_invariant_to_row_order() {
    let data = generate_patients(120, 120, |age, _, _| age / 100.0);
    let mut reversed = data.clone();
    reversed.labels.reverse();
    for column in &mut reversed.table.columns {
        match column {
            Column::Number(values) => values.reverse(),
            Column::Category(codes) => codes.reverse(),
            Column::Text(texts) => texts.reverse(),
        }
    }
    let state = GrowthFixture::new(Some(generate_patients(120, 0, |_, _, _| 0.5)), true)
        .with_grown_tree(2)
        .state;
    let calibrated = |data| {
        calibrate_subtree(
            &Learner::new(Some(Arc::new(data))),
            &state,
            ROOT,
            GrowthMethod::Guided,
            0.0,
        )
    };
    for ((_, a), (_, b)) in calibrated(data).iter().zip(&calibrated(reversed)) {
        assert!((a.probs[0] - b.probs[0]).abs() < 1e-9);
    }
}

#[test]
fn cart_probabilities_equal_observed_rates() {
    let fixture = GrowthFixture::new(
        Some(generate_patients(300, 80, |age, _, _| age / 100.0)),
        false,
    );
    let cart = crate::learn::grow::cart::fit_cart_baseline(&fixture.learner, &fixture.state);
    assert!(cart.iter_nodes().count() > 7 && cart[ROOT].estimate.rows == Some(80));
    for (_, node) in cart.iter_nodes() {
        let observed = f64::from(node.estimate.counts[0]) / f64::from(node.estimate.count_labels());
        assert!((node.estimate.probs[0] - observed).abs() < 1e-6);
    }
}

#[test]
fn suggests_only_unlabelled_unskipped_rows() {
    let fixture = GrowthFixture::new(Some(generate_patients(12, 10, |_, _, _| 0.5)), false);
    let suggest =
        |skipped: &[RowIndex]| suggest_row_to_label(&fixture.learner, &fixture.state, skipped);
    assert_eq!(
        [suggest(&[10]), suggest(&[11]), suggest(&[10, 11])],
        [Some(11), Some(10), None]
    );
}

#[test]
fn never_splits_on_high_cardinality_noise_feature() {
    for (label_count, with_model) in [(0, true), (400, false)] {
        let mut data = generate_patients(400, label_count, |age, _, weight| (age + weight) / 160.0);
        let mut rng = Rng::with_seed(1);
        data.table.columns[1] = Column::Category((0..400).map(|_| rng.u32(..80)).collect());
        let mut task = make_task();
        task.features[1].kind = FeatureKind::Category {
            categories: (0..80).map(|ward| format!("ward {ward}")).collect(),
            ordered: false,
        };
        let mut fixture = GrowthFixture::new(Some(data), with_model);
        fixture.apply_event(TreeEvent::Task(task));
        let fixture = fixture.with_grown_tree(3);
        let mut tests = fixture
            .state
            .iter_nodes()
            .filter_map(|(_, node)| node.get_test());
        assert!(
            tests.all(|test| test.feature != "smoker"),
            "{label_count} labels"
        );
    }
}

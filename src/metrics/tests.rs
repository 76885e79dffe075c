//! Worked values of each metric.

use super::*;

fn make_group(probs: &[f64], counts: &[u32]) -> PredictionGroup {
    let decision = crate::tree::argmax(probs.iter().copied());
    PredictionGroup {
        probs: probs.into(),
        decision,
        counts: counts.into(),
        ..PredictionGroup::default()
    }
}

fn assert_near(actual: &[f64], expected: &[f64]) {
    assert!(
        actual
            .iter()
            .zip(expected)
            .all(|(a, b)| (a - b).abs() < 1e-4),
        "{actual:?}"
    );
}

#[test]
fn binary_metrics_with_ties_match_reference_values() {
    let groups = [
        make_group(&[0.8, 0.2], &[2, 1]),
        make_group(&[0.3, 0.7], &[1, 5]),
        make_group(&[0.8, 0.2], &[1, 0]),
    ];
    let metrics = Metrics::from_groups(&groups).unwrap();
    // Of 24 positive-negative pairs, 15 are concordant and 3 + 5 are tied.
    let brier = (3.0 * 0.04 + 0.64 + 0.49 + 5.0 * 0.09) / 10.0;
    assert_near(
        &[
            metrics.auc.unwrap().value,
            metrics.accuracy,
            metrics.balanced_accuracy,
            metrics.f1,
            metrics.brier,
        ],
        &[19.0 / 24.0, 0.8, 19.0 / 24.0, 0.75, brier],
    );
    assert_eq!(metrics.confusion, [[3, 1], [1, 5]]);
    assert_eq!(metrics.roc, [(0.0, 0.0), (1.0 / 6.0, 0.75), (1.0, 1.0)]);
    assert_eq!(
        (metrics.reliability[1].observed, metrics.reliability[1].rows),
        (0.75, 4)
    );
    let auc = metrics.auc.unwrap();
    assert!(0.3 < auc.low && auc.low < 0.5 && 0.9 < auc.high && auc.high < 1.0);
}

#[test]
fn multiclass_metrics_use_one_vs_rest() {
    let groups = [
        make_group(&[0.6, 0.3, 0.1], &[4, 0, 0]),
        make_group(&[0.1, 0.5, 0.4], &[0, 4, 2]),
    ];
    let metrics = Metrics::from_groups(&groups).unwrap();
    let auc = (1.0 + 5.0 / 6.0 + 0.75) / 3.0;
    assert_near(
        &[
            metrics.auc.unwrap().value,
            metrics.balanced_accuracy,
            metrics.f1,
        ],
        &[auc, 2.0 / 3.0, 0.6],
    );
}

#[test]
fn rejects_too_few_labels_and_gives_perfect_auc_an_interval() {
    assert_eq!(
        Metrics::from_groups(&[make_group(&[0.5, 0.5], &[4, 5])]),
        Err(InsufficientLabels { labelled: 9 })
    );
    assert_eq!(
        Metrics::from_groups(&[make_group(&[0.5, 0.5], &[1, 20])])
            .unwrap()
            .auc,
        None
    );
    let perfect = compute_auc(&[
        make_group(&[0.9, 0.1], &[5, 0]),
        make_group(&[0.1, 0.9], &[0, 5]),
    ])
    .unwrap();
    assert!(perfect.value == 1.0 && perfect.low < 0.7);
}

#[test]
fn wilson_interval_matches_reference_values() {
    let (low, high) = compute_wilson_interval(7.0, 10.0);
    assert_near(&[low, high], &[0.3968, 0.8922]);
}

fn list_bounds(interval: Option<ConfidenceInterval>) -> [f64; 3] {
    let ConfidenceInterval { value, low, high } = interval.unwrap();
    [value, low, high]
}

#[test]
fn diagnostic_rates_ks_and_net_benefit_match_reference_values() {
    let groups = [
        make_group(&[0.7, 0.3], &[30, 15]),
        make_group(&[0.2, 0.8], &[10, 45]),
    ];
    let metrics = Metrics::from_groups(&groups).unwrap();
    let rates = metrics.compute_diagnostic_rates(0).list_rates();
    // The intervals are from statsmodels' proportion_confint(method="wilson").
    let expected = [
        [30.0 / 40.0, 0.59806, 0.85813],
        [45.0 / 60.0, 0.62768, 0.84223],
        [30.0 / 45.0, 0.52070, 0.78641],
        [45.0 / 55.0, 0.69670, 0.89812],
    ];
    for ((_, rate), expected) in rates.into_iter().zip(expected) {
        assert_near(&list_bounds(rate), &expected);
    }
    assert_eq!(metrics.ks, Some(0.5));
    let get_benefits = |threshold: f64| {
        let mut points = metrics.decision_curve.iter();
        let point = points.find(|point| point.threshold == threshold).unwrap();
        [point.model, point.treat_all]
    };
    assert_near(&get_benefits(0.2), &[0.25, 0.25]);
    assert_near(&get_benefits(0.25), &[0.3 - 0.15 / 3.0, 0.2]);
    assert_near(&get_benefits(0.75), &[0.0, -1.4]);
}

#[test]
fn weighted_metrics_match_reference_values() {
    let mut groups = [0.8, 0.3].map(|prob| make_group(&[prob, 1.0 - prob], &[0, 0]));
    let labels = [0, 0, 0, 1, 1, 0, 1, 1, 1, 1];
    let weights = [1.0, 2.0, 3.0, 1.0, 1.0, 4.0, 1.0, 1.0, 2.0, 2.0];
    for (index, (label, weight)) in labels.into_iter().zip(weights).enumerate() {
        groups[index / 5].add_row(label, Some(weight));
    }
    let metrics = Metrics::from_groups(&groups).unwrap();
    // From scikit-learn, with sample_weight.
    assert_near(
        &[metrics.auc.unwrap().value, metrics.brier, metrics.accuracy],
        &[0.675, 0.22333, 0.66667],
    );
    // The four positives have an effective size of 100 / 30.
    let sensitivity = metrics.compute_diagnostic_rates(0).sensitivity;
    assert_near(&list_bounds(sensitivity), &[0.6, 0.18402, 0.90890]);
    assert_eq!(metrics.confusion, [[3, 1], [2, 4]]);
}

#[test]
fn constant_prediction_in_each_fold_has_an_auc_of_one_half() {
    // Each fold predicts the base rate of the other.
    let mut groups = [
        make_group(&[0.4, 0.6], &[6, 4]),
        make_group(&[0.6, 0.4], &[4, 6]),
    ];
    assert_near(&[compute_auc(&groups).unwrap().value], &[0.4]);
    groups[1].fold = 1;
    assert_eq!(compute_auc(&groups).unwrap().value, 0.5);
}

#[test]
fn interval_over_two_folds_has_three_times_the_variance() {
    let compute_logit_width = |folds: [usize; 2]| {
        let groups = folds.map(|fold| {
            let groups = [
                make_group(&[0.7, 0.3], &[30, 15]),
                make_group(&[0.2, 0.8], &[10, 45]),
            ];
            groups.map(|group| PredictionGroup { fold, ..group })
        });
        let [_, low, high] = list_bounds(compute_auc(&groups.concat()));
        (high / (1.0 - high) / (low / (1.0 - low))).ln()
    };
    let ratio = compute_logit_width([0, 1]) / compute_logit_width([0, 0]);
    assert_near(&[ratio], &[3f64.sqrt()]);
}

#[test]
fn narrow_table_wraps_its_widest_column() {
    let row = ["glucose is above 125", "40"].map(String::from);
    let table = TextTable::new("", ["Leaf", "Rows"], [row]);
    let (header, rows) = table.format_lines(16, str::to_string);
    assert_eq!(header, ["Leaf        Rows"]);
    assert_eq!(rows, ["glucose is  40", " above 125"]);
    let (_, rows) = table.format_lines(13, str::to_string);
    assert_eq!(rows, ["glucose is", " above 125", "         40"]);
}

#[test]
fn rule_labels_sum_every_cell_that_matches_the_rule() {
    let state = crate::tree::TreeState::new(
        crate::task::tests::make_clinic_task(),
        Default::default(),
        vec![],
    );
    let rule_set = crate::tree::rules::tests::make_age_rule_set();
    assert_eq!(
        describe_rule_labels(&state, &rule_set, 0).unwrap(),
        "Labels: 7 of 9 ill, 78% (45% to 94%)."
    );
}

#[test]
fn the_largest_counts_do_not_overflow() {
    let groups = [0.8, 0.2].map(|prob| make_group(&[prob, 1.0 - prob], &[u32::MAX; 2]));
    let auc = Metrics::from_groups(&groups).unwrap().auc.unwrap();
    assert!((auc.value - 0.5).abs() < 1e-9);
}

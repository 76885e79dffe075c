//! Patterns finer than the global bins and the teacher's samples, on large tables.

use super::*;
use crate::{
    learn::teacher::model::TeacherModel,
    task::FeatureKind,
    tree::{RuleSet, Split},
};

/// Ages are replaced by log-normal amounts, of which about 0.13% exceed 1,000. `is_positive` takes
/// the amount and the weight.
fn build_amounts_fixture(
    row_count: usize,
    is_positive: impl Fn(f64, f64) -> bool,
) -> GrowthFixture {
    let mut data = generate_patients(row_count, 0, |_, _, _| 0.5);
    let mut rng = Rng::with_seed(3);
    let mut sample_amount = || {
        let normal = (0..12).map(|_| rng.f64()).sum::<f64>() - 6.0;
        (3.3 + 1.2 * normal).exp()
    };
    let amounts: Vec<f64> = (0..row_count).map(|_| sample_amount()).collect();
    let Column::Number(weights) = &data.table.columns[3] else {
        unreachable!("the fourth column is numeric")
    };
    let labels = amounts
        .iter()
        .zip(weights)
        .map(|(a, w)| Some(usize::from(!is_positive(*a, *w))));
    data.labels = labels.collect();
    data.table.columns[0] = Column::Number(amounts);
    GrowthFixture::new(Some(data), false)
}

fn count_errors(fixture: &GrowthFixture) -> usize {
    let (data, state) = (fixture.learner.get_dataset().unwrap(), &fixture.state);
    let predictions =
        state.predict_rows(state.make_routing_context(&data.table), &data.working_rows);
    let decisions = predictions
        .index_by_row
        .iter()
        .map(|&index| predictions.distinct[index as usize].decision);
    decisions
        .zip(&data.labels)
        .filter(|(decision, label)| Some(*decision) != **label)
        .count()
}

fn install_rules(fixture: &mut GrowthFixture, rule_count: usize) {
    let draft = RuleSet {
        predicts: true,
        ..RuleSet::default()
    };
    let set = distill_rules(
        &fixture.learner,
        &fixture.state,
        draft,
        RuleCount::AtMost(rule_count),
        &JobHandle::default(),
    );
    fixture.apply_event(TreeEvent::Rules(Some(Box::new(set.unwrap()))));
}

#[test]
fn growth_and_refinement_find_a_cut_in_a_rare_tail() {
    let expected = Predicate::Threshold { threshold: 1000.0 };
    let mut fixture =
        build_amounts_fixture(100_000, |amount, _| amount > 1000.0).with_grown_tree(1);
    assert_eq!(
        (&fixture.get_root_test().predicate, count_errors(&fixture)),
        (&expected, 0)
    );

    let test = SplitTest {
        predicate: Predicate::Threshold { threshold: 600.0 },
        ..fixture.get_root_test().clone()
    };
    let mut candidate = Box::new(evaluate_test(&fixture.learner, &fixture.state, ROOT, &test));
    candidate.split = Split {
        test,
        ..candidate.split
    };
    fixture.apply_event(TreeEvent::Split {
        node: ROOT,
        candidate,
        depth: 0,
    });
    let job = JobContext {
        client: None,
        handle: JobHandle::default(),
        on_event: Box::new(drop),
    };
    let events = refine_subtree(
        &fixture.learner,
        &fixture.state,
        ROOT,
        None,
        &job,
        &SearchProgress::default(),
    );
    events
        .unwrap()
        .into_iter()
        .for_each(|event| fixture.apply_event(event));
    assert_eq!(fixture.get_root_test().predicate, expected);
}

#[test]
fn one_rule_finds_a_rare_tail() {
    let mut fixture = build_amounts_fixture(20_000, |amount, _| amount > 1000.0);
    install_rules(&mut fixture, 1);
    assert_eq!(count_errors(&fixture), 0);
}

#[test]
fn two_splits_or_one_rule_find_a_band_narrower_than_a_bin() {
    let is_in_band = |amount: f64, _| amount > 60.0 && amount <= 60.3;
    let mut fixture = build_amounts_fixture(20_000, is_in_band).with_grown_tree(2);
    assert_eq!(count_errors(&fixture), 0);
    install_rules(&mut fixture, 1);
    assert_eq!(count_errors(&fixture), 0);
}

#[test]
fn a_cut_below_the_root_is_exact() {
    let is_positive = |amount, weight| weight > 70.0 && amount > 333.0;
    assert_eq!(
        count_errors(&build_amounts_fixture(20_000, is_positive).with_grown_tree(2)),
        0
    );
}

#[test]
fn the_fit_trains_on_every_label_of_a_rare_class() {
    let mut data = generate_patients(40_000, 40_000, |_, _, _| 0.0);
    data.labels[..10].fill(Some(0));
    let fixture = GrowthFixture::new(Some(data), false);
    let teacher = TeacherModel::from_labels_only(
        fixture.learner.get_training_sample(&fixture.state),
        &fixture.state,
    );
    let (training, odds_factors) = teacher.sample_training_rows(&teacher.rows);
    assert_eq!(training.iter().filter(|(_, class)| *class == 0).count(), 10);
    // The other class is sampled at 4,000 in 40,000.
    assert_eq!(odds_factors, [0.1, 1.0]);
}

#[test]
fn one_split_recovers_the_best_grouping_of_a_thousand_categories() {
    const ROW_COUNT: usize = 30_000;
    let mut data = generate_patients(ROW_COUNT, 0, |_, _, _| 0.5);
    let mut rng = Rng::with_seed(5);
    let codes: Vec<u32> = (0..ROW_COUNT).map(|_| rng.u32(..1000)).collect();
    let labels = codes
        .iter()
        .map(|code| Some(usize::from((code % 2 == 0) == (rng.f64() < 0.85))));
    data.labels = labels.collect();
    // CART's best split gives each category to its majority class.
    let mut counts = [[0; 2]; 1000];
    for (code, label) in codes.iter().zip(&data.labels) {
        counts[*code as usize][label.unwrap()] += 1;
    }
    let cart_errors: usize = counts.iter().map(|[a, b]| a.min(b)).sum();
    data.table.columns[1] = Column::Category(codes);
    let mut task = make_task();
    task.features[1].kind = FeatureKind::Category {
        categories: (0..1000).map(|index| format!("ward {index}")).collect(),
        ordered: false,
    };
    let mut fixture = GrowthFixture::new(Some(data), false);
    fixture.apply_event(TreeEvent::Task(task));
    assert_eq!(count_errors(&fixture.with_grown_tree(1)), cart_errors);
}

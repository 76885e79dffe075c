//! Cross-validated scores, their comparators, and what they must not read.

use std::fmt::Write;

use espalier::{
    controller::{Command, Controller, CrossValidationStatus, TreeEdit},
    metrics::CrossValidation,
    tree::{DecisionPolicy, NodeId, VetoTarget},
};
use serde_json::Value;

use crate::support::*;

/// Grows `csv` with `options`, and returns the output of `eval --cv 4`.
fn cross_validate_table(csv: &str, options: &str) -> Value {
    let env = TestEnv::new();
    env.write_file("t.csv", csv);
    env.run_expecting_success(&format!(
        "grow t.csv --target y --model none -o s --holdout 0 {options}"
    ));
    env.run_and_parse_json("eval s --cv 4 --json")
}

fn assert_interval_covers_chance(report: &Value) {
    let [low, high] = [0, 1].map(|index| report["auc_interval"][index].as_f64().unwrap());
    assert!(low < 0.5 && 0.5 < high, "{}", report["auc"]);
}

fn get_validation(controller: &Controller) -> CrossValidation {
    match controller.get_cross_validation() {
        CrossValidationStatus::Ready(validation) => validation.clone(),
        _ => panic!("there is no cross-validated score"),
    }
}

#[test]
fn noise_scores_at_chance_with_a_forced_size_and_with_repeated_rows() {
    let mut rng = fastrand::Rng::with_seed(1);
    for value_count in [1000, 4] {
        let mut csv = String::from("a,b,c,y\n");
        for _ in 0..200 {
            let [a, b, c] = [(); 3].map(|()| rng.u32(..value_count));
            writeln!(csv, "{a},{b},{c},{}", rng.bool()).unwrap();
        }
        assert_interval_covers_chance(&cross_validate_table(&csv, "--conditions 15"));
    }
}

#[test]
fn rows_of_one_group_do_not_predict_each_other() {
    let (mut rng, mut csv) = (fastrand::Rng::with_seed(2), String::from("site,a,b,y\n"));
    for site in 0..24 {
        let (a, label) = (rng.u32(..1000), site % 2 == 0);
        for _ in 0..6 {
            writeln!(csv, "s{site},{a},{},{label}", rng.u32(..1000)).unwrap();
        }
    }
    let compute_auc = |options| cross_validate_table(&csv, options)["auc"].as_f64().unwrap();
    assert!(compute_auc("--conditions 15 --min-leaf 1") > 0.9);
    assert!(compute_auc("--conditions 15 --min-leaf 1 --group site") < 0.75);
}

#[test]
fn cv_reads_no_held_out_row_and_records_no_look() {
    let env = TestEnv::with_grown_session();
    let before = env.read_file("s.espalier");
    let report = env.run_and_parse_json("eval s.espalier --cv 3 --by sex --json");
    assert_eq!(env.read_file("s.espalier"), before);
    let tree = env.run_and_parse_json("export s.espalier --draft");
    let working_count = &tree["nodes"][0]["estimate"]["rows"];
    assert_eq!(
        (&report["labelled"], &report["fold_count"]),
        (working_count, &3.into())
    );
    for comparator in ["cart", "logistic", "single_feature"] {
        assert_eq!(&report[comparator]["labelled"], working_count);
    }
    assert_eq!(report["single_feature"]["feature"], "glucose");
    assert_eq!(report["splits"][0]["feature_fold_count"], 3);
    let leaves = report["leaves"].as_array().unwrap();
    let row_count: u64 = leaves
        .iter()
        .map(|leaf| leaf["rows"].as_u64().unwrap())
        .sum();
    assert_eq!(*working_count, row_count);
    assert_eq!(leaves.last().unwrap()["cumulative_gain"], 1.0);
    assert!(report["auc"].as_f64() < tree["metrics"]["working"]["auc"]["value"].as_f64());
    assert!(report["groups"]["female"]["sensitivity"].is_f64());
    assert!(
        env.run_expecting_failure("eval s.espalier --cv 900")
            .contains("900 folds")
    );
}

#[test]
fn eval_without_held_out_rows_cross_validates_trees_and_rules() {
    let env = TestEnv::new();
    env.write_file("t.csv", generate_clinic_csv(100, 100));
    for (command, table) in [("grow --conditions 2", "leaves"), ("distill", "rules")] {
        env.run_expecting_success(&format!(
            "{command} t.csv --target outcome --model none --holdout 0 -o s --force"
        ));
        let report = env.run_and_parse_json("eval s --json");
        assert_eq!(report["rows"], "cross-validated");
        assert!(report[table][0]["observed_interval"].is_array(), "{report}");
    }
}

#[test]
fn score_follows_costs_locks_and_vetoes_in_every_model() {
    let env = TestEnv::new();
    let mut controller = env.create_grown_controller();
    run_to_completion(&mut controller, Command::CrossValidate(Some(2)));
    let mut apply_edit = |edit| {
        run_to_completion(&mut controller, Command::Edit(edit));
        get_validation(&controller)
    };
    let costly = apply_edit(TreeEdit::SetDecisionPolicy(DecisionPolicy::Costs(vec![
        1e6, 1.0,
    ])));
    for metrics in [
        &costly.metrics,
        costly.comparators.logistic.as_ref().unwrap(),
    ] {
        assert_eq!(metrics.confusion[0][1], 0);
    }
    let vetoed = apply_edit(TreeEdit::Veto {
        node: NodeId::ROOT,
        target: VetoTarget::Feature("glucose".into()),
        reason: String::new(),
    });
    let list_aucs = |validation: &CrossValidation| {
        let scores = validation.comparators.list_scores().into_iter();
        let metrics = scores
            .map(|(_, metrics)| metrics)
            .chain([&validation.metrics]);
        Vec::from_iter(metrics.map(|metrics| metrics.auc.unwrap().value))
    };
    let (aucs, vetoed_aucs) = (list_aucs(&costly), list_aucs(&vetoed));
    assert_eq!(vetoed_aucs.len(), 4);
    assert!(
        aucs.iter()
            .zip(&vetoed_aucs)
            .all(|(before, after)| after < before)
    );
    let edited = apply_edit(TreeEdit::ForceFeature(NodeId::ROOT, "sex".into()));
    assert!(
        edited
            .notes
            .concat()
            .contains("the folds lack those at 1 node")
    );
    assert_eq!(edited.metrics.auc, vetoed.metrics.auc);
    let locked = apply_edit(TreeEdit::SetLocked(NodeId::ROOT, true));
    assert!(
        locked
            .splits
            .iter()
            .all(|split| split.is_locked && split.fold_count == 2)
    );
    assert!(locked.notes.concat().contains("optimistic"));
}

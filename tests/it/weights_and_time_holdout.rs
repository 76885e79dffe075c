//! `--weight` and `--holdout-by`.

use std::fmt::Write;

use espalier::{
    controller::{Command, TreeEdit},
    session::Session,
    task::FeatureRole,
};
use serde_json::Value;

use crate::support::*;

const GROW_ARGS: &str = "t.csv --target y --model none -o s --force";

/// The class follows `a` in two rows of three, which have weight 1. In the others it follows `b`.
fn generate_weighted_csv(high_weight: f64, low_weight: f64) -> String {
    let (mut rng, mut csv) = (fastrand::Rng::with_seed(3), String::from("a,b,w,y\n"));
    for row in 0..240 {
        let (a, b) = (rng.u32(..100), rng.u32(..100));
        let (weight, is_positive) = match row % 3 {
            0 => (high_weight, b >= 70),
            _ => (low_weight, a >= 70),
        };
        writeln!(
            csv,
            "{a},{b},{weight},{}",
            if is_positive { "yes" } else { "no" }
        )
        .unwrap();
    }
    csv
}

fn grow_nodes(env: &TestEnv, csv: String, options: &str) -> Value {
    env.write_file("t.csv", csv);
    env.run_expecting_success(&format!(
        "grow {GROW_ARGS} --holdout 0 --conditions 1 {options}"
    ));
    env.run_and_parse_json("export s --draft")["nodes"].take()
}

#[test]
fn weights_decide_the_split_the_leaf_rates_and_every_score() {
    let env = TestEnv::new();
    let equal = grow_nodes(&env, generate_weighted_csv(0.3, 0.3), "--weight w");
    let csv_without_weights = generate_weighted_csv(0.3, 0.3)
        .replace(",0.3", "")
        .replace(",w", "");
    let unweighted = grow_nodes(&env, csv_without_weights, "");
    assert_eq!(unweighted[0]["test"]["feature"], "a");
    assert_eq!(
        (&equal[0]["test"], &equal[2]["probs"]),
        (&unweighted[0]["test"], &unweighted[2]["probs"])
    );

    let weighted = grow_nodes(&env, generate_weighted_csv(20.0, 1.0), "--weight w");
    assert_eq!(weighted[0]["test"]["feature"], "b");
    // Above 70, the weighted rate is about (20 + 2 * 0.3) / 22, and the unweighted one 0.53.
    assert!(
        weighted[2]["probs"][0].as_f64().unwrap() > 0.75,
        "{}",
        weighted[2]
    );
    for command in ["eval s t.csv --json", "eval s --cv 3 --json"] {
        let report = env.run_and_parse_json(command);
        assert!(
            report["leaves"][0]["observed"].as_f64().unwrap() > 0.8,
            "{report}"
        );
        assert_eq!(report["single_feature"]["feature"], "b");
        assert!(report["cart"]["auc"].as_f64().unwrap() > 0.85);
    }
    let mut controller = create_controller(Session::open(&env.get_path("s")).unwrap().into());
    let edit = TreeEdit::SetFeatureRole("w".into(), FeatureRole::Used);
    let error = controller.run_command(Command::Edit(edit)).unwrap_err();
    assert!(error.to_string().contains("holds the case weights"));
    drop(controller);
    env.write_file("new.csv", "a,b\n1,2\n");
    env.run_expecting_success("predict s new.csv");

    env.run_expecting_success(&format!("distill {GROW_ARGS} --holdout 0 --weight w"));
    let rules = env.run_and_parse_json("export s --draft")["rule_set"]["rules"].take();
    assert_eq!(rules[0]["conditions"][0]["test"]["feature"], "b");
}

#[test]
fn invalid_weights_and_order_columns_are_rejected() {
    let env = TestEnv::new();
    for (cells, option, expected) in [
        (
            ["1", "-2"],
            "--weight w",
            "row 3, column \"w\": \"-2\" is not a weight",
        ),
        (["1", ""], "--weight w", "is not a weight"),
        (["1", "heavy"], "--weight w", "is not a weight"),
        (
            ["0", "0"],
            "--weight w",
            "every weight in column \"w\" is 0",
        ),
        (["1", "2"], "--weight v", "there is no column \"v\""),
        (["1", "2"], "--weight y", "is the target"),
        (["1", "2"], "--holdout-by y", "is the target"),
        (["1", "soon"], "--holdout-by w", "is not a number or a date"),
        (["1", "1"], "--holdout-by w", "several values"),
    ] {
        let rows =
            (0..20).map(|row| format!("{},{},{}\n", row * 7 % 13, cells[row % 2], row % 3 == 0));
        env.write_file("t.csv", format!("a,w,y\n{}", String::from_iter(rows)));
        let message = env.run_expecting_failure(&format!("grow {GROW_ARGS} {option}"));
        assert!(
            message.contains(expected) && !env.get_path("s").exists(),
            "{message}"
        );
    }
}

#[test]
fn holdout_by_takes_the_latest_dates_with_their_ties_and_groups() {
    let env = TestEnv::new();
    // Day-first dates in 10 months, of which the text order would be by day. Site 0 spans two.
    let format_row = |row: usize| {
        let (month, site) = (row * 7 % 10 + 1, row * 7 % 10 % 9);
        format!(
            "{}/{month:02}/2024,s{site},{},{}\n",
            25 - month,
            row * 31 % 97,
            month > 8 || row.is_multiple_of(3)
        )
    };
    env.write_file(
        "t.csv",
        format!(
            "day,site,a,y\n{}",
            String::from_iter((0..100).map(format_row))
        ),
    );
    let count_held_out = |options: &str| {
        env.run_expecting_success(&format!(
            "grow {GROW_ARGS} --conditions 1 --holdout-by day {options}"
        ));
        let confusion = env.run_and_parse_json("eval s --json")["confusion"].take();
        [0, 1].map(|label| {
            confusion[label][0].as_u64().unwrap() + confusion[label][1].as_u64().unwrap()
        })
    };
    assert_eq!(count_held_out("--holdout 0.22"), [20, 0]);
    assert_eq!(count_held_out("--group site"), [14, 6]);
    assert!(
        env.run_expecting_failure("grow s --model none --holdout-by a")
            .contains("--holdout-by cannot be changed")
    );
}

//! `drift`, on a session and on an exported tree whose training file is gone.

use serde_json::Value;

use crate::support::*;

fn get_psi(report: &Value, name: &str) -> f64 {
    let mut features = report["features"].as_array().unwrap().iter();
    let feature = features.find(|feature| feature["name"] == name).unwrap();
    feature["psi"].as_f64().unwrap()
}

/// Unlabelled patients whose glucose is 60 higher, without the column of sex.
fn generate_shifted_csv() -> String {
    let shift_row = |line: &str| {
        let cells: Vec<&str> = line.split(',').collect();
        let glucose = cells[2]
            .parse()
            .map_or(cells[2].into(), |value: u32| (value + 60).to_string());
        format!("{},{glucose},{}\n", cells[1], cells[3])
    };
    generate_clinic_csv(300, 0).lines().map(shift_row).collect()
}

#[test]
fn drift_finds_the_shifted_feature_without_the_training_file() {
    let env = TestEnv::new();
    env.write_file("shifted.csv", generate_shifted_csv());
    env.write_file("same.csv", env.read_file("clinic.csv"));
    for (command, session) in [("grow --conditions 3", "t"), ("distill", "r")] {
        env.run_expecting_success(&format!(
            "{command} clinic.csv --target outcome --model none --holdout 0 -o {session}"
        ));
        env.run_expecting_success(&format!("export {session} --draft -o {session}.json"));
    }
    std::fs::remove_file(env.get_path("clinic.csv")).unwrap();
    for tree in ["t", "t.json", "r.json"] {
        let same = env.run_and_parse_json(&format!("drift {tree} same.csv --json"));
        assert_eq!(
            (get_psi(&same, "glucose"), get_psi(&same, "smoker")),
            (0.0, 0.0)
        );
        assert!(
            same["leaf_psi"] == 0.0 && same["metrics"]["auc"].is_f64(),
            "{same}"
        );
        let shifted = env.run_and_parse_json(&format!("drift {tree} shifted.csv --json"));
        assert_eq!(shifted["features"].as_array().unwrap().len(), 3);
        assert!(get_psi(&shifted, "glucose") > 0.25 && get_psi(&shifted, "age") < 0.1);
        assert!(shifted["leaf_level"] == "large" && shifted["metrics"].is_null());
    }
}

#[test]
fn exported_histograms_hold_no_rare_value() {
    let env = TestEnv::new();
    let format_row = |row: u32| {
        let town = if row == 7 {
            "Rare"
        } else {
            ["North", "South"][row as usize % 2]
        };
        format!("{}.37,{town},{}\n", 41_003 + row * 977, row > 50)
    };
    env.write_file(
        "t.csv",
        format!(
            "salary,town,y\n{}",
            String::from_iter((0..100).map(format_row))
        ),
    );
    env.run_expecting_success("grow t.csv --target y --model none --holdout 0 --conditions 1 -o s");
    let reference = env.run_and_parse_json("export s --draft")["drift_reference"].to_string();
    assert!(
        reference.contains("North") && reference.contains("edges"),
        "{reference}"
    );
    assert!(
        !reference.contains("Rare") && !reference.contains(".37"),
        "{reference}"
    );
}

#[test]
fn earlier_formats_are_compared_as_far_as_they_allow() {
    let env = TestEnv::with_fixtures();
    let [session, tree] = ["v1.espalier", "v1.json"]
        .map(|name| env.run_and_parse_json(&format!("drift {name} v1.csv --json")));
    assert!(get_psi(&session, "glucose") < 0.1);
    assert!(tree["features"] == serde_json::json!([]) && tree["leaf_psi"].is_f64());
}

#[test]
fn screen_compares_a_picked_file() {
    let env = TestEnv::with_fixtures();
    let mut screen = PtyProcess::spawn(&env, "v1.espalier --model none");
    screen
        .wait_for_text("working,")
        .send_keys("md")
        .wait_for_text("Compare a file");
    screen
        .send_keys(&["v1.csv", ENTER].concat())
        .wait_for_text("Leaf shares: PSI 0.0");
}

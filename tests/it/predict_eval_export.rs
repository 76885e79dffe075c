//! `predict`, `eval` and `export`. tests/conformance.py runs the exports on their engines.

use serde_json::{Value, json};

use crate::support::*;

const FORMATS: [&str; 6] = ["json", "sql", "python", "pmml", "html", "mermaid"];

fn capture_stderr(env: &TestEnv, args: &str) -> String {
    String::from_utf8(env.run_cli(args).stderr).unwrap()
}

/// Exports the session's tree to `t.json`, after applying `modify` to its JSON.
fn write_modified_tree(env: &TestEnv, modify: impl FnOnce(&mut Value)) {
    let mut tree = env.run_and_parse_json("export s.espalier --draft");
    modify(&mut tree);
    env.write_file("t.json", tree.to_string());
}

#[test]
fn predict_matches_columns_by_name_and_reports_unusable_values() {
    let env = TestEnv::with_grown_session();
    env.write_file(
        "a.csv",
        "id,age,glucose,smoker,sex\n=cmd(),70,190,current,male\nb,25,,never,male\n",
    );
    env.write_file(
        "b.csv",
        "Sex;GLUCOSE;Smoker;age;id\nmale;190,0;Current;70;=cmd()\nmale;NA;never;25;b\n",
    );
    let output = env.run_expecting_success("predict s.espalier a.csv --keep id");
    assert!(
        output.starts_with("id,prediction,p_ill,p_well,leaf\n'=cmd(),ill,0."),
        "{output}"
    );
    assert_eq!(
        env.run_expecting_success("predict s.espalier b.csv --keep id"),
        output
    );
    assert!(
        capture_stderr(&env, "predict s.espalier b.csv").contains("\"glucose\": 1 missing value")
    );
    env.write_file(
        "mmol.csv",
        "age,glucose,smoker,sex\n70,9.5,never,male\n60,5.5,never,male\n",
    );
    assert!(
        env.run_expecting_failure("predict s.espalier mmol.csv")
            .contains("another unit")
    );
    env.write_file("c.csv", "id,smoker,sex\na,never,male\n");
    assert!(
        env.run_expecting_failure("predict s.espalier c.csv")
            .contains("[\"age\", \"glucose\"]")
    );
}

#[test]
fn output_never_overwrites_data_or_session() {
    let env = TestEnv::with_grown_session();
    for args in [
        "predict s.espalier clinic.csv -o clinic.csv",
        "export s.espalier --draft -o s.espalier",
    ] {
        assert!(
            env.run_expecting_failure(&format!("{args} --force"))
                .contains("no output may replace")
        );
    }
    env.write_file("out.csv", "kept");
    env.write_file(
        "bad.csv",
        "age,glucose,smoker,sex\n50,100,never,male\n50,high,never,male\n",
    );
    assert!(
        env.run_expecting_failure("predict s.espalier bad.csv -o out.csv --force")
            .contains("row 3")
    );
    assert_eq!(env.read_file("out.csv"), "kept");
}

#[test]
fn eval_records_holdout_evaluation_and_groups_metrics() {
    let env = TestEnv::with_grown_session();
    assert!(
        env.run_expecting_failure("eval s.espalier --by sx")
            .contains("sex")
    );
    let metrics = env.run_and_parse_json("eval s.espalier --by sex --json");
    let group_sizes =
        ["female", "male"].map(|group| metrics["groups"][group]["labelled"].as_u64().unwrap());
    assert_eq!(
        (&metrics["rows"], group_sizes[0] + group_sizes[1]),
        (&json!("held-out"), 60)
    );
    assert!(metrics["auc"].as_f64().unwrap() > 0.75 && metrics["cart"]["auc"].is_number());
    assert!(
        env.run_expecting_success("eval s.espalier clinic.csv")
            .contains("Logistic regression")
    );
    assert_eq!(
        env.run_and_parse_json("show s.espalier --json")["metrics"]["held_out_looks"],
        1
    );
    env.write_file("few.csv", generate_clinic_csv(30, 5));
    assert!(
        env.run_expecting_success("eval s.espalier few.csv")
            .contains("too few labels")
    );
}

#[test]
fn approval_survives_reformatting_but_not_modification() {
    let env = TestEnv::with_grown_session();
    env.run_expecting_success("approve s.espalier --by Reviewer");
    write_modified_tree(&env, |_| {});
    assert_eq!(
        env.run_expecting_success("export t.json"),
        env.run_expecting_success("export s.espalier")
    );
    assert_eq!(
        env.run_expecting_success("predict t.json clinic.csv"),
        env.run_expecting_success("predict s.espalier clinic.csv")
    );
    assert!(
        !env.read_file("t.json").contains("P00"),
        "an export names no row"
    );
    write_modified_tree(&env, |tree| {
        tree["nodes"][0]["test"]["threshold"] = json!(99)
    });
    assert!(
        env.run_expecting_failure("export t.json")
            .contains("approval no longer holds")
    );
    for format in &FORMATS[1..] {
        assert!(
            env.run_expecting_success(&format!("export t.json --draft --format {format}"))
                .contains("DRAFT")
        );
    }
}

#[test]
fn unsupported_question_test_error_names_node() {
    let env = TestEnv::with_grown_session();
    write_modified_tree(&env, |tree| {
        tree["nodes"][2]["test"] = json!({"feature": "id", "kind": "question", "question": "Is it odd?", "cutoff": 0.5, "model": "m", "missing": "no"});
    });
    for format in FORMATS {
        let args = format!("export t.json --draft --format {format}");
        match format {
            "sql" | "python" | "pmml" => {
                assert!(
                    env.run_expecting_failure(&args)
                        .contains("node 3 puts a question")
                )
            }
            _ => assert!(env.run_expecting_success(&args).contains("Is it odd?")),
        }
    }
}

#[test]
fn exports_escape_markup() {
    let env = TestEnv::with_grown_session();
    let markup = "</script><img src=x>\"]\n";
    write_modified_tree(&env, |tree| {
        tree["task"]["goal"] = json!(markup);
        tree["task"]["case"] = json!(markup);
        tree["nodes"][0]["note"] = json!(markup);
        tree["task"]["features"][2]["description"] = json!(markup);
    });
    for format in &FORMATS[1..] {
        assert!(
            !env.run_expecting_success(&format!("export t.json --draft --format {format}"))
                .contains("<img"),
            "{format}"
        );
    }
}

#[test]
fn reads_selected_worksheet() {
    let env = TestEnv::with_fixtures();
    let grow_tree = |options: &str| {
        env.run_expecting_success(&format!(
            "grow visits.xlsx --target outcome --model none --holdout 0 -o v --force {options}"
        ));
        env.run_and_parse_json("show v --json")
    };
    let first_sheet_tree = grow_tree("");
    assert_eq!(first_sheet_tree["task"]["features"][0]["unit"], "date");
    assert_eq!(
        first_sheet_tree["task"]["features"][1]["range"],
        json!([0.3, 9.5])
    );
    assert_eq!(
        (
            &first_sheet_tree["data"][0]["rows"],
            &grow_tree("--sheet later")["data"][0]["rows"]
        ),
        (&json!(4), &json!(2))
    );
    assert!(
        env.run_expecting_failure("grow visits.xlsx --sheet latr")
            .contains("did you mean \"Later\"")
    );
}

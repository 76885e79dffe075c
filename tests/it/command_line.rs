//! The command-line interface, and its error messages for invalid input.

use crate::support::*;

#[test]
fn export_requires_approval_or_draft_flag() {
    let env = TestEnv::with_grown_session();
    assert!(
        env.run_expecting_failure("export s.espalier")
            .contains("--draft")
    );
    assert_eq!(
        env.run_and_parse_json("export s.espalier --draft")["draft"],
        true
    );
    assert!(
        env.run_expecting_success("approve s.espalier --by Tester")
            .contains("held-out AUC")
    );
    let tree = env.run_and_parse_json("export s.espalier");
    assert_eq!(
        (&tree["draft"], &tree["metrics"]["held_out_looks"]),
        (&false.into(), &1.into())
    );
}

#[test]
fn show_json_lists_root_first_and_includes_usage() {
    let output = TestEnv::with_grown_session().run_and_parse_json("show s.espalier --json");
    let root = &output["nodes"][0];
    assert!(root["parent"].is_null() && root["test"]["threshold"].is_number());
    assert_eq!(
        (&root["test"]["kind"], &root["test"]["feature"]),
        (&"threshold".into(), &"glucose".into())
    );
    assert_eq!(output["nodes"][1]["parent"], root["id"]);
    assert_eq!(output["usage"]["requests"], 0);
}

#[test]
fn overwrite_requires_force_flag() {
    let env = TestEnv::with_grown_session();
    let (original_contents, grow_args) = (
        env.read_file("s.espalier"),
        "grow clinic.csv --target outcome --model none --depth 1 -o s.espalier",
    );
    assert!(env.run_expecting_failure(grow_args).contains("--force"));
    assert_eq!(env.read_file("s.espalier"), original_contents);
    env.run_expecting_success(&format!("{grow_args} --force"));
    assert_eq!(
        env.run_and_parse_json("show s.espalier --json")["nodes"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
}

#[test]
fn calibrate_is_idempotent_for_same_file() {
    let env = TestEnv::with_grown_session();
    env.write_file(
        "more.csv",
        generate_clinic_csv(400, 400).replace("P0", "Q0"),
    );
    let get_root_row_count =
        || env.run_and_parse_json("show s.espalier --json")["nodes"][0]["estimate"]["rows"].clone();
    let first_output = env.run_expecting_success("calibrate s.espalier more.csv");
    assert_eq!(get_root_row_count(), 640);
    assert_eq!(
        env.run_expecting_success("calibrate s.espalier more.csv"),
        first_output
    );
    assert_eq!(
        env.run_expecting_success("calibrate s.espalier clinic.csv"),
        first_output
    );
    assert_eq!(get_root_row_count(), 640);
}

#[test]
fn labelled_copy_adds_labels_and_preserves_holdout() {
    let env = TestEnv::new();
    env.write_file("few.csv", generate_clinic_csv(300, 30));
    let get_root_estimate =
        || env.run_and_parse_json("show s.espalier --json")["nodes"][0]["estimate"].clone();
    let grow_args = "grow few.csv --target outcome --model none -o s.espalier --force";
    env.run_expecting_success(grow_args);
    env.run_expecting_success("calibrate s.espalier clinic.csv");
    let expected_estimate = get_root_estimate();
    let label_counts = expected_estimate["counts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|count| count.as_u64().unwrap());
    assert_eq!(
        (label_counts.sum::<u64>(), &expected_estimate["rows"]),
        (240, &240.into())
    );

    env.run_expecting_success(grow_args);
    env.write_file("few.csv", generate_clinic_csv(300, 300));
    env.run_expecting_success("calibrate s.espalier few.csv");
    assert_eq!(get_root_estimate(), expected_estimate);
}

#[test]
fn tree_is_independent_of_column_order() {
    let env = TestEnv::with_grown_session();
    let reverse_columns = |line: &str| line.rsplit(',').collect::<Vec<_>>().join(",") + "\n";
    env.write_file(
        "reversed.csv",
        env.read_file("clinic.csv")
            .lines()
            .map(reverse_columns)
            .collect::<String>(),
    );
    let reversed_output = env.run_expecting_success(
        "grow reversed.csv --target outcome --model none --depth 3 -o r.espalier",
    );
    assert_eq!(
        reversed_output,
        env.run_expecting_success("show s.espalier")
    );
}

#[test]
fn invalid_input_reports_cause_and_creates_no_session() {
    let env = TestEnv::new();
    env.write_file("empty.csv", "");
    env.write_file(
        "one.csv",
        generate_clinic_csv(50, 50).replace("well", "ill"),
    );
    env.write_file("broken.toml", "target = \"outcome\"\ngaol = \"x\"\n");
    for (input, expected_message) in [
        ("clinic.csv --target outcom", "outcome"),
        ("clinic.csv", "--target"),
        ("empty.csv --target outcome", "empty"),
        ("one.csv --target outcome", "one class"),
        ("absent.csv --target outcome", "absent.csv"),
        ("clinic.csv --task broken.toml", "line 2"),
        ("clinic.csv --target outcome --holdout 2", "0.2"),
    ] {
        let message =
            env.run_expecting_failure(&format!("grow {input} --model none -o s.espalier"));
        assert!(message.contains(expected_message), "{input}: {message}");
        assert!(!env.get_path("s.espalier").exists());
    }
    assert!(
        env.run_expecting_failure("show clinic.csv")
            .contains("not an Espalier session")
    );
    assert!(
        env.run_expecting_failure("--depth 2 grow clinic.csv --target outcome")
            .contains("after `grow`")
    );
    assert!(
        env.run_expecting_failure("clinic.csv")
            .contains("needs a terminal")
    );
}

#[test]
fn rejects_modified_data_file() {
    let env = TestEnv::with_grown_session();
    env.write_file("clinic.csv", generate_clinic_csv(301, 301));
    assert!(
        env.run_expecting_failure("calibrate s.espalier")
            .contains("has changed")
    );
    assert!(
        env.run_expecting_success("show s.espalier")
            .contains("240 rows")
    );
}

#[test]
fn completions_and_man_page_list_subcommands() {
    let env = TestEnv::new();
    assert!(
        env.run_expecting_success("completions bash")
            .contains("calibrate")
    );
    let man_page = env.run_expecting_success("man");
    assert!(man_page.contains(".TH espalier") && man_page.contains("ESPALIER PREDICT"));
}

//! Parquet, SPSS, Stata and SAS files, which `tests/write_typed_fixtures.py` writes with pyreadstat
//! and pyarrow. Set `ESPALIER_MUTATIONS` for a longer run of damaged files.

use std::{path::Path, process::Stdio};

use serde_json::{Value, json};

use crate::support::{PtyProcess, TestEnv};

const GROW_OPTIONS: &str =
    "--target outcome --holdout 0 --model none --conditions 7 --min-leaf 3 --force -o s";
const TWINS: [&str; 9] = [
    "t.parquet",
    "t.sav",
    "t.zsav",
    "t.dta",
    "t114.dta",
    "t117.dta",
    "strl.dta",
    "t.sas7bdat",
    "t.xpt",
];

fn create_env() -> TestEnv {
    let env = TestEnv::new();
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/typed");
    for entry in directory.read_dir().unwrap().flatten() {
        env.write_file(entry.file_name(), std::fs::read(entry.path()).unwrap());
    }
    env
}

/// The task of a tree grown on `arguments`.
fn infer_task(env: &TestEnv, arguments: &str) -> Value {
    env.run_expecting_success(&format!("grow {arguments} {GROW_OPTIONS}"));
    env.run_and_parse_json("export s --draft --format json")["task"].take()
}

/// A tree that tests no column, so it predicts for any table.
fn grow_single_leaf(env: &TestEnv) {
    env.run_expecting_success("grow t.csv --target outcome --model none --conditions 0 -o s");
}

fn get_feature<'a>(task: &'a Value, name: &str) -> &'a Value {
    let mut features = task["features"].as_array().unwrap().iter();
    features.find(|feature| feature["name"] == name).unwrap()
}

#[test]
fn each_format_gives_the_values_of_its_csv_twin() {
    let env = create_env();
    let expected_task = infer_task(&env, "t.csv");
    let expected = env.run_expecting_success("predict s t.csv --keep smoker --keep site");
    for name in TWINS {
        let output =
            env.run_expecting_success(&format!("predict s {name} --keep smoker --keep site"));
        assert_eq!(output, expected, "{name}");
    }
    for name in TWINS {
        let task = infer_task(&env, name);
        for column in ["age", "dose", "visit", "arrival", "sampled", "site"] {
            for key in ["type", "range", "unit", "categories"] {
                let [actual, expected] =
                    [&task, &expected_task].map(|t| &get_feature(t, column)[key]);
                assert_eq!(actual, expected, "{name}: {column}");
            }
        }
        assert_eq!(task["classes"][0]["label"], "yes", "{name}");
    }
}

#[test]
fn labels_become_categories_and_descriptions() {
    let env = create_env();
    for name in TWINS {
        let task = infer_task(&env, name);
        assert_eq!(get_feature(&task, "age")["description"], "Age in years");
        assert_eq!(task["goal"], "the Readmitted of each case", "{name}");
        let smoker = get_feature(&task, "smoker");
        assert_eq!(smoker["categories"].as_array().unwrap().len(), 3, "{name}");
        assert_eq!(smoker["ordered"], false);
        // Only these formats declare an order.
        if name.ends_with("sav") || name.ends_with("parquet") {
            let pain = get_feature(&task, "pain");
            assert_eq!(pain["categories"], json!(["faint", "nagging", "dreadful"]));
            assert_eq!(pain["ordered"], true);
        }
    }
}

#[test]
fn a_task_file_overrides_the_labels_and_may_use_the_codes() {
    let env = create_env();
    env.write_file(
        "task.toml",
        "[classes]\n1 = ''\n0 = ''\n[features]\nage.description = 'mine'\npain.type = 'number'\nsmoker.missing = [2]",
    );
    let task = infer_task(&env, "t.sav --task task.toml");
    assert_eq!(get_feature(&task, "age")["description"], "mine");
    assert_eq!(get_feature(&task, "pain")["range"], json!([1.0, 3.0]));
    let smoker = get_feature(&task, "smoker");
    assert_eq!(smoker["categories"], json!(["never", "current"]));
}

#[test]
fn a_labelled_code_apart_from_the_numbers_is_ambiguous() {
    let env = create_env();
    let message = env.run_expecting_failure(&format!("grow partial.dta {GROW_OPTIONS}"));
    assert!(
        message.contains(
            r#"row 5, column "income": "refused" could be a missing value or the number 999"#
        ),
        "{message}"
    );
    let mut screen = PtyProcess::spawn(&env, "partial.dta --target outcome --model none");
    screen.wait_for_text("choose a reading").send_keys("2");
    screen.wait_for_text(r#"has value labels, such as "refused""#);

    env.write_file("task.toml", "features.income.missing = [999]");
    let task = infer_task(&env, "partial.dta --task task.toml");
    assert!(get_feature(&task, "income")["range"][1].as_f64().unwrap() < 90.0);
    let mood = get_feature(&task, "mood");
    assert_eq!(
        mood["categories"],
        json!(["glum", "2", "level", "4", "elated"])
    );
    assert_eq!(mood["ordered"], true);
    // Month 719 from January 1960 is December 2019.
    let output = env.run_expecting_success("predict s partial.dta --keep month");
    assert!(output.lines().nth(1).unwrap().starts_with("2019-12-01,"));
}

#[test]
fn predict_refuses_a_labelled_code_beyond_the_range() {
    let env = create_env();
    env.write_file(
        "ages.csv",
        env.read_file("t.csv").replacen("age", "income", 1),
    );
    env.write_file(
        "task.toml",
        [
            "dose", "smoker", "pain", "visit", "arrival", "site", "sampled",
        ]
        .map(|name| format!("features.{name}.ignore = true\n"))
        .concat(),
    );
    infer_task(&env, "ages.csv --task task.toml");
    let message = env.run_expecting_failure("predict s partial.dta");
    assert!(message.contains(r#""refused" labels 999"#), "{message}");
    env.run_expecting_success("predict s partial.dta --allow-unfamiliar");
}

#[test]
fn parquet_keeps_long_integers_and_names_a_nested_column() {
    let env = create_env();
    grow_single_leaf(&env);
    let output = env.run_cli("predict s unusual.parquet --keep key --keep price --keep outcome");
    let [stdout, stderr] = [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
    assert!(
        stdout.contains("\n1152921504606846977,1.50,true,"),
        "{stderr}"
    );
    assert!(stdout.contains("\n1152921504606846978,,false,"));
    assert!(stderr.contains(r#"Column "tags" holds lists or records"#));
}

#[test]
fn an_xls_cell_with_a_percent_format_is_a_percentage() {
    let env = create_env();
    grow_single_leaf(&env);
    let output =
        env.run_expecting_success("predict s percent.xls --keep a --keep b --keep c --keep d");
    assert!(
        output.contains("\n50%,50%,0.5,0.5,") && output.contains("\n12.3%,12.3%,0.123,0.123,"),
        "{output}"
    );
}

#[test]
fn numbers_stored_as_text_follow_the_notation_of_their_column() {
    let env = create_env();
    for (values, expected_maximum) in [
        (r#""1.016,5" "12,25" "9.542""#, 9542.0),
        (r#"0.5 "1,25" "2,5" 9.542"#, 9.542),
    ] {
        let rows = values.split(' ').flat_map(|value| {
            [0, 1].map(|class| format!("{{\"x\": {value}, \"outcome\": {class}}}\n"))
        });
        env.write_file("rows", rows.collect::<String>());
        assert_eq!(
            get_feature(&infer_task(&env, "rows"), "x")["range"][1],
            expected_maximum
        );
    }
}

#[test]
fn a_record_with_no_value_gets_a_prediction() {
    let env = create_env();
    grow_single_leaf(&env);
    for (text, expected) in [
        ("x\n1\n\"\"\n3\n", ["1", "", "3"]),
        ("{\"x\": 1}\n{}\n{\"x\": null}\n", ["1", "", ""]),
        (
            "// export\n[\n{\"x\": NaN},\n{\"x\": Infinity}, {\"x\": \"a NaN\"}]",
            ["", "Infinity", "a NaN"],
        ),
    ] {
        env.write_file("rows", text);
        let output = env.run_expecting_success("predict s rows --keep x");
        let cells = output
            .lines()
            .skip(1)
            .filter_map(|line| line.split(',').next());
        assert_eq!(Vec::from_iter(cells), expected);
    }
}

#[test]
fn a_typed_file_is_read_from_standard_input() {
    let env = create_env();
    infer_task(&env, "t.sav");
    let input = std::fs::File::open(env.get_path("t.parquet")).unwrap();
    let output = (env.build_command("predict s -").stdin(Stdio::from(input))).output();
    let expected = env.run_expecting_success("predict s t.csv");
    assert_eq!(String::from_utf8(output.unwrap().stdout).unwrap(), expected);
}

#[test]
fn a_small_file_that_expands_is_refused() {
    let message =
        create_env().run_expecting_failure(&format!("grow expanding.parquet {GROW_OPTIONS}"));
    assert!(
        message.contains("expands to over") || message.contains("declares more data"),
        "{message}"
    );
}

#[test]
fn a_truncated_file_is_refused() {
    let env = create_env();
    infer_task(&env, "t.csv");
    for name in TWINS {
        let bytes = std::fs::read(env.get_path(name)).unwrap();
        env.write_file("cut", &bytes[..bytes.len() * 7 / 10 + 1]);
        let message = env.run_expecting_failure("predict s cut");
        assert!(
            message.contains("damaged or incomplete"),
            "{name}: {message}"
        );
    }
}

#[test]
fn mutated_files_are_read_or_refused_with_a_message() {
    let env = create_env();
    infer_task(&env, "t.csv");
    // Each mutation starts a process, so there are fewer than for the parsers of text.
    let iterations =
        std::env::var("ESPALIER_MUTATIONS").map_or(300, |text| text.parse().unwrap()) / 20;
    let mut rng = fastrand::Rng::with_seed(4);
    for name in TWINS {
        let original = std::fs::read(env.get_path(name)).unwrap();
        // Padding fills most of some files, so a mutation starts beside a non-zero byte.
        let offsets: Vec<_> = (0..original.len() - 8)
            .filter(|&i| original[i] != 0)
            .collect();
        for iteration in 0..iterations {
            let mut bytes = original.clone();
            let offset = offsets[rng.usize(..offsets.len())] + rng.usize(..4);
            let value = [0xFF, 0x7F, 0, rng.u8(..)][rng.usize(..4)];
            bytes[offset..offset + rng.usize(1..=4)].fill(value);
            env.write_file("mutated", bytes);
            let output = env.run_cli("predict s mutated");
            let stderr = String::from_utf8_lossy(&output.stderr);
            assert!(
                matches!(output.status.code(), Some(0 | 1)) && !stderr.contains("panicked"),
                "{name}, iteration {iteration}: {stderr}"
            );
        }
    }
}

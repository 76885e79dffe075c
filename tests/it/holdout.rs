//! A case keeps its side of the holdout, and its typed label, when its data file changes.

use std::collections::BTreeSet;

use espalier::{
    controller::{Command, Controller, OpenedSession},
    data::RowIndex,
};

use crate::support::*;

fn open_session(env: &TestEnv, name: &str) -> Controller {
    create_controller(OpenedSession::from_session_file(&env.get_path(name)).unwrap())
}

fn import_tree(env: &TestEnv, name: &str) -> Controller {
    let output = env.get_path("imported.espalier");
    create_controller(
        OpenedSession::from_exported_tree(&env.get_path(name), "tester", Some(&output), true)
            .unwrap(),
    )
}

/// The feature values of a row, which identify its case in any file.
fn format_case(controller: &Controller, row: RowIndex) -> Vec<Option<String>> {
    let features = controller.get_state().get_task().features.iter();
    features
        .map(|feature| controller.format_cell(row, Some(&feature.name)))
        .collect()
}

fn list_held_out(controller: &Controller) -> BTreeSet<Vec<Option<String>>> {
    let rows = controller.get_dataset().unwrap().held_out.iter();
    rows.map(|(row, _)| format_case(controller, *row)).collect()
}

/// `table` with its rows and its columns in reverse order, separated by semicolons.
fn reverse_table(table: &str) -> String {
    let mut lines: Vec<&str> = table.lines().collect();
    lines[1..].reverse();
    let reverse_cells = |line: &&str| line.rsplit(',').collect::<Vec<_>>().join(";") + "\n";
    lines.iter().map(reverse_cells).collect()
}

fn replace_rows(controller: &mut Controller, env: &TestEnv, name: &str) -> String {
    run_to_completion(controller, Command::ReplaceDataFile(env.get_path(name)));
    let step = controller.get_proposal().unwrap().format_step();
    run_to_completion(controller, Command::AcceptProposal);
    step
}

#[test]
fn calibrating_with_a_reordered_and_extended_file_keeps_the_held_out_cases() {
    for name in ["clinic.csv", "copy.csv"] {
        let env = TestEnv::with_grown_session();
        let expected = list_held_out(&open_session(&env, "s.espalier"));
        env.write_file(name, reverse_table(&generate_clinic_csv(320, 320)));
        env.run_expecting_success(&format!("calibrate s.espalier {name}"));
        let controller = open_session(&env, "s.espalier");
        assert_eq!((expected.len(), list_held_out(&controller)), (60, expected));
        assert_eq!(controller.get_dataset().unwrap().working_rows.len(), 260);
    }
}

#[test]
fn a_coarse_table_with_five_more_rows_gains_five_working_rows() {
    let generate_table = |row_count| {
        let mut random = fastrand::Rng::with_seed(1);
        let lines = (0..row_count).map(|_| {
            let [a, b, c, label] = [3, 4, 2, 2].map(|limit| random.u32(..limit));
            format!("{a},{b},{c},{label}\n")
        });
        format!("a,b,c,outcome\n{}", lines.collect::<String>())
    };
    for name in ["codes.csv", "copy.csv"] {
        let env = TestEnv::new();
        env.write_file("codes.csv", generate_table(500));
        env.run_expecting_success(
            "grow codes.csv --target outcome --model none --depth 2 -o s.espalier",
        );
        env.write_file(name, reverse_table(&generate_table(505)));
        env.run_expecting_success(&format!("calibrate s.espalier {name}"));
        assert_eq!(
            env.run_and_parse_json("show s.espalier --json")["nodes"][0]["estimate"]["rows"],
            405
        );
    }
}

#[test]
fn an_imported_tree_keeps_its_held_out_cases_without_the_original_file() {
    let env = TestEnv::with_grown_session();
    let expected = list_held_out(&open_session(&env, "s.espalier"));
    env.run_expecting_success("export s.espalier --draft -o tree.json");
    assert_eq!(list_held_out(&import_tree(&env, "tree.json")), expected);
    env.write_file("clinic.csv", reverse_table(&generate_clinic_csv(300, 300)));
    let mut controller = import_tree(&env, "tree.json");
    replace_rows(&mut controller, &env, "clinic.csv");
    assert_eq!(list_held_out(&controller), expected);
}

#[test]
fn row_fingerprints_stay_out_of_exports_and_review_copies() {
    let env = TestEnv::new();
    let mut controller = env.create_grown_controller();
    let fingerprints = serde_json::json!(
        controller
            .get_dataset()
            .unwrap()
            .fingerprints
            .as_ref()
            .unwrap()
    );
    // The first keys, as they are stored.
    let key = fingerprints["keys"].as_str().unwrap()[..16].to_string();
    run_to_completion(
        &mut controller,
        Command::CopyForReview(env.get_path("review.espalier")),
    );
    assert!(env.read_file("s.espalier").contains(&key));
    assert!(!env.read_file("review.espalier").contains(&key));
    assert!(
        !env.run_expecting_success("export s.espalier --draft")
            .contains(&key)
    );
}

#[test]
fn format_1_holds_out_the_same_rows_by_index() {
    let env = TestEnv::with_fixtures();
    for controller in [
        open_session(&env, "v1.espalier"),
        import_tree(&env, "v1.json"),
    ] {
        let rows = controller
            .get_dataset()
            .unwrap()
            .held_out
            .iter()
            .map(|(row, _)| *row);
        assert_eq!(rows.collect::<Vec<_>>(), FORMAT_1_HELD_OUT);
    }
}

const FORMAT_1_HELD_OUT: [RowIndex; 60] = [
    1, 5, 7, 14, 33, 34, 40, 47, 53, 55, 56, 58, 65, 74, 76, 89, 90, 93, 94, 101, 105, 108, 115,
    125, 127, 135, 139, 142, 143, 146, 148, 150, 153, 158, 175, 181, 184, 186, 200, 210, 217, 220,
    222, 230, 232, 243, 246, 248, 252, 255, 256, 259, 263, 264, 267, 268, 282, 283, 292, 298,
];

#[test]
fn format_1_held_out_cases_survive_reordering_once_their_file_has_been_read() {
    for name in ["v1.csv", "copy.csv"] {
        let env = TestEnv::with_fixtures();
        let expected = list_held_out(&open_session(&env, "v1.espalier"));
        env.write_file(name, reverse_table(&env.read_file("v1.csv")));
        env.run_expecting_success(&format!("calibrate v1.espalier {name} --model none"));
        assert_eq!(list_held_out(&open_session(&env, "v1.espalier")), expected);
    }
}

#[test]
fn format_1_without_its_file_keeps_the_holdout_only_if_the_row_order_is_unchanged() {
    let env = TestEnv::with_fixtures();
    let table = env.read_file("v1.csv");
    let expected = list_held_out(&import_tree(&env, "v1.json"));
    env.write_file(
        "v1.csv",
        format!("{table}{}\n", table.lines().nth(1).unwrap()),
    );
    env.write_file("reversed.csv", reverse_table(&table));
    let mut controller = open_session(&env, "v1.espalier");
    assert!(replace_rows(&mut controller, &env, "reversed.csv").contains("no row is held out now"));
    assert!(
        list_held_out(&controller).is_empty()
            && controller
                .run_command(Command::EvaluateHoldout(Default::default()))
                .is_err()
    );
    run_to_completion(&mut controller, Command::Undo);
    replace_rows(&mut controller, &env, "v1.csv");
    assert_eq!(list_held_out(&controller), expected);
}

#[test]
fn typed_labels_follow_their_cases_into_a_changed_file() {
    let env = TestEnv::new();
    let mut controller = env.create_grown_controller();
    let working = controller.get_dataset().unwrap().working_rows.clone();
    let rows = [working[0], working[1], working[working.len() - 1]];
    for (row, class) in rows.into_iter().zip([0, 1, 0]) {
        run_to_completion(&mut controller, Command::LabelRow(row, Some(class)));
    }
    let list_labels = |controller: &Controller| -> BTreeSet<_> {
        let labels = controller.get_state().get_manual_labels().iter();
        labels
            .map(|(row, class)| (format_case(controller, *row), *class))
            .collect()
    };
    let mut expected = list_labels(&controller);
    expected.remove(&(format_case(&controller, rows[2]), 0));
    drop(controller);
    env.write_file("clinic.csv", reverse_table(&generate_clinic_csv(250, 250)));
    let mut controller = open_session(&env, "s.espalier");
    let step = replace_rows(&mut controller, &env, "clinic.csv");
    assert!(
        step.contains("kept 2 typed labels; no row matches 1 typed label"),
        "{step}"
    );
    assert_eq!(list_labels(&controller), expected);
    run_to_completion(&mut controller, Command::Undo);
    assert!(controller.get_state().get_manual_labels().keys().eq(&rows));
}

#[test]
fn the_group_option_reaches_grow_and_distill() {
    let env = TestEnv::new();
    for command in ["grow", "distill"] {
        env.run_expecting_success(&format!(
            "{command} clinic.csv --target outcome --model none --group age -o s.espalier --force"
        ));
        let controller = open_session(&env, "s.espalier");
        let data = controller.get_dataset().unwrap();
        let get_age = |row: &RowIndex| controller.format_cell(*row, Some("age"));
        let held_out: BTreeSet<_> = data.held_out.iter().map(|(row, _)| get_age(row)).collect();
        assert!(
            held_out.len() > 1
                && !data
                    .working_rows
                    .iter()
                    .any(|row| held_out.contains(&get_age(row)))
        );
    }
    let message =
        env.run_expecting_failure("grow clinic.csv --target outcome --model none --group aeg");
    assert!(message.contains("there is no column \"aeg\""), "{message}");
}

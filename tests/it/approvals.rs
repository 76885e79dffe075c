//! An approval is bound to its content, and exports keep every approver and no row.

use espalier::{
    controller::{
        Command, Controller, OpenedSession, TreeEdit, build_document,
        find_current_holdout_evaluation,
    },
    tree::NodeId,
};
use serde_json::{Value, json};

use crate::support::*;

const FORMATS: [&str; 6] = ["json", "sql", "python", "pmml", "html", "mermaid"];

fn approve(controller: &mut Controller, node: Option<u32>, name: &str) {
    let node = node.map(|id| NodeId::try_from(id).unwrap());
    run_to_completion(
        controller,
        Command::Approve {
            node,
            approver: name.into(),
        },
    );
}

fn set_note(controller: &mut Controller, id: u32, text: &str) {
    run_to_completion(
        controller,
        Command::Edit(TreeEdit::SetNote(id.try_into().unwrap(), text.into())),
    );
}

fn list_approvers(controller: &Controller) -> Vec<&str> {
    let approvals = controller.get_state().list_approvals().into_iter();
    approvals.map(|approval| approval.by.as_str()).collect()
}

/// Copies the session `name` with each `(old, new)` replacement in turn, and expects a draft.
fn assert_each_replacement_is_a_draft(env: &TestEnv, name: &str, replacements: &[(&str, &str)]) {
    let original = env.read_file(name);
    assert_eq!(
        env.run_and_parse_json(&format!("export {name}"))["draft"],
        false
    );
    for (old, new) in replacements {
        assert!(original.contains(old), "{name} lacks {old}");
        env.write_file("altered.espalier", original.replace(old, new));
        let message = env.run_expecting_failure("export altered.espalier");
        assert!(
            message.contains("approval no longer holds"),
            "{old}: {message}"
        );
        let tree = env.run_and_parse_json("export altered.espalier --draft");
        assert_eq!(
            (&tree["draft"], &tree["approvals"]),
            (&json!(true), &json!([]))
        );
        env.run_expecting_success("approve altered.espalier --by Second");
        let approvals = &env.run_and_parse_json("export altered.espalier")["approvals"];
        assert_eq!(
            approvals.as_array().unwrap().last().unwrap()["by"],
            "Second"
        );
    }
}

#[test]
fn altered_session_exports_as_a_draft() {
    let env = TestEnv::with_fixtures();
    assert_each_replacement_is_a_draft(
        &env,
        "v2-tree.espalier",
        &[
            (r#""threshold":51.0"#, r#""threshold":63.0"#),
            (r#""missing":"no""#, r#""missing":"yes""#),
            ("[0.9,0.09999999999999998]", "[0.8,0.2]"),
            (r#""node":15,"class":0"#, r#""node":15,"class":1"#),
            (r#""label":"ill""#, r#""label":"unwell""#),
            ("has heart disease", "has diabetes"),
            ("rarely seen here", "often seen here"),
            ("The labels and the model suggest", "A trial shows"),
        ],
    );
    assert_each_replacement_is_a_draft(
        &env,
        "v2-rules.espalier",
        &[
            (r#""threshold":135.0"#, r#""threshold":145.0"#),
            (r#""wanted":0.8"#, r#""wanted":0.3"#),
            (r#""predicts":true"#, r#""predicts":false"#),
            (" Reviewer", " Impostor"),
        ],
    );
}

#[test]
fn format_1_approval_is_checked_against_its_look_and_bound_by_the_first_edit() {
    let env = TestEnv::with_fixtures();
    let threshold = (r#""threshold":51.0"#, r#""threshold":63.0"#);
    assert_each_replacement_is_a_draft(&env, "v1-approved.espalier", &[threshold]);
    env.run_expecting_success("approve v1-phrases.espalier --by Second");
    let costs = ("[3.0,1.0]", "[3.1,1.0]");
    assert_each_replacement_is_a_draft(&env, "v1-phrases.espalier", &[costs]);
}

#[test]
fn second_approver_is_listed_beside_the_first_under_the_same_hash() {
    let env = TestEnv::with_grown_session();
    let draft_hash = env.run_and_parse_json("export s.espalier --draft")["hash"].clone();
    for name in ["Alpha", "Beta", "Beta"] {
        env.run_expecting_success(&format!("approve s.espalier --by {name}"));
        assert_eq!(
            env.run_and_parse_json("export s.espalier")["hash"],
            draft_hash
        );
    }
    env.run_expecting_success("export s.espalier -o t.json");
    assert!(
        env.run_expecting_success("show s.espalier")
            .contains("(approved by Alpha and Beta)")
    );
    let tree = env.run_and_parse_json("export t.json");
    assert_eq!(tree["approval"]["by"], "Beta");
    assert_eq!(tree["approvals"].as_array().unwrap().len(), 2);
    assert_eq!(tree["nodes"][0]["earlier_approvals"][0]["by"], "Alpha");
    for format in &FORMATS[1..] {
        let text = env.run_expecting_success(&format!("export t.json --format {format}"));
        assert!(
            text.contains("Approved by Alpha on ") && text.contains(" and Beta on "),
            "{format}"
        );
    }
    PtyProcess::spawn_with(&env, "s.espalier --model none", (120, 40), &[])
        .wait_for_text("Approved by Alpha")
        .wait_for_text("Approved by Beta");
}

#[test]
fn tree_approvers_are_those_who_approved_every_node() {
    let env = TestEnv::new();
    let mut controller = env.create_grown_controller();
    approve(&mut controller, None, "Alpha");
    approve(&mut controller, Some(2), "Beta");
    assert_eq!(list_approvers(&controller), ["Alpha"]);
    set_note(&mut controller, 2, "changed");
    assert!(list_approvers(&controller).is_empty());
    approve(&mut controller, Some(2), "Gamma");
    assert_eq!(
        list_approvers(&controller),
        ["Alpha", "Gamma"],
        "they cover it together"
    );
    approve(&mut controller, None, "Delta");
    assert_eq!(list_approvers(&controller), ["Delta"]);
    run_to_completion(&mut controller, Command::Undo);
    assert_eq!(list_approvers(&controller), ["Alpha", "Gamma"]);
}

#[test]
fn any_changed_value_in_an_exported_tree_makes_it_a_draft() {
    let env = TestEnv::with_fixtures();
    let changes = [
        ("/approval/by", json!("Impostor")),
        ("/nodes/1/approval/by", json!("Impostor")),
        ("/metrics/held_out/accuracy", json!(0.99)),
        ("/metrics/held_out_looks", json!(0)),
        ("/history/0/by", json!("Impostor")),
        ("/task/goal", json!("something else")),
        ("/hash", json!("0".repeat(64))),
    ];
    for name in ["v1.json", "v2-tree.json"] {
        for (pointer, value) in &changes {
            let mut tree: Value = serde_json::from_str(&env.read_file(name)).unwrap();
            *tree.pointer_mut(pointer).unwrap() = value.clone();
            env.write_file("t.json", tree.to_string());
            assert!(
                env.run_expecting_failure("export t.json")
                    .contains("approval no longer holds"),
                "{name} {pointer}"
            );
            let draft = env.run_and_parse_json("export t.json --draft");
            assert!(
                !draft.to_string().contains("Impostor") && draft["metrics"]["held_out"].is_null()
            );
        }
    }
}

#[test]
fn changed_content_under_a_recomputed_checksum_is_a_draft() {
    let env = TestEnv::with_fixtures();
    let text = env.read_file("v2-tree.json").replace("51.0", "63.0");
    let mut tree: Value = serde_json::from_str(&text).unwrap();
    tree.as_object_mut().unwrap().remove("checksum");
    tree["checksum"] = espalier::session::hash::compute_checksum(&tree).into();
    env.write_file("t.json", tree.to_string());
    assert!(
        env.run_expecting_failure("export t.json")
            .contains("approval no longer holds")
    );
}

#[test]
fn imported_tree_keeps_its_hash_approvers_history_and_looks() {
    let env = TestEnv::with_grown_session();
    for line in [
        "eval s.espalier",
        "eval s.espalier",
        "approve s.espalier --by Alpha",
        "approve s.espalier --by Beta",
        "export s.espalier -o t.json",
    ] {
        env.run_expecting_success(line);
    }
    let output_path = env.get_path("imported.espalier");
    let opening = OpenedSession::from_exported_tree(
        &env.get_path("t.json"),
        "tester",
        Some(&output_path),
        false,
    );
    let mut controller = create_controller(opening.unwrap());
    let (expected, actual) = (
        env.run_and_parse_json("export t.json"),
        env.run_and_parse_json("export imported.espalier"),
    );
    assert_eq!(expected["metrics"]["held_out_looks"], 2);
    for key in ["hash", "approvals", "nodes", "history", "metrics"] {
        assert_eq!(actual[key], expected[key], "{key}");
    }
    run_to_completion(
        &mut controller,
        Command::Edit(TreeEdit::Prune(2.try_into().unwrap())),
    );
    assert!(find_current_holdout_evaluation(controller.get_session()).is_none());
    approve(&mut controller, None, "Gamma");
    run_to_completion(
        &mut controller,
        Command::CopyForReview(env.get_path("copy.espalier")),
    );
    let copy = env.run_and_parse_json("export copy.espalier");
    assert_eq!(copy["metrics"]["held_out_looks"], 3);
    assert_eq!(copy["history"][1], expected["history"][1]);
}

#[test]
fn exported_history_names_no_row_label_or_deleted_note() {
    let env = TestEnv::with_fixtures();
    let mut controller = env.create_grown_controller();
    let row = controller.get_dataset().unwrap().working_rows[0];
    run_to_completion(&mut controller, Command::LabelRow(row, Some(0)));
    run_to_completion(&mut controller, Command::LabelRow(row, None));
    set_note(&mut controller, 2, "P0007 relapsed");
    set_note(&mut controller, 2, "check yearly");
    let history = build_document(controller.get_session()).history;
    let steps: Vec<_> = history[1..].iter().map(|change| &change.what).collect();
    assert_eq!(
        steps,
        [
            "label a row",
            "label a row",
            "note on node 2",
            "note on node 2: check yearly"
        ]
    );
    for name in ["v1-approved.espalier", "v1.json"] {
        for format in ["json", "html"] {
            let text = env.run_expecting_success(&format!("export {name} --format {format}"));
            assert!(
                text.contains("label a row") && !text.contains("row 282"),
                "{name} {format}"
            );
        }
    }
}

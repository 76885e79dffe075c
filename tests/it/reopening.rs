//! Reopening a session: the options given with it, and the work that it left pending.

use espalier::{
    controller::{Command, OpenedSession},
    tree::NodeId,
};

use crate::support::*;

fn get_depth(env: &TestEnv) -> u32 {
    let shown = env.run_and_parse_json("show s.espalier --json");
    let nodes = shown["nodes"].as_array().unwrap().iter();
    nodes
        .map(|node| node["id"].as_u64().unwrap().ilog2())
        .max()
        .unwrap()
}

#[test]
fn growth_options_apply_to_a_session() {
    let env = TestEnv::new();
    env.run_expecting_success(
        "grow clinic.csv --target outcome --model none --depth 1 -o s.espalier",
    );
    let command = "grow s.espalier --model none --depth 3 --tests threshold --seed 0";
    env.run_expecting_success(command);
    assert_eq!(get_depth(&env), 3);
    let options = env.run_and_parse_json("show s.espalier --json")["options"].clone();
    assert_eq!(
        (&options["depth"], &options["tests"]),
        (&3.into(), &["threshold"].into())
    );
    let saved = env.read_file("s.espalier");
    env.run_expecting_success(command);
    assert_eq!(env.read_file("s.espalier"), saved);
}

#[test]
fn an_option_that_cannot_apply_to_a_session_is_refused() {
    let env = TestEnv::with_grown_session();
    let saved = env.read_file("s.espalier");
    for option in [
        "--holdout 0.5",
        "--seed 1",
        "--group age",
        "--method paper",
        "--target sex",
        "--goal other",
        "--task t.toml",
        "--sheet other",
        "--output other.espalier",
        "--force",
    ] {
        let message = env.run_expecting_failure(&format!("grow s.espalier --model none {option}"));
        assert!(
            message.contains(option.split(' ').next().unwrap()),
            "{message}"
        );
    }
    assert_eq!(env.read_file("s.espalier"), saved);
}

#[test]
fn a_refit_that_was_pending_at_exit_runs_on_reopening() {
    let [interrupted, uninterrupted] = [false, true].map(|waits_for_refit| {
        let env = TestEnv::new();
        env.write_file("clinic.csv", generate_clinic_csv(300, 40));
        let mut first = env.create_grown_controller();
        let before = first.get_state().compute_probs(NodeId::ROOT);
        let row = *first.get_dataset().unwrap().working_rows.last().unwrap();
        first.run_command(Command::LabelRow(row, Some(0))).unwrap();
        if waits_for_refit {
            wait_for_jobs(&mut first).unwrap();
        }
        drop(first);
        let reopened = create_controller(
            OpenedSession::from_session_file(&env.get_path("s.espalier")).unwrap(),
        );
        assert_ne!(reopened.get_state().compute_probs(NodeId::ROOT), before);
        (
            reopened.get_state().compute_probs(NodeId::ROOT),
            reopened.get_session().get_journal().transactions.len(),
        )
    });
    assert_eq!(interrupted, uninterrupted);
}

#[test]
fn the_screen_applies_or_refuses_options_for_a_session_and_a_tree() {
    let env = TestEnv::with_grown_session();
    env.run_expecting_success("export s.espalier --draft -o tree.json");
    for file in ["tree.json", "s.espalier"] {
        PtyProcess::spawn(&env, &format!("{file} --model none --seed 5"))
            .wait_for_text("--seed cannot be changed");
    }
    for arguments in ["tree.json -o t.espalier", "s.espalier"] {
        let mut screen = PtyProcess::spawn(&env, &format!("{arguments} --model none --depth 4"));
        screen.wait_for_text("grown and saved");
    }
    assert_eq!(get_depth(&env), 4);
    assert_eq!(
        env.run_expecting_success("show t.espalier"),
        env.run_expecting_success("show s.espalier")
    );
}

//! Durability of acknowledged writes, and compatibility with saved files.

use espalier::{
    controller::{Command, OpenedSession, TreeEdit},
    session::{Session, SessionError},
    tree::NodeId,
};

use crate::support::*;

/// Set `ESPALIER_KILLS` for a longer run.
#[cfg(unix)]
#[test]
fn acknowledged_edits_survive_a_kill() {
    let env = TestEnv::with_grown_session();
    let mut rng = fastrand::Rng::with_seed(1);
    for round in
        0..std::env::var("ESPALIER_KILLS").map_or(12, |kill_count| kill_count.parse().unwrap())
    {
        let mut screen = PtyProcess::spawn(&env, "s.espalier --model none");
        let format_note = |edit: usize| format!("round {round} edit {edit}.");
        let last_acknowledged_edit = rng.usize(0..4);
        screen.wait_for_text("240 working");
        for edit in 0..=last_acknowledged_edit {
            screen
                .send_keys(&format!("N\x15{}{ENTER}", format_note(edit)))
                .wait_for_text(&format!("Note: {}", format_note(edit)));
        }
        screen.send_keys(&format!("jR{}", "N more\rR".repeat(5)));
        std::thread::sleep(std::time::Duration::from_micros(rng.u64(0..40_000)));
        let kill_command = format!("kill -9 {}", screen.child.process_id().unwrap());
        assert!(
            std::process::Command::new("sh")
                .args(["-c", &kill_command])
                .status()
                .unwrap()
                .success()
        );
        assert!(!screen.wait_for_exit());
        assert_eq!(
            Session::open_read_only(&env.get_path("s.espalier"))
                .unwrap()
                .get_state()[NodeId::ROOT]
                .note,
            format_note(last_acknowledged_edit)
        );
    }
}

#[test]
fn truncated_session_resumes_to_same_tree() {
    let env = TestEnv::with_grown_session();
    let (contents, expected_tree) = (
        env.read_file("s.espalier"),
        env.run_expecting_success("show s.espalier"),
    );
    let first_transaction_end = contents.match_indices('\n').nth(1).unwrap().0;
    let mut rng = fastrand::Rng::with_seed(2);
    for truncation_offset in [first_transaction_end, contents.len() - 1]
        .into_iter()
        .chain((0..6).map(|_| rng.usize(first_transaction_end..contents.len())))
    {
        env.write_file("s.espalier", &contents.as_bytes()[..truncation_offset]);
        assert_eq!(
            env.run_expecting_success("grow s.espalier --model none"),
            expected_tree,
            "cut at byte {truncation_offset}"
        );
        env.run_expecting_success("approve s.espalier --by Tester");
        assert!(
            env.read_file("s.espalier")
                .lines()
                .all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok())
        );
    }
}

#[test]
fn rejects_newer_or_corrupt_session_without_modifying_it() {
    let env = TestEnv::with_grown_session();
    let valid_contents = env.read_file("s.espalier");
    for (invalid_contents, expected_message) in [
        (
            valid_contents.replacen("\"espalier_session\":2", "\"espalier_session\":3", 1),
            "Install a newer Espalier",
        ),
        (
            valid_contents.replacen("{\"frame\"", "{\"frame", 1),
            "line 2",
        ),
    ] {
        env.write_file("s.espalier", &invalid_contents);
        assert!(
            env.run_expecting_failure("approve s.espalier --by Tester")
                .contains(expected_message)
        );
        assert_eq!(env.read_file("s.espalier"), invalid_contents);
    }
}

/// A file size limit simulates a full disk: the write fails in the middle of a line.
#[cfg(unix)]
#[test]
fn failed_write_is_reported_and_leaves_session_unchanged() {
    let env = TestEnv::with_grown_session();
    let original_contents = env.read_file("s.espalier");
    let script = format!(
        "trap '' XFSZ; ulimit -f {}; exec {BINARY_PATH} approve s.espalier --by {}",
        original_contents.len() / 512 + 1,
        "x".repeat(2000)
    );
    let output = std::process::Command::new("sh")
        .args(["-c", &script])
        .current_dir(env.get_path(""))
        .envs(env.get_env_vars())
        .output()
        .unwrap();
    assert!(
        !output.status.success()
            && String::from_utf8_lossy(&output.stderr).contains("cannot save to")
    );
    assert_eq!(env.read_file("s.espalier"), original_contents);
}

#[test]
fn undo_and_redo_persist_across_restarts() {
    let env = TestEnv::new();
    let mut controller = env.create_grown_controller();
    let grown_state = controller.get_state().clone();
    run_to_completion(
        &mut controller,
        Command::Edit(TreeEdit::Prune(NodeId::ROOT)),
    );
    let pruned_state = controller.get_state().clone();
    drop(controller);
    for (command, expected) in [(Command::Undo, grown_state), (Command::Redo, pruned_state)] {
        let mut reopened_controller = create_controller(reopen_session(&env));
        run_to_completion(&mut reopened_controller, command);
        assert_eq!(*reopened_controller.get_state(), expected);
    }
}

/// Retries while the file is locked: another test's child process can hold the lock between its
/// fork and its exec.
fn reopen_session(env: &TestEnv) -> OpenedSession {
    loop {
        match Session::open(&env.get_path("s.espalier")) {
            Err(SessionError::InUse(_)) => std::thread::yield_now(),
            opened => return opened.unwrap().into(),
        }
    }
}

#[cfg(unix)]
#[test]
fn session_file_has_owner_only_permissions() {
    use std::os::unix::fs::PermissionsExt;
    let env = TestEnv::with_grown_session();
    assert_eq!(
        env.get_path("s.espalier")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o077,
        0
    );
}

/// These fixtures are never regenerated. A release that cannot read them needs a migration.
#[test]
fn reads_format_1_sessions_and_trees() {
    let env = TestEnv::with_fixtures();
    let expected = env.read_file("v1-predictions.csv");
    assert_eq!(
        env.run_expecting_success("predict v1-approved.espalier v1.csv"),
        expected
    );
    assert_eq!(
        env.run_expecting_success("predict v1.json v1.csv"),
        expected
    );
    let (session, tree) = (
        env.run_and_parse_json("export v1-approved.espalier"),
        serde_json::from_str::<serde_json::Value>(&env.read_file("v1.json")).unwrap(),
    );
    for key in ["nodes", "vetoes", "approval", "task"] {
        assert_eq!(session[key], tree[key], "{key}");
    }
    assert_eq!(env.run_and_parse_json("export v1.json")["draft"], false);
}

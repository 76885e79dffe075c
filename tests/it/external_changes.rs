//! Another program changes a session's file: an editor, a sync client, or `cp`, `mv` and `rm`.
// Windows keeps other programs from changing a file that is open.
#![cfg(unix)]

use std::fs;

use espalier::{
    controller::{Command, Controller, TreeEdit},
    session::{Session, SessionError},
    tree::NodeId,
};

use crate::support::*;

const SESSION: &str = "s.espalier";
const RECOVERED: &str = "s-recovered-1.espalier";

fn set_note(controller: &mut Controller, text: &str) {
    run_to_completion(
        controller,
        Command::Edit(TreeEdit::SetNote(NodeId::ROOT, text.into())),
    );
}

fn read_note(env: &TestEnv, name: &str) -> String {
    let session = Session::open_read_only(&env.get_path(name)).unwrap();
    session.get_state()[NodeId::ROOT].note.clone()
}

/// Puts a new file at the session's path, as a sync client does.
fn replace_session(env: &TestEnv, contents: &str) {
    env.write_file("temporary", contents);
    fs::rename(env.get_path("temporary"), env.get_path(SESSION)).unwrap();
}

fn overwrite_session(env: &TestEnv, contents: &str) {
    env.write_file(SESSION, contents);
}

fn assert_reported(controller: &Controller, expected: &str) {
    let reports = controller
        .get_activity_log()
        .iter()
        .filter(|line| line.contains(expected));
    assert_eq!(reports.count(), 1, "{:?}", controller.get_activity_log());
}

#[test]
fn identical_copy_is_locked_and_receives_later_edits() {
    for change in [replace_session, overwrite_session] {
        let env = TestEnv::new();
        let mut controller = env.create_grown_controller();
        change(&env, &env.read_file(SESSION));
        set_note(&mut controller, "after the copy");
        assert_eq!(read_note(&env, SESSION), "after the copy");
        assert!(matches!(
            Session::open(&env.get_path(SESSION)),
            Err(SessionError::InUse(_))
        ));
    }
}

#[test]
fn deleted_file_is_written_again_with_its_undo_history() {
    let env = TestEnv::new();
    let mut controller = env.create_grown_controller();
    set_note(&mut controller, "undone");
    run_to_completion(&mut controller, Command::Undo);
    fs::remove_file(env.get_path(SESSION)).unwrap();
    run_to_completion(&mut controller, Command::Redo);
    assert_eq!(read_note(&env, SESSION), "undone");
    assert_reported(&controller, "s.espalier was deleted");
}

#[test]
fn different_content_is_left_intact_and_the_session_continues_beside_it() {
    let longer = include_str!("../fixtures/v1-approved.espalier").repeat(3);
    let shorter = include_str!("../fixtures/v1-phrases.espalier");
    for change in [replace_session, overwrite_session] {
        for other in [longer.as_str(), shorter, ""] {
            let env = TestEnv::new();
            let mut controller = env.create_grown_controller();
            change(&env, other);
            set_note(&mut controller, "first");
            set_note(&mut controller, "second");
            assert_eq!(env.read_file(SESSION), other);
            assert_eq!(
                Session::open_read_only(&env.get_path(RECOVERED))
                    .unwrap()
                    .get_state(),
                controller.get_state()
            );
            assert_eq!(read_note(&env, RECOVERED), "second");
            assert_reported(&controller, RECOVERED);
        }
    }
}

#[test]
fn session_that_was_only_viewed_is_not_saved_again() {
    let env = TestEnv::with_grown_session();
    let mut controller = create_controller(Session::open(&env.get_path(SESSION)).unwrap().into());
    fs::remove_file(env.get_path(SESSION)).unwrap();
    controller.process_job_events().unwrap();
    assert!(!env.get_path(SESSION).exists());
}

#[test]
fn screen_reports_the_recovery_and_saves_on_quit() {
    let env = TestEnv::with_grown_session();
    let older = env.read_file(SESSION);
    let mut screen = PtyProcess::spawn(&env, "s.espalier --model none");
    screen
        .wait_for_text("240 working")
        .send_keys(&format!("Nmine{ENTER}"))
        .wait_for_text("Note: mine");
    replace_session(&env, &older);
    screen
        .send_keys("j")
        .wait_for_text("! s.espalier was replaced by another program");
    assert_eq!(read_note(&env, RECOVERED), "mine");

    screen.wait_for_stable_screen();
    fs::remove_file(env.get_path(RECOVERED)).unwrap();
    assert!(screen.send_keys("q").wait_for_exit());
    assert!(
        screen
            .get_screen_text()
            .contains("s-recovered-1.espalier was deleted")
    );
    assert_eq!(read_note(&env, RECOVERED), "mine");
    assert_eq!(env.read_file(SESSION), older);
}

#[test]
fn blank_lines_crlf_and_a_byte_order_mark_are_not_damage() {
    let env = TestEnv::with_grown_session();
    env.run_expecting_success("approve s.espalier --by First");
    let (original, expected) = (
        env.read_file(SESSION),
        env.run_expecting_success("export s.espalier"),
    );
    for text in [
        format!("{original}\n"),
        format!("\n{original} \t\n\n  "),
        original.replace('\n', "\n\n"),
        format!("\u{feff}{}\r\n", original.replace('\n', "\r\n")),
    ] {
        // With no extension, the content alone identifies a session.
        env.write_file("edited", &text);
        assert_eq!(env.run_expecting_success("export edited"), expected);
        env.run_expecting_success("approve edited --by Second");
        assert!(
            env.run_expecting_success("show edited")
                .contains("approved by First and Second")
        );
    }
    env.write_file("edited", original.replacen('\n', "\n\n\n{", 1));
    assert!(env.run_expecting_failure("show edited").contains("line 4 "));
}

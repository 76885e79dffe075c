//! No output replaces an input, and an interrupted output leaves no file.
#![cfg(unix)]

use std::{
    fs,
    io::Write,
    os::unix::{fs::symlink, process::ExitStatusExt},
    process::{Command, Stdio},
};

use espalier::controller::OpenedSession;

use crate::support::*;

const REFUSAL: &str = "no output may replace";

/// Checks that `command`, with each name of `input` as its output, fails and changes nothing.
fn assert_input_protected(env: &TestEnv, command: &str, input: &str) {
    let original = env.read_file(input);
    symlink(env.get_path(input), env.get_path("symlink")).unwrap();
    fs::hard_link(env.get_path(input), env.get_path("hardlink")).unwrap();
    fs::create_dir_all(env.get_path("nested")).unwrap();
    for output in [&format!("nested/../{input}"), "symlink", "hardlink"] {
        let message = env.run_expecting_failure(&format!("{command} -o {output} --force"));
        assert!(message.contains(REFUSAL), "{command}, {output}: {message}");
        assert_eq!(env.read_file(output), original);
    }
    for link in ["symlink", "hardlink"] {
        fs::remove_file(env.get_path(link)).unwrap();
    }
}

#[test]
fn no_command_replaces_an_input_by_any_path() {
    let env = TestEnv::with_grown_session();
    env.write_file("task.toml", "target = 'outcome'");
    env.write_file("new.csv", generate_clinic_csv(20, 0));
    env.run_expecting_success("export s.espalier --draft -o tree.json");
    for (command, inputs) in [
        (
            "grow clinic.csv --task task.toml --model none",
            &["clinic.csv", "task.toml"][..],
        ),
        (
            "distill clinic.csv --task task.toml --model none",
            &["clinic.csv", "task.toml"],
        ),
        ("export s.espalier --draft", &["clinic.csv", "s.espalier"]),
        ("export tree.json --draft", &["clinic.csv", "tree.json"]),
        (
            "predict s.espalier new.csv",
            &["clinic.csv", "new.csv", "s.espalier"],
        ),
        (
            "predict tree.json new.csv",
            &["clinic.csv", "tree.json", "s.espalier"],
        ),
    ] {
        for input in inputs {
            assert_input_protected(&env, command, input);
        }
    }
    assert!(
        env.run_expecting_failure("export s.espalier --draft -o task.toml --force")
            .contains(REFUSAL)
    );
    env.run_expecting_success("export s.espalier --draft -o tree.json --force");
}

#[test]
fn an_exported_tree_protects_its_data_file_in_another_directory() {
    let env = TestEnv::with_grown_session();
    fs::create_dir(env.get_path("exports")).unwrap();
    env.run_expecting_success("export s.espalier --draft -o exports/tree.json");
    let message =
        env.run_expecting_failure("export exports/tree.json --draft -o clinic.csv --force");
    assert!(message.contains(REFUSAL), "{message}");
}

#[test]
fn an_import_replaces_neither_its_tree_nor_its_data_file() {
    let env = TestEnv::with_grown_session();
    env.run_expecting_success("export s.espalier --draft -o tree.json");
    let tree_path = env.get_path("tree.json");
    let import_to = |name| {
        OpenedSession::from_exported_tree(&tree_path, "tester", Some(&env.get_path(name)), true)
    };
    for name in ["tree.json", "clinic.csv"] {
        assert!(import_to(name).is_err_and(|error| error.to_string().contains(REFUSAL)));
    }
    let workbench = create_controller(import_to("s.espalier").unwrap());
    let error = workbench.check_output_path(&tree_path).unwrap_err();
    assert!(error.to_string().contains(REFUSAL));
}

#[test]
fn no_dialog_replaces_the_data_file() {
    let env = TestEnv::with_grown_session();
    let original = env.read_file("clinic.csv");
    symlink(env.get_path("clinic.csv"), env.get_path("link.json")).unwrap();
    for command in ["export labels", "export", "copy for review"] {
        let mut screen = PtyProcess::spawn_with(&env, "s.espalier --model none", (200, 30), &[]);
        screen
            .wait_for_text("240 working")
            .send_keys(&format!(":{command}{ENTER}"));
        screen
            .wait_for_text("name, in")
            .send_keys(&format!("\x15link.json{ENTER}"));
        screen.wait_for_text("link.json is the input file");
        assert!(screen.send_keys("\x03\x03").wait_for_exit());
    }
    assert_eq!(env.read_file("clinic.csv"), original);
}

#[test]
fn a_signal_during_predict_leaves_no_partial_file() {
    let env = TestEnv::with_grown_session();
    fs::create_dir(env.get_path("out")).unwrap();
    let count_files = || fs::read_dir(env.get_path("out")).unwrap().count();
    for signal in [2, 15] {
        let mut command = env.build_command("predict s.espalier /dev/stdin -o out/scored.csv");
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        // More than a pipe holds, so the write returns only once predict has opened its output.
        let mut stdin = child.stdin.take().unwrap();
        stdin
            .write_all(generate_clinic_csv(10_000, 0).as_bytes())
            .unwrap();
        assert_eq!(count_files(), 1);
        let kill = format!("kill -{signal} {}", child.id());
        Command::new("sh").args(["-c", &kill]).status().unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert_eq!(count_files(), 0);
    }
}

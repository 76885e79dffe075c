//! End-to-end TUI tests on a pseudo-terminal.

use crate::support::*;

#[test]
fn grows_approves_and_exports_from_start_screen() {
    let env = TestEnv::new();
    let mut screen = PtyProcess::spawn(&env, "--model none");
    screen
        .wait_for_text("Open a file")
        .send_keys(ENTER)
        .wait_for_text("clinic.csv")
        .send_keys(ENTER);
    screen
        .wait_for_text("Set up: clinic.csv")
        .wait_for_text("it looks like an id");
    screen
        .send_keys(DOWN)
        .send_keys(ENTER)
        .send_keys("whether a patient is ill")
        .send_keys(ENTER);
    screen
        .send_keys(ENTER)
        .send_keys("patient")
        .send_keys(ENTER)
        .send_keys("g");
    screen
        .wait_for_text("all patients")
        .wait_for_text("A approve tree");
    screen
        .send_keys("v")
        .wait_for_text("Veto")
        .send_keys("not measured here")
        .send_keys(ENTER)
        .wait_for_text("✓ veto");
    screen
        .send_keys("A")
        .wait_for_text("Your name")
        .send_keys("The Tester")
        .send_keys(ENTER)
        .wait_for_text("APPROVED")
        .wait_for_text("Held out: AUC");
    screen
        .send_keys("E")
        .wait_for_text("File name")
        .send_keys("tree")
        .send_keys(ENTER)
        .wait_for_text("exported to tree.json");
    assert!(screen.send_keys("q").wait_for_exit() && screen.is_terminal_restored());

    let tree: serde_json::Value = serde_json::from_str(&env.read_file("tree.json")).unwrap();
    assert_eq!(tree["draft"], false);
    assert_eq!(tree["approval"]["by"], "The Tester");
    assert_eq!(tree["task"]["goal"], "whether a patient is ill");
    assert_eq!(tree["vetoes"][0]["reason"], "not measured here");
    assert_ne!(
        tree["nodes"][0]["test"]["feature"],
        tree["vetoes"][0]["target"]["test"]["feature"]
    );
    assert_eq!(
        env.run_expecting_success("predict tree.json clinic.csv")
            .lines()
            .count(),
        301
    );
    PtyProcess::spawn(&env, "").wait_for_text("Recent  clinic-1");
}

#[test]
fn creates_and_saves_task_without_data() {
    let env = TestEnv::new();
    let mut screen = PtyProcess::spawn(&env, "--model none");
    screen
        .wait_for_text("Describe a task")
        .send_keys(DOWN)
        .send_keys(ENTER)
        .wait_for_text("Add a class");
    screen.send_keys(DOWN).send_keys(DOWN);
    for class in ["late", "on time"] {
        screen.send_keys(ENTER).send_keys(class).send_keys(ENTER);
    }
    screen
        .send_keys(END)
        .send_keys(&UP.repeat(3))
        .send_keys(ENTER)
        .send_keys("distance: 1 to 500")
        .send_keys(ENTER);
    screen
        .wait_for_text("number, 1 to 500")
        .send_keys(&DOWN.repeat(2))
        .send_keys(ENTER)
        .send_keys(ENTER)
        .wait_for_text("saved the task");
    let task = espalier::task::TaskFile::parse(&env.read_file("task.toml"))
        .unwrap()
        .to_task()
        .unwrap();
    assert_eq!(
        (
            task.classes[1].label.as_str(),
            task.features[0].name.as_str()
        ),
        ("on time", "distance")
    );
}

#[test]
fn queues_input_until_data_is_loaded() {
    let env = TestEnv::new();
    env.write_file("clinic.csv", generate_clinic_csv(5000, 100));
    env.run_expecting_success("grow clinic.csv --target outcome --model none -o s.espalier");
    let mut screen = PtyProcess::spawn(&env, "s.espalier --model none");
    assert!(
        screen
            .wait_for_text("espalier")
            .send_keys("v")
            .send_keys(ENTER)
            .send_keys("q")
            .wait_for_exit()
    );
    let output = env.run_and_parse_json("show s.espalier --json");
    assert!(output["vetoes"][0].is_object() && output["nodes"].as_array().unwrap().len() > 7);
}

#[test]
fn model_download_requires_confirmation() {
    let env = TestEnv::new();
    env.write_file("few.csv", generate_clinic_csv(100, 20));
    let mut screen = PtyProcess::spawn_with(
        &env,
        "few.csv --target outcome",
        (80, 24),
        &[("HF_ENDPOINT", "http://127.0.0.1:0")],
    );
    screen
        .wait_for_text("Download the model?")
        .wait_for_text("3.4 GB");
    insta::assert_snapshot!("download", screen.wait_for_stable_screen());
    screen
        .send_keys(ENTER)
        .send_keys("n")
        .wait_for_text("Needs the model");
    assert!(!env.get_path(".cache/espalier/models").exists());
    screen
        .send_keys(" ")
        .wait_for_text("Download the model?")
        .send_keys("y")
        .wait_for_text("could not download");
}

#[test]
fn plays_recording_without_model() {
    let env = TestEnv::new();
    let mut screen = PtyProcess::spawn(&env, "");
    screen
        .wait_for_text("Watch")
        .send_keys(DOWN)
        .send_keys(DOWN)
        .send_keys(ENTER)
        .wait_for_text("playing")
        .wait_for_text("Splits, for");
    screen.send_keys(ESC).wait_for_text("A approve tree");
    assert!(!env.get_path(".cache/espalier/models").exists());
}

#[test]
fn mouse_selects_node_and_activates_footer_hint() {
    let env = TestEnv::with_grown_session();
    let mut screen = PtyProcess::spawn(&env, "s.espalier --model none");
    screen
        .wait_for_text("240 working")
        .send_keys("\x1b[<0;10;5M")
        .wait_for_text("Node 2:");
    screen
        .send_keys("\x1b[<0;2;24M")
        .wait_for_text("Edit node 2");
}

#[test]
fn second_process_opens_session_read_only() {
    let env = TestEnv::with_grown_session();
    let mut first_process = PtyProcess::spawn(&env, "s.espalier --model none");
    first_process.wait_for_text("240 working");
    let original_contents = env.read_file("s.espalier");
    assert!(
        env.run_expecting_failure("approve s.espalier --by Someone")
            .contains("open in another Espalier")
    );
    assert!(
        env.run_expecting_failure(
            "grow clinic.csv --target outcome --model none -o s.espalier --force"
        )
        .contains("open in another")
    );
    assert!(
        env.run_expecting_success("show s.espalier")
            .contains("glucose")
    );
    PtyProcess::spawn(&env, "s.espalier --model none")
        .wait_for_text("REVIEW ONLY")
        .send_keys("x")
        .wait_for_text("review only; fork it");
    assert_eq!(env.read_file("s.espalier"), original_contents);
}

#[test]
fn detects_and_relocates_moved_data_file() {
    let env = TestEnv::with_grown_session();
    std::fs::rename(env.get_path("clinic.csv"), env.get_path("moved.csv")).unwrap();
    let mut screen = PtyProcess::spawn(&env, "s.espalier --model none");
    screen
        .wait_for_text("DATA NOT FOUND")
        .wait_for_text("glucose")
        .send_keys("D")
        .wait_for_text("Find the same file")
        .send_keys(ENTER);
    screen
        .wait_for_text("moved.csv")
        .send_keys(ENTER)
        .wait_for_text("240 working");
    assert!(screen.send_keys("q").wait_for_exit());
    env.run_expecting_success("calibrate s.espalier");
}

#[test]
fn escapes_control_characters_from_data_file() {
    let env = TestEnv::new();
    env.write_file(
        "odd.csv",
        generate_clinic_csv(200, 200).replace("glucose", "血糖\u{1b}[41m🩺"),
    );
    let mut screen = PtyProcess::spawn_with(
        &env,
        "odd.csv --target outcome --model none -o s.espalier",
        (100, 24),
        &[("NO_COLOR", "1")],
    );
    screen
        .wait_for_text("A approve tree")
        .wait_for_text("血糖␛[41m🩺")
        .wait_for_stable_screen();
    let cells = screen.terminal.screen();
    for row in 2..16 {
        assert_eq!(
            cells.cell(row, 54).unwrap().contents(),
            "│",
            "the border is out of line in row {row}"
        );
        assert!(
            (0..100)
                .all(|column| cells.cell(row, column).unwrap().bgcolor() == vt100::Color::Default)
        );
    }
    assert!(
        !env.run_expecting_success("show s.espalier")
            .contains('\u{1b}')
    );
}

#[cfg(unix)]
#[test]
fn restores_terminal_after_sigterm() {
    let env = TestEnv::with_grown_session();
    let mut screen = PtyProcess::spawn(&env, "s.espalier --model none");
    let process_id = screen
        .wait_for_text("240 working")
        .child
        .process_id()
        .unwrap();
    assert!(
        std::process::Command::new("sh")
            .args(["-c", &format!("kill {process_id}")])
            .status()
            .unwrap()
            .success()
    );
    assert!(screen.wait_for_exit() && screen.is_terminal_restored());
}

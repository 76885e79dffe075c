//! A snapshot of every screen, over a session that the embedded model grew.

use crate::support::*;

const SESSION_ARGS: &str = "v1.espalier --model none";

fn assert_screen_snapshot(name: &str, screen: &mut PtyProcess, env: &TestEnv) {
    let directory = env
        .get_path("")
        .canonicalize()
        .unwrap()
        .display()
        .to_string();
    let redact_line = |line: &str| {
        if line.contains(&directory) {
            "(a line that names the folder)\n".into()
        } else {
            format!("{line}\n")
        }
    };
    insta::assert_snapshot!(
        name,
        screen
            .wait_for_stable_screen()
            .lines()
            .map(redact_line)
            .collect::<String>()
    );
}

/// Each case is a snapshot name, the keys to send from the main screen, and the text to wait for.
fn assert_screen_snapshots(cases: &[(&str, &[&str], &str)]) {
    for (name, keys, expected_text) in cases {
        let env = TestEnv::with_fixtures();
        let mut screen = PtyProcess::spawn(&env, SESSION_ARGS);
        screen
            .wait_for_text("working,")
            .send_keys(&keys.concat())
            .wait_for_text(expected_text);
        assert_screen_snapshot(name, &mut screen, &env);
    }
}

#[test]
fn main_screen_matches_snapshots() {
    assert_screen_snapshots(&[
        ("tree", &[], "Node 1"),
        ("leaf", &[END], "Decision"),
        ("folded", &["j", ENTER], "+ "),
        ("candidates", &[TAB, DOWN], "take this split"),
        ("diagram", &["d"], "Diagram"),
        ("refusal", &["o"], "applies to a leaf"),
    ]);
}

#[test]
fn editors_match_snapshots() {
    assert_screen_snapshots(&[
        ("edit", &["e"], "Edit node"),
        (
            "threshold",
            &["f", "glucose", ENTER, "C", RIGHT],
            "Threshold for",
        ),
        ("groups", &["f", "smoker", ENTER, "C"], "Groups of"),
        ("veto", &["v"], "Your reason"),
        ("vetoes", &["V"], "Enter lifts one"),
        ("override", &[END, "o"], "Override node"),
        ("steer", &["s"], "Steer node"),
        ("beliefs", &["b"], "The tree:"),
        ("belief_review", &["y"], "left)"),
        ("costs", &[":costs", ENTER], "Leaves now decide"),
    ]);
}

#[test]
fn views_match_snapshots() {
    assert_screen_snapshots(&[
        ("rows", &["j", "w"], "rows at node"),
        ("try_a_case", &["t", ENTER], "✓"),
        ("try_a_row", &["w", ENTER], "Decision:"),
        ("prompts", &["p"], "calls behind"),
        ("history", &["H", UP], "History"),
        ("compare", &["H", UP, UP, "c"], "From point"),
        ("labelling", &["i"], "Row "),
        ("size", &["z"], "checklist: 0."),
        ("evaluation", &["m"], "CART"),
        ("evaluation_leaves", &["m2"], "Lift"),
        ("evaluation_curves", &["m3"], "Sensitivity"),
        ("evaluation_net_benefit", &["m4"], "Treat all"),
        ("evaluation_stability", &["m5"], "Similar test"),
        (
            "calibration",
            &[":calibrate as", ENTER, ENTER],
            "Before and after",
        ),
    ]);
}

#[test]
fn navigation_and_approval_dialogs_match_snapshots() {
    assert_screen_snapshots(&[
        ("help", &["?"], "Help"),
        ("palette", &[":app"], "Commands"),
        ("search", &["/age"], "Search the tree"),
        ("themes", &["T"], "high-contrast"),
        ("approve", &["A"], "Your name"),
        ("export", &["E"], "File name"),
    ]);
}

#[test]
fn start_and_setup_screens_match_snapshots() {
    let env = TestEnv::new();
    let mut screen = PtyProcess::spawn(&env, "");
    assert_screen_snapshot("start", screen.wait_for_text("Open a file"), &env);
    assert_screen_snapshot(
        "picker",
        screen.send_keys(ENTER).wait_for_text("clinic.csv"),
        &env,
    );
    assert_screen_snapshot(
        "setup",
        screen.send_keys(ENTER).wait_for_text("Set up"),
        &env,
    );
    assert_screen_snapshot(
        "feature",
        screen
            .send_keys(END)
            .send_keys(&UP.repeat(3))
            .send_keys(ENTER)
            .wait_for_text("Describe it"),
        &env,
    );
}

#[test]
fn wide_and_ascii_terminals_match_snapshots() {
    let env = TestEnv::with_fixtures();
    assert_screen_snapshot(
        "wide",
        PtyProcess::spawn_with(&env, SESSION_ARGS, (250, 40), &[])
            .wait_for_text("working,")
            .send_keys("d")
            .wait_for_text("Diagram"),
        &env,
    );
    let env = TestEnv::with_fixtures();
    let mut screen = PtyProcess::spawn(&env, &format!("{SESSION_ARGS} --ascii"));
    assert_screen_snapshot("ascii", screen.wait_for_text("working,"), &env);
    assert!(screen.get_screen_text().is_ascii());
    assert!(
        screen
            .send_keys("m")
            .wait_for_text("ROC")
            .wait_for_stable_screen()
            .is_ascii()
    );
}

#[test]
fn keys_page_matches_command_table() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/keys.md");
    if std::env::var("INSTA_UPDATE").as_deref() == Ok("always") {
        std::fs::write(path, espalier::tui::render_keys_page()).unwrap();
    }
    assert_eq!(
        std::fs::read_to_string(path).unwrap(),
        espalier::tui::render_keys_page()
    );
}

//! What the history and rows views show follows their cursor and their node's tests.

use crate::support::*;

#[test]
fn a_click_in_the_history_shows_the_tree_at_that_point() {
    let env = TestEnv::with_grown_session();
    let mut screen = PtyProcess::spawn(&env, "s.espalier --model none");
    screen
        .wait_for_text("240 working")
        .send_keys("xH")
        .wait_for_text("History:");
    assert!(!screen.wait_for_stable_screen().contains('├'));
    // The list's first row, which is a point before the root was pruned.
    screen.send_keys("\x1b[<0;10;19M").wait_for_text("├");
}

#[test]
fn the_rows_view_brackets_a_phrase_only_in_the_tested_column() {
    let env = TestEnv::new();
    let rows = (0..60).map(|row| {
        let (symptom, outcome) = [("cough", "ill"), ("", "well")][row % 2];
        format!("cough clinic,seen on day {row} with a {symptom},{outcome}\n")
    });
    env.write_file(
        "notes.csv",
        format!("ward,note,outcome\n{}", rows.collect::<String>()),
    );
    env.run_expecting_success(
        "grow notes.csv --target outcome --model none --depth 1 -o s.espalier",
    );
    let mut screen = PtyProcess::spawn_with(&env, "s.espalier --model none", (200, 24), &[]);
    screen
        .wait_for_text("working,")
        .send_keys("w")
        .wait_for_text("cough]");
    let text = screen.wait_for_stable_screen();
    assert!(
        text.contains("cough clinic") && !text.contains("] clinic"),
        "{text}"
    );
}

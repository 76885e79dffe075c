//! The screen at 80x24, on a table with long names, and the wording of its errors.

use crate::support::*;

const LONG_NAME: &str = "history_of_tobacco_use_at_enrolment";
const CATEGORIES: [(&str, &str); 3] = [
    ("never", "reported no tobacco use at any time"),
    ("former", "reported stopping over a year ago"),
    ("current", "reported daily use this year"),
];

fn create_env_with_long_names() -> TestEnv {
    let env = TestEnv::new();
    let mut csv = env.read_file("clinic.csv").replace("smoker", LONG_NAME);
    for (short_name, long_name) in CATEGORIES {
        csv = csv.replace(short_name, long_name);
    }
    env.write_file("clinic.csv", csv);
    env
}

/// The words in the first `width` columns of the screen, without borders and guides.
fn list_words(screen_text: &str, width: usize) -> String {
    let lines = screen_text.lines();
    let text: String = lines
        .flat_map(|line| line.chars().take(width).chain([' ']))
        .collect();
    let words = text.split(|c: char| c.is_whitespace() || "│├└▸↑↓".contains(c));
    words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

/// Opens a tree whose root is forced to split on the feature with long names.
fn open_long_category_split(env: &TestEnv) -> PtyProcess {
    env.run_expecting_success(
        "grow clinic.csv --target outcome --model none --depth 1 -o s.espalier",
    );
    let mut screen = PtyProcess::spawn(env, "s.espalier --model none");
    screen
        .wait_for_text("working,")
        .send_keys(&["f", "tobacco", ENTER].concat())
        .wait_for_text("✓ ");
    screen
}

#[test]
fn long_category_test_is_shown_in_full_in_each_pane() {
    let env = create_env_with_long_names();
    let mut screen = open_long_category_split(&env);
    let text = screen.wait_for_stable_screen();
    let outline = list_words(&text, 43);
    assert!(
        outline.contains(LONG_NAME) && outline.matches('→').count() == 2,
        "{text}"
    );
    for (keys, title) in [("+", "Tree"), ("C", "Groups of")] {
        let text = screen
            .send_keys(keys)
            .wait_for_text(title)
            .wait_for_stable_screen();
        let words = list_words(&text, 80);
        assert!(
            CATEGORIES.iter().all(|(_, name)| words.contains(name)),
            "{text}"
        );
    }
}

#[test]
fn veto_dialog_and_search_show_a_long_test_in_full() {
    let env = create_env_with_long_names();
    let mut screen = open_long_category_split(&env);
    let text = screen
        .send_keys("v")
        .wait_for_text("Your reason")
        .wait_for_stable_screen();
    assert!(list_words(&text, 80).contains(LONG_NAME), "{text}");
    screen
        .send_keys(ESC)
        .wait_until("no dialog", |text| !text.contains("Your reason"));
    let text = screen
        .send_keys("/daily")
        .wait_for_text("Search the tree")
        .wait_for_stable_screen();
    assert!(list_words(&text, 80).contains(CATEGORIES[2].1), "{text}");
}

#[test]
fn unreadable_cell_names_a_menu_item_on_the_screen_and_a_key_on_the_command_line() {
    let env = TestEnv::new();
    env.write_file(
        "clinic.csv",
        generate_clinic_csv(300, 300) + "P9,old,100,never,male,ill\n",
    );
    env.write_file(
        "t.toml",
        "target = 'outcome'\n[features.age]\ntype = 'number'",
    );
    let args = "clinic.csv --task t.toml --model none";
    assert!(
        env.run_expecting_failure(&format!("grow {args}"))
            .contains("missing = [\"old\"]")
    );
    let mut screen = PtyProcess::spawn(&env, args);
    let words = list_words(&screen.wait_for_text("Set up").wait_for_stable_screen(), 80);
    assert!(
        words.contains("\"Values that mean missing\"") && !words.contains("missing ="),
        "{words}"
    );
}

#[test]
fn a_case_tried_on_rules_gets_the_decision_of_predict() {
    let env = TestEnv::with_fixtures();
    let predictions = env.run_expecting_success("predict v1-rules.json v1.csv");
    let mut reader = csv::Reader::from_reader(predictions.as_bytes());
    let column = reader
        .headers()
        .unwrap()
        .iter()
        .position(|name| name == "prediction")
        .unwrap();
    let mut screen = PtyProcess::spawn(&env, "v1-rules.espalier --model none");
    screen
        .wait_for_text("predicts with")
        .send_keys("t")
        .wait_for_text("Which is true");
    screen
        .send_keys(&format!("r1{ENTER}"))
        .wait_for_text("rules met");
    let expected = reader.records().next().unwrap().unwrap()[column].to_string();
    screen.wait_for_text(&format!("Decision: {expected}"));
    screen.send_keys(ENTER).wait_for_text("Which is true");
}

#[test]
fn missing_test_offers_two_answers() {
    let env = TestEnv::new();
    env.write_file(
        "clinic.csv",
        generate_clinic_csv(300, 300).replace(",never,", ",,"),
    );
    env.run_expecting_success(
        "grow clinic.csv --target outcome --model none --depth 1 -o s.espalier",
    );
    let mut screen = PtyProcess::spawn(&env, "s.espalier --model none");
    let keys = ["f", "a missing", ENTER, "smoker", ENTER, "t"].concat();
    let text = screen
        .wait_for_text("working,")
        .send_keys(&keys)
        .wait_for_text("smoker is not recorded")
        .wait_for_text("Which is true")
        .wait_for_stable_screen();
    assert!(!text.contains("not known"), "{text}");
}

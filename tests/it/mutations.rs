//! Mutation fuzzing: the project's parsers must accept or reject corrupted input without panicking.
//! Set `ESPALIER_MUTATIONS` for a longer run.

use espalier::{
    controller::build_document,
    export::{self, ExportFormat, ExportOptions, TreeDocument},
    llm::schema,
    session::{Session, history},
    task::TaskFile,
};

use crate::support::*;

const REPLACEMENT_VALUES: [&str; 16] = [
    "0",
    "-1",
    "7",
    "1e308",
    "4294967295",
    "0.5",
    "null",
    "[]",
    "[1]",
    "{}",
    "\"\"",
    "\"age\"",
    "true",
    "[[[[",
    "\n",
    "\"\u{1b}\"",
];

/// Most mutations replace a whole value, so that the text stays syntactically valid and reaches
/// validation.
fn mutate_text(text: &str, rng: &mut fastrand::Rng) -> String {
    let mut tokens: Vec<&str> = text.split_inclusive([':', ',', '=', '\n', '[']).collect();
    let index = rng.usize(..tokens.len());
    let suffix = tokens[index]
        .find([',', '}', ']', '\n'])
        .map_or("", |end| &tokens[index][end..]);
    let replacement = format!(
        "{}{suffix}",
        REPLACEMENT_VALUES[rng.usize(..REPLACEMENT_VALUES.len())]
    );
    match rng.u8(0..10) {
        0 => tokens.truncate(index),
        1 => _ = tokens.remove(index),
        2 => tokens[index] = tokens[rng.usize(..tokens.len())],
        _ => tokens[index] = &replacement,
    }
    tokens.concat()
}

/// `parse` returns whether it accepted the text. Some mutated inputs must be accepted, and some
/// rejected.
fn fuzz_parser(valid_input: &str, parse: impl Fn(&str) -> bool) {
    let iterations =
        std::env::var("ESPALIER_MUTATIONS").map_or(300, |iterations| iterations.parse().unwrap());
    let mut rng = fastrand::Rng::with_seed(4);
    let accepted_count = (0..iterations)
        .filter(|_| parse(&mutate_text(valid_input, &mut rng)))
        .count();
    assert!(
        parse(valid_input) && 0 < accepted_count && accepted_count < iterations,
        "{accepted_count} of {iterations} were accepted"
    );
}

fn export_all_formats(document: &TreeDocument) {
    for format in <ExportFormat as clap::ValueEnum>::value_variants() {
        drop(export::render_document(
            document,
            *format,
            &ExportOptions {
                allow_draft: true,
                ..ExportOptions::default()
            },
        ));
    }
}

#[test]
fn mutated_task_files_do_not_panic() {
    fuzz_parser(include_str!("../../sessions/falls.toml"), |text| {
        TaskFile::parse(text)
            .and_then(|file| file.to_task())
            .is_ok()
    });
}

#[test]
fn mutated_exported_trees_do_not_panic() {
    let env = TestEnv::new();
    env.run_expecting_success(
        "grow clinic.csv --target outcome --model none --tests points --depth 1 -o s.espalier",
    );
    let checklist_tree = env.run_expecting_success("export s.espalier --draft --format json");
    for valid_input in [include_str!("../fixtures/v1.json"), &checklist_tree] {
        fuzz_parser(valid_input, |text| {
            let document = TreeDocument::parse(text)
                .ok()
                .filter(|document| document.to_state().is_ok());
            document.inspect(export_all_formats).is_some()
        });
    }
}

#[test]
fn a_saved_task_with_a_repeated_feature_name_is_refused() {
    let env = TestEnv::with_fixtures();
    for name in ["v1.json", "v1.espalier"] {
        env.write_file(name, env.read_file(name).replacen("\"id\"", "\"age\"", 1));
        let message = env.run_expecting_failure(&format!("predict {name} v1.csv"));
        assert!(message.contains("one name"), "{message}");
    }
}

#[test]
fn mutated_formulas_do_not_panic() {
    let env = TestEnv::new();
    env.write_file(
        "task.toml",
        "[features]\nratio.formula = 'glucose / (100 - age)'\nglucose.ignore = true",
    );
    env.run_expecting_success(
        "grow clinic.csv --target outcome --task task.toml --depth 1 --model none -o s.espalier",
    );
    let valid_input = env.run_expecting_success("export s.espalier --draft --format json");
    fuzz_parser(&valid_input, |text| {
        TreeDocument::parse(text)
            .inspect(export_all_formats)
            .is_ok()
    });
}

#[test]
fn mutated_sessions_do_not_panic() {
    let env = TestEnv::new();
    // Omit LLM calls and candidates, which are most of the file's bytes but exercise little logic.
    let lines = include_str!("../fixtures/v1-approved.espalier").split_inclusive('\n');
    let valid_input: String = lines
        .filter(|line| !line.starts_with("{\"call\"") && !line.contains("\"candidates\""))
        .collect();
    fuzz_parser(&valid_input, |text| {
        env.write_file("s.espalier", text);
        let Ok(session) = Session::open_read_only(&env.get_path("s.espalier")) else {
            return false;
        };
        history::diff_states(&session.replay_prefix(0), session.get_state());
        export_all_formats(&build_document(&session));
        true
    });
}

#[test]
fn mutated_llm_replies_do_not_panic() {
    let reply = "Here it is:\n```json\n{\"candidates\": [{\"feature\": \"a}ge\", \"threshold\": 50, \"yes\": [0.6, 0.4]}, {\"feature\": \"é\"}]}\n```";
    fuzz_parser(reply, |text| {
        assert!(
            schema::extract_complete_items::<serde_json::Value>(text, "candidates").len()
                <= text.len()
        );
        schema::extract_json::<serde_json::Value>(text)
            .is_ok_and(|value| value["candidates"].is_array())
    });
}

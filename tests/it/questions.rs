//! End-to-end tests of question trees, against a mock server on loopback.

use std::fmt::Write;

use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use crate::support::*;

const BEST_QUESTION: &str = "Does the note describe a burn?";

/// Answers yes to `BEST_QUESTION` for notes with an odd code, which no phrase test can identify.
fn build_mock_response(request: &Request) -> ResponseTemplate {
    let body: Value = request.body_json().unwrap();
    let prompt = body["messages"][1]["content"].as_str().unwrap();
    let get_answer = |text: &str| match text
        .split_once("code ")
        .and_then(|(_, code)| code[..3].parse::<u32>().ok())
    {
        None => "cannot say",
        Some(code) if code % 2 == 1 && prompt.contains("burn?") => "yes",
        Some(_) => "no",
    };
    let texts = (1..).zip(prompt.split("<text number=").skip(1));
    let content = match texts
        .map(|(number, text): (u32, _)| (number.to_string(), get_answer(text)))
        .collect::<Value>()
    {
        empty if empty == json!({}) => {
            json!({ "critique": "It misses the burns.", "question": BEST_QUESTION })
        }
        answers => answers,
    };
    let choice = json!({ "message": { "content": content.to_string() }, "finish_reason": "stop" });
    ResponseTemplate::new(200).set_body_json(json!({ "choices": [choice] }))
}

/// Returns a test environment with `notes.csv`, the mock server, and the arguments that select it
/// as the model.
pub fn set_up_notes_fixture() -> (TestEnv, MockServer, String) {
    let env = TestEnv::new();
    let mut csv = String::from("note,age,outcome\n");
    for row in 0..100 {
        let (age, outcome) = (30 + row % 2 * 6 + row / 2 % 14, ["well", "ill"][row % 2]);
        writeln!(
            csv,
            "The patient was seen today and given code {row:03} for the file,{age},{outcome}"
        )
        .unwrap();
    }
    env.write_file("notes.csv", csv);
    let server = tokio::runtime::Runtime::new().unwrap().block_on(async {
        let server = MockServer::builder().start().await;
        Mock::given(wiremock::matchers::path("/v1/chat/completions"))
            .respond_with(build_mock_response)
            .mount(&server)
            .await;
        server
    });
    let model_args = format!("--model openai:mock --base-url {}/v1", server.uri());
    (env, server, model_args)
}

pub const GROW_ARGS: &str = "grow notes.csv --target outcome --depth 1 -o s.espalier";

#[test]
fn question_tree_grows_exports_and_predicts() {
    let (env, _server, model_args) = set_up_notes_fixture();
    env.run_expecting_success(&format!("{GROW_ARGS} --tests question {model_args}"));
    assert!(
        !env.read_file("s.espalier").contains("code 0"),
        "a row is in the session"
    );
    assert_eq!(
        env.run_and_parse_json(&format!("eval s.espalier --json {model_args}"))["auc"],
        1.0
    );
    env.run_expecting_success("export s.espalier --draft -o t.json");
    let tree: Value = serde_json::from_str(&env.read_file("t.json")).unwrap();
    assert!(
        tree["asking"]["ask"]["user"]
            .as_str()
            .unwrap()
            .ends_with("{question}")
    );

    env.write_file("new.csv", "note\ncode 501\nsmudged\n");
    let output = env.run_cli(&format!("predict t.json new.csv {model_args}"));
    let [lines, notes] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    let last_cells: Vec<&str> = lines
        .lines()
        .filter_map(|line| line.rsplit(',').next())
        .collect();
    assert_eq!(
        last_cells,
        [
            "answers",
            &format!("{BEST_QUESTION} yes"),
            &format!("{BEST_QUESTION} not known")
        ]
    );
    assert!(
        notes.contains("1 of the answers could not be read"),
        "{notes}"
    );

    assert!(
        env.run_expecting_failure("predict t.json new.csv --model none")
            .contains("puts a question to a model")
    );
    let other_model_output = env.run_cli(&format!(
        "predict t.json new.csv {}",
        model_args.replace("mock", "other")
    ));
    assert!(
        String::from_utf8(other_model_output.stderr)
            .unwrap()
            .contains("stale")
    );
}

#[test]
fn refine_is_one_undo_step_and_keeps_best_test() {
    let (env, _server, model_args) = set_up_notes_fixture();
    env.run_expecting_success(&format!("{GROW_ARGS} --model none"));
    assert!(
        env.run_expecting_success(&format!("refine s.espalier {model_args}"))
            .contains(BEST_QUESTION)
    );
    let second_output = env.run_cli(&format!("refine s.espalier {model_args}"));
    assert!(
        String::from_utf8(second_output.stderr)
            .unwrap()
            .contains("no better test")
    );
    PtyProcess::spawn(&env, "s.espalier --model none")
        .wait_for_text("burn")
        .send_keys("u")
        .wait_for_text("age >");
}

#[test]
fn refinement_view_supports_reject_manual_question_and_veto() {
    let (env, _server, model_args) = set_up_notes_fixture();
    env.run_expecting_success(&format!("{GROW_ARGS} --model none"));
    let mut screen = PtyProcess::spawn(&env, &format!("s.espalier {model_args}"));
    screen
        .wait_for_text("working,")
        .send_keys("r")
        .wait_for_text("Before and after")
        .send_keys(ESC)
        .wait_for_text("It misses the burns.");
    insta::assert_snapshot!("refining", screen.wait_for_stable_screen());
    screen
        .send_keys("nIs there a burn?")
        .send_keys(ENTER)
        .wait_for_text("Before and after")
        .send_keys(ENTER);
    screen
        .wait_for_text("● Is there a burn?")
        .send_keys("v")
        .send_keys(ENTER)
        .wait_for_text("Before and after")
        .send_keys(ENTER);
    screen.wait_for_text(&format!("● {BEST_QUESTION}"));
}

#[test]
fn selected_model_is_tested_and_saved_to_config() {
    let (env, server, _) = set_up_notes_fixture();
    let mut screen = PtyProcess::spawn(&env, "");
    screen
        .wait_for_text("espalier")
        .send_keys("M")
        .wait_for_text("Built in");
    insta::assert_snapshot!("models", screen.wait_for_stable_screen());
    screen
        .send_keys("Another")
        .send_keys(ENTER)
        .wait_for_text("address")
        .send_keys(&server.uri())
        .send_keys(ENTER);
    screen
        .wait_for_text("name")
        .send_keys("mock")
        .send_keys(ENTER)
        .wait_for_text("It works")
        .send_keys(ENTER)
        .wait_for_text("now using openai:mock");
    screen.send_keys("q").wait_for_exit();
    assert!(
        env.run_expecting_success(&format!("{GROW_ARGS} --tests question"))
            .contains(BEST_QUESTION)
    );
}

fn count_requests(server: &MockServer) -> usize {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(server.received_requests()).unwrap().len()
}

#[test]
fn sending_rows_and_extending_budget_require_confirmation() {
    let (env, server, _) = set_up_notes_fixture();
    env.run_expecting_success(&format!("{GROW_ARGS} --model none"));
    // Ollama forwards the prompts of a `:cloud` model, so it counts as a remote host.
    let model_args = format!("--model ollama:mock:cloud --base-url {}/v1", server.uri());
    let refine_args = format!("refine s.espalier --tests question {model_args}");
    assert!(
        env.run_expecting_failure(&refine_args)
            .contains("--send-rows")
            && count_requests(&server) == 0
    );

    let mut screen = PtyProcess::spawn(&env, &format!("s.espalier {model_args} --max-calls 2"));
    screen
        .wait_for_text("working,")
        .send_keys(":ask a q")
        .send_keys(ENTER)
        .wait_for_text("Question for");
    screen
        .send_keys(BEST_QUESTION)
        .send_keys(ENTER)
        .wait_for_text("Send rows to another machine?");
    assert_eq!(count_requests(&server), 0);
    screen.send_keys("y").wait_for_text("Budget reached");
    insta::assert_snapshot!("budget", screen.wait_for_stable_screen());
    assert_eq!(count_requests(&server), 2);
    screen
        .send_keys("y")
        .wait_for_text("4. All work")
        .send_keys("y")
        .wait_for_text("Before and after");
}

#[test]
fn unfinished_tree_predicts_with_a_note() {
    let (env, _server, model_args) = set_up_notes_fixture();
    env.write_file(
        "t.toml",
        "[classes]\nill = ''\nwell = ''\n[features.note]\ntext = true",
    );
    let message = env.run_expecting_failure(&format!(
        "grow --task t.toml -o s.espalier --tests mentions {model_args}"
    ));
    assert!(message.contains("require rows of text"), "{message}");
    env.write_file("new.csv", "note\nsore\n");
    let notes = env.run_cli("predict s.espalier new.csv").stderr;
    assert!(
        String::from_utf8(notes)
            .unwrap()
            .contains("has not finished growing")
    );
}

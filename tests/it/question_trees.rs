//! End-to-end tests of proposals, vetoes and the fast route, against a mock server on loopback.

use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use crate::support::*;

const BURN_QUESTION: &str = "Would you say this patient has a burn?";
const CUT_QUESTION: &str = "Would you say this patient has a cut?";
const EXPERT_QUESTION: &str = "Is the wound deep?";
const TASK: &str =
    "case = 'patient'\ntarget = 'injury'\n[classes]\nburn = 'has a burn'\ncut = 'has a cut'\n";

/// A code that is odd means a burn, and a multiple of 3 a deep wound. No phrase can detect either.
fn answer_question(question: &str, text: &str) -> bool {
    match text
        .split_once("code ")
        .map(|(_, code)| code[..3].parse::<u32>().unwrap())
    {
        Some(code) if question == EXPERT_QUESTION => code % 3 == 0,
        Some(code) => question == [CUT_QUESTION, BURN_QUESTION][code as usize % 2],
        None => text.contains("burn") == question.contains("burn"),
    }
}

fn build_mock_response(request: &Request) -> ResponseTemplate {
    let body: Value = request.body_json().unwrap();
    let prompt = body["messages"][1]["content"].as_str().unwrap();
    let content = match prompt.rsplit_once("Question: ") {
        Some((texts, question)) => (1..)
            .zip(texts.split("<text number=").skip(1))
            .map(|(number, text): (u32, _)| {
                (
                    number.to_string(),
                    ["no", "yes"][usize::from(answer_question(question, text))],
                )
            })
            .collect(),
        None => json!({ "critique": "", "question": "burn or cut?" }),
    };
    let choice = json!({ "message": { "content": content.to_string() }, "finish_reason": "stop" });
    ResponseTemplate::new(200).set_body_json(json!({ "choices": [choice] }))
}

/// Returns an environment with `notes.csv` and `t.toml`, the server, and the arguments that select it.
fn set_up_fixture(row_count: usize) -> (TestEnv, MockServer, String) {
    let env = TestEnv::new();
    let format_row = |row: usize| {
        let skin = if row % 4 == 1 { "blistered" } else { "pale" };
        format!(
            "Seen today with {skin} skin and given code {row:03},{}\n",
            ["cut", "burn"][row % 2]
        )
    };
    env.write_file(
        "notes.csv",
        format!(
            "note,injury\n{}",
            (0..row_count).map(format_row).collect::<String>()
        ),
    );
    env.write_file("t.toml", TASK);
    let server = tokio::runtime::Runtime::new().unwrap().block_on(async {
        let server = MockServer::builder().start().await;
        let mock = Mock::given(wiremock::matchers::path("/v1/chat/completions"));
        mock.respond_with(build_mock_response).mount(&server).await;
        server
    });
    let model_args = format!("--model openai:mock --base-url {}/v1", server.uri());
    (env, server, model_args)
}

const GROW_ARGS: &str = "grow notes.csv --task t.toml -o s.espalier";

fn list_questions(env: &TestEnv) -> Vec<(u64, String)> {
    let tree = env.run_and_parse_json("show s.espalier --json");
    let nodes = tree["nodes"].as_array().unwrap().iter();
    nodes
        .filter_map(|node| {
            Some((
                node["id"].as_u64()?,
                node["test"]["question"].as_str()?.into(),
            ))
        })
        .collect()
}

#[test]
fn grow_takes_a_better_question_and_the_screen_proposes_it() {
    let (env, _server, model_args) = set_up_fixture(120);
    let args = format!("{model_args} --encoder none");
    env.run_expecting_success(&format!("{GROW_ARGS} {args}"));
    assert_eq!(list_questions(&env), [(1, BURN_QUESTION.into())]);

    let mut screen = PtyProcess::spawn(&env, &format!("s.espalier {args}"));
    screen
        .wait_for_text("working,")
        .send_keys("R")
        .wait_for_text("Q shows it");
    assert_eq!(list_questions(&env), []);
    screen
        .send_keys("Q")
        .wait_for_text("Before and after")
        .send_keys(ENTER)
        .wait_for_text("has a burn?");
    screen
        .send_keys(":speed or")
        .send_keys(ENTER)
        .wait_for_text("the best of both (now)");
    screen
        .send_keys(ENTER)
        .wait_for_text("blistered")
        .send_keys("q")
        .wait_for_exit();
    assert_eq!(list_questions(&env), []);
}

#[test]
fn veto_keeps_the_experts_question_with_its_cases() {
    let (env, _server, model_args) = set_up_fixture(120);
    let args = format!("{model_args} --encoder none");
    env.run_expecting_success(&format!("{GROW_ARGS} --tests question {args}"));
    let mut screen = PtyProcess::spawn(&env, &format!("s.espalier {args}"));
    screen.wait_for_text("working,");
    screen
        .send_keys("jj:ask a q")
        .send_keys(ENTER)
        .wait_for_text("Question for node 3");
    screen
        .send_keys(EXPERT_QUESTION)
        .send_keys(ENTER)
        .wait_for_text("Before and after")
        .send_keys(ENTER);
    screen
        .wait_for_text("refine from node 3")
        .wait_for_stable_screen();
    let veto_root = |screen: &mut PtyProcess, question: &str| {
        screen
            .send_keys("kkkkv")
            .wait_for_text("Veto")
            .send_keys(ENTER);
        screen
            .wait_for_text(&format!("veto yes: {question}"))
            .wait_for_stable_screen();
    };
    // The runner-up is the negation, so the burns are now on the no side.
    veto_root(&mut screen, BURN_QUESTION);
    assert_eq!(
        list_questions(&env),
        [(1, CUT_QUESTION.into()), (2, EXPERT_QUESTION.into())]
    );
    veto_root(&mut screen, CUT_QUESTION);
    assert_eq!(list_questions(&env), [(1, EXPERT_QUESTION.into())]);
}

#[test]
fn class_descriptions_alone_give_a_question() {
    let (env, _server, model_args) = set_up_fixture(2);
    env.write_file("t.toml", format!("{TASK}[features.note]\ntext = true"));
    env.run_expecting_success(&format!(
        "grow --task t.toml -o s.espalier --tests question {model_args} --encoder none"
    ));
    assert_eq!(list_questions(&env).len(), 1);
    let output = env.run_expecting_success(&format!("predict s.espalier notes.csv {model_args}"));
    let predictions: Vec<&str> = output
        .lines()
        .skip(1)
        .filter_map(|line| line.split(',').find(|cell| ["burn", "cut"].contains(cell)))
        .collect();
    assert_eq!(predictions, ["cut", "burn"]);
}

#[test]
fn sampled_question_marks_its_counts_and_scores_name_their_route() {
    let (env, _server, model_args) = set_up_fixture(900);
    write_tiny_encoder(&env.get_path("encoder"), &["blistered", "pale"]);
    let args = format!("{model_args} --encoder ./encoder");
    let outline =
        env.run_expecting_success(&format!("{GROW_ARGS} --tests question --depth 1 {args}"));
    assert!(
        outline.contains("Node 1: The model answered a sample of"),
        "{outline}"
    );
    assert_eq!(outline.matches(", ~").count(), 2, "{outline}");

    let evaluate = |command: &str| {
        let report = env.run_and_parse_json(&format!("eval s.espalier {command} --json {args}"));
        (
            report["answered_by"].as_str().unwrap().to_string(),
            report["accuracy"] == 1.0,
        )
    };
    // Half of the burns have the text of a cut, so only the model gets every row right.
    assert_eq!(evaluate("--fast"), ("classifier".into(), false));
    assert_eq!(evaluate(""), ("model".into(), true));
    assert_eq!(evaluate("notes.csv --fast"), ("classifier".into(), false));
    let message = env.run_expecting_failure(&format!(
        "predict s.espalier notes.csv --fast {model_args} --encoder none"
    ));
    assert!(message.contains("needs the encoder"), "{message}");
}

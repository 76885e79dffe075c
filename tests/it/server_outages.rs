//! A failed question call is requested again, and is never scored as a missing value.

use wiremock::{Mock, MockServer, ResponseTemplate, matchers::path};

use crate::questions::{GROW_ARGS, set_up_notes_fixture};

/// Responds with a 503 to all seven attempts at the next call that has 16 rows.
fn start_outage(server: &MockServer) {
    let response = ResponseTemplate::new(503).insert_header("retry-after", "0");
    let mock = Mock::given(path("/v1/chat/completions"))
        .and(|request: &wiremock::Request| {
            String::from_utf8_lossy(&request.body).contains("number=\\\"16")
        })
        .respond_with(response)
        .up_to_n_times(7)
        .with_priority(1);
    tokio::runtime::Runtime::new()
        .unwrap()
        .block_on(mock.mount(server));
}

#[test]
fn eval_records_no_score_during_an_outage_and_recovers_afterwards() {
    let (env, server, model) = set_up_notes_fixture();
    env.run_expecting_success(&format!("{GROW_ARGS} --tests question {model}"));
    let command = format!("eval s.espalier --json {model}");
    start_outage(&server);
    let message = env.run_expecting_failure(&command);
    assert!(message.contains("failed on 16 held-out rows"), "{message}");
    let output = env.run_cli(&command);
    assert!(String::from_utf8_lossy(&output.stderr).contains("look 1 "));
    assert_eq!(env.run_and_parse_json(&command)["auc"], 1.0);
}

/// The fixture was evaluated by version 0.1.0 during an outage, and holds 16 failed answers.
#[test]
fn failed_answers_in_a_format_1_session_are_requested_again() {
    let (env, _server, model) = set_up_notes_fixture();
    env.write_file(
        "s.espalier",
        include_bytes!("../fixtures/v1-outage/s.espalier"),
    );
    let session = espalier::session::Session::open_read_only(&env.get_path("s.espalier")).unwrap();
    assert_eq!(session.get_journal().count_looks(), 1);
    assert!(session.find_current_look().is_none());
    assert_eq!(
        env.run_and_parse_json(&format!("eval s.espalier --json {model}"))["auc"],
        1.0
    );
    assert_eq!(
        env.run_and_parse_json("eval s.espalier --json --model none")["auc"],
        1.0
    );
}

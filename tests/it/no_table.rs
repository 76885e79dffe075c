//! A task with no table, against a mock server on loopback that is probed.

use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::path};

use crate::support::{DOWN, PtyProcess, TestEnv};

const TASK: &str = "goal = 'whether a patient is ill'\ncase = 'patient'\n\
    [classes]\nill = 'is ill'\nwell = 'is well'\n\
    [features.marker]\ndescription = 'ng/L'\nrange = [0, 600]\n\
    [features.hat_size]\nrange = [40, 70]\n";
const CLAIM: &str = "The model says that 14 is an established cut-off for marker.";
const RATE_SOURCE: &str = "The base rate is the model's estimate";

/// Both features rise with illness, but hat size is irrelevant. The cut-off is in another unit.
fn build_choice(body: &Value) -> Value {
    let prompt = body["messages"].to_string();
    let to_logprob = |is_likely: bool| if is_likely { -1.0 } else { -6.0 };
    if body["logprobs"] == true {
        let is_high = prompt.contains("is ill, the");
        let is_related = !prompt.contains("hat size");
        let tokens = [
            ("high", is_high),
            ("low", !is_high),
            ("higher", is_high),
            ("lower", !is_high),
            ("related", is_related),
            ("unrelated", !is_related),
        ];
        let top_logprobs = tokens
            .map(|(token, is_likely)| json!({ "token": token, "logprob": to_logprob(is_likely) }));
        let content = [json!({ "token": "high", "logprob": -1, "top_logprobs": top_logprobs })];
        return json!({ "message": { "content": "high" }, "logprobs": { "content": content } });
    }
    let replies = [
        ("guidelines", "0.014 ng/mL, in most laboratories."),
        ("is ill is about", "20%."),
        ("is well is about", "80%."),
    ];
    let reply = replies.iter().find(|(part, _)| prompt.contains(part));
    json!({ "message": { "content": reply.map_or("unknown", |reply| reply.1) } })
}

fn grow_session() -> TestEnv {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let server = runtime.block_on(MockServer::builder().start());
    let respond = |request: &Request| {
        let mut choice = build_choice(&request.body_json().unwrap());
        choice["finish_reason"] = json!("stop");
        ResponseTemplate::new(200).set_body_json(json!({ "choices": [choice] }))
    };
    let mock = Mock::given(path("/v1/chat/completions")).respond_with(respond);
    runtime.block_on(mock.mount(&server));
    let env = TestEnv::new();
    env.write_file("t.toml", TASK);
    env.run_expecting_success(&format!(
        "grow --task t.toml -o s.espalier --no-reasons --beliefs probe --model openai:mock \
         --base-url {}/v1",
        server.uri()
    ));
    env
}

#[test]
fn show_and_exports_attribute_the_cut_off_and_the_base_rate() {
    let env = grow_session();
    let text = env.run_expecting_success("show s.espalier");
    assert!(text.contains(CLAIM) && text.contains(RATE_SOURCE), "{text}");
    let document = env.run_and_parse_json("export s.espalier --draft");
    assert_eq!(document["nodes"].as_array().unwrap().len(), 3);
    assert_eq!(document["nodes"][0]["test"]["threshold"], 14.0);
    assert_eq!(document["base_rate_source"], "moderated_model");
    for format in ["python", "sql", "pmml", "mermaid", "html"] {
        let export =
            env.run_expecting_success(&format!("export s.espalier --draft --format {format}"));
        assert!(export.contains("estimate, moved toward even"), "{format}");
    }
}

#[test]
fn screen_shows_the_claims_and_the_expert_overrules_irrelevance() {
    let env = grow_session();
    PtyProcess::spawn(&env, "s.espalier --model none")
        .wait_for_text("The model says that 14")
        .send_keys("b")
        .wait_for_text("irrelevant")
        .send_keys(DOWN)
        .wait_for_text("r overrules")
        .send_keys("r")
        .wait_for_text("ill gets likelier as it rises");
    let document = env.run_and_parse_json("export s.espalier --draft");
    assert_eq!(document["stances"]["hat_size"], json!({ "scaled": 1.0 }));
}

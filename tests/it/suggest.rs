//! `suggest` and the setup form's proposals, against a mock OpenAI-compatible server on loopback.

use espalier::task::TaskFile;
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::path};

use crate::support::{DOWN, ENTER, PtyProcess, TestEnv, generate_clinic_csv};

const COMPLETIONS_PATH: &str = "/v1/chat/completions";
const GOAL_LINE: &str = "goal = 'whether a patient is ill'  # from the clinic\n";

struct ProposalServer {
    server: MockServer,
    runtime: tokio::runtime::Runtime,
}

/// The reply for a request whose schema has `properties`. It includes duplicate names, an inverted
/// range and a control character.
fn build_reply(properties: &Value) -> Value {
    if let Some(variable) = properties["variable"]["enum"][0].as_str() {
        let values = match variable {
            "Age" => json!({ "type": "number", "unit": "years", "min": 18, "max": 95 }),
            "pain" => json!({ "type": "ordinal", "levels": ["none", "mild", "Mild", "severe"] }),
            "fever" => json!({ "type": "boolean" }),
            "blood group" => json!({ "type": "nominal", "categories": ["A", "B\u{1b}"] }),
            _ => json!({ "type": "number", "unit": "", "min": 9, "max": 1 }),
        };
        return json!({ "variable": variable, "values": values });
    }
    let replies = [
        json!({ "case": "patient", "classes": [{ "label": "ill", "phrase": "is ill" }, { "label": "well", "phrase": "is well" }] }),
        json!({ "ill": 10, "well": 40 }),
        json!({ "variables": ["Age", "pain", "age", "fever", "blood group", "inverted"] }),
        json!({ "age": "Age", "glucose": "plasma\nglucose", "smoker": "unknown", "sex": "sex at birth" }),
        json!({ "formulas": [
            { "meaning": "per year", "left": "glucose", "operator": "/", "right": "age" },
            { "meaning": "the same pair", "left": "age", "operator": "*", "right": "glucose" },
            { "meaning": "not a number", "left": "age", "operator": "/", "right": "sex" },
        ] }),
    ];
    let first_key = properties.as_object().unwrap().keys().next().unwrap();
    let mut replies = replies.into_iter();
    replies.find(|reply| !reply[first_key].is_null()).unwrap()
}

impl ProposalServer {
    fn start() -> ProposalServer {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let server = runtime.block_on(MockServer::builder().start());
        let respond = |request: &Request| {
            let body: Value = request.body_json().unwrap();
            let schema = &body["response_format"]["json_schema"]["schema"];
            let message = json!({ "content": build_reply(&schema["properties"]).to_string() });
            let choice = json!({ "message": message, "finish_reason": "stop" });
            ResponseTemplate::new(200).set_body_json(json!({ "choices": [choice] }))
        };
        let mock = Mock::given(path(COMPLETIONS_PATH)).respond_with(respond);
        runtime.block_on(mock.mount(&server));
        ProposalServer { server, runtime }
    }

    fn append_model_args(&self, args: &str) -> String {
        let url = self.server.uri();
        format!("{args} --model openai:mock --base-url {url}/v1 --no-cache")
    }

    fn list_request_bodies(&self) -> Vec<Value> {
        let requests = self.runtime.block_on(self.server.received_requests());
        (requests.unwrap().iter())
            .filter(|request| request.url.path() == COMPLETIONS_PATH)
            .map(|request| request.body_json().unwrap())
            .collect()
    }
}

fn run_suggest(task_text: &str) -> String {
    let env = TestEnv::new();
    env.write_file("t.toml", task_text);
    let server = ProposalServer::start();
    let output = env.run_expecting_success(&server.append_model_args("suggest --task t.toml"));
    assert_eq!(env.read_file("t.toml"), task_text);
    TaskFile::parse(&output).unwrap().to_task().unwrap();
    output
}

#[test]
fn goal_alone_gives_a_complete_task_file() {
    insta::assert_snapshot!("goal_alone", run_suggest(GOAL_LINE));
}

#[test]
fn user_declarations_are_preserved_and_completed() {
    let declarations = format!(
        "{GOAL_LINE}case = 'visitor'\n\n[classes]\nsick = ''\nfit = ''\n\n[rates]\nsick = 0.05\n\n\
        # adults only\n[features.AGE]\nrange = [20, 60]\n\n[features.pain]\nordered = true\n"
    );
    let output = run_suggest(&declarations);
    let additions = output.strip_prefix(&declarations).unwrap();
    let expected = "categories = [\"none\", \"mild\", \"severe\"]  # proposed by openai:mock\n";
    assert!(additions.starts_with(expected), "{additions}");
    let features = TaskFile::parse(&output).unwrap().features;
    let names: Vec<_> = features.iter().map(|(name, _)| name).collect();
    assert_eq!(names, ["AGE", "pain", "fever", "blood_group"]);
}

#[test]
fn table_gets_descriptions_and_formulas_from_column_names_alone() {
    let (env, server) = (TestEnv::new(), ProposalServer::start());
    env.write_file("t.toml", "[features.sex]\ndescription = 'mine'\n");
    let args = server.append_model_args("suggest clinic.csv --task t.toml --target outcome");
    let output = env.run_expecting_success(&args);
    let features = TaskFile::parse(&output).unwrap().features;
    let descriptions: Vec<_> = (features.iter())
        .map(|(name, spec)| format!("{name}: {}", spec.description))
        .collect();
    assert_eq!(
        descriptions,
        [
            "sex: mine",
            "glucose: plasma glucose",
            "glucose / age: per year"
        ]
    );
    env.write_file("out.toml", output);
    env.run_expecting_success("grow clinic.csv --task out.toml --model none -o s.espalier");

    let other_rows = generate_clinic_csv(120, 120).replace("never", "rarely");
    env.write_file("clinic.csv", other_rows);
    env.run_expecting_success(&args);
    let bodies = server.list_request_bodies();
    assert_eq!(bodies.len(), 4);
    assert_eq!(bodies[..2], bodies[2..], "a request depends on the rows");
}

#[test]
fn unusable_inputs_are_errors() {
    let (env, server) = (TestEnv::new(), ProposalServer::start());
    let args = server.append_model_args("suggest --task t.toml");
    for (task_text, expected) in [
        ("case = 'patient'", "need a goal"),
        ("goal = 'g'\n[rates]\nill = 0.1", "[rates] without"),
        ("goal = 'g'\n[features.x]", "the range of \"x\" is 9 to 1"),
        ("goal = 'g'\n[features.x]\ntype = 'date'", "feature \"x\""),
    ] {
        env.write_file("t.toml", task_text);
        let message = env.run_expecting_failure(&args);
        assert!(message.contains(expected), "{message}");
    }
    let message = env.run_expecting_failure("suggest --goal g --model none");
    assert!(message.contains("need a model"), "{message}");
}

/// Opens the setup form for a task that has only a goal, and requests proposals.
fn open_proposals(env: &TestEnv, args: &str) -> PtyProcess {
    env.write_file("t.toml", GOAL_LINE);
    let mut screen = PtyProcess::spawn(env, args);
    screen.wait_for_text("Describe a task").send_keys("s");
    screen
}

#[test]
fn setup_form_adds_only_ticked_proposals() {
    let (env, server) = (TestEnv::new(), ProposalServer::start());
    let mut screen = open_proposals(&env, &server.append_model_args("t.toml"));
    screen.wait_for_text("can be wrong").send_keys(ENTER);
    screen.wait_for_text("nothing is ticked");
    screen.send_keys(&[DOWN, DOWN, " ", ENTER].concat());
    screen.wait_for_text("tick those too");
    screen.send_keys(&["a", DOWN, DOWN, " "].concat());
    screen.wait_for_text("[ ] pain");
    insta::assert_snapshot!("proposals", screen.wait_for_stable_screen());
    screen.send_keys(ENTER).wait_for_text("Describe a task");
    let form = screen.wait_for_stable_screen();
    assert!(form.contains("number, 18 to 95") && form.contains("ill 20%"));
    assert!(!form.contains("pain"), "{form}");
}

#[test]
fn setup_form_asks_before_a_download() {
    let env = TestEnv::new();
    let mut screen = open_proposals(&env, "t.toml");
    screen.wait_for_text("Download the model?");
    assert!(screen.get_screen_text().contains("y download"));
}

//! Tree growth against a mock OpenAI-compatible server on loopback.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use wiremock::{
    Mock, MockServer, Request, ResponseTemplate,
    matchers::{method, path},
};

use crate::support::{ESC, PtyProcess, TestEnv, generate_clinic_csv};

/// Builds the response from the request number (from 1) and the valid reply.
type ResponseHook = fn(usize, Value) -> ResponseTemplate;

struct MockLlmServer {
    server: MockServer,
    prompts: Arc<Mutex<Vec<String>>>,
    runtime: tokio::runtime::Runtime,
}

impl MockLlmServer {
    fn start(response_hook: ResponseHook) -> MockLlmServer {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let server = runtime.block_on(MockServer::builder().start());
        let prompts = Arc::<Mutex<Vec<String>>>::default();
        let recorded_prompts = prompts.clone();
        let respond = move |request: &Request| {
            let body: Value = request.body_json().unwrap();
            let messages = body["messages"].as_array().unwrap().iter();
            let prompt: String = messages
                .map(|message| message["content"].as_str().unwrap())
                .collect();
            let mut recorded_prompts = recorded_prompts.lock().unwrap();
            recorded_prompts.push(prompt.clone());
            match body["logprobs"] == true {
                true => build_logprobs_response(&prompt),
                false => response_hook(recorded_prompts.len(), build_valid_reply(&prompt)),
            }
        };
        runtime.block_on(
            Mock::given(method("POST"))
                .and(path("/v1/chat/completions"))
                .respond_with(respond)
                .mount(&server),
        );
        MockLlmServer {
            server,
            prompts,
            runtime,
        }
    }

    fn start_valid() -> MockLlmServer {
        MockLlmServer::start(|_, reply| build_text_response(&reply.to_string()))
    }

    fn build_grow_args(&self, options: &str) -> String {
        let url = self.server.uri();
        format!(
            "grow t.csv --task t.toml --model openai:mock --base-url {url}/v1 --no-cache -o s.espalier {options}"
        )
    }

    /// Grows a tree on `table`, and returns its nodes as JSON.
    fn grow_tree(&self, table: &str, options: &str) -> Vec<Value> {
        let env = create_env_with_table(table);
        env.run_expecting_success(&self.build_grow_args(options));
        let output = env.run_and_parse_json("show s.espalier --json");
        output["nodes"].as_array().unwrap().clone()
    }

    fn get_sorted_prompts(&self) -> Vec<String> {
        let mut prompts = self.prompts.lock().unwrap().clone();
        prompts.sort();
        prompts
    }
}

fn create_env_with_table(table: &str) -> TestEnv {
    let env = TestEnv::new();
    env.write_file("t.csv", table);
    env.write_file(
        "t.toml",
        "target = 'outcome'\n[classes]\nill = 'is ill'\nwell = 'is well'",
    );
    env
}

fn build_choice_response(choice: Value) -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_json(json!({ "choices": [choice] }))
}

fn build_text_response(text: &str) -> ResponseTemplate {
    build_choice_response(json!({ "message": { "content": text }, "finish_reason": "stop" }))
}

/// Log-probabilities that favour "high" only for glucose in the class "ill".
fn build_logprobs_response(prompt: &str) -> ResponseTemplate {
    let high_logprob = if prompt.contains("is ill, the glucose") {
        -0.1
    } else {
        -2.0
    };
    let token_logprobs = [
        ("high", high_logprob),
        ("higher", high_logprob),
        ("low", -2.0),
        ("lower", -2.0),
        ("Yes", -3.0),
        ("No", -3.0),
    ];
    let top_logprobs =
        token_logprobs.map(|(token, logprob)| json!({ "token": token, "logprob": logprob }));
    let content =
        [json!({ "token": "high", "logprob": high_logprob, "top_logprobs": top_logprobs })];
    build_choice_response(
        json!({ "message": { "content": "high" }, "logprobs": { "content": content }, "finish_reason": "stop" }),
    )
}

/// The bounds in a line that says "from LOW to HIGH".
fn parse_range(line: &str) -> Option<[f64; 2]> {
    let words: Vec<&str> = line.split(' ').collect();
    let index = words.iter().position(|word| *word == "from")?;
    Some([1, 3].map(|offset| {
        words[index + offset]
            .trim_end_matches(['.', ';'])
            .parse()
            .unwrap()
    }))
}

fn parse_categories(line: &str) -> Vec<&str> {
    let list = line.split_once("one of ").map_or("", |(_, list)| list);
    list.split('"').skip(1).step_by(2).collect()
}

/// For the paper's method: a cut at a number's midpoint, or after the first category.
fn build_paper_reply(prompt: &str) -> Value {
    match prompt.lines().find(|line| line.starts_with("It ")) {
        Some(line) if let Some([low, high]) = parse_range(line) => {
            json!({ "threshold": (low + high) / 2.0 })
        }
        Some(line) => json!({ "categories": parse_categories(line)[..1] }),
        None => json!({ "yes": { "ill": 0.6, "well": 0.4 }, "no": { "ill": 0.4, "well": 0.6 } }),
    }
}

/// Every effect rises, by an amount that grows with the length of the feature's name.
fn build_valid_reply(prompt: &str) -> Value {
    let Some((_, features)) = prompt.split_once("Features:\n") else {
        return build_paper_reply(prompt);
    };
    let entries = features.lines().map_while(|line| {
        let name = line.strip_prefix("- \"")?.split('"').next()?;
        let values = parse_range(line).map_or(json!(parse_categories(line)), |range| json!(range));
        let size = 0.04 * name.len().pow(2) as f64 * if values[0].is_number() { 2.0 } else { 0.5 };
        let mut log_odds = vec![0.0; values.as_array()?.len()];
        *log_odds.last_mut()? = size;
        let cut_off = (name == "glucose").then_some(133);
        Some(json!({
            "feature": name, "reason": format!("{name} matters."), "values": values,
            "log_odds": { "ill": log_odds }, "unique_share": 1, "cut_off": cut_off,
        }))
    });
    let entries: Vec<_> = entries.collect();
    json!({ "base_rates": { "ill": 0.3, "well": 0.7 }, "features": entries, "checklist": [] })
}

fn count_splits(nodes: &[Value]) -> usize {
    nodes.iter().filter(|node| node["test"].is_object()).count()
}

#[test]
fn one_request_gives_the_tree_its_base_rate_cut_off_and_reasons() {
    let server = MockLlmServer::start_valid();
    let nodes = server.grow_tree(&generate_clinic_csv(300, 0), "--depth 3");
    let prompts = server.get_sorted_prompts();
    assert_eq!((count_splits(&nodes), prompts.len()), (7, 1));
    assert_eq!(nodes[0]["test"]["feature"], "glucose");
    assert_eq!(nodes[0]["test"]["threshold"], 133.0);
    assert!(nodes[0].to_string().contains("glucose matters."));
    let root_rate = nodes[0]["probs"][0].as_f64().unwrap();
    assert!((root_rate - 0.3).abs() < 1e-3, "{root_rate}");
    assert!(prompts[0].contains("; percentiles ") && !prompts[0].contains("P00"));
}

#[test]
fn summaries_of_rows_reach_another_machine_only_with_consent() {
    for (option, has_summaries) in [("", false), ("--send-rows", true)] {
        let server = MockLlmServer::start_valid();
        let show_reply = json!({ "remote_host": "https://ollama.com", "remote_model": "mock" });
        server.runtime.block_on(
            Mock::given(path("/api/show"))
                .respond_with(ResponseTemplate::new(200).set_body_json(show_reply))
                .with_priority(1)
                .mount(&server.server),
        );
        let nodes = server.grow_tree(&generate_clinic_csv(300, 0), &format!("--depth 1 {option}"));
        assert_eq!(count_splits(&nodes), 1);
        let prompts = server.get_sorted_prompts().concat();
        for marker in ["; percentiles ", "% of ", "The figures describe"] {
            assert_eq!(prompts.contains(marker), has_summaries, "{marker}");
        }
    }
}

#[test]
fn faulty_responses_do_not_change_tree() {
    let hooks: [ResponseHook; 2] = [
        |request_number, mut reply| {
            let entry = &mut reply["features"][1];
            match request_number {
                1 => entry["feature"] = json!("astrology"),
                2 => entry["values"] = json!([9998, 9999]),
                3 => entry["log_odds"]["ill"] = json!([0.01]),
                _ => {}
            }
            build_text_response(&format!("Certainly:\n```json\n{reply}\n```"))
        },
        |request_number, reply| {
            let text = reply.to_string();
            match request_number {
                1 => build_text_response(&text[..text.len() / 2]),
                2 => ResponseTemplate::new(503),
                3 => ResponseTemplate::new(429).insert_header("retry-after", "0"),
                4 => build_text_response("I would rather not say."),
                5 => ResponseTemplate::new(200)
                    .set_body_json(json!({ "error": { "message": "overloaded" } })),
                _ => build_text_response(&text),
            }
        },
    ];
    let table = generate_clinic_csv(300, 0);
    let expected = MockLlmServer::start_valid().grow_tree(&table, "--depth 3");
    for (hook, request_count) in hooks.into_iter().zip([4, 6]) {
        let server = MockLlmServer::start(hook);
        assert_eq!(server.grow_tree(&table, "--depth 3"), expected);
        assert_eq!(server.get_sorted_prompts().len(), request_count);
    }
}

#[test]
fn prompt_includes_distilled_rules_when_fully_labelled() {
    let (server, env) = (MockLlmServer::start_valid(), TestEnv::new());
    env.run_expecting_success("distill clinic.csv --target outcome --rules 2 -o r");
    let args = format!(
        "r --model openai:mock --base-url {}/v1",
        server.server.uri()
    );
    let mut screen = PtyProcess::spawn(&env, &args);
    screen
        .wait_for_text("elbow")
        .send_keys(ESC)
        .wait_for_text("g grow")
        .send_keys("g")
        .wait_for_text("grown and saved");
    assert!(
        server
            .get_sorted_prompts()
            .concat()
            .contains("The labelled data shows: If glucose")
    );
}

#[test]
fn splits_wide_table_across_requests() {
    let build_line =
        |format_cell: &dyn Fn(usize) -> String| (0..150).map(format_cell).collect::<String>();
    let rows = (0..40)
        .map(|row| build_line(&|column| format!("{},", (row * (column + 1)) % 151 % 13)) + "\n");
    let table =
        build_line(&|column| format!("v{column},")) + "outcome\n" + &rows.collect::<String>();
    let server = MockLlmServer::start_valid();
    assert_eq!(count_splits(&server.grow_tree(&table, "--depth 1")), 1);
    let prompts = server.get_sorted_prompts();
    assert!(prompts.len() > 5 && prompts.iter().all(|prompt| prompt.len() < 5000));
    assert_eq!(prompts.concat().matches("\": a number from").count(), 150);
}

#[test]
fn falls_back_to_probing_unless_ask_mode_is_forced() {
    let server = MockLlmServer::start(|_, _| build_text_response("What a good question."));
    assert_eq!(
        server.grow_tree(&generate_clinic_csv(300, 0), "--depth 2")[0]["test"]["feature"],
        "glucose"
    );
    let message = create_env_with_table(&generate_clinic_csv(300, 0))
        .run_expecting_failure(&server.build_grow_args("--beliefs ask"));
    assert!(message.contains("it holds no JSON"), "{message}");
}

#[test]
fn local_model_gets_three_attempts_at_valid_root_split() {
    let server =
        MockLlmServer::start(|_, _| build_text_response(r#"{"features": [{"feature": "name"}]}"#));
    assert_eq!(
        count_splits(&server.grow_tree(&generate_clinic_csv(300, 0), "--depth 1")),
        1
    );
    assert_eq!(
        server
            .get_sorted_prompts()
            .concat()
            .matches("Features:")
            .count(),
        3
    );
}

#[test]
fn paper_method_makes_two_calls_per_feature_and_keeps_llm_probabilities() {
    let server = MockLlmServer::start_valid();
    let env = create_env_with_table(&generate_clinic_csv(300, 0));
    env.run_expecting_success(&server.build_grow_args("--depth 1 --method paper"));
    assert_eq!(server.get_sorted_prompts().len(), 2 * 4);
    let predicted = env.run_expecting_success("predict s.espalier t.csv");
    assert!(
        predicted
            .lines()
            .skip(1)
            .all(|line| line.contains(",0.6") && line.contains(",0.4"))
    );
}

#[test]
fn paper_method_credits_the_labels_with_its_base_rate_only_once_calibrated() {
    let server = MockLlmServer::start_valid();
    let env = create_env_with_table(&generate_clinic_csv(100, 100));
    let output = env.run_expecting_success(&server.build_grow_args("--depth 1 --method paper"));
    assert!(output.contains("assumed to be equally common"), "{output}");
    env.run_expecting_success("calibrate s.espalier");
    let output = env.run_expecting_success("show s.espalier");
    assert!(
        output.contains("base rate comes from the labels"),
        "{output}"
    );
}

#[test]
fn holdout_labels_do_not_affect_tree_or_prompts() {
    let table = generate_clinic_csv(60, 60);
    let held_out = {
        let raw_table = espalier::data::RawTable::from_bytes("t.csv", table.as_bytes()).unwrap();
        let task_file = espalier::task::TaskFile::parse("target = 'outcome'").unwrap();
        let holdout = espalier::data::Holdout {
            partition: Some(
                espalier::data::Partition::select(&raw_table, &task_file, None, 0.2, 0).unwrap(),
            ),
            ..Default::default()
        };
        let task = raw_table.infer_task(&task_file, holdout.clone()).unwrap();
        espalier::data::Dataset::build(&[raw_table], &task, holdout)
            .unwrap()
            .held_out
    };
    let flip_labels = |is_flipped: &dyn Fn(usize) -> bool| {
        let lines = table.lines().enumerate().map(|(line_index, line)| {
            match line.rsplit_once(',').unwrap() {
                (cells, "ill") if is_flipped(line_index) => format!("{cells},well\n"),
                (cells, "well") if is_flipped(line_index) => format!("{cells},ill\n"),
                _ => format!("{line}\n"),
            }
        });
        lines.collect::<String>()
    };
    let is_holdout_line = |line: usize| held_out.iter().any(|(row, _)| *row as usize + 1 == line);
    let grow_and_record = |table: &str| {
        let server = MockLlmServer::start_valid();
        (
            server.grow_tree(table, "--depth 3"),
            server.get_sorted_prompts(),
        )
    };
    let original = grow_and_record(&table);
    assert!(held_out.len() == 12 && !original.1.is_empty());
    assert_eq!(grow_and_record(&flip_labels(&is_holdout_line)), original);
    assert_ne!(
        grow_and_record(&flip_labels(&|line| line < 10 && !is_holdout_line(line))).0,
        original.0
    );
}

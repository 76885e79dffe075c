//! `similar` tests through the binary, with a tiny encoder under which texts that share words are
//! similar, and one run of the default encoder, which the first run downloads (91 MB).

use std::fmt::Write;

use espalier::{
    llm::{TextEncoder, compute_similarity},
    util::job_handle::JobHandle,
};
use serde_json::Value;
use sha2::{Digest, Sha256};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers::path};

use crate::support::{ENTER, PtyProcess, TAB, TestEnv, write_tiny_encoder};

const TOPIC_WORDS: [(&str, [&str; 3]); 3] = [
    ("billing", ["refund", "invoice", "payment"]),
    ("delivery", ["parcel", "courier", "address"]),
    ("account", ["password", "login", "profile"]),
];
const NEUTRAL_WORDS: [&str; 4] = ["monday", "urgent", "customer", "morning"];
/// The model's directory is empty, so any call to the model fails.
const MODEL_ARGS: &str = "--model local:model --encoder tiny";
const TASK_FILE: &str = "goal = 'the topic'\ncase = 'ticket'\ntarget = 'topic'\n\
    [classes]\nbilling = 'refund invoice payment'\ndelivery = 'parcel courier address'\naccount = 'password login profile'\n\
    [features.body]\ntype = 'text'\n";

/// Tickets with two words of their topic.
fn generate_tickets(row_count: usize, seed: u64, has_labels: bool) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut csv = String::from("body,topic\n");
    for row in 0..row_count {
        let (topic, words) = TOPIC_WORDS[row % 3];
        let [first, second] = [0; 2].map(|_| words[rng.usize(..3)]);
        let neutral_word = NEUTRAL_WORDS[rng.usize(..4)];
        let label = if has_labels { topic } else { "" };
        writeln!(
            csv,
            "The {first} and the {second}; {neutral_word} {row},{label}"
        )
        .unwrap();
    }
    csv
}

fn create_ticket_env() -> TestEnv {
    let env = TestEnv::new();
    let topic_words = TOPIC_WORDS.iter().flat_map(|(_, words)| *words);
    let words: Vec<&str> = topic_words.chain(NEUTRAL_WORDS).collect();
    for name in ["tiny", "other"] {
        write_tiny_encoder(&env.get_path(name), &words);
    }
    std::fs::create_dir(env.get_path("model")).unwrap();
    env.write_file("task.toml", TASK_FILE);
    env.write_file("train.csv", generate_tickets(90, 1, true));
    env.write_file("unlabelled.csv", generate_tickets(90, 1, false));
    env.write_file("test.csv", generate_tickets(30, 2, true));
    env
}

/// Grows `s.espalier` from `data_args`, and returns its tests.
fn grow_tree(env: &TestEnv, data_args: &str) -> Vec<Value> {
    env.run_expecting_success(&format!(
        "grow {data_args} --tests similar --no-reasons -o s.espalier {MODEL_ARGS}"
    ));
    list_tests(env)
}

fn list_tests(env: &TestEnv) -> Vec<Value> {
    let document = env.run_and_parse_json("show s.espalier --json");
    let nodes = document["nodes"].as_array().unwrap().iter();
    nodes.filter_map(|node| node.get("test").cloned()).collect()
}

fn compute_accuracy(env: &TestEnv, tree: &str) -> f64 {
    let output = env.run_expecting_success(&format!(
        "predict {tree} test.csv --keep topic {MODEL_ARGS}"
    ));
    let is_correct = |line: &&str| line.split(',').next() == line.split(',').nth(1);
    output.lines().filter(is_correct).count() as f64 / 30.0
}

#[test]
fn topics_are_learned_from_labels_from_descriptions_and_without_a_table() {
    for data_args in [
        "train.csv --task task.toml",
        "unlabelled.csv --task task.toml",
        "--task task.toml",
    ] {
        let env = create_ticket_env();
        let tests = grow_tree(&env, data_args);
        assert!(
            tests
                .iter()
                .all(|test| test["kind"] == "similar" && test["encoder"] == "tiny")
        );
        if data_args.starts_with("--task") {
            // Without rows, nothing cancels the tiny encoder's bias on unknown words.
            let texts = env.read_file("test.csv");
            env.write_file(
                "test.csv",
                texts.replace("The ", "").replace(" and the", ""),
            );
        }
        let accuracy = compute_accuracy(&env, "s.espalier");
        assert!(accuracy >= 0.9, "{data_args}: {accuracy}, {tests:?}");
    }
}

#[test]
fn an_export_predicts_as_the_session_does_or_is_refused() {
    let env = create_ticket_env();
    grow_tree(&env, "train.csv --task task.toml");
    env.run_expecting_success("export s.espalier --draft -o tree.json");
    env.write_file(
        "odd.csv",
        format!(
            "id,body\n1,\n2,\u{200b}\n3,退款\n4,{}\n",
            "parcel ".repeat(500)
        ),
    );
    let [from_session, from_export] = ["s.espalier", "tree.json"]
        .map(|tree| env.run_expecting_success(&format!("predict {tree} odd.csv {MODEL_ARGS}")));
    assert_eq!(from_session, from_export);
    assert!(
        from_export.lines().nth(4).unwrap().starts_with("delivery,"),
        "{from_export}"
    );
    for extension in ["sql", "py", "pmml"] {
        let message =
            env.run_expecting_failure(&format!("export s.espalier --draft -o tree.{extension}"));
        assert!(message.contains("node 1 compares meanings"), "{message}");
    }
    assert!(env.run_and_parse_json(&format!("eval s.espalier test.csv --json {MODEL_ARGS}"))["accuracy"].is_number());
}

#[test]
fn a_missing_or_different_encoder_is_named() {
    let env = create_ticket_env();
    grow_tree(&env, "train.csv --task task.toml");
    for (model_args, expected) in [
        (
            "--model none --encoder tiny",
            "compares meanings with the encoder tiny",
        ),
        (
            "--model local:model --encoder none",
            "compares meanings with the encoder tiny",
        ),
        (
            "--model local:model --encoder other",
            "fitted with the encoder tiny, not other",
        ),
        (
            "--model local:model --encoder absent",
            "`absent` is neither a directory nor a repository",
        ),
    ] {
        let message =
            env.run_expecting_failure(&format!("predict s.espalier test.csv {model_args}"));
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn without_a_model_nothing_is_embedded() {
    let env = create_ticket_env();
    env.run_expecting_success(
        "grow train.csv --task task.toml --model none --encoder tiny -o s.espalier",
    );
    assert!(
        list_tests(&env)
            .iter()
            .all(|test| test["kind"] == "mentions")
    );
    assert!(!env.get_path(".cache/espalier/embeddings").exists());
}

#[test]
fn the_screen_asks_before_it_downloads_an_encoder_once() {
    let env = create_ticket_env();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let server = runtime.block_on(MockServer::builder().start());
    for name in ["config.json", "tokenizer.json", "model.safetensors"] {
        let bytes = std::fs::read(env.get_path("tiny").join(name)).unwrap();
        let response = ResponseTemplate::new(200)
            .insert_header("etag", hex::encode(Sha256::digest(&bytes)))
            .insert_header("x-linked-size", bytes.len())
            .insert_header("x-repo-commit", "0".repeat(40))
            .set_body_bytes(bytes);
        let mock = Mock::given(path(format!("/owner/tiny/resolve/main/{name}")));
        runtime.block_on(mock.respond_with(response).mount(&server));
    }
    let count_requests = || runtime.block_on(server.received_requests()).unwrap().len();
    grow_tree(&env, "train.csv --task task.toml --depth 1");

    // The default model is not downloaded either, and these tests do not need it.
    let (args, endpoint) = ("s.espalier --encoder owner/tiny", server.uri());
    let mut screen = PtyProcess::spawn_with(&env, args, (80, 24), &[("HF_ENDPOINT", &endpoint)]);
    screen
        .wait_for_text("all tickets")
        .send_keys("R")
        .wait_for_text("Download the encoder?");
    assert_eq!(count_requests(), 0);
    screen
        .send_keys("y")
        .wait_for_text("grown and saved")
        .send_keys("q")
        .wait_for_exit();

    let request_count = count_requests();
    let mut command = env.build_command("predict s.espalier test.csv --encoder owner/tiny");
    assert!(
        command
            .env("HF_ENDPOINT", &endpoint)
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(count_requests(), request_count);
}

#[test]
fn the_editor_shows_the_nearest_texts_of_typed_phrases_and_applies_them() {
    let env = create_ticket_env();
    grow_tree(&env, "train.csv --task task.toml --depth 1");
    let mut screen = PtyProcess::spawn(&env, &format!("s.espalier {MODEL_ARGS}"));
    screen
        .wait_for_text("all tickets")
        .send_keys("C")
        .wait_for_text("Yes if it is closer to");
    screen
        .send_keys("\x15password")
        .send_keys(TAB)
        .send_keys("\x15invoice | courier");
    screen
        .wait_for_text("· The password and the password")
        .wait_for_text("is like \"invoice, courier\"");
    screen.wait_for_stable_screen();
    screen.send_keys(ENTER).wait_for_text("split node 1");
    let test = list_tests(&env).remove(0);
    assert_eq!(
        (&test["yes"], &test["no"]),
        (&["password"][..].into(), &["invoice", "courier"][..].into())
    );
}

#[test]
fn default_encoder_matches_the_published_similarities() {
    let texts = [
        "The weather is lovely today.",
        "It's so sunny outside!",
        "He drove to the stadium.",
    ];
    let encoder = TextEncoder::new(None, false).unwrap();
    let embeddings = encoder.embed_texts(&texts, &JobHandle::default()).unwrap();
    // From the quick start of the sentence-transformers documentation.
    for (first, second, expected) in [(0, 1, 0.6660), (0, 2, 0.1046), (1, 2, 0.1411)] {
        let actual = compute_similarity(&embeddings[first], &embeddings[second]);
        assert!(
            (actual - expected).abs() < 5e-4,
            "{actual} is not {expected}"
        );
    }
}

//! The embedded back end with a real model, which the first run downloads (270 MB).

use espalier::{
    llm::{
        GenerateRequest, LlmClient, LlmSettings, Prompt, ScoreRequest, schema::build_object_schema,
    },
    util::job_handle::JobHandle,
};
use serde_json::json;

#[test]
fn embedded_model_scores_and_generates_capitals() {
    let spec = "local:HuggingFaceTB/SmolLM2-135M-Instruct".parse().unwrap();
    let settings = LlmSettings {
        spec,
        use_disk_cache: false,
        ..LlmSettings::default()
    };
    let model = LlmClient::from_settings(&settings).unwrap().unwrap();
    let build_capital_prompt = |country: &str| Prompt {
        system: "Be brief.".into(),
        user: "Name a capital.".into(),
        prefill: format!("The capital of {country} is"),
        ..Prompt::default()
    };
    let handle = JobHandle::default();

    let probes = ["France", "Argentina"].map(|country| {
        ScoreRequest::new(build_capital_prompt(country), [" Paris", " Buenos Aires"])
    });
    let scores = model.score(&probes, &handle).unwrap();
    assert!(
        scores[0][0] > scores[0][1] + 2.0 && scores[1][1] > scores[1][0] + 2.0,
        "{scores:?}"
    );

    let request = GenerateRequest {
        stop_sequences: vec![".".into(), ",".into()],
        ..GenerateRequest::new(build_capital_prompt("France"), 4)
    };
    assert_eq!(
        model.generate(&request, &handle, &mut |_| {}).unwrap(),
        " Paris"
    );

    let capital = json!({ "enum": ["Buenos Aires", "Paris"] });
    let prompt = Prompt {
        user: "What is the capital of France?".into(),
        ..Prompt::default()
    };
    let request = GenerateRequest {
        schema: Some(build_object_schema([("capital", capital)])),
        ..GenerateRequest::new(prompt, 16)
    };
    assert_eq!(
        model.generate(&request, &handle, &mut |_| {}).unwrap(),
        r#"{"capital": "Paris"}"#
    );
}

#[test]
fn truncated_weights_are_downloaded_again_with_the_hugging_face_variables() {
    let env = crate::support::TestEnv::new();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let server = runtime.block_on(wiremock::MockServer::builder().start());
    std::fs::create_dir_all(env.get_path(".cache/espalier/models")).unwrap();
    env.write_file(
        ".cache/espalier/models/HuggingFaceTB--SmolLM2-1.7B-Instruct.gguf",
        "GGUF",
    );
    let output = env
        .build_command("grow clinic.csv --target outcome -o s.espalier")
        .env("HF_ENDPOINT", server.uri())
        .env("HF_TOKEN", "hf_test")
        .env("HF_HOME", env.get_path("hf"))
        .output()
        .unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(
        message.contains("downloading the model (3.4 GB)"),
        "{message}"
    );
    let request = &runtime.block_on(server.received_requests()).unwrap()[0];
    assert!(
        request
            .url
            .path()
            .ends_with("/31b70e2e869a7173562077fd711b654946d38674/config.json")
    );
    assert_eq!(request.headers["authorization"], "Bearer hf_test");
    assert!(env.get_path("hf/espalier").is_dir());
}

#[test]
fn a_gguf_file_in_a_repository_is_verified_and_downloaded_once() {
    use sha2::{Digest, Sha256};
    use wiremock::{Mock, MockServer, ResponseTemplate, matchers::path};

    // A version 3 header with no tensor and no metadata, and then padding.
    let bytes = [b"GGUF\x03".as_slice(), &[0; 27]].concat();
    for (checksum_input, expected_message, expected_download_count) in [
        (bytes.as_slice(), "could not run the model", 1),
        (b"other".as_slice(), "does not match its checksum", 4),
    ] {
        let env = crate::support::TestEnv::new();
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let server = runtime.block_on(MockServer::builder().start());
        let response = ResponseTemplate::new(200)
            .insert_header("etag", hex::encode(Sha256::digest(checksum_input)))
            .insert_header("x-linked-size", bytes.len())
            .insert_header("x-repo-commit", "0".repeat(40))
            .set_body_bytes(bytes.as_slice());
        let route = "/owner/name/resolve/main/tiny.gguf";
        runtime.block_on(
            Mock::given(path(route))
                .respond_with(response)
                .mount(&server),
        );
        for session in ["a", "b"] {
            let output = env
                .build_command(&format!("grow clinic.csv --target outcome --model local:owner/name/tiny.gguf -o {session}.espalier"))
                .env("HF_ENDPOINT", server.uri())
                .output()
                .unwrap();
            let message = String::from_utf8(output.stderr).unwrap();
            assert!(message.contains(expected_message), "{message}");
        }
        let requests = runtime.block_on(server.received_requests()).unwrap();
        let downloads = requests
            .iter()
            .filter(|request| request.method == "GET" && request.url.path() == route);
        assert_eq!(downloads.count(), expected_download_count);
    }
}

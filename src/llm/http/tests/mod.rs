//! Tests of request formats and error handling, against local mock servers.

mod ollama_context;
mod rejections;
mod relay;
mod stream_limits;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use wiremock::{Mock, MockServer, ResponseTemplate};

use super::*;
use crate::{
    llm::{
        GenerateRequest, LlmClient, LlmError, LlmReply, LlmSettings, Prompt, Result, ScoreRequest,
        TokenUsage, net,
        tests::{make_recording_handle, make_user_prompt},
    },
    util::job_handle::JobHandle,
};

const API_KEY: &str = "sk-not-a-real-key";

/// Starts a server that returns `responses` in order and then repeats the last one.
fn start_mock_server(
    provider: Provider,
    responses: Vec<ResponseTemplate>,
) -> (LlmClient, MockServer) {
    let request_count = AtomicUsize::new(0);
    let responder = move |_: &wiremock::Request| {
        responses[request_count
            .fetch_add(1, Ordering::SeqCst)
            .min(responses.len() - 1)]
        .clone()
    };
    let server = net::block_on_cancellable(&JobHandle::default(), async {
        let server = MockServer::builder().start().await;
        Mock::given(wiremock::matchers::any())
            .respond_with(responder)
            .mount(&server)
            .await;
        server
    })
    .unwrap();
    let settings = LlmSettings {
        base_url: Some(format!("{}/v1", server.uri())),
        use_disk_cache: false,
        timeout_seconds: Some(2),
        ..LlmSettings::default()
    };
    let backend = HttpBackend::new(provider, "m", &settings, Some(API_KEY.into())).unwrap();
    (
        LlmClient::with_backend(Arc::new(backend), &settings),
        server,
    )
}

pub fn get_received_requests(server: &MockServer) -> Vec<wiremock::Request> {
    net::block_on_cancellable(&JobHandle::default(), server.received_requests())
        .unwrap()
        .unwrap()
}

fn get_request_bodies(server: &MockServer) -> Vec<Value> {
    get_received_requests(server)
        .iter()
        .map(|request| request.body_json().unwrap())
        .collect()
}

fn make_sse_response(events: &[Value]) -> ResponseTemplate {
    let body: String = events
        .iter()
        .map(|event| format!(": alive\r\nevent: any\r\ndata: {event}\r\n\r\n"))
        .collect();
    ResponseTemplate::new(200).set_body_raw(body, "text/event-stream")
}

fn make_delta_event(text: &str, finish_reason: Option<&str>) -> Value {
    json!({ "choices": [{ "delta": { "content": text }, "finish_reason": finish_reason }] })
}

pub fn make_success_response() -> ResponseTemplate {
    let usage = json!({ "choices": [], "usage": { "prompt_tokens": 7, "completion_tokens": 2 } });
    make_sse_response(&[
        make_delta_event("{\"a\":", None),
        make_delta_event("1}", Some("stop")),
        usage,
    ])
}

fn make_error_response(status: u16, message: &str) -> ResponseTemplate {
    ResponseTemplate::new(status)
        .set_body_json(json!({ "error": { "message": message } }))
        .insert_header("retry-after", "0")
}

fn make_request() -> GenerateRequest {
    let schema =
        json!({ "type": "object", "properties": { "a": { "type": "number", "minimum": 0 } } });
    GenerateRequest {
        schema: Some(schema),
        ..GenerateRequest::new(
            Prompt {
                system: "Be brief.".into(),
                ..make_user_prompt("Count.")
            },
            50,
        )
    }
}

fn assert_single_request(usage: TokenUsage, expected_token_counts: (u64, u64)) {
    assert_eq!(usage.requests, 1);
    assert_eq!(
        (usage.input_tokens, usage.output_tokens),
        expected_token_counts
    );
}

fn generate_reply(client: &LlmClient) -> Result<String> {
    client.generate(&make_request(), &JobHandle::default(), &mut |_| {})
}

#[test]
fn sends_openai_request_and_parses_stream() {
    let (client, server) = start_mock_server(Provider::OpenAi, vec![make_success_response()]);
    let (handle, exchanges) = make_recording_handle();
    let mut partial_replies = Vec::new();
    client
        .generate(&make_request(), &handle, &mut |text| {
            partial_replies.push(text.to_owned())
        })
        .unwrap();
    assert_eq!(partial_replies, ["{\"a\":", "{\"a\":1}"]);
    assert_single_request(exchanges.lock().unwrap()[0].usage, (7, 2));
    let sent = &get_received_requests(&server)[0];
    assert_eq!(sent.url.path(), "/v1/chat/completions");
    assert_eq!(sent.headers["authorization"], format!("Bearer {API_KEY}"));
    let format = json!({ "name": "reply", "schema": make_request().schema, "strict": true });
    let expected = json!({
        "model": "m", "max_completion_tokens": 50, "temperature": 0,
        "messages": [{ "role": "system", "content": "Be brief." }, { "role": "user", "content": "Count." }],
        "stream": true, "stream_options": { "include_usage": true },
        "response_format": { "type": "json_schema", "json_schema": format },
    });
    assert_eq!(get_request_bodies(&server), [expected]);
}

#[test]
fn sends_anthropic_request_and_parses_stream() {
    let overloaded =
        make_sse_response(&[json!({ "type": "error", "error": { "type": "overloaded_error" } })]);
    let stream = make_sse_response(&[
        json!({ "type": "message_start", "message": { "content": [], "usage": { "input_tokens": 9, "output_tokens": 1 } } }),
        json!({ "type": "content_block_delta", "delta": { "type": "thinking_delta", "thinking": "Hm." } }),
        json!({ "type": "content_block_delta", "delta": { "type": "text_delta", "text": "{}" } }),
        json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" }, "usage": { "output_tokens": 4 } }),
    ]);
    let (client, server) = start_mock_server(
        Provider::Anthropic,
        vec![make_error_response(529, "Overloaded"), overloaded, stream],
    );
    let (handle, exchanges) = make_recording_handle();
    assert!(matches!(
        client.score(
            &[ScoreRequest::new(make_user_prompt("?"), ["Yes"])],
            &handle
        ),
        Err(LlmError::LogprobsUnsupported)
    ));
    assert_eq!(
        client
            .generate(&make_request(), &handle, &mut |_| {})
            .unwrap(),
        "{}"
    );
    assert_single_request(exchanges.lock().unwrap()[2].usage, (9, 4));
    let sent = &get_received_requests(&server)[2];
    assert_eq!(sent.url.path(), "/v1/messages");
    assert_eq!(
        [
            &sent.headers["x-api-key"],
            &sent.headers["anthropic-version"]
        ],
        [API_KEY, "2023-06-01"]
    );
    let schema = json!({ "type": "object", "properties": { "a": { "type": "number" } } });
    let expected = json!({
        "model": "m", "max_tokens": 50, "stream": true, "system": "Be brief.",
        "messages": [{ "role": "user", "content": "Count." }],
        "output_config": { "format": { "type": "json_schema", "schema": schema } },
    });
    assert_eq!(get_request_bodies(&server)[2], expected);
}

#[test]
fn each_retryable_error_causes_one_retry() {
    let error_responses = [
        make_error_response(429, "Slow down"),
        ResponseTemplate::new(502).set_body_string("<html>Bad gateway</html>"),
        make_error_response(200, "The provider failed"),
        ResponseTemplate::new(200).set_body_string("not JSON"),
        make_sse_response(&[make_delta_event("{\"a\":", None)]),
        make_sse_response(&[make_delta_event("{\"a\":", Some("length"))]),
        make_sse_response(&[make_delta_event("", Some("length"))]),
        make_sse_response(&[
            json!({ "choices": [{ "delta": { "refusal": "No." }, "finish_reason": "stop" }] }),
        ]),
        ResponseTemplate::new(200).set_body_bytes(vec![b' '; 9 << 20]),
        make_success_response().set_delay(Duration::from_secs(60)),
    ];
    for (index, error_response) in error_responses.into_iter().enumerate() {
        let (client, server) = start_mock_server(
            Provider::OpenAi,
            vec![error_response, make_success_response()],
        );
        assert_eq!(
            generate_reply(&client).unwrap(),
            "{\"a\":1}",
            "response {index}"
        );
        assert_eq!(get_received_requests(&server).len(), 2, "response {index}");
    }
}

#[test]
fn fatal_errors_are_not_retried_and_redact_api_key() {
    let (_, redirect_target) = start_mock_server(Provider::OpenAi, vec![make_success_response()]);
    let error_responses = [
        (
            make_error_response(401, &format!("Wrong key {API_KEY}")),
            "check OPENAI_API_KEY",
        ),
        (
            make_error_response(400, &format!("Odd request from {API_KEY}")),
            "from [key]",
        ),
        (make_error_response(429, "insufficient_quota"), "add credit"),
        (
            make_error_response(429, "Later").insert_header("retry-after", "3600"),
            "60 minutes",
        ),
        (
            make_error_response(404, "No such model"),
            "check the model's name",
        ),
        (
            make_error_response(400, "Over the maximum context length"),
            "too long",
        ),
        (
            ResponseTemplate::new(307).insert_header("location", redirect_target.uri()),
            "redirect",
        ),
    ];
    for (error_response, expected) in error_responses {
        let (client, server) = start_mock_server(Provider::OpenAi, vec![error_response]);
        let (handle, exchanges) = make_recording_handle();
        let message = client
            .generate(&make_request(), &handle, &mut |_| {})
            .unwrap_err()
            .to_string();
        assert!(
            message.contains(expected) && !message.contains(API_KEY),
            "{message}"
        );
        assert_eq!(
            exchanges.lock().unwrap()[0].reply,
            LlmReply::Failed(message)
        );
        assert_eq!(get_received_requests(&server).len(), 1);
    }
    assert!(get_received_requests(&redirect_target).is_empty());
}

#[test]
fn stops_after_max_retries() {
    let (client, server) =
        start_mock_server(Provider::OpenAi, vec![make_error_response(503, "Loading")]);
    assert!(generate_reply(&client).unwrap_err().is_call_specific());
    assert_eq!(get_received_requests(&server).len(), 7);
}

#[test]
fn omits_rejected_parameter_from_later_requests() {
    let rejection = make_error_response(400, "Unsupported value: 'temperature'");
    let (client, server) =
        start_mock_server(Provider::OpenAi, vec![rejection, make_success_response()]);
    generate_reply(&client)
        .and_then(|_| client.check_connection(&JobHandle::default()))
        .unwrap();
    let has_temperature: Vec<bool> = get_request_bodies(&server)
        .iter()
        .map(|body| body.get("temperature").is_some())
        .collect();
    assert_eq!(has_temperature, [true, false, false]);
}

#[test]
fn scores_from_top_logprobs_or_reports_unsupported() {
    let completion = |logprobs: Value| {
        let choice = json!({ "message": { "content": " low" }, "finish_reason": "length", "logprobs": logprobs });
        ResponseTemplate::new(200).set_body_json(json!({ "choices": [choice] }))
    };
    let top_logprobs =
        json!([{ "token": " low", "logprob": -0.5 }, { "token": " high", "logprob": -1.5 }]);
    let scored = completion(json!({ "content": [{ "top_logprobs": top_logprobs }] }));
    let probe = [ScoreRequest::new(
        Prompt {
            prefill: "It is".into(),
            ..make_user_prompt("Risk?")
        },
        [" high", " low"],
    )];

    let (client, server) = start_mock_server(
        Provider::Ollama,
        vec![scored.clone().insert_header("server", "llama.cpp")],
    );
    assert_eq!(
        client.score(&probe, &JobHandle::default()).unwrap(),
        [[-1.5, -0.5]]
    );
    let body = &get_request_bodies(&server)[1];
    assert_eq!(
        (&body["max_tokens"], &body["messages"][1]["content"]),
        (&json!(1), &json!("It is"))
    );

    let (client, server) = start_mock_server(Provider::OpenAi, vec![scored]);
    client.score(&probe, &JobHandle::default()).unwrap();
    assert!(
        get_request_bodies(&server)[0]["messages"][0]["content"]
            .as_str()
            .unwrap()
            .ends_with("one of: high, low")
    );

    for reply in [
        completion(Value::Null),
        make_error_response(400, "logprobs are not supported"),
    ] {
        let (client, _server) = start_mock_server(Provider::OpenAi, vec![reply]);
        assert!(matches!(
            client.score(&probe, &JobHandle::default()),
            Err(LlmError::LogprobsUnsupported)
        ));
    }
}

#[test]
fn cancels_in_flight_request() {
    let (client, server) = start_mock_server(
        Provider::OpenAi,
        vec![make_success_response().set_delay(Duration::from_secs(60))],
    );
    let handle = JobHandle::default();
    std::thread::scope(|scope| {
        let call = scope.spawn(|| client.generate(&make_request(), &handle, &mut |_| {}));
        while get_received_requests(&server).is_empty() {
            std::thread::sleep(Duration::from_millis(5));
        }
        handle.cancel();
        assert!(matches!(call.join().unwrap(), Err(LlmError::Cancelled)));
    });
}

//! A reply that Ollama generated from a truncated prompt is never used.

use serde_json::json;

use super::{
    generate_reply, get_received_requests, make_sse_response,
    relay::{create_response, start_server},
};
use crate::llm::{LlmError, Result, http::Provider};

/// Returns the result of a 10-token reply, and the number of requests to the native chat route.
fn generate_with_usage(
    context_length: u64,
    prompt_tokens: u64,
    is_prompt_too_long: bool,
) -> (Result<String>, usize) {
    let completion = make_sse_response(&[json!({
        "system_fingerprint": "fp_ollama",
        "choices": [{ "delta": { "content": "{}" }, "finish_reason": "stop" }],
        "usage": { "prompt_tokens": prompt_tokens, "completion_tokens": 10 },
    })]);
    let models = json!([
        { "name": "other:latest", "context_length": 8 },
        { "name": "m:latest", "context_length": context_length },
    ]);
    let native_response = match is_prompt_too_long {
        true => create_response(
            400,
            json!({ "error": "the input length exceeds the context length" }),
        ),
        false => create_response(200, json!({ "done": true })),
    };
    let routes = [
        ("/v1/chat/completions", completion),
        ("/api/ps", create_response(200, json!({ "models": models }))),
        ("/api/chat", native_response),
    ];
    let (client, server) = start_server(Provider::OpenAi, "M", &routes);
    let result = generate_reply(&client);
    let requests = get_received_requests(&server);
    let native_requests = requests
        .iter()
        .filter(|request| request.url.path() == "/api/chat");
    (result, native_requests.count())
}

#[test]
fn a_prompt_that_fits_is_repeated_only_if_it_fills_half_of_the_context() {
    assert!(matches!(generate_with_usage(4096, 2047, false), (Ok(_), 0)));
    assert!(matches!(generate_with_usage(4096, 2050, false), (Ok(_), 1)));
}

#[test]
fn an_overflow_in_the_prompt_or_the_reply_fails_that_call() {
    for (prompt_tokens, is_prompt_too_long) in [(2050, true), (4096, false), (4087, false)] {
        let (result, _) = generate_with_usage(4096, prompt_tokens, is_prompt_too_long);
        assert!(
            matches!(result, Err(LlmError::PromptTooLong(_))),
            "{prompt_tokens}"
        );
    }
}

#[test]
fn an_overflow_due_to_context_tokens_stops_the_job() {
    let error = generate_with_usage(2048, 1026, true).0.unwrap_err();
    assert!(!error.is_call_specific());
    assert!(
        error.to_string().contains("set context_tokens = 2048"),
        "{error}"
    );
}

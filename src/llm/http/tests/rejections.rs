//! Provider-specific rejections and limits: moderation, token limits, reasoning and rate limits.

use serde_json::{Value, json};
use wiremock::{MockServer, ResponseTemplate};

use super::{
    generate_reply, get_request_bodies, make_delta_event, make_error_response, make_sse_response,
    make_success_response, relay::create_response, start_mock_server,
};
use crate::{
    llm::{
        GenerateRequest, LlmClient, LlmError, Result, ScoreRequest, http::Provider,
        tests::make_user_prompt,
    },
    util::job_handle::JobHandle,
};

const VLLM_OVERFLOW_MESSAGE: &str = "'max_tokens' or 'max_completion_tokens' is too large: 8242. This model's maximum context length is 4096 tokens";

fn make_text_response(text: &str, finish_reason: &str) -> ResponseTemplate {
    make_sse_response(&[make_delta_event(text, Some(finish_reason))])
}

fn make_logprobs_response(first_token: &str) -> ResponseTemplate {
    let top_logprobs =
        json!([{ "token": first_token, "logprob": -0.5 }, { "token": "No", "logprob": -1.5 }]);
    let logprobs = json!({ "content": [{ "top_logprobs": top_logprobs }] });
    create_response(
        200,
        json!({ "choices": [{ "finish_reason": "length", "logprobs": logprobs }] }),
    )
}

fn score_answers(client: &LlmClient, prompt: &str) -> Result<Vec<Vec<f64>>> {
    let probe = ScoreRequest::new(make_user_prompt(prompt), ["Yes", "No"]);
    client.score(&[probe], &JobHandle::default())
}

/// Returns the value of the parameter `name` in each request.
fn list_sent_values(server: &MockServer, name: &str) -> Value {
    get_request_bodies(server)
        .iter()
        .map(|body| body[name].clone())
        .collect()
}

#[test]
fn moderation_fails_one_call_without_a_retry_or_a_change_of_parameters() {
    let metadata = json!({ "reasons": ["violence"], "flagged_input": "a high temperature" });
    for (status, error) in [
        (
            403,
            json!({ "code": 403, "message": "Flagged", "metadata": metadata }),
        ),
        (
            400,
            json!({ "code": "invalid_prompt", "message": "Flagged" }),
        ),
        (
            400,
            json!({ "code": "content_filter", "message": "Flagged" }),
        ),
    ] {
        let responses = vec![
            create_response(status, json!({ "error": error })),
            make_success_response(),
        ];
        let (client, server) = start_mock_server(Provider::OpenAi, responses);
        let error = generate_reply(&client).unwrap_err();
        assert!(
            matches!(error, LlmError::PromptBlocked(_)) && error.is_call_specific(),
            "{error}"
        );
        generate_reply(&client).unwrap();
        assert_eq!(list_sent_values(&server, "temperature"), json!([0, 0]));
    }
}

#[test]
fn a_raised_token_limit_that_exceeds_the_context_is_omitted() {
    let responses = vec![
        make_text_response("", "length"),
        make_error_response(400, VLLM_OVERFLOW_MESSAGE),
        make_success_response(),
        make_logprobs_response("Yes"),
    ];
    let (client, server) = start_mock_server(Provider::OpenAi, responses);
    generate_reply(&client).unwrap();
    score_answers(&client, "?").unwrap();
    assert_eq!(
        list_sent_values(&server, "max_completion_tokens"),
        json!([50, 8242, null, 1])
    );
    assert_eq!(list_sent_values(&server, "max_tokens")[2], Value::Null);
}

#[test]
fn an_overflow_at_the_requested_token_limit_is_not_retried() {
    let (client, server) = start_mock_server(
        Provider::OpenAi,
        vec![make_error_response(400, VLLM_OVERFLOW_MESSAGE)],
    );
    assert!(matches!(
        generate_reply(&client),
        Err(LlmError::PromptTooLong(_))
    ));
    assert_eq!(get_request_bodies(&server).len(), 1);
}

#[test]
fn inline_reasoning_gets_extra_tokens_and_is_not_part_of_the_reply() {
    for truncated_text in ["<think>\nFirst,", "<think>\nFirst.\n</think>\n\nGr"] {
        let responses = vec![
            make_text_response(truncated_text, "length"),
            make_text_response("<think>\nFirst.\n</think>\n\nGreen\nor not", "stop"),
        ];
        let (client, server) = start_mock_server(Provider::OpenAi, responses);
        let request = GenerateRequest {
            stop_sequences: vec!["\n".into()],
            ..GenerateRequest::new(make_user_prompt("Colour?"), 8)
        };
        let reply = client.generate(&request, &JobHandle::default(), &mut |_| {});
        assert_eq!(reply.unwrap(), "Green");
        assert_eq!(
            list_sent_values(&server, "max_completion_tokens"),
            json!([8, 8200])
        );
    }
}

#[test]
fn a_first_token_that_opens_reasoning_gives_no_scores() {
    let (client, _server) =
        start_mock_server(Provider::OpenAi, vec![make_logprobs_response("<think>")]);
    assert!(matches!(
        score_answers(&client, "?"),
        Err(LlmError::LogprobsUnsupported)
    ));
}

#[test]
fn a_retry_delay_in_the_body_is_read() {
    let details = json!([{ "violations": [] }, { "retryDelay": "179.5s" }]);
    let body = json!([{ "error": { "code": 429, "message": "Quota", "details": details } }]);
    let (client, _server) = start_mock_server(Provider::OpenAi, vec![create_response(429, body)]);
    let message = generate_reply(&client).unwrap_err().to_string();
    assert!(message.ends_with("try again in 3 minutes"), "{message}");
}

#[test]
fn top_logprobs_is_reduced_for_a_server_that_caps_it() {
    let responses = vec![
        make_error_response(400, "Cannot request more than 5 logprobs."),
        make_logprobs_response("Yes"),
    ];
    let (client, server) = start_mock_server(Provider::OpenAi, responses);
    for prompt in ["a", "b"] {
        assert_eq!(score_answers(&client, prompt).unwrap(), [[-0.5, -1.5]]);
    }
    assert_eq!(list_sent_values(&server, "top_logprobs"), json!([20, 5, 5]));
}

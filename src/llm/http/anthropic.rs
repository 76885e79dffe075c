//! The Anthropic Messages API.

use serde_json::{Value, json};

use super::stream::{Completion, FinishReason, update_usage};
use crate::llm::{GenerateRequest, TokenUsage};

/// JSON Schema keywords that Anthropic's structured output rejects. The reply is validated locally
/// regardless.
const UNSUPPORTED_SCHEMA_KEYWORDS: [&str; 6] = [
    "minimum",
    "maximum",
    "minItems",
    "maxItems",
    "minLength",
    "maxLength",
];

pub fn build_request_body(
    request: &GenerateRequest,
    messages: Vec<Value>,
    max_tokens: u32,
) -> Value {
    let mut body = json!({ "messages": messages, "max_tokens": max_tokens, "stream": true });
    if !request.prompt.system.is_empty() {
        body["system"] = json!(request.prompt.system);
    }
    if let Some(schema) = &request.schema {
        body["output_config"] =
            json!({ "format": { "type": "json_schema", "schema": strip_schema_bounds(schema) } });
    }
    body
}

fn strip_schema_bounds(schema: &Value) -> Value {
    match schema {
        // A property with one of these names has a schema as its value, not a number, and is kept.
        Value::Object(fields) => fields
            .iter()
            .filter(|(name, value)| {
                !(UNSUPPORTED_SCHEMA_KEYWORDS.contains(&name.as_str()) && value.is_number())
            })
            .map(|(name, value)| (name.clone(), strip_schema_bounds(value)))
            .collect(),
        Value::Array(items) => items.iter().map(strip_schema_bounds).collect(),
        other => other.clone(),
    }
}

/// Merges a complete message or one stream event into `completion` and `usage`.
pub fn parse_response(document: &Value, completion: &mut Completion, usage: &mut TokenUsage) {
    let message = document.get("message").unwrap_or(document);
    update_usage(usage, &message["usage"], "input_tokens", "output_tokens");
    let blocks = message["content"].as_array().into_iter().flatten();
    let parts = blocks.chain([&document["content_block"], &document["delta"]]);
    completion
        .text
        .extend(parts.filter_map(|part| part["text"].as_str()));
    completion.reasoning_byte_count += document["delta"]["thinking"].as_str().map_or(0, str::len);
    let reason = document["delta"]["stop_reason"]
        .as_str()
        .or(message["stop_reason"].as_str());
    completion.finish_reason = completion
        .finish_reason
        .or(reason.map(|reason| match reason {
            "refusal" => FinishReason::Refusal,
            "max_tokens" | "model_context_window_exceeded" => FinishReason::Length,
            _ => FinishReason::Stop,
        }));
}

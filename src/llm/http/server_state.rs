//! Server limitations detected at run time. Each costs one request to detect and is remembered for
//! the run.

use serde_json::Value;

use super::{endpoint::Provider, provider_error::ProviderError};

const MAX_COMPLETION_TOKENS_PARAM: &str = "max_completion_tokens";
/// Optional request parameters, each with the keywords that identify it in an error response.
const OPTIONAL_PARAMS: [(&str, &[&str]); 7] = [
    ("temperature", &["temperature"]),
    ("seed", &["seed"]),
    ("stream_options", &["stream_options"]),
    ("reasoning_effort", &["reasoning", "think"]),
    ("response_format", &["response_format", "schema"]),
    (
        "output_config",
        &["output_config", "output format", "schema"],
    ),
    (MAX_COMPLETION_TOKENS_PARAM, &[MAX_COMPLETION_TOKENS_PARAM]),
];
/// Extra output tokens for a reasoning model, whose hidden reasoning counts towards the token
/// limit.
const REASONING_TOKENS: u32 = 8192;
/// The maximum `top_logprobs` of the servers that accept fewer than OpenAI does.
const REDUCED_TOP_LOGPROBS: u64 = 5;

#[derive(Clone, Default)]
pub struct ServerState {
    /// The server has responded at least once, so a connection failure is treated as transient.
    pub has_connected: bool,
    /// Whether the server supports assistant prefill. `None` until it is detected.
    pub supports_prefill: Option<bool>,
    pub is_reasoning_model: bool,
    /// A reply was truncated at the token limit, so later requests double the limit.
    pub has_hit_token_limit: bool,
    /// The previous reply was aborted for exceeding a stream limit.
    pub exceeded_stream_limit: bool,
    pub ollama_context_length: Option<u64>,
    /// The server rejects a token limit that exceeds the remaining context, as vLLM does.
    rejects_raised_token_limit: bool,
    requires_token_limit: bool,
    caps_top_logprobs: bool,
    rejected_params: Vec<&'static str>,
}

/// Returns the name of the token limit in `body`, if that exceeds `max_tokens`.
fn find_raised_token_limit(body: &Value, max_tokens: u32) -> Option<&'static str> {
    [MAX_COMPLETION_TOKENS_PARAM, "max_tokens"]
        .into_iter()
        .find(|&field| body[field].as_u64() > Some(max_tokens.into()))
}

impl ServerState {
    pub fn new(provider: Provider) -> ServerState {
        let is_ollama = provider == Provider::Ollama;
        ServerState {
            rejected_params: if is_ollama {
                vec![MAX_COMPLETION_TOKENS_PARAM]
            } else {
                vec![]
            },
            requires_token_limit: provider == Provider::Anthropic,
            ..ServerState::default()
        }
    }

    pub fn compute_token_limit(&self, max_tokens: u32) -> u32 {
        let reply_tokens = max_tokens.saturating_mul(if self.has_hit_token_limit { 2 } else { 1 });
        reply_tokens.saturating_add(if self.is_reasoning_model {
            REASONING_TOKENS
        } else {
            0
        })
    }

    /// Records the limitation that `error` reveals, and describes it. `None` if a retry of `body`
    /// would not differ. `max_tokens` is the caller's limit, before it was raised.
    pub fn record_rejection(
        &mut self,
        error: &ProviderError,
        body: &Value,
        max_tokens: u32,
    ) -> Option<String> {
        // These two are checked first, because they may quote the prompt or a valid parameter.
        if error.is_moderation_block() {
            None
        } else if error.is_context_overflow() {
            find_raised_token_limit(body, max_tokens).filter(|_| !self.requires_token_limit)?;
            self.rejects_raised_token_limit = true;
            Some("the token limit exceeds this model's context length".into())
        } else if error.is_rejection_mentioning("logprobs") && body.get("logprobs").is_some() {
            self.caps_top_logprobs = true;
            (body["top_logprobs"] != REDUCED_TOP_LOGPROBS)
                .then(|| format!("this server may limit `top_logprobs` to {REDUCED_TOP_LOGPROBS}"))
        } else if error.is_rejection_mentioning("prefill") {
            self.supports_prefill = Some(false);
            Some("this model does not support assistant prefill".into())
        } else {
            let parameter = self.record_rejected_param(error, body)?;
            Some(format!(
                "this model does not support the parameter `{parameter}`"
            ))
        }
    }

    /// Returns the parameter of `body` that `error` rejects, and records it so that later requests
    /// omit it.
    fn record_rejected_param(
        &mut self,
        error: &ProviderError,
        body: &Value,
    ) -> Option<&'static str> {
        let is_rejected = |(field, keywords): &(&str, &[&str])| {
            body.get(field).is_some()
                && keywords
                    .iter()
                    .any(|keyword| error.is_rejection_mentioning(keyword))
        };
        let (field, _) = OPTIONAL_PARAMS.into_iter().find(is_rejected)?;
        self.rejected_params.push(field);
        // A model that rejects `temperature` is assumed to be a reasoning model.
        self.is_reasoning_model |= field == "temperature";
        Some(field)
    }

    /// Changes `body` to avoid every recorded rejection.
    pub fn adapt_request_body(&self, body: &mut Value, max_tokens: u32) {
        if self.caps_top_logprobs
            && let Some(count) = body.get_mut("top_logprobs")
        {
            *count = REDUCED_TOP_LOGPROBS.into();
        }
        // Without a limit, the server allows the rest of its context.
        let omitted_limit =
            find_raised_token_limit(body, max_tokens).filter(|_| self.rejects_raised_token_limit);
        let Some(fields) = body.as_object_mut() else {
            return;
        };
        if let Some(field) = omitted_limit {
            fields.remove(field);
        }
        for &field in &self.rejected_params {
            if let Some(value) = fields.remove(field)
                && field == MAX_COMPLETION_TOKENS_PARAM
            {
                fields.insert("max_tokens".into(), value);
            }
        }
    }
}

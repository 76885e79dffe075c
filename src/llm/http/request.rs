//! Sends one request, and adapts later requests to what the server rejects.

use std::{sync::Mutex, time::Duration};

use serde_json::{Value, json};

use super::{
    anthropic,
    endpoint::{Endpoint, Provider},
    native_api::NativeApi,
    openai, prefill,
    provider_error::ProviderError,
    server_state::ServerState,
    stream::{self, Completion, FinishReason, StreamError},
};
use crate::{
    llm::{
        BackendProfile, GenerateRequest, LlmError, LlmSettings, Result, TokenUsage, net,
        schema::strip_reasoning,
    },
    util::{job_handle::JobHandle, sync::lock_ignoring_poison, text::select_remedy},
};

/// Four times the average length of a token.
pub(super) const MAX_BYTES_PER_TOKEN: usize = 16;
/// Extra bytes of text accepted from a server that ignores a small token limit.
pub(super) const TEXT_LENGTH_MARGIN: usize = 16 << 10;
/// `on_text` processes the whole reply, so it runs only once the reply has grown by this fraction.
/// Its total cost is then linear in the reply's length.
const TEXT_GROWTH_DIVISOR: usize = 32;

pub struct HttpBackend {
    pub(super) provider: Provider,
    pub(super) model_name: String,
    pub(super) endpoint: Endpoint,
    pub(super) client: reqwest::Client,
    pub(super) profile: BackendProfile,
    pub(super) server_state: Mutex<ServerState>,
    pub(super) timeout: Duration,
    /// Whether a lookup has shown that the server does not forward prompts.
    pub(super) is_verified_local: Mutex<bool>,
}

/// A transient error with no delay, so that the caller retries the adjusted request and charges the
/// budget for it.
pub(super) fn create_immediate_retry_error(cause: &str) -> LlmError {
    LlmError::Transient {
        cause: cause.into(),
        retry_after: Some(Duration::ZERO),
    }
}

impl HttpBackend {
    pub fn new(
        provider: Provider,
        model_name: &str,
        settings: &LlmSettings,
        api_key: Option<String>,
    ) -> Result<HttpBackend> {
        let endpoint = Endpoint::new(provider, settings.base_url.as_deref(), api_key)?;
        let remote_host = endpoint.get_remote_host(provider, model_name);
        // A self-hosted server may be slow and may queue requests.
        let is_self_hosted = remote_host.is_none() || provider == Provider::Ollama;
        let read_timeout = Duration::from_secs(
            settings
                .timeout_seconds
                .unwrap_or(if is_self_hosted { 300 } else { 120 })
                .clamp(1, 86_400),
        );
        let client = net::build_client(endpoint.url.as_str(), read_timeout, |builder| {
            // Following a redirect would send the prompt to a URL that the user did not configure.
            let builder = builder.redirect(reqwest::redirect::Policy::none());
            if endpoint.is_loopback() {
                builder.no_proxy()
            } else {
                builder
            }
        });
        Ok(HttpBackend {
            profile: BackendProfile {
                identity: format!("{} {}", settings.spec, endpoint.url),
                concurrency: if provider == Provider::Ollama { 4 } else { 16 },
                context_tokens: settings.context_tokens.unwrap_or(if is_self_hosted {
                    4096
                } else {
                    32_768
                }),
                remote_host,
                score_version: Some(openai::SCORE_VERSION),
                ..BackendProfile::from_name(&settings.spec.to_string())
            },
            client: client
                .map_err(|error| LlmError::Unavailable(net::format_root_cause(&error)))?,
            server_state: Mutex::new(ServerState::new(provider)),
            timeout: read_timeout,
            is_verified_local: Mutex::new(false),
            model_name: model_name.into(),
            provider,
            endpoint,
        })
    }

    /// Sends `request` and reads the complete response. Requests log-probabilities if `answers` is
    /// not empty.
    pub(super) fn send_request(
        &self,
        request: &GenerateRequest,
        answers: &[String],
        handle: &JobHandle,
        usage: &mut TokenUsage,
        on_text: &mut dyn FnMut(&str),
    ) -> Result<Completion> {
        let prompt = &request.prompt;
        // Ollama silently truncates the start of a prompt that exceeds its context length.
        let estimated_tokens = prompt
            .get_parts()
            .iter()
            .map(|part| part.len())
            .sum::<usize>()
            / 4;
        if self.provider == Provider::Ollama && estimated_tokens > self.profile.context_tokens {
            let limit = self.profile.context_tokens;
            return Err(LlmError::PromptTooLong(format!(
                "about {estimated_tokens} tokens, where context_tokens is {limit}"
            )));
        }
        let server_state = lock_ignoring_poison(&self.server_state).clone();
        let could_prefill = !prompt.prefill.is_empty() && request.schema.is_none();
        let messages = prefill::build_messages(
            prompt,
            answers,
            could_prefill && server_state.supports_prefill == Some(true),
        )?;
        let limit = if answers.is_empty() {
            server_state.compute_token_limit(request.max_tokens)
        } else {
            request.max_tokens
        };
        let mut body = match self.provider {
            Provider::Anthropic => anthropic::build_request_body(request, messages, limit),
            provider => {
                openai::build_request_body(provider, request, messages, limit, !answers.is_empty())
            }
        };
        body["model"] = json!(self.model_name);
        server_state.adapt_request_body(&mut body, request.max_tokens);

        let http_request = self
            .endpoint
            .build_post_request(&self.client, self.provider)
            .json(&body);
        let response = net::block_on_cancellable(handle, async { http_request.send().await })?
            .map_err(|error| self.classify_transport_error(&error))?;
        lock_ignoring_poison(&self.server_state).has_connected = true;
        let (status, headers) = (response.status(), response.headers().clone());
        let mut completion = Completion::default();
        let max_text_length = limit as usize * MAX_BYTES_PER_TOKEN + TEXT_LENGTH_MARGIN;
        let mut reported_length = 0;
        let result = stream::read_json_documents(
            response,
            self.timeout,
            handle,
            &|error| self.classify_transport_error(error),
            &mut |document| {
                if !status.is_success() || !document["error"].is_null() {
                    let error = ProviderError::new(status, &headers, document);
                    return Err(self
                        .handle_provider_error(&error, &body, request.max_tokens)
                        .into());
                }
                let previous_byte_count = completion.count_generated_bytes();
                match self.provider {
                    Provider::Anthropic => {
                        anthropic::parse_response(document, &mut completion, usage)
                    }
                    _ => openai::parse_response(document, &mut completion, usage),
                }
                let length = completion.text.len();
                if length > max_text_length && completion.finish_reason.is_none() {
                    return Err(StreamError::LimitExceeded(format!(
                        "continued far past the limit of {limit} tokens"
                    )));
                }
                if length > reported_length + reported_length / TEXT_GROWTH_DIVISOR {
                    reported_length = length;
                    on_text(&self.extract_reply(request, &completion.text).0);
                }
                Ok(completion.count_generated_bytes() > previous_byte_count)
            },
        );
        self.handle_stream_result(result)?;
        if completion.is_from_ollama {
            self.check_ollama_context(&body, *usage, handle)?;
        }
        if completion.text.len() > reported_length {
            on_text(&self.extract_reply(request, &completion.text).0);
        }
        // Prefill is enabled only for llama.cpp, because Ollama silently ignores it for some
        // models.
        let is_llama_server = headers
            .get("server")
            .is_some_and(|server| server == "llama.cpp");
        if is_llama_server && server_state.supports_prefill.is_none() {
            lock_ignoring_poison(&self.server_state)
                .supports_prefill
                .get_or_insert(true);
            if could_prefill {
                return Err(create_immediate_retry_error(
                    "this server supports assistant prefill",
                ));
            }
        }
        match completion.finish_reason {
            None => Err(self.create_transient_error("ended its reply without a finish reason")),
            Some(FinishReason::Refusal) => {
                Err(LlmError::InvalidReply("the model refused to answer".into()))
            }
            Some(_) => Ok(completion),
        }
    }

    /// A reply that exceeds a stream limit is retried once; two in succession stop the job.
    fn handle_stream_result(&self, result: Result<(), StreamError>) -> Result<()> {
        let exceeded_limit = matches!(result, Err(StreamError::LimitExceeded(_)));
        let exceeded_previously = std::mem::replace(
            &mut lock_ignoring_poison(&self.server_state).exceeded_stream_limit,
            exceeded_limit,
        );
        let limit = match result {
            Ok(()) => return Ok(()),
            Err(StreamError::Other(error)) => return Err(error),
            Err(StreamError::LimitExceeded(limit)) => limit,
        };
        let cause = format!(
            "the reply from {} {limit}, and was aborted",
            self.endpoint.get_display_host()
        );
        if exceeded_previously {
            return Err(LlmError::Unavailable(format!(
                "{cause}; check the server, or choose another model"
            )));
        }
        Err(create_immediate_retry_error(&cause))
    }

    pub(super) fn get_native_api<'a>(&'a self, handle: &'a JobHandle) -> NativeApi<'a> {
        NativeApi {
            client: &self.client,
            endpoint: &self.endpoint,
            provider: self.provider,
            handle,
        }
    }

    /// Returns `text` after any inline reasoning and the prefill and before any stop sequence, and
    /// whether a stop sequence was found.
    pub(super) fn extract_reply(&self, request: &GenerateRequest, text: &str) -> (String, bool) {
        let mut reply = self.endpoint.redact_api_key(prefill::strip_prefill(
            &request.prompt.prefill,
            strip_reasoning(text),
        ));
        let stopped = request.truncate_at_stop_sequence(&mut reply);
        (reply, stopped)
    }

    pub(super) fn create_transient_error(&self, description: &str) -> LlmError {
        LlmError::Transient {
            cause: format!("{} {description}", self.endpoint.get_display_host()),
            retry_after: None,
        }
    }

    pub(super) fn classify_transport_error(&self, error: &reqwest::Error) -> LlmError {
        if error.is_connect() && !lock_ignoring_poison(&self.server_state).has_connected {
            let hint = if self.endpoint.is_loopback() {
                "start the server"
            } else {
                "check the network"
            };
            let (host, cause) = (
                self.endpoint.get_display_host(),
                net::format_root_cause(error),
            );
            LlmError::Unavailable(format!(
                "could not reach {host}: {cause}; {hint}, or correct {}",
                select_remedy("--base-url", "its address with M")
            ))
        } else if error.is_timeout() {
            self.create_transient_error("timed out")
        } else {
            self.create_transient_error("dropped the connection")
        }
    }

    fn handle_provider_error(
        &self,
        error: &ProviderError,
        body: &Value,
        max_tokens: u32,
    ) -> LlmError {
        let limitation =
            lock_ignoring_poison(&self.server_state).record_rejection(error, body, max_tokens);
        match (
            limitation,
            error.to_llm_error(&self.endpoint, self.provider),
        ) {
            (Some(limitation), _) => create_immediate_retry_error(&limitation),
            (None, LlmError::Unavailable(_))
                if error.is_rejection_mentioning("logprobs") && body.get("logprobs").is_some() =>
            {
                LlmError::LogprobsUnsupported
            }
            (None, error) => error,
        }
    }
}

//! Detects a prompt that Ollama truncated to fit its context. Its OpenAI-compatible API neither
//! accepts a context length nor reports truncation, so the native API is queried.

use serde_json::{Value, json};

use super::{native_api::NativeApi, request::HttpBackend};
use crate::{
    llm::{LlmError, Result, TokenUsage},
    util::{job_handle::JobHandle, sync::lock_ignoring_poison},
};

impl HttpBackend {
    /// Fails if the reply to the request `body` was generated from only part of its prompt.
    pub(super) fn check_ollama_context(
        &self,
        body: &Value,
        usage: TokenUsage,
        handle: &JobHandle,
    ) -> Result<()> {
        let api = self.get_native_api(handle);
        let Some(context_length) = self.find_context_length(&api)? else {
            return Ok(());
        };
        // Depending on its version, Ollama truncates a prompt to the whole context or to half of it.
        let has_overflowed = usage.input_tokens.saturating_add(usage.output_tokens)
            > context_length
            || (usage.input_tokens >= context_length / 2 && self.is_prompt_too_long(&api, body)?);
        if !has_overflowed {
            return Ok(());
        }
        let cause = format!("Ollama's context length of {context_length} tokens was exceeded");
        let configured_length = self.profile.context_tokens;
        Err(if configured_length as u64 > context_length {
            LlmError::Unavailable(format!(
                "{cause}, because context_tokens is {configured_length}; raise OLLAMA_CONTEXT_LENGTH \
                 on the server, or set context_tokens = {context_length} in config.toml"
            ))
        } else {
            LlmError::PromptTooLong(cause)
        })
    }

    /// `None` if the server does not list the model as loaded, as for a cloud model.
    fn find_context_length(&self, api: &NativeApi) -> Result<Option<u64>> {
        if let Some(length) = lock_ignoring_poison(&self.server_state).ollama_context_length {
            return Ok(Some(length));
        }
        let (_, listing) = api
            .send_get("ps")?
            .map_err(|error| self.classify_transport_error(&error))?;
        let normalise_name =
            |name: &str| name.to_lowercase().trim_end_matches(":latest").to_owned();
        let length = (listing["models"].as_array().into_iter().flatten())
            .find(|model| {
                model["name"].as_str().map(normalise_name) == Some(normalise_name(&self.model_name))
            })
            .and_then(|model| model["context_length"].as_u64())
            .filter(|&length| length > 0);
        lock_ignoring_poison(&self.server_state).ollama_context_length = length;
        Ok(length)
    }

    /// Repeats the prompt with truncation disabled. If it fits, it is still in the server's KV cache.
    fn is_prompt_too_long(&self, api: &NativeApi, body: &Value) -> Result<bool> {
        let request = json!({
            "model": self.model_name, "messages": body["messages"], "stream": false,
            "truncate": false, "options": { "num_predict": 1 },
        });
        let (status, response) = api
            .send_post("chat", &request, self.timeout)?
            .map_err(|error| self.classify_transport_error(&error))?;
        match response["error"].as_str() {
            Some(message) if message.contains("context") => Ok(true),
            None if status.is_success() => Ok(false),
            _ => {
                Err(self
                    .create_transient_error(&format!("answered {} to /api/chat", status.as_u16())))
            }
        }
    }
}

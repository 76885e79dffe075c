//! Detects a loopback server that forwards prompts to another machine, as Ollama does for its cloud
//! models. Ollama also implements the OpenAI and Anthropic APIs, so every provider is checked.

use reqwest::{StatusCode, Url};
use serde_json::{Value, json};

use super::{
    endpoint::{OLLAMA_CLOUD_HOST, OLLAMA_PORT, Provider},
    native_api::{LOOKUP_TIMEOUT, NativeApi},
};
use crate::llm::{LlmError, Result};

fn is_retryable(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 500 | 502..)
}

/// Extracts the remote host from the body of a response to `/api/show`.
fn parse_remote_host(body: &Value) -> Option<String> {
    let get_field = |name: &str| body[name].as_str().filter(|value| !value.is_empty());
    let address = get_field("remote_host").or(get_field("remote_model"))?;
    let url = Url::parse(address).ok();
    let host = url.as_ref().and_then(Url::host_str);
    Some(host.unwrap_or(OLLAMA_CLOUD_HOST).into())
}

impl NativeApi<'_> {
    /// Returns the host that prompts for `model` are forwarded to, or `None` if it runs locally.
    /// An inconclusive lookup is an [`LlmError::Transient`], never `None`.
    pub fn find_remote_host(
        &self,
        model: &str,
        map_transport_error: impl Fn(&reqwest::Error) -> LlmError,
    ) -> Result<Option<String>> {
        let response = self.send_post("show", &json!({ "model": model }), LOOKUP_TIMEOUT)?;
        let server = self.endpoint.get_display_host();
        let error = match response {
            Ok((status, body))
                if status.is_success() && body["error"].is_null() && body.is_object() =>
            {
                return Ok(parse_remote_host(&body));
            }
            Ok((status, body)) => {
                let message = body["error"].as_str().unwrap_or_default();
                if status == StatusCode::NOT_FOUND && message.starts_with("model ") {
                    return Err(LlmError::Unavailable(format!(
                        "{server} has no model {model:?}; check the model's name"
                    )));
                }
                let error = LlmError::Transient {
                    cause: format!("{server} answered {} to /api/show", status.as_u16()),
                    retry_after: None,
                };
                if is_retryable(status) {
                    return Err(error);
                }
                error
            }
            Err(error) => map_transport_error(&error),
        };
        if self.may_be_ollama()? {
            Err(error)
        } else {
            Ok(None)
        }
    }

    /// False only if the server responds to `/api/version`, and differently from Ollama.
    fn may_be_ollama(&self) -> Result<bool> {
        if self.provider == Provider::Ollama || self.endpoint.url.port() == Some(OLLAMA_PORT) {
            return Ok(true);
        }
        Ok(self.send_get("version")?.map_or(true, |(status, body)| {
            is_retryable(status) || body["version"].is_string()
        }))
    }
}

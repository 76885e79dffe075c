//! A server's URL and API key, and the rules for sending the key.

use std::net::IpAddr;

use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Client, RequestBuilder, Url};

use crate::llm::{LlmError, Result};

/// Shorter keys are placeholders for servers without authentication, and redacting them would
/// corrupt replies.
const MIN_REDACTED_KEY_LENGTH: usize = 8;

pub const OLLAMA_CLOUD_HOST: &str = "ollama.com";
pub const OLLAMA_PORT: u16 = 11434;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Provider {
    Ollama,
    OpenAi,
    Anthropic,
}

pub struct Endpoint {
    pub url: Url,
    api_key: Option<String>,
}

impl Provider {
    pub fn get_api_key_variable(self) -> Option<&'static str> {
        match self {
            Provider::Ollama => None,
            Provider::OpenAi => Some("OPENAI_API_KEY"),
            Provider::Anthropic => Some("ANTHROPIC_API_KEY"),
        }
    }

    fn get_default_base_url(self) -> &'static str {
        match self {
            Provider::Ollama => "http://127.0.0.1:11434/v1",
            Provider::OpenAi => "https://api.openai.com/v1",
            Provider::Anthropic => "https://api.anthropic.com/v1",
        }
    }
}

/// Accepts only an http or https URL without credentials.
pub fn parse_base_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| {
        matches!(url.scheme(), "http" | "https")
            && url.username().is_empty()
            && url.password().is_none()
    })
}

impl Endpoint {
    pub fn new(
        provider: Provider,
        base_url: Option<&str>,
        api_key: Option<String>,
    ) -> Result<Endpoint> {
        // The error omits the URL, because it may contain a password.
        let mut url = parse_base_url(base_url.unwrap_or(provider.get_default_base_url()))
            .ok_or_else(|| LlmError::InvalidSettings("the base URL must look like http://localhost:8080/v1, with no user name or password".into()))?;
        let api_path = if provider == Provider::Anthropic {
            "/messages"
        } else {
            "/chat/completions"
        };
        let base_path = url.path().trim_end_matches('/').trim_end_matches(api_path);
        url.set_path(&format!(
            "{}{api_path}",
            if base_path.is_empty() {
                "/v1"
            } else {
                base_path
            }
        ));

        let api_key = api_key
            .map(|api_key| api_key.trim().to_owned())
            .filter(|api_key| !api_key.is_empty());
        if let Some(variable) = provider.get_api_key_variable() {
            if api_key.is_none() && base_url.is_none() {
                return Err(LlmError::InvalidSettings(format!(
                    "this model requires an API key; set the environment variable {variable}"
                )));
            }
            if api_key
                .as_ref()
                .is_some_and(|api_key| !api_key.chars().all(|c| c.is_ascii_graphic()))
            {
                return Err(LlmError::InvalidSettings(format!(
                    "{variable} contains whitespace or a non-ASCII character; copy it again"
                )));
            }
        }
        let mut endpoint = Endpoint { url, api_key };
        if !endpoint.is_secure() {
            endpoint.api_key = None;
        }
        Ok(endpoint)
    }

    pub fn is_loopback(&self) -> bool {
        let host = self.url.host_str().unwrap_or_default();
        host == "localhost"
            || host
                .trim_matches(['[', ']'])
                .parse()
                .is_ok_and(|address: IpAddr| address.is_loopback())
    }

    /// Whether the connection is HTTPS or loopback, so that an API key is not exposed in transit.
    pub fn is_secure(&self) -> bool {
        self.url.scheme() == "https" || self.is_loopback()
    }

    /// Where prompts end up, if not here. Ollama forwards a model with a cloud tag, in any letter case.
    pub fn get_remote_host(&self, provider: Provider, model: &str) -> Option<String> {
        let model = model.to_lowercase();
        let has_ollama_syntax = provider == Provider::Ollama || model.contains(':');
        let is_cloud_model =
            model.ends_with(":cloud") || (has_ollama_syntax && model.ends_with("-cloud"));
        match self.is_loopback() {
            true => is_cloud_model.then(|| OLLAMA_CLOUD_HOST.into()),
            false => self.url.host_str().map(String::from),
        }
    }

    /// The host and port. The query string is omitted, because some services put an API key in it.
    pub fn get_display_host(&self) -> &str {
        self.url.authority()
    }

    pub fn redact_api_key(&self, text: &str) -> String {
        match &self.api_key {
            Some(api_key) if api_key.len() >= MIN_REDACTED_KEY_LENGTH => {
                text.replace(api_key, "[key]")
            }
            _ => text.into(),
        }
    }

    pub fn build_post_request(&self, client: &Client, provider: Provider) -> RequestBuilder {
        self.add_credentials(client.post(self.url.clone()), provider)
    }

    /// Returns the URL of `route` in Ollama's native API, which is a sibling of `/v1`.
    pub fn get_native_api_url(&self, route: &str) -> Url {
        let prefix = self
            .url
            .path()
            .rsplit_once("/v1/")
            .map_or("", |(prefix, _)| prefix);
        let mut url = self.url.clone();
        url.set_path(&format!("{prefix}/api/{route}"));
        url
    }

    pub fn add_credentials(&self, request: RequestBuilder, provider: Provider) -> RequestBuilder {
        let (request, header, scheme) = match provider {
            Provider::Anthropic => (
                request.header("anthropic-version", "2023-06-01"),
                "x-api-key",
                "",
            ),
            _ => (request, AUTHORIZATION.as_str(), "Bearer "),
        };
        match self
            .api_key
            .as_ref()
            .and_then(|api_key| HeaderValue::try_from(format!("{scheme}{api_key}")).ok())
        {
            Some(mut value) => {
                value.set_sensitive(true);
                request.header(header, value)
            }
            None => request,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn make_endpoint(url: &str) -> Endpoint {
        Endpoint::new(Provider::OpenAi, Some(url), Some("sk-0123456789\n".into())).unwrap()
    }

    #[test]
    fn only_loopback_hosts_are_local() {
        for url in [
            "http://localhost:1/v1",
            "http://127.0.0.2/v1",
            "http://[::1]:1/v1",
        ] {
            assert_eq!(
                make_endpoint(url).get_remote_host(Provider::OpenAi, "m"),
                None,
                "{url}"
            );
        }
        for url in [
            "http://localhost.example/v1",
            "https://127.0.0.1.example/v1",
            "http://192.0.2.1/v1",
        ] {
            assert!(
                make_endpoint(url)
                    .get_remote_host(Provider::OpenAi, "m")
                    .is_some(),
                "{url}"
            );
        }
        assert!(
            make_endpoint("http://localhost/v1")
                .get_remote_host(Provider::Ollama, "big:120b-cloud")
                .is_some()
        );
    }

    #[test]
    fn api_key_is_dropped_for_remote_http_and_redacted() {
        assert_eq!(make_endpoint("http://models.example/v1").api_key, None);
        assert_eq!(
            make_endpoint("https://models.example/v1").redact_api_key("bad sk-0123456789"),
            "bad [key]"
        );
    }

    #[test]
    fn normalises_base_url_and_rejects_invalid_ones() {
        for url in [
            "http://localhost:1",
            "http://localhost:1/v1/",
            "http://localhost:1/v1/chat/completions",
        ] {
            assert_eq!(
                make_endpoint(url).url.as_str(),
                "http://localhost:1/v1/chat/completions"
            );
        }
        for url in ["localhost:1/v1", "https://me:secret@models.example/v1"] {
            let error = Endpoint::new(Provider::OpenAi, Some(url), None)
                .err()
                .unwrap();
            assert!(!error.to_string().contains("secret"));
        }
    }
}

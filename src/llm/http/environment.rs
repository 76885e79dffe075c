//! The environment variables that each provider's own clients read the server's address from.

use std::net::{Ipv4Addr, Ipv6Addr};

use reqwest::Url;

use super::endpoint::{OLLAMA_CLOUD_HOST, OLLAMA_PORT, Provider, parse_base_url};
use crate::llm::{LlmError, Result};

/// Returns the base URL in `provider`'s variable, or `None` if that is unset or blank.
pub fn read_base_url(provider: Provider) -> Result<Option<String>> {
    let variable = match provider {
        Provider::Ollama => "OLLAMA_HOST",
        Provider::OpenAi => "OPENAI_BASE_URL",
        Provider::Anthropic => "ANTHROPIC_BASE_URL",
    };
    let value = std::env::var_os(variable).unwrap_or_default();
    let value = value.to_string_lossy();
    let value = value.trim().trim_matches(['"', '\'']);
    if value.is_empty() {
        return Ok(None);
    }
    // The error omits the value, because it may contain a password.
    let url = convert_to_base_url(provider, value).ok_or_else(|| {
        LlmError::InvalidSettings(format!(
            "{variable} is not an http or https address without a user name or password; correct it, or unset it"
        ))
    })?;
    Ok(Some(url.into()))
}

fn convert_to_base_url(provider: Provider, value: &str) -> Option<Url> {
    let mut url = match provider {
        Provider::OpenAi => return parse_base_url(value),
        Provider::Anthropic => parse_base_url(value)?,
        Provider::Ollama => parse_ollama_host(value)?,
    };
    // Unlike OpenAI's, these two variables name the parent of `/v1`.
    let prefix = url.path().trim_end_matches('/').trim_end_matches("/v1");
    url.set_path(&format!("{prefix}/v1"));
    Some(url)
}

/// The scheme, host and port are each optional. The server binds to the same value, so an
/// unspecified address means this machine.
fn parse_ollama_host(value: &str) -> Option<Url> {
    let mut url = parse_base_url(&if value.contains("://") {
        value.into()
    } else if value == OLLAMA_CLOUD_HOST {
        format!("https://{value}")
    } else if value.parse::<Ipv6Addr>().is_ok() {
        format!("http://[{value}]:{OLLAMA_PORT}")
    } else {
        let (authority, path) = value.split_once('/').unwrap_or((value, ""));
        match authority.rsplit_once(':') {
            Some(("", port)) => format!("http://127.0.0.1:{port}/{path}"),
            Some(_) if !authority.ends_with(']') => format!("http://{value}"),
            _ => format!("http://{authority}:{OLLAMA_PORT}/{path}"),
        }
    })?;
    match url.host_str()? {
        "0.0.0.0" => url.set_ip_host(Ipv4Addr::LOCALHOST.into()).ok()?,
        "[::]" => url.set_ip_host(Ipv6Addr::LOCALHOST.into()).ok()?,
        _ => {}
    }
    Some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_variable_follows_the_syntax_of_its_provider() {
        use Provider::{Anthropic, Ollama, OpenAi};
        for (provider, value, expected) in [
            (Ollama, "0.0.0.0", "http://127.0.0.1:11434/v1"),
            (Ollama, ":8000", "http://127.0.0.1:8000/v1"),
            (Ollama, "::", "http://[::1]:11434/v1"),
            (Ollama, "[::1]", "http://[::1]:11434/v1"),
            (Ollama, "a.example:80/b/", "http://a.example/b/v1"),
            (Ollama, "a.example/b", "http://a.example:11434/b/v1"),
            (Ollama, "https://a.example/v1", "https://a.example/v1"),
            (Ollama, "ollama.com", "https://ollama.com/v1"),
            (Anthropic, "https://a.example/b", "https://a.example/b/v1"),
            (OpenAi, "https://a.example/b", "https://a.example/b"),
        ] {
            let url = convert_to_base_url(provider, value).unwrap();
            assert_eq!(url.as_str(), expected, "{value}");
        }
        for value in ["a.example:port", "me:secret@a.example", "ftp://a.example"] {
            assert_eq!(convert_to_base_url(Ollama, value), None, "{value}");
        }
    }
}

//! Classifies a server's error response as transient, specific to the prompt, or fatal.

use std::time::Duration;

use reqwest::{StatusCode, header::HeaderMap};
use serde_json::Value;

use super::endpoint::{Endpoint, Provider};
use crate::{
    llm::LlmError,
    util::text::{select_remedy, truncate_with_ellipsis},
};

/// A longer `Retry-After` is reported as an error instead of being waited for.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(120);
const CONTEXT_OVERFLOW_PATTERNS: [&str; 5] = [
    "context_length",
    "context length",
    "context size",
    "max_model_len",
    "prompt is too long",
];
/// How OpenAI, Azure and OpenRouter report that moderation blocked one request.
const MODERATION_PATTERNS: [&str; 5] = [
    "invalid_prompt",
    "content_filter",
    "content_policy_violation",
    "flagged_input",
    "requires moderation",
];

pub struct ProviderError {
    status: u16,
    message: String,
    /// The entire error object in lower case, because servers put the cause in different fields.
    lowercase_body: String,
    retry_after: Option<Duration>,
}

fn parse_retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let seconds_until = |date| {
        let retry_time = jiff::fmt::rfc2822::DateTimeParser::new()
            .parse_timestamp(date)
            .ok()?;
        Some(
            retry_time
                .duration_since(jiff::Timestamp::now())
                .as_secs_f64()
                .max(0.0),
        )
    };
    let seconds = header("retry-after-ms")
        .and_then(|millis| Some(millis.parse::<f64>().ok()? / 1000.0))
        .or_else(|| {
            header("retry-after")
                .and_then(|value| value.parse().ok().or_else(|| seconds_until(value)))
        });
    Duration::try_from_secs_f64(seconds?).ok()
}

/// Reads the `google.rpc.RetryInfo` that Gemini sends instead of a header.
fn parse_retry_delay(error: &Value) -> Option<Duration> {
    let mut details = error["details"].as_array()?.iter();
    let delay = details.find_map(|detail| detail["retryDelay"].as_str())?;
    Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()
}

impl ProviderError {
    pub fn new(status: StatusCode, headers: &HeaderMap, document: &Value) -> ProviderError {
        // Gemini wraps its error in an array.
        let document = document.get(0).unwrap_or(document);
        let error = document.get("error").unwrap_or(document);
        // An error in a 2xx response may have its own status code. Otherwise it is treated as a
        // transient 500.
        let body_status = error["code"]
            .as_u64()
            .and_then(|code| u16::try_from(code).ok())
            .filter(|code| (400..600).contains(code));
        ProviderError {
            status: if status.is_success() {
                body_status.unwrap_or(500)
            } else {
                status.as_u16()
            },
            message: error["message"]
                .as_str()
                .or(error.as_str())
                .unwrap_or_default()
                .into(),
            lowercase_body: error.to_string().to_lowercase(),
            retry_after: parse_retry_after(headers).or_else(|| parse_retry_delay(error)),
        }
    }

    /// Whether the status is 400, 403 or 422 and the error body contains `keyword`.
    pub fn is_rejection_mentioning(&self, keyword: &str) -> bool {
        matches!(self.status, 400 | 403 | 422) && self.lowercase_body.contains(keyword)
    }

    pub fn is_moderation_block(&self) -> bool {
        MODERATION_PATTERNS
            .iter()
            .any(|pattern| self.is_rejection_mentioning(pattern))
    }

    pub fn is_context_overflow(&self) -> bool {
        CONTEXT_OVERFLOW_PATTERNS
            .iter()
            .any(|pattern| self.is_rejection_mentioning(pattern))
    }

    pub fn to_llm_error(&self, endpoint: &Endpoint, provider: Provider) -> LlmError {
        let (host, status) = (endpoint.get_display_host(), self.status);
        let message = truncate_with_ellipsis(
            &endpoint
                .redact_api_key(&self.message)
                .replace(char::is_control, " "),
            240,
        );
        let summary = format!(
            "{host} answered {status}{}{}",
            if message.is_empty() { "" } else { ": " },
            message.trim_end_matches('.')
        );
        let unavailable = |hint: &str| LlmError::Unavailable(format!("{summary}; {hint}"));
        match (status, provider.get_api_key_variable()) {
            _ if self.is_moderation_block() => LlmError::PromptBlocked(summary),
            // The server's message is omitted, because some servers echo part of the API key.
            (401 | 403, Some(variable)) => LlmError::Unavailable(match endpoint.is_secure() {
                true => format!(
                    "{host} did not accept the key ({status}); check {variable}, and that it may use this model"
                ),
                false => format!(
                    "{host} requires an API key ({status}), and none is sent over plain http; use an https address"
                ),
            }),
            _ if status == 402 || self.lowercase_body.contains("insufficient_quota") => {
                unavailable("add credit to the account, or choose another model")
            }
            _ if status == 413 || self.is_context_overflow() => LlmError::PromptTooLong(summary),
            (300..=399, _) => unavailable(select_remedy(
                "a redirect is not followed, so give the final address as --base-url",
                "a redirect is not followed, so give the final address under M, \"Another server\"",
            )),
            (404, _) => unavailable(select_remedy(
                "check the model's name, and that --base-url ends in /v1",
                "with M, check the model's name, and that a server's address ends in /v1",
            )),
            (408 | 409 | 429 | 500.., _) => match self.retry_after {
                Some(delay) if delay > MAX_RETRY_AFTER => unavailable(&format!(
                    "try again in {} minutes",
                    delay.as_secs().div_ceil(60)
                )),
                retry_after => LlmError::Transient {
                    cause: summary,
                    retry_after,
                },
            },
            _ => unavailable("check the model's name and settings, or choose another model"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_retry_after_formats() {
        let parse_header = |name: &'static str, value: &str| {
            parse_retry_after(&HeaderMap::from_iter([(
                name.parse().unwrap(),
                value.parse().unwrap(),
            )]))
        };
        assert_eq!(
            parse_header("retry-after-ms", "250"),
            Some(Duration::from_millis(250))
        );
        assert_eq!(
            parse_header("retry-after", "3"),
            Some(Duration::from_secs(3))
        );
        assert_eq!(
            parse_header("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT"),
            Some(Duration::ZERO)
        );
        assert_eq!(parse_header("retry-after", "-1"), None);
    }
}

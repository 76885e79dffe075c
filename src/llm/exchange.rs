//! The record of one model call, as stored in a session.

use serde::{Deserialize, Serialize};

use super::RecordedPrompt;

/// The end of the message that version 0.1.0 stored for a transient error. Part of format 1.
const TRANSIENT_MESSAGE_SUFFIX: &str = "; try again later, or choose another model";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exchange {
    /// The cache key, which all retries of one request to one model share.
    pub key: String,
    pub model: String,
    pub template: String,
    pub prompt: RecordedPrompt,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<String>,
    pub reply: LlmReply,
    pub cached: bool,
    pub usage: TokenUsage,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LlmReply {
    /// One score per answer. Empty if no answer was among the top tokens.
    Scores(Vec<f64>),
    Text(String),
    /// A reply that failed validation.
    Rejected {
        text: String,
        reason: String,
    },
    /// No reply was received. Contains the error message.
    Failed(String),
}

impl LlmReply {
    /// Whether this records an [`LlmError::Transient`](super::LlmError). Format 1 stores only the message.
    pub fn is_transient_failure(&self) -> bool {
        matches!(self, LlmReply::Failed(message) if message.ends_with(TRANSIENT_MESSAGE_SUFFIX))
    }

    pub fn is_usable(&self) -> bool {
        matches!(self, LlmReply::Scores(_) | LlmReply::Text(_))
    }
}

/// Includes failed attempts and excludes cache hits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TokenUsage {
    pub requests: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl std::ops::AddAssign for TokenUsage {
    fn add_assign(&mut self, other: TokenUsage) {
        self.requests = self.requests.saturating_add(other.requests);
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
    }
}

//! The back end trait, its request types and its capabilities.

use serde_json::Value;

use super::{Capabilities, Prompt, Result, TokenUsage};
use crate::util::job_handle::JobHandle;

/// A prompt and the candidate answers whose log-probabilities are requested.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ScoreRequest {
    pub prompt: Prompt,
    /// Each answer is appended to the prefill verbatim, so a mid-sentence word needs a leading
    /// space.
    pub answers: Vec<String>,
}

impl ScoreRequest {
    pub fn new(
        prompt: Prompt,
        answers: impl IntoIterator<Item = impl Into<String>>,
    ) -> ScoreRequest {
        ScoreRequest {
            prompt,
            answers: answers.into_iter().map(Into::into).collect(),
        }
    }
}

/// A text generation request.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GenerateRequest {
    pub prompt: Prompt,
    pub max_tokens: u32,
    /// A JSON Schema for the text after the prefill. The embedded model enforces it, but servers
    /// may ignore it, so the caller must validate the reply.
    pub schema: Option<Value>,
    /// The reply is truncated before the first occurrence of any of these.
    pub stop_sequences: Vec<String>,
    /// 0 selects greedy decoding. Any other value seeds sampling.
    pub attempt: u32,
}

impl GenerateRequest {
    pub fn new(prompt: Prompt, max_tokens: u32) -> GenerateRequest {
        GenerateRequest {
            prompt,
            max_tokens,
            ..GenerateRequest::default()
        }
    }

    /// Truncates `reply` at the first stop sequence. Returns whether one was found.
    pub(super) fn truncate_at_stop_sequence(&self, reply: &mut String) -> bool {
        let end = self
            .stop_sequences
            .iter()
            .filter_map(|stop| reply.find(stop))
            .min();
        end.inspect(|&end| reply.truncate(end)).is_some()
    }
}

/// The static capabilities of a back end.
#[derive(Clone, Debug)]
pub struct BackendProfile {
    pub name: String,
    /// Identifies everything other than the request that determines a reply. Part of every cache
    /// key.
    pub identity: String,
    /// If set, part of the cache key of each probe. It changes when scores are derived differently.
    pub score_version: Option<u32>,
    pub capabilities: Capabilities,
    pub concurrency: usize,
    /// The maximum number of probes in one call to [`Backend::score`].
    pub max_batch_size: usize,
    pub context_tokens: usize,
    pub remote_host: Option<String>,
}

impl BackendProfile {
    /// The default profile: a local server that handles one call at a time.
    pub fn from_name(name: &str) -> BackendProfile {
        BackendProfile {
            name: name.into(),
            identity: name.into(),
            score_version: None,
            capabilities: Capabilities::CHAT_API,
            concurrency: 1,
            max_batch_size: 1,
            context_tokens: 4096,
            remote_host: None,
        }
    }
}

/// Each method makes a single attempt, without retries. Token counts are added to `usage` even on
/// failure; the caller counts requests.
pub trait Backend: Send + Sync {
    fn get_profile(&self) -> BackendProfile;

    /// Returns the answer scores for each probe, as specified by
    /// [`LlmClient::score`](super::LlmClient::score).
    fn score(
        &self,
        probes: &[ScoreRequest],
        handle: &JobHandle,
        usage: &mut TokenUsage,
    ) -> Result<Vec<Vec<f64>>>;

    /// The reply after the prefill. `on_text` gets all of it so far as it grows.
    fn generate(
        &self,
        request: &GenerateRequest,
        handle: &JobHandle,
        usage: &mut TokenUsage,
        on_text: &mut dyn FnMut(&str),
    ) -> Result<String>;

    /// `false` if the back end is known in advance not to return log-probabilities.
    fn supports_logprobs(&self) -> bool {
        true
    }

    /// Queries the host that a local server forwards prompts to. [`LlmError::Transient`](super::LlmError)
    /// means that the result is unknown.
    fn find_relay_host(&self, _handle: &JobHandle) -> Result<Option<String>> {
        Ok(None)
    }

    fn get_pending_download_bytes(&self) -> Option<u64> {
        None
    }

    fn prepare(&self, _handle: &JobHandle) -> Result<()> {
        Ok(())
    }
}

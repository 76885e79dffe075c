//! A blocking interface to language models: score candidate answers, or generate text.
//!
//! [`LlmClient`] provides caching, the call budget, retries and the row consent check, so a
//! [`Backend`] implements only a single attempt.

mod backend;
mod cache_key;
mod capabilities;
mod client;
mod config;
mod embedded;
mod encoder;
mod error;
mod exchange;
mod http;
mod net;
mod prompt;
pub mod schema;
mod spec;
#[cfg(test)]
pub(crate) mod tests;

pub use backend::{Backend, BackendProfile, GenerateRequest, ScoreRequest};
pub use capabilities::Capabilities;
pub use client::{DEFAULT_REMOTE_CALL_LIMIT, LlmClient};
pub use config::{LlmSettings, TokenPrices, UserConfig};
pub use encoder::{
    DEFAULT_ENCODER, Embedding, EncoderSpec, MULTILINGUAL_ENCODER, TextEncoder, compute_similarity,
};
pub use error::{LlmError, Result};
pub use exchange::{Exchange, LlmReply, TokenUsage};
pub use prompt::{Prompt, RecordedPrompt, RowQuote};
pub use spec::ModelSpec;

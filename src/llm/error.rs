//! Model errors. Each message gives the cause and a remedy.

use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use crate::util::{job_handle::Cancelled, text::select_remedy};

pub type Result<T, E = LlmError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum LlmError {
    #[error("stopped")]
    Cancelled,
    #[error("the budget of {limit} model calls is spent; {remedy}", remedy = select_remedy("allow more with --max-calls", "choose the model again with M for a new budget"))]
    BudgetExhausted { limit: u64 },
    /// `sample` is the prompt text that would have been sent.
    #[error(
        "this would send rows of your data to {host}; {remedy}", remedy = select_remedy("allow it with --send-rows, or use --model local", "agree when asked, or choose the built-in model with M")
    )]
    RowsNotAllowed { host: String, sample: String },
    #[error("this server gives no token scores; {remedy}", remedy = select_remedy("use --beliefs ask, or another model", "choose another model with M"))]
    LogprobsUnsupported,
    /// A retryable error. It reaches callers only after the retries are exhausted.
    #[error("{cause}; try again later, or choose another model")]
    Transient {
        cause: String,
        retry_after: Option<Duration>,
    },
    /// The model replied, but the reply was refused, truncated or invalid.
    #[error("the model's reply could not be used: {0}; try again, or choose another model")]
    InvalidReply(String),
    /// The back end is unreachable or rejects every request, so other calls would also fail.
    #[error("{0}")]
    Unavailable(String),
    #[error(
        "the prompt is too long for this model ({0}); shorten the descriptions, or leave out some features"
    )]
    PromptTooLong(String),
    /// The provider's moderation rejected this prompt. It is not sent again.
    #[error(
        "the provider's moderation blocked the prompt ({0}); reword it, or choose another model"
    )]
    PromptBlocked(String),
    #[error("{0}")]
    InvalidSettings(String),
    #[error(
        "the prompt template {name} is invalid: {cause}; correct it, or remove it from the config directory"
    )]
    InvalidTemplate { name: String, cause: String },
    #[error("could not download {url}: {cause}")]
    Download { url: String, cause: String },
    #[error(
        "could not run the model: {0}; `local:` needs a Llama, Qwen2, Qwen3, SmolLM3 or Granite chat model, in safetensors or GGUF"
    )]
    InvalidModel(String),
    #[error(
        "could not run the encoder in {location}: {cause}; --encoder needs a BERT sentence encoder in safetensors, or none"
    )]
    InvalidEncoder { location: String, cause: String },
    #[error("could not {action} {}: {cause}; {}", path.display(), get_io_error_hint(cause))]
    Io {
        action: &'static str,
        path: PathBuf,
        cause: io::Error,
    },
}

fn get_io_error_hint(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            "free some disk space and try again"
        }
        _ => "check the path and its permissions",
    }
}

impl LlmError {
    /// Whether the error affects only this call, so that the job can continue.
    pub fn is_call_specific(&self) -> bool {
        matches!(
            self,
            LlmError::Transient { .. }
                | LlmError::InvalidReply(_)
                | LlmError::PromptTooLong(_)
                | LlmError::PromptBlocked(_)
        )
    }

    pub(super) fn map_io_error(
        action: &'static str,
        path: &Path,
    ) -> impl Fn(io::Error) -> LlmError + use<> {
        let path = path.to_owned();
        move |cause| LlmError::Io {
            action,
            path: path.clone(),
            cause,
        }
    }

    pub(super) fn from_model_cause(cause: impl ToString) -> LlmError {
        // candle may append a backtrace to its message.
        LlmError::InvalidModel(cause.to_string().lines().next().unwrap_or_default().into())
    }
}

impl From<Cancelled> for LlmError {
    fn from(_: Cancelled) -> LlmError {
        LlmError::Cancelled
    }
}

impl From<candle_core::Error> for LlmError {
    fn from(error: candle_core::Error) -> LlmError {
        LlmError::from_model_cause(error)
    }
}

//! The client that every caller uses. It adds the cache, the call budget, retries and the row
//! consent check to a back end.

mod budget;
mod cache;
mod calls;
mod consent;
#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use budget::CallBudget;
use cache::ReplyCache;

use super::{
    Backend, BackendProfile, Capabilities, Exchange, LlmSettings, ModelSpec, Result, TextEncoder,
    TokenPrices, TokenUsage,
    embedded::EmbeddedBackend,
    http::{HttpBackend, Provider, read_base_url},
};
use crate::util::{directories::get_cache_directory, job_handle::JobHandle};

/// The call budget for a remote model if `max_calls` is not set.
pub const DEFAULT_REMOTE_CALL_LIMIT: u64 = 500;

/// A language model client, shared between jobs through an `Arc`.
pub struct LlmClient {
    backend: Arc<dyn Backend>,
    profile: BackendProfile,
    encoder: Option<Arc<TextEncoder>>,
    cache: ReplyCache,
    budget: CallBudget,
    send_rows: AtomicBool,
    /// The host that a local server has been found to forward prompts to.
    relay_host: OnceLock<String>,
    prices: Option<TokenPrices>,
}

impl LlmClient {
    /// Creates the client for `settings.spec`, or `None` for `none`. Loads no weights and makes no
    /// request.
    pub fn from_settings(settings: &LlmSettings) -> Result<Option<LlmClient>> {
        let create_http_backend = |provider: Provider, name| {
            let api_key = provider
                .get_api_key_variable()
                .and_then(|variable| std::env::var(variable).ok());
            let mut settings = settings.clone();
            if settings.base_url.is_none() {
                settings.base_url = read_base_url(provider)?;
            }
            HttpBackend::new(provider, name, &settings, api_key).map(Arc::new)
        };
        let backend: Arc<dyn Backend> = match &settings.spec {
            ModelSpec::None => return Ok(None),
            ModelSpec::Local(source) => Arc::new(EmbeddedBackend::new(source.as_deref())?),
            ModelSpec::Ollama(name) => create_http_backend(Provider::Ollama, name)?,
            ModelSpec::OpenAi(name) => create_http_backend(Provider::OpenAi, name)?,
            ModelSpec::Anthropic(name) => create_http_backend(Provider::Anthropic, name)?,
        };
        Ok(Some(LlmClient {
            encoder: settings
                .encoder
                .create_encoder(settings.use_disk_cache)?
                .map(Arc::new),
            ..LlmClient::with_backend(backend, settings)
        }))
    }

    /// Creates a client for `backend`. `settings.spec`, `settings.base_url` and `settings.encoder`
    /// are ignored.
    pub fn with_backend(backend: Arc<dyn Backend>, settings: &LlmSettings) -> LlmClient {
        let profile = backend.get_profile();
        let default_limit = profile
            .remote_host
            .as_ref()
            .map(|_| DEFAULT_REMOTE_CALL_LIMIT);
        LlmClient {
            cache: ReplyCache::new(
                settings
                    .use_disk_cache
                    .then(|| get_cache_directory().join("replies")),
            ),
            budget: CallBudget::new(settings.max_calls.or(default_limit)),
            send_rows: AtomicBool::new(settings.send_rows),
            relay_host: OnceLock::new(),
            prices: settings.prices,
            backend,
            profile,
            encoder: None,
        }
    }

    pub fn with_encoder(self, encoder: TextEncoder) -> LlmClient {
        LlmClient {
            encoder: Some(Arc::new(encoder)),
            ..self
        }
    }

    /// The sentence encoder, which always runs on this machine.
    pub fn get_encoder(&self) -> Option<&Arc<TextEncoder>> {
        self.encoder.as_ref()
    }

    pub fn get_name(&self) -> &str {
        &self.profile.name
    }

    pub fn get_capabilities(&self) -> Capabilities {
        self.profile.capabilities
    }

    /// The number of calls to run concurrently.
    pub fn get_concurrency(&self) -> usize {
        self.profile.concurrency
    }

    /// The maximum total tokens of a prompt and its reply.
    pub fn get_context_tokens(&self) -> usize {
        self.profile.context_tokens
    }

    /// The other machine that prompts go to, as far as is known without a request.
    pub fn get_remote_host(&self) -> Option<&str> {
        let host = self.profile.remote_host.as_ref().or(self.relay_host.get());
        host.map(String::as_str)
    }

    /// The number of bytes that the first call would download. `Some(0)` if the size is unknown.
    pub fn get_pending_download_bytes(&self) -> Option<u64> {
        self.backend.get_pending_download_bytes()
    }

    /// Downloads, quantises and loads the model now instead of on the first uncached call.
    pub fn prepare(&self, handle: &JobHandle) -> Result<()> {
        self.backend.prepare(handle)
    }

    /// Seeds the in-memory cache from a session's `exchanges`, so that resuming repeats no call.
    pub fn seed_cache<'a>(&self, exchanges: impl IntoIterator<Item = &'a Exchange>) {
        for exchange in exchanges {
            self.cache.insert_in_memory(&exchange.key, &exchange.reply);
        }
    }

    /// Records the user's consent to send rows to [`LlmClient::get_remote_host`].
    pub fn allow_sending_rows(&self) {
        self.send_rows.store(true, Ordering::Relaxed);
    }

    /// Raises the call limit by its initial value.
    pub fn extend_budget(&self) {
        self.budget.raise_limit();
    }

    /// The cost of `usage`, if prices are configured for this model.
    pub fn compute_cost(&self, usage: TokenUsage) -> Option<f64> {
        let prices = self.prices?;
        let input_cost = usage.input_tokens as f64 * prices.input;
        Some((input_cost + usage.output_tokens as f64 * prices.output) / 1e6)
    }
}

impl std::fmt::Debug for LlmClient {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_tuple("LlmClient")
            .field(&self.profile.name)
            .finish()
    }
}

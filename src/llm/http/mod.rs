//! The HTTP back end, for local or remote servers with an OpenAI-compatible or Anthropic API.

mod anthropic;
mod backend;
mod endpoint;
mod environment;
mod native_api;
mod ollama_context;
mod openai;
mod prefill;
mod provider_error;
mod relay;
mod request;
mod server_state;
mod stream;
#[cfg(test)]
mod tests;

pub use endpoint::Provider;
pub use environment::read_base_url;
pub use request::HttpBackend;

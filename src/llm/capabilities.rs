//! The properties of a back end that change how a caller builds its requests.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capabilities {
    /// A score covers every token of an answer, and not only the first.
    pub scores_multi_token_answers: bool,
    /// Token scores are always available, and are more reliable than generated answers.
    pub prefers_token_scores: bool,
    /// A prompt prefix is computed once within a batch, and is kept for subsequent calls.
    pub caches_prompt_prefixes: bool,
    /// Processes tens of tokens a second, so prompts, replies and retries must be kept small.
    pub has_low_throughput: bool,
}

impl Capabilities {
    /// A model behind a chat completion API.
    pub const CHAT_API: Capabilities = Capabilities {
        scores_multi_token_answers: false,
        prefers_token_scores: false,
        caches_prompt_prefixes: false,
        has_low_throughput: false,
    };

    /// A small model whose forward pass runs on the CPU in this process.
    pub const CPU_INFERENCE: Capabilities = Capabilities {
        scores_multi_token_answers: true,
        prefers_token_scores: true,
        caches_prompt_prefixes: true,
        has_low_throughput: true,
    };
}

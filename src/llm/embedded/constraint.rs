//! Constrained decoding: restricts a reply to the JSON that a schema accepts.

use llguidance::{
    JsonCompileOptions, Matcher, ParserFactory,
    api::TopLevelGrammar,
    token_bytes_from_tokenizer_json,
    toktrie::{TokEnv, TokRxInfo, TokTrie, TokenizerEnv},
};
use serde_json::Value;

use crate::llm::{LlmError, Result};

/// A tokenizer, in the form that llguidance requires.
struct Vocabulary<E> {
    trie: TokTrie,
    encode_text: E,
}

impl<E: Fn(&str) -> Result<Vec<u32>> + Send> TokenizerEnv for Vocabulary<E> {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    /// The tokens must spell exactly `bytes`. The model's tokenizer does not do so if it prepends a
    /// space, normalises the text or finds a special token in it.
    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<u32> {
        str::from_utf8(bytes)
            .ok()
            .and_then(|text| (self.encode_text)(text).ok())
            .filter(|tokens| self.trie.decode_raw(tokens) == bytes)
            .unwrap_or_else(|| self.trie.greedy_tokenize(bytes))
    }
}

/// Compiles JSON schemas for one vocabulary.
pub struct SchemaCompiler(ParserFactory);

impl SchemaCompiler {
    pub fn new(
        tokenizer_json: &str,
        is_eos_token: impl Fn(u32) -> bool,
        encode_text: impl Fn(&str) -> Result<Vec<u32>> + Send + Sync + 'static,
    ) -> Result<SchemaCompiler> {
        let tokenizer = serde_json::from_str(tokenizer_json).map_err(LlmError::from_model_cause)?;
        let token_bytes =
            token_bytes_from_tokenizer_json(&tokenizer).map_err(LlmError::from_model_cause)?;
        let vocabulary_size = token_bytes.len() as u32;
        let eos_token = (0..vocabulary_size)
            .find(|&token| is_eos_token(token))
            .ok_or_else(|| LlmError::from_model_cause("its tokenizer has no EOS token"))?;
        let trie = TokTrie::from(&TokRxInfo::new(vocabulary_size, eos_token), &token_bytes);
        let vocabulary: TokEnv = std::sync::Arc::new(Vocabulary { trie, encode_text });
        let mut factory =
            ParserFactory::new_simple(&vocabulary).map_err(LlmError::from_model_cause)?;
        // The default logs to stderr, which would corrupt the TUI.
        factory.quiet();
        Ok(SchemaCompiler(factory))
    }

    /// `schema` must be a JSON object.
    pub fn compile_schema(&self, schema: &Value) -> Result<SchemaConstraint> {
        let mut schema = schema.clone();
        // With fixed whitespace, all the text between two values is forced.
        let options = JsonCompileOptions {
            item_separator: ", ".into(),
            key_separator: ": ".into(),
            whitespace_flexible: false,
            ..JsonCompileOptions::default()
        };
        options.apply_to(&mut schema);
        let parser = (self.0)
            .create_parser(TopLevelGrammar::from_json_schema(schema))
            .map_err(to_schema_error)?;
        Ok(SchemaConstraint(Matcher::new(Ok(parser))))
    }
}

fn to_schema_error(cause: anyhow::Error) -> LlmError {
    let cause = cause.to_string();
    let summary = cause.lines().next().unwrap_or_default();
    LlmError::InvalidReply(format!("its schema could not be enforced ({summary})"))
}

/// The parser state of one reply.
pub struct SchemaConstraint(Matcher);

impl SchemaConstraint {
    /// Consumes and returns the tokens that are the only valid continuation, if there are any.
    pub fn consume_forced_tokens(&mut self) -> Vec<u32> {
        match self.is_complete() {
            true => Vec::new(),
            false => self.0.consume_ff_tokens(),
        }
    }

    /// Sets the logit of each token that the schema does not allow next to negative infinity.
    pub fn mask_logits(&mut self, logits: &mut [f32]) -> Result<()> {
        let mask = self.0.compute_mask().map_err(to_schema_error)?;
        for (token, logit) in logits.iter_mut().enumerate() {
            // An embedding matrix may be padded beyond the tokenizer's vocabulary.
            if token >= mask.len() || !mask.get(token) {
                *logit = f32::NEG_INFINITY;
            }
        }
        Ok(())
    }

    pub fn consume_token(&mut self, token: u32) -> Result<()> {
        self.0.consume_token(token).map_err(to_schema_error)
    }

    /// Whether the JSON value has ended. After an error it has not, and the next mask reports it.
    pub fn is_complete(&self) -> bool {
        self.0.is_stopped() && !self.0.is_error()
    }
}

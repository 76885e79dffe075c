//! Scoring and generation with a loaded model, in chunks of tokens.

use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use rayon::ThreadPool;
use rayon::prelude::*;
use serde_json::Value;

use super::{
    chat_template::ChatTemplate,
    constraint::{SchemaCompiler, SchemaConstraint},
    gguf_file::GgufFile,
    llama::Llama,
    prefix_cache::PrefixCache,
    quantise::TOKENIZER_FILE,
    sampler::TokenSampler,
};
use crate::{
    llm::{GenerateRequest, LlmError, Result, ScoreRequest, TokenUsage},
    util::{job_handle::JobHandle, sync::lock_ignoring_poison},
};

/// Longer prompts are rejected, because they would take minutes and about 1 GB of KV cache.
pub const MAX_CONTEXT_TOKENS: usize = 8192;
/// Tokens computed between pause and cancellation checks, which takes under a second.
const CHUNK_TOKENS: usize = 128;
/// The KV cache limit. With the default model's weights, the process stays under 4 GB.
const MAX_KV_CACHE_BYTES: usize = 2 << 30;

pub struct InferenceEngine {
    chat_template: Arc<ChatTemplate>,
    tokenizer_json: String,
    /// Built for the first request that has a schema, so that scoring does not wait for it.
    schema_compiler: OnceLock<SchemaCompiler>,
    llama: Llama,
    trie: Mutex<PrefixCache>,
    /// A dedicated pool, so that inference does not block the global rayon pool.
    thread_pool: ThreadPool,
}

/// A tokenised probe: one prompt-plus-answer sequence per answer, and the length of their common
/// prefix.
struct EncodedProbe {
    sequences: Vec<Vec<u32>>,
    prefix_len: usize,
}

fn log_sum_exp(logits: &[f32]) -> f64 {
    let max_logit = logits.iter().copied().fold(f32::MIN, f32::max);
    f64::from(max_logit)
        + logits
            .iter()
            .map(|logit| f64::from((logit - max_logit).exp()))
            .sum::<f64>()
            .ln()
}

impl InferenceEngine {
    pub fn load(path: &Path) -> Result<InferenceEngine> {
        let weights = GgufFile::open(path)?;
        let thread_pool = rayon::ThreadPoolBuilder::new()
            .build()
            .map_err(LlmError::from_model_cause)?;
        let (chat_template, llama) =
            thread_pool.join(|| ChatTemplate::load(&weights), || Llama::load(&weights));
        Ok(InferenceEngine {
            chat_template: Arc::new(chat_template?),
            tokenizer_json: weights.get_metadata_string(TOKENIZER_FILE)?.into(),
            schema_compiler: OnceLock::new(),
            llama: llama?,
            trie: Mutex::default(),
            thread_pool,
        })
    }

    pub fn score(
        &self,
        probes: &[ScoreRequest],
        handle: &JobHandle,
        usage: &mut TokenUsage,
    ) -> Result<Vec<Vec<f64>>> {
        let probes: Vec<EncodedProbe> = self.thread_pool.install(|| {
            probes
                .par_iter()
                .map(|probe| self.encode_probe(probe))
                .collect::<Result<_>>()
        })?;
        let mut contexts: Vec<&[u32]> = Vec::new();
        for EncodedProbe {
            sequences,
            prefix_len,
        } in &probes
        {
            usage.input_tokens += *prefix_len as u64;
            contexts.extend(
                sequences
                    .iter()
                    .flat_map(|tokens| (*prefix_len..tokens.len()).map(|end| &tokens[..end])),
            );
        }
        contexts.sort_unstable();
        contexts.dedup();
        let states = self.compute_hidden_states(&contexts, handle)?;

        let score = |tokens: &[u32], prefix_len: usize| {
            let token_scores = (prefix_len..tokens.len()).map(|position| {
                let state =
                    &states[contexts.partition_point(|context| *context < &tokens[..position])];
                // The first token's normaliser is the same for every answer, so it is omitted.
                let normaliser = if position == prefix_len {
                    0.0
                } else {
                    log_sum_exp(&self.llama.compute_logits(state)?)
                };
                Ok(self.llama.compute_logit(state, tokens[position])? - normaliser)
            });
            token_scores.sum::<Result<f64>>()
        };
        probes
            .iter()
            .map(|probe| {
                probe
                    .sequences
                    .iter()
                    .map(|tokens| score(tokens, probe.prefix_len))
                    .collect()
            })
            .collect()
    }

    pub fn generate(
        &self,
        request: &GenerateRequest,
        handle: &JobHandle,
        usage: &mut TokenUsage,
        on_text: &mut dyn FnMut(&str),
    ) -> Result<String> {
        let mut tokens =
            self.tokenize_checked(&self.chat_template.render_prompt(&request.prompt)?)?;
        usage.input_tokens += tokens.len() as u64;
        // Some tokenizers drop a leading space, so the reply is decoded together with the preceding
        // token.
        let start = tokens.len() - 1;
        let anchor_text = self.chat_template.decode(&tokens[start..])?;
        let constraint = request
            .schema
            .as_ref()
            .map(|schema| self.compile_schema(schema));
        let mut sampler = TokenSampler::new(request.attempt, constraint.transpose()?);
        let max_length =
            (tokens.len() + request.max_tokens as usize).min(self.get_context_length());
        let mut reply = String::new();
        while tokens.len() < max_length {
            let mut next_tokens = sampler.select_next_tokens(|| {
                let state = self.compute_hidden_states(&[&tokens], handle)?.remove(0);
                self.llama.compute_logits(&state)
            })?;
            if next_tokens
                .first()
                .is_none_or(|&token| self.is_eos_token(token))
            {
                break;
            }
            next_tokens.truncate(max_length - tokens.len());
            usage.output_tokens += next_tokens.len() as u64;
            tokens.extend(next_tokens);
            let text = self.chat_template.decode(&tokens[start..])?;
            reply = text.strip_prefix(&anchor_text).unwrap_or(&text).into();
            let stopped = request.truncate_at_stop_sequence(&mut reply);
            on_text(&reply);
            if stopped {
                break;
            }
        }
        Ok(reply)
    }

    fn is_eos_token(&self, token: u32) -> bool {
        self.llama.config.is_eos_token(token) || self.chat_template.is_eos_token(token)
    }

    fn compile_schema(&self, schema: &Value) -> Result<SchemaConstraint> {
        if let Some(compiler) = self.schema_compiler.get() {
            return compiler.compile_schema(schema);
        }
        let chat_template = self.chat_template.clone();
        let compiler = SchemaCompiler::new(
            &self.tokenizer_json,
            |token| self.is_eos_token(token),
            move |text| chat_template.encode(text),
        )?;
        self.schema_compiler
            .get_or_init(|| compiler)
            .compile_schema(schema)
    }

    fn get_context_length(&self) -> usize {
        self.llama
            .config
            .max_position_embeddings
            .min(MAX_CONTEXT_TOKENS)
    }

    fn tokenize_checked(&self, text: &str) -> Result<Vec<u32>> {
        let tokens = self.chat_template.encode(text)?;
        match tokens.len() {
            0 => Err(LlmError::from_model_cause(
                "its chat template gives an empty prompt",
            )),
            count if count < self.get_context_length() => Ok(tokens),
            count => Err(LlmError::PromptTooLong(format!(
                "{count} tokens; the context length is {}",
                self.get_context_length()
            ))),
        }
    }

    /// Each answer is tokenised together with the prompt, because a token may span the boundary.
    fn encode_probe(&self, probe: &ScoreRequest) -> Result<EncodedProbe> {
        let prompt = self.chat_template.render_prompt(&probe.prompt)?;
        let encode_answer = |answer: &String| {
            self.tokenize_checked(&format!(
                "{prompt}{}",
                self.chat_template.escape_special_tokens(answer)
            ))
        };
        let sequences: Vec<Vec<u32>> = probe
            .answers
            .iter()
            .map(encode_answer)
            .collect::<Result<_>>()?;
        let common_prefix_len = |tokens: &Vec<u32>| {
            tokens[..tokens.len() - 1]
                .iter()
                .zip(&sequences[0])
                .take_while(|(a, b)| a == b)
                .count()
        };
        let prefix_len = sequences
            .iter()
            .map(common_prefix_len)
            .min()
            .unwrap_or(0)
            .max(1);
        Ok(EncodedProbe {
            sequences,
            prefix_len,
        })
    }

    /// The final hidden state of the last token of each of `contexts`.
    fn compute_hidden_states(
        &self,
        contexts: &[&[u32]],
        handle: &JobHandle,
    ) -> Result<Vec<Vec<f32>>> {
        let capacity = (MAX_KV_CACHE_BYTES / self.llama.get_kv_bytes_per_token())
            .max(self.get_context_length());
        let mut states = Vec::with_capacity(contexts.len());
        while states.len() < contexts.len() {
            // The lock is not held here, so a paused job does not block other jobs.
            handle.checkpoint()?;
            let mut guard = lock_ignoring_poison(&self.trie);
            // The trie is restored only on success, so that an error leaves no partially computed
            // node.
            let mut trie = std::mem::take(&mut *guard);
            let (mut nodes, mut output_indices) = (Vec::new(), Vec::new());
            for context in contexts[states.len()..].iter().take(CHUNK_TOKENS) {
                let Some(last_node) = trie.insert_sequence(context, &mut nodes, CHUNK_TOKENS)
                else {
                    break;
                };
                // Hidden states are not cached, so a cached token is recomputed if its state is
                // requested.
                output_indices.push(
                    nodes
                        .iter()
                        .rposition(|&id| id == last_node)
                        .unwrap_or_else(|| {
                            nodes.push(last_node);
                            nodes.len() - 1
                        }),
                );
            }
            states.extend(
                self.thread_pool
                    .install(|| self.llama.forward(&mut trie, &nodes, &output_indices))?,
            );
            trie.evict_to_capacity(capacity);
            *guard = trie;
        }
        Ok(states)
    }
}

//! Divides texts into passages, runs them in parallel batches, and pools each text's tokens.

use std::path::Path;

use rayon::{ThreadPool, prelude::*};
use tokenizers::{EncodeOptions, Tokenizer};

use super::{
    bert::{Bert, BertConfig},
    cache::Embedding,
    operations::normalise_length,
};
use crate::{
    llm::{
        LlmError, Result,
        embedded::{
            qkv_transform::add_values,
            quantise::{CONFIG_FILE, TOKENIZER_FILE, WEIGHTS_FILE, read_text_file},
        },
    },
    util::job_handle::JobHandle,
};

/// The maximum length of a passage with its delimiters. Sentence encoders are trained at this length.
const MAX_PASSAGE_TOKENS: usize = 128;
/// The minimum number of tokens in a batch, whose activations should fit the L2 cache.
const BATCH_TOKENS: usize = 96;

pub struct PassageEncoder {
    tokenizer: Tokenizer,
    /// The tokens that begin and end each passage, such as `[CLS]` and `[SEP]`.
    delimiters: [u32; 2],
    bert: Bert,
    /// A dedicated pool, so that inference does not block the global rayon pool.
    thread_pool: ThreadPool,
}

fn tokenize_text(tokenizer: &Tokenizer, text: &str, add_delimiters: bool) -> Result<Vec<u32>> {
    let options = EncodeOptions::default()
        .with_add_special_tokens(add_delimiters)
        .with_encode_special_tokens(true)
        .without_padding()
        .without_truncation();
    let encodings = tokenizer.encode(text, &options).wait();
    Ok(encodings.map_err(LlmError::from_model_cause)?[0]
        .ids()
        .to_vec())
}

impl PassageEncoder {
    pub fn load(directory: &Path) -> Result<PassageEncoder> {
        let config = BertConfig::parse(&read_text_file(directory, CONFIG_FILE)?)?;
        let tokenizer = tokenizers::from_str(&read_text_file(directory, TOKENIZER_FILE)?)
            .map_err(LlmError::from_model_cause)?;
        let delimiters = tokenize_text(&tokenizer, "", true)?.try_into().ok();
        let thread_pool = rayon::ThreadPoolBuilder::new()
            .build()
            .map_err(LlmError::from_model_cause)?;
        let weights_path = directory.join(WEIGHTS_FILE);
        Ok(PassageEncoder {
            delimiters: delimiters
                .filter(|_| config.max_position_embeddings > 2)
                .ok_or_else(|| {
                    LlmError::from_model_cause("it does not enclose a text in two special tokens")
                })?,
            tokenizer,
            bert: thread_pool.install(|| Bert::load(config, &weights_path))?,
            thread_pool,
        })
    }

    pub fn get_dimension(&self) -> usize {
        self.bert.config.hidden_size
    }

    pub fn is_single_token(&self, word: &str) -> bool {
        let is_known = |token: u32| {
            self.tokenizer
                .id_to_token(token)
                .is_some_and(|text| text.ends_with(word))
        };
        tokenize_text(&self.tokenizer, word, false)
            .is_ok_and(|tokens| matches!(tokens[..], [token] if is_known(token)))
    }

    /// The fewest passages of about equal length that hold all of `text`.
    fn split_passages(&self, text: &str) -> Result<Vec<Vec<u32>>> {
        let tokens = tokenize_text(&self.tokenizer, text, false)?;
        let max_length = MAX_PASSAGE_TOKENS.min(self.bert.config.max_position_embeddings) - 2;
        let passage_count = tokens.len().div_ceil(max_length).max(1);
        let [start, end] = self.delimiters;
        Ok(tokens
            .chunks(tokens.len().div_ceil(passage_count).max(1))
            .map(|tokens| [&[start], tokens, &[end]].concat())
            .collect())
    }

    /// The mean hidden state of all tokens of each text, scaled to unit length.
    pub fn embed_texts(&self, texts: &[&str], handle: &JobHandle) -> Result<Vec<Embedding>> {
        let passages_by_text: Vec<_> = texts
            .iter()
            .map(|text| self.split_passages(text))
            .collect::<Result<_>>()?;
        let mut batches: Vec<Vec<&[u32]>> = vec![];
        for passage in passages_by_text.iter().flatten() {
            let count_tokens =
                |batch: &[&[u32]]| batch.iter().map(|tokens| tokens.len()).sum::<usize>();
            match batches.last_mut() {
                Some(batch) if count_tokens(batch) < BATCH_TOKENS => batch.push(passage),
                _ => batches.push(vec![passage]),
            }
        }
        let run_batch = |batch: &Vec<&[u32]>| match handle.is_cancelled() {
            true => Err(LlmError::Cancelled),
            false => self.bert.sum_hidden_states(batch),
        };
        let sums: Vec<_> = self.thread_pool.install(|| {
            batches
                .par_iter()
                .with_max_len(1)
                .map(run_batch)
                .collect::<Result<_>>()
        })?;
        let mut sums = sums.iter().flatten();
        let pool_passages = |passages: &Vec<_>| {
            let mut embedding = vec![0.0; self.get_dimension()];
            sums.by_ref()
                .take(passages.len())
                .for_each(|sum| add_values(&mut embedding, sum));
            normalise_length(&mut embedding);
            embedding.into()
        };
        Ok(passages_by_text.iter().map(pool_passages).collect())
    }
}

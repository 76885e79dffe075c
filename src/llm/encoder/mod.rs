//! The sentence encoder: a BERT model on the CPU that maps a text to a unit vector.

mod bert;
mod cache;
mod linear;
mod operations;
mod passages;
mod spec;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Once};

pub use cache::Embedding;
pub use operations::compute_similarity;
pub use spec::{DEFAULT_ENCODER, EncoderSpec, MULTILINGUAL_ENCODER};

use super::{LlmError, Result, cache_key::compute_cache_key, embedded::model_source::ModelSource};
use crate::util::{
    directories::get_cache_directory,
    job_handle::{JobHandle, JobNotification, ProgressKind},
    sync::lock_ignoring_poison,
};
use bert::BertConfig;
use cache::EmbeddingCache;
use passages::PassageEncoder;

/// Part of the cache file's name. Change it whenever the numerics change an embedding.
const NUMERICS_VERSION: &str = "i16-1";
/// The approximate number of bytes of text between progress reports and cache writes.
const CHUNK_BYTES: usize = 32 << 10;
const LAST_LATIN_LETTER: char = '\u{24f}';

/// Shared between jobs through an `Arc`. Nothing is downloaded or loaded until a text is embedded.
pub struct TextEncoder {
    source: ModelSource,
    name: String,
    model: Mutex<Option<Arc<PassageEncoder>>>,
    cache: EmbeddingCache,
    script_warning: Once,
}

impl EncoderSpec {
    /// `None` for `none`.
    pub fn create_encoder(&self, use_disk_cache: bool) -> Result<Option<TextEncoder>> {
        match self {
            EncoderSpec::None => Ok(None),
            EncoderSpec::Source(source) => TextEncoder::new(Some(source), use_disk_cache).map(Some),
        }
    }
}

impl TextEncoder {
    /// `source` is a Hugging Face repository or a directory. `None` selects [`DEFAULT_ENCODER`].
    pub fn new(source: Option<&str>, use_disk_cache: bool) -> Result<TextEncoder> {
        let source = spec::parse_source(source.unwrap_or(DEFAULT_ENCODER))?;
        let file_name = compute_cache_key((source.get_identity(), NUMERICS_VERSION));
        let cache_path = get_cache_directory().join("embeddings").join(file_name);
        Ok(TextEncoder {
            name: source.get_name(),
            source,
            model: Mutex::default(),
            script_warning: Once::new(),
            cache: EmbeddingCache::new(use_disk_cache.then_some(cache_path)),
        })
    }

    /// The last segment of the repository or directory, which a `similar` test records.
    pub fn get_name(&self) -> &str {
        &self.name
    }

    /// The number of bytes that the first call would download. `Some(0)` if the size is unknown.
    pub fn get_pending_download_bytes(&self) -> Option<u64> {
        self.source.get_pending_checkpoint_bytes()
    }

    /// The embedding of each of `texts`, which does not depend on the other texts. It has unit
    /// length, or is all zeros for a text without tokens.
    pub fn embed_texts(
        &self,
        texts: &[impl AsRef<str>],
        handle: &JobHandle,
    ) -> Result<Vec<Embedding>> {
        let texts: Vec<&str> = texts.iter().map(AsRef::as_ref).collect();
        self.warn_of_other_scripts(&texts, handle);
        self.embed_through_cache(&texts, handle)
            .map_err(|error| match error {
                LlmError::InvalidModel(cause) => LlmError::InvalidEncoder {
                    location: self.source.get_checkpoint_directory().display().to_string(),
                    cause,
                },
                LlmError::Download { url, cause } => LlmError::Download {
                    url,
                    cause: cause.replace("--model none", "--encoder none"),
                },
                error => error,
            })
    }

    /// Notifies once if the default encoder, which reads English, gets mostly another script.
    fn warn_of_other_scripts(&self, texts: &[&str], handle: &JobHandle) {
        let is_other_script = |text: &&&str| {
            let letters = text.chars().filter(|c| c.is_alphabetic()).take(40);
            letters
                .map(|c| if c > LAST_LATIN_LETTER { 1 } else { -1 })
                .sum::<i32>()
                > 0
        };
        let text_count = texts.iter().filter(is_other_script).count();
        if text_count > 0 && DEFAULT_ENCODER.ends_with(&format!("/{}", self.name)) {
            self.script_warning.call_once(|| {
                handle.notify(JobNotification::Waiting(format!(
                    "{text_count} of {} texts are not in the Latin script, and the encoder {} reads only English; grow the tree with the encoder {MULTILINGUAL_ENCODER}",
                    texts.len(), self.name
                )))
            });
        }
    }

    fn embed_through_cache(&self, texts: &[&str], handle: &JobHandle) -> Result<Vec<Embedding>> {
        let model = self.get_or_load_model(handle)?;
        let mut embeddings = HashMap::new();
        let mut uncached_texts = vec![];
        for &text in texts {
            embeddings.entry(text).or_insert_with(|| {
                let cached = self.cache.get(text, model.get_dimension());
                uncached_texts.extend(cached.is_none().then_some(text));
                cached
            });
        }
        let mut remaining_texts = uncached_texts.as_slice();
        while !remaining_texts.is_empty() {
            handle.checkpoint()?;
            let mut byte_count = 0;
            let is_within_chunk = |text: &&&str| {
                byte_count += text.len();
                byte_count - text.len() < CHUNK_BYTES
            };
            let chunk_size = remaining_texts.iter().take_while(is_within_chunk).count();
            let chunk;
            (chunk, remaining_texts) = remaining_texts.split_at(chunk_size);
            let chunk_embeddings = model.embed_texts(chunk, handle)?;
            self.cache.insert(chunk, &chunk_embeddings);
            embeddings.extend(
                std::iter::zip(chunk, chunk_embeddings)
                    .map(|(text, embedding)| (*text, Some(embedding))),
            );
            if chunk_size < uncached_texts.len() {
                handle.report_progress(
                    ProgressKind::Embedding,
                    (uncached_texts.len() - remaining_texts.len()) as u64,
                    uncached_texts.len() as u64,
                );
            }
        }
        Ok(texts
            .iter()
            .filter_map(|text| embeddings[text].clone())
            .collect())
    }

    /// Those of `words` that are single tokens, and so common words of the encoder's languages.
    pub fn filter_vocabulary_words<'a>(
        &self,
        words: impl IntoIterator<Item = &'a str>,
        handle: &JobHandle,
    ) -> Result<Vec<&'a str>> {
        let model = self.get_or_load_model(handle)?;
        Ok(words
            .into_iter()
            .filter(|word| model.is_single_token(word))
            .collect())
    }

    fn get_or_load_model(&self, handle: &JobHandle) -> Result<Arc<PassageEncoder>> {
        // The download is outside the mutex, so that a job that waits for it stays cancellable.
        let directory = self
            .source
            .ensure_checkpoint(|config| BertConfig::parse(config).map(drop), handle)?;
        let mut model = lock_ignoring_poison(&self.model);
        if let Some(model) = &*model {
            return Ok(model.clone());
        }
        Ok(model
            .insert(Arc::new(PassageEncoder::load(&directory)?))
            .clone())
    }
}

impl std::fmt::Debug for TextEncoder {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_tuple("TextEncoder").field(&self.name).finish()
    }
}

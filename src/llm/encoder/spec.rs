//! The encoder specifier, in `--encoder` syntax.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::llm::{
    LlmError, Result,
    embedded::{manifest::PINNED_MODELS, model_source::ModelSource},
};

pub const DEFAULT_ENCODER: &str = PINNED_MODELS[2].repository;
/// Suggested for texts that are not in English.
pub const MULTILINGUAL_ENCODER: &str =
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum EncoderSpec {
    None,
    /// A Hugging Face repository or a directory.
    Source(String),
}

impl Default for EncoderSpec {
    fn default() -> EncoderSpec {
        EncoderSpec::Source(DEFAULT_ENCODER.into())
    }
}

impl From<String> for EncoderSpec {
    fn from(text: String) -> EncoderSpec {
        match text.trim() {
            "" => EncoderSpec::default(),
            text if text.eq_ignore_ascii_case("none") => EncoderSpec::None,
            source => EncoderSpec::Source(source.into()),
        }
    }
}

impl fmt::Display for EncoderSpec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            EncoderSpec::None => f.write_str("none"),
            EncoderSpec::Source(source) => f.write_str(source),
        }
    }
}

impl From<EncoderSpec> for String {
    fn from(spec: EncoderSpec) -> String {
        spec.to_string()
    }
}

pub fn parse_source(source: &str) -> Result<ModelSource> {
    match ModelSource::new(Some(source)) {
        Ok(ModelSource::File { .. } | ModelSource::RepositoryFile { .. })
        | Err(LlmError::InvalidSettings(_)) => Err(LlmError::InvalidSettings(format!(
            "the encoder `{source}` is neither a directory nor a repository; write the directory \
             that holds config.json, OWNER/NAME (such as {DEFAULT_ENCODER}) or none"
        ))),
        result => result,
    }
}

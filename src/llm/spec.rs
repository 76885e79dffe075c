//! The model specifier, in `--model` syntax.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::LlmError;

const PROVIDER_NAMES: [&str; 5] = ["none", "local", "ollama", "openai", "anthropic"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum ModelSpec {
    None,
    /// The embedded back end, with a repository, directory or GGUF file, or `None` for the default model.
    Local(Option<String>),
    Ollama(String),
    OpenAi(String),
    Anthropic(String),
}

impl Default for ModelSpec {
    fn default() -> ModelSpec {
        ModelSpec::Local(None)
    }
}

/// The closest of `candidates`, if its edit distance from `input` is 1 or 2.
fn find_closest_match<'a>(input: &str, candidates: &[&'a str]) -> Option<&'a str> {
    let distance = |candidate: &&str| strsim::damerau_levenshtein(input, candidate);
    candidates
        .iter()
        .copied()
        .min_by_key(distance)
        .filter(|candidate| (1..=2).contains(&distance(candidate)))
}

impl FromStr for ModelSpec {
    type Err = LlmError;

    fn from_str(text: &str) -> Result<ModelSpec, LlmError> {
        let (provider, name) = text.split_once(':').unwrap_or((text, ""));
        let provider = provider.trim().to_lowercase();
        let name = Some(name.trim().to_owned()).filter(|name| !name.is_empty());
        match (provider.as_str(), name) {
            ("none", None) => Ok(ModelSpec::None),
            ("local", source) => Ok(ModelSpec::Local(source)),
            ("ollama", Some(name)) => Ok(ModelSpec::Ollama(name)),
            ("openai", Some(name)) => Ok(ModelSpec::OpenAi(name)),
            ("anthropic", Some(name)) => Ok(ModelSpec::Anthropic(name)),
            _ => {
                let hint = find_closest_match(&provider, &PROVIDER_NAMES)
                    .map(|provider| format!(" (did you mean {provider}?)"));
                Err(LlmError::InvalidSettings(format!(
                    "`{text}` names no model{}; write local, local:REPO_OR_PATH, ollama:NAME, \
                     openai:NAME, anthropic:NAME or none",
                    hint.unwrap_or_default()
                )))
            }
        }
    }
}

impl fmt::Display for ModelSpec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            ModelSpec::None => f.write_str("none"),
            ModelSpec::Local(None) => f.write_str("local"),
            ModelSpec::Local(Some(source)) => write!(f, "local:{source}"),
            ModelSpec::Ollama(name) => write!(f, "ollama:{name}"),
            ModelSpec::OpenAi(name) => write!(f, "openai:{name}"),
            ModelSpec::Anthropic(name) => write!(f, "anthropic:{name}"),
        }
    }
}

impl TryFrom<String> for ModelSpec {
    type Error = LlmError;

    fn try_from(text: String) -> Result<ModelSpec, LlmError> {
        text.parse()
    }
}

impl From<ModelSpec> for String {
    fn from(spec: ModelSpec) -> String {
        spec.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spec_round_trips_through_string() {
        for text in [
            "none",
            "local",
            "local:C:\\models\\a",
            "ollama:qwen3:8b",
            "openai:a/b",
            "anthropic:c",
        ] {
            assert_eq!(text.parse::<ModelSpec>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn suggests_provider_for_typo_and_requires_model_name() {
        assert!(
            "olama:x"
                .parse::<ModelSpec>()
                .unwrap_err()
                .to_string()
                .contains("did you mean ollama?")
        );
        assert!("openai".parse::<ModelSpec>().is_err());
    }
}

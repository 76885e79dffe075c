//! The persistent user config (`config.toml`), and the model settings of one run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toml_edit::{DocumentMut, Item, TableLike};

use super::{EncoderSpec, LlmError, ModelSpec, Result};
use crate::{
    task::TaskFileError,
    tree::ElicitationMode,
    util::{atomic_file::write_private_file, directories::get_config_directory},
};

/// Prices per million tokens, in the user's currency.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TokenPrices {
    pub input: f64,
    pub output: f64,
}

/// The model and limits for one run.
#[derive(Clone, Debug, PartialEq)]
pub struct LlmSettings {
    pub spec: ModelSpec,
    /// Unused if `spec` is `none`.
    pub encoder: EncoderSpec,
    pub base_url: Option<String>,
    pub max_calls: Option<u64>,
    /// Overrides the default context length of an HTTP back end.
    pub context_tokens: Option<usize>,
    /// The read timeout of an HTTP back end.
    pub timeout_seconds: Option<u64>,
    /// Whether replies are read from and written to the cache on disk.
    pub use_disk_cache: bool,
    pub send_rows: bool,
    pub prices: Option<TokenPrices>,
}

impl Default for LlmSettings {
    fn default() -> LlmSettings {
        UserConfig::default().resolve_settings(None, None)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UserConfig {
    pub model: Option<ModelSpec>,
    pub base_url: Option<String>,
    pub encoder: Option<EncoderSpec>,
    pub beliefs: Option<ElicitationMode>,
    pub max_calls: Option<u64>,
    pub context_tokens: Option<usize>,
    pub timeout: Option<u64>,
    pub theme: Option<String>,
    /// The author name recorded on edits and approvals.
    pub name: Option<String>,
    /// Keyed by model spec, in `--model` syntax.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub prices: BTreeMap<String, TokenPrices>,
}

impl UserConfig {
    pub fn get_default_path() -> PathBuf {
        get_config_directory().join("config.toml")
    }

    /// Loads the user's config, or the defaults if the file does not exist.
    pub fn load() -> Result<UserConfig> {
        UserConfig::load_from(&UserConfig::get_default_path())
    }

    pub fn load_from(path: &Path) -> Result<UserConfig> {
        let text = read_config_text(path)?;
        toml::from_str(&text).map_err(|error| {
            let parse_error = TaskFileError::from_toml(&text, &error);
            LlmError::InvalidSettings(format!("in {}, {parse_error}", path.display()))
        })
    }

    pub fn save(&self) -> Result<()> {
        self.save_to(&UserConfig::get_default_path())
    }

    /// Rewrites only the values that differ from the file's, so its comments and layout are kept.
    pub fn save_to(&self, path: &Path) -> Result<()> {
        let serialize = |config: &UserConfig| {
            toml::to_string(config).map_err(|error| LlmError::InvalidSettings(error.to_string()))
        };
        let parse = |text: String| {
            text.parse::<DocumentMut>().map_err(|error| {
                LlmError::InvalidSettings(format!("in {}, {error}", path.display()))
            })
        };
        let previous = parse(serialize(&UserConfig::load_from(path)?)?)?;
        let updated = parse(serialize(self)?)?;
        let mut document = parse(read_config_text(path)?)?;
        let orphaned_comments = apply_changes(
            document.as_table_mut(),
            previous.as_table(),
            updated.as_table(),
        );
        let text = document.to_string() + &orphaned_comments;
        write_private_file(path, text.as_bytes(), false)
            .map_err(LlmError::map_io_error("write", path))
    }

    /// Settings for `spec` and `base_url`, each of which defaults to the config's value.
    ///
    /// The config's base URL applies only to the config's model. Otherwise selecting another
    /// provider would send that provider's API key to it.
    pub fn resolve_settings(
        &self,
        spec: Option<ModelSpec>,
        base_url: Option<String>,
    ) -> LlmSettings {
        let spec = spec.or_else(|| self.model.clone()).unwrap_or_default();
        let configured_url = self
            .base_url
            .clone()
            .filter(|_| self.model.as_ref() == Some(&spec));
        LlmSettings {
            base_url: base_url.or(configured_url),
            encoder: self.encoder.clone().unwrap_or_default(),
            max_calls: self.max_calls,
            context_tokens: self.context_tokens,
            timeout_seconds: self.timeout,
            use_disk_cache: true,
            send_rows: false,
            prices: self.prices.get(&spec.to_string()).copied(),
            spec,
        }
    }
}

/// Empty if the file does not exist.
fn read_config_text(path: &Path) -> Result<String> {
    match std::fs::read_to_string(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(String::new()),
        read => read.map_err(LlmError::map_io_error("read", path)),
    }
}

/// Applies the difference between `previous` and `updated` to `table`. Returns the comments of the
/// keys that it removed.
fn apply_changes(
    table: &mut dyn TableLike,
    previous: &dyn TableLike,
    updated: &dyn TableLike,
) -> String {
    let mut orphaned_comments = String::new();
    for (name, _) in previous
        .iter()
        .filter(|(name, _)| !updated.contains_key(name))
    {
        let leading = table.key(name).and_then(|key| key.leaf_decor().prefix());
        let value = table.get(name).and_then(Item::as_value);
        let trailing = value.and_then(|value| value.decor().suffix());
        for decor in [leading, trailing].into_iter().flatten() {
            let comment = decor.as_str().unwrap_or_default().trim();
            if !comment.is_empty() {
                orphaned_comments += &format!("{comment}\n");
            }
        }
        table.remove(name);
    }
    for (name, item) in updated.iter() {
        match (table.get_mut(name), previous.get(name), item) {
            (Some(Item::Value(value)), Some(Item::Value(old)), Item::Value(new)) => {
                if old.to_string() != new.to_string() {
                    let decor = value.decor().clone();
                    *value = new.clone();
                    *value.decor_mut() = decor;
                }
            }
            (Some(existing), Some(Item::Table(old)), Item::Table(new)) => {
                if let Some(existing) = existing.as_table_like_mut() {
                    orphaned_comments += &apply_changes(existing, old, new);
                }
            }
            _ => drop(table.insert(name, item.clone())),
        }
    }
    orphaned_comments
}

#[cfg(test)]
mod tests {
    use super::*;

    fn make_http_config() -> UserConfig {
        UserConfig {
            model: Some(ModelSpec::OpenAi("smol".into())),
            base_url: Some("http://127.0.0.1:8080/v1".into()),
            prices: [(
                "openai:smol".into(),
                TokenPrices {
                    input: 1.0,
                    output: 4.0,
                },
            )]
            .into(),
            ..UserConfig::default()
        }
    }

    #[test]
    fn base_url_applies_only_to_configured_model() {
        assert_eq!(
            make_http_config().resolve_settings(None, None).base_url,
            make_http_config().base_url
        );
        let other =
            make_http_config().resolve_settings(Some(ModelSpec::Anthropic("large".into())), None);
        assert_eq!((other.base_url, other.prices), (None, None));
    }

    #[test]
    fn saving_keeps_comments_and_layout() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("config.toml");
        let prices = "\n[prices] # per million\n'openai:smol' = { input = 1, output = 4 }\n";
        let original = format!(
            "# Colours\ntheme = 'dark'  # at night\ntimeout = 1_000\n# Laptop\nbase_url = 'http://127.0.0.1/v1' # slow\n{prices}"
        );
        std::fs::write(&path, original).unwrap();
        let config = UserConfig {
            theme: Some("light".into()),
            name: Some("Tester".into()),
            base_url: None,
            ..UserConfig::load_from(&path).unwrap()
        };
        config.save_to(&path).unwrap();
        let expected = format!(
            "# Colours\ntheme = \"light\"  # at night\ntimeout = 1_000\nname = \"Tester\"\n{prices}# Laptop\n# slow\n"
        );
        assert_eq!(std::fs::read_to_string(&path).unwrap(), expected);
        assert_eq!(UserConfig::load_from(&path).unwrap(), config);
    }

    #[test]
    fn config_round_trips_and_typo_reports_line() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("config.toml");
        assert_eq!(UserConfig::load_from(&path).unwrap(), UserConfig::default());
        make_http_config().save_to(&path).unwrap();
        assert_eq!(UserConfig::load_from(&path).unwrap(), make_http_config());

        std::fs::write(&path, "theme = \"light\"\nmodle = \"local\"\n").unwrap();
        let message = UserConfig::load_from(&path).unwrap_err().to_string();
        assert!(
            message.contains("line 2") && message.ends_with("did you mean \"model\"?"),
            "{message}"
        );
    }
}

//! Formats a prompt with the model's chat template, and tokenises it.

use minijinja::{Environment, value::Serde};
use serde_json::{Value, json};
use tokenizers::{DecodeOptions, EncodeOptions, Tokenizer};

use super::{
    gguf_file::GgufFile,
    quantise::{CHAT_TEMPLATE_FILE, TOKENIZER_CONFIG_FILE, TOKENIZER_FILE},
};
use crate::llm::{LlmError, Prompt, Result, prompt::templates};

/// Templates put today's date in the prompt. It is fixed, so that scores are reproducible, and is the
/// one that Llama 3's templates default to.
const TEMPLATE_DATE: jiff::civil::Date = jiff::civil::date(2024, 7, 26);

/// Replaces the `generation` block, a Transformers extension that marks text for training.
fn replace_generation_tags(source: &str) -> String {
    ["{%", "{%-"]
        .iter()
        .fold(source.into(), |source: String, opening| {
            source
                .replace(
                    &format!("{opening} generation "),
                    &format!("{opening} if true "),
                )
                .replace(
                    &format!("{opening} endgeneration "),
                    &format!("{opening} endif "),
                )
        })
}

pub struct ChatTemplate {
    tokenizer: Tokenizer,
    template: Environment<'static>,
    bos_token: String,
    eos_token: String,
    /// The strings that the tokenizer encodes as special tokens, such as turn delimiters.
    special_tokens: Vec<String>,
}

impl ChatTemplate {
    pub fn load(weights: &GgufFile) -> Result<ChatTemplate> {
        let tokenizer = tokenizers::from_str(weights.get_metadata_string(TOKENIZER_FILE)?)
            .map_err(LlmError::from_model_cause)?;
        let config: Value =
            serde_json::from_str(weights.get_metadata_string(TOKENIZER_CONFIG_FILE)?)
                .map_err(LlmError::from_model_cause)?;
        let token = |name: &str| {
            config[name]
                .as_str()
                .or(config[name]["content"].as_str())
                .unwrap_or("")
                .into()
        };
        let mut template = templates::create_environment();
        // Chat templates are written for Python, and call its string and dictionary methods.
        template.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        template.add_function("strftime_now", |format: &str| {
            jiff::fmt::strtime::format(format, TEMPLATE_DATE.at(0, 0, 0, 0)).unwrap_or_default()
        });
        template
            .add_template_owned(
                CHAT_TEMPLATE_FILE,
                replace_generation_tags(weights.get_metadata_string(CHAT_TEMPLATE_FILE)?),
            )
            .map_err(LlmError::from_model_cause)?;
        let added_tokens = tokenizer.get_added_vocabulary().get_added_tokens_decoder();
        let special_tokens = added_tokens
            .map(|(_, token)| token)
            .filter(|token| token.special)
            .map(|token| token.content)
            .collect();
        Ok(ChatTemplate {
            bos_token: token("bos_token"),
            eos_token: token("eos_token"),
            tokenizer,
            template,
            special_tokens,
        })
    }

    /// Renders the full model input: the chat turns, the generation prompt and the prefill.
    pub fn render_prompt(&self, prompt: &Prompt) -> Result<String> {
        let turns = [("system", &prompt.system), ("user", &prompt.user)];
        let messages: Vec<Value> = turns
            .iter()
            .filter(|(_, text)| !text.is_empty())
            .map(
                |(role, text)| json!({ "role": role, "content": self.escape_special_tokens(text) }),
            )
            .collect();
        let context = json!({
            "messages": messages, "add_generation_prompt": true, "bos_token": self.bos_token, "eos_token": self.eos_token,
            "enable_thinking": false,
        });
        let template = self.template.get_template(CHAT_TEMPLATE_FILE);
        let text = template.and_then(|template| template.render(Serde(context)));
        Ok(
            text.map_err(LlmError::from_model_cause)?
                + &self.escape_special_tokens(&prompt.prefill),
        )
    }

    /// Inserts a space into each special token in `text`, so that row data cannot end the turn.
    pub fn escape_special_tokens(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for special_token in &self.special_tokens {
            if text.contains(special_token) {
                let (first, rest) = special_token.split_at(special_token.ceil_char_boundary(1));
                text = text.replace(special_token, &format!("{first} {rest}"));
            }
        }
        text
    }

    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let options = EncodeOptions::no_specials()
            .without_padding()
            .without_truncation();
        let encodings = self.tokenizer.encode(text, &options).wait();
        Ok(encodings.map_err(LlmError::from_model_cause)?[0]
            .ids()
            .to_vec())
    }

    pub fn decode(&self, tokens: &[u32]) -> Result<String> {
        self.tokenizer
            .decode(tokens, &DecodeOptions::default())
            .map_err(LlmError::from_model_cause)
    }

    pub fn is_eos_token(&self, token: u32) -> bool {
        self.tokenizer.token_to_id(&self.eos_token) == Some(token)
    }
}

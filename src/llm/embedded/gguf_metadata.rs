//! Translates llama.cpp's GGUF metadata to the Hugging Face files that the rest of the back end reads.

use candle_core::quantized::gguf_file::{Content, Value as GgufValue};
use serde_json::{Value, json};

use super::quantise::{CHAT_TEMPLATE_FILE, CONFIG_FILE, TOKENIZER_CONFIG_FILE, TOKENIZER_FILE};
use crate::llm::{LlmError, Result};

/// Present in every file that llama.cpp reads, and absent from those that `quantise` writes.
pub const ARCHITECTURE_KEY: &str = "general.architecture";

/// Each key of `config.json`, with its GGUF key under the architecture's prefix.
const CONFIG_KEYS: [(&str, &str); 13] = [
    ("hidden_size", "embedding_length"),
    ("intermediate_size", "feed_forward_length"),
    ("num_hidden_layers", "block_count"),
    ("num_attention_heads", "attention.head_count"),
    ("num_key_value_heads", "attention.head_count_kv"),
    ("head_dim", "attention.key_length"),
    ("max_position_embeddings", "context_length"),
    ("rms_norm_eps", "attention.layer_norm_rms_epsilon"),
    ("rope_theta", "rope.freq_base"),
    ("attention_multiplier", "attention.scale"),
    ("embedding_multiplier", "embedding_scale"),
    ("residual_multiplier", "residual_scale"),
    ("logits_scaling", "logit_scale"),
];
/// Values of `tokenizer.ggml.token_type`.
const CONTROL_TOKEN_TYPE: i32 = 3;
const USER_DEFINED_TOKEN_TYPE: i32 = 4;

/// Returns the name and text of each file.
pub fn convert_metadata(content: &Content) -> Result<[(&'static str, String); 4]> {
    if read_scalar(content, "split.count").as_u64() > Some(1) {
        return Err(LlmError::from_model_cause(
            "it is one part of a split GGUF file, which llama-gguf-split --merge can join",
        ));
    }
    let tokens = read_strings(content, "tokenizer.ggml.tokens")?;
    let get_token = |role: &str| tokens.get(read_token_id(content, role)? as usize);
    let tokenizer_config = json!({ "bos_token": get_token("bos"), "eos_token": get_token("eos") });
    Ok([
        (CONFIG_FILE, build_config(content)?.to_string()),
        (
            TOKENIZER_FILE,
            build_tokenizer(content, &tokens)?.to_string(),
        ),
        (TOKENIZER_CONFIG_FILE, tokenizer_config.to_string()),
        (
            CHAT_TEMPLATE_FILE,
            read_string(content, "tokenizer.chat_template")?.into(),
        ),
    ])
}

fn get_required_value<'a>(content: &'a Content, key: &str) -> Result<&'a GgufValue> {
    let value = content.metadata.get(key);
    value.ok_or_else(|| LlmError::InvalidModel(format!("it has no {key}")))
}

pub fn read_string<'a>(content: &'a Content, key: &str) -> Result<&'a str> {
    Ok(get_required_value(content, key)?.to_string()?)
}

fn read_strings<'a>(content: &'a Content, key: &str) -> Result<Vec<&'a str>> {
    let items = get_required_value(content, key)?.to_vec()?.iter();
    items.map(|item| Ok(item.to_string()?.as_str())).collect()
}

/// `null` if `key` is absent or is an array.
fn read_scalar(content: &Content, key: &str) -> Value {
    match content.metadata.get(key) {
        Some(GgufValue::String(text)) => json!(text),
        Some(GgufValue::Bool(flag)) => json!(flag),
        Some(GgufValue::F32(number)) => json!(number),
        Some(GgufValue::I32(number)) => json!(number),
        value => json!(value.and_then(|value| value.to_u64().ok())),
    }
}

fn read_token_id(content: &Content, role: &str) -> Option<u64> {
    read_scalar(content, &format!("tokenizer.ggml.{role}_token_id")).as_u64()
}

fn build_config(content: &Content) -> Result<Value> {
    let architecture = read_string(content, ARCHITECTURE_KEY)?;
    let read_parameter = |key: &str| read_scalar(content, &format!("{architecture}.{key}"));
    let mut config = json!({
        "model_type": architecture,
        "tie_word_embeddings": !content.tensor_infos.contains_key("output.weight"),
        "eos_token_id": (["eos", "eot", "eom"].map(|role| read_token_id(content, role))),
        "rotary_dim": read_parameter("rope.dimension_count"),
        // llama.cpp's converter permutes the query and key rows of every architecture but these.
        "has_interleaved_rope_pairs": !matches!(architecture, "qwen2" | "qwen3"),
    });
    for (config_key, gguf_key) in CONFIG_KEYS {
        config[config_key] = read_parameter(gguf_key);
    }
    let scaling_type = read_parameter("rope.scaling.type");
    if scaling_type.is_string() && scaling_type != "none" {
        let factor = read_parameter("rope.scaling.factor")
            .as_f64()
            .unwrap_or(1.0);
        config["rope_scaling"] = json!({ "rope_type": scaling_type, "factor": factor });
    }
    // Granite files use this key to disable RoPE in every layer.
    if architecture == "granite" && read_parameter("rope.scaling.finetuned") == false {
        config["no_rope_layer_interval"] = json!(1);
    }
    Ok(config)
}

/// A GGUF file names its pre-tokenizer and does not define it.
fn build_pre_tokenizer(name: &str) -> Result<Value> {
    let split_words = |digit_pattern: &str| {
        let pattern = format!(
            r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|{digit_pattern}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
        );
        json!({ "type": "Split", "pattern": { "Regex": pattern }, "behavior": "Isolated", "invert": false })
    };
    let steps = match name {
        "smollm" | "refact" | "starcoder" => [
            json!({ "type": "Digits", "individual_digits": true }),
            build_byte_level_step(true),
        ],
        "llama-bpe" | "llama3" | "smaug-bpe" | "dbrx" => {
            [split_words(r"\p{N}{1,3}"), build_byte_level_step(false)]
        }
        "qwen2" | "deepseek-r1-qwen" => [split_words(r"\p{N}"), build_byte_level_step(false)],
        _ => {
            return Err(LlmError::InvalidModel(format!(
                "its tokenizer.ggml.pre, {name:?}, is not supported"
            )));
        }
    };
    Ok(json!({ "type": "Sequence", "pretokenizers": steps }))
}

fn build_byte_level_step(use_regex: bool) -> Value {
    json!({ "type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": use_regex })
}

fn build_tokenizer(content: &Content, tokens: &[&str]) -> Result<Value> {
    let model = read_string(content, "tokenizer.ggml.model")?;
    if model != "gpt2" {
        return Err(LlmError::InvalidModel(format!(
            "its tokenizer.ggml.model is {model:?}, and only byte-level BPE (\"gpt2\") is read from GGUF"
        )));
    }
    let pre_tokenizer_name = read_string(content, "tokenizer.ggml.pre")?;
    let token_types = get_required_value(content, "tokenizer.ggml.token_type")?.to_vec()?;
    let mut added_tokens = Vec::new();
    for (id, (token, token_type)) in tokens.iter().zip(token_types).enumerate() {
        let token_type = token_type.to_i32()?;
        if matches!(token_type, CONTROL_TOKEN_TYPE | USER_DEFINED_TOKEN_TYPE) {
            added_tokens.push(json!({
                "id": id, "content": token, "special": token_type == CONTROL_TOKEN_TYPE,
                "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
            }));
        }
    }
    Ok(json!({
        "version": "1.0",
        "added_tokens": added_tokens,
        "normalizer": pre_tokenizer_name.contains("qwen").then(|| json!({ "type": "NFC" })),
        "pre_tokenizer": build_pre_tokenizer(pre_tokenizer_name)?,
        "decoder": build_byte_level_step(true),
        "model": {
            "type": "BPE",
            "vocab": tokens.iter().copied().zip(0_u32..).collect::<Value>(),
            "merges": read_strings(content, "tokenizer.ggml.merges")?,
            "ignore_merges": matches!(pre_tokenizer_name, "llama-bpe" | "llama3" | "smaug-bpe"),
        },
    }))
}

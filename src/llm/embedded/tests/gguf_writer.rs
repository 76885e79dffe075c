//! Writes a random model as llama.cpp's converter would, independently of the reader's tables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use candle_core::quantized::gguf_file::{self, Value};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Device, Tensor};

use super::reference::RandomModel;
use crate::llm::embedded::model_config::ModelConfig;

const NAME_REPLACEMENTS: [(&str, &str); 10] = [
    ("model.layers", "blk"),
    ("model.embed_tokens", "token_embd"),
    ("model.norm", "output_norm"),
    ("lm_head", "output"),
    ("input_layernorm", "attn_norm"),
    ("post_attention_layernorm", "ffn_norm"),
    ("o_proj", "output"),
    ("self_attn.", "attn_"),
    ("mlp.", "ffn_"),
    ("_proj", ""),
];
/// Tokens after the 256 single bytes.
pub const MERGED_TOKENS: [&str; 4] = ["12", "Ġa", "<end>", "<think>"];

pub struct GgufWriter {
    pub metadata: BTreeMap<String, Value>,
    pub tensors: BTreeMap<String, Tensor>,
    pub matrix_dtype: GgmlDType,
}

pub fn create_string_value(text: &str) -> Value {
    Value::String(text.into())
}

/// Byte-level BPE spells a printable byte as itself, and numbers the others from U+0100.
fn list_byte_tokens() -> impl Iterator<Item = String> {
    let mut substitutes = '\u{100}'..;
    (0..=u8::MAX).map(move |byte| match byte {
        33..=126 | 161..=172 | 174.. => char::from(byte).into(),
        _ => substitutes.next().unwrap().into(),
    })
}

/// Interleaves the two halves of each head's rows.
fn permute_rows(tensor: &Tensor, head_dim: usize) -> candle_core::Result<Tensor> {
    let (row_count, column_count) = tensor.dims2()?;
    let halves = tensor.reshape((row_count / head_dim, 2, head_dim / 2, column_count))?;
    halves.transpose(1, 2)?.reshape((row_count, column_count))
}

impl GgufWriter {
    pub fn from_model(model: &RandomModel) -> GgufWriter {
        let config = &model.config;
        let architecture = config["model_type"].as_str().unwrap();
        let tokens = list_byte_tokens().chain(MERGED_TOKENS.map(String::from));
        let token_types = [1; 258].into_iter().chain([3, 4]);
        let mut metadata: BTreeMap<String, Value> = [
            ("general.architecture", create_string_value(architecture)),
            (
                "tokenizer.chat_template",
                create_string_value("{{ messages[0].content }}{{ eos_token }}"),
            ),
            ("tokenizer.ggml.model", create_string_value("gpt2")),
            ("tokenizer.ggml.pre", create_string_value("qwen2")),
            (
                "tokenizer.ggml.tokens",
                Value::Array(tokens.map(Value::String).collect()),
            ),
            (
                "tokenizer.ggml.token_type",
                Value::Array(token_types.map(Value::I32).collect()),
            ),
            (
                "tokenizer.ggml.merges",
                Value::Array(["1 2", "Ġ a"].map(create_string_value).into()),
            ),
            ("tokenizer.ggml.eos_token_id", Value::U32(258)),
        ]
        .map(|(key, value)| (key.to_owned(), value))
        .into();
        for (gguf_key, value) in [
            ("block_count", &config["num_hidden_layers"]),
            ("context_length", &config["max_position_embeddings"]),
            ("embedding_length", &config["hidden_size"]),
            ("feed_forward_length", &config["intermediate_size"]),
            ("attention.head_count", &config["num_attention_heads"]),
            ("attention.head_count_kv", &config["num_key_value_heads"]),
            ("attention.key_length", &config["head_dim"]),
            ("attention.layer_norm_rms_epsilon", &config["rms_norm_eps"]),
            ("attention.scale", &config["attention_multiplier"]),
            ("embedding_scale", &config["embedding_multiplier"]),
            ("residual_scale", &config["residual_multiplier"]),
            ("logit_scale", &config["logits_scaling"]),
            ("rope.freq_base", &config["rope_theta"]),
        ] {
            let value = (value.as_u64().map(|number| Value::U32(number as u32)))
                .or(value.as_f64().map(|number| Value::F32(number as f32)));
            metadata.extend(value.map(|value| (format!("{architecture}.{gguf_key}"), value)));
        }

        let parse_config =
            |config: &serde_json::Value| ModelConfig::parse(&config.to_string()).unwrap();
        let mut tensors = BTreeMap::new();
        for (name, tensor) in &model.tensors {
            let is_permuted = !architecture.starts_with("qwen")
                && (name.contains("q_proj") || name.contains("k_proj"));
            let tensor = match is_permuted {
                true => permute_rows(tensor, parse_config(config).get_head_dim()).unwrap(),
                false => tensor.clone(),
            };
            let name = NAME_REPLACEMENTS
                .iter()
                .fold(name.clone(), |name, (from, to)| name.replace(from, to));
            tensors.insert(name, tensor);
        }
        if config["rope_scaling"].is_object() {
            let mut unscaled_config = config.clone();
            unscaled_config["rope_scaling"].take();
            let [unscaled, scaled] = [&unscaled_config, config].map(|config| {
                Tensor::new(
                    parse_config(config).compute_rope_frequencies().unwrap(),
                    &Device::Cpu,
                )
                .unwrap()
            });
            tensors.insert("rope_freqs.weight".into(), (unscaled / scaled).unwrap());
        }
        GgufWriter {
            metadata,
            tensors,
            matrix_dtype: GgmlDType::F32,
        }
    }

    pub fn write_file(&self, directory: &Path) -> PathBuf {
        let quantise_tensor = |tensor: &Tensor| {
            let dtype = if tensor.rank() == 2 {
                self.matrix_dtype
            } else {
                GgmlDType::F32
            };
            QTensor::quantize(tensor, dtype).unwrap()
        };
        let quantised: Vec<QTensor> = self.tensors.values().map(quantise_tensor).collect();
        let tensors: Vec<_> = self
            .tensors
            .keys()
            .map(String::as_str)
            .zip(&quantised)
            .collect();
        let metadata: Vec<_> = self
            .metadata
            .iter()
            .map(|(key, value)| (key.as_str(), value))
            .collect();
        let path = directory.join("tiny.gguf");
        gguf_file::write(
            &mut std::fs::File::create(&path).unwrap(),
            &metadata,
            &tensors,
        )
        .unwrap();
        path
    }
}

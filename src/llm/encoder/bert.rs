//! BERT's forward pass over sequences that are concatenated without padding.

use std::path::Path;

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use rayon::prelude::*;
use serde::Deserialize;

use super::{
    linear::Linear,
    operations::{LayerNorm, apply_gelu, compute_self_attention},
};
use crate::llm::{LlmError, Result, embedded::qkv_transform::add_values};

#[derive(Deserialize)]
pub struct BertConfig {
    pub hidden_size: usize,
    pub max_position_embeddings: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    vocab_size: usize,
    type_vocab_size: usize,
    layer_norm_eps: f32,
}

impl BertConfig {
    pub fn parse(text: &str) -> Result<BertConfig> {
        let json: serde_json::Value =
            serde_json::from_str(text).map_err(LlmError::from_model_cause)?;
        let supported_values = [
            ("model_type", "bert"),
            ("hidden_act", "gelu"),
            ("position_embedding_type", "absolute"),
        ];
        for (key, expected) in supported_values {
            if let Some(value) = json.get(key).filter(|value| *value != expected) {
                return Err(LlmError::InvalidModel(format!("its {key} is {value}")));
            }
        }
        let config: BertConfig =
            serde_json::from_value(json).map_err(LlmError::from_model_cause)?;
        if config.hidden_size.min(config.intermediate_size) == 0
            || !config
                .hidden_size
                .is_multiple_of(config.num_attention_heads)
        {
            return Err(LlmError::from_model_cause(
                "its hidden_size, intermediate_size or num_attention_heads is invalid",
            ));
        }
        Ok(config)
    }
}

struct EncoderLayer {
    qkv: Linear,
    attention_output: Linear,
    attention_norm: LayerNorm,
    intermediate: Linear,
    output: Linear,
    output_norm: LayerNorm,
}

pub struct Bert {
    pub config: BertConfig,
    word_embeddings: Tensor,
    /// Includes the embedding of token type 0.
    position_embeddings: Vec<f32>,
    embedding_norm: LayerNorm,
    layers: Vec<EncoderLayer>,
}

impl Bert {
    pub fn load(config: BertConfig, weights_path: &Path) -> Result<Bert> {
        // SAFETY: the file is mapped read-only, and this program does not write it while it is
        // mapped.
        let mut weights = unsafe {
            VarBuilder::from_mmaped_safetensors(&[weights_path], DType::F32, &Device::Cpu)
        }?;
        if weights.contains_tensor("bert.embeddings.word_embeddings.weight") {
            weights = weights.pp("bert");
        }
        let (width, intermediate_size) = (config.hidden_size, config.intermediate_size);
        let load_norm = |weights: VarBuilder| -> Result<LayerNorm> {
            Ok(LayerNorm {
                gains: weights.get(width, "LayerNorm.weight")?.to_vec1()?,
                biases: weights.get(width, "LayerNorm.bias")?.to_vec1()?,
                epsilon: config.layer_norm_eps,
            })
        };
        let load_layer = |index: usize| -> Result<EncoderLayer> {
            let layer = weights.pp(format!("encoder.layer.{index}"));
            let load_linear = |names: &[&str], row_count: usize, column_count: usize| {
                let (mut matrices, mut biases) = (vec![], vec![]);
                for name in names {
                    matrices.push(layer.pp(name).get((row_count, column_count), "weight")?);
                    biases.push(layer.pp(name).get(row_count, "bias")?);
                }
                Linear::new(Tensor::cat(&matrices, 0)?, Tensor::cat(&biases, 0)?)
            };
            let qkv_names = [
                "attention.self.query",
                "attention.self.key",
                "attention.self.value",
            ];
            Ok(EncoderLayer {
                qkv: load_linear(&qkv_names, width, width)?,
                attention_output: load_linear(&["attention.output.dense"], width, width)?,
                attention_norm: load_norm(layer.pp("attention.output"))?,
                intermediate: load_linear(&["intermediate.dense"], intermediate_size, width)?,
                output: load_linear(&["output.dense"], width, intermediate_size)?,
                output_norm: load_norm(layer.pp("output"))?,
            })
        };
        let load_table = |name: &str, row_count: usize| {
            weights.get(
                (row_count, width),
                &format!("embeddings.{name}_embeddings.weight"),
            )
        };
        Ok(Bert {
            word_embeddings: load_table("word", config.vocab_size)?,
            position_embeddings: load_table("position", config.max_position_embeddings)?
                .broadcast_add(&load_table("token_type", config.type_vocab_size)?.get(0)?)?
                .flatten_all()?
                .to_vec1()?,
            embedding_norm: load_norm(weights.pp("embeddings"))?,
            layers: (0..config.num_hidden_layers)
                .into_par_iter()
                .map(load_layer)
                .collect::<Result<_>>()?,
            config,
        })
    }

    /// The sum of the final hidden states of each of `sequences`.
    pub fn sum_hidden_states(&self, sequences: &[&[u32]]) -> Result<Vec<Vec<f32>>> {
        let width = self.config.hidden_size;
        let head_dim = width / self.config.num_attention_heads;
        let token_counts: Vec<usize> = sequences.iter().map(|tokens| tokens.len()).collect();
        let ranges = token_counts.iter().scan(0, |end, token_count| {
            *end += token_count * width;
            Some(*end - token_count * width..*end)
        });
        let mut states: Vec<f32> = self
            .word_embeddings
            .index_select(&Tensor::new(sequences.concat(), &Device::Cpu)?, 0)?
            .flatten_all()?
            .to_vec1()?;
        for range in ranges.clone() {
            self.embedding_norm
                .add_and_normalise(&mut states[range], &self.position_embeddings);
        }
        let [mut qkv, mut hidden, mut deltas] = Default::default();
        let mut attended = vec![0.0; states.len()];
        for layer in &self.layers {
            layer.qkv.apply(&states, &token_counts, &mut qkv)?;
            for range in ranges.clone() {
                let qkv = &qkv[3 * range.start..3 * range.end];
                compute_self_attention(qkv, width, head_dim, &mut attended[range]);
            }
            layer
                .attention_output
                .apply(&attended, &token_counts, &mut deltas)?;
            layer.attention_norm.add_and_normalise(&mut states, &deltas);
            layer
                .intermediate
                .apply(&states, &token_counts, &mut hidden)?;
            apply_gelu(&mut hidden);
            layer.output.apply(&hidden, &token_counts, &mut deltas)?;
            layer.output_norm.add_and_normalise(&mut states, &deltas);
        }
        let sum_tokens = |range: std::ops::Range<usize>| {
            let mut sums = vec![0.0; width];
            states[range]
                .chunks(width)
                .for_each(|state| add_values(&mut sums, state));
            sums
        };
        Ok(ranges.map(sum_tokens).collect())
    }
}

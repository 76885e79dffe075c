//! The hyperparameters of a model, from its `config.json`.

use std::f32::consts::TAU;

use serde::Deserialize;
use serde_json::Value;

use crate::llm::{LlmError, Result};

/// Larger values come from a corrupt file, and would be allocated before any tensor is checked.
const MAX_LAYER_COUNT: usize = 1024;
const MAX_DIMENSION: usize = 1 << 20;
/// SmolLM3 omits RoPE from every fourth layer. A GGUF file does not state this.
const SMOLLM3_NO_ROPE_INTERVAL: usize = 4;

/// Each is Llama with the differences stated.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Architecture {
    Llama,
    /// Biases in the query, key and value projections.
    Qwen2,
    /// An RMS norm on each query and key head.
    Qwen3,
    /// No RoPE in some layers.
    SmolLm3,
    /// Multipliers on the embedding, attention logits, residual branches and output logits.
    Granite,
}

#[derive(Deserialize)]
pub struct ModelConfig {
    pub model_type: Architecture,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub max_position_embeddings: usize,
    pub rms_norm_eps: f32,
    #[serde(default)]
    pub tie_word_embeddings: bool,
    /// RoPE rotates adjacent channels, instead of one channel from each half of a head.
    #[serde(default)]
    pub has_interleaved_rope_pairs: bool,
    /// Replaces the division by the square root of the head dimension.
    pub attention_multiplier: Option<f32>,
    pub embedding_multiplier: Option<f32>,
    pub residual_multiplier: Option<f32>,
    /// The divisor of the output logits.
    pub logits_scaling: Option<f32>,
    /// Despite its name, 1 marks a layer with RoPE.
    no_rope_layers: Option<Vec<u8>>,
    no_rope_layer_interval: Option<usize>,
    rotary_dim: Option<usize>,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    rope_theta: Option<f32>,
    rope_scaling: Option<RopeConfig>,
    /// Replaces `rope_theta` and `rope_scaling` in newer configs.
    rope_parameters: Option<RopeConfig>,
    /// A token id or a list of token ids.
    #[serde(default)]
    eos_token_id: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RopeConfig {
    rope_type: Option<String>,
    r#type: Option<String>,
    rope_theta: Option<f32>,
    factor: f32,
    low_freq_factor: f32,
    high_freq_factor: f32,
    original_max_position_embeddings: f32,
}

impl RopeConfig {
    /// Llama 3 divides low frequencies by `factor`, keeps high frequencies, and interpolates
    /// between them.
    fn scale_frequency(&self, frequency: f32) -> Result<f32> {
        match self.rope_type.as_deref().or(self.r#type.as_deref()) {
            None | Some("default") => Ok(frequency),
            Some("linear") => Ok(frequency / self.factor),
            Some("llama3") => {
                let rotations = self.original_max_position_embeddings * frequency / TAU;
                let smooth_factor = (rotations - self.low_freq_factor)
                    / (self.high_freq_factor - self.low_freq_factor);
                let smooth_factor = smooth_factor.clamp(0.0, 1.0);
                Ok(frequency * (smooth_factor + (1.0 - smooth_factor) / self.factor))
            }
            Some(other) => Err(LlmError::InvalidModel(format!(
                "its rope scaling, {other}, is not supported"
            ))),
        }
    }
}

impl ModelConfig {
    pub fn parse(config: &str) -> Result<ModelConfig> {
        let parse_error =
            |error| LlmError::InvalidModel(format!("its configuration is invalid: {error}"));
        let config: Value = serde_json::from_str(config).map_err(parse_error)?;
        if Architecture::deserialize(&config["model_type"]).is_err() {
            return Err(LlmError::InvalidModel(format!(
                "its architecture is {}",
                config["model_type"]
            )));
        }
        if config["attention_bias"] == true || config["mlp_bias"] == true {
            return Err(LlmError::from_model_cause("its layers have biases"));
        }
        if config["use_sliding_window"] == true {
            return Err(LlmError::from_model_cause(
                "it uses sliding-window attention",
            ));
        }
        // Such weights come with scales, which the conversion does not read.
        if !config["quantization_config"].is_null() {
            return Err(LlmError::from_model_cause(
                "its weights are already quantised",
            ));
        }
        let model_config: ModelConfig = serde_json::from_value(config).map_err(parse_error)?;
        let sizes = [
            model_config.hidden_size,
            model_config.intermediate_size,
            model_config.num_hidden_layers,
            model_config.num_attention_heads,
            model_config.get_kv_head_count(),
        ];
        if !sizes.iter().all(|size| (1..=MAX_DIMENSION).contains(size))
            || model_config.num_hidden_layers > MAX_LAYER_COUNT
            || !(1..=MAX_DIMENSION).contains(&model_config.get_head_dim())
            || model_config
                .rotary_dim
                .is_some_and(|dim| dim != model_config.get_head_dim())
            || !model_config
                .num_attention_heads
                .is_multiple_of(model_config.get_kv_head_count())
            || !model_config.get_head_dim().is_multiple_of(2)
        {
            return Err(LlmError::from_model_cause(
                "the dimensions in its configuration are inconsistent",
            ));
        }
        model_config.compute_rope_frequencies()?;
        Ok(model_config)
    }

    pub fn get_kv_head_count(&self) -> usize {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    pub fn get_head_dim(&self) -> usize {
        self.head_dim
            .unwrap_or(self.hidden_size / self.num_attention_heads)
    }

    /// The number of channels in one token's queries, keys and values.
    pub fn get_qkv_size(&self) -> usize {
        (self.num_attention_heads + 2 * self.get_kv_head_count()) * self.get_head_dim()
    }

    pub fn layer_has_rope(&self, layer: usize) -> bool {
        if let Some(flag) = self
            .no_rope_layers
            .as_ref()
            .and_then(|flags| flags.get(layer))
        {
            return *flag != 0;
        }
        let default_interval =
            (self.model_type == Architecture::SmolLm3).then_some(SMOLLM3_NO_ROPE_INTERVAL);
        (self.no_rope_layer_interval.or(default_interval))
            .is_none_or(|interval| !(layer + 1).is_multiple_of(interval))
    }

    /// A key bias or norm gain can make one channel so large that 8 bits lose the others.
    pub fn needs_precise_keys(&self) -> bool {
        matches!(self.model_type, Architecture::Qwen2 | Architecture::Qwen3)
    }

    /// The RoPE rotation angle per position, for each pair of channels in a head.
    pub fn compute_rope_frequencies(&self) -> Result<Vec<f32>> {
        let rope = self.rope_parameters.as_ref().or(self.rope_scaling.as_ref());
        let theta = rope
            .and_then(|rope| rope.rope_theta)
            .or(self.rope_theta)
            .unwrap_or(10_000.0);
        let pair_count = self.get_head_dim() / 2;
        (0..pair_count)
            .map(|pair| theta.powf(-(pair as f32) / pair_count as f32))
            .map(|frequency| rope.map_or(Ok(frequency), |rope| rope.scale_frequency(frequency)))
            .collect()
    }

    pub fn is_eos_token(&self, token: u32) -> bool {
        let eos_ids = &self.eos_token_id;
        *eos_ids == token
            || eos_ids
                .as_array()
                .is_some_and(|eos_ids| eos_ids.iter().any(|eos_id| *eos_id == token))
    }
}

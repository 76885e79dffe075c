//! The steps between a layer's QKV projection and its attention, where the architectures differ.

use super::{
    attention::KvCacheEntry,
    gguf_file::GgufFile,
    model_config::{Architecture, ModelConfig},
};
use crate::llm::Result;

pub struct QkvTransform {
    bias: Option<Vec<f32>>,
    /// The RMS norm gains of a query head and of a key head.
    head_norms: Option<[Vec<f32>; 2]>,
    has_rope: bool,
}

pub fn normalise_rms(values: &mut [f32], gains: &[f32], epsilon: f32) {
    let mean_square = values.iter().map(|x| x * x).sum::<f32>() / gains.len() as f32;
    let scale = (mean_square + epsilon).sqrt().recip();
    values
        .iter_mut()
        .zip(gains)
        .for_each(|(x, gain)| *x *= scale * gain);
}

pub fn scale_values(values: &mut [f32], multiplier: Option<f32>) {
    if let Some(multiplier) = multiplier {
        values.iter_mut().for_each(|value| *value *= multiplier);
    }
}

pub fn add_values(values: &mut [f32], deltas: &[f32]) {
    values
        .iter_mut()
        .zip(deltas)
        .for_each(|(value, delta)| *value += delta);
}

/// `rotations` holds the sine and cosine for each pair of channels.
fn apply_rope(head: &mut [f32], rotations: &[(f32, f32)], is_interleaved: bool) {
    let (stride, distance) = if is_interleaved {
        (2, 1)
    } else {
        (1, head.len() / 2)
    };
    for (pair, (sin, cos)) in rotations.iter().enumerate() {
        let (first, second) = (pair * stride, pair * stride + distance);
        let (x, y) = (head[first], head[second]);
        (head[first], head[second]) = (x * cos - y * sin, x * sin + y * cos);
    }
}

impl QkvTransform {
    pub fn load(weights: &GgufFile, config: &ModelConfig, layer: usize) -> Result<QkvTransform> {
        let load_vector = |name, length| weights.load_vector(&format!("{layer}.{name}"), length);
        let head_dim = config.get_head_dim();
        Ok(QkvTransform {
            bias: match config.model_type {
                Architecture::Qwen2 => Some(load_vector("qkv_bias", config.get_qkv_size())?),
                _ => None,
            },
            head_norms: match config.model_type {
                Architecture::Qwen3 => Some([
                    load_vector("query_norm", head_dim)?,
                    load_vector("key_norm", head_dim)?,
                ]),
                _ => None,
            },
            has_rope: config.layer_has_rope(layer),
        })
    }

    /// Transforms one token's `qkv` in place, and returns its quantised keys and values.
    pub fn transform_token(
        &self,
        config: &ModelConfig,
        qkv: &mut [f32],
        rotations: &[(f32, f32)],
    ) -> KvCacheEntry {
        let (head_count, head_dim) = (config.num_attention_heads, config.get_head_dim());
        if let Some(bias) = &self.bias {
            add_values(qkv, bias);
        }
        let query_and_key_heads = qkv
            .chunks_mut(head_dim)
            .take(head_count + config.get_kv_head_count());
        for (index, head) in query_and_key_heads.enumerate() {
            if let Some([query_gains, key_gains]) = &self.head_norms {
                let gains = if index < head_count {
                    query_gains
                } else {
                    key_gains
                };
                normalise_rms(head, gains, config.rms_norm_eps);
            }
            if self.has_rope {
                apply_rope(head, rotations, config.has_interleaved_rope_pairs);
            }
        }
        let (queries, keys_and_values) = qkv.split_at_mut(head_count * head_dim);
        // Cancels the division by the square root in `compute_attention`.
        scale_values(
            queries,
            config
                .attention_multiplier
                .map(|multiplier| multiplier * (head_dim as f32).sqrt()),
        );
        if config.needs_precise_keys() {
            KvCacheEntry::with_precise_keys(keys_and_values, head_dim)
        } else {
            KvCacheEntry::new(keys_and_values, head_dim)
        }
    }
}

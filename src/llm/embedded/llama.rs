//! The forward pass of Llama and its variants, batched over arbitrary trie nodes.

use std::sync::Arc;

use candle_core::quantized::{QMatMul, QTensor};
use candle_core::{Device, Tensor};
use rayon::prelude::*;

use super::{
    attention::{KvCacheEntry, approximate_exp, compute_attention, run_with_simd},
    gguf_file::GgufFile,
    matrix::QuantisedMatrix,
    model_config::ModelConfig,
    prefix_cache::{PrefixCache, TrieNodeId},
    qkv_transform::{QkvTransform, add_values, normalise_rms, scale_values},
    quantise::CONFIG_FILE,
    tensor_names::ROPE_DIVISORS_TENSOR,
};
use crate::llm::{LlmError, Result};

struct DecoderLayer {
    attention_norm: Vec<f32>,
    qkv: QuantisedMatrix,
    qkv_transform: QkvTransform,
    output: QuantisedMatrix,
    mlp_norm: Vec<f32>,
    gate_up: QuantisedMatrix,
    down: QuantisedMatrix,
}

pub struct Llama {
    pub config: ModelConfig,
    rope_frequencies: Vec<f32>,
    embedding: Arc<QTensor>,
    layers: Vec<DecoderLayer>,
    norm: Vec<f32>,
    lm_head_weights: Arc<QTensor>,
    lm_head: QuantisedMatrix,
}

fn lookup_embeddings(table: &QTensor, tokens: &[u32]) -> Result<Vec<f32>> {
    Ok(table
        .embedding(&Tensor::new(tokens, &Device::Cpu)?)?
        .flatten_all()?
        .to_vec1()?)
}

/// Gathers the rows of `table` at `indices`. Each row has `width` elements.
fn gather_rows(table: &[f32], width: usize, indices: &[usize]) -> Vec<f32> {
    indices
        .iter()
        .flat_map(|index| &table[index * width..][..width])
        .copied()
        .collect()
}

impl Llama {
    pub fn load(weights: &GgufFile) -> Result<Llama> {
        let config = ModelConfig::parse(weights.get_metadata_string(CONFIG_FILE)?)?;
        let ModelConfig {
            hidden_size,
            intermediate_size,
            num_attention_heads: head_count,
            ..
        } = config;
        let layer = |layer| {
            let matrix = |name, rows, columns| {
                weights.load_matrix(&format!("{layer}.{name}"), rows, columns)
            };
            Ok(DecoderLayer {
                attention_norm: weights
                    .load_vector(&format!("{layer}.attention_norm"), hidden_size)?,
                qkv: matrix("qkv", config.get_qkv_size(), hidden_size)?,
                qkv_transform: QkvTransform::load(weights, &config, layer)?,
                output: matrix("output", hidden_size, head_count * config.get_head_dim())?,
                mlp_norm: weights.load_vector(&format!("{layer}.mlp_norm"), hidden_size)?,
                gate_up: matrix("gate_up", 2 * intermediate_size, hidden_size)?,
                down: matrix("down", hidden_size, intermediate_size)?,
            })
        };
        let embedding = Arc::new(weights.load_tensor("embedding")?);
        let lm_head_weights = if config.tie_word_embeddings {
            embedding.clone()
        } else {
            Arc::new(weights.load_tensor("head")?)
        };
        if embedding.shape().dims2()?.1 != hidden_size
            || embedding.shape() != lm_head_weights.shape()
        {
            return Err(LlmError::from_model_cause(
                "its embedding does not match the model's dimensions",
            ));
        }
        let mut rope_frequencies = config.compute_rope_frequencies()?;
        if weights.has_tensor(ROPE_DIVISORS_TENSOR) {
            let divisors = weights.load_vector(ROPE_DIVISORS_TENSOR, rope_frequencies.len())?;
            for (frequency, divisor) in rope_frequencies.iter_mut().zip(divisors) {
                *frequency /= divisor;
            }
        }
        Ok(Llama {
            rope_frequencies,
            layers: (0..config.num_hidden_layers)
                .map(layer)
                .collect::<Result<_>>()?,
            norm: weights.load_vector("norm", hidden_size)?,
            lm_head: QuantisedMatrix::Candle {
                weights: QMatMul::from_arc(lm_head_weights.clone())?,
                columns: hidden_size,
            },
            lm_head_weights,
            embedding,
            config,
        })
    }

    /// Runs the forward pass on `nodes`, and returns the final hidden states of those at
    /// `output_indices`. Every ancestor must be in `nodes` or already computed.
    pub fn forward(
        &self,
        trie: &mut PrefixCache,
        nodes: &[TrieNodeId],
        output_indices: &[usize],
    ) -> Result<Vec<Vec<f32>>> {
        let tokens: Vec<u32> = nodes.iter().map(|&id| trie.nodes[id].token).collect();
        let rotations: Vec<_> = nodes
            .iter()
            .map(|&id| self.compute_rope_rotations(trie.nodes[id].position))
            .collect();
        let mut states = lookup_embeddings(&self.embedding, &tokens)?;
        scale_values(&mut states, self.config.embedding_multiplier);
        let mut nodes = nodes.to_vec();
        // Reused across layers, because allocating them per layer costs about 10% of the run time.
        let [mut inputs, mut qkv, mut deltas, mut gate_up, mut gated] = Default::default();
        for (layer_index, layer) in self.layers.iter().enumerate() {
            self.apply_rms_norm(&states, &layer.attention_norm, &mut inputs);
            layer.qkv.multiply(&inputs, &mut qkv)?;
            for (&id, kv_entry) in nodes
                .iter()
                .zip(self.transform_qkv(layer, &mut qkv, &rotations))
            {
                let kv_entries = &mut trie.nodes[id].kv_entries;
                kv_entries.resize_with(self.layers.len(), KvCacheEntry::default);
                kv_entries[layer_index] = kv_entry;
            }
            // Later tokens need only the last layer's keys and values, so its remaining steps run
            // only for `output_indices`.
            if layer_index + 1 == self.layers.len() {
                if output_indices.is_empty() {
                    return Ok(Vec::new());
                }
                qkv = gather_rows(&qkv, qkv.len() / nodes.len(), output_indices);
                states = gather_rows(&states, self.config.hidden_size, output_indices);
                nodes = output_indices.iter().map(|&index| nodes[index]).collect();
            }
            self.apply_attention(trie, &nodes, layer_index, &qkv, &mut inputs);
            layer.output.multiply(&inputs, &mut deltas)?;
            self.add_residual(&mut states, &mut deltas);
            self.apply_rms_norm(&states, &layer.mlp_norm, &mut inputs);
            layer.gate_up.multiply(&inputs, &mut gate_up)?;
            self.apply_swiglu(&gate_up, &mut gated);
            layer.down.multiply(&gated, &mut deltas)?;
            self.add_residual(&mut states, &mut deltas);
        }
        self.apply_rms_norm(&states, &self.norm, &mut inputs);
        // The head is linear, so scaling its input scales every logit.
        scale_values(&mut inputs, self.config.logits_scaling.map(f32::recip));
        Ok(inputs
            .chunks(self.config.hidden_size)
            .map(Vec::from)
            .collect())
    }

    /// The logit of one `token`, without the projection onto the full vocabulary.
    pub fn compute_logit(&self, state: &[f32], token: u32) -> Result<f64> {
        let row = lookup_embeddings(&self.lm_head_weights, &[token])?;
        Ok(row
            .iter()
            .zip(state)
            .map(|(&weight, &x)| f64::from(weight * x))
            .sum())
    }

    pub fn compute_logits(&self, state: &[f32]) -> Result<Vec<f32>> {
        let mut logits = Vec::new();
        self.lm_head.multiply(state, &mut logits)?;
        Ok(logits)
    }

    /// The KV cache size of one token, in bytes.
    pub fn get_kv_bytes_per_token(&self) -> usize {
        let entries_per_head = if self.config.needs_precise_keys() {
            3
        } else {
            2
        };
        self.config.num_hidden_layers
            * entries_per_head
            * self.config.get_kv_head_count()
            * (self.config.get_head_dim() + size_of::<f32>())
    }

    fn compute_rope_rotations(&self, position: usize) -> Vec<(f32, f32)> {
        self.rope_frequencies
            .iter()
            .map(|frequency| (position as f32 * frequency).sin_cos())
            .collect()
    }

    fn apply_rms_norm(&self, states: &[f32], gains: &[f32], outputs: &mut Vec<f32>) {
        states.clone_into(outputs);
        outputs
            .par_chunks_mut(gains.len())
            .for_each(|state| normalise_rms(state, gains, self.config.rms_norm_eps));
    }

    fn add_residual(&self, states: &mut [f32], deltas: &mut [f32]) {
        scale_values(deltas, self.config.residual_multiplier);
        add_values(states, deltas);
    }

    /// Transforms each token's projections in place, and returns its quantised keys and values.
    fn transform_qkv(
        &self,
        layer: &DecoderLayer,
        qkv: &mut [f32],
        rotations: &[Vec<(f32, f32)>],
    ) -> Vec<KvCacheEntry> {
        qkv.par_chunks_mut(qkv.len() / rotations.len())
            .zip(rotations)
            .map(|(qkv, rotations)| {
                layer
                    .qkv_transform
                    .transform_token(&self.config, qkv, rotations)
            })
            .collect()
    }

    fn apply_attention(
        &self,
        trie: &PrefixCache,
        nodes: &[TrieNodeId],
        layer_index: usize,
        qkv: &[f32],
        outputs: &mut Vec<f32>,
    ) {
        let head_dim = self.config.get_head_dim();
        let width = self.config.num_attention_heads * head_dim;
        outputs.clear();
        outputs.resize(nodes.len() * width, 0.0);
        let tokens = outputs
            .par_chunks_mut(width)
            .zip(qkv.par_chunks(qkv.len() / nodes.len()))
            .zip(nodes);
        tokens.for_each(|((output, qkv), &id)| {
            let path: Vec<&KvCacheEntry> = trie
                .iter_path(id)
                .map(|node| &node.kv_entries[layer_index])
                .collect();
            compute_attention(&qkv[..width], &path, head_dim, output);
        });
    }

    fn apply_swiglu(&self, gate_up: &[f32], outputs: &mut Vec<f32>) {
        let intermediate_size = self.config.intermediate_size;
        outputs.resize(gate_up.len() / 2, 0.0);
        outputs
            .par_chunks_mut(intermediate_size)
            .zip(gate_up.par_chunks(2 * intermediate_size))
            .for_each(|(output, gate_up_row)| {
                let (gates, ups) = gate_up_row.split_at(intermediate_size);
                run_with_simd(
                    #[inline(always)]
                    || {
                        for ((output, gate), up) in output.iter_mut().zip(gates).zip(ups) {
                            *output = gate / (1.0 + approximate_exp(-gate)) * up;
                        }
                    },
                );
            });
    }
}

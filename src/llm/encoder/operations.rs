//! The element-wise and per-token operations of the forward pass, in forms that vectorise.

use crate::llm::embedded::attention::{approximate_exp, run_with_simd};

/// The number of floats that are accumulated together: four AVX2 registers.
const LANE_COUNT: usize = 32;

/// The dot product, which for two embeddings is their cosine similarity.
#[inline(always)]
pub fn compute_similarity(a: &[f32], b: &[f32]) -> f32 {
    let ((a_chunks, a_remainder), (b_chunks, b_remainder)) =
        (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut sums = [0.0; 16];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        for lane in 0..16 {
            sums[lane] += a[lane] * b[lane];
        }
    }
    let remainder: f32 = a_remainder
        .iter()
        .zip(b_remainder)
        .map(|(a, b)| a * b)
        .sum();
    sums.iter().sum::<f32>() + remainder
}

/// Scales `values` to unit length, unless they are all zero.
pub fn normalise_length(values: &mut [f32]) {
    let length = compute_similarity(values, values).sqrt();
    if length > 0.0 {
        values.iter_mut().for_each(|value| *value /= length);
    }
}

pub struct LayerNorm {
    pub gains: Vec<f32>,
    pub biases: Vec<f32>,
    pub epsilon: f32,
}

impl LayerNorm {
    /// Adds `deltas` to `states`, and normalises each token.
    pub fn add_and_normalise(&self, states: &mut [f32], deltas: &[f32]) {
        let width = self.gains.len();
        let mean_weights = vec![1.0 / width as f32; width];
        run_with_simd(
            #[inline(always)]
            || {
                for (state, delta) in states.chunks_mut(width).zip(deltas.chunks(width)) {
                    state
                        .iter_mut()
                        .zip(delta)
                        .for_each(|(x, delta)| *x += delta);
                    let mean = compute_similarity(state, &mean_weights);
                    state.iter_mut().for_each(|x| *x -= mean);
                    let variance = compute_similarity(state, state) / width as f32;
                    let scale = (variance + self.epsilon).sqrt().recip();
                    for ((x, gain), bias) in state.iter_mut().zip(&self.gains).zip(&self.biases) {
                        *x = *x * scale * gain + bias;
                    }
                }
            },
        );
    }
}

/// The exact GELU, with the complementary error function of Abramowitz and Stegun, 7.1.26.
pub fn apply_gelu(values: &mut [f32]) {
    run_with_simd(
        #[inline(always)]
        || {
            for x in values {
                let z = x.abs() * std::f32::consts::FRAC_1_SQRT_2;
                let t = 1.0 / (1.0 + 0.327_591_1 * z);
                let series = t
                    * (0.254_829_6
                        + t * (-0.284_496_74
                            + t * (1.421_413_7 + t * (-1.453_152 + t * 1.061_405_4))));
                *x = 0.5 * (*x + x.abs() * (1.0 - series * approximate_exp(-z * z)));
            }
        },
    );
}

/// Writes the sum of the rows of `matrix`, weighted by `weights`, to `output`. The row length is
/// that of `output`, and a multiple of `LANE_COUNT`.
#[inline(always)]
fn combine_rows(weights: &[f32], matrix: &[f32], output: &mut [f32]) {
    let chunks_per_row = output.len() / LANE_COUNT;
    let matrix = matrix.as_chunks::<LANE_COUNT>().0;
    for (index, output) in output.as_chunks_mut().0.iter_mut().enumerate() {
        let mut sums = [0.0; LANE_COUNT];
        for (row, weight) in weights.iter().enumerate() {
            let chunk = &matrix[row * chunks_per_row + index];
            for lane in 0..LANE_COUNT {
                sums[lane] += weight * chunk[lane];
            }
        }
        *output = sums;
    }
}

/// Bidirectional self-attention within one sequence. Each token has its queries, keys and values
/// in `qkv`, and `width` outputs.
pub fn compute_self_attention(qkv: &[f32], width: usize, head_dim: usize, outputs: &mut [f32]) {
    let token_count = outputs.len() / width;
    let padded_count = token_count.next_multiple_of(LANE_COUNT);
    let padded_dim = head_dim.next_multiple_of(LANE_COUNT);
    let scale = (head_dim as f32).sqrt().recip();
    let (mut keys, mut values) = (
        vec![0.0; head_dim * padded_count],
        vec![0.0; token_count * padded_dim],
    );
    let (mut scores, mut head_output) = (vec![0.0; padded_count], vec![0.0; padded_dim]);
    let ones = vec![1.0; token_count];
    run_with_simd(
        #[inline(always)]
        || {
            for offset in (0..width).step_by(head_dim) {
                for (token, qkv) in qkv.chunks(3 * width).enumerate() {
                    for (index, key) in qkv[width + offset..][..head_dim].iter().enumerate() {
                        keys[index * padded_count + token] = key * scale;
                    }
                    values[token * padded_dim..][..head_dim]
                        .copy_from_slice(&qkv[2 * width + offset..][..head_dim]);
                }
                for (qkv, output) in qkv.chunks(3 * width).zip(outputs.chunks_mut(width)) {
                    combine_rows(&qkv[offset..][..head_dim], &keys, &mut scores);
                    let max_score = scores[..token_count]
                        .iter()
                        .copied()
                        .fold(f32::MIN, f32::max);
                    for score in &mut scores {
                        *score = approximate_exp(*score - max_score);
                    }
                    let weights = &scores[..token_count];
                    combine_rows(weights, &values, &mut head_output);
                    let inverse_sum = compute_similarity(weights, &ones).recip();
                    for (output, value) in output[offset..][..head_dim].iter_mut().zip(&head_output)
                    {
                        *output = value * inverse_sum;
                    }
                }
            }
        },
    );
}

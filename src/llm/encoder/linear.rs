//! A linear layer, with a 16-bit integer kernel for CPUs with AVX2.

use candle_core::{Device, Tensor};

use crate::llm::Result;

pub enum Linear {
    Candle {
        weights: Tensor,
        biases: Tensor,
    },
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::PackedMatrix),
}

impl Linear {
    /// `weights` has one row for each output.
    pub fn new(weights: Tensor, biases: Tensor) -> Result<Linear> {
        #[cfg(target_arch = "x86_64")]
        // Intrinsics are slower than candle in a debug build. Unit tests use them regardless, so
        // that they cover the path of a release build.
        if (cfg!(test) || !cfg!(debug_assertions))
            && let Some(matrix) =
                avx2::PackedMatrix::new(&weights.flatten_all()?.to_vec1()?, biases.to_vec1()?)
        {
            return Ok(Linear::Avx2(matrix));
        }
        Ok(Linear::Candle { weights, biases })
    }

    /// Applies the layer to consecutive sequences with `token_counts` tokens. The outputs of one
    /// sequence do not depend on the others.
    pub fn apply(
        &self,
        inputs: &[f32],
        token_counts: &[usize],
        outputs: &mut Vec<f32>,
    ) -> Result<()> {
        match self {
            Linear::Candle { weights, biases } => {
                outputs.clear();
                let (column_count, mut offset) = (weights.dim(1)?, 0);
                // candle's rounding depends on the shape, so each sequence is a separate product.
                for &token_count in token_counts {
                    let sequence = &inputs[offset..][..token_count * column_count];
                    offset += sequence.len();
                    let product =
                        Tensor::from_slice(sequence, (token_count, column_count), &Device::Cpu)?
                            .matmul(&weights.t()?)?
                            .broadcast_add(biases)?;
                    outputs.append(&mut product.flatten_all()?.to_vec1()?);
                }
            }
            #[cfg(target_arch = "x86_64")]
            Linear::Avx2(matrix) => matrix.multiply(inputs, outputs),
        }
        Ok(())
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use crate::llm::{embedded::attention::round_to_i32, encoder::operations::compute_similarity};

    /// Rows per panel: two registers of eight lanes.
    const PANEL_ROWS: usize = 16;
    /// Tokens per tile, for eight accumulators.
    const TILE_TOKENS: usize = 4;
    /// The Euclidean length of each quantised vector. Every element then fits an `i16`, and by the
    /// Cauchy-Schwarz inequality every partial dot product fits an `i32`.
    const QUANTISED_LENGTH: f32 = 32_000.0;

    /// Can be constructed only if the CPU supports AVX2.
    pub struct PackedMatrix {
        /// For each panel and each pair of columns, a pair of `i16` weights in each row's lane.
        panels: Vec<[__m256i; 2]>,
        scales: Vec<f32>,
        biases: Vec<f32>,
        pair_count: usize,
    }

    /// Quantises `values` to pairs of `i16`, and returns the scale.
    #[inline(always)]
    fn quantise_vector(values: &[f32], pairs: &mut [i32]) -> f32 {
        let scale = (compute_similarity(values, values).sqrt() / QUANTISED_LENGTH).max(1e-20);
        let inverse_scale = scale.recip();
        // A column is paired with the one half a vector later, so that the loop needs no shuffle.
        let (low, high) = values.split_at(pairs.len());
        for ((pair, low), high) in pairs.iter_mut().zip(low).zip(high) {
            *pair = (round_to_i32(low * inverse_scale) & 0xffff)
                | (round_to_i32(high * inverse_scale) << 16);
        }
        scale
    }

    impl PackedMatrix {
        pub fn new(weights: &[f32], biases: Vec<f32>) -> Option<PackedMatrix> {
            let column_count = weights.len() / biases.len();
            let is_compatible =
                biases.len().is_multiple_of(PANEL_ROWS) && column_count.is_multiple_of(2);
            if !(is_compatible && is_x86_feature_detected!("avx2")) {
                return None;
            }
            let pair_count = column_count / 2;
            let (mut panels, mut scales) = (vec![], vec![]);
            let mut pairs = vec![0; PANEL_ROWS * pair_count];
            for rows in weights.chunks(PANEL_ROWS * column_count) {
                for (row, pairs) in rows.chunks(column_count).zip(pairs.chunks_mut(pair_count)) {
                    scales.push(quantise_vector(row, pairs));
                }
                panels.extend((0..pair_count).map(|pair| {
                    let lanes = std::array::from_fn(|row| pairs[row * pair_count + pair]);
                    // SAFETY: both types are 64 bytes of integers.
                    unsafe { std::mem::transmute::<[i32; PANEL_ROWS], [__m256i; 2]>(lanes) }
                }));
            }
            Some(PackedMatrix {
                panels,
                scales,
                biases,
                pair_count,
            })
        }

        pub fn multiply(&self, inputs: &[f32], outputs: &mut Vec<f32>) {
            // SAFETY: a `PackedMatrix` exists only if the CPU supports AVX2.
            unsafe { self.multiply_with_avx2(inputs, outputs) }
        }

        #[target_feature(enable = "avx2")]
        fn multiply_with_avx2(&self, inputs: &[f32], outputs: &mut Vec<f32>) {
            let (pair_count, row_count) = (self.pair_count, self.biases.len());
            let token_count = inputs.len() / (2 * pair_count);
            let mut pairs = vec![0; token_count.next_multiple_of(TILE_TOKENS) * pair_count];
            let mut input_scales = Vec::with_capacity(token_count);
            for (input, pairs) in inputs
                .chunks(2 * pair_count)
                .zip(pairs.chunks_mut(pair_count))
            {
                input_scales.push(quantise_vector(input, pairs));
            }
            outputs.resize(token_count * row_count, 0.0);
            for (panel_index, panel) in self.panels.chunks(pair_count).enumerate() {
                let scales = &self.scales.as_chunks::<PANEL_ROWS>().0[panel_index];
                let biases = &self.biases.as_chunks::<PANEL_ROWS>().0[panel_index];
                let tiles = pairs
                    .chunks(TILE_TOKENS * pair_count)
                    .zip(input_scales.chunks(TILE_TOKENS))
                    .zip(outputs.chunks_mut(TILE_TOKENS * row_count));
                for ((pairs, input_scales), outputs) in tiles {
                    let sums = multiply_tile(panel, pairs);
                    for (token, input_scale) in input_scales.iter().enumerate() {
                        let products: [f32; PANEL_ROWS] = std::array::from_fn(|row| {
                            sums[token][row] as f32 * scales[row] * input_scale + biases[row]
                        });
                        outputs[token * row_count + panel_index * PANEL_ROWS..][..PANEL_ROWS]
                            .copy_from_slice(&products);
                    }
                }
            }
        }
    }

    #[target_feature(enable = "avx2")]
    #[inline]
    fn multiply_tile(panel: &[[__m256i; 2]], pairs: &[i32]) -> [[i32; PANEL_ROWS]; TILE_TOKENS] {
        let tokens: [&[i32]; TILE_TOKENS] =
            std::array::from_fn(|token| &pairs[token * panel.len()..][..panel.len()]);
        let mut sums = [[_mm256_setzero_si256(); 2]; TILE_TOKENS];
        for (index, weights) in panel.iter().enumerate() {
            for token in 0..TILE_TOKENS {
                let input = _mm256_set1_epi32(tokens[token][index]);
                for half in 0..2 {
                    let products = _mm256_madd_epi16(weights[half], input);
                    sums[token][half] = _mm256_add_epi32(sums[token][half], products);
                }
            }
        }
        // SAFETY: both types are 256 bytes of integers.
        unsafe { std::mem::transmute(sums) }
    }
}

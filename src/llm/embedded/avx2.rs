//! A Q4K matrix multiplication kernel for CPUs with AVX2 but no VNNI, on which candle's is slow.
//!
//! A Q4K block has 256 weights in eight groups of 32, each `d * scale * q - dmin * min` with a
//! 4-bit `q`. Inputs are quantised to 8 bits. A group's products then fit 16-bit accumulators,
//! which halves the multiplications, and each unpacked block is reused for every token in the
//! batch.

use std::arch::x86_64::*;

use candle_core::quantized::GgmlDType;
use rayon::prelude::*;

const BLOCK_SIZE: usize = 256;
const BLOCK_BYTES: usize = 144;
/// Rows per tile: two registers of eight lanes.
const TILE_ROWS: usize = 16;
/// Rows per parallel task.
const TASK_ROWS: usize = 4 * TILE_ROWS;

/// Can be constructed only if the CPU supports AVX2, FMA and F16C.
#[derive(Clone, Copy)]
pub struct Avx2Kernel(());

/// One token's quantised activations for one block.
#[derive(Clone, Copy)]
struct QuantisedInputBlock {
    /// Each `i32` packs four `i8` values.
    values: [i32; BLOCK_SIZE / 4],
    /// The sum of each group, packed in pairs in the same order as `WeightPanel::mins`.
    group_sums: [i32; 4],
    scale: f32,
}

/// One block of eight rows, unpacked so that each row has a 32-bit lane.
#[derive(Clone, Copy)]
struct WeightPanel {
    values: [__m256i; BLOCK_SIZE / 4],
    scales: [__m256i; 8],
    /// Groups (0, 2), (1, 3), (4, 6) and (5, 7).
    mins: [__m256i; 4],
    d: __m256,
    dmin: __m256,
}

impl Avx2Kernel {
    fn detect() -> Option<Avx2Kernel> {
        let is_supported = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c");
        is_supported.then_some(Avx2Kernel(()))
    }

    /// Returns the kernel for a compatible matrix, or `None` where candle's is faster: with VNNI,
    /// or in a debug build.
    /// Unit tests use it regardless of optimisation, so that they cover the path of a release build.
    pub fn select_for(dtype: GgmlDType, row_count: usize) -> Option<Avx2Kernel> {
        let has_vnni =
            is_x86_feature_detected!("avx512vnni") || is_x86_feature_detected!("avxvnni");
        let is_compatible = dtype == GgmlDType::Q4K && row_count.is_multiple_of(TILE_ROWS);
        Avx2Kernel::detect()
            .filter(|_| is_compatible && !has_vnni && (cfg!(test) || !cfg!(debug_assertions)))
    }

    pub fn multiply(
        self,
        weights: &[u8],
        column_count: usize,
        inputs: &[f32],
        outputs: &mut Vec<f32>,
    ) {
        let (block_count, token_count) = (column_count / BLOCK_SIZE, inputs.len() / column_count);
        let row_count = weights.len() / (block_count * BLOCK_BYTES);
        let quantised: Vec<QuantisedInputBlock> = (0..block_count * token_count)
            .into_par_iter()
            .with_min_len(64)
            // SAFETY: an `Avx2Kernel` exists only if the CPU supports the required features.
            .map(|index| unsafe {
                quantise_input_block(
                    &inputs
                        [index % token_count * column_count + index / token_count * BLOCK_SIZE..]
                        [..BLOCK_SIZE],
                )
            })
            .collect();
        outputs.resize(token_count * row_count, 0.0);
        // Each task computes `TASK_ROWS` rows, and so writes one slice of every token's output.
        let mut task_outputs: Vec<Vec<&mut [f32]>> = (0..row_count.div_ceil(TASK_ROWS))
            .map(|_| Vec::with_capacity(token_count))
            .collect();
        for output in outputs.chunks_mut(row_count) {
            task_outputs
                .iter_mut()
                .zip(output.chunks_mut(TASK_ROWS))
                .for_each(|(task_output, output_slice)| task_output.push(output_slice));
        }
        let row_bytes = block_count * BLOCK_BYTES;
        let tasks = task_outputs
            .into_par_iter()
            .zip(weights.par_chunks(TASK_ROWS * row_bytes));
        tasks
            .with_max_len(1)
            .for_each(|(mut task_output, weights)| {
                // SAFETY: a `WeightPanel` contains only SIMD vectors, for which all-zero bits are
                // valid.
                let mut panels = unsafe { std::mem::zeroed() };
                for (tile, weights) in weights.chunks(TILE_ROWS * row_bytes).enumerate() {
                    let mut sums = vec![[0.0; TILE_ROWS]; token_count];
                    // SAFETY: an `Avx2Kernel` exists only if the CPU supports the required features.
                    unsafe { multiply_tile(weights, &quantised, &mut panels, &mut sums) };
                    for (output_slice, sums) in task_output.iter_mut().zip(&sums) {
                        output_slice[tile * TILE_ROWS..][..TILE_ROWS].copy_from_slice(sums);
                    }
                }
            });
    }
}

#[target_feature(enable = "avx2,fma,f16c")]
fn quantise_input_block(block: &[f32]) -> QuantisedInputBlock {
    let mut bytes = [0i8; BLOCK_SIZE];
    let scale = super::attention::quantise_symmetric(block, 127.0, &mut bytes, |x| x as i8);
    let group_sum = |group: usize| {
        bytes[group * 32..][..32]
            .iter()
            .map(|&byte| i32::from(byte))
            .sum::<i32>()
    };
    QuantisedInputBlock {
        group_sums: [0, 1, 4, 5]
            .map(|group| (group_sum(group) & 0xffff) | (group_sum(group + 2) << 16)),
        // SAFETY: both types are integer arrays of the same byte size.
        values: unsafe { std::mem::transmute::<[i8; BLOCK_SIZE], [i32; BLOCK_SIZE / 4]>(bytes) },
        scale,
    }
}

#[target_feature(enable = "avx2,fma,f16c")]
fn multiply_tile(
    weights: &[u8],
    inputs: &[QuantisedInputBlock],
    panels: &mut [WeightPanel; 2],
    sums: &mut [[f32; TILE_ROWS]],
) {
    let stride = weights.len() / TILE_ROWS;
    for (block, inputs) in inputs.chunks(sums.len()).enumerate() {
        // Prefetch the next tile, which follows this one in memory, one block per iteration.
        let prefetch_start = weights
            .as_ptr()
            .wrapping_add(weights.len() + block * TILE_ROWS * BLOCK_BYTES);
        for line in (0..TILE_ROWS * BLOCK_BYTES).step_by(64) {
            _mm_prefetch::<_MM_HINT_T1>(prefetch_start.wrapping_add(line).cast());
        }
        for (half, panel) in panels.iter_mut().enumerate() {
            unpack_panel(
                &weights[half * 8 * stride + block * BLOCK_BYTES..],
                stride,
                panel,
            );
        }
        let (inputs, remainder_inputs) = inputs.as_chunks::<4>();
        let (sums, remainder_sums) = sums.as_chunks_mut::<4>();
        for (inputs, sums) in inputs.iter().zip(sums) {
            accumulate_block(panels, inputs, sums);
        }
        for (input, sums) in remainder_inputs.iter().zip(remainder_sums) {
            accumulate_block(
                panels,
                std::array::from_ref(input),
                std::array::from_mut(sums),
            );
        }
    }
}

/// Loads four 32-bit words from each of eight rows into four registers, with one lane per row.
#[target_feature(enable = "avx2")]
#[inline]
fn load_transposed(bytes: &[u8], stride: usize) -> [__m256i; 4] {
    assert!(7 * stride + 16 <= bytes.len());
    let row_pointer = |row: usize| bytes.as_ptr().wrapping_add(row * stride).cast();
    // SAFETY: the assertion above keeps the last load in bounds.
    let load_pair =
        |row: usize| unsafe { _mm256_loadu2_m128i(row_pointer(row + 4), row_pointer(row)) };
    let (a, b, c, d) = (load_pair(0), load_pair(1), load_pair(2), load_pair(3));
    let (ab_low, ab_high) = (_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b));
    let (cd_low, cd_high) = (_mm256_unpacklo_epi32(c, d), _mm256_unpackhi_epi32(c, d));
    [
        _mm256_unpacklo_epi64(ab_low, cd_low),
        _mm256_unpackhi_epi64(ab_low, cd_low),
        _mm256_unpacklo_epi64(ab_high, cd_high),
        _mm256_unpackhi_epi64(ab_high, cd_high),
    ]
}

#[target_feature(enable = "avx2,fma,f16c")]
fn unpack_panel(bytes: &[u8], stride: usize, panel: &mut WeightPanel) {
    let and_mask = |words, mask: i32| _mm256_and_si256(words, _mm256_set1_epi32(mask));
    let shift_right = |words, bits: i32| _mm256_srl_epi32(words, _mm_cvtsi32_si128(bits));
    let [halves, first, second, third] = load_transposed(bytes, stride);
    let halves = _mm256_packus_epi32(and_mask(halves, 0xffff), shift_right(halves, 16));
    let halves = _mm256_permute4x64_epi64::<0b11_01_10_00>(halves);
    panel.d = _mm256_cvtph_ps(_mm256_castsi256_si128(halves));
    panel.dmin = _mm256_cvtph_ps(_mm256_extracti128_si256::<1>(halves));

    // Scales and mins are 6-bit. Those of the last four groups are split across two words.
    let merge_bits = |low, high| {
        _mm256_or_si256(
            and_mask(low, 0x0f0f_0f0f),
            and_mask(shift_right(high, 2), 0x3030_3030),
        )
    };
    let scales = [and_mask(first, 0x3f3f_3f3f), merge_bits(third, first)];
    let mins = [
        and_mask(second, 0x3f3f_3f3f),
        merge_bits(shift_right(third, 4), second),
    ];
    for group in 0..8 {
        let scale = and_mask(shift_right(scales[group / 4], group as i32 % 4 * 8), 0xff);
        panel.scales[group] = _mm256_or_si256(scale, _mm256_slli_epi32::<16>(scale));
    }
    for pair in 0..4 {
        panel.mins[pair] = and_mask(
            shift_right(mins[pair / 2], pair as i32 % 2 * 8),
            0x00ff_00ff,
        );
    }
    // Each 32 bytes hold one group in their low nibbles and the next in their high ones.
    for part in 0..8 {
        for (word, packed) in load_transposed(&bytes[16 + part * 16..], stride)
            .into_iter()
            .enumerate()
        {
            let index = part / 2 * 16 + part % 2 * 4 + word;
            panel.values[index] = and_mask(packed, 0x0f0f_0f0f);
            panel.values[index + 8] = and_mask(shift_right(packed, 4), 0x0f0f_0f0f);
        }
    }
}

/// Adds one block's partial products to the `sums` of `N` tokens. A token's result does not depend
/// on `N`.
#[target_feature(enable = "avx2,fma,f16c")]
fn accumulate_block<const N: usize>(
    panels: &[WeightPanel; 2],
    inputs: &[QuantisedInputBlock; N],
    sums: &mut [[f32; TILE_ROWS]; N],
) {
    let mut sums_i32 = [[_mm256_setzero_si256(); 2]; N];
    for group in 0..8 {
        // Each lane is at most 16 * 15 * 127, which fits an `i16`.
        let mut sums_i16 = [[_mm256_setzero_si256(); 2]; N];
        for word in 0..8 {
            let index = group * 8 + word;
            for token in 0..N {
                let input = _mm256_set1_epi32(inputs[token].values[index]);
                for half in 0..2 {
                    let products = _mm256_maddubs_epi16(panels[half].values[index], input);
                    sums_i16[token][half] = _mm256_add_epi16(sums_i16[token][half], products);
                }
            }
        }
        for token in 0..N {
            for half in 0..2 {
                let scaled = _mm256_madd_epi16(sums_i16[token][half], panels[half].scales[group]);
                sums_i32[token][half] = _mm256_add_epi32(sums_i32[token][half], scaled);
            }
        }
    }
    for token in 0..N {
        for (half, panel) in panels.iter().enumerate() {
            let mut offset = _mm256_setzero_si256();
            for pair in 0..4 {
                let group_sums = _mm256_set1_epi32(inputs[token].group_sums[pair]);
                offset = _mm256_add_epi32(offset, _mm256_madd_epi16(panel.mins[pair], group_sums));
            }
            let product = _mm256_mul_ps(_mm256_cvtepi32_ps(sums_i32[token][half]), panel.d);
            let product = _mm256_fnmadd_ps(_mm256_cvtepi32_ps(offset), panel.dmin, product);
            let sum = sums[token][half * 8..][..8].as_mut_ptr();
            let input_scale = _mm256_set1_ps(inputs[token].scale);
            // SAFETY: `sum` points at eight floats.
            unsafe {
                _mm256_storeu_ps(
                    sum,
                    _mm256_fmadd_ps(product, input_scale, _mm256_loadu_ps(sum)),
                )
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use candle_core::quantized::QTensor;
    use candle_core::{Device, Tensor};

    use super::*;

    #[test]
    fn matmul_matches_candle_and_is_batch_independent() {
        let Some(kernel) = Avx2Kernel::detect() else {
            return;
        };
        let (rows, columns, tokens) = (80, 512, 7);
        let mut rng = fastrand::Rng::with_seed(1);
        let weights: Vec<f32> = (0..rows * columns)
            .map(|index| (rng.f32() - 0.4) * (1 + index / 32 % 5) as f32)
            .collect();
        let weights = Tensor::from_vec(weights, (rows, columns), &Device::Cpu).unwrap();
        let weights = QTensor::quantize(&weights, GgmlDType::Q4K).unwrap();
        // Integers up to 127 quantise exactly. The first token maximises the accumulators.
        let input = |index: usize| {
            if index < columns || index.is_multiple_of(BLOCK_SIZE) {
                127.0
            } else {
                f32::from(rng.i8(-127..))
            }
        };
        let inputs: Vec<f32> = (0..tokens * columns).map(input).collect();

        let dequantised: Vec<Vec<f32>> =
            weights.dequantize(&Device::Cpu).unwrap().to_vec2().unwrap();
        let multiply = |inputs: &[f32]| {
            let mut outputs = Vec::new();
            kernel.multiply(&weights.data().unwrap(), columns, inputs, &mut outputs);
            outputs
        };
        let outputs = multiply(&inputs);
        for (index, &actual) in outputs.iter().enumerate() {
            let (row, input) = (
                &dequantised[index % rows],
                &inputs[index / rows * columns..][..columns],
            );
            let products = row
                .iter()
                .zip(input)
                .map(|(&weight, &x)| f64::from(weight) * f64::from(x));
            // The integer sums are exact. Dequantising rounds three times and the kernel five,
            // each by half an epsilon of terms that total at most three times the largest weight.
            let max_weight = row.iter().map(|weight| weight.abs()).fold(0.0, f32::max);
            let input_norm: f32 = input.iter().map(|x| x.abs()).sum();
            let tolerance = 4.0 * f32::EPSILON * 3.0 * max_weight * input_norm;
            let expected: f64 = products.sum();
            assert!(
                (f64::from(actual) - expected).abs() <= tolerance.into(),
                "{actual} is not {expected}"
            );
        }
        assert_eq!(multiply(&inputs[..columns]), outputs[..rows]);
    }
}

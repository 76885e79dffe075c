//! Attention over a token's ancestors in the trie, and numeric helpers.
//!
//! Each sum runs in a fixed order over one path, so results do not depend on batch composition.

/// One token's keys and values in one layer, quantised to 8 bits: all key heads, then all value
/// heads.
#[derive(Default)]
pub struct KvCacheEntry {
    values: Box<[i8]>,
    scales: Box<[f32]>,
    /// The rounding error of the keys, quantised in turn, which gives them 16 bits in total.
    key_residuals: Option<Box<KvCacheEntry>>,
}

/// Runs `operation` with AVX2 enabled if the CPU supports it. Results are identical either way.
#[inline(always)]
pub fn run_with_simd<T>(operation: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2<T>(operation: impl FnOnce() -> T) -> T {
            operation()
        }
        // SAFETY: AVX2 support was detected above.
        return unsafe { with_avx2(operation) };
    }
    operation()
}

/// Rounds `x` to the nearest integer, for |x| < 2^22. Unlike `f32::round` and a cast, this
/// vectorises.
#[inline(always)]
pub fn round_to_i32(x: f32) -> i32 {
    const ROUNDING_BIAS: f32 = 12_582_912.0;
    ((x + ROUNDING_BIAS).to_bits() as i32).wrapping_sub(ROUNDING_BIAS.to_bits() as i32)
}

/// `x.exp()` to about five significant digits, in a form that vectorises.
#[inline(always)]
pub fn approximate_exp(x: f32) -> f32 {
    let x = x.clamp(-60.0, 60.0);
    let exponent = round_to_i32(x * std::f32::consts::LOG2_E);
    let r = x - exponent as f32 * std::f32::consts::LN_2;
    let series =
        1.0 + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * (1.0 / 24.0 + r * (1.0 / 120.0)))));
    series * f32::from_bits((exponent.wrapping_add(127) as u32) << 23)
}

/// Quantises `values` to integers in [-`max_level`, `max_level`], and returns the scale.
#[inline(always)]
pub fn quantise_symmetric<T>(
    values: &[f32],
    max_level: f32,
    quantised: &mut [T],
    cast: impl Fn(i32) -> T,
) -> f32 {
    // Non-negative floats have the same order as their bit patterns, and an integer maximum
    // vectorises.
    let max_abs = f32::from_bits(
        values
            .iter()
            .fold(0, |max_bits, x| x.abs().to_bits().max(max_bits)),
    );
    let inverse_scale = if max_abs > 0.0 {
        max_level / max_abs
    } else {
        0.0
    };
    for (quantised, x) in quantised.iter_mut().zip(values) {
        *quantised = cast(round_to_i32(x * inverse_scale));
    }
    max_abs / max_level
}

impl KvCacheEntry {
    pub fn new(heads: &[f32], head_dim: usize) -> KvCacheEntry {
        let mut values = vec![0; heads.len()].into_boxed_slice();
        let heads = heads.chunks(head_dim).zip(values.chunks_mut(head_dim));
        let scales = heads
            .map(|(head, quantised)| quantise_symmetric(head, 127.0, quantised, |x| x as i8))
            .collect();
        KvCacheEntry {
            values,
            scales,
            key_residuals: None,
        }
    }

    pub fn with_precise_keys(heads: &[f32], head_dim: usize) -> KvCacheEntry {
        let mut entry = KvCacheEntry::new(heads, head_dim);
        let residuals: Vec<f32> = (0..heads.len() / 2)
            .map(|index| {
                heads[index] - f32::from(entry.values[index]) * entry.scales[index / head_dim]
            })
            .collect();
        entry.key_residuals = Some(Box::new(KvCacheEntry::new(&residuals, head_dim)));
        entry
    }

    #[inline(always)]
    fn compute_key_product(&self, head: usize, query: &[i16]) -> f32 {
        let (key, scale) = self.get_head(head, query.len());
        let dot_product: i32 = query
            .iter()
            .zip(key)
            .map(|(&q, &k)| i32::from(q) * i32::from(k))
            .sum();
        dot_product as f32 * scale
    }

    #[inline(always)]
    fn get_head(&self, head: usize, head_dim: usize) -> (&[i8], f32) {
        (
            &self.values[head * head_dim..][..head_dim],
            self.scales[head],
        )
    }
}

/// Adds the attention output of each head of `queries` to `output`. `path` holds the KV entries of
/// the token and its ancestors.
pub fn compute_attention(
    queries: &[f32],
    path: &[&KvCacheEntry],
    head_dim: usize,
    output: &mut [f32],
) {
    run_with_simd(
        #[inline(always)]
        || match head_dim {
            // Common head dimensions are passed as constants, so that the per-head loops unroll.
            64 => compute_attention_inner(queries, path, 64, output),
            128 => compute_attention_inner(queries, path, 128, output),
            _ => compute_attention_inner(queries, path, head_dim, output),
        },
    );
}

#[inline(always)]
fn compute_attention_inner(
    queries: &[f32],
    path: &[&KvCacheEntry],
    head_dim: usize,
    output: &mut [f32],
) {
    let kv_heads = path[0].scales.len() / 2;
    let group_size = queries.len() / head_dim / kv_heads;
    let mut query = vec![0; head_dim];
    let mut weights = vec![0.0; path.len()];
    for (head, output) in output.chunks_exact_mut(head_dim).enumerate() {
        let (query, kv_head) = (&mut query[..head_dim], head / group_size);
        let scale = quantise_symmetric(
            &queries[head * head_dim..][..head_dim],
            8191.0,
            query,
            |x| x as i16,
        ) / (head_dim as f32).sqrt();
        let mut max_score = f32::MIN;
        for (entry, weight) in path.iter().zip(&mut weights) {
            *weight = entry.compute_key_product(kv_head, query) * scale;
            if let Some(residuals) = &entry.key_residuals {
                *weight += residuals.compute_key_product(kv_head, query) * scale;
            }
            max_score = if *weight > max_score {
                *weight
            } else {
                max_score
            };
        }
        for weight in &mut weights {
            *weight = approximate_exp(*weight - max_score);
        }
        let inverse_sum = weights.iter().sum::<f32>().recip();
        for (entry, weight) in path.iter().zip(&weights) {
            let (value, entry_scale) = entry.get_head(kv_heads + kv_head, head_dim);
            let weight = weight * inverse_sum * entry_scale;
            for (output, &value) in output.iter_mut().zip(value) {
                *output += weight * f32::from(value);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn approximate_exp_matches_std() {
        // The Lagrange remainder of the series at |r| = ln(2) / 2, relative to exp(r).
        let max_remainder = std::f32::consts::LN_2 / 2.0;
        let truncation_error = max_remainder.powi(6) / 720.0 * max_remainder.exp();
        for x in (-500..500).map(|tenths| tenths as f32 / 10.0) {
            // The range reduction rounds twice at the scale of x, and the rest 12 times at most at 1.
            let rounding_error = (x.abs() + 6.0) * f32::EPSILON;
            assert!(
                (approximate_exp(x) / x.exp() - 1.0).abs() < truncation_error + rounding_error,
                "{x}"
            );
        }
    }

    #[test]
    fn attention_weights_values_by_softmax() {
        let make_entry =
            |key: f32, value: f32| KvCacheEntry::new(&[[key; 8], [value; 8]].concat(), 8);
        // The attention logits are (0, ln 3) for the first head and (0, 0) for the second. Both
        // share one KV head.
        let queries = [[3f32.ln() / 8f32.sqrt(); 8], [0.0; 8]].concat();
        let mut output = [0.0; 16];
        compute_attention(
            &queries,
            &[&make_entry(0.0, 4.0), &make_entry(1.0, 8.0)],
            8,
            &mut output,
        );
        assert!(
            (output[0] - 7.0).abs() < 1e-3 && (output[15] - 6.0).abs() < 1e-3,
            "{output:?}"
        );
    }
}

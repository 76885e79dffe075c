//! Row sets stored as bitsets.

use std::borrow::Borrow;

pub fn pack_bits(flags: impl ExactSizeIterator<Item = bool>) -> Vec<u64> {
    let mut words = vec![0; flags.len().div_ceil(64)];
    flags
        .enumerate()
        .for_each(|(index, flag)| words[index / 64] |= u64::from(flag) << (index % 64));
    words
}

pub fn count_set_bits(words: impl Iterator<Item = u64>) -> f64 {
    words.map(u64::count_ones).sum::<u32>().into()
}

/// The number of bits set in both `a` and `b`.
pub fn count_intersection(a: &[u64], b: &[u64]) -> f64 {
    count_set_bits(a.iter().zip(b).map(|(a, b)| a & b))
}

/// The sum of `values` over the rows of each bitset, using one lookup table for each byte.
pub fn sum_over_bitsets<C: Borrow<[u64]>>(row_bitsets: &[C], values: &[f64]) -> Vec<f64> {
    let mut sums = vec![0.0; row_bitsets.len()];
    let mut tables = [[0.0; 256]; 8];
    for (word_index, values) in values.chunks(64).enumerate() {
        for (byte_index, table) in tables.iter_mut().enumerate() {
            for byte in 1..256_usize {
                let lowest_bit_value = values.get(8 * byte_index + byte.trailing_zeros() as usize);
                table[byte] = table[byte & (byte - 1)] + lowest_bit_value.unwrap_or(&0.0);
            }
        }
        for (sum, bitset) in sums.iter_mut().zip(row_bitsets) {
            let bytes = bitset.borrow()[word_index].to_le_bytes();
            *sum += tables
                .iter()
                .zip(bytes)
                .map(|(table, byte)| table[usize::from(byte)])
                .sum::<f64>();
        }
    }
    sums
}

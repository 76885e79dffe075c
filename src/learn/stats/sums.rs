//! Inner products that the compiler can vectorise.

use std::ops::AddAssign;

/// Sums run in this many lanes on every processor, so that results do not depend on it.
const LANE_COUNT: usize = 32;

/// The sum of `combine` over the pairs of `left` and `right`, which have one length.
#[inline(always)]
pub fn sum_pairs<A: Copy, B: Copy, T: Copy + Default + AddAssign + Into<f64>>(
    left: &[A],
    right: &[B],
    combine: impl Fn(A, B) -> T,
) -> f64 {
    let (left_chunks, left_rest) = left.as_chunks::<LANE_COUNT>();
    let (right_chunks, right_rest) = right.as_chunks::<LANE_COUNT>();
    let mut sums = [T::default(); LANE_COUNT];
    for (left, right) in left_chunks.iter().zip(right_chunks) {
        for lane in 0..LANE_COUNT {
            sums[lane] += combine(left[lane], right[lane]);
        }
    }
    let rest = left_rest
        .iter()
        .zip(right_rest)
        .map(|(a, b)| combine(*a, *b));
    sums.into_iter().chain(rest).map(Into::into).sum()
}

//! Stable selection and partition with no branch on the predicate, which a split of rows would
//! mispredict.

const CHUNK_SIZE: usize = u64::BITS as usize;

/// Bit `i` is set if `predicate` holds for `chunk[i]`.
#[inline]
fn compute_mask<T: Copy>(chunk: &[T], predicate: impl Fn(T) -> bool) -> u64 {
    let items = chunk.iter().rev();
    items.fold(0, |mask, &item| (mask << 1) | u64::from(predicate(item)))
}

#[inline]
fn append_masked<T: Copy>(output: &mut Vec<T>, chunk: &[T], mut mask: u64) {
    output.extend((0..mask.count_ones()).map(|_| {
        let index = mask.trailing_zeros() as usize;
        mask &= mask - 1;
        chunk[index]
    }));
}

/// The `items` for which `predicate` is true, in order.
#[inline]
pub fn select_items<T: Copy>(items: &[T], predicate: impl Fn(T) -> bool) -> Vec<T> {
    let mut selected = vec![];
    for chunk in items.chunks(CHUNK_SIZE) {
        append_masked(&mut selected, chunk, compute_mask(chunk, &predicate));
    }
    selected
}

/// The `items` for which `predicate` is false, and those for which it is true, both in order.
#[inline]
pub fn partition_items<T: Copy>(items: &[T], predicate: impl Fn(T) -> bool) -> [Vec<T>; 2] {
    let chunks = items.chunks(CHUNK_SIZE);
    let masks: Vec<u64> = chunks
        .clone()
        .map(|chunk| compute_mask(chunk, &predicate))
        .collect();
    let accepted_count: usize = masks.iter().map(|mask| mask.count_ones() as usize).sum();
    let [mut rejected, mut accepted] =
        [items.len() - accepted_count, accepted_count].map(Vec::with_capacity);
    for (chunk, mask) in chunks.zip(masks) {
        append_masked(
            &mut rejected,
            chunk,
            mask ^ (u64::MAX >> (CHUNK_SIZE - chunk.len())),
        );
        append_masked(&mut accepted, chunk, mask);
    }
    [rejected, accepted]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_standard_partition() {
        for count in [0, 1, 63, 64, 65, 200] {
            let items: Vec<u32> = (0..count).collect();
            let predicate = |item: u32| item * item % 7 < 2;
            let (accepted, rejected): (Vec<u32>, _) =
                items.iter().partition(|&&item| predicate(item));
            assert_eq!(select_items(&items, predicate), accepted);
            assert_eq!(partition_items(&items, predicate), [rejected, accepted]);
        }
    }
}

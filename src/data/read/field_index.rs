//! Finds the fields of delimited text that has no quotes, 64 bytes at a time and without copying.

use wide::u8x16;

use crate::util::simd::run_vectorized;

const BLOCK_BYTES: usize = 64;

/// Text in which every line is one record of `field_count` fields.
#[derive(Debug)]
pub struct FieldIndex {
    text: String,
    /// The offset of each field in row-major order, followed by the length of `text`.
    start_offsets: Vec<u32>,
    field_count: usize,
}

/// Bit `i` is set if byte `i` of `block` is `delimiter` or a line feed.
#[inline(always)]
fn find_separators(block: &[u8; BLOCK_BYTES], delimiter: u8) -> u64 {
    let lanes = block
        .as_chunks::<16>()
        .0
        .iter()
        .map(|&lane| u8x16::from(lane));
    lanes.enumerate().fold(0, |mask, (index, lane)| {
        let matches = lane.simd_eq(u8x16::splat(delimiter)) | lane.simd_eq(u8x16::splat(b'\n'));
        mask | (u64::from(matches.to_bitmask()) << (16 * index))
    })
}

/// Zero, and then the offset after each separator.
#[inline(always)]
fn find_start_offsets(bytes: &[u8], delimiter: u8, separator_count: usize) -> Option<Vec<u32>> {
    let (blocks, remainder) = bytes.as_chunks::<BLOCK_BYTES>();
    let mut last_block = [0; BLOCK_BYTES];
    last_block[..remainder.len()].copy_from_slice(remainder);
    let (mut offsets, mut count) = (vec![0; separator_count + 1 + BLOCK_BYTES], 1);
    for (index, block) in blocks.iter().chain([&last_block]).enumerate() {
        let mut mask = find_separators(block, delimiter);
        let (base, found_count) = ((index * BLOCK_BYTES + 1) as u32, mask.count_ones() as usize);
        // Groups of eight keep the loop's exit predictable. The next block overwrites the surplus.
        let slots = offsets.get_mut(count..count + found_count.next_multiple_of(8))?;
        for group in slots.as_chunks_mut::<8>().0 {
            for slot in group {
                *slot = base + mask.trailing_zeros();
                mask &= mask.wrapping_sub(1);
            }
        }
        count += found_count;
    }
    offsets.truncate(count);
    (count == separator_count + 1).then_some(offsets)
}

impl FieldIndex {
    /// Indexes `text`, which has `line_count` line feeds. Returns it as the error unless it has no
    /// quote, and every line has `field_count` fields and ends in LF or CRLF.
    pub fn new(
        text: String,
        delimiter: u8,
        field_count: usize,
        line_count: usize,
    ) -> Result<FieldIndex, String> {
        let bytes = text.as_bytes();
        let is_crlf = |offset: usize| bytes[offset..].starts_with(b"\r\n");
        let is_regular = |offsets: &Vec<u32>| {
            let mut row_ends = offsets.iter().step_by(field_count).skip(1);
            row_ends.all(|&end| bytes[end as usize - 1] == b'\n')
        };
        let separator_count = field_count * line_count;
        let is_plain = separator_count <= bytes.len()
            && bytes.ends_with(b"\n")
            && memchr::memchr2_iter(b'"', b'\r', bytes).all(is_crlf);
        let offsets = is_plain.then(|| {
            run_vectorized(
                #[inline(always)]
                || find_start_offsets(bytes, delimiter, separator_count),
            )
        });
        match offsets.flatten().filter(is_regular) {
            Some(start_offsets) => Ok(FieldIndex {
                text,
                start_offsets,
                field_count,
            }),
            None => Err(text),
        }
    }

    pub fn get_text(&self) -> &str {
        &self.text
    }

    pub fn count_rows(&self) -> usize {
        self.start_offsets.len() / self.field_count
    }

    /// The byte range of a field, without its separator. It includes the CR of a CRLF.
    #[inline]
    pub fn get_range(&self, row: usize, field: usize) -> std::ops::Range<usize> {
        let index = row * self.field_count + field;
        self.start_offsets[index] as usize..self.start_offsets[index + 1] as usize - 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn index_fields(text: &str, field_count: usize) -> Option<Vec<Vec<String>>> {
        let index =
            FieldIndex::new(text.into(), b',', field_count, text.matches('\n').count()).ok()?;
        let get_row = |row| {
            (0..field_count)
                .map(|field| text[index.get_range(row, field)].to_string())
                .collect()
        };
        Some((0..index.count_rows()).map(get_row).collect())
    }

    #[test]
    fn finds_the_same_fields_as_splitting() {
        let mut rng = fastrand::Rng::with_seed(0);
        for _ in 0..200 {
            let (row_count, field_count, max_length) =
                (rng.usize(1..30), rng.usize(2..9), rng.usize(0..40));
            let rows: Vec<Vec<String>> = (0..row_count)
                .map(|_| {
                    (0..field_count)
                        .map(|_| {
                            "é1"
                                .chars()
                                .cycle()
                                .take(rng.usize(..=max_length))
                                .collect()
                        })
                        .collect()
                })
                .collect();
            let text: String = rows.iter().map(|row| row.join(",") + "\n").collect();
            assert_eq!(index_fields(&text, field_count), Some(rows));
        }
    }

    #[test]
    fn rejects_text_that_needs_the_general_parser() {
        let long_row = ",".repeat(500) + "\n";
        for text in [
            "a,\"b\"\n",
            "a,b\rc\n",
            "a,b",
            "a,b\n\n",
            "a,b,c\nd\n",
            "a\nb,c,d\n",
            &long_row,
        ] {
            assert_eq!(index_fields(text, 2), None, "{text:?}");
        }
        assert!(index_fields("a,b\r\nc,d\r\n", 2).is_some());
    }
}

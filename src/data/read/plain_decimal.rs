//! Parses the commonest form of number, such as `-12.5`, for a block of cells at a time.
//!
//! A cell is one or two words of eight characters. Each stage is a loop with no branch over a whole
//! block, so the compiler vectorises it. With AVX2 that is twice as fast as `str::parse`.

use std::ops::Range;

pub const BLOCK_SIZE: usize = 64;
/// Fifteen digits and their power of ten are exact in an `f64`, so their quotient is correctly
/// rounded.
const MAX_LENGTH: usize = 15;
/// A byte times this is that byte in every position of a word.
const EVERY_BYTE: u64 = 0x0101_0101_0101_0101;
/// Indexed by a length, the mask of that many last bytes of a word.
const TAIL_MASKS: [u64; 9] = [
    0,
    !0 << 56,
    !0 << 48,
    !0 << 40,
    !0 << 32,
    !0 << 24,
    !0 << 16,
    !0 << 8,
    !0,
];

type Block<T> = [T; BLOCK_SIZE];

/// The number that four digits spell, one digit to a byte and the first in the lowest.
#[inline(always)]
fn merge_digits(digits: u32) -> i32 {
    let pairs = (digits * 10 + (digits >> 8)) & 0x00FF_00FF;
    ((pairs & 0xFFFF) * 100 + (pairs >> 16)) as i32
}

#[inline(always)]
fn merge_word(digits: u64) -> f64 {
    f64::from(merge_digits(digits as u32)) * 1e4 + f64::from(merge_digits((digits >> 32) as u32))
}

/// Words of digits around at most one decimal point.
struct ParsedWords {
    /// The digits without the point, or NaN if there is any other character.
    mantissas: Block<f64>,
    /// Ten to the number of digits after the point, or zero if there is no point.
    scales: Block<f64>,
}

/// Each byte of `words` is a character XOR `'0'`.
#[inline(always)]
fn parse_words(words: &Block<u64>) -> ParsedWords {
    let (mut digits, mut points, mut errors) = ([0; BLOCK_SIZE], [0; BLOCK_SIZE], [0; BLOCK_SIZE]);
    for (index, &word) in words.iter().enumerate() {
        // The lowest bit of each byte that is above 9. The first such byte must be the point.
        let non_digits = ((word.wrapping_add(EVERY_BYTE * 0x76) | word) >> 7) & EVERY_BYTE;
        let point = non_digits.isolate_lowest_one();
        let word = word ^ (point * u64::from(b'.' ^ b'0'));
        let stray_bytes = word & (non_digits << 8).wrapping_sub(non_digits);
        // The digits before the point move up into its byte. With no point, the mask is empty.
        let below_point = point.wrapping_sub(1);
        let integer_digits = word & below_point & (below_point >> 63).wrapping_sub(1);
        digits[index] = ((word ^ integer_digits) | (integer_digits << 8)) & (EVERY_BYTE * 0x0F);
        (points[index], errors[index]) = (point, stray_bytes as u32 | (stray_bytes >> 32) as u32);
    }
    let mut parsed = ParsedWords {
        mantissas: [0.0; BLOCK_SIZE],
        scales: [0.0; BLOCK_SIZE],
    };
    for index in 0..BLOCK_SIZE {
        let mantissa = merge_word(digits[index]);
        parsed.mantissas[index] = if errors[index] == 0 {
            mantissa
        } else {
            f64::NAN
        };
        // Read as a digit 1 among zeros, the point's bit is its own scale.
        parsed.scales[index] = merge_word(points[index]);
    }
    parsed
}

/// For each of up to [`BLOCK_SIZE`] `ranges`, the same value as `str::parse` gives for that part of
/// `text`. It is NaN for anything but a short decimal, and near the start of `text`.
#[inline(always)]
pub fn parse_plain_decimals(text: &[u8], ranges: impl Iterator<Item = Range<usize>>) -> Block<f64> {
    let (mut high_words, mut low_words, mut signs) =
        ([0; BLOCK_SIZE], [0; BLOCK_SIZE], [f64::NAN; BLOCK_SIZE]);
    let mut has_high_words = false;
    let load_word = |bytes: &[u8; 8], length: usize| {
        (u64::from_le_bytes(*bytes) ^ (EVERY_BYTE * u64::from(b'0'))) & TAIL_MASKS[length.min(8)]
    };
    for (index, range) in (0..BLOCK_SIZE).zip(ranges) {
        let (Some(window), Some(&first)) =
            (text[..range.end].last_chunk::<16>(), text.get(range.start))
        else {
            continue;
        };
        let ([high, low], is_negative) = (window.as_chunks::<8>().0, first == b'-') else {
            continue;
        };
        let length = (range.end - range.start).wrapping_sub(usize::from(is_negative));
        if !(1..=MAX_LENGTH).contains(&length) || (length == 1) & (low[7] == b'.') {
            continue;
        }
        signs[index] = [1.0, -1.0][usize::from(is_negative)];
        low_words[index] = load_word(low, length);
        if length > 8 {
            (high_words[index], has_high_words) = (load_word(high, length - 8), true);
        }
    }
    let ParsedWords {
        mut mantissas,
        mut scales,
    } = parse_words(&low_words);
    if has_high_words {
        let high = parse_words(&high_words);
        for index in 0..BLOCK_SIZE {
            let shift = match (scales[index] > 0.0, high.scales[index] > 0.0) {
                (false, _) => 1e8,
                (true, false) => 1e7,
                (true, true) => f64::NAN,
            };
            mantissas[index] += high.mantissas[index] * shift;
            scales[index] += high.scales[index] * 1e8;
        }
    }
    std::array::from_fn(|index| signs[index] * mantissas[index] / scales[index].max(1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Parses `cells` from one text in which nothing separates them.
    fn parse_cells(cells: &[impl AsRef<str>]) -> Block<f64> {
        let mut text = "9".repeat(16);
        let append_cell = |cell: &str, text: &mut String| {
            text.push_str(cell);
            text.len() - cell.len()..text.len()
        };
        let ranges: Vec<_> = cells
            .iter()
            .map(|cell| append_cell(cell.as_ref(), &mut text))
            .collect();
        parse_plain_decimals(text.as_bytes(), ranges.into_iter())
    }

    #[test]
    fn parses_short_decimals() {
        let values = parse_cells(&[
            "0",
            "-12.5",
            ".5",
            "7.",
            "1234567.1234567",
            "1.234567891",
            "123456789",
        ]);
        assert_eq!(
            values[..7],
            [
                0.0,
                -12.5,
                0.5,
                7.0,
                1234567.1234567,
                1.234567891,
                123456789.0
            ]
        );
    }

    #[test]
    fn agrees_with_the_standard_parser_bit_for_bit() {
        let alphabet: Vec<char> = "0123456789"
            .repeat(3)
            .chars()
            .chain("....--/:e,é ".chars())
            .collect();
        let mut rng = fastrand::Rng::with_seed(0);
        for block_index in 0..1000 {
            let max_length = block_index % 19;
            let cells: Block<String> = std::array::from_fn(|_| {
                (0..rng.usize(..=max_length))
                    .map(|_| alphabet[rng.usize(..alphabet.len())])
                    .collect()
            });
            for (cell, value) in cells
                .iter()
                .zip(parse_cells(&cells))
                .filter(|(_, value)| !value.is_nan())
            {
                assert_eq!(
                    cell.parse().map(f64::to_bits),
                    Ok(value.to_bits()),
                    "{cell}"
                );
            }
        }
    }
}

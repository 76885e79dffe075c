//! Distinguishes prose from names and codes.

use unicode_segmentation::UnicodeSegmentation;

use crate::{data::RowIndex, learn::hyperparameters::MIN_PROSE_WORDS};

/// Whether most of the first 200 non-empty `texts` of `rows` have at least `MIN_PROSE_WORDS` words.
pub fn is_prose(texts: &[String], rows: &[RowIndex]) -> bool {
    let texts = rows.iter().map(|&row| &texts[row as usize]);
    let sample: Vec<&String> = texts.filter(|text| !text.is_empty()).take(200).collect();
    let long_texts = sample
        .iter()
        .filter(|text| text.unicode_words().nth(MIN_PROSE_WORDS - 1).is_some());
    2 * long_texts.count() > sample.len()
}

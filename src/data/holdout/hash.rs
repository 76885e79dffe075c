//! Row keys: hashes of cell values that do not depend on column order, separator or number format.
//!
//! Sessions store these keys, so the hash functions are written out and must never change.

use std::{borrow::Cow, hint::select_unpredictable, sync::OnceLock};

use foldhash::HashMap;
use rayon::prelude::*;
use unicode_normalization::UnicodeNormalization;

use crate::data::{
    RawTable, infer::numeric_parser::NumericParser, normalize::find_column,
    notation::parse_finite_float, read::record_batch::RecordBatch,
};

/// The hash of every missing cell.
pub const MISSING_HASH: u64 = 0;

/// The cells that hash as missing. Unlike the reader's markers, these never change.
const MISSING_SPELLINGS: &str = "|?|na|n/a|n.a.|nan|null|<na>|#n/a|#div/0!|#value!|#ref!|#num!|#name?|-|--|–|—|.|unknown|missing|nat|not available";

/// SplitMix64.
pub fn splitmix64(x: u64) -> u64 {
    let x = x.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let x = (x ^ (x >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    x ^ (x >> 31)
}

/// FNV-1a over the characters, ignoring letter case, whitespace and Unicode normal form.
fn hash_text(text: &str) -> u64 {
    fn hash_chars(chars: impl Iterator<Item = char>) -> u64 {
        let chars = chars.filter(|c| !c.is_whitespace());
        let chars = chars.flat_map(char::to_lowercase);
        chars.fold(0xCBF2_9CE4_8422_2325, |hash, c| {
            (hash ^ u64::from(c)).wrapping_mul(0x0100_0000_01B3)
        })
    }
    match text.is_ascii() {
        true => hash_chars(text.chars()),
        false => hash_chars(text.nfkc()),
    }
}

/// Fractions are compared in single precision, because spreadsheets round them when they save.
fn hash_number(value: f64) -> u64 {
    // From 2^52 every value is whole, so adding that rounds a smaller one. `fract` is a library call.
    const MIN_WHOLE: f64 = (1_u64 << 52) as f64;
    let magnitude = value.abs();
    let is_whole = (magnitude >= MIN_WHOLE) | (magnitude + MIN_WHOLE - MIN_WHOLE == magnitude);
    let rounded = f64::from_bits(select_unpredictable(
        is_whole,
        value.to_bits(),
        f64::from(value as f32).to_bits(),
    ));
    // Adding zero turns -0.0 into 0.0.
    splitmix64((rounded + 0.0).to_bits())
}

/// Hashes the cells of one column by their values.
struct ColumnHasher<'a> {
    raw_table: &'a RawTable,
    index: usize,
    numbers: NumericParser<'a>,
    dates: OnceLock<NumericParser<'a>>,
}

impl<'a> ColumnHasher<'a> {
    fn new(raw_table: &'a RawTable, index: usize) -> ColumnHasher<'a> {
        let source = (&raw_table.batches[..], index, raw_table.number_style);
        ColumnHasher {
            raw_table,
            index,
            numbers: NumericParser::new(source, false, None, &[]),
            dates: OnceLock::new(),
        }
    }

    fn hash_cell(&self, cell: &str) -> u64 {
        if parse_finite_float(cell).is_none() {
            if MISSING_SPELLINGS
                .split('|')
                .any(|marker| marker.eq_ignore_ascii_case(cell))
            {
                return MISSING_HASH;
            } else if cell.starts_with(char::is_alphabetic) {
                return hash_text(cell);
            }
        }
        let source = (
            &self.raw_table.batches[..],
            self.index,
            self.raw_table.number_style,
        );
        let get_dates = || {
            self.dates
                .get_or_init(|| NumericParser::new(source, true, None, &[]))
        };
        let value = (self.numbers.parse_cell(cell)).or_else(|_| get_dates().parse_cell(cell));
        value
            .ok()
            .filter(|value| !value.is_nan())
            .map_or_else(|| hash_text(cell), hash_number)
    }

    /// Calls `update` with each of `keys` and the hash of that row's cell in `batch`.
    fn update_keys(&self, batch: &RecordBatch, keys: &mut [u64], update: impl Fn(&mut u64, u64)) {
        let cells = &batch.columns[self.index];
        let numbers = self.numbers.get_plain_numbers(cells);
        let mut cache: HashMap<&str, u64> = HashMap::default();
        for (row, key) in keys.iter_mut().enumerate() {
            let hash = match numbers.get(row) {
                Some(value) if !value.is_nan() => hash_number(*value),
                _ => *cache
                    .entry(cells.get_cell(row))
                    .or_insert_with_key(|cell| self.hash_cell(cell)),
            };
            update(key, hash);
        }
    }
}

/// One key for each row. `fill` sets the keys of one batch, which start at zero.
fn build_keys(raw_table: &RawTable, fill: impl Fn(&RecordBatch, &mut [u64]) + Sync) -> Vec<u64> {
    let mut keys = vec![0; raw_table.get_row_count()];
    let mut remaining_keys = &mut keys[..];
    let batches: Vec<_> = (raw_table.batches.iter())
        .filter_map(|batch| {
            Some((
                batch,
                remaining_keys.split_off_mut(..batch.row_numbers.len())?,
            ))
        })
        .collect();
    batches
        .into_par_iter()
        .for_each(|(batch, keys)| fill(batch, keys));
    keys
}

/// The hash of each cell's value in the column at `index`.
pub fn hash_column(raw_table: &RawTable, index: usize) -> Vec<u64> {
    let hasher = ColumnHasher::new(raw_table, index);
    build_keys(raw_table, |batch, keys| {
        hasher.update_keys(batch, keys, |key, hash| *key = hash)
    })
}

/// Each row's key over the columns in `names`. A column that `raw_table` lacks counts as missing.
pub fn hash_rows(raw_table: &RawTable, names: &[String]) -> Vec<u64> {
    let build_hasher = |name: &String| {
        let index = find_column(raw_table.get_headers(), name)?;
        Some((hash_text(name), ColumnHasher::new(raw_table, index)))
    };
    let hashers: Vec<_> = names.par_iter().filter_map(build_hasher).collect();
    build_keys(raw_table, |batch, keys| {
        for (salt, hasher) in &hashers {
            hasher.update_keys(batch, keys, |key, hash| {
                if hash != MISSING_HASH {
                    *key = key.wrapping_add(splitmix64(salt ^ hash));
                }
            });
        }
    })
}

/// [`hash_rows`] for a table's value columns. The first result is kept, since choosing the holdout
/// and building the dataset both need it.
pub fn hash_value_columns<'a>(raw_table: &'a RawTable, names: &[String]) -> Cow<'a, [u64]> {
    match raw_table.value_keys.get() {
        Some((cached_names, keys)) if cached_names == names => Cow::Borrowed(keys),
        _ => {
            // Computed outside the cell, because rayon may run another caller on this thread meanwhile.
            let keys = hash_rows(raw_table, names);
            raw_table
                .value_keys
                .get_or_init(|| (names.to_vec(), keys.clone()));
            Cow::Owned(keys)
        }
    }
}

/// The keys over the union of two disjoint sets of columns.
pub fn add_keys(mut keys: Vec<u64>, other_keys: &[u64]) -> Vec<u64> {
    for (key, other) in keys.iter_mut().zip(other_keys) {
        *key = key.wrapping_add(*other);
    }
    keys
}

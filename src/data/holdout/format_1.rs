//! How format 1 matches an added file's rows. Its sessions refer to rows by index, so they open with
//! this matching until their data files change.

use std::{
    collections::{HashMap, VecDeque},
    hash::{DefaultHasher, Hash, Hasher},
};

use crate::data::{Column, RowIndex, Table};

fn hash_row(table: &Table, row: usize) -> u64 {
    let mut hasher = DefaultHasher::new();
    for column in &table.columns {
        match column {
            Column::Number(values) => values[row].to_bits().hash(&mut hasher),
            Column::Category(codes) => codes[row].hash(&mut hasher),
            Column::Text(texts) => texts[row].hash(&mut hasher),
        }
    }
    hasher.finish()
}

/// Returns (duplicate, original) for each row from `first_new_row` on that equals an earlier row.
pub fn find_duplicate_rows(
    table: &Table,
    existing_rows: &[RowIndex],
    first_new_row: usize,
) -> Vec<(usize, RowIndex)> {
    let mut rows_by_hash: HashMap<u64, VecDeque<RowIndex>> = HashMap::new();
    existing_rows.iter().for_each(|&row| {
        rows_by_hash
            .entry(hash_row(table, row as usize))
            .or_default()
            .push_back(row)
    });
    let distinct_ratio = rows_by_hash.len() as f64 / existing_rows.len() as f64;
    let new_rows = first_new_row..table.row_count;
    let match_row = |row| {
        Some((
            row,
            rows_by_hash.get_mut(&hash_row(table, row))?.pop_front()?,
        ))
    };
    let pairs: Vec<_> = new_rows.clone().filter_map(match_row).collect();
    // If distinct cases often have equal values, single matches may be coincidental, so the entire
    // file must match.
    let all_match = pairs.len() == new_rows.len().min(existing_rows.len())
        && (distinct_ratio >= 0.5 || new_rows.len() == existing_rows.len());
    if distinct_ratio >= 0.9 || all_match {
        pairs
    } else {
        vec![]
    }
}

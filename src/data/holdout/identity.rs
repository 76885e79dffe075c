//! Which columns identify a row, and which rows must be on the same side of the holdout.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::hash::{MISSING_HASH, add_keys, hash_column, hash_rows, hash_value_columns};
use crate::{
    data::{
        ParseError, RawTable,
        infer::identifier::{
            find_group_column, has_id_suffix, is_row_counter, is_subject_name, is_unique_id,
        },
        normalize::find_column,
        read::raw_table::require_column,
    },
    task::TaskFile,
};

/// With fewer distinct rows than this, holding out whole sets of equal rows gives no usable score.
const MIN_DUPLICATE_GROUPS: usize = 15;
/// Cells that are longer than this on average can be free text.
const MAX_MEAN_CODE_BYTES: usize = 15;

/// The target is in no list of columns, so filling in a label changes no key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RowIdentity {
    /// Rows that agree on these columns are duplicates.
    pub value_columns: Vec<String>,
    /// Columns with a different value in every row. The first links rows between files.
    pub id_columns: Vec<String>,
    /// Rows with one value in this column are on one side.
    pub group_column: Option<String>,
    /// The columns have so few combinations that equal rows are different cases.
    pub is_coarse: bool,
}

/// One entry for each row of a table.
#[derive(Default)]
pub struct RowKeys {
    /// Equal for the same case in two files.
    pub case_keys: Vec<u64>,
    /// Equal for rows that must be on one side. `None` is a group of one row.
    pub group_keys: Vec<Option<u64>>,
    /// Like `group_keys`, but for rows of different files, where a unique id decides.
    pub link_keys: Vec<Option<u64>>,
}

impl RowKeys {
    pub fn append(&mut self, other: RowKeys) {
        if self.case_keys.is_empty() {
            *self = other;
            return;
        }
        self.case_keys.extend(other.case_keys);
        self.group_keys.extend(other.group_keys);
        self.link_keys.extend(other.link_keys);
    }
}

impl RowIdentity {
    /// Reads every row but no label. `group` overrides the detected group column.
    pub(in crate::data) fn detect(
        raw_table: &RawTable,
        file: &TaskFile,
        group: Option<&str>,
    ) -> Result<(RowIdentity, RowKeys), ParseError> {
        let headers = raw_table.get_headers();
        let target = find_column(headers, file.target.as_deref().unwrap_or("class"));
        let candidates: Vec<usize> = (0..headers.len())
            .filter(|&index| Some(index) != target)
            .collect();
        let group_index = match group {
            Some(name) => Some(require_column(headers, name)?),
            None => find_group_column(raw_table, &candidates),
        };
        if let Some(index) = group_index.filter(|&index| Some(index) == target) {
            return Err(ParseError::GroupIsTarget(headers[index].clone()));
        }
        let (mut ids, mut values): (Vec<usize>, Vec<usize>) = candidates
            .into_par_iter()
            .partition(|&index| Some(index) != group_index && is_unique_id(raw_table, index));
        let ignored = file.features.iter();
        let ignored: Vec<usize> = ignored
            .filter(|(_, feature)| feature.ignore == Some(true))
            .filter_map(|(name, _)| find_column(headers, name))
            .collect();
        values.retain(|&index| Some(index) == group_index || !ignored.contains(&index));
        let get_names = |indices: &[usize]| -> Vec<String> {
            let names = indices.iter().map(|&index| headers[index].clone());
            names.collect()
        };
        let value_keys = hash_value_columns(raw_table, &get_names(&values));
        let is_coarse = are_duplicates_coincidental(raw_table, &values, &value_keys);
        // Saving a sorted table often renumbers a row counter, so it is used only as a last resort.
        ids.retain(|&index| {
            let name = &headers[index];
            !is_row_counter(raw_table, index)
                || is_subject_name(name)
                || (is_coarse && has_id_suffix(name))
        });
        ids.sort_by_key(|&index| (!is_subject_name(&headers[index]), &headers[index]));
        let identity = RowIdentity {
            value_columns: get_names(&values),
            id_columns: get_names(&ids),
            group_column: group_index.map(|index| headers[index].clone()),
            is_coarse,
        };
        let keys = identity.complete_keys(raw_table, &value_keys);
        Ok((identity, keys))
    }

    /// Whether equal case keys can belong to different cases.
    pub fn is_ambiguous(&self) -> bool {
        self.is_coarse && self.id_columns.is_empty()
    }

    /// This identity over the columns that all of `raw_tables` have.
    pub(in crate::data) fn restrict_to(&self, raw_tables: &[RawTable]) -> RowIdentity {
        let is_shared = |name: &String| {
            let mut raw_tables = raw_tables.iter();
            raw_tables.all(|raw_table| find_column(raw_table.get_headers(), name).is_some())
        };
        let mut identity = self.clone();
        identity.value_columns.retain(is_shared);
        identity.id_columns.retain(is_shared);
        // Rows of different groups may differ in nothing but the column that was dropped.
        identity.is_coarse |= self.group_column.iter().any(|name| !is_shared(name));
        identity
    }

    pub(in crate::data) fn compute_keys(&self, raw_table: &RawTable) -> RowKeys {
        self.complete_keys(
            raw_table,
            &hash_value_columns(raw_table, &self.value_columns),
        )
    }

    fn complete_keys(&self, raw_table: &RawTable, value_keys: &[u64]) -> RowKeys {
        let mut case_keys = add_keys(hash_rows(raw_table, &self.id_columns), value_keys);
        // 48 bits are exact in every JSON reader, and do not collide in a table that fits in memory.
        case_keys.iter_mut().for_each(|key| *key >>= 16);
        let build_groups = |column: Option<&String>, fallback_keys: &[u64], use_fallback: bool| {
            let index = column.and_then(|name| find_column(raw_table.get_headers(), name));
            let cells = index.map(|index| hash_column(raw_table, index));
            let keys = fallback_keys.iter().enumerate().map(|(row, &fallback)| {
                let cell = cells.as_ref().map(|cells| cells[row]);
                cell.filter(|&cell| cell != MISSING_HASH)
                    .or(use_fallback.then_some(fallback))
            });
            keys.collect()
        };
        let group_column = self.group_column.as_ref();
        let link_column = group_column.or(self.id_columns.first());
        RowKeys {
            group_keys: build_groups(group_column, value_keys, !self.is_coarse),
            link_keys: build_groups(link_column, &case_keys, !self.is_ambiguous()),
            case_keys,
        }
    }
}

/// Whether the column has too many values, and too long ones, to be equal in two cases by chance.
fn is_free_text(raw_table: &RawTable, index: usize) -> bool {
    let byte_count: usize = raw_table.iter_cells(index).map(str::len).sum();
    byte_count > MAX_MEAN_CODE_BYTES * raw_table.get_row_count()
        && raw_table.iter_cells(index).collect::<HashSet<_>>().len() > 2 * MIN_DUPLICATE_GROUPS
}

/// Whether independent cases would give about as few distinct rows as `keys` holds.
fn are_duplicates_coincidental(raw_table: &RawTable, columns: &[usize], keys: &[u64]) -> bool {
    let group_ids = assign_group_ids(keys.iter().copied().map(Some));
    let distinct_count = (0..).zip(group_ids).filter(|(row, id)| row == id).count();
    // The estimate below takes any single column for a code, even one of prose or measurements.
    let is_nearly_distinct = 10 * distinct_count > 9 * keys.len();
    if is_nearly_distinct || columns.iter().any(|&index| is_free_text(raw_table, index)) {
        return false;
    }
    let row_count = keys.len() as f64;
    let compute_collision_rate = |&index: &usize| {
        let mut counts: HashMap<u64, u64> = HashMap::default();
        for cell in hash_column(raw_table, index) {
            *counts.entry(cell).or_default() += 1;
        }
        counts.values().map(|count| count * count).sum::<u64>() as f64 / row_count.powi(2)
    };
    let collision_rates: Vec<f64> = columns.par_iter().map(compute_collision_rate).collect();
    // The mean number of rows for each combination of values, if the columns are independent.
    let occupancy = row_count * collision_rates.iter().product::<f64>();
    let expected_distinct = row_count * -(-occupancy).exp_m1() / occupancy;
    occupancy >= 0.25
        && (distinct_count < MIN_DUPLICATE_GROUPS
            || distinct_count as f64 >= 0.6 * expected_distinct)
}

/// For each row, the index of the first row with the same key.
pub fn assign_group_ids(keys: impl ExactSizeIterator<Item = Option<u64>> + Clone) -> Vec<u32> {
    // Most keys are unique. Two bitmaps that fit in the CPU cache keep those out of the hash map.
    let slot_bits = (8 * keys.len()).max(64).next_power_of_two().ilog2();
    let get_slot = |key: u64| {
        let slot = key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - slot_bits);
        (slot as usize / 64, 1_u64 << (slot % 64))
    };
    let mut bitmaps = vec![(0, 0); 1 << (slot_bits - 6)];
    for (word, bit) in keys.clone().flatten().map(get_slot) {
        let (occupied, shared) = &mut bitmaps[word];
        *shared |= *occupied & bit;
        *occupied |= bit;
    }
    let may_repeat = |key: &u64| {
        let (word, bit) = get_slot(*key);
        bitmaps[word].1 & bit != 0
    };
    let mut first_rows: HashMap<u64, u32> = HashMap::default();
    let rows = keys.zip(0..);
    rows.map(|(key, row)| {
        key.filter(may_repeat)
            .map_or(row, |key| *first_rows.entry(key).or_insert(row))
    })
    .collect()
}

//! The seeded choice of held-out rows, made once for a session and then stored.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{
    hash::{hash_column, splitmix64},
    identity::{RowIdentity, RowKeys},
    row_set::RowSet,
};
use crate::{
    data::{DataError, ParseError, RawTable, RowIndex, normalize::find_column},
    task::TaskFile,
};

/// Holds column names and row indices but no cell, so exports may include it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Partition {
    pub identity: RowIdentity,
    /// The held-out rows of the first data file.
    pub held_out: RowSet,
    /// The held-out rows are those whose priority is below this. `None` once rows have been added.
    pub priority_cutoff: Option<u32>,
}

/// The number of rows to hold out. At least one row is left to work with.
pub(super) fn count_held_out(fraction: f64, row_count: usize) -> Result<usize, ParseError> {
    match (0.0..1.0).contains(&fraction) {
        true => Ok(((fraction * row_count as f64).round() as usize).min(row_count - 1)),
        false => Err(ParseError::InvalidHoldoutFraction(fraction)),
    }
}

/// A pseudo-random number for each row that is equal within a group and independent of row order.
fn compute_priorities(
    raw_table: &RawTable,
    target: &str,
    identity: &RowIdentity,
    keys: &RowKeys,
    seed: u64,
) -> Vec<u32> {
    // Equal rows of a coarse table differ only in their labels, so those are all that can keep a
    // row's side through a sort. Each row still has the same chance of being held out.
    let labels = find_column(raw_table.get_headers(), target)
        .filter(|_| identity.is_ambiguous())
        .map(|index| hash_column(raw_table, index));
    let mut occurrences: HashMap<u64, u64> = HashMap::default();
    let compute_priority = |row: usize| {
        let key = keys.group_keys[row].unwrap_or_else(|| {
            let key =
                splitmix64(keys.case_keys[row]) ^ labels.as_ref().map_or(0, |labels| labels[row]);
            let occurrence = occurrences.entry(key).or_default();
            *occurrence += 1;
            splitmix64(key).wrapping_add(*occurrence)
        });
        (splitmix64(splitmix64(seed) ^ key) >> 32) as u32
    };
    (0..raw_table.get_row_count())
        .map(compute_priority)
        .collect()
}

/// The priorities to hold out, ascending: the lowest ones, up to the total nearest `target_count`.
fn select_priorities(priorities: &[u32], target_count: usize) -> Vec<u32> {
    if target_count == 0 {
        return vec![];
    }
    let mut sorted = priorities.to_vec();
    sorted.sort_unstable();
    let groups = || sorted.chunk_by(|a, b| a == b);
    let mut count = 0;
    let selected: Vec<u32> = groups()
        .filter(|group| group.len() < 2 * target_count)
        .take_while(|group| {
            count += group.len();
            2 * count < 2 * target_count + group.len() && count < sorted.len()
        })
        .map(|group| group[0])
        .collect();
    if !selected.is_empty() {
        return selected;
    }
    // Every group is too large, and the smallest is still better than no holdout.
    let smallest = groups().min_by_key(|group| group.len());
    let smallest = smallest.filter(|group| group.len() < sorted.len());
    smallest.map(|group| group[0]).into_iter().collect()
}

fn collect_rows(priorities: &[u32], is_held_out: impl Fn(u32) -> bool) -> RowSet {
    let rows = (0 as RowIndex..).zip(priorities);
    rows.filter_map(|(row, &priority)| is_held_out(priority).then_some(row))
        .collect()
}

impl Partition {
    /// Holds out whole groups, about `fraction` of the rows. `group` names the group column.
    pub fn select(
        raw_table: &RawTable,
        file: &TaskFile,
        group: Option<&str>,
        fraction: f64,
        seed: u64,
    ) -> Result<Partition, DataError> {
        let attach_path = |error: ParseError| error.with_path(&raw_table.display_path);
        let target_count =
            count_held_out(fraction, raw_table.get_row_count()).map_err(attach_path)?;
        let (identity, keys) = RowIdentity::detect(raw_table, file, group).map_err(attach_path)?;
        let target = file.target.as_deref().unwrap_or("class");
        let priorities = compute_priorities(raw_table, target, &identity, &keys, seed);
        let selected = select_priorities(&priorities, target_count);
        if let Some(name) = group.filter(|_| selected.is_empty() && target_count > 0) {
            return Err(attach_path(ParseError::SingleGroup(name.into())));
        }
        Ok(Partition {
            identity,
            held_out: collect_rows(&priorities, |priority| {
                Some(&priority) <= selected.last() && selected.binary_search(&priority).is_ok()
            }),
            priority_cutoff: Some(selected.last().map_or(0, |last| last.saturating_add(1))),
        })
    }

    /// This partition for another file, from the rows' priorities alone.
    pub fn apply_cutoff(&self, raw_table: &RawTable, target: &str, seed: u64) -> Option<Partition> {
        let has_columns =
            self.identity.restrict_to(std::slice::from_ref(raw_table)) == self.identity;
        let cutoff = self.priority_cutoff.filter(|_| has_columns)?;
        let keys = self.identity.compute_keys(raw_table);
        let priorities = compute_priorities(raw_table, target, &self.identity, &keys, seed);
        Some(Partition {
            held_out: collect_rows(&priorities, |priority| priority < cutoff),
            ..self.clone()
        })
    }
}

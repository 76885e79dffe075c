//! Pairs the rows of a new file with the known rows, as multisets.

use foldhash::HashMap;

use super::hash::splitmix64;
use crate::{data::RowIndex, task::ClassId};

#[derive(Clone, Copy)]
pub struct KeyedRow {
    pub row: RowIndex,
    pub key: u64,
    pub label: Option<ClassId>,
}

/// For each of `new`, the known row that is the same case. No known row is used twice.
pub fn match_rows(known: &[KeyedRow], new: &[KeyedRow]) -> Vec<Option<RowIndex>> {
    let is_same_case = |(known, new): (&KeyedRow, &KeyedRow)| {
        known.key == new.key && known.label.is_none_or(|label| new.label == Some(label))
    };
    if known.iter().zip(new).all(is_same_case) {
        let rows = (0..new.len()).map(|index| known.get(index).map(|known| known.row));
        return rows.collect();
    }
    let mut matches = vec![None; new.len()];
    let mut is_matched = vec![false; known.len()];
    // Equal labels pair first, so that sorting cannot move a label across the holdout. Then labels
    // fill unlabelled rows, and last they correct labelled ones.
    for (compare_labels, unlabelled_only) in [(true, false), (false, true), (false, false)] {
        let get_key = |row: &KeyedRow| (row.key, row.label.filter(|_| compare_labels));
        let mut candidates: HashMap<_, Vec<usize>> = HashMap::default();
        for (index, row) in known.iter().enumerate().rev() {
            if !is_matched[index] && (row.label.is_none() || !unlabelled_only) {
                candidates.entry(get_key(row)).or_default().push(index);
            }
        }
        for (row, matched) in new.iter().zip(&mut matches) {
            if matched.is_none()
                && let Some(index) = candidates.get_mut(&get_key(row)).and_then(Vec::pop)
            {
                (*matched, is_matched[index]) = (Some(known[index].row), true);
            }
        }
    }
    matches
}

/// The number of keys in the shorter list that have no partner in the other.
fn count_unmatched(first: &[u64], second: &[u64]) -> usize {
    let mut counts: HashMap<u64, (usize, usize)> = HashMap::default();
    for &key in first {
        counts.entry(key).or_default().0 += 1;
    }
    for &key in second {
        counts.entry(key).or_default().1 += 1;
    }
    let matched_count: usize = counts.values().map(|&(a, b)| a.min(b)).sum();
    first.len().min(second.len()) - matched_count
}

/// For a coarse table, where any new case equals some known row: whether `new` repeats the known
/// rows. It does if it contains them, or if far more rows match than after a random permutation.
pub fn is_copy(known: &[KeyedRow], new: &[KeyedRow]) -> bool {
    let mut keys: Vec<u64> = known.iter().chain(new).map(|row| row.key).collect();
    let count_split = |keys: &[u64]| count_unmatched(&keys[..known.len()], &keys[known.len()..]);
    let observed = count_split(&keys);
    keys.sort_unstable();
    for index in 1..keys.len() {
        keys.swap(
            index,
            (splitmix64(index as u64) % (index as u64 + 1)) as usize,
        );
    }
    let contains_known = 10 * new.len() >= 9 * known.len() && 100 * observed <= known.len();
    contains_known || count_split(&keys) >= 5 + 3 * observed
}

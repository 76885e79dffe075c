//! What a session remembers of its rows, to find the same cases in another file.

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::{
    identity::{RowIdentity, RowKeys},
    matching::{KeyedRow, is_copy, match_rows},
    packed_keys,
    row_set::RowSet,
};
use crate::{data::RowIndex, task::ClassId};

/// A key confirms a guess at its row's values, so these never enter an export or a review copy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RowFingerprints {
    pub identity: RowIdentity,
    /// The case key of each row.
    #[serde(with = "packed_keys")]
    pub keys: Vec<u64>,
    /// The file's label for each row if `identity` is ambiguous, and otherwise empty.
    pub labels: Vec<Option<ClassId>>,
    pub working: RowSet,
    pub held_out: RowSet,
}

/// One entry for each row of a new file.
pub struct RowAssignment {
    /// The known row that is the same case.
    pub matches: Vec<Option<RowIndex>>,
    pub is_held_out: Vec<bool>,
}

impl RowFingerprints {
    /// A matched row keeps its side. Any other row is a working row, unless its group is held out.
    /// `known_links` holds the link keys of the known rows, if their file can still be read.
    pub(in crate::data) fn assign_rows(
        &self,
        known_links: &[Option<u64>],
        keys: &RowKeys,
        labels: &[Option<ClassId>],
    ) -> RowAssignment {
        let is_ambiguous = self.identity.is_ambiguous();
        let attach_labels = |keys: &[u64], labels: &[Option<ClassId>]| -> Vec<KeyedRow> {
            let rows = (0..).zip(keys).map(|(row, &key)| KeyedRow {
                row,
                key,
                label: labels
                    .get(row as usize)
                    .filter(|_| is_ambiguous)
                    .and_then(|label| *label),
            });
            rows.collect()
        };
        let mut known = attach_labels(&self.keys, &self.labels);
        known.retain(|known| self.working.contains(known.row) || self.held_out.contains(known.row));
        let new = attach_labels(&keys.case_keys, labels);
        let matches = match !is_ambiguous || is_copy(&known, &new) {
            true => match_rows(&known, &new),
            false => vec![None; new.len()],
        };
        let links_of_matches = matches.iter().zip(&keys.link_keys);
        let links = links_of_matches
            .filter_map(|(row, link)| Some(((*row)?, link)))
            .chain((0..).zip(known_links));
        let (mut held_out_links, mut working_links) = (HashSet::default(), HashSet::default());
        for (row, &link) in links {
            if self.held_out.contains(row) {
                held_out_links.extend(link);
            } else if self.working.contains(row) {
                working_links.extend(link);
            }
        }
        let is_held_out = |(matched, link): (&Option<RowIndex>, &Option<u64>)| match matched {
            Some(row) => self.held_out.contains(*row),
            None => link.is_some_and(|link: u64| {
                held_out_links.contains(&link) && !working_links.contains(&link)
            }),
        };
        RowAssignment {
            is_held_out: matches
                .iter()
                .zip(&keys.link_keys)
                .map(is_held_out)
                .collect(),
            matches,
        }
    }
}

//! The holdout of a session: a stored partition, or a seeded selection by row index.

use super::{
    hash::splitmix64,
    partition::{self, Partition},
};
use crate::data::{ParseError, RowIndex};

/// The rows to hold out of a first data file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Holdout {
    pub fraction: f64,
    pub seed: u64,
    /// `None` selects by row index from `fraction` and `seed`, as format 1 does.
    pub partition: Option<Partition>,
}

impl Holdout {
    pub const NONE: Holdout = Holdout {
        fraction: 0.0,
        seed: 0,
        partition: None,
    };

    /// For each row, whether it is held out. At least one working row remains.
    pub(in crate::data) fn compute_mask(&self, row_count: usize) -> Result<Vec<bool>, ParseError> {
        if let Some(Partition { held_out, .. }) = &self.partition {
            let mask: Vec<bool> = (0..row_count as RowIndex)
                .map(|row| held_out.contains(row))
                .collect();
            return match mask.contains(&false) {
                true => Ok(mask),
                false => Err(ParseError::NoWorkingRows),
            };
        }
        let count = partition::count_held_out(self.fraction, row_count)?;
        if count == 0 {
            return Ok(vec![false; row_count]);
        }
        let keys =
            || (0..row_count as u64).map(|row| splitmix64(splitmix64(self.seed).wrapping_add(row)));
        let cutoff = *keys().collect::<Vec<_>>().select_nth_unstable(count).1;
        Ok(keys().map(|key| key < cutoff).collect())
    }
}

//! Which rows are held out, and how a row keeps its side when its file changes.
//!
//! A [`Partition`] is chosen once from the cell values, before any type is inferred.
//! [`RowFingerprints`] then carry each row's side to an added or changed file.

mod fingerprints;
pub(super) mod format_1;
mod hash;
mod identity;
mod latest;
mod matching;
mod packed_keys;
mod partition;
mod row_set;
mod selection;
#[cfg(test)]
mod tests;

pub use fingerprints::{RowAssignment, RowFingerprints};
pub use identity::RowIdentity;
pub(super) use identity::{RowKeys, assign_group_ids};
pub use partition::Partition;
pub use row_set::RowSet;
pub use selection::Holdout;

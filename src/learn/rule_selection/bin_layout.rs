//! The codes of a binned feature, which fit the bits of a `u64`.

/// The last bin holds missing values and the categories too rare for their own bin.
pub const BIN_COUNT: usize = 64;

pub const MISSING_BIN: usize = BIN_COUNT - 1;

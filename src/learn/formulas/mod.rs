//! Suggests the ratios and differences of two columns that predict better than those columns do.

mod candidates;
pub(super) mod search;
mod shallow_tree;
#[cfg(test)]
mod tests;

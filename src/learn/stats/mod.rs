//! Arithmetic on class probabilities, counts and row sets.

pub mod bitset;
pub mod class_counts;
pub mod lbfgs;
pub mod probs;
pub mod resample;
pub mod sums;

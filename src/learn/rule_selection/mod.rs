//! Boosts an ensemble on the labels, and selects the few of its nodes that best approximate it.

pub mod bin_layout;
pub mod binned_rows;
pub mod boost;
pub mod cache;
pub mod candidate_rules;
pub mod rule_path;
pub mod sample_size;
pub mod select;
pub mod signs;
pub mod supervised_bins;

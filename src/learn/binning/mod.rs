//! The training rows, sampled and discretised once for all split searches.

mod bin_lookup;
pub mod binned_column;
pub mod exact_cut;
pub mod prose;
pub mod round_threshold;
pub mod synthetic_rows;
pub mod training_sample;

//! Fits a checklist to the teacher model's probabilities.

pub mod candidate_items;
pub mod problem;

//! The teacher model: class probabilities for every sampled row, from beliefs and labels.

pub mod blend;
pub mod branch_cache;
pub mod fit;
pub mod forest;
pub mod linear;
pub mod model;
pub mod pooling;
pub mod prior;
pub mod shrinkage;
mod solver;
pub mod text_scores;

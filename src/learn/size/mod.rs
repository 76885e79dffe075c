//! What a tree's size is judged by, and the limit that results.

pub mod curve;
pub mod limit;
pub mod objective;

//! Embeds a text feature, and scores each text for each class, which informs the teacher model.

pub mod cache;
mod class_scores;
pub mod corpus;
mod descriptions;
mod ridge;
mod word_vectors;

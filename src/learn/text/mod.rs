//! Searches for tests on text: phrase lists, and questions by critique and revision (ACT).

pub mod cases;
pub mod described_classes;
pub mod error_groups;
pub mod features;
pub mod imputation;
pub mod keywords;
pub mod paper;
pub mod phrases;
pub mod progress;
pub mod pseudo_labels;
pub mod question_generation;
pub mod question_scores;
pub mod question_search;
pub mod question_syntax;
pub mod ridge;
pub mod sampling;
pub mod successive_halving;
pub mod token_budget;

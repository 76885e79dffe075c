//! The splitters, which propose scored candidates for a node.

pub mod bin_partition;
pub mod categories;
pub mod guided;
pub mod histogram;
mod missing;
pub mod model_thresholds;
pub mod paper;
pub mod points;
pub mod question;
pub mod rerank;
mod screening;
pub mod similar;
pub mod splitter;
pub mod survey;
pub mod survey_details;
pub mod text;

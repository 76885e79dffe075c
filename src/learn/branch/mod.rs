//! The rows that reach one node, with their statistics.

pub mod attribution;
pub mod chance_gain;
pub mod lookup;
pub mod node_beliefs;
pub mod node_rows;
pub mod question_beliefs;
mod survey_lookup;
mod totals;

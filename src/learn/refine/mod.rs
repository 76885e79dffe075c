//! Improves the tests of an existing tree.

pub mod answers;
pub mod question_pass;
pub mod refiner;
pub mod tabular;
#[cfg(test)]
mod tests;

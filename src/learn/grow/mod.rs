//! The tree builder, which selects among the candidates and decides when to stop.

pub mod builder;
pub mod call_estimate;
pub mod cart;
mod counterfactual;
pub mod frontier;
pub mod strategy;

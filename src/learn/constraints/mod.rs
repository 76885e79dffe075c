//! The monotonic constraints that the expert has fixed.

pub mod direction;
pub mod monotone;

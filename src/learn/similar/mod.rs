//! Fits `similar` tests: their phrases and their margins.

pub mod margin;
pub mod preview;
pub mod search;
mod selection;

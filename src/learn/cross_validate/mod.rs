//! Cross-validates the growth procedure on the working rows, without model calls.

pub mod fold;
pub mod partition;
pub mod sizes;

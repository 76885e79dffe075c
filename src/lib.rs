//! Espalier grows a decision tree with a language model, for an expert to correct and approve.
//!
//! `docs/architecture.md` says what each module is for and which may import which.

pub mod cli;
pub mod controller;
pub mod data;
pub mod export;
pub mod learn;
pub mod llm;
pub mod metrics;
pub mod predict;
pub mod questions;
pub mod session;
pub mod task;
pub mod tree;
pub mod tui;
pub mod util;

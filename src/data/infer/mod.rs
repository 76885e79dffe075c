//! Infers the classes and feature types from string cells, and converts cells to typed columns.

mod ambiguity;
pub(super) mod boolean;
mod classes;
mod conventions;
pub(super) mod convert;
mod derived;
mod feature;
mod grades;
pub(super) mod identifier;
mod notes;
mod numeric_column;
pub(super) mod numeric_parser;
mod ordinal;
mod profile;
mod task;
mod value_labels;

//! Cross-validated scores of a tree or rule set, and the models that it is compared with.

mod cart;
pub mod comparators;
mod design;
pub mod folds;
mod logistic;
mod recurrence;
pub mod summary;

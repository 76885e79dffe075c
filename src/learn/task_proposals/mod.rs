//! Asks a model for what a task file lacks. No prompt contains a value from a table.

mod classes;
mod columns;
mod features;
mod formulas;
mod proposer;

pub use proposer::TaskProposer;

use crate::{llm, task::Task};

/// Proposes descriptions of a table's columns, and derived features.
pub fn propose_for_table(proposer: &mut TaskProposer, task: &Task) -> llm::Result<()> {
    columns::propose_column_descriptions(proposer, task)?;
    formulas::propose_formulas(proposer, task)
}

/// Proposes the case, the classes, their rates and the features of a task that has no table.
pub fn propose_task(proposer: &mut TaskProposer) -> llm::Result<()> {
    proposer.report_progress(0, features::PROPOSED_FEATURE_COUNT);
    classes::propose_case_and_classes(proposer)?;
    classes::propose_rates(proposer)?;
    features::complete_declared_features(proposer)?;
    features::propose_new_features(proposer)
}

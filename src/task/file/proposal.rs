//! An addition to a task file that a model proposes.

use super::{FeatureSpec, TaskFile};

#[derive(Clone, Debug, PartialEq)]
pub enum TaskProposal {
    Case(String),
    /// (label, phrase) pairs.
    Classes(Vec<(String, String)>),
    Rates(Vec<(String, f64)>),
    /// A new feature, or a declared one with its absent keys filled in.
    Feature(String, FeatureSpec),
}

impl TaskFile {
    pub fn apply_proposal(&mut self, proposal: TaskProposal) {
        match proposal {
            TaskProposal::Case(case) => self.case = Some(case),
            TaskProposal::Classes(classes) => self.classes = classes,
            TaskProposal::Rates(rates) => self.rates = rates,
            TaskProposal::Feature(name, spec) => *self.get_or_insert_feature(&name) = spec,
        }
    }
}

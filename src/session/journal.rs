//! The in-memory journal: the active transactions, and the records that undo does not affect.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use super::{
    EvidenceRecord, HoldoutEvaluation, ImportedHistory, JournalEntry, LlmCallRecord, Transaction,
};
use crate::{data::RowFingerprints, llm::TokenUsage, metrics::DriftReference};

#[derive(Default)]
pub struct Journal {
    /// Oldest first.
    pub transactions: Vec<Transaction>,
    /// Undone steps, each with its job transactions. The last is the next to redo.
    redo_stack: Vec<Vec<Transaction>>,
    /// Increases with each transaction, undo and redo, so it identifies a state within one run.
    pub state_version: u64,
    pub calls: Vec<LlmCallRecord>,
    pub usage: TokenUsage,
    /// `usage` by model name, because prices differ between models.
    pub usage_by_model: HashMap<String, TokenUsage>,
    pub holdout_evaluations: Vec<HoldoutEvaluation>,
    pub evidence_records: Vec<EvidenceRecord>,
    pub imported: Option<ImportedHistory>,
    /// The current path of each relocated data file, by content hash.
    pub relocated_paths: HashMap<String, PathBuf>,
    /// By the hashes of the data files that they describe.
    pub fingerprints: HashMap<String, Arc<RowFingerprints>>,
    /// By the same key as `fingerprints`.
    pub drift_references: HashMap<String, DriftReference>,
}

impl Journal {
    pub fn apply_entry(&mut self, entry: JournalEntry) {
        self.state_version += u64::from(matches!(
            entry,
            JournalEntry::Transaction(_) | JournalEntry::Undo(_) | JournalEntry::Redo(_)
        ));
        match entry {
            JournalEntry::Transaction(transaction) => {
                self.redo_stack.clear();
                self.transactions.push(transaction);
            }
            JournalEntry::Undo(_) => {
                let step = self
                    .find_last_step_index()
                    .map(|index| self.transactions.split_off(index));
                self.redo_stack.extend(step);
            }
            JournalEntry::Redo(_) => self
                .transactions
                .extend(self.redo_stack.pop().unwrap_or_default()),
            JournalEntry::Call(call) => {
                self.usage += call.exchange.usage;
                *self
                    .usage_by_model
                    .entry(call.exchange.model.clone())
                    .or_default() += call.exchange.usage;
                self.calls.push(call);
            }
            JournalEntry::HoldoutEvaluation(evaluation) => {
                self.holdout_evaluations.push(*evaluation)
            }
            JournalEntry::Evidence(record) => self.evidence_records.push(*record),
            JournalEntry::Imported(imported) => self.imported = Some(imported),
            JournalEntry::Fingerprints { sources, rows } => {
                drop(self.fingerprints.insert(sources, rows))
            }
            JournalEntry::DriftReference { sources, reference } => {
                drop(self.drift_references.insert(sources, reference))
            }
            JournalEntry::Moved { hash, path } => drop(self.relocated_paths.insert(hash, path)),
        }
    }

    /// How often the held-out score was opened, in this session or before its tree was imported.
    pub fn count_looks(&self) -> usize {
        let imported_count = self
            .imported
            .as_ref()
            .map_or(0, |imported| imported.holdout_evaluation_count);
        imported_count.saturating_add(self.holdout_evaluations.len())
    }

    fn find_last_step_index(&self) -> Option<usize> {
        self.transactions
            .iter()
            .rposition(|transaction| transaction.step.is_some())
    }

    /// The description of the step that undo would revert.
    pub fn peek_undo_step(&self) -> Option<&str> {
        self.transactions[self.find_last_step_index()?]
            .step
            .as_deref()
    }

    pub fn peek_redo_step(&self) -> Option<&str> {
        self.redo_stack.last()?[0].step.as_deref()
    }
}

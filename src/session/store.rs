//! An open session: its file, its journal and the state that they replay to.

use std::{
    cell::LazyCell,
    path::{Path, PathBuf},
};

use super::{
    FORMAT_VERSION, HoldoutEvaluation, Journal, JournalEntry, Recovery, SessionError,
    SessionHeader, Transaction, failed_answers, file, format_1, hash, migration,
    replay::{self, apply_and_bind, replay_transactions},
    writer::JournalWriter,
};
use crate::{
    data::DataSource,
    metrics::{DriftReference, Evidence},
    tree::{InvalidEvent, QuestionAnswers, TreeState},
};

pub struct Session {
    path: PathBuf,
    header: SessionHeader,
    journal: Journal,
    state: TreeState,
    /// `None` when the session is read-only.
    writer: Option<JournalWriter>,
    /// The format of the file, which stays older than [`FORMAT_VERSION`] until the first edit.
    file_format: u32,
    /// Oldest first.
    recoveries: Vec<Recovery>,
    reported_recovery_count: usize,
}

impl Session {
    pub fn create(
        path: &Path,
        header: &SessionHeader,
        entries: &[JournalEntry],
        force: bool,
    ) -> Result<Session, SessionError> {
        let mut entries = entries.to_vec();
        apply_new_entries(&mut replay_transactions(header, &[])?, &mut entries)?;
        file::create_session_file(path, header, &entries, force)?;
        Session::open(path)
    }

    /// Opens a session for editing, with an exclusive write lock.
    pub fn open(path: &Path) -> Result<Session, SessionError> {
        let (contents, writer) = JournalWriter::open(path)?;
        Session::replay(path, contents, Some(writer))
    }

    /// Opens a session without locking, so it may be open for editing in another process.
    pub fn open_read_only(path: &Path) -> Result<Session, SessionError> {
        Session::replay(path, file::read_session_file(path)?, None)
    }

    fn replay(
        path: &Path,
        mut contents: file::SessionContents,
        writer: Option<JournalWriter>,
    ) -> Result<Session, SessionError> {
        let file_format = contents.header.version;
        migration::migrate(&mut contents).map_err(SessionError::from_replay(path))?;
        let mut journal = Journal::default();
        contents
            .entries
            .into_iter()
            .for_each(|entry| journal.apply_entry(entry));
        let state = replay_transactions(&contents.header, &journal.transactions)
            .map_err(SessionError::from_replay(path))?;
        Ok(Session {
            path: path.into(),
            header: contents.header,
            journal,
            state,
            writer,
            file_format,
            recoveries: vec![],
            reported_recovery_count: 0,
        })
    }

    pub fn get_path(&self) -> &Path {
        &self.path
    }

    pub fn get_header(&self) -> &SessionHeader {
        &self.header
    }

    pub fn get_state(&self) -> &TreeState {
        &self.state
    }

    pub fn get_journal(&self) -> &Journal {
        &self.journal
    }

    pub fn is_writable(&self) -> bool {
        self.writer.is_some()
    }

    /// The state after the first `transaction_count` transactions.
    pub fn replay_prefix(&self, transaction_count: usize) -> TreeState {
        replay_transactions(
            &self.header,
            &self.journal.transactions[..transaction_count],
        )
        .expect("these transactions have been replayed")
    }

    /// Whether the tree is a draft because the file was altered before its latest approval.
    pub fn has_invalid_approval(&self) -> bool {
        let transactions = &self.journal.transactions;
        self.state.get_tree_approval().is_none()
            && transactions
                .iter()
                .rposition(Transaction::has_approval)
                .is_some_and(|index| {
                    !replay::is_approval_valid(self.replay_prefix(index), &transactions[index])
                })
    }

    /// Returns the recorded answers that do not need to be requested again.
    pub fn get_valid_answers(&self) -> QuestionAnswers {
        failed_answers::exclude_failed_answers(self.state.get_answers(), &self.journal)
    }

    /// The histograms of the current data files, if they have been loaded in this session.
    pub fn find_drift_reference(&self) -> Option<&DriftReference> {
        let sources = DataSource::join_hashes(self.state.get_sources());
        self.journal.drift_references.get(&sources)
    }

    /// The latest holdout evaluation that is for the current predictions.
    pub fn find_current_look(&self) -> Option<&HoldoutEvaluation> {
        let (current, format_1) = (
            LazyCell::new(|| hash::compute_fingerprint(&self.state)),
            LazyCell::new(|| format_1::compute_fingerprint(&self.state)),
        );
        self.journal.holdout_evaluations.iter().rfind(|evaluation| {
            match evaluation.tree_fingerprint.len() {
                // Format 1 scored the rows of a failed model call as missing values.
                format_1::FINGERPRINT_LENGTH => {
                    evaluation.tree_fingerprint == *format_1
                        && self.get_valid_answers() == *self.state.get_answers()
                }
                _ => evaluation.tree_fingerprint == *current,
            }
        })
    }

    /// The latest evidence that is for the current state.
    pub fn find_current_evidence(&self) -> Option<&Evidence> {
        let fingerprint = LazyCell::new(|| hash::compute_evidence_fingerprint(&self.state));
        let mut records = self.journal.evidence_records.iter();
        let record = records.rfind(|record| record.fingerprint == *fingerprint)?;
        Some(&record.evidence)
    }

    /// Each time that another program deleted or changed the file, oldest first.
    pub fn get_recoveries(&self) -> &[Recovery] {
        &self.recoveries
    }

    /// The recoveries since the last call.
    pub fn take_unreported_recoveries(&mut self) -> Vec<Recovery> {
        let start = std::mem::replace(&mut self.reported_recovery_count, self.recoveries.len());
        self.recoveries[start..].to_vec()
    }

    /// Saves the session again if it has new entries and its file was since deleted or changed.
    pub fn ensure_saved(&mut self) -> Result<(), SessionError> {
        match self
            .writer
            .as_ref()
            .is_some_and(JournalWriter::has_appended)
        {
            true => self.recover_file().map(drop),
            false => Ok(()),
        }
    }

    /// Returns the writer once its file holds exactly this session.
    fn recover_file(&mut self) -> Result<&mut JournalWriter, SessionError> {
        let writer = self.writer.as_mut().ok_or(SessionError::ReadOnly)?;
        if let Some(recovery) = writer.recover()? {
            self.path.clone_from(&recovery.saved_path);
            self.recoveries.push(recovery);
        }
        Ok(writer)
    }

    fn append_entries(&mut self, entries: &[JournalEntry]) -> Result<(), SessionError> {
        // Opening a session can record a moved data file, which every format reads alike.
        let is_edit = |entry: &JournalEntry| !matches!(entry, JournalEntry::Moved { .. });
        if self.file_format < FORMAT_VERSION && entries.iter().any(is_edit) {
            let writer = self.recover_file()?;
            let mut contents = writer.parse_contents()?;
            migration::migrate(&mut contents)?;
            writer.rewrite(&contents)?;
            self.file_format = FORMAT_VERSION;
        }
        let appended = self.recover_file()?.append(entries);
        appended.map_err(SessionError::from_write(&self.path))
    }

    /// Saves and applies `entries` atomically, with one write to disk.
    pub fn record_entries(&mut self, mut entries: Vec<JournalEntry>) -> Result<(), SessionError> {
        let mut state = self.state.clone();
        apply_new_entries(&mut state, &mut entries)?;
        let needs_replay = entries
            .iter()
            .any(|entry| matches!(entry, JournalEntry::Undo(_) | JournalEntry::Redo(_)));
        self.append_entries(&entries)?;
        entries
            .into_iter()
            .for_each(|entry| self.journal.apply_entry(entry));
        self.state = if needs_replay {
            replay_transactions(&self.header, &self.journal.transactions)?
        } else {
            state
        };
        Ok(())
    }

    /// Writes a new session with the first `transaction_count` transactions. With `for_review`, it
    /// omits every LLM call whose prompt derives from data rows, because a critique can quote a
    /// row.
    pub fn save_copy(
        &self,
        path: &Path,
        transaction_count: usize,
        for_review: bool,
    ) -> Result<(), SessionError> {
        let journal = &self.journal;
        let transactions = journal
            .transactions
            .get(..transaction_count)
            .ok_or_else(|| SessionError::Shortened(self.path.clone()))?;
        let calls = journal
            .calls
            .iter()
            .filter(|call| !(for_review && call.exchange.prompt.from_rows));
        let relocations = journal
            .relocated_paths
            .clone()
            .into_iter()
            .map(|(hash, path)| JournalEntry::Moved { hash, path });
        let fingerprints = (journal.fingerprints.clone().into_iter())
            .filter(|_| !for_review)
            .map(|(sources, rows)| JournalEntry::Fingerprints { sources, rows });
        let drift_references = (journal.drift_references.clone().into_iter())
            .map(|(sources, reference)| JournalEntry::DriftReference { sources, reference });
        let entries: Vec<JournalEntry> =
            (transactions.iter().cloned().map(JournalEntry::Transaction))
                .chain(calls.cloned().map(JournalEntry::Call))
                // Holdout evaluations are copied, so that forking cannot reset their count.
                .chain(journal.holdout_evaluations.iter().map(|evaluation| {
                    JournalEntry::HoldoutEvaluation(Box::new(evaluation.clone()))
                }))
                .chain(
                    (journal.evidence_records.iter().cloned().map(Box::new))
                        .map(JournalEntry::Evidence),
                )
                .chain(journal.imported.clone().map(JournalEntry::Imported))
                .chain(relocations)
                .chain(fingerprints)
                .chain(drift_references)
                .collect();
        file::create_session_file(path, &self.header, &entries, false)
    }
}

/// Applies the transactions among `entries`, and binds their approvals.
fn apply_new_entries(
    state: &mut TreeState,
    entries: &mut [JournalEntry],
) -> Result<(), InvalidEvent> {
    entries.iter_mut().try_for_each(|entry| match entry {
        JournalEntry::Transaction(transaction) => apply_and_bind(state, transaction),
        _ => Ok(()),
    })
}

//! The session journal: saving, replay and undo.
//!
//! A session's state always equals the result of replaying its file, because every event is
//! validated and written before it takes effect.

mod entry;
mod error;
mod failed_answers;
mod file;
pub mod format_1;
pub mod hash;
pub mod history;
mod journal;
mod migration;
pub mod redaction;
mod replay;
mod store;
mod writer;

pub use entry::{
    AuthorTimestamp, Change, EvidenceRecord, FORMAT_VERSION, HoldoutEvaluation, ImportedHistory,
    JournalEntry, LlmCallRecord, SessionHeader, Transaction,
};
pub use error::SessionError;
pub use file::is_session_file;
pub use journal::Journal;
pub use replay::apply_transaction;
pub use store::Session;
pub use writer::Recovery;

//! Converts the entries of a format 1 session, which stored no approval hashes, to format 2.

use jiff::SignedDuration;

use super::{
    FORMAT_VERSION, Journal, JournalEntry, Transaction,
    file::SessionContents,
    format_1,
    replay::{apply_and_bind, apply_transaction, replay_transactions},
};
use crate::tree::{InvalidEvent, TreeState};

/// Format 1 opened the held-out score within this time of an approval of the whole tree.
const AUTOMATIC_EVALUATION_DELAY: SignedDuration = SignedDuration::from_secs(1);

/// Binds each approval to the content that precedes it. A later format is left unchanged.
pub(super) fn migrate(contents: &mut SessionContents) -> Result<(), InvalidEvent> {
    if std::mem::replace(&mut contents.header.version, FORMAT_VERSION) == FORMAT_VERSION {
        return Ok(());
    }
    let mut journal = Journal::default();
    // The state after the first `transaction_count` transactions of `journal`, advanced only when it is needed.
    let (mut state, mut transaction_count) = (replay_transactions(&contents.header, &[])?, 0);
    let mut remaining = contents.entries.as_mut_slice();
    while let Some((entry, later_entries)) = remaining.split_first_mut() {
        if let JournalEntry::Transaction(transaction) = entry
            && transaction.has_approval()
            && transaction.approval_hash.is_none()
        {
            for earlier_transaction in &journal.transactions[transaction_count..] {
                apply_transaction(&mut state, earlier_transaction)?;
            }
            transaction_count = journal.transactions.len();
            let mut approved_state = state.clone();
            apply_and_bind(&mut approved_state, transaction)?;
            if is_contradicted(transaction, &approved_state, later_entries.first()) {
                transaction.approval_hash = None;
            }
        }
        if !matches!(entry, JournalEntry::Call(_)) {
            journal.apply_entry(entry.clone());
        }
        if journal.transactions.len() < transaction_count {
            (state, transaction_count) = (replay_transactions(&contents.header, &[])?, 0);
        }
        remaining = later_entries;
    }
    Ok(())
}

/// Whether the holdout evaluation that came with an approving `transaction` scored a tree other than `state`.
/// That holdout evaluation is format 1's only evidence of what was approved.
fn is_contradicted(
    transaction: &Transaction,
    state: &TreeState,
    next_entry: Option<&JournalEntry>,
) -> bool {
    let Some(JournalEntry::HoldoutEvaluation(evaluation)) = next_entry else {
        return false;
    };
    let delay = evaluation.stamp.at.duration_since(transaction.stamp.at);
    (SignedDuration::ZERO..AUTOMATIC_EVALUATION_DELAY).contains(&delay)
        && evaluation.tree_fingerprint != format_1::compute_fingerprint(state)
}

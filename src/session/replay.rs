//! Applies transactions to a state. An approval counts only for the content that its transaction's hash names.

use super::{SessionHeader, Transaction, hash::compute_approval_hash};
use crate::tree::{InvalidEvent, TreeEvent, TreeState};

pub(super) fn replay_transactions(
    header: &SessionHeader,
    transactions: &[Transaction],
) -> Result<TreeState, InvalidEvent> {
    let mut state = TreeState::new(
        header.task.clone(),
        header.options.clone(),
        header.sources.clone(),
    );
    transactions
        .iter()
        .try_for_each(|transaction| apply_transaction(&mut state, transaction))?;
    Ok(state)
}

fn apply_events(state: &mut TreeState, events: Vec<&TreeEvent>) -> Result<(), InvalidEvent> {
    let mut events = events.into_iter().cloned();
    events.try_for_each(|event| state.apply(event))
}

/// Applies all of `transaction` except its approvals, and returns those with the hash that binds them.
fn apply_changes<'a>(
    state: &mut TreeState,
    transaction: &'a Transaction,
) -> Result<(Vec<&'a TreeEvent>, Option<String>), InvalidEvent> {
    let is_approval = |event: &&TreeEvent| matches!(event, TreeEvent::Approved { .. });
    let (approvals, changes): (Vec<_>, Vec<_>) = transaction.events.iter().partition(is_approval);
    apply_events(state, changes)?;
    let hash = (!approvals.is_empty()).then(|| compute_approval_hash(state, &approvals));
    Ok((approvals, hash))
}

/// Applies a stored transaction, without its approvals if they were given for other content.
pub fn apply_transaction(
    state: &mut TreeState,
    transaction: &Transaction,
) -> Result<(), InvalidEvent> {
    let (approvals, hash) = apply_changes(state, transaction)?;
    match hash == transaction.approval_hash {
        true => apply_events(state, approvals),
        false => Ok(()),
    }
}

/// Applies a new transaction, and binds its approvals to the resulting content.
pub(super) fn apply_and_bind(
    state: &mut TreeState,
    transaction: &mut Transaction,
) -> Result<(), InvalidEvent> {
    let (approvals, hash) = apply_changes(state, transaction)?;
    apply_events(state, approvals)?;
    transaction.approval_hash = hash;
    Ok(())
}

/// Whether the approvals in `transaction` were given for the content that it leaves `state` with.
pub(super) fn is_approval_valid(mut state: TreeState, transaction: &Transaction) -> bool {
    apply_changes(&mut state, transaction).is_ok_and(|(_, hash)| hash == transaction.approval_hash)
}

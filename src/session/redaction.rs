//! The history in an export: who did what, with nothing that describes a row.

use super::{Change, Journal, Transaction};
use crate::tree::{TreeEvent, TreeState};

const LABEL_STEP: &str = "label a row";

/// The steps in `journal` that led to `state`, after those of the tree that it was imported from.
pub fn collect_history(journal: &Journal, state: &TreeState) -> Vec<Change> {
    let imported = journal
        .imported
        .iter()
        .flat_map(|imported| &imported.history);
    // Redacted again, since a note can be deleted after the import.
    let imported = imported.map(|change| Change {
        what: redact_step_text(&change.what, state),
        ..change.clone()
    });
    let recorded = journal.transactions.iter().filter_map(|transaction| {
        Some(Change {
            by: transaction.stamp.by.clone(),
            at: transaction.stamp.at,
            what: redact_step(transaction, state)?,
        })
    });
    imported.chain(recorded).collect()
}

fn redact_step(transaction: &Transaction, state: &TreeState) -> Option<String> {
    let step = transaction.step.as_ref()?;
    // Switching the data file renumbers labels too, but its step names only the file.
    let events = &transaction.events;
    let is_label_step = events
        .iter()
        .any(|event| matches!(event, TreeEvent::Labelled { .. }))
        && !events
            .iter()
            .any(|event| matches!(event, TreeEvent::Sources(_)));
    Some(match &events[..] {
        _ if is_label_step => LABEL_STEP.into(),
        [TreeEvent::Noted { node, text }, ..] if !is_current_note(text, state) => {
            format!("note on node {node}")
        }
        _ => step.clone(),
    })
}

/// Redacts a step that is known only by its text, as in an exported tree.
pub fn redact_step_text(step: &str, state: &TreeState) -> String {
    match step.split_once(": ") {
        _ if step.starts_with("label row ") => LABEL_STEP.into(),
        Some((action, text))
            if action.starts_with("note on node ") && !is_current_note(text, state) =>
        {
            action.into()
        }
        _ => step.into(),
    }
}

/// A note may have been deleted because it described a case, so only current notes are quoted.
fn is_current_note(text: &str, state: &TreeState) -> bool {
    state.iter_nodes().any(|(_, node)| node.note.contains(text))
}

//! A job's result, for the expert to accept or reject.

use super::ConfirmationTicket;
use crate::tree::{NodeId, TreeEvent, TreeState, TreeTransaction};

#[derive(Clone, Debug)]
pub struct Proposal {
    pub ticket: ConfirmationTicket,
    pub node: NodeId,
    pub title: String,
    /// Consequences that the expert should read before accepting.
    pub notes: Vec<String>,
    pub events: Vec<TreeEvent>,
    pub resulting_state: TreeState,
    /// The user did not ask for it, so it must not take the keyboard focus.
    pub is_unsolicited: bool,
}

impl Proposal {
    pub(super) fn new(node: NodeId, title: String, transaction: TreeTransaction) -> Box<Proposal> {
        Box::new(Proposal {
            ticket: ConfirmationTicket::issue_next(),
            node,
            title,
            notes: vec![],
            is_unsolicited: false,
            resulting_state: transaction.get_state().clone(),
            events: transaction.into_events(),
        })
    }

    pub(super) fn with_notes(mut self: Box<Self>, notes: Vec<String>) -> Box<Proposal> {
        self.notes = notes;
        self
    }

    /// The description of the undo step: the title and the notes.
    pub fn format_step(&self) -> String {
        [std::slice::from_ref(&self.title), &self.notes]
            .concat()
            .join("; ")
    }
}

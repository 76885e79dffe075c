//! Confirmations. A reply carries the ticket of the request that was displayed, and is rejected if
//! that request is no longer pending.

use std::sync::atomic::{AtomicU64, Ordering};

/// Identifies one request for confirmation: a pending confirmation or a proposal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConfirmationTicket(u64);

impl ConfirmationTicket {
    /// Returns a ticket that is unique within the process, and so across open sessions.
    pub(super) fn issue_next() -> ConfirmationTicket {
        static NEXT_TICKET: AtomicU64 = AtomicU64::new(0);
        ConfirmationTicket(NEXT_TICKET.fetch_add(1, Ordering::Relaxed))
    }
}

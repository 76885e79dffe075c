//! Background jobs. Each works on a snapshot of the state, and reports through messages.

mod messages;
mod scheduler;

pub use messages::JobProgress;
pub(super) use messages::{CrossValidationResult, JobKind, JobMessage, JobOutcome};
pub(super) use scheduler::{JobInputs, JobScheduler, JobWork};

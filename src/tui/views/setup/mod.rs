//! The setup form for a new session.
//!
//! Each change produces a new plan and infers the task again, so the form always shows the task
//! that a session would start with.

mod features;
mod field_editors;
mod form;
mod formulas;
mod proposal_job;
mod proposals;
mod view;

pub use form::{SetupForm, start_new_session};

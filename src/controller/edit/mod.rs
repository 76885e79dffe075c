//! Manual edits: their conversion into events, and the jobs that run the slow ones.

mod bands;
mod beliefs;
mod category_order;
mod checklist;
mod derive;
mod editor;
mod graft;
mod plan;
mod queue;
mod size;
mod steer;
mod text_veto;
mod veto;

pub(super) use queue::{EditQueue, is_edit_pending, run_blocking_edit, start_edit};

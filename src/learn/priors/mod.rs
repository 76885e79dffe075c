//! Elicits beliefs about features from a language model.

pub mod ask;
mod ask_reply;
pub mod context;
pub mod elicitor;
pub mod explain;
pub mod mentions;
pub mod probe;
pub mod probe_wording;
mod quantity;
pub mod recognition;
pub mod reference_values;
pub mod relevance;
pub mod reply;
mod sentence;
pub mod steer;
mod summary;

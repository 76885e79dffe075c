//! The metrics screen: cross-validated or held-out scores, in pages.

mod dialogs;
mod drift;
mod pages;
mod plots;
mod view;

pub use drift::build_drift_picker;
pub use view::EvaluationView;

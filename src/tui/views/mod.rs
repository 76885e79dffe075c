//! The screens and dialogs that have their own state.

mod belief_review;
mod beliefs;
mod calls;
mod case_trace;
mod category_order;
mod condition_input;
mod evaluation;
mod history;
mod labelling;
mod question;
mod refinement;
mod rows;
mod rules;
mod setup;
mod size;
mod start;
mod test_editor;
mod try_case;

pub use belief_review::BeliefReviewView;
pub use beliefs::BeliefsView;
pub use calls::LlmCallsView;
pub use category_order::open_category_order_menu;
pub use evaluation::EvaluationView;
pub use history::HistoryView;
pub use labelling::LabellingView;
pub use question::build_question_dialog;
pub use refinement::RefinementView;
pub use rows::NodeRowsView;
pub use rules::RulesView;
pub use size::SizeView;
pub use start::{StartScreen, open_file};
pub use test_editor::{open_force_feature_menu, open_test_editor};
pub use try_case::TryCaseView;

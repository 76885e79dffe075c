//! The test that a split applies to a case, with one file for each kind of predicate.
//!
//! A new kind is a variant in `definition`, a file that implements `PredicateSemantics`, and one
//! arm in `dispatch`.

mod answer_classifier;
mod category;
mod compiled;
mod definition;
mod dispatch;
mod label;
mod mentions;
mod missing;
mod points;
mod question;
mod semantics;
mod similar;
mod threshold;

pub use answer_classifier::AnswerClassifier;
pub use compiled::{CompiledTest, QuestionAnswers, RoutingContext};
pub use definition::{ChecklistItem, Condition, PhraseContrast, Predicate, SplitTest, TestKind};
pub use dispatch::compute_feature_bound;
pub use label::{BranchLabel, LabelStyle};
pub use points::{
    MAX_CHECKLIST_ITEMS, MAX_ITEM_POINTS, compute_total_range, format_total_range, sum_points,
};

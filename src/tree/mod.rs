//! The tree state: nodes, rule sets, model beliefs and expert annotations. No I/O.
//!
//! All mutation goes through [`TreeState::apply`].

mod allowed_tests;
mod answers;
mod apply;
mod belief;
mod checklists;
mod clause;
mod decision_policy;
mod decisions;
mod error;
mod event;
mod explanation;
mod node;
mod node_id;
mod node_map;
mod options;
mod path;
mod predicate;
mod predict;
mod review;
mod review_state;
mod route;
mod rule_state;
pub(crate) mod rules;
mod split_direction;
mod state;
mod survey;
mod transaction;
mod ungrown;
mod validate;
mod veto;

pub use belief::{Belief, BeliefOverride, FeatureEffect, ReferenceValues};
pub use checklists::{Checklist, find_favoured_class};
pub use clause::Clause;
pub use decision_policy::{DecisionPolicy, argmax, select_display_class};
pub use error::InvalidEvent;
pub use event::TreeEvent;
pub use explanation::{Association, Explanation, FavouredValues};
pub use node::{
    Approval, Author, Candidate, Node, NodeEstimate, NodeKind, Probs, Split, StopReason,
    compute_gini,
};
pub use node_id::{MAX_DEPTH, NodeId, Side};
pub use options::{
    Criterion, ElicitationMode, GrowthMethod, GrowthOptions, TreeSize, count_complete_splits,
};
pub use predicate::{
    AnswerClassifier, BranchLabel, ChecklistItem, CompiledTest, Condition, LabelStyle,
    MAX_CHECKLIST_ITEMS, MAX_ITEM_POINTS, PhraseContrast, Predicate, QuestionAnswers,
    RoutingContext, SplitTest, TestKind, compute_feature_bound, compute_total_range,
    format_total_range, sum_points,
};
pub use predict::{Prediction, Predictions};
pub use review::{Annotation, Comment, CommentThread, Resolution, ReviewEvent};
pub use rules::{
    FIXED_POINT_SCALE, LlmBlend, MAX_RULES, Rule, RuleCountCurve, RuleMask, RuleSet, RuleVeto,
    to_fixed_point,
};

pub use state::TreeState;
pub use survey::BaseRateSource;
pub use transaction::TreeTransaction;
pub use veto::{Veto, VetoTarget};

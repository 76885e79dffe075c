//! Grows, estimates and calibrates a tree from model beliefs and any available labels.
//!
//! A teacher model combines the beliefs and labels into class probabilities for each row. Splitters
//! propose candidates from the rows that reach a node, a criterion scores them, and the tree builder
//! selects among them. A [`Learner`] holds the dataset and the caches that these share.

mod active_learning;
mod belief_review;
mod binning;
mod branch;
mod calibrate;
mod checklist;
mod checklist_editing;
mod constraints;
mod criterion;
mod cross_validate;
mod drift_reference;
mod error;
mod estimates;
mod fold_fits;
mod formulas;
mod grow;
mod hyperparameters;
mod inspect;
mod job_context;
mod learner;
mod lru_cache;
mod method;
mod parallel;
mod phrase_quality;
mod priors;
mod prune;
mod refine;
mod rule_selection;
mod rules;
mod similar;
mod size;
mod split;
mod stats;
mod task_proposals;
mod teacher;
mod text;
mod text_model;
mod validation;

#[cfg(test)]
mod tests;

pub use active_learning::suggest_row_to_label;
pub use belief_review::{DirectionQuestion, list_direction_questions};
pub use calibrate::calibrate_subtree;
pub use checklist_editing::{
    estimate_totals, is_item_monotone, propose_checklist, suggest_items, update_checklist_cuts,
};
pub use constraints::{
    direction::{format_direction, get_binary_order, has_directions, supports_direction},
    monotone::{DirectionConflict, DirectionCorrection, compute_direction_correction},
};
pub use cross_validate::sizes::{
    get_cached_size_curve, get_or_compute_size_curve, list_curve_states, select_size_limit,
};
pub use drift_reference::build_drift_reference;
pub use error::LearnError;
pub use estimates::{compute_initial_estimates, evaluate_test, recount_tree, reestimate_subtree};
pub use fold_fits::FoldFits;
pub use formulas::search::{FormulaSuggestion, suggest_formulas};
pub use grow::{
    builder::{NodeProposal, SplitDecision, TreeBuilder},
    call_estimate::estimate_call_count,
    frontier::Frontier,
};
pub use inspect::{
    EffectSummary, FeatureDistribution, FeatureImportance, compute_feature_distribution,
    compute_feature_importances, labels_contradict_prior, sample_numeric_values,
};
pub use job_context::JobContext;
pub use learner::Learner;
pub use priors::explain::{explain_association, find_believed_association};
pub use priors::steer::{FeaturePreference, is_steer_specific, read_steer};
pub use prune::{
    count_protected_nodes, has_expert_work, plan_child_swap, plan_reopening, plan_resize,
    plan_subtree_pruning,
};
pub use refine::{
    answers::{answer_working_rows, prune_alike_questions},
    question_pass::propose_questions,
    refiner::refine_subtree,
};
pub use rule_selection::signs::is_rule_monotone;
pub use rules::{
    baselines::{PromptContextKind, build_prompt_context},
    distill::{RuleCount, distill_rules, recount_rules},
    llm_classifier::{LlmClassifier, PromptContext, blend_probs, fit_llm_blend},
};
pub use similar::{
    margin::round_margin,
    preview::{SimilarPreview, preview_similar_test},
};
pub use size::{curve::SizeCurve, limit::SizeLimit, objective::SizeScore};
pub use split::{
    question::defers_questions,
    rerank::{find_best_split, rerank_candidates},
    similar::list_encoder_features,
};
pub use task_proposals::{TaskProposer, propose_for_table, propose_task};
pub use text::{
    features::{estimate_question_calls, select_question_features},
    progress::{SearchProgress, SplitAttempt, format_test_summary, is_same_test},
};
pub use validation::{
    comparators::{Comparators, fit_comparators},
    folds::get_or_fit_folds,
    summary::summarise_folds,
};

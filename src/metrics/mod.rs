//! Classification metrics, with the definitions that scikit-learn uses.
//!
//! They are computed from groups of rows that share a prediction, so the cost of scoring a tree
//! depends on its leaf count and not its row count.

mod audit;
mod curves;
mod drift;
mod drift_report;
mod group;
mod interval;
mod ranking;
mod scored_rows;
mod segments;
mod summary;
mod tables;
#[cfg(test)]
mod tests;
mod text_table;
mod validation;

pub use audit::{
    Cohort, CohortGroup, Evidence, FeatureSummary, Finding, FindingKind, LeakageSuspect,
    describe_constant_decision, find_leakage_suspects, list_findings,
};
pub use curves::{NetBenefit, ReliabilityBin};
pub use drift::{DriftLevel, DriftReference, FeatureHistogram, HistogramBins, StabilityIndex};
pub use drift_report::{DriftReport, FeatureDrift, SegmentDrift};
pub use group::{PredictionGroup, WeightSum};
pub use interval::{ConfidenceInterval, compute_wilson_interval};
pub use ranking::compute_auc;
pub use scored_rows::{ScoredRows, list_row_indices};
pub use segments::SegmentRates;
pub use summary::{Answerer, DiagnosticRates, InsufficientLabels, MIN_LABELS_TO_SCORE, Metrics};
pub use tables::{
    GroupMetrics, describe_rule_labels, tabulate_comparators, tabulate_confusion,
    tabulate_decision_curve, tabulate_groups, tabulate_leaves, tabulate_rules, tabulate_scores,
    tabulate_splits,
};
pub use text_table::TextTable;
pub use validation::{ComparatorScores, CrossValidation, FeatureScore, SplitRecurrence};

//! The results of cross-validation, and of the models that a tree is compared with.

use serde::{Deserialize, Serialize};

use super::summary::Metrics;

/// Out-of-fold scores of the procedure that made a tree or rule set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CrossValidation {
    pub fold_count: usize,
    pub metrics: Metrics,
    pub comparators: ComparatorScores,
    /// The size of each fold's tree or rule set.
    pub condition_counts: Vec<u32>,
    pub splits: Vec<SplitRecurrence>,
    /// What the scores do and do not cover, to be displayed with them.
    pub notes: Vec<String>,
}

impl CrossValidation {
    /// Qualifies the leaf or rule table of `metrics`.
    pub const SEGMENT_NOTE: &str = "Predicted is the mean out-of-fold probability. These rows chose the leaves or rules, so the observed rates, lift and gain are optimistic; held-out rows are free of that.";
}

/// How many folds found a split of the tree, or a rule, again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SplitRecurrence {
    /// The node id, or the rule's number from 1.
    pub id: u32,
    pub label: String,
    /// The number of folds that test the same features.
    pub feature_fold_count: usize,
    /// The number of folds that also divide the rows in nearly the same way.
    pub fold_count: usize,
    /// Whether every fold was given the split.
    pub is_locked: bool,
}

/// Each is `None` if that model could not be fitted or applied on equal terms.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ComparatorScores {
    pub cart: Option<Metrics>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub logistic: Option<Metrics>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub single_feature: Option<FeatureScore>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FeatureScore {
    /// Under cross-validation, the feature that most folds selected.
    pub feature: String,
    pub metrics: Metrics,
}

impl ComparatorScores {
    /// Each model's name and metrics.
    pub fn list_scores(&self) -> Vec<(String, &Metrics)> {
        let feature_score = self.single_feature.as_ref();
        let scores = [
            self.cart.as_ref().map(|metrics| ("CART".into(), metrics)),
            (self.logistic.as_ref()).map(|metrics| ("Logistic regression".into(), metrics)),
            feature_score.map(|score| (format!("{} alone", score.feature), &score.metrics)),
        ];
        scores.into_iter().flatten().collect()
    }
}

//! The summary metrics of a set of predictions.

use serde::{Deserialize, Serialize};

use super::{
    curves::{self, NetBenefit, ReliabilityBin},
    group::{PredictionGroup, WeightSum},
    interval::ConfidenceInterval,
    ranking::{self, compute_auc},
    segments::SegmentRates,
};
use crate::{task::ClassId, tree::TreeState};

/// The minimum number of labelled rows for computing metrics.
pub const MIN_LABELS_TO_SCORE: u64 = 10;

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error, Serialize)]
#[error("too few labels to score: {labelled}, and it takes {MIN_LABELS_TO_SCORE}")]
pub struct InsufficientLabels {
    pub labelled: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Metrics {
    pub labelled: u64,
    /// ROC AUC; the one-vs-rest macro average if multiclass. `None` unless two classes have at
    /// least two labels each.
    pub auc: Option<ConfidenceInterval>,
    pub accuracy: f64,
    pub balanced_accuracy: f64,
    /// The F1 score of class 0 in a binary task, otherwise the macro average.
    pub f1: f64,
    pub brier: f64,
    /// `confusion[label][decision]`, in rows.
    pub confusion: Vec<Vec<u64>>,
    /// The case weights of each cell of `confusion`. Empty if the rows are unweighted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub confusion_weights: Vec<Vec<WeightSum>>,
    /// The ROC curve of class 0 as (false positive rate, true positive rate), from (0, 0) to (1,
    /// 1).
    pub roc: Vec<(f64, f64)>,
    /// The reliability curve of class 0, in probability bins of width 0.1. Empty bins are omitted.
    pub reliability: Vec<ReliabilityBin>,
    /// The Kolmogorov-Smirnov distance between the scores of class 0 and those of the other classes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ks: Option<f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub decision_curve: Vec<NetBenefit>,
    /// The leaves that a row reaches, by descending probability of class 0.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub leaves: Vec<SegmentRates>,
    /// The rules that a row matches.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<SegmentRates>,
    /// `None` if the tree has no question.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answered_by: Option<Answerer>,
}

/// What answered a tree's questions for the scored rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answerer {
    Model,
    Classifier,
}

impl Answerer {
    pub fn get_description(self) -> &'static str {
        match self {
            Answerer::Model => "the model",
            Answerer::Classifier => "the fast route",
        }
    }
}

/// The rates of one class against the rest. A rate is `None` if its denominator is zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DiagnosticRates {
    pub sensitivity: Option<ConfidenceInterval>,
    pub specificity: Option<ConfidenceInterval>,
    pub ppv: Option<ConfidenceInterval>,
    pub npv: Option<ConfidenceInterval>,
}

impl DiagnosticRates {
    /// Each rate with its name.
    pub fn list_rates(self) -> [(&'static str, Option<ConfidenceInterval>); 4] {
        [
            ("Sensitivity", self.sensitivity),
            ("Specificity", self.specificity),
            ("PPV", self.ppv),
            ("NPV", self.npv),
        ]
    }
}

fn compute_mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    if count > 0.0 { sum / count } else { 0.0 }
}

impl Metrics {
    pub fn from_groups(groups: &[PredictionGroup]) -> Result<Metrics, InsufficientLabels> {
        let class_count = groups.first().map_or(0, |group| group.probs.len());
        let mut confusion = vec![vec![0; class_count]; class_count];
        let mut weights = vec![vec![WeightSum::default(); class_count]; class_count];
        let mut squared_error = 0.0;
        for group in groups {
            let sum_of_squares: f64 = group.probs.iter().map(|p| p * p).sum();
            for (label, &count) in group.counts.iter().enumerate() {
                let weight = group.get_weight(label);
                confusion[label][group.decision] += u64::from(count);
                weights[label][group.decision] = weights[label][group.decision] + weight;
                squared_error += weight.total * (sum_of_squares - 2.0 * group.probs[label] + 1.0);
            }
        }
        let labelled = confusion.iter().flatten().sum();
        let total_weight: f64 = weights.iter().flatten().map(|cell| cell.total).sum();
        if labelled < MIN_LABELS_TO_SCORE {
            return Err(InsufficientLabels { labelled });
        }
        let sum_correct = |class: usize| weights[class][class].total;
        let sum_actual = |class: usize| weights[class].iter().map(|cell| cell.total).sum::<f64>();
        let sum_predicted = |class: usize| weights.iter().map(|row| row[class].total).sum::<f64>();
        let scored_classes = (0..if class_count == 2 { 1 } else { class_count })
            .filter(|&c| sum_actual(c) + sum_predicted(c) > 0.0);
        let roc = ranking::compute_roc_curve(groups);
        let is_weighted = groups.iter().any(|group| !group.weights.is_empty());
        Ok(Metrics {
            labelled,
            auc: compute_auc(groups),
            accuracy: (0..class_count).map(sum_correct).sum::<f64>() / total_weight,
            balanced_accuracy: compute_mean(
                (0..class_count)
                    .filter(|&c| sum_actual(c) > 0.0)
                    .map(|c| sum_correct(c) / sum_actual(c)),
            ),
            f1: compute_mean(
                scored_classes.map(|c| 2.0 * sum_correct(c) / (sum_actual(c) + sum_predicted(c))),
            ),
            brier: squared_error / total_weight / if class_count == 2 { 2.0 } else { 1.0 },
            ks: roc.iter().map(|(x, y)| (y - x).abs()).reduce(f64::max),
            roc: ranking::downsample_curve(&roc),
            reliability: curves::compute_reliability_curve(groups),
            decision_curve: curves::compute_decision_curve(groups),
            confusion,
            answered_by: None,
            confusion_weights: if is_weighted { weights } else { vec![] },
            leaves: vec![],
            rules: vec![],
        })
    }

    /// Metrics on the training labels, computed from the label counts stored in `state` without
    /// reading any row. A rule set stores no weights, so its metrics are unweighted.
    pub fn from_recorded_counts(state: &TreeState) -> Result<Metrics, InsufficientLabels> {
        let groups: Vec<PredictionGroup> = match state.get_active_rule_set() {
            Some(rules) => {
                let costs = rules.compute_costs(state.get_policy());
                let cells = rules.label_counts.iter();
                cells
                    .map(|(mask, counts)| {
                        PredictionGroup::new(rules.predict_from_mask(*mask, &costs), counts.clone())
                    })
                    .collect()
            }
            None => {
                let leaves = state.compute_decisions().into_iter();
                let group = |(leaf, decision)| {
                    PredictionGroup::from_estimate(
                        &state[leaf].estimate,
                        state.compute_probs(leaf),
                        decision,
                    )
                };
                leaves.map(group).collect()
            }
        };
        Metrics::from_groups(&groups)
    }

    pub fn compute_diagnostic_rates(&self, class: ClassId) -> DiagnosticRates {
        // Indexed by whether the label is `class`, then by whether the decision is.
        let mut cells = [[WeightSum::default(); 2]; 2];
        for (label, counts) in self.confusion.iter().enumerate() {
            for (decision, &count) in counts.iter().enumerate() {
                let weights = self.confusion_weights.get(label);
                let weight = weights.and_then(|weights| weights.get(decision)).copied();
                let cell = &mut cells[usize::from(label == class)][usize::from(decision == class)];
                *cell = *cell + weight.unwrap_or(WeightSum::from_count(count as f64));
            }
        }
        let [
            [true_negatives, false_positives],
            [false_negatives, true_positives],
        ] = cells;
        let compute_rate = |correct: WeightSum, errors| {
            ConfidenceInterval::from_rate(correct.total, correct + errors)
        };
        DiagnosticRates {
            sensitivity: compute_rate(true_positives, false_negatives),
            specificity: compute_rate(true_negatives, false_positives),
            ppv: compute_rate(true_positives, false_positives),
            npv: compute_rate(true_negatives, false_negatives),
        }
    }

    /// The name and formatted value of each summary metric.
    pub fn format_summary(&self) -> [(&'static str, String); 5] {
        [
            (
                "AUC",
                self.auc
                    .map_or("too few labels".into(), |auc| format!("{auc:.3}")),
            ),
            ("Accuracy", format!("{:.3}", self.accuracy)),
            (
                "Balanced accuracy",
                format!("{:.3}", self.balanced_accuracy),
            ),
            ("F1", format!("{:.3}", self.f1)),
            ("Brier score", format!("{:.3}", self.brier)),
        ]
    }
}

//! The metrics of a set of predictions, overall and by group.

use std::collections::BTreeMap;

use super::PredictError;
use crate::{
    data::{RowIndex, normalize_text},
    metrics::{Answerer, ComparatorScores, GroupMetrics, InsufficientLabels, Metrics, ScoredRows},
    tree::{RoutingContext, TreeState},
};

/// The maximum number of groups in a breakdown of the metrics.
const MAX_GROUPS: usize = 100;

/// The group of the rows whose value in the grouping column is missing.
pub const UNKNOWN_GROUP_NAME: &str = "not known";

pub struct EvaluationReport {
    pub metrics: Result<Metrics, InsufficientLabels>,
    pub comparators: ComparatorScores,
    pub groups: Vec<GroupMetrics>,
}

impl EvaluationReport {
    pub fn with_answerer(mut self, answerer: Option<Answerer>) -> EvaluationReport {
        if let Ok(metrics) = &mut self.metrics {
            metrics.answered_by = answerer;
        }
        self
    }

    /// `get_group` returns a row's value in the column that the metrics are grouped by.
    pub fn new(
        scored_rows: &ScoredRows,
        state: &TreeState,
        routing: RoutingContext,
        get_group: Option<&dyn Fn(RowIndex) -> String>,
    ) -> Result<EvaluationReport, PredictError> {
        let mut groups: BTreeMap<String, (String, Vec<usize>)> = BTreeMap::new();
        let names =
            (get_group.into_iter()).flat_map(|get_group| scored_rows.iter_rows().map(get_group));
        for (index, name) in names.enumerate() {
            let (_, indices) = groups
                .entry(normalize_text(&name))
                .or_insert((name, vec![]));
            indices.push(index);
            if groups.len() > MAX_GROUPS {
                return Err(PredictError::TooManyGroups(MAX_GROUPS));
            }
        }
        Ok(EvaluationReport {
            metrics: scored_rows.compute_segmented_metrics(state, routing),
            comparators: ComparatorScores::default(),
            groups: groups
                .into_values()
                .map(|(name, indices)| (name, scored_rows.compute_subset_metrics(indices)))
                .collect(),
        })
    }
}

//! Labelled rows with their predictions, from one model or from one for each fold.

use std::collections::BTreeMap;

use super::{
    group::PredictionGroup,
    segments::{SegmentSums, compute_leaf_rates},
    summary::{InsufficientLabels, Metrics},
};
use crate::{
    data::{Dataset, RowIndex},
    task::ClassId,
    tree::{NodeId, Predictions, RoutingContext, TreeState},
};

struct ScoredRow {
    row: RowIndex,
    label: ClassId,
    weight: Option<f64>,
    /// An index into [`ScoredRows::empty_groups`].
    group_index: usize,
}

#[derive(Default)]
pub struct ScoredRows {
    /// One for each distinct prediction.
    empty_groups: Vec<PredictionGroup>,
    rows: Vec<ScoredRow>,
}

/// The rows of `labelled_rows` without their labels.
pub fn list_row_indices(labelled_rows: &[(RowIndex, ClassId)]) -> Vec<RowIndex> {
    labelled_rows.iter().map(|(row, _)| *row).collect()
}

impl ScoredRows {
    /// `predictions` has one entry for each of `labelled_rows`, whose weights are in `data`.
    pub fn new(
        predictions: Predictions,
        labelled_rows: &[(RowIndex, ClassId)],
        data: &Dataset,
    ) -> ScoredRows {
        let rows = labelled_rows.iter().zip(predictions.index_by_row);
        let rows = rows.map(|(&(row, label), group_index)| ScoredRow {
            row,
            label,
            weight: data.get_weight(row),
            group_index: group_index as usize,
        });
        let groups = predictions.distinct.into_iter().map(|prediction| {
            let counts = vec![0; prediction.probs.len()];
            PredictionGroup::new(prediction, counts)
        });
        ScoredRows {
            empty_groups: groups.collect(),
            // A row of weight zero counts in no score.
            rows: rows.filter(|row| row.weight != Some(0.0)).collect(),
        }
    }

    /// `state`'s predictions for `labelled_rows`, with the answers that it has recorded.
    pub fn from_state(
        state: &TreeState,
        labelled_rows: &[(RowIndex, ClassId)],
        data: &Dataset,
    ) -> ScoredRows {
        let routing = state.make_routing_context(&data.table);
        let predictions = state.predict_rows(routing, &list_row_indices(labelled_rows));
        ScoredRows::new(predictions, labelled_rows, data)
    }

    /// Adds the validation rows of the fold `fold`.
    pub fn append_fold(&mut self, fold: usize, other: ScoredRows) {
        let offset = self.empty_groups.len();
        let groups = other.empty_groups.into_iter();
        self.empty_groups
            .extend(groups.map(|group| PredictionGroup { fold, ..group }));
        self.rows
            .extend(other.rows.into_iter().map(|row| ScoredRow {
                group_index: row.group_index + offset,
                ..row
            }));
    }

    pub fn iter_rows(&self) -> impl Iterator<Item = RowIndex> {
        self.rows.iter().map(|scored_row| scored_row.row)
    }

    /// The metrics of the rows at `indices`, in the order of [`ScoredRows::iter_rows`].
    pub fn compute_subset_metrics(
        &self,
        indices: impl IntoIterator<Item = usize>,
    ) -> Result<Metrics, InsufficientLabels> {
        let mut groups = self.empty_groups.clone();
        for row in indices.into_iter().map(|index| &self.rows[index]) {
            groups[row.group_index].add_row(row.label, row.weight);
        }
        Metrics::from_groups(&groups)
    }

    pub fn compute_metrics(&self) -> Result<Metrics, InsufficientLabels> {
        self.compute_subset_metrics(0..self.rows.len())
    }

    /// The metrics, with the rates in each leaf or rule of `state`.
    pub fn compute_segmented_metrics(
        &self,
        state: &TreeState,
        routing: RoutingContext,
    ) -> Result<Metrics, InsufficientLabels> {
        let mut metrics = self.compute_metrics()?;
        let add_row = |sums: &mut SegmentSums, row: &ScoredRow| {
            let prob = self.empty_groups[row.group_index].probs[0];
            sums.add_row(prob, row.label == 0, row.weight.unwrap_or(1.0));
        };
        let mut total = SegmentSums::default();
        self.rows.iter().for_each(|row| add_row(&mut total, row));
        if let Some(rule_set) = state.get_active_rule_set() {
            for (number, rule) in (1..).zip(&rule_set.rules) {
                let matches_row = routing.compile_matcher(&rule.conditions);
                let mut sums = SegmentSums::default();
                let matched_rows = self.rows.iter().filter(|row| matches_row(row.row));
                matched_rows.for_each(|row| add_row(&mut sums, row));
                metrics.rules.extend(sums.to_rates(number, total));
            }
            return Ok(metrics);
        }
        let mut sums_by_leaf: BTreeMap<NodeId, SegmentSums> = BTreeMap::new();
        let leaves = state.route_to_leaves(routing, &Vec::from_iter(self.iter_rows()));
        for (row, leaf) in self.rows.iter().zip(leaves) {
            add_row(sums_by_leaf.entry(leaf).or_default(), row);
        }
        let mut leaves = Vec::from_iter(sums_by_leaf);
        let get_prob = |leaf: NodeId| state.compute_probs(leaf)[0];
        leaves.sort_by(|a, b| get_prob(b.0).total_cmp(&get_prob(a.0)));
        let leaves = leaves.into_iter().map(|(leaf, sums)| (leaf.into(), sums));
        metrics.leaves = compute_leaf_rates(leaves, total);
        Ok(metrics)
    }
}

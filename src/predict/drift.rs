//! Compares new rows with those that a tree was made from.

use super::{error::PredictError, predictor::Predictor};
use crate::{
    data::{Dataset, RawTable, RowIndex},
    metrics::{
        DriftReference, DriftReport, FeatureDrift, FeatureHistogram, ScoredRows, SegmentDrift,
        StabilityIndex, list_row_indices,
    },
    task::Task,
    tree::{NodeId, RoutingContext, TreeState},
};

/// A leaf's id or a rule's number, with its reference count and its new count.
type SegmentCounts = (u32, (u64, u64));

fn compute_missing_share(counts: &[u64]) -> f64 {
    let total: f64 = counts.iter().map(|&count| count as f64).sum();
    counts.last().map_or(0.0, |&count| count as f64) / total.max(1.0)
}

/// `None` if `raw_table` lacks the feature.
fn compare_feature(
    task: &Task,
    tested_names: &[&str],
    histogram: &FeatureHistogram,
    raw_table: &RawTable,
    dataset: &Dataset,
) -> Option<FeatureDrift> {
    let name = histogram.name.as_str();
    let index = task.get_feature_index(name)?;
    let (feature, column) = (&task.features[index], &dataset.table.columns[index]);
    let input_names = feature
        .formula
        .as_ref()
        .map_or(vec![name], |formula| formula.list_columns());
    for input_name in input_names {
        raw_table.get_column_index(input_name).ok()?;
    }
    let counts = histogram
        .bins
        .count_rows(feature, column, &dataset.working_rows)?;
    let bins = histogram.counts.iter().copied().zip(counts.iter().copied());
    Some(FeatureDrift {
        name: name.into(),
        index: StabilityIndex::from_bins(bins),
        is_tested: tested_names.contains(&name),
        reference_missing_share: compute_missing_share(&histogram.counts),
        missing_share: compute_missing_share(&counts),
    })
}

fn compare_leaves(
    state: &TreeState,
    routing: RoutingContext,
    rows: &[RowIndex],
) -> (StabilityIndex, Vec<SegmentCounts>) {
    let mut row_leaves = state.route_to_leaves(routing, rows);
    row_leaves.sort_unstable();
    let leaves = state
        .iter_subtree(NodeId::ROOT)
        .filter(|(_, node)| node.is_leaf());
    let segments: Vec<SegmentCounts> = leaves
        .map(|(id, leaf)| {
            let count = row_leaves.partition_point(|other| *other <= id)
                - row_leaves.partition_point(|other| *other < id);
            (
                id.into(),
                (leaf.estimate.rows.unwrap_or(0).into(), count as u64),
            )
        })
        .collect();
    (
        StabilityIndex::from_bins(segments.iter().map(|(_, counts)| *counts)),
        segments,
    )
}

/// Rules overlap, so each has a PSI of its own, of the rows that match it and those that do not.
fn compare_rules(
    state: &TreeState,
    routing: RoutingContext,
    rows: &[RowIndex],
    reference_count: u64,
) -> Option<(StabilityIndex, Vec<SegmentCounts>)> {
    let rules = (1..).zip(&state.get_active_rule_set()?.rules);
    let segments: Vec<SegmentCounts> = rules
        .map(|(number, rule)| {
            let matches_row = routing.compile_matcher(&rule.conditions);
            let count = rows.iter().filter(|&&row| matches_row(row)).count() as u64;
            let share = rule.share.clamp(0.0, 1.0);
            (
                number,
                ((share * reference_count as f64).round() as u64, count),
            )
        })
        .collect();
    let indices = segments.iter().map(|&(_, (old, new))| {
        let unmatched = (reference_count - old, rows.len() as u64 - new);
        StabilityIndex::from_bins([(old, new), unmatched].into_iter())
    });
    Some((indices.max_by(|a, b| a.psi.total_cmp(&b.psi))?, segments))
}

impl Predictor {
    /// Without `reference`, only the leaves or rules are compared.
    pub fn measure_drift(
        &self,
        raw_table: &RawTable,
        reference: Option<&DriftReference>,
    ) -> Result<DriftReport, PredictError> {
        let state = &self.state;
        let reference_count = state[NodeId::ROOT]
            .estimate
            .rows
            .ok_or(PredictError::NoReferenceRows)?;
        let dataset = self.build_dataset(raw_table)?;
        let rows = &dataset.working_rows;
        let (_, answers) = self.predict_rows(&dataset.table, rows)?;
        let routing = RoutingContext {
            answers: &answers,
            ..state.make_routing_context(&dataset.table)
        };
        let tested_names = state.collect_required_features();
        let (mut features, mut absent_names) = (vec![], vec![]);
        for histogram in reference.iter().flat_map(|reference| &reference.features) {
            match compare_feature(
                state.get_task(),
                &tested_names,
                histogram,
                raw_table,
                &dataset,
            ) {
                Some(drift) => features.push(drift),
                None => absent_names.push(histogram.name.as_str()),
            }
        }
        features.sort_by(|a, b| b.index.psi.total_cmp(&a.index.psi));
        let (segment_index, segments) = compare_rules(state, routing, rows, reference_count.into())
            .unwrap_or_else(|| compare_leaves(state, routing, rows));
        let segments = segments.into_iter().map(|(id, (old, new))| SegmentDrift {
            id,
            reference_share: old as f64 / f64::from(reference_count.max(1)),
            share: new as f64 / rows.len() as f64,
        });
        let labelled_rows = dataset.list_labelled_rows();
        let predictions = state.predict_rows(routing, &list_row_indices(&labelled_rows));
        let scored_rows = ScoredRows::new(predictions, &labelled_rows, &dataset);
        let notes = [
            reference.is_none().then(|| "No feature is compared, because this tree holds no histograms; open its session with the data file, and export it again.".into()),
            (!absent_names.is_empty()).then(|| format!("Not in this file: {}.", absent_names.join(", "))),
        ];
        Ok(DriftReport {
            row_count: rows.len(),
            features,
            segment_index,
            segments: segments.collect(),
            metrics: scored_rows.compute_segmented_metrics(state, routing).ok(),
            notes: notes.into_iter().flatten().collect(),
        })
    }
}

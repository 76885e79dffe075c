//! How new rows differ from those that a tree was made from.

use serde::Serialize;

use super::{
    drift::StabilityIndex,
    summary::Metrics,
    tables::{
        format_leaf, format_optional, format_rule, tabulate_leaves, tabulate_rules, tabulate_scores,
    },
    text_table::TextTable,
};
use crate::{tree::TreeState, util::text::format_percent};

#[derive(Serialize)]
pub struct FeatureDrift {
    pub name: String,
    #[serde(flatten)]
    pub index: StabilityIndex,
    /// Whether a prediction reads the feature.
    pub is_tested: bool,
    pub reference_missing_share: f64,
    pub missing_share: f64,
}

/// The shares of the rows that reach a leaf, or match a rule.
#[derive(Serialize)]
pub struct SegmentDrift {
    pub id: u32,
    pub reference_share: f64,
    pub share: f64,
}

pub struct DriftReport {
    pub row_count: usize,
    /// By descending PSI.
    pub features: Vec<FeatureDrift>,
    /// Over the leaves; for rules, the largest of any rule.
    pub segment_index: StabilityIndex,
    pub segments: Vec<SegmentDrift>,
    /// `None` if too few of the rows have labels.
    pub metrics: Option<Metrics>,
    pub notes: Vec<String>,
}

impl DriftReport {
    /// The tables that have rows.
    pub fn list_tables(&self, state: &TreeState) -> Vec<TextTable> {
        let feature_rows = self.features.iter().map(|feature| {
            let [before, now] =
                [feature.reference_missing_share, feature.missing_share].map(format_percent);
            [
                feature.name.clone(),
                format_optional(feature.is_tested.then_some("yes"), String::from),
                format!("{:.3}", feature.index.psi),
                feature.index.level.to_string(),
                format!("{before} → {now}"),
            ]
        });
        let (noun, format_segment): (_, fn(&TreeState, u32) -> String) =
            match state.get_active_rule_set() {
                Some(_) => ("Rule", format_rule),
                None => ("Leaf", format_leaf),
            };
        let segment_rows = self.segments.iter().map(|segment| {
            let [before, now] = [segment.reference_share, segment.share].map(format_percent);
            [format_segment(state, segment.id), before, now]
        });
        let StabilityIndex { psi, level } = self.segment_index;
        let mut tables = vec![
            TextTable::new(
                format!("Population stability index of {} new rows", self.row_count),
                ["Feature", "Tested", "PSI", "Level", "Missing"],
                feature_rows,
            ),
            TextTable::new(
                format!("{noun} shares: PSI {psi:.3}, {level}"),
                [noun, "Before", "Now"],
                segment_rows,
            ),
        ];
        if let Some(metrics) = &self.metrics {
            tables.extend([
                tabulate_scores(&[("New rows", metrics)], state.get_task()),
                tabulate_leaves(metrics, state),
                tabulate_rules(metrics, state),
            ]);
        }
        tables.retain(|table| !table.rows.is_empty());
        tables
    }
}

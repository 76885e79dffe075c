//! The statistics of a node's rows by checklist total.

use super::node_rows::Branch;
use crate::{
    learn::stats::class_counts::ClassCounts,
    task::ClassId,
    tree::{ChecklistItem, SplitTest, sum_points},
};

impl Branch<'_> {
    /// Indexed by total, from 0 to the sum of all points.
    pub fn aggregate_by_total(&self, items: &[ChecklistItem]) -> Vec<ClassCounts> {
        let routing = self
            .state
            .make_routing_context(&self.teacher.training_sample.data.table);
        let compute_total = routing.compile_checklist(items);
        self.aggregate_by_group(sum_points(items) as usize + 1, |row| {
            compute_total(row) as usize
        })
    }

    /// For a points test, the mean probability of `class` at the two totals beside its cut.
    pub fn estimate_prob_at_cut(&self, test: &SplitTest, class: ClassId) -> Option<f64> {
        let (items, at_least) = test.get_checklist()?;
        let histogram = self.aggregate_by_total(items);
        let (below, above) = histogram.split_at_checked(at_least as usize)?;
        let has_rows = |counts: &&ClassCounts| counts.row_count > 0.0;
        let neighbours = [below.iter().rfind(has_rows)?, above.iter().find(has_rows)?];
        Some(
            neighbours
                .map(|counts| self.estimate_probs(counts)[class])
                .iter()
                .sum::<f64>()
                / 2.0,
        )
    }
}

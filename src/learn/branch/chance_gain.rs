//! The gain that a split on unordered categories gets from chance alone.

use std::f64::consts::FRAC_2_PI;

use super::node_rows::Branch;
use crate::{
    task::FeatureKind,
    tree::{Predicate, SplitTest, compute_gini},
};

impl Branch<'_> {
    /// The expected gain from chance when grouping unordered categories. Without this penalty, a
    /// high-cardinality feature would win every small node.
    pub fn compute_chance_gain(&self, test: &SplitTest) -> f64 {
        let Predicate::Category { yes, no } = &test.predicate else {
            return 0.0;
        };
        let feature = self.state.get_task().get_feature(&test.feature);
        if !matches!(
            feature.map(|f| &f.kind),
            Some(FeatureKind::Category { ordered: false, .. })
        ) {
            return 0.0;
        }
        let (estimate, sample_size) = (
            &self.data.stats.estimate,
            self.data.sampled_rows.len().max(1) as f64,
        );
        let teacher_variance = compute_gini(&self.data.fitted_probs.compute_mean_probs())
            - self
                .data
                .fitted_probs
                .iter_rows()
                .map(compute_gini)
                .sum::<f64>()
                / sample_size;
        let label_count = f64::from(estimate.count_labels());
        let label_variance = compute_gini(&estimate.probs) * label_count
            / (label_count + 2.0 * self.teacher.prior_weight).powi(2);
        let extra_categories = (yes.len() + no.len()).saturating_sub(2) as f64;
        // Splitting Gaussian noise at its mean explains 2/π of its variance.
        let chance_gain = FRAC_2_PI
            * extra_categories
            * (teacher_variance / sample_size.max(label_count) + label_variance);
        if self.teacher.is_labels_only() {
            0.0
        } else {
            chance_gain
        }
    }
}

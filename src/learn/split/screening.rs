//! Narrows a wide table's numeric features to those worth the full search at a node.

use crate::learn::{
    binning::binned_column::BinnedColumn, branch::node_rows::Branch,
    hyperparameters::MAX_SEARCHED_NUMERIC_FEATURES, parallel::map_features,
    stats::probs::ClassMatrix,
};

impl Branch<'_> {
    /// `feature_indices` without the numeric features that rank lowest by a quick score. All are
    /// kept below a steer, which may name any of them.
    pub fn screen_features(&self, mut feature_indices: Vec<usize>) -> Vec<usize> {
        let get_numeric_bins = |index: usize| {
            let bins = self.teacher.training_sample.bins[index].as_ref()?;
            (!bins.thresholds.is_empty()).then_some((index, bins))
        };
        let numeric_features = feature_indices.iter().copied().filter_map(get_numeric_bins);
        let numeric_features: Vec<_> = numeric_features.collect();
        let mut path = self
            .node
            .iter_from_root()
            .filter_map(|id| self.state.get_node(id));
        let is_steered = path.any(|node| !node.steer.is_empty());
        if numeric_features.len() <= MAX_SEARCHED_NUMERIC_FEATURES || is_steered {
            return feature_indices;
        }
        let mut scores = map_features(&numeric_features, self.data.rows.len(), |&(index, bins)| {
            (self.compute_screening_score(bins), index)
        });
        let features = &self.state.get_task().features;
        // Names break ties, so that the result does not depend on the column order.
        scores.sort_by(|a, b| {
            (b.0.total_cmp(&a.0)).then_with(|| features[a.1].name.cmp(&features[b.1].name))
        });
        let mut is_dropped = vec![false; features.len()];
        for &(_, index) in &scores[MAX_SEARCHED_NUMERIC_FEATURES..] {
            is_dropped[index] = true;
        }
        feature_indices.retain(|&index| !is_dropped[index]);
        feature_indices
    }

    /// The greatest Gini gain over the bin edges, up to a constant. As in the full search, a side's
    /// probabilities are its label rates shrunk toward the teacher's mean.
    fn compute_screening_score(&self, bins: &BinnedColumn) -> f64 {
        let (teacher, class_count) = (self.teacher, self.data.fitted_probs.class_count);
        // For each bin: the label weights, the sums of the teacher's probabilities, and the row weight.
        let mut sums = ClassMatrix::zeros(bins.frequencies.len(), 2 * class_count + 1);
        for &row in &self.data.rows {
            let (bin_sums, weight) = (sums.get_row_mut(bins.get_bin(row)), teacher.get_weight(row));
            bin_sums[2 * class_count] += weight;
            if let Some(class) = teacher.get_label(row) {
                bin_sums[class] += weight;
            }
        }
        let sampled = self.data.sampled_rows.iter();
        for (&row, probs) in sampled.zip(self.data.fitted_probs.iter_rows()) {
            let (bin_sums, weight) = (sums.get_row_mut(bins.get_bin(row)), teacher.get_weight(row));
            let terms = bin_sums[class_count..].iter_mut().zip(probs);
            terms.for_each(|(sum, prob)| *sum += weight * prob);
        }
        let mut right: Vec<f64> = (0..sums.class_count)
            .map(|column| sums.iter_column(column).sum())
            .collect();
        let (mut left, mut best_score) = (vec![0.0; right.len()], 0.0_f64);
        for bin_sums in sums.iter_rows().filter(|sums| sums[2 * class_count] > 0.0) {
            for ((left, right), sum) in left.iter_mut().zip(&mut right).zip(bin_sums) {
                (*left, *right) = (*left + sum, *right - sum);
            }
            // The factors on a side's label weights and on its sums of probabilities.
            let [left_factors, right_factors] = [&left, &right].map(|side| {
                let [label_total, prob_total] =
                    [0, class_count].map(|start| side[start..][..class_count].iter().sum::<f64>());
                let scale = 1.0 / (label_total + teacher.prior_weight);
                (prob_total > 1e-9).then(|| (scale, scale * teacher.prior_weight / prob_total))
            });
            if let Some((left_factors, right_factors)) = left_factors.zip(right_factors) {
                let estimate = |side: &[f64], factors: (f64, f64), class: usize| {
                    factors.0 * side[class] + factors.1 * side[class_count + class]
                };
                let differences = (0..class_count).map(|class| {
                    estimate(&left, left_factors, class) - estimate(&right, right_factors, class)
                });
                let distance: f64 = differences.map(|difference| difference * difference).sum();
                best_score =
                    best_score.max(left[2 * class_count] * right[2 * class_count] * distance);
            }
        }
        best_score
    }
}

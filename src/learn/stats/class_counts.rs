//! Additive statistics of a set of rows, which let the split search use running sums.

use super::probs::add_elementwise;

#[derive(Clone, Debug)]
pub struct ClassCounts {
    pub row_count: f64,
    /// The number of labels of each class.
    pub label_counts: Vec<f64>,
    /// The sum of the rows' case weights, which is `row_count` without weights.
    pub total_weight: f64,
    /// The same for the labels of each class. Empty without weights.
    pub label_weights: Vec<f64>,
    /// The weighted sum of the fitted probabilities of the sampled rows.
    pub fitted_sums: Vec<f64>,
    /// The weighted sum of the prior probabilities of the sampled rows.
    pub prior_sums: Vec<f64>,
}

impl ClassCounts {
    pub fn zeros(class_count: usize) -> ClassCounts {
        ClassCounts {
            row_count: 0.0,
            label_counts: vec![0.0; class_count],
            total_weight: 0.0,
            label_weights: vec![],
            fitted_sums: vec![0.0; class_count],
            prior_sums: vec![0.0; class_count],
        }
    }

    /// `counts` has the number of rows of each class, and then of unlabelled rows.
    pub fn from_row_counts(counts: &[u32]) -> ClassCounts {
        let mut totals = ClassCounts::zeros(counts.len() - 1);
        totals.row_count = counts.iter().sum::<u32>().into();
        totals.total_weight = totals.row_count;
        for (total, &count) in totals.label_counts.iter_mut().zip(counts) {
            *total = count.into();
        }
        totals
    }

    pub fn get_label_weights(&self) -> &[f64] {
        match self.label_weights.is_empty() {
            true => &self.label_counts,
            false => &self.label_weights,
        }
    }

    #[inline]
    pub fn add_counts(&mut self, other: &ClassCounts) {
        self.total_weight += other.total_weight;
        if self.label_weights.is_empty() {
            self.label_weights.clone_from(&other.label_weights);
        } else {
            add_elementwise(&mut self.label_weights, other.get_label_weights());
        }
        self.row_count += other.row_count;
        add_elementwise(&mut self.label_counts, &other.label_counts);
        add_elementwise(&mut self.fitted_sums, &other.fitted_sums);
        add_elementwise(&mut self.prior_sums, &other.prior_sums);
    }

    pub fn into_sum(mut self, other: &ClassCounts) -> ClassCounts {
        self.add_counts(other);
        self
    }

    /// Like `clone`, without allocating.
    #[inline]
    pub fn copy_counts(&mut self, other: &ClassCounts) {
        (self.row_count, self.total_weight) = (other.row_count, other.total_weight);
        self.label_weights.clone_from(&other.label_weights);
        self.label_counts.copy_from_slice(&other.label_counts);
        self.fitted_sums.copy_from_slice(&other.fitted_sums);
        self.prior_sums.copy_from_slice(&other.prior_sums);
    }

    #[inline]
    pub fn remove_counts(&mut self, other: &ClassCounts) {
        // Rounding must not leave a weight below zero.
        let subtract = |a: &mut [f64], b: &[f64]| {
            a.iter_mut()
                .zip(b)
                .for_each(|(a, b)| *a = (*a - b).max(0.0))
        };
        self.total_weight = (self.total_weight - other.total_weight).max(0.0);
        self.row_count -= other.row_count;
        subtract(&mut self.label_weights, other.get_label_weights());
        subtract(&mut self.label_counts, &other.label_counts);
        subtract(&mut self.fitted_sums, &other.fitted_sums);
        subtract(&mut self.prior_sums, &other.prior_sums);
    }

    pub fn subtract_counts(&self, other: &ClassCounts) -> ClassCounts {
        let mut difference = self.clone();
        difference.remove_counts(other);
        difference
    }
}

//! A small tree over quantile bins, which is cheap enough to cross-validate for each formula.

use crate::{
    learn::{
        criterion::{GiniCriterion, SplitCriterion, SplitSides},
        hyperparameters::{FORMULA_BIN_COUNT, FORMULA_LEAF_PRIOR_WEIGHT},
    },
    task::ClassId,
};

/// The quantile bin of each of `values`. Missing values get the last bin, [`FORMULA_BIN_COUNT`].
pub fn bin_by_quantile(values: &[f64]) -> Vec<usize> {
    let mut sorted: Vec<f64> = values
        .iter()
        .copied()
        .filter(|value| !value.is_nan())
        .collect();
    sorted.sort_unstable_by(f64::total_cmp);
    let edges =
        (1..FORMULA_BIN_COUNT).filter_map(|bin| sorted.get(bin * sorted.len() / FORMULA_BIN_COUNT));
    let edges: Vec<f64> = edges.copied().collect();
    let get_bin = |value: &f64| match value.is_nan() {
        true => FORMULA_BIN_COUNT,
        false => edges.partition_point(|edge| edge < value),
    };
    values.iter().map(get_bin).collect()
}

/// A row is an index into these vectors and into each binned column.
pub struct LabelledRows {
    pub labels: Vec<ClassId>,
    pub folds: Vec<usize>,
    pub class_count: usize,
}

impl LabelledRows {
    /// The best split of `rows` by `column`, as its gain and the last bin of its lower side.
    pub fn find_best_cut(&self, column: &[usize], rows: &[usize]) -> (f64, usize) {
        let mut histogram = vec![vec![0.0; self.class_count]; FORMULA_BIN_COUNT + 1];
        let mut sides = [vec![0.0; self.class_count], vec![0.0; self.class_count]];
        for &row in rows {
            histogram[column[row]][self.labels[row]] += 1.0;
            sides[1][self.labels[row]] += 1.0;
        }
        let mut best_cut = (0.0, FORMULA_BIN_COUNT);
        for (bin, counts) in histogram.iter().enumerate() {
            for (class, count) in counts.iter().enumerate() {
                sides[0][class] += count;
                sides[1][class] -= count;
            }
            let sizes = sides.each_ref().map(|counts| counts.iter().sum::<f64>());
            let [lower, upper]: [Vec<f64>; 2] = [0, 1].map(|side| {
                sides[side]
                    .iter()
                    .map(|count| count / sizes[side].max(1.0))
                    .collect()
            });
            let gain = GiniCriterion.compute_gain(SplitSides {
                sizes,
                probs: [&lower, &upper],
            });
            if gain > best_cut.0 {
                best_cut = (gain, bin);
            }
        }
        best_cut
    }

    /// The out-of-fold Brier loss of each row, for a tree of `depth` levels over `columns`.
    pub fn cross_validate(&self, columns: &[&[usize]], depth: u32) -> Vec<f64> {
        let mut losses = vec![0.0; self.labels.len()];
        let uniform_probs = vec![1.0 / self.class_count as f64; self.class_count];
        for fold in 0..=self.folds.iter().copied().max().unwrap_or(0) {
            let rows = (0..self.labels.len()).partition(|&row| self.folds[row] != fold);
            self.score_subtree(columns, rows, depth, &uniform_probs, &mut losses);
        }
        losses
    }

    /// Fits to `training_rows`, and writes the losses of `validation_rows`.
    fn score_subtree(
        &self,
        columns: &[&[usize]],
        (training_rows, validation_rows): (Vec<usize>, Vec<usize>),
        depth: u32,
        parent_probs: &[f64],
        losses: &mut [f64],
    ) {
        let total_weight = training_rows.len() as f64 + FORMULA_LEAF_PRIOR_WEIGHT;
        let mut probs: Vec<f64> = parent_probs
            .iter()
            .map(|p| p * FORMULA_LEAF_PRIOR_WEIGHT / total_weight)
            .collect();
        for &row in &training_rows {
            probs[self.labels[row]] += total_weight.recip();
        }
        let cuts = columns
            .iter()
            .filter(|_| depth > 0)
            .map(|column| (self.find_best_cut(column, &training_rows), column));
        let Some(((_, last_lower_bin), column)) = cuts.max_by(|a, b| a.0.0.total_cmp(&b.0.0))
        else {
            let sum_of_squares: f64 = probs.iter().map(|p| p * p).sum();
            for row in validation_rows {
                losses[row] = 1.0 - 2.0 * probs[self.labels[row]] + sum_of_squares;
            }
            return;
        };
        for is_lower in [true, false] {
            let select_side = |rows: &[usize]| {
                rows.iter()
                    .copied()
                    .filter(|&row| (column[row] <= last_lower_bin) == is_lower)
                    .collect()
            };
            let rows = (select_side(&training_rows), select_side(&validation_rows));
            self.score_subtree(columns, rows, depth - 1, &probs, losses);
        }
    }
}

//! Gradient boosting with trees of depth 3, each fitted to every class at once.

use fastrand::Rng;

use super::{
    bin_layout::{BIN_COUNT, MISSING_BIN},
    binned_rows::{BinMask, BinnedRows, FeatureBins},
    sample_size::SampleSizer,
};
use crate::{
    learn::hyperparameters::{
        BOOSTING_MAX_TREES, BOOSTING_MIN_TREES, EARLY_STOPPING_ROUNDS, L2_REGULARISATION,
    },
    llm,
    task::ClassId,
    util::job_handle::JobHandle,
};

const TREE_DEPTH: usize = 3;
const LEAF_COUNT: usize = 1 << TREE_DEPTH;
/// Each tree sees a sample of at most this many rows, or enough for `MIN_CLASS_SIZE` of each class.
const MAX_ROWS_PER_TREE: usize = 5_000;
const MIN_CLASS_SIZE: usize = 32;

/// Heap layout: the children of split n are 2n + 1 (the mask does not match) and 2n + 2 (it
/// matches).
struct BoostedTree {
    splits: [BinMask; LEAF_COUNT - 1],
    /// The value of each output at each leaf, in leaf-major order.
    leaf_values: Vec<f32>,
}

/// A placeholder split that matches no row.
const NO_SPLIT: BinMask = BinMask {
    feature_slot: 0,
    bins: 0,
};

/// A binary task has one output; a multiclass task has one for each class.
pub fn count_outputs(class_count: usize) -> usize {
    if class_count == 2 { 1 } else { class_count }
}

pub struct Ensemble {
    initial_scores: Vec<f32>,
    trees: Vec<BoostedTree>,
}

fn convert_scores_to_probs(scores: &[f32], probs: &mut [f32]) {
    if let [score] = scores {
        probs[0] = 1.0 / (1.0 + (-score).exp());
        return;
    }
    let max_score = scores.iter().copied().fold(f32::MIN, f32::max);
    probs
        .iter_mut()
        .zip(scores)
        .for_each(|(p, score)| *p = (score - max_score).exp());
    let sum: f32 = probs.iter().sum();
    probs.iter_mut().for_each(|p| *p /= sum);
}

impl BoostedTree {
    fn add_to_scores(&self, binned_rows: &BinnedRows, scores: &mut [f32]) {
        let output_count = self.leaf_values.len() / LEAF_COUNT;
        let splits = self
            .splits
            .map(|mask| (mask, &binned_rows.codes[mask.feature_slot][..]));
        for (row, scores) in scores.chunks_exact_mut(output_count).enumerate() {
            let leaf_index = (0..TREE_DEPTH).fold(0, |node_index, _| {
                2 * node_index
                    + 1
                    + usize::from(splits[node_index].0.contains_bin(splits[node_index].1[row]))
            });
            let leaf_values = &self.leaf_values[(leaf_index + 1 - LEAF_COUNT) * output_count..];
            scores
                .iter_mut()
                .zip(leaf_values)
                .for_each(|(score, leaf_value)| *score += leaf_value);
        }
    }
}

/// The inputs and scratch buffer for fitting one tree.
struct BoostingRound<'a> {
    feature_bins: &'a [FeatureBins],
    binned_rows: &'a BinnedRows,
    /// For each row and output, the one-hot label minus the predicted probability.
    residuals: &'a [f32],
    output_count: usize,
    min_leaf_rows: f32,
    /// For each bin, the row count followed by the residual sum of each output.
    histogram: Vec<f32>,
}

impl BoostingRound<'_> {
    fn find_best_split(&mut self, rows: &[u32], rng: &mut Rng) -> BinMask {
        let mut best = (1e-9, NO_SPLIT);
        // Feature subsampling reduces the ensemble's variance and diversifies its rules.
        let sampled_feature_count = self.feature_bins.len().div_ceil(2);
        for feature_slot in rng.choose_multiple(0..self.feature_bins.len(), sampled_feature_count) {
            self.build_histogram(feature_slot, rows);
            self.search_feature_splits(feature_slot, &mut best);
        }
        best.1
    }

    fn build_histogram(&mut self, feature_slot: usize, rows: &[u32]) {
        let (codes, width) = (&self.binned_rows.codes[feature_slot], self.output_count + 1);
        self.histogram.fill(0.0);
        for row in rows.iter().map(|&row| row as usize) {
            let bin = &mut self.histogram[usize::from(codes[row]) * width..][..width];
            bin[0] += 1.0;
            match bin {
                [_, residual_sum] => *residual_sum += self.residuals[row],
                _ => add_elementwise(&mut bin[1..], &self.residuals[row * self.output_count..]),
            }
        }
    }

    fn search_feature_splits(&self, feature_slot: usize, best: &mut (f32, BinMask)) {
        let (feature, width) = (&self.feature_bins[feature_slot], self.output_count + 1);
        let bin = |bin: usize| &self.histogram[bin * width..][..width];
        let mut buffer = [0.0; 2 * (crate::task::MAX_CLASSES + 1)];
        let (total, prefix_sums) = buffer[..2 * width].split_at_mut(width);
        (0..feature.value_bin_count)
            .chain([MISSING_BIN])
            .for_each(|code| add_elementwise(total, bin(code)));
        let mut order: [usize; MISSING_BIN] = std::array::from_fn(|code| code);
        let order = &mut order[..feature.value_bin_count];
        if !feature.is_ordered {
            let between_bin_variance = |output: &usize| {
                (0..feature.value_bin_count)
                    .map(|code| bin(code)[*output].powi(2) / (bin(code)[0] + 1.0))
                    .sum::<f32>()
            };
            let sort_output = (1..width)
                .max_by(|a, b| between_bin_variance(a).total_cmp(&between_bin_variance(b)))
                .unwrap_or(1);
            let mean = |code: usize| bin(code)[sort_output] / (bin(code)[0] + self.min_leaf_rows);
            order.sort_by(|&a, &b| mean(a).total_cmp(&mean(b)));
        }
        for include_missing in [false, true]
            .into_iter()
            .take(1 + usize::from(bin(MISSING_BIN)[0] > 0.0))
        {
            prefix_sums.fill(0.0);
            let mut bins = 0_u64;
            let value_codes = order.iter().take(feature.value_bin_count.saturating_sub(1));
            for &code in include_missing
                .then_some(&MISSING_BIN)
                .into_iter()
                .chain(value_codes)
            {
                bins |= 1 << code;
                add_elementwise(prefix_sums, bin(code));
                let (left_size, right_size) = (prefix_sums[0], total[0] - prefix_sums[0]);
                // A cut that leaves only missing values on one side yields to the missing test.
                let is_excluded = match feature.allows_missing_test {
                    true => !include_missing && right_size == bin(MISSING_BIN)[0],
                    false => code == MISSING_BIN,
                };
                if bin(code)[0] == 0.0
                    || is_excluded
                    || left_size.min(right_size) < self.min_leaf_rows
                {
                    continue;
                }
                let squared_differences =
                    prefix_sums
                        .iter()
                        .zip(&*total)
                        .skip(1)
                        .map(|(prefix_sum, total_sum)| {
                            (prefix_sum * total[0] - total_sum * left_size).powi(2)
                        });
                let gain = squared_differences.sum::<f32>() / (left_size * right_size * total[0]);
                if gain > best.0 {
                    *best = (gain, BinMask { feature_slot, bins });
                }
            }
        }
    }

    fn fit_tree(&mut self, rows: Vec<u32>, learning_rate: f32, rng: &mut Rng) -> BoostedTree {
        let mut splits = [NO_SPLIT; LEAF_COUNT - 1];
        let mut nodes = vec![rows];
        for node_index in 0..splits.len() {
            let rows = std::mem::take(&mut nodes[node_index]);
            if rows.len() as f32 >= 2.0 * self.min_leaf_rows {
                splits[node_index] = self.find_best_split(&rows, rng);
            }
            let codes = &self.binned_rows.codes[splits[node_index].feature_slot];
            let (matching_rows, other_rows) = rows
                .iter()
                .partition(|&&row| splits[node_index].contains_bin(codes[row as usize]));
            nodes.extend([other_rows, matching_rows]);
        }
        // A Newton step: for a label of 0 or 1, p(1 - p) is |r|(1 - |r|).
        let compute_leaf_value = |rows: &[u32], output: usize| {
            let residuals = rows
                .iter()
                .map(|&row| self.residuals[row as usize * self.output_count + output]);
            let (gradient, hessian) = residuals.fold((0.0, L2_REGULARISATION), |(s, c), r| {
                (s + r, c + r.abs() * (1.0 - r.abs()))
            });
            learning_rate * gradient / hessian
        };
        let leaves = nodes[LEAF_COUNT - 1..].iter();
        let leaf_values = leaves.flat_map(|rows| {
            (0..self.output_count).map(move |output| compute_leaf_value(rows, output))
        });
        BoostedTree {
            splits,
            leaf_values: leaf_values.collect(),
        }
    }
}

fn add_elementwise(sums: &mut [f32], values: &[f32]) {
    sums.iter_mut()
        .zip(values)
        .for_each(|(sum, value)| *sum += value);
}

/// The labelled rows, with the indices for training and for early stopping.
pub struct TrainingFold<'a> {
    pub feature_bins: &'a [FeatureBins],
    pub binned_rows: &'a BinnedRows,
    pub labels: &'a [ClassId],
    pub class_count: usize,
    pub training: &'a [u32],
    pub validation: &'a [u32],
}

impl Ensemble {
    /// Fits with early stopping on the Brier score of the validation rows.
    pub fn fit(
        fold: &TrainingFold,
        rng: &mut Rng,
        handle: &JobHandle,
        on_tree_fitted: impl Fn(),
    ) -> llm::Result<Ensemble> {
        let TrainingFold {
            feature_bins,
            binned_rows,
            labels,
            class_count,
            training,
            validation,
        } = *fold;
        let output_count = count_outputs(class_count);
        let count = |class| {
            training
                .iter()
                .filter(|&&row| labels[row as usize] == class)
                .count() as f32
                + 0.5
        };
        let initial_scores: Vec<f32> = (0..output_count)
            .map(|class| (count(class) / count(class_count - 1)).ln())
            .collect();
        let (mut scores, mut residuals) = (
            initial_scores.repeat(binned_rows.row_count),
            vec![0.0; binned_rows.row_count * output_count],
        );
        let sizer = SampleSizer::new(labels.iter().copied(), class_count);
        let max_rows = sizer.get_size(MAX_ROWS_PER_TREE, MIN_CLASS_SIZE);
        let sample_size = (training.len() / 2).clamp(1, max_rows);
        let learning_rate = if training.len() < 2_000 { 0.08 } else { 0.15 };
        // A leaf must be able to hold the rarest class alone.
        let min_leaf_rows = (sample_size / 10)
            .min(sizer.get_rarest_count(sample_size) / 2)
            .clamp(1, 8) as f32;
        let (mut trees, mut shuffled_rows, mut best) =
            (vec![], training.to_vec(), (f32::INFINITY, 0));

        while trees.len()
            < BOOSTING_MAX_TREES.min(best.1.max(BOOSTING_MIN_TREES) + EARLY_STOPPING_ROUNDS)
        {
            handle.checkpoint()?;
            for index in 0..sample_size {
                let swap_index = rng.usize(index..shuffled_rows.len());
                shuffled_rows.swap(index, swap_index);
            }
            let mut loss = 0.0;
            for (index, row) in shuffled_rows[..sample_size]
                .iter()
                .chain(validation.iter().take(max_rows))
                .enumerate()
            {
                let (row, label) = (*row as usize * output_count, labels[*row as usize]);
                let row_residuals = &mut residuals[row..][..output_count];
                convert_scores_to_probs(&scores[row..][..output_count], row_residuals);
                row_residuals
                    .iter_mut()
                    .enumerate()
                    .for_each(|(class, p)| *p = f32::from(class == label) - *p);
                loss += if index < sample_size {
                    0.0
                } else {
                    row_residuals.iter().map(|r| r * r).sum()
                };
            }
            if loss < best.0 {
                best = (loss, trees.len());
            }
            let histogram = vec![0.0; BIN_COUNT * (output_count + 1)];
            let mut round = BoostingRound {
                feature_bins,
                binned_rows,
                residuals: &residuals,
                output_count,
                min_leaf_rows,
                histogram,
            };
            let tree = round.fit_tree(shuffled_rows[..sample_size].to_vec(), learning_rate, rng);
            tree.add_to_scores(binned_rows, &mut scores);
            trees.push(tree);
            on_tree_fitted();
        }
        trees.truncate(best.1.max(BOOSTING_MIN_TREES));
        Ok(Ensemble {
            initial_scores,
            trees,
        })
    }

    /// For each row, a probability for each output.
    pub fn predict_probs(&self, binned_rows: &BinnedRows) -> Vec<f32> {
        let mut scores = self.initial_scores.repeat(binned_rows.row_count);
        self.trees
            .iter()
            .for_each(|tree| tree.add_to_scores(binned_rows, &mut scores));
        let mut probs = scores.clone();
        let output_count = self.initial_scores.len();
        scores
            .chunks(output_count)
            .zip(probs.chunks_mut(output_count))
            .for_each(|(scores, probs)| convert_scores_to_probs(scores, probs));
        probs
    }

    /// The nodes of each tree as rules, with the conditions on one feature merged into one mask.
    pub fn extract_rules(&self) -> impl Iterator<Item = Vec<Vec<BinMask>>> {
        self.trees.iter().map(|tree| {
            let mut paths: Vec<Vec<BinMask>> = vec![vec![]];
            for (node_index, split) in tree.splits.iter().enumerate() {
                for bins in [!split.bins, split.bins] {
                    let mut path = paths[node_index].clone();
                    match path.binary_search_by_key(&split.feature_slot, |mask| mask.feature_slot) {
                        _ if *split == NO_SPLIT => {}
                        Ok(existing_index) => path[existing_index].bins &= bins,
                        Err(insert_index) => path.insert(
                            insert_index,
                            BinMask {
                                feature_slot: split.feature_slot,
                                bins,
                            },
                        ),
                    }
                    paths.push(path);
                }
            }
            paths.retain(|path| !path.is_empty());
            paths
        })
    }
}

//! Extremely randomised trees, which capture the sharp thresholds and interactions that an additive
//! model misses.

use fastrand::Rng;

use super::model::TeacherModel;
use crate::{
    data::RowIndex,
    learn::{
        hyperparameters::{
            FOREST_MAX_DEPTH, FOREST_MIN_SAMPLES_LEAF, FOREST_SUBSAMPLE_FRACTION,
            MIN_LABELS_FOR_COMPLEX_FIT,
        },
        stats::{
            probs::{ClassMatrix, add_elementwise, to_probs},
            resample::resample_by_weight,
        },
    },
    task::ClassId,
    tree::TreeState,
    util::partition::partition_items,
};

/// One feature's bins for the forest's rows alone, so that they stay in the CPU cache.
struct CompactFeature {
    training_bins: Vec<u16>,
    sampled_bins: Vec<u16>,
    is_ordered: bool,
}

/// An index into the training rows, and that row's class.
type TrainingCase = (u32, u32);

struct ExtraTrees<'a> {
    features: Vec<&'a CompactFeature>,
    votes: ClassMatrix,
    /// The number of random splits drawn for each feature tried.
    splits_per_feature: usize,
    min_samples_leaf: usize,
    rng: Rng,
}

struct RandomSplit<'a> {
    feature: &'a CompactFeature,
    first_left_bin: u16,
    last_left_bin: u16,
}

impl RandomSplit<'_> {
    #[inline]
    fn goes_left(&self, bin: u16) -> bool {
        bin.wrapping_sub(self.first_left_bin) <= self.last_left_bin - self.first_left_bin
    }
}

/// The out-of-bag class probabilities of each sampled row.
pub fn predict_out_of_bag(
    teacher: &TeacherModel,
    training: &[(RowIndex, ClassId)],
    state: &TreeState,
) -> ClassMatrix {
    // Sort by name, so that the random draws do not depend on the column order.
    let mut features: Vec<_> = teacher.iter_features().collect();
    features.sort_by_key(|(index, _)| &state.get_task().features[*index].name);
    let sampled_rows = teacher.get_sampled_rows();
    let features: Vec<_> = (features.into_iter())
        .map(|(_, bins)| CompactFeature {
            training_bins: training
                .iter()
                .map(|&(row, _)| bins.get_bin(row) as u16)
                .collect(),
            sampled_bins: sampled_rows
                .iter()
                .map(|&row| bins.get_bin(row) as u16)
                .collect(),
            is_ordered: bins.is_ordered,
        })
        .collect();
    let mut forest = ExtraTrees {
        features: features.iter().collect(),
        votes: ClassMatrix::zeros(sampled_rows.len(), teacher.fitted_probs.class_count),
        splits_per_feature: if teacher.label_count < MIN_LABELS_FOR_COMPLEX_FIT {
            1
        } else {
            3
        },
        // With few labels, a larger leaf could not isolate the labels of a rare class.
        min_samples_leaf: match teacher.label_count < MIN_LABELS_FOR_COMPLEX_FIT {
            true => 1,
            false => FOREST_MIN_SAMPLES_LEAF,
        },
        rng: Rng::with_seed(state.get_options().seed),
    };
    let cases: Vec<TrainingCase> = (0..)
        .zip(training.iter().map(|&(_, class)| class as u32))
        .collect();
    let sample_indices: Vec<_> = (training.iter())
        .map(|(row, _)| sampled_rows.binary_search(row).ok())
        .collect();
    let tree_count = (100_000 / training.len().max(1)).clamp(40, 120);
    for _ in 0..tree_count {
        let mut bag = cases.clone();
        bag.retain(|_| forest.rng.f64() < FOREST_SUBSAMPLE_FRACTION);
        let mut is_in_bag = vec![false; sampled_rows.len()];
        let in_bag_indices = bag
            .iter()
            .filter_map(|&(index, _)| sample_indices[index as usize]);
        in_bag_indices.for_each(|index| is_in_bag[index] = true);
        let out_of_bag: Vec<u32> = (0..is_in_bag.len() as u32)
            .filter(|&index| !is_in_bag[index as usize])
            .collect();
        let data = &teacher.training_sample.data;
        let bag = resample_by_weight(bag, |(index, _)| {
            data.get_weight(training[index as usize].0)
        });
        forest.grow_subtree(&bag, &out_of_bag, 0);
    }
    let ones = vec![1.0; forest.votes.class_count];
    forest.votes.scale_odds(|_| &ones);
    forest.votes
}

impl<'a> ExtraTrees<'a> {
    /// Routes the `out_of_bag` rows while growing, so that the tree need not be stored.
    fn grow_subtree(&mut self, bag: &[TrainingCase], out_of_bag: &[u32], depth: u32) {
        let mut counts = vec![0_u32; self.votes.class_count];
        bag.iter()
            .for_each(|&(_, class)| counts[class as usize] += 1);
        let is_impure = counts.iter().filter(|&&count| count > 0).count() > 1;
        let should_split = is_impure && depth < FOREST_MAX_DEPTH && !out_of_bag.is_empty();
        match should_split
            .then(|| self.choose_split(bag, &counts))
            .flatten()
        {
            Some(split) => {
                let feature = split.feature;
                let [right_bag, left_bag] = partition_items(bag, |(index, _)| {
                    split.goes_left(feature.training_bins[index as usize])
                });
                let [right_rows, left_rows] = partition_items(out_of_bag, |index| {
                    split.goes_left(feature.sampled_bins[index as usize])
                });
                self.grow_subtree(&left_bag, &left_rows, depth + 1);
                self.grow_subtree(&right_bag, &right_rows, depth + 1);
            }
            None => {
                let vote = to_probs(counts.into_iter().map(f64::from));
                for &index in out_of_bag {
                    add_elementwise(self.votes.get_row_mut(index as usize), &vote);
                }
            }
        }
    }

    /// The best of several random splits by Gini impurity.
    fn choose_split(&mut self, bag: &[TrainingCase], counts: &[u32]) -> Option<RandomSplit<'a>> {
        let (mut best, mut left_counts) = (None, vec![0_u32; counts.len()]);
        self.rng.shuffle(&mut self.features);
        let feature_count = self.features.len().div_ceil(2).min(32);
        for &feature in self.features[..feature_count]
            .iter()
            .cycle()
            .take(self.splits_per_feature * feature_count)
        {
            let bins = &feature.training_bins[..];
            let bin = bins[bag[self.rng.usize(..bag.len())].0 as usize];
            let split = RandomSplit {
                feature,
                first_left_bin: if feature.is_ordered { 0 } else { bin },
                last_left_bin: bin,
            };
            left_counts.fill(0);
            for &(index, class) in bag {
                left_counts[class as usize] += u32::from(split.goes_left(bins[index as usize]));
            }
            let left_size = f64::from(left_counts.iter().sum::<u32>());
            let right_size = bag.len() as f64 - left_size;
            if left_size.min(right_size) < self.min_samples_leaf as f64 {
                continue;
            }
            let purity = left_counts.iter().zip(counts).map(|(&left, &total)| {
                f64::from(left).powi(2) / left_size + f64::from(total - left).powi(2) / right_size
            });
            let purity: f64 = purity.sum();
            if best
                .as_ref()
                .is_none_or(|(best_purity, _)| purity > *best_purity)
            {
                best = Some((purity, split));
            }
        }
        best.map(|(_, split)| split)
    }
}

//! The training rows, real or synthetic, sampled and binned once.

use std::sync::Arc;

use super::{
    binned_column::BinnedColumn,
    exact_cut::find_multivalued_bins,
    synthetic_rows::{StatedDistributions, sample_synthetic_rows},
};
use crate::{
    data::{Column, Dataset, RowIndex},
    learn::{hyperparameters::MAX_SAMPLED_ROWS, parallel::map_features},
    task::{Feature, FeatureRole, Task},
    tree::{NodeId, TreeState, VetoTarget},
};

/// The inputs other than the dataset that determine a training sample; its cache key.
#[derive(Clone, PartialEq)]
pub struct SampleInputs {
    pub task: Task,
    pub seed: u64,
    /// Empty if there is a dataset.
    pub distributions: StatedDistributions,
}

pub struct TrainingSample {
    pub data: Arc<Dataset>,
    pub has_real_data: bool,
    pub class_count: usize,
    /// Row indices, ascending.
    pub sampled_rows: Vec<RowIndex>,
    /// A hash of each row's values. Sorting by it gives an order independent of the file's row
    /// order.
    pub row_hashes: Vec<u64>,
    /// Indexed by feature; `None` for text features and unused features.
    pub bins: Vec<Option<BinnedColumn>>,
    /// For each feature and bin, whether the working rows have two distinct numbers in it.
    pub is_multivalued: Vec<Vec<bool>>,
}

impl TrainingSample {
    pub fn new(data: Option<Arc<Dataset>>, inputs: &SampleInputs) -> TrainingSample {
        let SampleInputs {
            task,
            seed,
            distributions,
        } = inputs;
        let has_real_data = data.is_some();
        let data =
            data.unwrap_or_else(|| Arc::new(sample_synthetic_rows(task, distributions, *seed)));
        let row_hashes = hash_rows(&data, task);
        let hashed_rows = data
            .working_rows
            .iter()
            .map(|&row| (row_hashes[row as usize], row));
        let mut sampled_rows: Vec<RowIndex> = sample_evenly(MAX_SAMPLED_ROWS, hashed_rows)
            .into_iter()
            .map(|(_, row)| row)
            .collect();
        sampled_rows.sort_unstable();
        let bin_feature = |&(feature_index, feature): &(usize, &Feature)| {
            let column = data.table.columns.get(feature_index);
            let column = column.filter(|_| feature.role == FeatureRole::Used);
            let bins =
                column.and_then(|column| BinnedColumn::new(column, &feature.kind, &sampled_rows));
            let is_multivalued = match (&bins, column) {
                (Some(bins), Some(Column::Number(values))) => {
                    let rows = data.working_rows.iter();
                    let cases = rows.map(|&row| (bins.get_bin(row), values[row as usize]));
                    find_multivalued_bins(bins.frequencies.len(), cases)
                }
                _ => vec![],
            };
            (bins, is_multivalued)
        };
        let features: Vec<_> = task.features.iter().enumerate().collect();
        let (bins, is_multivalued) = map_features(&features, data.table.row_count, bin_feature)
            .into_iter()
            .unzip();
        TrainingSample {
            is_multivalued,
            bins,
            data,
            has_real_data,
            class_count: task.classes.len(),
            sampled_rows,
            row_hashes,
        }
    }
}

fn hash_rows(data: &Dataset, task: &Task) -> Vec<u64> {
    let mut row_hashes = vec![0; data.table.row_count];
    let mix = |(hash, value): (&mut u64, u64)| {
        *hash = (hash.rotate_left(29) ^ value ^ (value >> 32)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    };
    let mut features: Vec<_> = task.iter_used_features().collect();
    features.sort_by_key(|(_, feature)| &feature.name);
    for column in features
        .iter()
        .filter_map(|(feature_index, _)| data.table.columns.get(*feature_index))
    {
        match column {
            Column::Number(values) => row_hashes
                .iter_mut()
                .zip(values.iter().map(|v| v.to_bits()))
                .for_each(mix),
            Column::Category(codes) => row_hashes
                .iter_mut()
                .zip(codes.iter().map(|&c| c.into()))
                .for_each(mix),
            Column::Text(_) => {}
        }
    }
    row_hashes
}

/// At most `max_count` of `items`, evenly spaced in sorted order. Each item starts with its hash.
pub fn sample_evenly<T: Ord + Copy>(
    max_count: usize,
    items: impl Iterator<Item = (u64, T)> + Clone,
) -> Vec<(u64, T)> {
    // Counting by the hash's top bits locates each rank, so only the buckets that hold one are sorted.
    let bucket_bits = (items.size_hint().1.unwrap_or(0) / 8).max(2).ilog2();
    let get_bucket = |item: &(u64, T)| (item.0 >> (64 - bucket_bits)) as usize;
    let mut sizes = vec![0_u32; 1 << bucket_bits];
    items.clone().for_each(|item| sizes[get_bucket(&item)] += 1);
    let item_count = sizes.iter().sum::<u32>() as usize;
    let sample_size = max_count.min(item_count);
    let mut ranks = (0..sample_size)
        .map(|index| index * item_count / sample_size)
        .peekable();
    let (mut is_kept, mut kept_ranks) = (vec![false; sizes.len()], vec![]);
    let (mut bucket_end, mut skipped_count) = (0, 0);
    for (is_kept, &size) in is_kept.iter_mut().zip(&sizes) {
        bucket_end += size as usize;
        while let Some(rank) = ranks.next_if(|&rank| rank < bucket_end) {
            *is_kept = true;
            kept_ranks.push(rank - skipped_count);
        }
        skipped_count += if *is_kept { 0 } else { size as usize };
    }
    let mut kept: Vec<_> = items.filter(|item| is_kept[get_bucket(item)]).collect();
    kept.sort_unstable();
    kept_ranks.into_iter().map(|rank| kept[rank]).collect()
}

/// For each feature, whether it is vetoed in the whole tree.
pub fn find_vetoed_features(state: &TreeState) -> Vec<bool> {
    let features = state.get_task().features.iter();
    features
        .map(|feature| is_vetoed_at_root(state, &feature.name))
        .collect()
}

pub fn is_vetoed_at_root(state: &TreeState, feature_name: &str) -> bool {
    state.get_vetoes().iter().any(|veto| {
        veto.node == NodeId::ROOT
            && matches!(&veto.target, VetoTarget::Feature(name) if name == feature_name)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn even_sample_equals_that_of_a_full_sort() {
        let mut rng = fastrand::Rng::with_seed(0);
        for (item_count, distinct_count) in [(0, 1), (30, 30), (5000, 3), (5000, 1 << 40)] {
            let mut items: Vec<(u64, usize)> = (0..item_count)
                .map(|index| (rng.u64(..distinct_count).reverse_bits(), index))
                .collect();
            let sample = sample_evenly(50, items.iter().copied());
            items.sort_unstable();
            let size = item_count.min(50);
            assert_eq!(
                sample,
                Vec::from_iter((0..size).map(|index| items[index * item_count / size]))
            );
        }
    }
}

//! The conditions on one feature from which a checklist's items are selected.

use crate::{
    data::RowIndex,
    learn::{
        binning::training_sample::TrainingSample,
        hyperparameters::{MIN_ITEM_ROWS, MIN_ITEM_SHARE},
        rule_selection::{
            bin_layout::{BIN_COUNT, MISSING_BIN},
            binned_rows::{BinMask, BinnedRows, FeatureBins, decode_rule},
        },
    },
    task::Task,
    tree::Condition,
};

const MISSING_MASK: u64 = 1 << MISSING_BIN;

/// A division of one feature's bins in two. Either part may become the item that scores.
#[derive(Clone, Copy)]
pub struct BinDivision {
    pub lower_bins: u64,
    pub upper_bins: u64,
}

pub struct FeatureItems {
    feature_bins: FeatureBins,
    /// The bin of each row.
    codes: Vec<u8>,
    pub divisions: Vec<BinDivision>,
    /// The largest decrease in the targets' sum of squares from one division.
    pub max_gain: f64,
}

impl FeatureItems {
    /// `targets` has a centred value for each of `rows`.
    pub fn new(
        sample: &TrainingSample,
        feature_bins: FeatureBins,
        rows: &[RowIndex],
        targets: &[f64],
    ) -> FeatureItems {
        let mut binned_rows = BinnedRows::new(sample, std::slice::from_ref(&feature_bins), rows);
        let codes = binned_rows.codes.remove(0);
        let (mut counts, mut sums) = ([0.0; BIN_COUNT], [0.0; BIN_COUNT]);
        for (&code, target) in codes.iter().zip(targets) {
            counts[usize::from(code)] += 1.0;
            sums[usize::from(code)] += target;
        }
        let mut bin_order: Vec<usize> = (0..feature_bins.value_bin_count).collect();
        if !feature_bins.is_ordered {
            bin_order.retain(|&bin| counts[bin] > 0.0);
            bin_order.sort_by(|&a, &b| (sums[a] / counts[a]).total_cmp(&(sums[b] / counts[b])));
        }
        let row_count = rows.len() as f64;
        let min_rows = (MIN_ITEM_SHARE * row_count).max(MIN_ITEM_ROWS);
        // A missing value scores nothing, unless enough rows show that it should.
        let missing_masks: &[_] = match counts[MISSING_BIN] >= min_rows {
            true => &[(0, MISSING_MASK), (MISSING_MASK, 0)],
            false => &[(0, 0)],
        };
        let all_bins = bin_order.iter().fold(0, |mask, bin| mask | 1 << bin);
        let known_count = row_count - counts[MISSING_BIN];
        let (mut divisions, mut max_gain) = (vec![], 0.0_f64);
        let (mut lower_bins, mut lower_count, mut lower_sum) = (0, 0.0, 0.0);
        for bin in bin_order {
            lower_bins |= 1 << bin;
            lower_count += counts[bin];
            lower_sum += sums[bin];
            if counts[bin] == 0.0 || lower_count.min(known_count - lower_count) < min_rows {
                continue;
            }
            let variance = lower_count * (1.0 - lower_count / row_count);
            max_gain = max_gain.max(lower_sum * lower_sum / variance);
            divisions.extend(missing_masks.iter().map(|(lower, upper)| BinDivision {
                lower_bins: lower_bins | lower,
                upper_bins: (all_bins & !lower_bins) | upper,
            }));
        }
        FeatureItems {
            feature_bins,
            codes,
            divisions,
            max_gain,
        }
    }

    pub fn get_feature_index(&self) -> usize {
        self.feature_bins.feature_index
    }

    /// For each division, the bitset of the rows in its lower part.
    pub fn compute_row_bitsets(&self) -> Vec<Vec<u64>> {
        let word_count = self.codes.len().div_ceil(64);
        let mut bin_rows = vec![vec![0_u64; word_count]; BIN_COUNT];
        for (index, &code) in self.codes.iter().enumerate() {
            bin_rows[usize::from(code)][index / 64] |= 1 << (index % 64);
        }
        // Consecutive divisions differ in few bins, so each bitset is derived from the last.
        let (mut bitset, mut previous_bins) = (vec![0; word_count], 0);
        let derive_bitset = |division: &BinDivision| {
            let changed_bins = division.lower_bins ^ previous_bins;
            for bin in (0..BIN_COUNT).filter(|bin| changed_bins >> bin & 1 == 1) {
                let words = bitset.iter_mut().zip(&bin_rows[bin]);
                words.for_each(|(word, bin_word)| *word ^= bin_word);
            }
            previous_bins = division.lower_bins;
            bitset.clone()
        };
        self.divisions.iter().map(derive_bitset).collect()
    }

    /// The condition that one part of a division satisfies.
    pub fn decode_bins(&self, bins: u64, task: &Task) -> Condition {
        let mask = BinMask {
            feature_slot: 0,
            bins,
        };
        decode_rule(&[mask], std::slice::from_ref(&self.feature_bins), task).remove(0)
    }
}

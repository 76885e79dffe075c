//! Encodes rows as coarse bin codes, so that any condition on a feature is a 64-bit mask of bins.

use super::{
    bin_layout::MISSING_BIN,
    supervised_bins::{find_extra_cuts, group_categories},
};
use crate::{
    data::{Column, RowIndex},
    learn::{
        binning::{binned_column::BinnedColumn, training_sample::TrainingSample},
        stats::bitset::pack_bits,
    },
    task::{ClassId, Feature, FeatureKind, Task},
    tree::{Condition, Predicate, Side, SplitTest, TreeState},
};

const MAX_THRESHOLDS: usize = 31;

/// The coarse bins of one feature.
pub struct FeatureBins {
    pub feature_index: usize,
    pub value_bin_count: usize,
    pub is_ordered: bool,
    /// Whether a condition may separate the missing bin from all the others.
    pub allows_missing_test: bool,
    /// For a numeric feature, the upper threshold of each bin except the last.
    thresholds: Vec<f64>,
    /// Maps each bin of the `BinnedColumn` to its coarse bin.
    coarse_bins: Vec<u8>,
    /// Those of `cuts` that came from the labels, and that `coarse` does not count.
    extra_cuts: Vec<f64>,
}

/// The bins of one feature that satisfy a condition. `feature_slot` indexes the list of
/// `FeatureBins`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BinMask {
    pub feature_slot: usize,
    pub bins: u64,
}

/// The coarse bin of each row, as `codes[feature_slot][row]`.
#[derive(Clone, Default)]
pub struct BinnedRows {
    pub row_count: usize,
    pub codes: Vec<Vec<u8>>,
}

impl FeatureBins {
    pub fn new(feature_index: usize, bins: &BinnedColumn) -> FeatureBins {
        let fine_bin_count = bins.get_missing_bin();
        let mut coarse_bins = vec![MISSING_BIN as u8; fine_bin_count + 1];
        let mut thresholds = vec![];
        if bins.thresholds.is_empty() {
            let mut most_frequent: Vec<usize> = (0..fine_bin_count).collect();
            most_frequent.sort_by(|&a, &b| bins.frequencies[b].total_cmp(&bins.frequencies[a]));
            most_frequent.truncate(MISSING_BIN);
            most_frequent.sort_unstable();
            (0..)
                .zip(most_frequent)
                .for_each(|(code, bin)| coarse_bins[bin] = code);
        } else {
            // Keep the roundest threshold in each quantile group, so that no threshold needs
            // rounding later.
            let ranks = bins.compute_ranks();
            let group = |&index: &usize| {
                if fine_bin_count <= MAX_THRESHOLDS {
                    index
                } else {
                    ((ranks[index] + 1.0) / 2.0 * MAX_THRESHOLDS as f64) as usize
                }
            };
            let threshold_indices: Vec<usize> = (0..bins.thresholds.len()).collect();
            let roundest = threshold_indices
                .chunk_by(|a, b| group(a) == group(b))
                .filter_map(|group| {
                    group.iter().copied().max_by(|&a, &b| {
                        bins.thresholds[a].step.total_cmp(&bins.thresholds[b].step)
                    })
                });
            let kept_indices: Vec<usize> = roundest.collect();
            (0..fine_bin_count).for_each(|bin| {
                coarse_bins[bin] =
                    kept_indices.partition_point(|&threshold_index| threshold_index < bin) as u8
            });
            thresholds = kept_indices
                .into_iter()
                .map(|threshold_index| bins.thresholds[threshold_index].value)
                .collect();
        }
        let value_bin_count = if thresholds.is_empty() {
            fine_bin_count.min(MISSING_BIN)
        } else {
            thresholds.len() + 1
        };
        FeatureBins {
            feature_index,
            value_bin_count,
            is_ordered: bins.is_ordered
                && (!thresholds.is_empty() || fine_bin_count <= MISSING_BIN),
            thresholds,
            coarse_bins,
            extra_cuts: vec![],
            allows_missing_test: false,
        }
    }

    /// Two bins of a number, divided at the fine bin edge nearest to `threshold`.
    pub fn from_threshold(
        feature_index: usize,
        bins: &BinnedColumn,
        threshold: f64,
    ) -> FeatureBins {
        let first_upper_bin = bins.find_first_bin_above(threshold);
        let value_codes = (0..bins.get_missing_bin()).map(|bin| u8::from(bin >= first_upper_bin));
        FeatureBins {
            value_bin_count: 2,
            thresholds: vec![threshold],
            coarse_bins: value_codes.chain([MISSING_BIN as u8]).collect(),
            ..FeatureBins::new(feature_index, bins)
        }
    }

    /// Allows a missing test if `state` does, and the missing bin has rows and no rare category.
    pub fn with_missing_test(
        mut self,
        training_sample: &TrainingSample,
        state: &TreeState,
    ) -> FeatureBins {
        let has_missing = self.get_bins(training_sample).frequencies.last() != Some(&0.0);
        let test = SplitTest::from_missing(&state.get_task().features[self.feature_index].name);
        let value_codes = &self.coarse_bins[..self.coarse_bins.len() - 1];
        self.allows_missing_test = has_missing
            && state.get_options().tests.contains(&test.get_kind())
            && !value_codes.contains(&(MISSING_BIN as u8));
        self
    }

    /// The side of the missing test that selects exactly `bins`, if there is one.
    pub fn find_missing_test_side(&self, bins: u64) -> Option<Side> {
        let sides = [
            (self.get_value_bin_mask(), Side::No),
            (1 << MISSING_BIN, Side::Yes),
        ];
        let (_, side) = sides.into_iter().find(|(mask, _)| *mask == bins)?;
        self.allows_missing_test.then_some(side)
    }

    /// Adds the thresholds that `labelled` shows to lie inside a bin, and merges surplus categories
    /// by their class rates in `unscored`. Merging fits a parameter for each category, so it must
    /// not see the rows that validate the rules.
    pub fn fit_to_labels(
        &mut self,
        training_sample: &TrainingSample,
        labelled: &[(RowIndex, ClassId)],
        unscored: &[(RowIndex, ClassId)],
        class_count: usize,
    ) {
        let bins = self.get_bins(training_sample);
        if let Column::Number(values) = &training_sample.data.table.columns[self.feature_index] {
            let cases = labelled.iter().map(|&(row, class)| {
                let code = usize::from(self.coarse_bins[bins.get_bin(row)]);
                (code, values[row as usize], class)
            });
            let known_cases = cases.filter(|case| case.0 != MISSING_BIN).collect();
            self.extra_cuts = find_extra_cuts(known_cases, self.value_bin_count, class_count);
            self.thresholds.extend(&self.extra_cuts);
            self.thresholds.sort_by(f64::total_cmp);
            (self.value_bin_count, self.is_ordered) = (self.thresholds.len() + 1, true);
        } else if bins.get_missing_bin() > MISSING_BIN
            && let Some(codes) = group_categories(bins, unscored, class_count)
        {
            self.coarse_bins[..codes.len()].copy_from_slice(&codes);
            self.value_bin_count = codes.iter().max().map_or(0, |max| usize::from(*max) + 1);
        }
    }

    fn get_bins<'a>(&self, training_sample: &'a TrainingSample) -> &'a BinnedColumn {
        let bins = training_sample.bins[self.feature_index].as_ref();
        bins.expect("a rule feature has a binned column")
    }

    fn encode_rows(&self, training_sample: &TrainingSample, rows: &[RowIndex]) -> Vec<u8> {
        let bins = self.get_bins(training_sample);
        let mut codes: Vec<u8> = rows
            .iter()
            .map(|&row| self.coarse_bins[bins.get_bin(row)])
            .collect();
        if let Column::Number(values) = &training_sample.data.table.columns[self.feature_index] {
            for threshold in &self.extra_cuts {
                for (code, &row) in codes.iter_mut().zip(rows) {
                    *code += u8::from(values[row as usize] > *threshold);
                }
            }
        }
        codes
    }

    pub fn get_value_bin_mask(&self) -> u64 {
        (1 << self.value_bin_count) - 1
    }

    /// Converts the mask `bins` to one condition, or two for a bounded numeric interval.
    fn decode_mask(&self, feature: &Feature, bins: u64) -> Vec<Condition> {
        if let Some(side) = self.find_missing_test_side(bins) {
            let test = SplitTest::from_missing(&feature.name);
            return vec![Condition { test, side }];
        }
        let condition = |predicate, side: Side| {
            let missing = if bins >> MISSING_BIN == 1 {
                side
            } else {
                side.opposite()
            };
            Condition {
                test: SplitTest {
                    feature: feature.name.clone(),
                    predicate,
                    missing,
                },
                side,
            }
        };
        if let FeatureKind::Category { categories, .. } = &feature.kind {
            let select_categories = |expected_bit: u64| {
                let coded = categories
                    .iter()
                    .zip(&self.coarse_bins)
                    .filter(|(_, code)| usize::from(**code) != MISSING_BIN);
                coded
                    .filter(|(_, code)| bins >> **code & 1 == expected_bit)
                    .map(|(name, _)| name.clone())
                    .collect()
            };
            return vec![condition(
                Predicate::Category {
                    yes: select_categories(1),
                    no: select_categories(0),
                },
                Side::Yes,
            )];
        }
        let value_bins = bins & self.get_value_bin_mask();
        let above = (value_bins.trailing_zeros() as usize)
            .checked_sub(1)
            .map(|index| (self.thresholds[index], Side::Yes));
        let at_most = self
            .thresholds
            .get(value_bins.ilog2() as usize)
            .map(|upper_bound| (*upper_bound, Side::No));
        let bounds = above.into_iter().chain(at_most);
        bounds
            .map(|(threshold, side)| condition(Predicate::Threshold { threshold }, side))
            .collect()
    }
}

pub fn decode_rule(masks: &[BinMask], feature_bins: &[FeatureBins], task: &Task) -> Vec<Condition> {
    let feature_masks = masks
        .iter()
        .map(|mask| (&feature_bins[mask.feature_slot], mask.bins));
    feature_masks
        .flat_map(|(binning, bins)| {
            binning.decode_mask(&task.features[binning.feature_index], bins)
        })
        .collect()
}

impl BinMask {
    #[inline]
    pub fn contains_bin(self, code: u8) -> bool {
        self.bins >> code & 1 == 1
    }
}

impl BinnedRows {
    pub fn new(
        training_sample: &TrainingSample,
        feature_bins: &[FeatureBins],
        rows: &[RowIndex],
    ) -> BinnedRows {
        let column = |binning: &FeatureBins| binning.encode_rows(training_sample, rows);
        BinnedRows {
            row_count: rows.len(),
            codes: feature_bins.iter().map(column).collect(),
        }
    }

    /// The bitset of the rows that match `mask`.
    pub fn compute_row_bitset(&self, mask: BinMask) -> Vec<u64> {
        pack_bits(
            self.codes[mask.feature_slot]
                .iter()
                .map(|&code| mask.contains_bin(code)),
        )
    }
}

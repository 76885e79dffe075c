//! A division of one feature's bins into two sides, and the test that expresses it.

use crate::{
    learn::{
        binning::{binned_column::BinnedColumn, round_threshold::RoundThreshold},
        stats::class_counts::ClassCounts,
    },
    task::{Feature, FeatureKind},
    tree::{Predicate, Side, SplitTest},
};

/// A binary partition of a feature's bins: the first `split_index` bins of `bin_order` go to the no
/// side.
pub struct BinPartition<'a> {
    /// The last bin holds the missing values.
    pub histogram: &'a [ClassCounts],
    pub bin_order: &'a [usize],
    pub split_index: usize,
    pub missing_side: Side,
    pub gain: f64,
    pub gini_gain: f64,
    /// The fraction of the node's rows on the yes side.
    pub yes_share: f64,
    /// `None` for categories.
    pub threshold: Option<RoundThreshold>,
}

impl BinPartition<'_> {
    /// The largest round step of which the threshold is a multiple.
    pub fn get_step(&self) -> f64 {
        self.threshold.map_or(0.0, |cut| cut.step)
    }

    pub fn to_split_test(&self, feature: &Feature, bins: &BinnedColumn) -> SplitTest {
        let (no, yes) = self.bin_order.split_at(self.split_index);
        let predicate = match &feature.kind {
            FeatureKind::Category { categories, .. } => {
                let names = |side: &[usize]| {
                    let mut side = side.to_vec();
                    side.sort_unstable();
                    side.iter().map(|&bin| categories[bin].clone()).collect()
                };
                match bins.is_ordered {
                    true => Predicate::Category {
                        no: categories[..yes[0]].to_vec(),
                        yes: categories[yes[0]..].to_vec(),
                    },
                    false => Predicate::Category {
                        no: names(no),
                        yes: names(yes),
                    },
                }
            }
            _ => {
                let threshold = self
                    .threshold
                    .expect("a cut lies between any two bins")
                    .value;
                Predicate::Threshold { threshold }
            }
        };
        SplitTest {
            feature: feature.name.clone(),
            predicate,
            missing: self.missing_side,
        }
    }

    pub fn aggregate_by_side(&self) -> [ClassCounts; 2] {
        let histogram = self.histogram;
        let missing_counts = &histogram[histogram.len() - 1];
        let (no, yes) = self.bin_order.split_at(self.split_index);
        let empty = ClassCounts::zeros(missing_counts.label_counts.len());
        let sum = |side: &[usize]| {
            side.iter()
                .fold(empty.clone(), |sum, &b| sum.into_sum(&histogram[b]))
        };
        let mut side_counts = [sum(no), sum(yes)];
        side_counts[self.missing_side as usize].add_counts(missing_counts);
        side_counts
    }
}

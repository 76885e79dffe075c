//! Sizes of row samples that still hold enough labels of the rarest class.

use crate::task::ClassId;

/// A class with fewer labels than this supports no rule, and enlarges no sample.
const MIN_CLASS_SIZE: usize = 10;

#[derive(Clone, Copy)]
pub struct SampleSizer {
    rows_per_rarest_label: usize,
}

impl SampleSizer {
    pub fn new(labels: impl Iterator<Item = ClassId>, class_count: usize) -> SampleSizer {
        let mut counts = vec![0; class_count];
        labels.for_each(|class| counts[class] += 1);
        let rarest = counts
            .iter()
            .filter(|count| **count >= MIN_CLASS_SIZE)
            .min();
        SampleSizer {
            rows_per_rarest_label: rarest.map_or(0, |count| counts.iter().sum::<usize>() / count),
        }
    }

    /// How many labels of the rarest class a random sample of `sample_size` rows is expected to hold.
    pub fn get_rarest_count(self, sample_size: usize) -> usize {
        sample_size / self.rows_per_rarest_label.max(1)
    }

    /// `default_size`, or more if a random sample needs more to hold `min_class_size` of each class.
    pub fn get_size(self, default_size: usize, min_class_size: usize) -> usize {
        default_size.max(min_class_size * self.rows_per_rarest_label)
    }
}

//! Finds a threshold that lies inside a bin, where a search over bin edges cannot place it.
//!
//! A cut inside a bin can do no better than separating that bin's classes perfectly. Only the few
//! bins for which that beats every edge are sorted, so the cost stays near one pass over the rows.

use std::sync::LazyLock;

use super::round_threshold::{RoundThreshold, find_roundest_threshold};
use crate::{
    learn::hyperparameters::{DEVIANCE_TOLERANCE, MAX_SORTED_BINS},
    task::ClassId,
};

pub enum CutPosition {
    /// At the upper edge of the bin with this index.
    BinEdge(usize),
    InsideBin(RoundThreshold),
}

pub struct BestCut {
    pub position: CutPosition,
    /// The likelihood-ratio statistic of the split against no split.
    pub deviance: f64,
}

/// The labels of one node, binned by one numeric feature. Missing values are left out.
pub struct LabelHistogram<'a> {
    /// For each bin, its label count for each class.
    pub counts: Vec<&'a [f64]>,
    /// For each bin, whether it can hold more than one distinct value.
    pub is_multivalued: &'a [bool],
    pub min_leaf_size: f64,
}

/// For each of `bin_count` bins, whether `cases` (bin index, value) has two distinct values in it.
pub fn find_multivalued_bins(
    bin_count: usize,
    cases: impl Iterator<Item = (usize, f64)>,
) -> Vec<bool> {
    let mut ranges = vec![(f64::INFINITY, f64::NEG_INFINITY); bin_count];
    for (bin, value) in cases {
        let (min, max) = &mut ranges[bin];
        (*min, *max) = (min.min(value), max.max(value));
    }
    ranges.iter().map(|(min, max)| min < max).collect()
}

/// `count * ln(count)` for a whole `count`.
#[inline]
fn compute_entropy_term(count: f64) -> f64 {
    static TABLE: LazyLock<Vec<f64>> = LazyLock::new(|| {
        let counts = (0..16_384).map(f64::from);
        counts.map(|count| count * count.max(1.0).ln()).collect()
    });
    let tabulated = TABLE.get(count as u32 as usize).copied();
    tabulated.unwrap_or_else(|| count * count.ln())
}

/// Class counts on the two sides of a cut, with the deviance kept up to date as labels move left.
#[derive(Clone)]
struct Partition {
    /// Left and right counts, for each class.
    counts: Vec<[f64; 2]>,
    sizes: [f64; 2],
    deviance: f64,
}

impl Partition {
    /// The deviance after `count` labels of `class` move left. A negative `count` moves them right.
    fn get_deviance_after(&self, class: ClassId, count: f64) -> f64 {
        let get_change = |[left, right]: [f64; 2]| {
            compute_entropy_term(left + count) - compute_entropy_term(left)
                + compute_entropy_term(right - count)
                - compute_entropy_term(right)
        };
        self.deviance + 2.0 * (get_change(self.counts[class]) - get_change(self.sizes))
    }

    fn move_left(&mut self, counts: &[f64]) {
        for (class, count) in iter_present_classes(counts) {
            self.deviance = self.get_deviance_after(class, count);
            for [left, right] in [&mut self.counts[class], &mut self.sizes] {
                (*left, *right) = (*left + count, *right - count);
            }
        }
    }

    fn has_leaf_size(&self, min_size: f64) -> bool {
        self.sizes.iter().all(|size| *size >= min_size.max(1.0))
    }

    /// Whether all the labels of some class are on one side.
    fn is_separating(&self) -> bool {
        let is_one_sided = |counts: &[f64; 2]| (counts[0] == 0.0) != (counts[1] == 0.0);
        self.counts.iter().any(is_one_sided)
    }
}

fn iter_present_classes(counts: &[f64]) -> impl Iterator<Item = (ClassId, f64)> {
    let indexed = counts.iter().copied().enumerate();
    indexed.filter(|(_, count)| *count > 0.0)
}

/// A bin that may contain the best cut.
struct OpenBin {
    index: usize,
    /// The deviance if one class of the bin were separated from the others.
    deviance_bound: f64,
}

impl LabelHistogram<'_> {
    /// The cut with the greatest deviance. `get_cases` is called at most once, with a flag for each
    /// bin, and returns the bin index, value and class of every label in the flagged bins.
    pub fn find_best_cut(
        &self,
        get_cases: impl FnOnce(&[bool]) -> Vec<(usize, f64, ClassId)>,
    ) -> Option<BestCut> {
        let (best_edge, mut open_bins) = self.scan_edges();
        let edge_deviance = best_edge.as_ref().map_or(0.0, |edge| edge.deviance);
        open_bins.retain(|bin| bin.deviance_bound > edge_deviance);
        if open_bins.is_empty() {
            return best_edge;
        }
        open_bins.sort_by(|a, b| b.deviance_bound.total_cmp(&a.deviance_bound));
        let mut is_selected = vec![false; self.is_multivalued.len()];
        for bin in open_bins.iter().take(MAX_SORTED_BINS) {
            is_selected[bin.index] = true;
        }
        let gaps = self.scan_gaps(&is_selected, get_cases(&is_selected));
        let Some(best) = gaps.iter().max_by(|a, b| a.deviance.total_cmp(&b.deviance)) else {
            return best_edge;
        };
        // A boundary that no label crosses is located exactly, however little deviance it adds.
        let tolerance = match best.is_separating {
            true => 1e-6,
            false => DEVIANCE_TOLERANCE,
        };
        if best_edge.is_some() && best.deviance <= edge_deviance + tolerance {
            return best_edge;
        }
        gaps.iter()
            .filter(|gap| gap.deviance >= best.deviance - tolerance)
            .map(|gap| (find_roundest_threshold(gap.low, gap.high), gap.deviance))
            .max_by(|a, b| a.0.step.total_cmp(&b.0.step).then(a.1.total_cmp(&b.1)))
            .map(|(cut, deviance)| BestCut {
                position: CutPosition::InsideBin(cut),
                deviance,
            })
    }

    /// Every label on the right side.
    fn build_initial_partition(&self) -> Partition {
        let mut counts = vec![[0.0; 2]; self.counts.first().map_or(0, |bin| bin.len())];
        for bin in &self.counts {
            iter_present_classes(bin).for_each(|(class, count)| counts[class][1] += count);
        }
        Partition {
            sizes: [0.0, counts.iter().map(|[_, right]| right).sum()],
            counts,
            deviance: 0.0,
        }
    }

    fn scan_edges(&self) -> (Option<BestCut>, Vec<OpenBin>) {
        let mut partition = self.build_initial_partition();
        let (mut best_edge, mut open_bins) = (None::<BestCut>, vec![]);
        for (index, counts) in self.counts.iter().enumerate() {
            let is_open = self.is_multivalued[index] && iter_present_classes(counts).count() > 1;
            let get_bound = |partition: &Partition, sign: f64| {
                iter_present_classes(counts)
                    .map(|(class, count)| partition.get_deviance_after(class, sign * count))
                    .fold(0.0, f64::max)
            };
            let lower_edge_bound = is_open.then(|| get_bound(&partition, 1.0));
            partition.move_left(counts);
            open_bins.extend(lower_edge_bound.map(|bound| OpenBin {
                index,
                deviance_bound: bound.max(get_bound(&partition, -1.0)),
            }));
            let deviance = partition.deviance;
            if partition.has_leaf_size(self.min_leaf_size)
                && best_edge.as_ref().is_none_or(|b| deviance > b.deviance)
            {
                let position = CutPosition::BinEdge(index);
                best_edge = Some(BestCut { position, deviance });
            }
        }
        (best_edge, open_bins)
    }

    /// Scores each gap between adjacent distinct values inside the selected bins.
    fn scan_gaps(&self, is_selected: &[bool], mut cases: Vec<(usize, f64, ClassId)>) -> Vec<Gap> {
        cases.sort_unstable_by(|a, b| a.1.total_cmp(&b.1));
        let mut partition = self.build_initial_partition();
        let mut tied_counts = vec![0.0; partition.counts.len()];
        let mut ties = cases.chunk_by(|a, b| a.1 == b.1).peekable();
        let mut gaps = vec![];
        for (index, counts) in self.counts.iter().enumerate() {
            if !is_selected[index] {
                partition.move_left(counts);
            }
            while let Some(tied) = ties.next_if(|tied| tied[0].0 == index) {
                tied_counts.fill(0.0);
                tied.iter().for_each(|case| tied_counts[case.2] += 1.0);
                partition.move_left(&tied_counts);
                if let Some(next) = ties.peek().filter(|next| next[0].0 == index)
                    && partition.has_leaf_size(self.min_leaf_size)
                {
                    gaps.push(Gap {
                        low: tied[0].1,
                        high: next[0].1,
                        deviance: partition.deviance,
                        is_separating: partition.is_separating(),
                    });
                }
            }
        }
        gaps
    }
}

/// The interval between two adjacent values, scored as a cut.
struct Gap {
    low: f64,
    high: f64,
    deviance: f64,
    is_separating: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The values 0 to 999 in ten bins of 100.
    fn search_thousand_values(get_class: impl Fn(u16) -> ClassId) -> BestCut {
        let cases =
            (0..1000).map(|value| (usize::from(value / 100), value.into(), get_class(value)));
        let mut counts = [[0.0; 2]; 10];
        cases.clone().for_each(|case| counts[case.0][case.2] += 1.0);
        let histogram = LabelHistogram {
            counts: counts.iter().map(|bin| &bin[..]).collect(),
            is_multivalued: &[true; 10],
            min_leaf_size: 5.0,
        };
        let best = histogram.find_best_cut(|flags| cases.filter(|case| flags[case.0]).collect());
        best.unwrap()
    }

    #[test]
    fn a_separating_cut_inside_a_bin_has_the_deviance_of_the_whole_entropy() {
        let best = search_thousand_values(|value| usize::from(value > 989));
        let expected = -2.0 * (990.0 * 0.99f64.ln() + 10.0 * 0.01f64.ln());
        assert!(matches!(best.position, CutPosition::InsideBin(cut) if cut.value == 989.0));
        assert!((best.deviance - expected).abs() < 1e-6);
    }

    #[test]
    fn a_bin_edge_is_kept_if_no_interior_cut_is_significantly_better() {
        // One label in four is flipped, and the change point is two values past an edge.
        let best = search_thousand_values(|value| usize::from((value > 501) != (value % 4 == 3)));
        assert!(matches!(best.position, CutPosition::BinEdge(4)));
    }
}

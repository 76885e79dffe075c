//! Searches for the best split on each feature at a node.

use super::{bin_partition::BinPartition, categories::compute_expected_gain};
use crate::{
    data::{Column, RowIndex},
    learn::{
        binning::{
            binned_column::BinnedColumn,
            exact_cut::{CutPosition, LabelHistogram},
            round_threshold::RoundThreshold,
        },
        branch::node_rows::Branch,
        constraints::direction::get_direction,
        criterion::{GiniCriterion, SplitCriterion, SplitSides},
        hyperparameters::{
            MAX_ROUNDING_LOSS, MIN_LABELS_TO_LOCATE_THRESHOLD, MIN_PURE_SIDE_LABELS,
            PURE_BOUNDARY_REGION_SHARE, THRESHOLD_REGION_SHARE,
        },
        parallel::map_features,
        stats::class_counts::ClassCounts,
    },
    task::Feature,
    tree::{Candidate, Probs, Side, SplitTest},
    util::partition::select_items,
};

impl Branch<'_> {
    /// The best allowed split on each splittable feature that passes screening, by descending gain.
    pub fn find_candidates(&self) -> Vec<Candidate> {
        let feature_indices =
            self.screen_features(self.state.iter_splittable_features(self.node).collect());
        let is_allowed = |test: &SplitTest| self.state.is_test_allowed(self.node, test);
        let best_splits = map_features(&feature_indices, self.data.rows.len(), |&feature_index| {
            self.find_best_split(feature_index, is_allowed)
        });
        let mut candidates: Vec<Candidate> = self.iter_missing_splits().collect();
        candidates.extend(best_splits.into_iter().flatten());
        candidates.sort_by(|a, b| b.gain.total_cmp(&a.gain));
        candidates
    }

    pub fn find_best_split(
        &self,
        feature_index: usize,
        is_allowed: impl Fn(&SplitTest) -> bool,
    ) -> Option<Candidate> {
        let feature = &self.state.get_task().features[feature_index];
        let bins = self.teacher.training_sample.bins[feature_index].as_ref()?;
        let histogram = self.build_histogram(bins);
        let is_ordered = bins.is_ordered || get_direction(self.state, &feature.name).is_some();
        let estimates = (!is_ordered).then(|| self.estimate_categories(feature_index, &histogram));
        let bin_orders = self.compute_bin_orders(bins, &histogram, estimates.as_deref());
        let get_edge = |below, above| bins.find_threshold_between(below, above);
        let partitions = bin_orders.iter();
        let mut partitions: Vec<BinPartition> = partitions
            .flat_map(|bin_order| {
                self.enumerate_partitions(feature, &histogram, bin_order, get_edge)
            })
            .collect();
        let interior = self.find_interior_cut(feature_index, bins, &histogram);
        if let Some((cut, histogram)) = &interior {
            partitions
                .extend(self.enumerate_partitions(feature, histogram, &[0, 1], |_, _| Some(*cut)));
        }
        // `gain` includes a small balance bonus, so the most balanced partition wins a tie.
        partitions.sort_by(|a, b| b.gain.total_cmp(&a.gain));
        let is_allowed_partition = |c: &&BinPartition| is_allowed(&c.to_split_test(feature, bins));
        let best = partitions.iter().find(is_allowed_partition)?;
        if let Some(located) = self.locate_threshold(&partitions, best) {
            partitions = located;
        }
        let best = partitions.iter().find(is_allowed_partition)?;
        let min_gain =
            best.gain * (1.0 - MAX_ROUNDING_LOSS / (1.0 + self.teacher.label_count as f64 / 100.0));
        let near_best = partitions
            .iter()
            .take_while(|c| c.gain >= min_gain && min_gain > 0.0);
        let chosen = near_best.fold(best, |best, c| {
            let is_rounder = c.get_step() > best.get_step() && is_allowed_partition(&c);
            if is_rounder { c } else { best }
        });
        let mut candidate = self.build_candidate(
            chosen.to_split_test(feature, bins),
            &chosen.aggregate_by_side(),
        );
        if let Some(estimates) =
            estimates.filter(|_| self.teacher.category_rates[feature_index].is_some())
        {
            let sides = chosen.bin_order.split_at(chosen.split_index).into();
            candidate.gain =
                compute_expected_gain(&*self.teacher.criterion, &histogram, &estimates, sides)
                    .min(chosen.gain);
        }
        Some(candidate)
    }

    /// The partitions near `best`, ranked by Gini gain, if they replace the criterion's ranking. That
    /// is sensitive to the teacher's error beside a sharp boundary, which many labels or a pure side
    /// reveal.
    fn locate_threshold<'p>(
        &self,
        partitions: &[BinPartition<'p>],
        best: &BinPartition,
    ) -> Option<Vec<BinPartition<'p>>> {
        best.threshold?;
        let rank_region = |max_distance: f64| {
            let is_near = |other: &&BinPartition| {
                other.missing_side == best.missing_side
                    && (other.yes_share - best.yes_share).abs() <= max_distance
            };
            let region = partitions.iter().filter(is_near);
            let mut region: Vec<BinPartition<'p>> = region
                .map(|other| BinPartition {
                    gain: other.gini_gain,
                    ..*other
                })
                .collect();
            region.sort_by(|a, b| b.gain.total_cmp(&a.gain));
            region
        };
        let count_pure_labels = |partition: &BinPartition| {
            let count_side = |side: ClassCounts| {
                let label_count: f64 = side.label_counts.iter().sum();
                label_count * f64::from(side.label_counts.contains(&label_count))
            };
            let [no, yes] = partition.aggregate_by_side().map(count_side);
            no.max(yes)
        };
        let mut wide_region = rank_region(PURE_BOUNDARY_REGION_SHARE);
        let pure_count = count_pure_labels(wide_region.first()?);
        if pure_count >= MIN_PURE_SIDE_LABELS {
            // A rounder threshold must not move a label across the boundary.
            wide_region.retain(|partition| count_pure_labels(partition) >= pure_count);
            return Some(wide_region);
        }
        (self.teacher.label_count >= MIN_LABELS_TO_LOCATE_THRESHOLD)
            .then(|| rank_region(THRESHOLD_REGION_SHARE))
    }

    /// A threshold inside a bin that the labels prefer to every bin edge, with the counts of the
    /// rows below it, above it, and missing.
    fn find_interior_cut(
        &self,
        feature_index: usize,
        bins: &BinnedColumn,
        histogram: &[ClassCounts],
    ) -> Option<(RoundThreshold, Vec<ClassCounts>)> {
        let sample = &self.teacher.training_sample;
        let is_multivalued = &sample.is_multivalued[feature_index];
        let (Column::Number(values), true) = (
            &sample.data.table.columns[feature_index],
            is_multivalued.contains(&true),
        ) else {
            return None;
        };
        let value_bins = &histogram[..bins.get_missing_bin()];
        let labels = LabelHistogram {
            counts: value_bins
                .iter()
                .map(|counts| &counts.label_counts[..])
                .collect(),
            is_multivalued,
            min_leaf_size: self.teacher.min_leaf_rows,
        };
        let best = labels.find_best_cut(|is_selected| {
            let get_case = |&row: &RowIndex| {
                Some((
                    bins.get_bin(row),
                    values[row as usize],
                    self.teacher.get_label(row)?,
                ))
            };
            let rows = select_items(&self.data.rows, |row| is_selected[bins.get_bin(row)]);
            rows.iter().filter_map(get_case).collect()
        })?;
        let CutPosition::InsideBin(cut) = best.position else {
            return None;
        };
        let get_group = |row: RowIndex| match values[row as usize] {
            value if value.is_nan() => 2,
            value => usize::from(value > cut.value),
        };
        Some((cut, self.aggregate_by_group(3, get_group)))
    }

    /// The orderings of the non-empty bins to search. In a binary task the optimal grouping of
    /// categories is a split in probability order; a multiclass task tries the order of each class.
    fn compute_bin_orders(
        &self,
        bins: &BinnedColumn,
        histogram: &[ClassCounts],
        estimates: Option<&[Probs]>,
    ) -> Vec<Vec<usize>> {
        let mut occupied: Vec<usize> = (0..bins.get_missing_bin()).collect();
        occupied.retain(|&bin| histogram[bin].row_count > 0.0);
        let Some(probs) = estimates else {
            return vec![occupied];
        };
        let by_class = |class: usize| {
            let mut bin_order = occupied.clone();
            bin_order.sort_by(|&a, &b| probs[a][class].total_cmp(&probs[b][class]));
            bin_order
        };
        (0..self.teacher.fitted_probs.count_free_classes())
            .map(by_class)
            .collect()
    }

    fn enumerate_partitions<'o>(
        &self,
        feature: &Feature,
        histogram: &'o [ClassCounts],
        bin_order: &'o [usize],
        get_threshold: impl Fn(usize, usize) -> Option<RoundThreshold>,
    ) -> Vec<BinPartition<'o>> {
        let empty = ClassCounts::zeros(self.data.fitted_probs.class_count);
        let missing_counts = &histogram[histogram.len() - 1];
        let non_missing_counts = bin_order
            .iter()
            .fold(empty.clone(), |sum, &b| sum.into_sum(&histogram[b]));
        let constraint = get_direction(self.state, &feature.name);
        // Reused, because allocating them would take longer than the search.
        let (mut yes, mut side_counts) = (empty.clone(), [empty.clone(), empty.clone()]);
        let (mut no, mut partitions) = (empty, Vec::with_capacity(bin_order.len()));
        for split_index in 1..bin_order.len() {
            no.add_counts(&histogram[bin_order[split_index - 1]]);
            yes.copy_counts(&non_missing_counts);
            yes.remove_counts(&no);
            let larger_side = Side::from_bool(yes.total_weight > no.total_weight);
            // With fewer than `min_leaf_rows` missing values, send them to the larger side without
            // searching.
            let missing_side_count = if missing_counts.row_count >= self.teacher.min_leaf_rows {
                2
            } else {
                1
            };
            for missing_side in [larger_side, larger_side.opposite()]
                .into_iter()
                .take(missing_side_count)
            {
                side_counts[0].copy_counts(&no);
                side_counts[1].copy_counts(&yes);
                side_counts[missing_side as usize].add_counts(missing_counts);
                let sizes = [side_counts[0].row_count, side_counts[1].row_count];
                let probs = side_counts
                    .each_ref()
                    .map(|subset| self.estimate_probs(subset));
                let satisfies_constraint = constraint.is_none_or(|constraint| {
                    let [no, yes] = probs.each_ref().map(|probs| probs[constraint.class]);
                    constraint.get_sign() * (yes - no) >= 0.0
                });
                if satisfies_constraint && sizes[0].min(sizes[1]) >= self.teacher.min_leaf_rows {
                    let balance_bonus =
                        1e-12 * sizes[0].min(sizes[1]) / non_missing_counts.row_count;
                    let sides = SplitSides {
                        sizes: side_counts.each_ref().map(|side| side.total_weight),
                        probs: [&probs[0], &probs[1]],
                    };
                    partitions.push(BinPartition {
                        histogram,
                        bin_order,
                        split_index,
                        missing_side,
                        gain: self.teacher.criterion.compute_gain(sides) + balance_bonus,
                        gini_gain: GiniCriterion.compute_gain(sides) + balance_bonus,
                        yes_share: sizes[1] / (sizes[0] + sizes[1]),
                        threshold: get_threshold(
                            bin_order[split_index - 1],
                            bin_order[split_index],
                        ),
                    });
                }
            }
        }
        partitions
    }
}

//! The rows that reach one node, and the statistics of any subset of them.
//!
//! Growth, edits and calibration all derive a node's branch from the root, so their estimates
//! agree.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    data::RowIndex,
    learn::{
        binning::binned_column::BinnedColumn,
        constraints::direction::get_likelier_side,
        criterion::{GiniCriterion, SplitCriterion, SplitSides},
        hyperparameters::TEXT_TEST_PRIOR_WEIGHT,
        stats::{
            class_counts::ClassCounts,
            probs::{ClassMatrix, apply_odds_ratio, project_to_bounds, shrink_to_prior, to_probs},
        },
        teacher::{
            branch_cache::{BranchData, NodeStats},
            model::TeacherModel,
            shrinkage::shrink_unless_rejected,
        },
    },
    tree::{
        Candidate, CompiledTest, NodeEstimate, NodeId, Probs, Side, Split, SplitTest, TestKind,
        TreeState,
    },
};

/// The weight, in rows, of a node's mean in the mean of a subset. It defines the mean of a subset
/// with no sampled row.
const SMOOTHING_WEIGHT: f64 = 1e-3;

pub struct Branch<'a> {
    pub state: &'a TreeState,
    pub teacher: &'a TeacherModel,
    pub node: NodeId,
    /// Shared with the cache.
    pub data: Arc<BranchData>,
}

impl<'a> Branch<'a> {
    pub fn from_root(state: &'a TreeState, teacher: &'a TeacherModel) -> Branch<'a> {
        let class_count = teacher.fitted_probs.class_count;
        let compute_mean = |probs| teacher.compute_weighted_mean(probs, teacher.get_sampled_rows());
        let (rows, teacher_mean) = (teacher.rows.clone(), compute_mean(&teacher.fitted_probs));
        let counts = teacher.count_labels(&rows);
        let probs = shrink_to_prior(
            counts.get_label_weights().iter().copied(),
            &teacher_mean,
            teacher.prior_weight,
        );
        let estimate = teacher.build_estimate(
            &counts,
            teacher.prior_probs.as_ref().map(compute_mean),
            probs,
        );
        let data = BranchData {
            rows,
            sampled_rows: teacher.get_sampled_rows().to_vec(),
            fitted_probs: teacher.fitted_probs.clone(),
            prior_probs: teacher.prior_probs.clone(),
            stats: NodeStats {
                estimate,
                teacher_mean,
                prob_bounds: vec![(0.0, 1.0); class_count],
            },
            revised_effects: BTreeMap::new(),
        };
        Branch {
            state,
            teacher,
            node: NodeId::ROOT,
            data: Arc::new(data),
        }
    }

    /// The `[no, yes]` children under `test`, before their total beliefs are applied.
    pub fn split_into_children(&self, test: &SplitTest) -> [Branch<'a>; 2] {
        let routing = self
            .state
            .make_routing_context(&self.teacher.training_sample.data.table);
        let compiled_test = routing.compile_test(test);
        let side_rows = compiled_test.partition_rows(&self.data.rows);
        let [no, yes] =
            self.compute_child_stats(test, &self.aggregate_by_side(&compiled_test, &side_rows));
        let [no_rows, yes_rows] = side_rows;
        [(Side::No, no_rows, no), (Side::Yes, yes_rows, yes)].map(|(side, rows, stats)| {
            let mut sample_indices: Vec<usize> = (0..self.data.sampled_rows.len()).collect();
            sample_indices
                .retain(|&index| compiled_test.route_row(self.data.sampled_rows[index]) == side);
            let mut child = BranchData {
                rows,
                sampled_rows: sample_indices
                    .iter()
                    .map(|&index| self.data.sampled_rows[index])
                    .collect(),
                fitted_probs: self.data.fitted_probs.select_rows(&sample_indices),
                prior_probs: self
                    .data
                    .prior_probs
                    .as_ref()
                    .map(|matrix| matrix.select_rows(&sample_indices)),
                stats,
                revised_effects: self.data.revised_effects.clone(),
            };
            if let Some([fitted_factors, prior_factors]) = self.compute_question_factors(test, side)
            {
                child.fitted_probs.scale_odds(|_| &fitted_factors);
                child
                    .prior_probs
                    .iter_mut()
                    .for_each(|matrix| matrix.scale_odds(|_| &prior_factors));
            }
            Branch {
                node: self.node.get_child(side),
                data: Arc::new(child),
                ..*self
            }
        })
    }

    /// Aggregates the rows into `group_count` groups, assigned by `get_group`.
    pub fn aggregate_by_group(
        &self,
        group_count: usize,
        get_group: impl Fn(RowIndex) -> usize,
    ) -> Vec<ClassCounts> {
        let counts = self
            .teacher
            .sum_labels_by_group(&self.data.rows, group_count, &get_group);
        self.add_sample_sums(counts, get_group)
    }

    /// Completes the result of [`TeacherModel::sum_labels_by_group`] with the sampled rows' probabilities.
    fn add_sample_sums(
        &self,
        mut group_counts: Vec<ClassCounts>,
        get_group: impl Fn(RowIndex) -> usize,
    ) -> Vec<ClassCounts> {
        for (index, &row) in self.data.sampled_rows.iter().enumerate() {
            let (totals, weight) = (
                &mut group_counts[get_group(row)],
                self.teacher.get_weight(row),
            );
            let add_probs = |sums: &mut [f64], probs: &ClassMatrix| {
                let terms = sums.iter_mut().zip(probs.get_row(index));
                terms.for_each(|(sum, prob)| *sum += weight * prob);
            };
            add_probs(&mut totals.fitted_sums, &self.data.fitted_probs);
            if let Some(prior_probs) = &self.data.prior_probs {
                add_probs(&mut totals.prior_sums, prior_probs);
            }
        }
        group_counts
    }

    pub fn build_histogram(&self, bins: &BinnedColumn) -> Vec<ClassCounts> {
        self.aggregate_by_group(bins.frequencies.len(), |row| bins.get_bin(row))
    }

    /// `side_rows` is the partition of this node's rows by `test`.
    fn aggregate_by_side(
        &self,
        test: &CompiledTest,
        side_rows: &[Vec<RowIndex>; 2],
    ) -> [ClassCounts; 2] {
        let counts = side_rows
            .each_ref()
            .map(|rows| self.teacher.count_labels(rows));
        let group_counts = self.add_sample_sums(counts.into(), |row| test.route_row(row) as usize);
        [group_counts[0].clone(), group_counts[1].clone()]
    }

    /// The teacher's mean over `subset`, with the odds correction that the labels gave this node.
    pub fn compute_prior(&self, subset: &ClassCounts) -> Probs {
        let NodeStats {
            estimate,
            teacher_mean: fitted,
            ..
        } = &self.data.stats;
        apply_odds_ratio(
            &compute_smoothed_mean(&subset.fitted_sums, fitted),
            fitted,
            &estimate.probs,
        )
    }

    /// The part's prior, corrected by its total labels.
    fn blend_with_labels(&self, subset: &ClassCounts, prior_weight: f64) -> Probs {
        shrink_unless_rejected(
            subset.get_label_weights(),
            &self.compute_prior(subset),
            prior_weight,
        )
    }

    /// The probabilities of `subset` as a child of a threshold or category split.
    pub fn estimate_probs(&self, subset: &ClassCounts) -> Probs {
        project_to_bounds(
            self.blend_with_labels(subset, self.teacher.prior_weight),
            &self.data.stats.prob_bounds,
        )
    }

    pub fn build_estimate(&self, subset: &ClassCounts, probs: Probs) -> NodeEstimate {
        let prior_probs = self.data.stats.estimate.prior_probs.as_ref();
        let prior_probs =
            prior_probs.map(|node_prior| compute_smoothed_mean(&subset.prior_sums, node_prior));
        self.teacher.build_estimate(subset, prior_probs, probs)
    }

    fn compute_child_stats(
        &self,
        test: &SplitTest,
        side_counts: &[ClassCounts; 2],
    ) -> [NodeStats; 2] {
        let prior_weight = match test.get_kind() {
            TestKind::Threshold | TestKind::Category | TestKind::Missing | TestKind::Points => {
                self.teacher.prior_weight
            }
            TestKind::Mentions | TestKind::Similar if self.teacher.reads_text => {
                self.teacher.prior_weight
            }
            TestKind::Mentions | TestKind::Question | TestKind::Similar => TEXT_TEST_PRIOR_WEIGHT,
        };
        let (parent, side_counts) = (
            &self.data.stats,
            &self.apply_question_factors(test, side_counts),
        );
        let blend = |subset| {
            project_to_bounds(
                self.blend_with_labels(subset, prior_weight),
                &parent.prob_bounds,
            )
        };
        let probs = side_counts.each_ref().map(blend);
        let mut prob_bounds = [parent.prob_bounds.clone(), parent.prob_bounds.clone()];
        // Bound the leaves of each side by the weighted mean of both sides, which makes the whole
        // tree monotonic.
        if let Some((class, higher_side)) = get_likelier_side(self.state, test) {
            let weighted_sum = |c: usize| {
                (0..2)
                    .map(|s| (side_counts[s].total_weight + SMOOTHING_WEIGHT) * probs[s][c])
                    .sum()
            };
            let mean = to_probs((0..parent.prob_bounds.len()).map(weighted_sum))[class];
            // The bands of a total form a scale, which a bound at the node's mean would flatten.
            let [low, high] =
                [higher_side.opposite(), higher_side].map(|side| probs[side as usize][class]);
            let midpoint = match self.estimate_prob_at_cut(test, class) {
                Some(prob) if low <= high => prob.clamp(low, high),
                _ => mean,
            };
            prob_bounds[higher_side as usize][class].0 = midpoint;
            prob_bounds[higher_side.opposite() as usize][class].1 = midpoint;
        }
        [0, 1].map(|s| NodeStats {
            estimate: self.build_estimate(
                &side_counts[s],
                project_to_bounds(probs[s].clone(), &prob_bounds[s]),
            ),
            teacher_mean: compute_smoothed_mean(&side_counts[s].fitted_sums, &parent.teacher_mean),
            prob_bounds: prob_bounds[s].clone(),
        })
    }

    pub fn evaluate_test(&self, test: &SplitTest) -> Candidate {
        let routing = self
            .state
            .make_routing_context(&self.teacher.training_sample.data.table);
        let compiled_test = routing.compile_test(test);
        let side_rows = compiled_test.partition_rows(&self.data.rows);
        self.build_candidate(
            test.clone(),
            &self.aggregate_by_side(&compiled_test, &side_rows),
        )
    }

    pub fn build_candidate(&self, test: SplitTest, side_counts: &[ClassCounts; 2]) -> Candidate {
        let branches = self
            .compute_child_stats(&test, side_counts)
            .map(|side| side.estimate);
        let sides = SplitSides::from_estimates(branches.each_ref());
        // The chance gain is in Gini units, so it discounts the gain in proportion.
        let chance_share = self.compute_chance_gain(&test)
            / GiniCriterion.compute_gain(sides).max(f64::MIN_POSITIVE);
        let (author, reason) = self.attribute_split(&test);
        Candidate {
            gain: self.teacher.criterion.compute_gain(sides) * (1.0 - chance_share).max(0.0),
            split: Split {
                test,
                by: author,
                reason,
            },
            branches,
        }
    }
}

fn compute_smoothed_mean(sums: &[f64], fallback: &[f64]) -> Probs {
    shrink_to_prior(sums.iter().copied(), fallback, SMOOTHING_WEIGHT)
}

//! The teacher model: class probabilities for every sampled row, from the survey beliefs and the
//! training labels.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    branch_cache::BranchCache,
    prior::{BeliefPrior, sum_effects},
    text_scores::hash_text_scores,
};
use crate::{
    data::{Column, RowIndex},
    learn::{
        binning::{
            binned_column::BinnedColumn,
            prose::is_prose,
            training_sample::{TrainingSample, find_vetoed_features},
        },
        criterion::{GiniCriterion, SplitCriterion},
        stats::{
            class_counts::ClassCounts,
            probs::{ClassMatrix, to_probs},
        },
    },
    task::{ClassId, Task},
    tree::{Belief, BeliefOverride, ElicitationMode, NodeEstimate, NodeId, Probs, TreeState},
};

/// The inputs that determine a teacher model; its cache key.
#[derive(PartialEq)]
pub struct TeacherInputs {
    task: Task,
    seed: u64,
    min_leaf: Option<u32>,
    beliefs: Vec<Belief>,
    belief_overrides: BTreeMap<String, BeliefOverride>,
    is_vetoed: Vec<bool>,
    labels: BTreeMap<RowIndex, ClassId>,
    text_score_hash: u64,
}

impl TeacherInputs {
    pub fn from_state(state: &TreeState) -> TeacherInputs {
        TeacherInputs {
            task: state.get_task().clone(),
            seed: state.get_options().seed,
            min_leaf: state.get_options().min_leaf,
            beliefs: state[NodeId::ROOT].beliefs.clone(),
            belief_overrides: state.get_belief_overrides().clone(),
            is_vetoed: find_vetoed_features(state),
            labels: state.get_manual_labels().clone(),
            text_score_hash: hash_text_scores(state),
        }
    }
}

pub struct TeacherModel {
    pub training_sample: Arc<TrainingSample>,
    is_vetoed: Vec<bool>,
    /// One for each row of the table, in a byte because every histogram reads them all. An
    /// unlabelled row has the class count.
    labels: Vec<u8>,
    /// The number of labelled training rows.
    pub label_count: usize,
    /// The rows that the tree is grown on.
    pub rows: Vec<RowIndex>,
    /// The sum of their case weights.
    pub total_weight: f64,
    pub prior: Option<BeliefPrior>,
    /// The class probabilities of each sampled row, from the beliefs alone.
    pub prior_probs: Option<ClassMatrix>,
    /// The class probabilities of each sampled row, after fitting to the labels.
    pub fitted_probs: ClassMatrix,
    /// The fitted log-odds shifts by bin, indexed by feature.
    pub effects: Vec<Option<ClassMatrix>>,
    /// For each feature with more categories than the regression has terms for, each bin's class
    /// rates over all the labels. `None` if they differ by no more than chance.
    pub category_rates: Vec<Option<Vec<Probs>>>,
    /// The weight of `fitted_probs`, in labels, when combined with a node's label counts.
    pub prior_weight: f64,
    /// The minimum number of rows on each side of a split.
    pub min_leaf_rows: f64,
    /// Whether `fitted_probs` includes the text model's scores.
    pub reads_text: bool,
    pub criterion: Box<dyn SplitCriterion>,
    pub branch_cache: BranchCache,
}

impl TeacherModel {
    /// The sum of `effects` on each of `rows`.
    pub(super) fn compute_scores(
        &self,
        effects: &[Option<ClassMatrix>],
        rows: &[RowIndex],
    ) -> ClassMatrix {
        let effects = self
            .iter_features()
            .filter_map(|(feature_index, bins)| Some((bins, effects[feature_index].as_ref()?)));
        sum_effects(effects, rows, self.fitted_probs.class_count)
    }

    /// The class probabilities of each of `rows`: `base_odds` shifted by `effects`.
    pub(super) fn predict_probs(
        &self,
        base_odds: &[f64],
        effects: &[Option<ClassMatrix>],
        rows: &[RowIndex],
    ) -> ClassMatrix {
        let odds = self
            .compute_scores(effects, rows)
            .map(|score| score.clamp(-8.0, 8.0).exp());
        let mut probs = ClassMatrix::from_repeated_row(rows.len(), base_odds);
        probs.scale_odds(|row| odds.get_row(row));
        probs
    }

    /// A uniform teacher model with negligible weight over the labelled rows only, so that each
    /// node gets its observed rates, as in CART.
    pub fn from_labels_only(
        training_sample: Arc<TrainingSample>,
        state: &TreeState,
    ) -> TeacherModel {
        let data = &training_sample.data;
        let class_count = state.get_task().classes.len();
        let mut labels = vec![class_count as u8; data.table.row_count];
        let mut rows = Vec::with_capacity(data.working_rows.len());
        for &row in data
            .working_rows
            .iter()
            .filter(|_| training_sample.has_real_data)
        {
            if let Some(class) = state.get_row_label(data, row) {
                labels[row as usize] = class as u8;
                rows.push(row);
            }
        }
        TeacherModel {
            total_weight: data.sum_weights(&rows),
            fitted_probs: ClassMatrix::from_repeated_row(
                training_sample.sampled_rows.len(),
                &vec![1.0 / class_count as f64; class_count],
            ),
            training_sample,
            is_vetoed: find_vetoed_features(state),
            labels,
            label_count: rows.len(),
            rows,
            prior: None,
            effects: vec![None; state.get_task().features.len()],
            category_rates: vec![None; state.get_task().features.len()],
            prior_probs: None,
            prior_weight: 1e-9,
            min_leaf_rows: 1.0,
            reads_text: false,
            criterion: Box::new(GiniCriterion),
            branch_cache: BranchCache::default(),
        }
    }

    /// Whether much of the signal may be in text, which cross-validation does not read.
    pub fn depends_on_text(&self, state: &TreeState) -> bool {
        let data = &self.training_sample.data;
        let is_prose_feature = |(index, _): (usize, _)| {
            !self.is_vetoed[index]
                && matches!(data.table.columns.get(index), Some(Column::Text(texts)) if is_prose(texts, &data.working_rows))
        };
        self.iter_features().next().is_none()
            || state.get_task().iter_used_features().any(is_prose_feature)
    }

    pub fn is_labels_only(&self) -> bool {
        self.prior_weight < 1.0
    }

    pub fn get_sampled_rows(&self) -> &[RowIndex] {
        &self.training_sample.sampled_rows
    }

    #[inline]
    pub fn get_label(&self, row: RowIndex) -> Option<ClassId> {
        Some(self.labels[row as usize].into())
            .filter(|&class| class < self.fitted_probs.class_count)
    }

    /// For each group in turn, the number of `rows` of each class, and then of unlabelled ones.
    #[inline]
    fn count_labels_by_group(
        &self,
        rows: &[RowIndex],
        group_count: usize,
        get_group: impl Fn(RowIndex) -> usize,
    ) -> Vec<u32> {
        // This loop is most of the work on a large table. Finding a chunk's slots before any is
        // incremented lets the loads overlap.
        const CHUNK_SIZE: usize = 256;
        let slots_per_group = self.fitted_probs.class_count + 1;
        let (mut counts, mut slots) = (vec![0; group_count * slots_per_group], [0; CHUNK_SIZE]);
        let labels = &self.labels[..];
        for chunk in rows.chunks(CHUNK_SIZE) {
            for (slot, &row) in slots.iter_mut().zip(chunk) {
                *slot = get_group(row) * slots_per_group + usize::from(labels[row as usize]);
            }
            slots[..chunk.len()]
                .iter()
                .for_each(|&slot| counts[slot] += 1);
        }
        counts
    }

    /// The row and label counts of `rows`.
    pub fn count_labels(&self, rows: &[RowIndex]) -> ClassCounts {
        self.sum_labels_by_group(rows, 1, |_| 0).swap_remove(0)
    }

    /// The counts and weights of the rows and labels in each group, without the probability sums.
    #[inline]
    pub fn sum_labels_by_group(
        &self,
        rows: &[RowIndex],
        group_count: usize,
        get_group: impl Fn(RowIndex) -> usize,
    ) -> Vec<ClassCounts> {
        let class_count = self.fitted_probs.class_count;
        let counts = self.count_labels_by_group(rows, group_count, &get_group);
        let mut groups: Vec<_> = counts
            .chunks(class_count + 1)
            .map(ClassCounts::from_row_counts)
            .collect();
        let weights = &self.training_sample.data.weights;
        if !weights.is_empty() {
            for group in &mut groups {
                (group.total_weight, group.label_weights) = (0.0, vec![0.0; class_count]);
            }
            for &row in rows {
                let (group, weight) = (&mut groups[get_group(row)], weights[row as usize]);
                group.total_weight += weight;
                if let Some(class) = self.get_label(row) {
                    group.label_weights[class] += weight;
                }
            }
        }
        groups
    }

    /// The case weight of `row`, which is 1 without weights.
    #[inline]
    pub fn get_weight(&self, row: RowIndex) -> f64 {
        self.training_sample.data.get_weight(row).unwrap_or(1.0)
    }

    /// The weighted mean of `probs`, which has one row for each of `rows`.
    pub fn compute_weighted_mean(&self, probs: &ClassMatrix, rows: &[RowIndex]) -> Probs {
        let sum_class = |class| {
            let class_probs = probs.iter_column(class).zip(rows);
            class_probs
                .map(|(prob, &row)| prob * self.get_weight(row))
                .sum()
        };
        to_probs((0..probs.class_count).map(sum_class))
    }

    /// The bins of a feature; `None` if it is text, unused or vetoed at the root.
    pub fn get_bins(&self, feature_index: usize) -> Option<&BinnedColumn> {
        self.training_sample.bins[feature_index]
            .as_ref()
            .filter(|_| !self.is_vetoed[feature_index])
    }

    /// The index and bins of every feature that the teacher model uses.
    pub fn iter_features(&self) -> impl Iterator<Item = (usize, &BinnedColumn)> {
        (0..self.is_vetoed.len())
            .filter_map(|feature_index| Some((feature_index, self.get_bins(feature_index)?)))
    }

    /// The share of the features that have an effect, which before the fit means a belief.
    pub(super) fn compute_belief_coverage(&self) -> f64 {
        let effect_count = self.effects.iter().flatten().count();
        effect_count as f64 / self.iter_features().count().max(1) as f64
    }

    /// The weight of a new belief relative to the labels: 1 with no labels, decreasing toward 0.
    pub fn compute_belief_weight(&self, mode: ElicitationMode) -> f64 {
        let equivalent_labels = match mode {
            ElicitationMode::Ask => 64.0,
            ElicitationMode::Probe => 8.0,
        };
        equivalent_labels / (equivalent_labels + self.label_count as f64)
    }

    pub fn build_estimate(
        &self,
        class_counts: &ClassCounts,
        prior_probs: Option<Probs>,
        probs: Probs,
    ) -> NodeEstimate {
        NodeEstimate {
            share: class_counts.total_weight / self.total_weight.max(f64::MIN_POSITIVE),
            rows: self
                .training_sample
                .has_real_data
                .then_some(class_counts.row_count as u32),
            counts: class_counts
                .label_counts
                .iter()
                .map(|&count| count as u32)
                .collect(),
            label_weights: class_counts.label_weights.clone(),
            prior_probs,
            probs,
        }
    }
}

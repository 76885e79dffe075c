//! Fits the teacher model to the survey beliefs and the training labels.

use std::sync::Arc;

use super::{
    blend::fit_forest_weight, forest::predict_out_of_bag, linear::LogisticModel,
    model::TeacherModel, prior::BeliefPrior, shrinkage::estimate_category_rates,
    text_scores::add_text_scores,
};
use crate::{
    data::RowIndex,
    learn::{
        binning::training_sample::{TrainingSample, sample_evenly},
        criterion::RankingCriterion,
        hyperparameters::{
            MAX_DEFAULT_MIN_LEAF, MAX_INDICATOR_TERMS, MAX_TEACHER_WEIGHT, MAX_TRAINING_LABELS,
            MIN_CLASS_SHARE, MIN_LEAF_DIVISOR, MIN_TEACHER_WEIGHT, SURVEY_WEIGHT,
        },
        parallel::run_concurrently,
        stats::probs::compute_base_rates,
    },
    task::ClassId,
    tree::TreeState,
};

impl TeacherModel {
    pub fn new(training_sample: Arc<TrainingSample>, state: &TreeState) -> TeacherModel {
        let mut teacher = TeacherModel::from_labels_only(training_sample, state);
        let labelled_rows = std::mem::replace(
            &mut teacher.rows,
            teacher.training_sample.data.working_rows.clone(),
        );
        teacher.total_weight = teacher.training_sample.data.sum_weights(&teacher.rows);
        teacher.min_leaf_rows = match state.get_options().min_leaf {
            Some(row_count) => row_count.into(),
            None => ((teacher.rows.len() as f64).sqrt() / MIN_LEAF_DIVISOR)
                .ceil()
                .clamp(1.0, MAX_DEFAULT_MIN_LEAF),
        };
        let counts = teacher.count_labels(&labelled_rows);
        let rates = compute_base_rates(state, counts.get_label_weights().to_vec());
        teacher.prior = BeliefPrior::new(&teacher.training_sample, state);
        if let Some(prior) = &teacher.prior {
            teacher.effects = prior.apply_overrides(&teacher.training_sample, state);
        }
        // The teacher model pools the beliefs and all labels, so its weight relative to one node's
        // labels grows with both.
        teacher.prior_weight = (MIN_TEACHER_WEIGHT
            + SURVEY_WEIGHT * teacher.compute_belief_coverage()
            + teacher.label_count as f64 / 2.0)
            .min(MAX_TEACHER_WEIGHT);
        teacher.fitted_probs =
            teacher.predict_probs(&rates, &teacher.effects, teacher.get_sampled_rows());
        teacher.fitted_probs.match_mean(&rates);
        let has_prior_effect = teacher.effects.iter().any(Option::is_some);
        teacher.prior_probs = has_prior_effect.then(|| teacher.fitted_probs.clone());
        if !labelled_rows.is_empty() {
            teacher.fit_labels(state, &labelled_rows);
        }
        let (probs, rows) = (&teacher.fitted_probs, teacher.get_sampled_rows());
        if let Some(probs) = add_text_scores(state, probs, rows, |row| teacher.get_label(row)) {
            (teacher.fitted_probs, teacher.reads_text) = (probs, true);
        }
        if !teacher.depends_on_text(state) {
            teacher.criterion = Box::new(RankingCriterion::new(&teacher.fitted_probs));
        }
        teacher
    }

    /// At most about `MAX_TRAINING_LABELS` of the labelled `rows`, with the factor for each class's odds that
    /// undoes the oversampling of rare classes.
    pub fn sample_training_rows(&self, rows: &[RowIndex]) -> (Vec<(RowIndex, ClassId)>, Vec<f64>) {
        let row_hashes = &self.training_sample.row_hashes;
        let iter_hashed_rows = || {
            let rows = rows.iter();
            rows.filter_map(|&row| Some((row_hashes[row as usize], (self.get_label(row)?, row))))
        };
        let mut training = sample_evenly(MAX_TRAINING_LABELS, iter_hashed_rows());
        let sampling_rate = training.len() as f64 / rows.len() as f64;
        let counts = self.count_labels(rows);
        let min_class_size = (MIN_CLASS_SHARE * MAX_TRAINING_LABELS as f64
            / counts.label_counts.len() as f64)
            .ceil();
        let mut odds_factors = vec![1.0; counts.label_counts.len()];
        for (class, count) in counts.label_counts.into_iter().enumerate() {
            let size = count.min(min_class_size);
            if count * sampling_rate < size {
                let class_rows = iter_hashed_rows().filter(|(_, case)| case.0 == class);
                training.retain(|(_, case)| case.0 != class);
                training.extend(sample_evenly(size as usize, class_rows));
                odds_factors[class] = count * sampling_rate / size;
            }
        }
        training.sort_unstable();
        let training = training.into_iter().map(|(_, (class, row))| (row, class));
        (training.collect(), odds_factors)
    }

    fn fit_labels(&mut self, state: &TreeState, rows: &[RowIndex]) {
        let (training, odds_factors) = self.sample_training_rows(rows);
        let teacher = &*self;
        let ((linear_probs, linear), (forest_weight, forest_probs)) = run_concurrently(
            || {
                let linear = LogisticModel::fit(teacher, state, &training);
                (
                    linear.predict_probs(teacher, teacher.get_sampled_rows()),
                    linear,
                )
            },
            || {
                let forest_probs = predict_out_of_bag(teacher, &training, state);
                (
                    fit_forest_weight(teacher, state, &training, &forest_probs),
                    forest_probs,
                )
            },
        );
        self.fitted_probs = linear_probs.zip_with(&forest_probs, |linear_probs, forest_probs| {
            linear_probs + forest_weight * (forest_probs - linear_probs)
        });
        self.fitted_probs.scale_odds(|_| &odds_factors);
        self.effects = linear.effects;
        let estimate_rates = |feature_index| {
            let bins = self
                .get_bins(feature_index)
                .filter(|bins| !bins.is_ordered && bins.get_missing_bin() > MAX_INDICATOR_TERMS)?;
            let labelled = rows
                .iter()
                .filter_map(|&row| Some((row, self.get_label(row)?)));
            Some(estimate_category_rates(bins, labelled, self.fitted_probs.class_count)?.1)
        };
        self.category_rates = (0..self.effects.len()).map(estimate_rates).collect();
    }
}

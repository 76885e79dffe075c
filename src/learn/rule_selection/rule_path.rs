//! Cross-validates the number of rules: fits the ensembles and scores each rule count, once for a
//! set of labels.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fastrand::Rng;
use rayon::prelude::*;

use super::{
    binned_rows::{BinMask, BinnedRows, FeatureBins},
    boost::{Ensemble, TrainingFold},
    candidate_rules::CandidateRules,
    sample_size::SampleSizer,
    select::SubsetSolution,
};
use crate::{
    data::RowIndex,
    learn::{
        binning::training_sample::TrainingSample,
        error::LearnError,
        hyperparameters::{BOOSTING_MAX_TREES, DEFAULT_MAX_RULES, RULE_FOLD_COUNT},
        stats::resample::resample_by_weight,
    },
    llm,
    metrics::{PredictionGroup, compute_auc},
    task::ClassId,
    tree::{Probs, RuleCountCurve, TreeState},
    util::job_handle::{JobHandle, ProgressKind},
};

/// From this many rows, only two of the folds are fitted.
const LARGE_DATASET_ROWS: usize = 2_000;
const MAX_TRAINING_ROWS: usize = 100_000;
const MAX_VALIDATION_ROWS: usize = 5_000;
/// The two limits above rise until they hold this many labels of each class.
const MIN_CLASS_SIZE: usize = 128;
const MIN_SCORED_CLASS_SIZE: usize = 32;

pub struct RulePathResult {
    pub feature_bins: Vec<FeatureBins>,
    /// The candidates for the final rules: the nodes of every fold's ensemble, evaluated on rows
    /// from all folds.
    pub candidates: CandidateRules,
    pub curve: RuleCountCurve,
    /// The fold whose validation rows are used to fit the blend weight.
    pub blend_fold: FoldResult,
}

pub struct FoldResult {
    pub candidates: CandidateRules,
    pub solution_path: Vec<SubsetSolution>,
    /// The rows that were excluded from this fold's training set.
    pub validation: Vec<(RowIndex, ClassId)>,
    /// The validation AUC of the ensemble, followed by that of each solution in `solution_path`.
    auc_scores: Option<Vec<f64>>,
}

/// Expands one value for each output to one for each class. In a binary task the two values sum to
/// `total`.
pub fn expand_outputs(values: &[f64], total: f64) -> Probs {
    match values {
        [first] => vec![*first, total - first],
        _ => values.to_vec(),
    }
}

fn compute_validation_auc(
    labelled: &[(RowIndex, ClassId)],
    get_outputs: impl Fn(usize) -> Vec<f64>,
) -> Option<f64> {
    let group = |(index, (_, label)): (usize, &(RowIndex, ClassId))| {
        PredictionGroup::from_row(expand_outputs(&get_outputs(index), 1.0), 0, *label)
    };
    Some(compute_auc(&labelled.iter().enumerate().map(group).collect::<Vec<_>>())?.value)
}

fn score_solution_path(
    candidates: &CandidateRules,
    solution_path: &[SubsetSolution],
    ensemble: &Ensemble,
    binned_rows: &BinnedRows,
    labelled: &[(RowIndex, ClassId)],
) -> Option<Vec<f64>> {
    let probs = ensemble.predict_probs(binned_rows);
    let ensemble_auc = compute_validation_auc(labelled, |index| {
        probs[index * candidates.output_count..][..candidates.output_count]
            .iter()
            .map(|&p| p.into())
            .collect()
    });
    let matches_row = |rule: &[BinMask], index: usize| {
        rule.iter()
            .all(|mask| mask.contains_bin(binned_rows.codes[mask.feature_slot][index]))
    };
    let solution_aucs = solution_path.iter().map(|solution| {
        compute_validation_auc(labelled, |index| {
            let matched_rules = solution
                .selected
                .iter()
                .filter(|(rule, _)| matches_row(&candidates.rules[*rule], index));
            let sum = |(output, intercept): (usize, &f64)| {
                matched_rules
                    .clone()
                    .fold(*intercept, |sum, (_, w)| sum + w[output])
                    .clamp(0.0, 1.0)
            };
            solution.intercepts.iter().enumerate().map(sum).collect()
        })
    });
    [ensemble_auc].into_iter().chain(solution_aucs).collect()
}

/// The smallest rule count whose AUC is within tolerance of the best, after smoothing with a moving
/// average.
fn find_elbow(auc: &[f64]) -> usize {
    let window = |index: usize| &auc[index.saturating_sub(2)..auc.len().min(index + 1)];
    let smoothed: Vec<f64> = (0..auc.len())
        .map(|index| window(index).iter().sum::<f64>() / window(index).len() as f64)
        .collect();
    let best = smoothed.iter().copied().fold(0.0, f64::max);
    let tolerance = 0.01 * (1.0 - best);
    let first_perfect = auc.iter().position(|&value| value == 1.0);
    1 + first_perfect
        .or(smoothed.iter().position(|value| *value >= best - tolerance))
        .unwrap_or(0)
}

impl RulePathResult {
    pub fn new(
        training_sample: &TrainingSample,
        mut feature_bins: Vec<FeatureBins>,
        state: &TreeState,
        mut labelled: Vec<(RowIndex, ClassId)>,
        max_rules: usize,
        handle: &JobHandle,
    ) -> Result<RulePathResult, LearnError> {
        let (seed, class_count) = (state.get_options().seed, state.get_task().classes.len());
        let sizer = SampleSizer::new(labelled.iter().map(|(_, class)| *class), class_count);
        let mut rng = Rng::with_seed(seed);
        rng.shuffle(&mut labelled);
        labelled.truncate(sizer.get_size(MAX_TRAINING_ROWS, MIN_CLASS_SIZE));
        let (rows, labels): (Vec<RowIndex>, Vec<ClassId>) = labelled.iter().copied().unzip();
        // Assign each class to the folds round-robin, which stratifies them.
        let mut class_counters: Vec<usize> = (0..class_count).collect();
        let assign_fold = |&label: &ClassId| {
            class_counters[label] += 1;
            class_counters[label] % RULE_FOLD_COUNT
        };
        let fold_indices: Vec<usize> = labels.iter().map(assign_fold).collect();
        let folds = if rows.len() < LARGE_DATASET_ROWS {
            RULE_FOLD_COUNT
        } else {
            2
        };
        let unscored = labelled
            .iter()
            .zip(&fold_indices)
            .filter(|(_, fold)| **fold >= folds);
        let unscored: Vec<_> = unscored.map(|(case, _)| *case).collect();
        feature_bins.par_iter_mut().for_each(|bins| {
            bins.fit_to_labels(training_sample, &labelled, &unscored, class_count)
        });
        feature_bins.retain(|bins| bins.value_bin_count > 1 || bins.allows_missing_test);
        if feature_bins.is_empty() {
            return Err(LearnError::NoRuleFeatures);
        }
        let binned_rows = BinnedRows::new(training_sample, &feature_bins, &rows);
        let (tree_counter, shared_inputs) = (
            AtomicU64::new(0),
            (training_sample, &feature_bins[..], state, sizer),
        );
        let on_tree_fitted = || {
            let completed = tree_counter.fetch_add(1, Relaxed);
            if completed % 20 == 0 {
                handle.report_progress(
                    ProgressKind::Boosting,
                    completed,
                    (folds * BOOSTING_MAX_TREES) as u64,
                );
            }
        };
        let fold = |fold: usize| {
            let mut rng = Rng::with_seed(seed.wrapping_add(1 + fold as u64));
            let (mut validation, training): (Vec<u32>, Vec<u32>) =
                (0..rows.len() as u32).partition(|&index| fold_indices[index as usize] == fold);
            validation.truncate(sizer.get_size(MAX_VALIDATION_ROWS, MIN_SCORED_CLASS_SIZE));
            // Resampled separately, so that no row is on both sides.
            let [training, validation] = [training, validation].map(|indices| {
                resample_by_weight(indices, |index| {
                    training_sample.data.get_weight(rows[index as usize])
                })
            });
            let training_fold = TrainingFold {
                feature_bins: &feature_bins,
                binned_rows: &binned_rows,
                labels: &labels,
                class_count,
                training: &training,
                validation: &validation,
            };
            let ensemble = Ensemble::fit(&training_fold, &mut rng, handle, on_tree_fitted)?;
            let to_table_rows = |indices: &[u32]| {
                indices
                    .iter()
                    .map(|&index| rows[index as usize])
                    .collect::<Vec<_>>()
            };
            let candidates =
                CandidateRules::new(shared_inputs, &[&ensemble], &to_table_rows(&training));
            let (solution_path, validation_rows) = (
                candidates.compute_solution_path(max_rules),
                to_table_rows(&validation),
            );
            let validation: Vec<_> = validation
                .iter()
                .map(|&index| labelled[index as usize])
                .collect();
            let auc_scores = score_solution_path(
                &candidates,
                &solution_path,
                &ensemble,
                &BinnedRows::new(training_sample, &feature_bins, &validation_rows),
                &validation,
            );
            Ok((
                ensemble,
                FoldResult {
                    candidates,
                    solution_path,
                    validation,
                    auc_scores,
                },
            ))
        };
        let completed = (0..folds)
            .into_par_iter()
            .map(fold)
            .collect::<llm::Result<Vec<_>>>()?;
        handle.checkpoint()?;
        let (ensembles, mut folds): (Vec<_>, Vec<_>) = completed.into_iter().unzip();
        let fold_aucs: Vec<&Vec<f64>> = folds
            .iter()
            .filter_map(|fold| fold.auc_scores.as_ref())
            .collect();
        let mean = |index: usize| {
            fold_aucs
                .iter()
                .map(|s| s[index.min(s.len() - 1)])
                .sum::<f64>()
                / fold_aucs.len() as f64
        };
        let auc: Vec<f64> = (1..fold_aucs.iter().map(|s| s.len()).max().unwrap_or(0))
            .map(mean)
            .collect();
        let curve = RuleCountCurve {
            ensemble: if fold_aucs.is_empty() { 0.0 } else { mean(0) },
            elbow: find_elbow(&auc[..auc.len().min(DEFAULT_MAX_RULES)]),
            auc,
        };
        let rows = resample_by_weight(rows, |row| training_sample.data.get_weight(row));
        let candidates =
            CandidateRules::new(shared_inputs, &ensembles.iter().collect::<Vec<_>>(), &rows);
        Ok(RulePathResult {
            candidates,
            curve,
            blend_fold: folds.swap_remove(0),
            feature_bins,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_elbow_at_start_of_plateau() {
        assert_eq!(find_elbow(&[0.6, 0.7, 0.8, 0.8, 0.8, 0.801, 0.8]), 5);
        assert_eq!(find_elbow(&[0.7, 1.0, 1.0, 1.0]), 2);
    }
}

//! Logistic regression with the model's beliefs as its prior.
//!
//! One coefficient scales all the beliefs together, so a few labels suffice to estimate their
//! reliability. Each feature also has its own correction terms.

use super::{
    model::TeacherModel,
    prior::{centre_over_classes, get_constraint_sign},
    solver::{RegressionTerm, solve_coefficients},
};
use crate::{
    data::RowIndex,
    learn::{
        binning::binned_column::BinnedColumn,
        hyperparameters::{
            BELIEF_COEFFICIENT_PRIOR, BELIEF_EXPLAINED_VARIANCE, CORRECTION_VARIANCE,
            MAX_INDICATOR_TERMS, MIN_LABELS_FOR_COMPLEX_FIT, QUADRATIC_SCALE,
        },
        stats::probs::ClassMatrix,
    },
    task::ClassId,
    tree::TreeState,
};

/// One basis function of a feature's correction, with a value for each bin.
struct BasisFunction {
    feature_index: usize,
    values: Vec<f64>,
}

pub struct LogisticModel {
    base_odds: Vec<f64>,
    /// The log-odds shifts by bin, indexed by feature.
    pub effects: Vec<Option<ClassMatrix>>,
}

impl LogisticModel {
    pub fn fit(
        teacher: &TeacherModel,
        state: &TreeState,
        training: &[(RowIndex, ClassId)],
    ) -> LogisticModel {
        let (class_count, free_class_count) = (
            teacher.fitted_probs.class_count,
            teacher.fitted_probs.count_free_classes(),
        );
        let rows: Vec<RowIndex> = training.iter().map(|(row, _)| *row).collect();
        let basis_functions: Vec<BasisFunction> = teacher
            .iter_features()
            .flat_map(|(feature_index, bins)| {
                build_basis_functions(
                    feature_index,
                    bins,
                    teacher.label_count >= MIN_LABELS_FOR_COMPLEX_FIT,
                )
            })
            .collect();
        let columns = basis_functions.iter().filter_map(|basis| {
            let bins = teacher.get_bins(basis.feature_index)?;
            Some(
                rows.iter()
                    .map(|&row| basis.values[bins.get_bin(row)] as f32)
                    .collect(),
            )
        });
        let columns: Vec<Vec<f32>> = columns.collect();
        let variance = CORRECTION_VARIANCE / teacher.iter_features().count().max(1) as f64;
        let variances = basis_functions
            .iter()
            .map(|basis| variance * compute_unexplained_share(teacher, basis.feature_index));
        let variances: Vec<f64> = variances.collect();
        // In a binary task, class 1 is the reference class and its score is fixed at zero.
        let relative_score = |class_values: &[f64], class: usize| {
            class_values[class]
                - if free_class_count == 1 {
                    class_values[class_count - 1]
                } else {
                    0.0
                }
        };
        let scores = teacher.compute_scores(&teacher.effects, &rows);
        let belief_scores = (0..free_class_count).map(|class| {
            scores
                .iter_rows()
                .map(|class_values| relative_score(class_values, class) as f32)
                .collect()
        });
        let belief_scores: Vec<Vec<f32>> = belief_scores.collect();
        let log_base_rates = state
            .get_task()
            .get_class_priors()
            .map(|rates| rates.iter().map(|r| r.max(1e-4).ln()).collect::<Vec<_>>());
        let ones = vec![1.0; rows.len()];
        let terms = (0..free_class_count).map(|class| {
            let intercept_prior = log_base_rates
                .as_ref()
                .map_or((0.0, 4.0), |logs| (relative_score(logs, class), 0.25));
            let priors = [
                (&ones, intercept_prior),
                (&belief_scores[class], BELIEF_COEFFICIENT_PRIOR),
            ]
            .into_iter();
            let correction_priors = variances.iter().map(|&variance| (0.0, variance));
            priors
                .chain(columns.iter().zip(correction_priors))
                .map(|(values, (mean, variance))| RegressionTerm {
                    values,
                    prior_mean: mean,
                    prior_variance: variance,
                })
                .collect()
        });
        let case_weights: Vec<f64> = rows.iter().map(|&row| teacher.get_weight(row)).collect();
        let coefficients = solve_coefficients(
            &terms.collect::<Vec<_>>(),
            training,
            &case_weights,
            class_count,
        );

        let mut effects = vec![None; teacher.effects.len()];
        for (feature_index, bins) in teacher.iter_features() {
            let mut effect = ClassMatrix::zeros(bins.frequencies.len(), class_count);
            for (class, class_coefficients) in coefficients.iter().enumerate() {
                for (class_values, prior) in effect.iter_rows_mut().zip(
                    teacher.effects[feature_index]
                        .iter()
                        .flat_map(ClassMatrix::iter_rows),
                ) {
                    class_values[class] = class_coefficients[1] * relative_score(prior, class);
                }
                for (basis, coefficient) in basis_functions
                    .iter()
                    .zip(&class_coefficients[2..])
                    .filter(|(s, _)| s.feature_index == feature_index)
                {
                    effect
                        .iter_rows_mut()
                        .zip(&basis.values)
                        .for_each(|(class_values, h)| class_values[class] += coefficient * h);
                }
            }
            let effect = centre_over_classes(effect);
            let violates_constraint =
                get_constraint_sign(state, feature_index).is_some_and(|(class, sign)| {
                    sign * bins.compute_weighted_mean(
                        effect
                            .iter_column(class)
                            .zip(bins.compute_ranks())
                            .map(|(x, rank)| x * rank),
                    ) < 0.0
                });
            effects[feature_index] = (!violates_constraint).then_some(effect);
        }
        let intercept = |class: usize| {
            coefficients
                .get(class)
                .map_or(0.0, |class_coefficients| class_coefficients[0])
        };
        LogisticModel {
            base_odds: (0..class_count)
                .map(|class| intercept(class).exp())
                .collect(),
            effects,
        }
    }

    pub fn predict_probs(&self, teacher: &TeacherModel, rows: &[RowIndex]) -> ClassMatrix {
        teacher.predict_probs(&self.base_odds, &self.effects, rows)
    }
}

/// The factor on the prior variance of a feature's correction terms. A belief explains part of its
/// feature's effect, so few labels move that feature less.
fn compute_unexplained_share(teacher: &TeacherModel, feature_index: usize) -> f64 {
    let (explained_share, half_share_labels) = BELIEF_EXPLAINED_VARIANCE;
    let explained_share =
        f64::from(teacher.effects[feature_index].is_some()) * explained_share * half_share_labels
            / (half_share_labels + teacher.label_count as f64);
    1.0 - explained_share
}

/// Linear and quadratic terms in the ranks, which are robust to outliers, and an indicator for each
/// frequent category.
fn build_basis_functions(
    feature_index: usize,
    bins: &BinnedColumn,
    include_quadratic: bool,
) -> Vec<BasisFunction> {
    let mut indicator_bins: Vec<usize> = match bins.thresholds.is_empty() {
        true => (0..=bins.get_missing_bin()).collect(),
        false => vec![bins.get_missing_bin()],
    };
    indicator_bins.retain(|&bin| bins.frequencies[bin] > 0.0);
    indicator_bins.sort_by(|&a, &b| bins.frequencies[b].total_cmp(&bins.frequencies[a]));
    let indicator = |&active_bin: &usize| {
        (0..=bins.get_missing_bin())
            .map(|bin| f64::from(bin == active_bin) - bins.frequencies[active_bin])
            .collect()
    };
    let linear = || {
        bins.compute_ranks()
            .iter()
            .map(|rank| rank * 3f64.sqrt())
            .collect()
    };
    let quadratic = || {
        let squares: Vec<f64> = bins
            .compute_ranks()
            .iter()
            .map(|rank| QUADRATIC_SCALE * rank * rank)
            .collect();
        let mean = bins.compute_weighted_mean(squares.iter().copied());
        squares.iter().map(|square| square - mean).collect()
    };
    let basis_values = indicator_bins
        .iter()
        .take(MAX_INDICATOR_TERMS)
        .map(indicator)
        .chain(bins.is_ordered.then(linear))
        .chain((include_quadratic && bins.thresholds.len() > 2).then(quadratic));
    basis_values
        .map(|values| BasisFunction {
            feature_index,
            values,
        })
        .collect()
}

//! Converts beliefs into log-odds shifts for each bin of each feature.

use super::pooling::pool_effect;
use crate::{
    data::RowIndex,
    learn::{
        binning::{
            binned_column::BinnedColumn,
            training_sample::{TrainingSample, is_vetoed_at_root},
        },
        constraints::direction::get_direction,
        hyperparameters::{PROBE_LOG_ODDS_STD, PROBE_MAGNITUDE_EXPONENT, THRESHOLD_STEP_FRACTION},
        stats::probs::{ClassMatrix, add_elementwise},
    },
    task::{ClassId, FeatureKind},
    tree::{Belief, BeliefOverride, ElicitationMode, FeatureEffect, NodeId, TreeState},
};

/// A feature's index, its bins, and its log-odds shifts by bin.
type BinnedEffect<'a> = (usize, &'a BinnedColumn, ClassMatrix);

pub struct BeliefPrior {
    /// The log-odds shifts by bin, indexed by feature, before the expert's overrides.
    pub effects: Vec<Option<ClassMatrix>>,
    /// The scale factor of each elicitation mode.
    scales: [f64; 2],
}

impl BeliefPrior {
    pub fn new(sample: &TrainingSample, state: &TreeState) -> Option<BeliefPrior> {
        let beliefs = &state[NodeId::ROOT].beliefs;
        let mut prior = BeliefPrior {
            effects: vec![None; state.get_task().features.len()],
            scales: [1.0; 2],
        };
        for mode in [ElicitationMode::Ask, ElicitationMode::Probe] {
            let mode_beliefs = (beliefs.iter())
                .filter(|belief| belief.mode == mode && !state.is_dismissed(&belief.feature));
            let mut effects: Vec<BinnedEffect> = mode_beliefs
                .filter_map(|b| compute_unscaled_effect(b, sample, state))
                .collect();
            // Replies arrive in any order; sort them so that floating-point sums are deterministic.
            effects.sort_by_key(|(feature_index, ..)| *feature_index);
            prior.scales[mode as usize] = compute_scale_factor(&effects, sample, mode);
            if mode == ElicitationMode::Probe && sample.has_real_data {
                pool_effects(&mut effects, sample);
            }
            let mut factor = compute_scale_factor(&effects, sample, mode);
            if mode == ElicitationMode::Probe && sample.has_real_data {
                // The dismissed columns may hold signal too, so the rest do not get all of it.
                let dismissed = beliefs.iter().filter(|b| state.is_dismissed(&b.feature));
                factor *= 1.0 - dismissed.count() as f64 / beliefs.len().max(1) as f64;
            }
            for (feature_index, _, effect) in effects {
                prior.effects[feature_index] = Some(effect.map(|shift| factor * shift));
            }
        }
        (!beliefs.is_empty()).then_some(prior)
    }

    /// The survey effects with the expert's overrides applied.
    pub fn apply_overrides(
        &self,
        sample: &TrainingSample,
        state: &TreeState,
    ) -> Vec<Option<ClassMatrix>> {
        let indexed_effects = self.effects.iter().enumerate();
        indexed_effects
            .map(|(feature_index, effect)| {
                Some(apply_override(
                    (
                        feature_index,
                        get_usable_bins(sample, state, feature_index)?,
                        effect.clone()?,
                    ),
                    state,
                ))
            })
            .collect()
    }

    /// The scaled effect of `belief` alone, without pooling, with the expert's override applied.
    pub fn compute_belief_effect<'a>(
        &self,
        belief: &Belief,
        sample: &'a TrainingSample,
        state: &TreeState,
    ) -> Option<BinnedEffect<'a>> {
        let (feature_index, bins, effect) = compute_unscaled_effect(belief, sample, state)?;
        let scaled = effect.map(|shift| self.scales[belief.mode as usize] * shift);
        Some((
            feature_index,
            bins,
            apply_override((feature_index, bins, scaled), state),
        ))
    }
}

fn apply_override((feature_index, bins, effect): BinnedEffect, state: &TreeState) -> ClassMatrix {
    if let Some(BeliefOverride::Scaled(factor)) = state
        .get_belief_overrides()
        .get(&state.get_task().features[feature_index].name)
    {
        return effect.map(|shift| factor * shift);
    }
    let Some((class, sign)) = get_constraint_sign(state, feature_index) else {
        return effect;
    };
    let mut order: Vec<usize> = (0..bins.get_missing_bin()).collect();
    let signed_shift = |&bin: &usize| sign * effect.get_row(bin)[class];
    order.sort_by(|a, b| signed_shift(a).total_cmp(&signed_shift(b)));
    order.push(bins.get_missing_bin());
    centre_over_rows(effect.select_rows(&order), bins)
}

fn pool_effects(effects: &mut [BinnedEffect], sample: &TrainingSample) {
    let sums = sum_effects_on_sample(effects, sample);
    for (_, bins, effect) in effects {
        *effect = centre_over_rows(pool_effect(bins, effect, &sums, sample), bins);
    }
}

fn sum_effects_on_sample(effects: &[BinnedEffect], sample: &TrainingSample) -> ClassMatrix {
    let effects = effects.iter().map(|(_, bins, effect)| (*bins, effect));
    sum_effects(effects, &sample.sampled_rows, sample.class_count)
}

/// The class with a monotonic constraint on the feature, with 1 for increasing or -1 for
/// decreasing.
pub fn get_constraint_sign(state: &TreeState, feature_index: usize) -> Option<(ClassId, f64)> {
    let direction = get_direction(state, &state.get_task().features[feature_index].name)?;
    Some((direction.class, direction.get_sign()))
}

pub fn sum_effects<'a>(
    effects: impl Iterator<Item = (&'a BinnedColumn, &'a ClassMatrix)>,
    rows: &[RowIndex],
    class_count: usize,
) -> ClassMatrix {
    let mut sums = ClassMatrix::zeros(rows.len(), class_count);
    for (bins, effect) in effects {
        for (sum, &row) in sums.iter_rows_mut().zip(rows) {
            add_elementwise(sum, effect.get_row(bins.get_bin(row)));
        }
    }
    sums
}

/// The variance of the log-odds between two classes, with one weight for each row of `matrix`.
fn compute_log_odds_variance(matrix: &ClassMatrix, weights: impl IntoIterator<Item = f64>) -> f64 {
    let squares = matrix
        .iter_rows()
        .map(|class_values| class_values.iter().map(|x| x * x).sum::<f64>());
    let mean: f64 = squares.zip(weights).map(|(square, w)| square * w).sum();
    2.0 * mean / (matrix.class_count - 1).max(1) as f64
}

/// Correlated features repeat evidence, so `Ask` effects are shrunk until the variance of their sum
/// is at most the sum of their variances. `Probe` effects are scaled to `PROBE_LOG_ODDS_STD`.
fn compute_scale_factor(
    effects: &[BinnedEffect],
    sample: &TrainingSample,
    mode: ElicitationMode,
) -> f64 {
    let variance_of_sum = compute_log_odds_variance(
        &sum_effects_on_sample(effects, sample),
        std::iter::repeat(1.0 / sample.sampled_rows.len() as f64),
    );
    let variances = effects
        .iter()
        .map(|(_, bins, e)| compute_log_odds_variance(e, bins.frequencies.iter().copied()));
    let sum_of_variances: f64 = variances.sum();
    match mode {
        _ if variance_of_sum < 1e-12 => f64::from(mode == ElicitationMode::Ask),
        ElicitationMode::Ask => (sum_of_variances / variance_of_sum).sqrt().min(1.0),
        ElicitationMode::Probe => {
            PROBE_LOG_ODDS_STD / variance_of_sum.max(sum_of_variances / 2.0).sqrt()
        }
    }
}

fn compute_unscaled_effect<'a>(
    belief: &Belief,
    sample: &'a TrainingSample,
    state: &TreeState,
) -> Option<BinnedEffect<'a>> {
    let feature_index = state.get_task().get_feature_index(&belief.feature)?;
    let bins = get_usable_bins(sample, state, feature_index)?;
    let mut effect = ClassMatrix::zeros(bins.frequencies.len(), sample.class_count);
    match (
        &belief.effect,
        &state.get_task().features[feature_index].kind,
    ) {
        (FeatureEffect::Slope { shifts, cut }, _) if bins.is_ordered => {
            let first_upper_bin = cut.map(|cut| bins.find_first_bin_above(cut));
            for (bin, (class_values, rank)) in
                effect.iter_rows_mut().zip(bins.compute_ranks()).enumerate()
            {
                let step = first_upper_bin
                    .map_or(rank, |first_upper_bin| f64::from(bin >= first_upper_bin));
                let basis_value =
                    THRESHOLD_STEP_FRACTION * step + (1.0 - THRESHOLD_STEP_FRACTION) * rank;
                class_values
                    .iter_mut()
                    .zip(shifts)
                    .for_each(|(x, s)| *x = s * basis_value);
            }
        }
        (FeatureEffect::Curve(knots), FeatureKind::Number { .. }) => {
            for (class_values, value) in effect.iter_rows_mut().zip(&bins.mean_values) {
                class_values.copy_from_slice(&FeatureEffect::interpolate_curve(knots, *value));
            }
        }
        (FeatureEffect::Categories(category_shifts), FeatureKind::Category { categories, .. }) => {
            for (name, shifts) in category_shifts {
                let bin = categories
                    .iter()
                    .take(bins.get_missing_bin())
                    .position(|c| c == name);
                bin.inspect(|&bin| effect.get_row_mut(bin).copy_from_slice(shifts));
            }
        }
        _ => return None,
    }
    let effect = centre_over_rows(effect, bins);
    let magnitude = compute_log_odds_variance(&effect, bins.frequencies.iter().copied())
        .sqrt()
        .max(1e-9);
    let factor = if belief.mode == ElicitationMode::Probe {
        magnitude.powf(PROBE_MAGNITUDE_EXPONENT - 1.0)
    } else {
        1.0
    };
    Some((feature_index, bins, effect.map(|shift| factor * shift)))
}

/// Centres the shifts to zero mean over the rows and over the classes. The missing-value bin gets
/// zero.
fn centre_over_rows(mut effect: ClassMatrix, bins: &BinnedColumn) -> ClassMatrix {
    let non_missing_fraction =
        (1.0 - bins.frequencies[bins.get_missing_bin()]).max(f64::MIN_POSITIVE);
    let offsets: Vec<f64> = (0..effect.class_count)
        .map(|class| {
            -bins.compute_weighted_mean(effect.iter_column(class).take(bins.get_missing_bin()))
                / non_missing_fraction
        })
        .collect();
    effect
        .iter_rows_mut()
        .for_each(|class_values| add_elementwise(class_values, &offsets));
    effect.get_row_mut(bins.get_missing_bin()).fill(0.0);
    centre_over_classes(effect)
}

/// Centres the shifts of each bin to zero mean over the classes.
pub fn centre_over_classes(mut effect: ClassMatrix) -> ClassMatrix {
    for class_values in effect.iter_rows_mut() {
        let mean = class_values.iter().sum::<f64>() / class_values.len() as f64;
        class_values
            .iter_mut()
            .for_each(|x| *x = (*x - mean).clamp(-50.0, 50.0));
    }
    effect
}

fn get_usable_bins<'a>(
    sample: &'a TrainingSample,
    state: &TreeState,
    feature_index: usize,
) -> Option<&'a BinnedColumn> {
    let is_vetoed = is_vetoed_at_root(state, &state.get_task().features[feature_index].name);
    sample.bins[feature_index].as_ref().filter(|_| !is_vetoed)
}

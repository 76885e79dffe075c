//! Feature distributions, feature importances and label-prior conflicts, for display.

use super::{
    binning::binned_column::{BinnedColumn, compute_thresholds, sort_finite_values},
    branch::node_rows::Branch,
    learner::Learner,
    stats::probs::ClassMatrix,
};
use crate::{
    data::Column,
    task::FeatureKind,
    tree::{NodeEstimate, NodeId, Probs, TreeState, argmax},
};

/// A node that occupies fewer bins than this gets thresholds from its own rows.
const MIN_EDITOR_BINS: usize = 20;

/// The distribution of one feature at a node.
#[derive(Clone, Debug, PartialEq)]
pub enum FeatureDistribution {
    Numeric {
        /// The non-missing values of the sampled rows, ascending.
        sorted_values: Vec<f64>,
        /// Round thresholds, ascending, each with rows on both sides.
        thresholds: Vec<f64>,
        missing: NodeEstimate,
    },
    Categorical {
        /// The categories that occur at the node, in task order.
        categories: Vec<(String, NodeEstimate)>,
        missing: NodeEstimate,
    },
}

/// The effect of one feature on the class probabilities.
#[derive(Clone, Debug, PartialEq)]
pub struct FeatureImportance {
    pub feature: String,
    /// The effect according to the model's belief, if there is one.
    pub prior: Option<EffectSummary>,
    /// The effect after the labels and the expert's override are applied.
    pub fitted: EffectSummary,
}

#[derive(Clone, Debug, PartialEq)]
pub struct EffectSummary {
    /// The class with the largest absolute shift; always class 0 in a binary task.
    pub class: usize,
    /// The change in the log-odds of `class` from the lower half of the values to the upper half.
    /// For unordered categories it is an unsigned magnitude on the same scale.
    pub shift: f64,
    /// For unordered categories: those with the lowest and the highest probability of `class`.
    pub extreme_categories: Option<[String; 2]>,
}

/// Whether the observed rate of some class differs from its prior by at least 0.15 and by more than
/// 2.5 standard errors. Requires at least 3 labels.
pub fn labels_contradict_prior(estimate: &NodeEstimate) -> bool {
    let label_count = f64::from(estimate.count_labels());
    let mut classes = estimate.prior_probs.iter().flatten().zip(&estimate.counts);
    label_count >= 3.0
        && classes.any(|(&prior_prob, &count)| {
            let difference = (f64::from(count) / label_count - prior_prob).abs();
            let variance = (prior_prob * (1.0 - prior_prob)).max(0.05) / label_count;
            difference >= 0.15 && difference - 0.5 / label_count > 2.5 * variance.sqrt()
        })
}

/// The sampled non-missing values of a numeric `feature` at `node`, ascending. It does not fit
/// the teacher model, so it can run on every frame. `None` until the training sample is cached.
pub fn sample_numeric_values(
    learner: &Learner,
    state: &TreeState,
    node: NodeId,
    feature: &str,
) -> Option<Vec<f64>> {
    let training_sample = learner.get_cached_sample(state)?;
    let table = &training_sample.data.table;
    let Column::Number(values) = table
        .columns
        .get(state.get_task().get_feature_index(feature)?)?
    else {
        return None;
    };
    Some(sort_finite_values(
        values,
        &state.filter_rows_reaching(
            node,
            state.make_routing_context(table),
            &training_sample.sampled_rows,
        ),
    ))
}

/// `None` for a text feature or an unused feature.
pub fn compute_feature_distribution(
    learner: &Learner,
    state: &TreeState,
    node: NodeId,
    feature: &str,
) -> Option<FeatureDistribution> {
    let (teacher, feature_index) = (
        learner.get_or_fit_teacher(state),
        state.get_task().get_feature_index(feature)?,
    );
    let bins = teacher.training_sample.bins[feature_index].as_ref()?;
    let branch = Branch::from_node(state, &teacher, node);
    let histogram = branch.build_histogram(bins);
    let estimate =
        |bin: usize| branch.build_estimate(&histogram[bin], branch.estimate_probs(&histogram[bin]));
    let missing = estimate(bins.get_missing_bin());
    let occupied = (0..bins.get_missing_bin()).filter(|&bin| histogram[bin].row_count > 0.0);
    match (
        &teacher.training_sample.data.table.columns[feature_index],
        &state.get_task().features[feature_index].kind,
    ) {
        // The global bins are too coarse for a node that spans few of them.
        (Column::Number(values), _)
            if teacher.training_sample.is_multivalued[feature_index].contains(&true)
                && occupied.clone().count() < MIN_EDITOR_BINS =>
        {
            let sorted = sort_finite_values(values, &branch.data.rows);
            Some(FeatureDistribution::Numeric {
                thresholds: compute_thresholds(&sorted)
                    .iter()
                    .map(|threshold| threshold.value)
                    .collect(),
                sorted_values: sorted,
                missing,
            })
        }
        (Column::Number(values), _) => {
            let occupied: Vec<usize> = occupied.collect();
            let thresholds = occupied
                .windows(2)
                .filter_map(|bin_pair| bins.find_threshold_between(bin_pair[0], bin_pair[1]));
            Some(FeatureDistribution::Numeric {
                sorted_values: sort_finite_values(values, &branch.data.sampled_rows),
                thresholds: thresholds.map(|threshold| threshold.value).collect(),
                missing,
            })
        }
        (_, FeatureKind::Category { categories, .. }) => {
            let category_estimates = occupied.map(|bin| (categories[bin].clone(), estimate(bin)));
            let category_estimates = category_estimates.collect();
            Some(FeatureDistribution::Categorical {
                categories: category_estimates,
                missing,
            })
        }
        _ => None,
    }
}

/// One entry for each feature of the teacher model, in task order.
pub fn compute_feature_importances(learner: &Learner, state: &TreeState) -> Vec<FeatureImportance> {
    let teacher = learner.get_or_fit_teacher(state);
    let compute_importance = |(feature_index, bins): (usize, &BinnedColumn)| {
        let feature = &state.get_task().features[feature_index];
        let prior_effect = teacher
            .prior
            .as_ref()
            .and_then(|prior| prior.effects[feature_index].as_ref());
        let zero_effect =
            ClassMatrix::zeros(bins.frequencies.len(), teacher.fitted_probs.class_count);
        FeatureImportance {
            feature: feature.name.clone(),
            prior: prior_effect.map(|effect| summarise_effect(effect, bins, &feature.kind)),
            fitted: summarise_effect(
                teacher.effects[feature_index]
                    .as_ref()
                    .unwrap_or(&zero_effect),
                bins,
                &feature.kind,
            ),
        }
    };
    teacher.iter_features().map(compute_importance).collect()
}

fn summarise_effect(
    effect: &ClassMatrix,
    bins: &BinnedColumn,
    kind: &FeatureKind,
) -> EffectSummary {
    // Shifts are relative to the mean of all classes; this factor converts them to one-vs-rest.
    let one_vs_rest_scale = effect.class_count as f64 / (effect.class_count - 1).max(1) as f64;
    let ranks = bins.compute_ranks();
    let shift = |class| {
        let signed = effect
            .iter_column(class)
            .zip(&ranks)
            .map(|(x, rank)| match bins.is_ordered {
                true if *rank == 0.0 => 0.0,
                true => x * rank.signum(),
                false => x.abs(),
            });
        2.0 * one_vs_rest_scale * bins.compute_weighted_mean(signed)
    };
    let shifts: Probs = (0..effect.count_free_classes()).map(shift).collect();
    let class = argmax(shifts.iter().map(|shift| shift.abs()));
    let extreme_categories = match kind {
        FeatureKind::Category {
            categories,
            ordered: false,
        } if shifts[class] > 0.0 => {
            let category_shifts = || effect.iter_column(class).take(bins.get_missing_bin());
            Some(
                [-1.0, 1.0]
                    .map(|sign| categories[argmax(category_shifts().map(|x| sign * x))].clone()),
            )
        }
        _ => None,
    };
    EffectSummary {
        class,
        shift: shifts[class],
        extreme_categories,
    }
}

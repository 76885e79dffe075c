//! Orders the model's directions by how much an expert's check of each is expected to gain.

use super::{
    binning::binned_column::BinnedColumn,
    constraints::direction::{is_listed_in_reverse, supports_direction},
    hyperparameters::REVIEW_CONFIDENCE_SCALE,
    learner::Learner,
    stats::probs::ClassMatrix,
};
use crate::{
    task::ClassId,
    tree::{BeliefOverride, NodeId, TreeState, argmax},
};

/// A direction that the tree relies on and that the expert has not yet checked.
#[derive(Clone, Debug, PartialEq)]
pub struct DirectionQuestion {
    pub feature: String,
    /// The class that the feature moves most; always class 0 in a binary task.
    pub class: ClassId,
    /// Whether `class` gets likelier as the value grows, in the order of [`BeliefOverride::Rises`].
    pub is_rising: bool,
    /// Whether the model's answer about this feature alone has the opposite sign.
    pub is_disputed: bool,
    /// The size of the effect times the estimated probability that its sign is wrong.
    priority: f64,
}

impl DirectionQuestion {
    /// The override that fixes this direction if `agrees`, and otherwise the opposite one.
    pub fn build_override(&self, agrees: bool) -> BeliefOverride {
        match self.is_rising == agrees {
            true => BeliefOverride::Rises(self.class),
            false => BeliefOverride::Falls(self.class),
        }
    }
}

/// The regression slope of each class's shifts on the standardised ranks of the bins.
fn compute_slopes(effect: &ClassMatrix, bins: &BinnedColumn) -> Vec<f64> {
    let ranks = bins.compute_ranks();
    let rank_std = bins
        .compute_weighted_mean(ranks.iter().map(|rank| rank * rank))
        .sqrt();
    let compute_slope = |class| {
        let products = effect
            .iter_column(class)
            .zip(&ranks)
            .map(|(shift, rank)| shift * rank);
        bins.compute_weighted_mean(products) / rank_std.max(f64::MIN_POSITIVE)
    };
    (0..effect.count_free_classes())
        .map(compute_slope)
        .collect()
}

/// One question for each ordered feature that has a belief and no override, most useful first.
pub fn list_direction_questions(learner: &Learner, state: &TreeState) -> Vec<DirectionQuestion> {
    let teacher = learner.get_or_fit_teacher(state);
    let Some(prior) = &teacher.prior else {
        return vec![];
    };
    // The slopes of the model's own answer and of the fitted effect.
    let find_slopes = |belief| {
        let (index, bins, stated) =
            prior.compute_belief_effect(belief, &teacher.training_sample, state)?;
        let feature = &state.get_task().features[index];
        let fitted = teacher.effects[index].as_ref()?;
        supports_direction(&feature.kind).then(|| {
            (
                feature,
                [&stated, fitted].map(|effect| compute_slopes(effect, bins)),
            )
        })
    };
    let slopes: Vec<_> = state[NodeId::ROOT]
        .beliefs
        .iter()
        .filter(|belief| !state.is_dismissed(&belief.feature))
        .filter_map(find_slopes)
        .collect();
    let stated_slopes = || slopes.iter().flat_map(|(_, [stated, _])| stated);
    let mean_magnitude =
        stated_slopes().map(|slope| slope.abs()).sum::<f64>() / stated_slopes().count() as f64;
    let mut questions: Vec<_> = slopes
        .iter()
        .filter(|(feature, _)| !state.get_belief_overrides().contains_key(&feature.name))
        .map(|(feature, [stated, fitted])| {
            let class = argmax(fitted.iter().map(|slope| slope.abs()));
            let support =
                fitted[class].signum() * stated[class] / mean_magnitude.max(f64::MIN_POSITIVE);
            DirectionQuestion {
                feature: feature.name.clone(),
                class,
                is_rising: (fitted[class] >= 0.0) != is_listed_in_reverse(&feature.kind),
                is_disputed: stated[class] * fitted[class] < 0.0,
                priority: fitted[class].abs() / (1.0 + (REVIEW_CONFIDENCE_SCALE * support).exp()),
            }
        })
        .collect();
    questions.sort_by(|a, b| {
        b.priority
            .total_cmp(&a.priority)
            .then(a.feature.cmp(&b.feature))
    });
    questions
}

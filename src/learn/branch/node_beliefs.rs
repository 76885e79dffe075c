//! Blends the beliefs elicited at a node with the effects inherited from its ancestors.

use std::sync::Arc;

use super::node_rows::Branch;
use crate::{
    learn::stats::probs::ClassMatrix,
    tree::{Belief, ElicitationMode, NodeId},
};

/// The weight of a new belief relative to the inherited effect. It is low for probes, which are
/// noisy.
fn get_update_weight(mode: ElicitationMode) -> f64 {
    match mode {
        ElicitationMode::Ask => 0.8,
        ElicitationMode::Probe => 0.25,
    }
}

impl Branch<'_> {
    /// Updates the row probabilities with this node's beliefs while preserving their mean, so that
    /// the children still average to this node.
    pub fn apply_node_beliefs(mut self) -> Self {
        let (teacher, state) = (self.teacher, self.state);
        // The root's beliefs are the survey, which the teacher model already includes.
        let node = state
            .get_node(self.node)
            .filter(|_| self.node != NodeId::ROOT);
        let beliefs = node.map_or(&[][..], |node| &node.beliefs);
        let (Some(prior), false) = (&teacher.prior, beliefs.is_empty()) else {
            return self;
        };
        let data = Arc::make_mut(&mut self.data);
        let Some(prior_probs) = &mut data.prior_probs else {
            return self;
        };
        let means = [
            prior_probs.compute_mean_probs(),
            data.fitted_probs.compute_mean_probs(),
        ];
        for belief in beliefs {
            let mut survey = state[NodeId::ROOT].beliefs.iter();
            let survey_belief =
                survey.find(|survey_belief| survey_belief.feature == belief.feature);
            // A node's probed beliefs were rescaled to the survey, so they use the scale of the
            // survey's mode.
            let mode = survey_belief
                .filter(|_| belief.mode == ElicitationMode::Probe)
                .map_or(belief.mode, |survey_belief| survey_belief.mode);
            let Some((feature_index, bins, new_effect)) = prior.compute_belief_effect(
                &Belief {
                    mode,
                    ..belief.clone()
                },
                &teacher.training_sample,
                state,
            ) else {
                continue;
            };
            let survey_effect = || {
                let survey_belief = survey_belief.and_then(|survey_belief| {
                    prior.compute_belief_effect(survey_belief, &teacher.training_sample, state)
                });
                survey_belief.map_or_else(
                    || ClassMatrix::zeros(bins.frequencies.len(), new_effect.class_count),
                    |(.., survey_belief)| survey_belief,
                )
            };
            let current_effect = data
                .revised_effects
                .entry(feature_index)
                .or_insert_with(survey_effect);
            let delta = new_effect.zip_with(current_effect, |new_effect, current_effect| {
                get_update_weight(belief.mode) * (new_effect - current_effect)
            });
            *current_effect =
                current_effect.zip_with(&delta, |current_effect, delta| current_effect + delta);
            for (matrix, weight) in [
                (&mut *prior_probs, 1.0),
                (
                    &mut data.fitted_probs,
                    teacher.compute_belief_weight(belief.mode),
                ),
            ] {
                let factors = delta.clone().map(|shift| (weight * shift).exp());
                matrix.scale_odds(|row| factors.get_row(bins.get_bin(data.sampled_rows[row])));
            }
        }
        prior_probs.match_mean(&means[0]);
        data.fitted_probs.match_mean(&means[1]);
        self
    }
}

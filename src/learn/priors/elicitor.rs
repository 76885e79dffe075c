//! The model, job and tree state that every method of elicitation uses.

use super::context::FeatureDomain;
use crate::{
    learn::{job_context::JobContext, learner::Learner},
    llm::LlmClient,
    tree::{Belief, ElicitationMode, FeatureEffect, NodeId, ReferenceValues, TreeState},
    util::job_handle::JobHandle,
};

/// Elicits beliefs from a model for one tree state.
pub struct PriorElicitor<'a> {
    pub state: &'a TreeState,
    pub client: &'a LlmClient,
    pub handle: &'a JobHandle,
}

impl<'a> PriorElicitor<'a> {
    /// `None` if `job` has no model.
    pub fn from_job(job: &'a JobContext, state: &'a TreeState) -> Option<PriorElicitor<'a>> {
        Some(PriorElicitor {
            state,
            client: job.client.as_deref()?,
            handle: &job.handle,
        })
    }

    pub fn make_belief(
        &self,
        domain: &FeatureDomain,
        effect: FeatureEffect,
        mode: ElicitationMode,
    ) -> Belief {
        Belief {
            feature: domain.name.clone(),
            effect,
            model: self.client.get_name().into(),
            mode,
            reason: String::new(),
            irrelevant: false,
            reference: ReferenceValues::default(),
        }
    }
}

/// The mode set in the options; otherwise `Probe` if the model is embedded or its survey was
/// probed, and `Ask` if not.
pub fn select_elicitation_mode(state: &TreeState, client: &LlmClient) -> ElicitationMode {
    let mut survey = state[NodeId::ROOT].beliefs.iter();
    let was_probed = survey
        .any(|belief| belief.model == client.get_name() && belief.mode == ElicitationMode::Probe);
    let default_mode = if was_probed || client.get_capabilities().prefers_token_scores {
        ElicitationMode::Probe
    } else {
        ElicitationMode::Ask
    };
    state.get_options().elicitation_mode.unwrap_or(default_mode)
}

/// The domains of the numeric and categorical features that can still be split at `node`.
pub fn collect_feature_domains(
    learner: &Learner,
    state: &TreeState,
    node: NodeId,
) -> Vec<FeatureDomain> {
    let training_sample = learner.get_training_sample(state);
    let make_domain =
        |feature_index| FeatureDomain::new(feature_index, state, node, &training_sample);
    state
        .iter_splittable_features(node)
        .filter_map(make_domain)
        .collect()
}

/// The features without a belief at the root.
pub fn find_unsurveyed_features(learner: &Learner, state: &TreeState) -> Vec<FeatureDomain> {
    let mut domains = collect_feature_domains(learner, state, NodeId::ROOT);
    domains.retain(|domain| {
        state[NodeId::ROOT]
            .beliefs
            .iter()
            .all(|b| b.feature != domain.name)
    });
    domains
}

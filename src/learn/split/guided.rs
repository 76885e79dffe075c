//! The guided method's splitter for numeric and categorical features.

use std::borrow::Cow;

use super::{
    model_thresholds::{clone_with_beliefs, find_candidates_with_model_thresholds},
    splitter::{NodeSearch, Splitter},
};
use crate::{
    learn::{
        branch::node_rows::Branch,
        error::LearnError,
        hyperparameters::REPROBED_FEATURE_COUNT,
        job_context::JobContext,
        learner::Learner,
        priors::{
            ask::{AskScope, batch_features},
            context::{ExpertGuidance, FeatureDomain},
            elicitor::{PriorElicitor, collect_feature_domains, select_elicitation_mode},
            mentions::find_feature_mentions,
            steer::FeaturePreference,
        },
    },
    llm,
    tree::{Belief, Candidate, ElicitationMode, NodeId, TreeEvent},
};

/// Searches each feature's histogram, elicits new beliefs about the best features, and searches
/// again under those beliefs.
pub struct GuidedSplitter;

impl Splitter for GuidedSplitter {
    fn propose_candidates(&self, search: &mut NodeSearch) -> Result<(), LearnError> {
        let NodeSearch {
            learner, job, node, ..
        } = *search;
        let teacher = learner.get_or_fit_teacher(&search.state);
        let branch = Branch::from_ancestors(&search.state, &teacher, node);
        let mut candidates = find_candidates_with_model_thresholds(&branch);
        let mut beliefs = vec![];
        if let Some(elicitor) = PriorElicitor::from_job(job, &search.state)
            && !candidates.is_empty()
        {
            job.report_candidates(node, &candidates);
            (beliefs, search.preferences) =
                elicit_node_beliefs(learner, &elicitor, &branch, &candidates, job)?;
        }
        if !beliefs.is_empty() {
            search.state = Cow::Owned(clone_with_beliefs(&search.state, node, beliefs.clone()));
            (job.on_event)(TreeEvent::Believed { node, beliefs });
        }
        if !search.state[node].beliefs.is_empty() {
            let teacher = learner.get_or_fit_teacher(&search.state);
            candidates = find_candidates_with_model_thresholds(&Branch::from_node(
                &search.state,
                &teacher,
                node,
            ));
        }
        search.candidates.extend(candidates);
        Ok(())
    }
}

/// Elicits beliefs in the context of `branch`, and the feature preferences that its steers
/// imply.
fn elicit_node_beliefs(
    learner: &Learner,
    elicitor: &PriorElicitor,
    branch: &Branch,
    candidates: &[Candidate],
    job: &JobContext,
) -> llm::Result<(Vec<Belief>, Vec<FeaturePreference>)> {
    let (state, node, estimate) = (branch.state, branch.node, &branch.data.stats.estimate);
    let mode = select_elicitation_mode(state, elicitor.client);
    let mut guidance = ExpertGuidance::from_node(state, node);

    let mut domains = collect_feature_domains(learner, state, node);
    // A small model cannot follow a steer inside a probe, so the steer only ranks the candidates.
    let preferences = match mode {
        ElicitationMode::Probe => {
            guidance.steers.clear();
            elicitor.collect_preferences(node, &domains)?
        }
        ElicitationMode::Ask => vec![],
    };
    // Without guidance, a second answer is no better than the survey's.
    if guidance.is_empty() {
        return Ok((vec![], preferences));
    }
    let find_rank = |s: &FeatureDomain| {
        candidates
            .iter()
            .position(|c| c.split.test.feature == s.name)
    };
    let named_features: Vec<String> = find_feature_mentions(&guidance.steers.join(". "), &domains)
        .iter()
        .map(|mention| mention.domain.name.clone())
        .collect();
    // A probe at a node cannot tell whether the model knows the feature.
    let is_dismissed = |name: &str| mode == ElicitationMode::Probe && state.is_dismissed(name);
    domains.retain(|domain| find_rank(domain).is_some() && !is_dismissed(&domain.name));
    domains
        .sort_by_cached_key(|domain| (!named_features.contains(&domain.name), find_rank(domain)));
    let max_features = match mode {
        ElicitationMode::Probe if node == NodeId::ROOT => 0,
        ElicitationMode::Probe => REPROBED_FEATURE_COUNT,
        ElicitationMode::Ask => batch_features(&domains, state.get_task(), elicitor.client)
            .first()
            .map_or(0, |b| b.len()),
    };
    domains.truncate(max_features);
    domains.sort_by_key(|domain| state.get_task().get_feature_index(&domain.name));
    if mode == ElicitationMode::Probe || domains.is_empty() {
        return Ok((elicitor.probe_node_beliefs(&domains, node)?, preferences));
    }
    let preview = |partial_beliefs| {
        let state = &clone_with_beliefs(state, node, partial_beliefs);
        job.report_candidates(
            node,
            &find_candidates_with_model_thresholds(&Branch::from_node(state, branch.teacher, node)),
        );
    };
    let probs = estimate.prior_probs.as_ref().unwrap_or(&estimate.probs);
    let scope = AskScope {
        domains: &domains,
        sample: &branch.teacher.training_sample,
        node: Some((node, probs)),
    };
    let beliefs = elicitor.ask_beliefs(scope, &preview)?;
    // The prompt included the steer, so if there is one, prefer the model's first proposal.
    let top_belief = beliefs.iter().take(guidance.steers.len().min(1));
    let preferences = top_belief
        .map(|belief| FeaturePreference {
            feature: belief.feature.clone(),
            is_preferred: true,
            categories: vec![],
        })
        .collect();
    Ok((beliefs, preferences))
}

//! Elicits beliefs from a small model's next-token scores.
//!
//! Each wording scores a feature's values together with each class. The model's bias toward a value
//! or a class cancels, and a belief is the weighted mean over the wordings.

use serde_json::{Value, json};

use super::{
    context::{FeatureDomain, build_template_variables, format_feature_name, merge_variables},
    elicitor::PriorElicitor,
    probe_wording::{ProbeWording, select_node_wording, select_survey_wordings},
    recognition::ProbedFeature,
};
use crate::{
    learn::{hyperparameters::OPAQUE_NAME_SURPRISAL, stats::probs::ClassMatrix},
    llm::{self, Capabilities},
    task::{FeatureBound, Task},
    tree::{
        Belief, Condition, ElicitationMode, FeatureEffect, NodeId, Side, TreeState,
        compute_feature_bound,
    },
    util::text::truncate_with_ellipsis,
};

/// The number of probes in a survey of `domains`, if no name is opaque.
pub fn count_survey_probes(
    domains: &[FeatureDomain],
    task: &Task,
    capabilities: Capabilities,
) -> usize {
    let count_feature_probes = |domain| {
        let wordings = select_survey_wordings(domain, task, capabilities, false).into_iter();
        let counts = wordings.map(|(wording, _)| wording.count_probes(domain, task.classes.len()));
        counts.sum::<usize>() + usize::from(capabilities.scores_multi_token_answers)
    };
    domains.iter().map(count_feature_probes).sum()
}

/// The number of probes that put `domains` to the model again at a node.
pub fn count_node_probes(
    domains: &[FeatureDomain],
    task: &Task,
    capabilities: Capabilities,
) -> usize {
    let count_feature_probes =
        |domain| select_node_wording(domain, capabilities).count_probes(domain, task.classes.len());
    domains.iter().map(count_feature_probes).sum()
}

impl PriorElicitor<'_> {
    pub fn probe_survey_features(
        &self,
        domains: &[FeatureDomain],
    ) -> llm::Result<Vec<ProbedFeature>> {
        let (task, capabilities) = (self.state.get_task(), self.client.get_capabilities());
        let surprisals = self.probe_name_surprisals(domains)?;
        let wordings: Vec<_> = (domains.iter().zip(&surprisals))
            .map(|(domain, &surprisal)| {
                let is_opaque = surprisal > OPAQUE_NAME_SURPRISAL;
                select_survey_wordings(domain, task, capabilities, is_opaque)
            })
            .collect();
        let variables = build_template_variables(self.state, None);
        let mut features = self.probe_features(domains, &wordings, &variables)?;
        for ((feature, domain), surprisal) in features.iter_mut().zip(domains).zip(surprisals) {
            if domain.description.is_empty() {
                feature.name_surprisal = surprisal;
            }
        }
        Ok(features)
    }

    /// Probes again in the context of `node`. A longer prompt attenuates all scores, so the effects
    /// are rescaled to the survey's total magnitude and only relative changes remain.
    pub fn probe_node_beliefs(
        &self,
        domains: &[FeatureDomain],
        node: NodeId,
    ) -> llm::Result<Vec<Belief>> {
        let conditions = json!({ "conditions": format_qualitative_conditions(self.state, node) });
        let mut base_variables = merge_variables(
            &build_template_variables(self.state, Some(node)),
            conditions,
        );
        // A steer in a probe would shift the scores of features that it does not name.
        base_variables["guidance"]["steers"] = json!([]);
        let capabilities = self.client.get_capabilities();
        let wordings: Vec<_> = (domains.iter())
            .map(|domain| vec![(select_node_wording(domain, capabilities), 1.0)])
            .collect();
        let features = self.probe_features(domains, &wordings, &base_variables)?;
        let mut beliefs: Vec<_> = features.into_iter().map(|feature| feature.belief).collect();
        beliefs.retain(|belief| belief.effect.compute_magnitude() > 0.0);
        let survey = self.state[NodeId::ROOT].beliefs.iter();
        let survey = survey.filter(|survey_belief| {
            beliefs
                .iter()
                .any(|node_belief| node_belief.feature == survey_belief.feature)
        });
        let survey_magnitude: f64 = survey.map(|belief| belief.effect.compute_magnitude()).sum();
        let node_magnitude: f64 = beliefs
            .iter()
            .map(|belief| belief.effect.compute_magnitude())
            .sum();
        beliefs
            .iter_mut()
            .for_each(|belief| belief.effect.scale_by(survey_magnitude / node_magnitude));
        Ok(beliefs)
    }

    /// `wordings` has the weighted wordings of each of `domains`.
    fn probe_features(
        &self,
        domains: &[FeatureDomain],
        wordings: &[Vec<(ProbeWording, f64)>],
        base_variables: &Value,
    ) -> llm::Result<Vec<ProbedFeature>> {
        let task = self.state.get_task();
        let class_count = task.classes.len();
        let mut probes = vec![];
        for (domain, wordings) in domains.iter().zip(wordings) {
            for (wording, _) in wordings {
                probes.extend(wording.build_probes(domain, task, base_variables)?);
            }
        }
        let mut replies = self.client.score(&probes, self.handle)?.into_iter();
        let mut read_feature_scores = |domain, wordings: &[(ProbeWording, f64)]| {
            let read_wording_scores = |&(wording, weight): &(ProbeWording, f64)| {
                let probe_count = wording.count_probes(domain, class_count);
                let replies: Vec<_> = replies.by_ref().take(probe_count).collect();
                Some((wording.read_scores(&replies, class_count)?, weight))
            };
            wordings.iter().filter_map(read_wording_scores).collect()
        };
        let feature_scores: Vec<Vec<WeightedScores>> = (domains.iter().zip(wordings))
            .map(|(domain, wordings)| read_feature_scores(domain, wordings))
            .collect();
        if feature_scores.iter().all(Vec::is_empty) && !domains.is_empty() {
            return Err(llm::LlmError::InvalidReply(
                "it scored none of the answers offered".into(),
            ));
        }
        let build_feature = |(domain, scores): (&FeatureDomain, &Vec<WeightedScores>)| {
            let effect = compute_effect(domain, scores, class_count);
            ProbedFeature {
                belief: self.make_belief(domain, effect, ElicitationMode::Probe),
                agreement: domain.range.and_then(|_| compute_agreement(scores)),
                name_surprisal: 0.0,
            }
        };
        Ok(domains
            .iter()
            .zip(&feature_scores)
            .map(build_feature)
            .collect())
    }
}

/// One wording's score of each value with each class, and that wording's weight.
type WeightedScores = (ClassMatrix, f64);

/// The effect is zero if `wording_scores` is empty.
fn compute_effect(
    domain: &FeatureDomain,
    wording_scores: &[WeightedScores],
    class_count: usize,
) -> FeatureEffect {
    let total_weight: f64 = wording_scores.iter().map(|(_, weight)| weight).sum();
    let mut means = ClassMatrix::zeros(domain.categories.len().max(2), class_count);
    for (scores, weight) in wording_scores {
        means = means.zip_with(scores, |sum, score| sum + score * weight / total_weight);
    }
    match domain.range {
        Some(_) => FeatureEffect::Slope {
            shifts: (means.get_row(0).iter().zip(means.get_row(1)))
                .map(|(high, low)| high - low)
                .collect(),
            cut: None,
        },
        None => {
            let shifts = means.iter_rows().map(<[f64]>::to_vec);
            FeatureEffect::Categories(domain.categories.iter().cloned().zip(shifts).collect())
        }
    }
}

/// The mean inner product of the first value's scores, over all pairs of wordings. `None` if there
/// is no pair.
fn compute_agreement(wording_scores: &[WeightedScores]) -> Option<f64> {
    let mut products: Vec<f64> = vec![];
    for (index, (first, _)) in wording_scores.iter().enumerate() {
        for (second, _) in &wording_scores[..index] {
            let pairs = first.get_row(0).iter().zip(second.get_row(0));
            products.push(pairs.map(|(a, b)| a * b).sum());
        }
    }
    (!products.is_empty()).then(|| products.iter().sum::<f64>() / products.len() as f64)
}

/// The path conditions as "high", "low" or "moderate", since a small model cannot use numeric
/// thresholds. They are in task order, so that branches that differ only in thresholds share cached
/// replies.
fn format_qualitative_conditions(state: &TreeState, node: NodeId) -> Vec<String> {
    let path = state.get_path_conditions(node);
    let clauses = state.get_task().features.iter().flat_map(|feature| {
        let feature_conditions = path
            .iter()
            .filter(|condition| condition.test.feature == feature.name);
        let feature_conditions: Vec<Condition> = feature_conditions.cloned().collect();
        let level = match compute_feature_bound(feature, &feature_conditions) {
            _ if feature_conditions.is_empty() => return vec![],
            FeatureBound::Any => {
                return Condition::format_clauses(&feature_conditions, state.get_task());
            }
            FeatureBound::Categories(remaining) => {
                truncate_with_ellipsis(&remaining.join(" or "), 120)
            }
            FeatureBound::Interval { .. }
                if feature_conditions.iter().all(|c| c.side == Side::Yes) =>
            {
                "high".into()
            }
            FeatureBound::Interval { .. }
                if feature_conditions.iter().all(|c| c.side == Side::No) =>
            {
                "low".into()
            }
            FeatureBound::Interval { .. } => "moderate".into(),
        };
        vec![format!("{} is {level}", format_feature_name(feature))]
    });
    clauses.collect()
}

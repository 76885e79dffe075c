//! Converts a steer into feature preferences.
//!
//! The topic is the features that the steer names, or else those that the model associates with it.
//! The model then classifies each as preferred or rejected.

use serde_json::json;

use super::{
    context::FeatureDomain,
    elicitor::{PriorElicitor, collect_feature_domains, select_elicitation_mode},
    mentions::{FeatureMention, find_feature_mentions},
};
use crate::{
    learn::{
        error::LearnError, estimates::has_per_node_priors, hyperparameters::TOPIC_LOG_PROB_MARGIN,
        job_context::JobContext, learner::Learner,
    },
    llm::{self, GenerateRequest, Prompt, ScoreRequest},
    tree::{ElicitationMode, NodeId, TreeState},
    util::text::truncate_with_ellipsis,
};

const MAX_STEER_CHARS: usize = 400;

/// A steer that refers to no feature, used as the baseline for the log-probability of each feature
/// name.
const NEUTRAL_STEER: &str = "do your best";

#[derive(Clone, Debug)]
pub struct FeaturePreference {
    pub feature: String,
    /// `false` if the expert rejects the feature.
    pub is_preferred: bool,
    /// The categories of the feature that the steer names.
    pub categories: Vec<String>,
}

/// Whether `steer` names a feature whose tests at `node` can be scored without the model.
pub fn is_steer_specific(learner: &Learner, state: &TreeState, node: NodeId, steer: &str) -> bool {
    !has_per_node_priors(state)
        && !find_feature_mentions(steer, &collect_feature_domains(learner, state, node)).is_empty()
}

/// The preferences that the model reads in `steer`.
pub fn read_steer(
    learner: &Learner,
    state: &TreeState,
    node: NodeId,
    steer: &str,
    job: &JobContext,
) -> Result<Vec<FeaturePreference>, LearnError> {
    let elicitor = PriorElicitor::from_job(job, state).ok_or(LearnError::ModelRequired)?;
    Ok(elicitor.interpret_steer(steer, &collect_feature_domains(learner, state, node))?)
}

impl PriorElicitor<'_> {
    /// The preferences from all steers on the path to `node`. A positive preference expires once
    /// the path below its steer tests the feature; a negative one persists.
    pub fn collect_preferences(
        &self,
        node: NodeId,
        domains: &[FeatureDomain],
    ) -> llm::Result<Vec<FeaturePreference>> {
        let mut preferences = vec![];
        for id in node.iter_from_root().rev() {
            let steer = self.state[id].steer.trim();
            if !steer.is_empty() {
                let conditions_below =
                    &self.state.get_path_conditions(node)[id.get_depth() as usize..];
                let is_already_tested =
                    |name: &String| conditions_below.iter().any(|c| c.test.feature == *name);
                let steer_preferences = self.interpret_steer(steer, domains)?.into_iter();
                preferences.extend(
                    steer_preferences
                        .filter(|entry| !entry.is_preferred || !is_already_tested(&entry.feature)),
                );
            }
        }
        Ok(preferences)
    }

    fn interpret_steer(
        &self,
        steer: &str,
        domains: &[FeatureDomain],
    ) -> llm::Result<Vec<FeaturePreference>> {
        let mut topic = find_feature_mentions(steer, domains);
        let steer = &truncate_with_ellipsis(steer.trim(), MAX_STEER_CHARS);
        if topic.is_empty() {
            let inferred_domains = self.infer_topic_features(steer, domains)?.into_iter();
            topic.extend(inferred_domains.map(|domain| FeatureMention {
                domain,
                words: String::new(),
                categories: vec![],
            }));
        }
        let classify_mention = |mention: FeatureMention| {
            let variables = json!({ "steer": steer, "feature": mention.words });
            Ok(FeaturePreference {
                feature: mention.domain.name.clone(),
                is_preferred: self.ask_yes_no(Prompt::render("steer-wish", variables)?)?,
                categories: mention.categories,
            })
        };
        topic.into_iter().map(classify_mention).collect()
    }

    /// A model that is not probed writes its answer, because its server may give no token scores.
    fn ask_yes_no(&self, prompt: Prompt) -> llm::Result<bool> {
        if select_elicitation_mode(self.state, self.client) == ElicitationMode::Probe {
            let request = ScoreRequest::new(prompt, ["Yes", "No"]);
            return match self.client.score(&[request], self.handle)?.concat()[..] {
                [yes, no] => Ok(yes > no),
                _ => Err(llm::LlmError::InvalidReply(
                    "it scored neither Yes nor No".into(),
                )),
            };
        }
        let parse_reply = |reply: &str| {
            let mut words = llm::schema::strip_reasoning(reply).split(|c: char| !c.is_alphabetic());
            let answer = words.find_map(|word| match word.to_lowercase().as_str() {
                "yes" => Some(true),
                "no" => Some(false),
                _ => None,
            });
            answer.ok_or("it says neither Yes nor No".to_string())
        };
        let request = GenerateRequest::new(prompt, 16);
        self.client
            .generate_parsed(&request, self.handle, &mut |_| {}, parse_reply)
    }

    fn infer_topic_features<'s>(
        &self,
        steer: &str,
        domains: &'s [FeatureDomain],
    ) -> llm::Result<Vec<&'s FeatureDomain>> {
        let probe = |steer| -> llm::Result<ScoreRequest> {
            let names = domains.iter().map(|domain| format!(" {}", domain.words));
            Ok(ScoreRequest::new(
                Prompt::render("steer-topic", json!({ "steer": steer }))?,
                names,
            ))
        };
        let scores = self
            .client
            .score(&[probe(steer)?, probe(NEUTRAL_STEER)?], self.handle)?;
        let log_prob_gains: Vec<f64> = scores[0]
            .iter()
            .zip(&scores[1])
            .map(|(a, b)| a - b)
            .collect();
        let max_gain = log_prob_gains.iter().copied().fold(f64::MIN, f64::max);
        let within_margin = domains
            .iter()
            .zip(log_prob_gains)
            .filter(|(_, log_prob_gain)| *log_prob_gain > max_gain - TOPIC_LOG_PROB_MARGIN);
        Ok(within_margin.map(|(domain, _)| domain).collect())
    }
}

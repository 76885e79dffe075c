//! What the survey states beside its effects: relevance, cut-offs and the base rate.

use serde::{Deserialize, Serialize};

use super::{Belief, ElicitationMode, GrowthMethod, NodeId, Predicate, SplitTest, TreeState};
use crate::task::FeatureKind;

/// Where the class rates at the root come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BaseRateSource {
    Task,
    Labels,
    Model,
    /// A probed model's estimate, moved toward even.
    ModeratedModel,
    Assumed,
}

impl BaseRateSource {
    pub fn get_description(self) -> &'static str {
        match self {
            BaseRateSource::Task => "The base rate is the one declared in the task",
            BaseRateSource::Labels => "The base rate comes from the labels",
            BaseRateSource::Model => "The base rate is the model's estimate",
            BaseRateSource::ModeratedModel => {
                "The base rate is the model's estimate, moved toward even"
            }
            BaseRateSource::Assumed => "The classes are assumed to be equally common",
        }
    }

    /// Whether neither the expert nor any label supports the base rate.
    pub fn is_unchecked(self) -> bool {
        matches!(
            self,
            BaseRateSource::Model | BaseRateSource::ModeratedModel | BaseRateSource::Assumed
        )
    }
}

impl TreeState {
    pub fn get_survey_belief(&self, feature: &str) -> Option<&Belief> {
        let mut survey = self[NodeId::ROOT].beliefs.iter();
        survey.find(|belief| belief.feature == feature)
    }

    /// Whether the model calls `feature` irrelevant, and the expert has not overridden its belief.
    pub fn is_dismissed(&self, feature: &str) -> bool {
        (self.get_survey_belief(feature)).is_some_and(|belief| belief.irrelevant)
            && !self.get_belief_overrides().contains_key(feature)
    }

    /// A sentence that attributes the threshold of `test` to the model, if the model gave it.
    pub fn describe_cut_off_claim(&self, test: &SplitTest) -> Option<String> {
        let belief = self.get_survey_belief(&test.feature)?;
        let threshold = belief.get_threshold()?;
        if test.predicate != (Predicate::Threshold { threshold }) {
            return None;
        }
        self.describe_cut_off(&test.feature).or_else(|| {
            let feature = &test.feature;
            (belief.mode == ElicitationMode::Probe).then(|| {
                format!(
                    "The model gave no consistent cut-off for {feature}; {threshold} is a guess."
                )
            })
        })
    }

    /// A sentence that gives the model's cut-off for `feature` as the model's claim.
    pub fn describe_cut_off(&self, feature: &str) -> Option<String> {
        let cut_off = self.get_survey_belief(feature)?.reference.cut_off?;
        let FeatureKind::Number { unit, .. } = self.get_task().get_feature(feature)?.kind else {
            return None;
        };
        Some(format!(
            "The model says that {} is an established cut-off for {feature}.",
            unit.format_value(cut_off)
        ))
    }

    pub fn get_base_rate_source(&self) -> BaseRateSource {
        let root = &self[NodeId::ROOT];
        let probs = &root.estimate.probs;
        // The paper's method ignores the labels until it is calibrated.
        let ignores_labels = self.get_options().method == GrowthMethod::Paper
            && probs.iter().all(|prob| *prob == probs[0]);
        let mut survey = root.beliefs.iter();
        match survey.find(|belief| !belief.reference.base_rates.is_empty()) {
            _ if self.get_task().get_class_priors().is_some() => BaseRateSource::Task,
            _ if root.estimate.count_labels() > 0 && !ignores_labels => BaseRateSource::Labels,
            Some(belief) if belief.mode == ElicitationMode::Probe => BaseRateSource::ModeratedModel,
            Some(_) => BaseRateSource::Model,
            None => BaseRateSource::Assumed,
        }
    }
}

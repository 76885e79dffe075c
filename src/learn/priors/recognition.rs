//! Finds the features that mean nothing to a probed model, so that they get no prior.
//!
//! A model scores every answer, whether or not it knows the feature. Two signs show that it does
//! not: the name is very improbable text, or the wordings contradict each other.

use super::{
    context::{FeatureDomain, build_template_variables},
    elicitor::PriorElicitor,
};
use crate::{
    learn::hyperparameters::{
        MAX_ACRONYM_BYTES, MIN_NUMBERS_TO_TEST_AGREEMENT, NAME_LENGTH_OFFSET,
        OPAQUE_NAME_SURPRISAL, UNUSUAL_NAME_SURPRISAL,
    },
    llm::{self, Prompt, ScoreRequest},
    tree::Belief,
};

/// With a number after it, each of these is a column's index and not its meaning.
const PLACEHOLDER_STEMS: [&str; 15] = [
    "a",
    "f",
    "q",
    "v",
    "x",
    "attr",
    "attribute",
    "col",
    "column",
    "feat",
    "feature",
    "field",
    "pc",
    "var",
    "variable",
];

/// A belief of the survey, with the evidence that the model knows its feature.
pub struct ProbedFeature {
    pub belief: Belief,
    /// For a number with several wordings, the mean inner product of their slopes over all pairs.
    pub agreement: Option<f64>,
    /// The negative log-probability of the name for each byte, or zero if it has a description.
    pub name_surprisal: f64,
}

impl PriorElicitor<'_> {
    /// The negative log-probability of each name for each byte. It is infinite for a placeholder,
    /// and otherwise zero if the model scores only one token.
    pub(super) fn probe_name_surprisals(&self, domains: &[FeatureDomain]) -> llm::Result<Vec<f64>> {
        let mut scores = vec![vec![]; domains.len()];
        if self.client.get_capabilities().scores_multi_token_answers {
            let prompt = Prompt::render("probe-name", build_template_variables(self.state, None))?;
            let build_probe = |FeatureDomain { words, .. }: &FeatureDomain| {
                let mut answers = vec!["\n-".to_owned(), format!("\n- {words}")];
                if words.len() <= MAX_ACRONYM_BYTES {
                    answers.push(format!("\n- {}", words.to_uppercase()));
                }
                ScoreRequest::new(prompt.clone(), answers)
            };
            let probes: Vec<_> = domains.iter().map(build_probe).collect();
            scores = self.client.score(&probes, self.handle)?;
        }
        let compute_surprisal = |(domain, scores): (&FeatureDomain, Vec<f64>)| match &scores[..] {
            _ if is_placeholder(&domain.words) => f64::INFINITY,
            [] => 0.0,
            // The first answer is the bullet alone, so a difference from it is a log-probability.
            [bullet, names @ ..] => {
                let best = names.iter().copied().fold(f64::MIN, f64::max);
                (bullet - best) / (domain.words.len() + NAME_LENGTH_OFFSET) as f64
            }
        };
        Ok(domains.iter().zip(scores).map(compute_surprisal).collect())
    }
}

/// Whether `name` is like "V1" or "feature 12". Such names are common text, so they are not
/// improbable.
fn is_placeholder(name: &str) -> bool {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let word = stem.trim_end_matches([' ', '.', '-']).to_lowercase();
    stem.len() < name.len() && (word.is_empty() || PLACEHOLDER_STEMS.contains(&word.as_str()))
}

/// The beliefs of `features`, marked irrelevant where the model does not know the feature. Both
/// signs are noisy for one feature, so each is judged together with the other features.
pub fn collect_beliefs(features: &[ProbedFeature]) -> Vec<Belief> {
    let is_unusual = |feature: &&ProbedFeature| feature.name_surprisal > UNUSUAL_NAME_SURPRISAL;
    let max_surprisal = match 2 * features.iter().filter(is_unusual).count() > features.len() {
        true => UNUSUAL_NAME_SURPRISAL,
        false => OPAQUE_NAME_SURPRISAL,
    };
    let is_opaque = |feature: &ProbedFeature| feature.name_surprisal > max_surprisal;
    let readable = || features.iter().filter(|feature| !is_opaque(feature));
    let agreements = || readable().filter_map(|feature| feature.agreement);
    let is_contradictory =
        agreements().count() >= MIN_NUMBERS_TO_TEST_AGREEMENT && agreements().sum::<f64>() < 0.0;
    let to_belief = |feature: &ProbedFeature| Belief {
        irrelevant: is_opaque(feature) || (is_contradictory && feature.agreement.is_some()),
        ..feature.belief.clone()
    };
    features.iter().map(to_belief).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholder_is_a_generic_stem_and_a_number() {
        for name in ["V1", "x 12", "Feature-3", "col.0", "17"] {
            assert!(is_placeholder(name), "{name}");
        }
        for name in ["T4", "B12", "x", "field", "children under 6"] {
            assert!(!is_placeholder(name), "{name}");
        }
    }
}

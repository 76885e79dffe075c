//! Probes whether each feature has anything to do with the goal.

use serde_json::json;

use super::{context::FeatureDomain, elicitor::PriorElicitor};
use crate::{
    learn::hyperparameters::{
        MIN_RELEVANCE_GAP, MIN_RELEVANCE_WITH_TABLE, MIN_RELEVANCE_WITHOUT_TABLE,
    },
    llm::{self, Prompt, ScoreRequest},
    tree::Belief,
};

/// For each wording of the template, the next words that affirm relevance and those that deny it.
pub const RELEVANCE_ANSWERS: [[&[&str]; 2]; 2] = [
    [
        &[" relevant", " related", " likely", " a"],
        &[" irrelevant", " unrelated", " not"],
    ],
    [&[" related"], &[" unrelated"]],
];

impl PriorElicitor<'_> {
    /// Sets `irrelevant` in `beliefs`, which has one belief for each of `domains` in the same order.
    pub fn mark_irrelevant_features(
        &self,
        domains: &[FeatureDomain],
        beliefs: &mut [Belief],
        has_table: bool,
    ) -> llm::Result<()> {
        let min_relevance = match has_table {
            true => MIN_RELEVANCE_WITH_TABLE,
            false => MIN_RELEVANCE_WITHOUT_TABLE,
        };
        let relevances = self.probe_relevances(domains)?;
        // A model that doubts every feature has singled out none.
        let best = (relevances.iter().flatten()).fold(f64::MIN, |best, &other| best.max(other));
        let limit = min_relevance.min(best - MIN_RELEVANCE_GAP);
        for (belief, relevance) in beliefs.iter_mut().zip(relevances) {
            belief.irrelevant = match relevance {
                Some(relevance) if relevance < limit => true,
                // Without rows, dropping a relevant feature is worse than doubt about its direction.
                Some(relevance) if relevance > 0.0 && !has_table => false,
                _ => belief.irrelevant,
            };
        }
        Ok(())
    }

    /// The log-odds that each feature is relevant, as a mean over the wordings. `None` if a server
    /// scored no answer of some wording.
    fn probe_relevances(&self, domains: &[FeatureDomain]) -> llm::Result<Vec<Option<f64>>> {
        let goal = &self.state.get_task().goal;
        let mut probes = vec![];
        for domain in domains {
            for (wording, answers) in RELEVANCE_ANSWERS.iter().enumerate() {
                let subject = format_subject(domain);
                let variables = json!({ "goal": goal, "subject": subject, "wording": wording });
                let prompt = Prompt::render("probe-relevance", variables)?;
                probes.push(ScoreRequest::new(prompt, answers.concat()));
            }
        }
        let scores = self.client.score(&probes, self.handle)?;
        let compute_log_odds = |(scores, [affirmations, _]): (&Vec<f64>, [&[&str]; 2])| {
            let (affirmed, denied) = scores.split_at_checked(affirmations.len())?;
            Some(compute_log_sum(affirmed) - compute_log_sum(denied))
        };
        let compute_mean = |feature_scores: &[Vec<f64>]| {
            let wordings = feature_scores.iter().zip(RELEVANCE_ANSWERS);
            let sum: Option<f64> = wordings.map(compute_log_odds).sum();
            Some(sum? / RELEVANCE_ANSWERS.len() as f64)
        };
        let feature_scores = scores.chunks(RELEVANCE_ANSWERS.len());
        Ok(feature_scores.map(compute_mean).collect())
    }
}

/// The feature's name, with its description if that is a longer phrase, since the name may then be a
/// code. A unit alone says nothing of relevance.
fn format_subject(domain: &FeatureDomain) -> String {
    let is_phrase = domain.description.trim().contains(' ');
    match is_phrase && domain.description.len() > domain.words.len() {
        true => format!("{} ({})", domain.words, domain.description),
        false => domain.words.clone(),
    }
}

fn compute_log_sum(log_values: &[f64]) -> f64 {
    let max = log_values.iter().copied().fold(f64::MIN, f64::max);
    let ratios = log_values.iter().map(|value| (value - max).exp());
    max + ratios.sum::<f64>().ln()
}

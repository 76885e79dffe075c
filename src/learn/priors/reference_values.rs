//! Elicits a probed model's cut-offs, typical values and base rates, with short prefilled replies.

use serde_json::{Value, json};

use super::{
    context::{FeatureDomain, merge_variables},
    quantity::Quantity,
};
use crate::{
    learn::{
        binning::round_threshold::find_roundest_threshold,
        hyperparameters::{
            MAX_RATE_SUM_ERROR, MIN_CUT_OFF_MARGIN, MIN_PROBED_RATE, UNIFORM_SHARE_WEIGHT,
        },
        stats::probs::to_probs,
    },
    llm::{self, GenerateRequest, LlmClient, LlmError, Prompt, ScoreRequest},
    tree::{Belief, FeatureEffect, Probs},
    util::job_handle::JobHandle,
};

const CUT_OFF_WORDING_COUNT: usize = 3;
/// Room for a number and its unit.
const MAX_QUANTITY_TOKENS: u32 = 10;
/// A server may repeat the prefill before it continues.
const MAX_SERVED_QUANTITY_TOKENS: u32 = 80;
const QUANTITY_STOP_SEQUENCES: [&str; 6] = ["\n", ". ", ", ", " (", " or", " for"];

pub struct ReferenceElicitor<'a> {
    pub client: &'a LlmClient,
    pub handle: &'a JobHandle,
    /// The template variables `goal` and `case`, and for typical values `classes`.
    pub task_variables: Value,
}

pub enum CutOffEstimate {
    /// Two wordings gave this value.
    Established(f64),
    /// No two wordings agreed. These are the replies that fit the range.
    Disputed(Vec<f64>),
}

impl ReferenceElicitor<'_> {
    /// Requests the cut-off in each wording until two agree. `is_rising` is whether class 0 lies
    /// above it.
    pub fn estimate_cut_off(
        &self,
        domain: &FeatureDomain,
        is_rising: bool,
    ) -> llm::Result<CutOffEstimate> {
        let (mut values, mut guesses) = (Vec::<f64>::new(), Vec::<f64>::new());
        for wording in 0..CUT_OFF_WORDING_COUNT {
            let variables =
                json!({ "feature": domain, "wording": wording, "is_rising": is_rising });
            let reply = self.complete_prefill("reference-cut-off", variables)?;
            let Some(quantity) = Quantity::parse_reply(&reply) else {
                continue;
            };
            let convert_scaled = |factor: f64| {
                let value = quantity.convert_value(factor * quantity.low, domain);
                value.filter(|value| is_interior(*value, domain))
            };
            let value = convert_scaled(1.0);
            // A reply may give the sign in words, as in "2 below the mean".
            let is_repeated = |earlier: &&f64| Some(earlier.abs()) == value.map(f64::abs);
            if let Some(&cut_off) = values.iter().find(is_repeated) {
                return Ok(CutOffEstimate::Established(cut_off));
            }
            values.extend(value);
            // A small model may copy the unit ng/L and give the figure that it knows in ng/mL.
            guesses.extend(value.or(convert_scaled(1000.0).filter(|_| quantity.has_ratio_unit())));
        }
        Ok(CutOffEstimate::Disputed(guesses))
    }

    /// Sets the established cut-off of `belief`. Without a table, the effect steps there, or else at
    /// the median of the disputed values.
    pub fn add_cut_off(
        &self,
        domain: &FeatureDomain,
        belief: &mut Belief,
        has_table: bool,
    ) -> llm::Result<()> {
        let FeatureEffect::Slope { shifts, cut } = &mut belief.effect else {
            return Ok(());
        };
        let threshold = match self.estimate_cut_off(domain, shifts[0] >= 0.0)? {
            CutOffEstimate::Established(value) => Some(*belief.reference.cut_off.insert(value)),
            CutOffEstimate::Disputed(values) => find_median(values),
        };
        *cut = threshold.filter(|_| !has_table);
        Ok(())
    }

    /// Sets the median of a number, or the shares of categories, in `belief`. A number with no
    /// threshold steps at its median.
    pub fn add_typical_values(
        &self,
        domain: &FeatureDomain,
        belief: &mut Belief,
    ) -> llm::Result<()> {
        if domain.range.is_none() {
            belief.reference.shares = self.probe_category_shares(domain)?;
            return Ok(());
        }
        let variables = json!({ "feature": domain, "is_generated": true });
        let reply = self.complete_prefill("reference-typical", variables)?;
        // The reply describes class 1 of two, so it must be on that side of the step.
        let is_consistent = |value: &f64| match &belief.effect {
            FeatureEffect::Slope {
                shifts,
                cut: Some(cut),
            } if shifts.len() == 2 => (value > cut) == (shifts[0] < 0.0),
            _ => true,
        };
        let median = Quantity::parse_reply(&reply)
            .and_then(|quantity| {
                quantity.convert_value(quantity.low.midpoint(quantity.high), domain)
            })
            .filter(is_consistent);
        belief.reference.quantiles = Vec::from_iter(median.map(|median| (0.5, median)));
        // With no threshold, each branch would cut at its own arbitrary value.
        if let FeatureEffect::Slope {
            cut: cut @ None, ..
        } = &mut belief.effect
        {
            *cut = median.filter(|median| is_interior(*median, domain));
        }
        Ok(())
    }

    /// Empty if a server scored no category.
    fn probe_category_shares(&self, domain: &FeatureDomain) -> llm::Result<Vec<(String, f64)>> {
        let variables = json!({ "feature": domain, "is_generated": false });
        let answers = domain.categories.iter().map(|name| format!(" {name}"));
        let probe = ScoreRequest::new(self.render_prompt("reference-typical", variables)?, answers);
        let scores = self.client.score(&[probe], self.handle)?.concat();
        let max_score = scores.iter().copied().fold(f64::MIN, f64::max);
        let probs = to_probs(scores.iter().map(|score| (score - max_score).exp()));
        let min_share = UNIFORM_SHARE_WEIGHT / scores.len() as f64;
        let shares = (probs.iter()).map(|prob| min_share + (1.0 - UNIFORM_SHARE_WEIGHT) * prob);
        Ok(domain.categories.iter().cloned().zip(shares).collect())
    }

    /// The rate of the class with each of `phrases`, moved toward even. `None` unless the
    /// percentages, which are requested separately, add up to about 100.
    pub fn estimate_base_rates(&self, phrases: &[&str]) -> llm::Result<Option<Probs>> {
        let mut rates = vec![];
        for phrase in phrases {
            let reply = self.complete_prefill("reference-rate", json!({ "phrase": phrase }))?;
            let rate = Quantity::parse_reply(&reply).map(|q| q.low.midpoint(q.high) / 100.0);
            let Some(rate) = rate.filter(|rate| (0.0..=1.0).contains(rate)) else {
                return Ok(None);
            };
            rates.push(rate);
            if rates.iter().sum::<f64>() > 1.0 + MAX_RATE_SUM_ERROR {
                return Ok(None);
            }
        }
        let is_coherent = rates.iter().sum::<f64>() >= 1.0 - MAX_RATE_SUM_ERROR;
        // The square root halves the log-odds, so that the likeliest class still varies by leaf.
        let weights = rates.iter().map(|rate| rate.max(MIN_PROBED_RATE).sqrt());
        Ok(is_coherent.then(|| to_probs(weights)))
    }

    fn render_prompt(&self, template: &str, variables: Value) -> llm::Result<Prompt> {
        Prompt::render(template, merge_variables(&self.task_variables, variables))
    }

    /// The first few words after the prefill of `template`; empty if the reply is unusable.
    fn complete_prefill(&self, template: &str, variables: Value) -> llm::Result<String> {
        let max_tokens = match self.client.get_capabilities().has_low_throughput {
            true => MAX_QUANTITY_TOKENS,
            false => MAX_SERVED_QUANTITY_TOKENS,
        };
        let request = GenerateRequest {
            stop_sequences: QUANTITY_STOP_SEQUENCES.map(String::from).into(),
            ..GenerateRequest::new(self.render_prompt(template, variables)?, max_tokens)
        };
        match self.client.generate(&request, self.handle, &mut |_| {}) {
            Err(LlmError::InvalidReply(_)) => Ok(String::new()),
            result => result,
        }
    }
}

fn is_interior(value: f64, domain: &FeatureDomain) -> bool {
    let (low, high) = domain.range.unwrap_or_default();
    let margin = MIN_CUT_OFF_MARGIN * (high - low);
    (low + margin..high - margin).contains(&value)
}

/// The median of at most three `values`. That of two positive values is a round number near their
/// geometric mean, because wrong replies differ by factors.
fn find_median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    match values[..] {
        [low, high] if low > 0.0 => {
            let mean = (low * high).sqrt();
            Some(find_roundest_threshold(low.max(0.9 * mean), high.min(1.1 * mean)).value)
        }
        _ => values.get(values.len() / 2).copied(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn median_of_two_is_a_round_number_near_their_geometric_mean() {
        assert_eq!(find_median(vec![1000.0, 100.0]), Some(300.0));
        assert_eq!(find_median(vec![45.0, 35.0, 40.0]), Some(40.0));
        assert_eq!(find_median(vec![7.0]), Some(7.0));
        assert_eq!(find_median(vec![]), None);
    }
}

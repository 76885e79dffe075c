//! The OpenAI Chat Completions API, which Ollama, llama-server and vLLM also implement.

use serde_json::{Value, json};

use super::{
    endpoint::Provider,
    stream::{Completion, FinishReason, update_usage},
};
use crate::llm::{GenerateRequest, TokenUsage};

/// The maximum `top_logprobs` that OpenAI accepts.
const TOP_LOGPROBS: u32 = 20;
/// Servers compute log-probabilities in single precision, so a smaller remainder is rounding error.
const MIN_UNLISTED_MASS: f64 = f32::EPSILON as f64;
/// Increment when [`score_answers`] changes a score, to invalidate cached scores.
pub const SCORE_VERSION: u32 = 2;

/// Stop sequences are applied client-side, because reasoning models reject the `stop` parameter.
pub fn build_request_body(
    provider: Provider,
    request: &GenerateRequest,
    mut messages: Vec<Value>,
    max_tokens: u32,
    request_logprobs: bool,
) -> Value {
    if !request.prompt.system.is_empty() {
        messages.insert(
            0,
            json!({ "role": "system", "content": request.prompt.system }),
        );
    }
    let mut body =
        json!({ "messages": messages, "max_completion_tokens": max_tokens, "temperature": 0 });
    if request_logprobs {
        body["logprobs"] = json!(true);
        body["top_logprobs"] = json!(TOP_LOGPROBS);
    } else {
        body["stream"] = json!(true);
        body["stream_options"] = json!({ "include_usage": true });
    }
    if request.attempt > 0 {
        body["temperature"] = json!(0.7);
        body["seed"] = json!(request.attempt);
    }
    if let Some(schema) = &request.schema {
        let format = json!({ "name": "reply", "schema": schema, "strict": true });
        body["response_format"] = json!({ "type": "json_schema", "json_schema": format });
    }
    if provider == Provider::Ollama {
        body["reasoning_effort"] = json!("none");
    }
    body
}

/// Merges a complete response or one stream chunk into `completion` and `usage`.
pub fn parse_response(document: &Value, completion: &mut Completion, usage: &mut TokenUsage) {
    update_usage(
        usage,
        &document["usage"],
        "prompt_tokens",
        "completion_tokens",
    );
    completion.is_from_ollama |= document["system_fingerprint"] == "fp_ollama";
    let choice = &document["choices"][0];
    let message = choice.get("message").unwrap_or(&choice["delta"]);
    completion.text += message["content"].as_str().unwrap_or_default();
    let reasoning = message["reasoning"]
        .as_str()
        .or(message["reasoning_content"].as_str());
    completion.reasoning_byte_count += reasoning.map_or(0, str::len);
    if let Some(top_logprobs) = choice["logprobs"]["content"][0]["top_logprobs"].as_array() {
        let parse_entry =
            |entry: &Value| Some((entry["token"].as_str()?.into(), entry["logprob"].as_f64()?));
        completion.top_logprobs = top_logprobs.iter().filter_map(parse_entry).collect();
    }
    let refused = message["refusal"]
        .as_str()
        .is_some_and(|refusal| !refusal.is_empty());
    completion.finish_reason =
        completion
            .finish_reason
            .or(match choice["finish_reason"].as_str() {
                _ if refused => Some(FinishReason::Refusal),
                Some("content_filter") => Some(FinishReason::Refusal),
                Some("length") => Some(FinishReason::Length),
                None | Some("" | "error") => None,
                Some(_) => Some(FinishReason::Stop),
            });
}

/// Returns the index of the answer that `token` identifies, ignoring surrounding whitespace.
///
/// An exact match has priority, because answers may differ only in letter case. Otherwise case is
/// ignored, and a token that matches two answers counts for neither.
fn find_answer_index(token: &str, answers: &[String]) -> Option<usize> {
    let token = token.trim();
    let lowercase_token = token.to_lowercase();
    let find_unique = |is_match: &dyn Fn(&str) -> bool| {
        let mut matches = (0..answers.len()).filter(|&index| is_match(answers[index].trim()));
        matches.next().filter(|_| matches.next().is_none())
    };
    // A single letter is a prefix of too many other words.
    let may_be_prefix = token.chars().count() > 1;
    find_unique(&|answer| answer == token)
        .or_else(|| find_unique(&|answer| answer.to_lowercase() == lowercase_token))
        .or_else(|| {
            find_unique(&|answer| {
                may_be_prefix && answer.to_lowercase().starts_with(&lowercase_token)
            })
        })
}

/// Each answer's score from the likeliest first `tokens`, or nothing if none begins an answer.
pub fn score_answers(tokens: &[(String, f64)], answers: &[String]) -> Vec<f64> {
    let mut scores: Vec<Option<f64>> = vec![None; answers.len()];
    for (token, score) in tokens {
        if let Some(index) = find_answer_index(token, answers) {
            let log_add = |sum: f64| sum.max(*score) + (-(sum - score).abs()).exp().ln_1p();
            scores[index] = Some(scores[index].map_or(*score, log_add));
        }
    }
    let Some(lowest_answer_score) = scores.iter().flatten().copied().reduce(f64::min) else {
        return Vec::new();
    };
    // The unlisted answers share the unlisted probability mass, and each is less probable than any
    // listed token. That bound would tie with the last listed answer, so it is halved there.
    let listed_scores = || tokens.iter().map(|(_, score)| *score);
    let unlisted_mass = (1.0 - listed_scores().map(f64::exp).sum::<f64>()).max(MIN_UNLISTED_MASS);
    let unlisted_count = scores.iter().filter(|score| score.is_none()).count();
    let unlisted_score = listed_scores()
        .fold(lowest_answer_score - std::f64::consts::LN_2, f64::min)
        .min((unlisted_mass / unlisted_count as f64).ln());
    scores
        .into_iter()
        .map(|score| score.unwrap_or(unlisted_score))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_token_variants_and_bounds_absent_answers() {
        let tokens = [
            ("Yes", 0.5),
            (" yes", 0.2),
            ("Perh", 0.1),
            ("N", 0.05),
            (" ", 0.01),
        ]
        .map(|(token, p)| (token.to_owned(), f64::ln(p)));
        let scores = score_answers(&tokens, &["Yes", "Perhaps", "No"].map(String::from));
        let percentages: Vec<f64> = scores
            .iter()
            .map(|score| (score.exp() * 100.0).round())
            .collect();
        assert_eq!(percentages, [70.0, 10.0, 1.0]);
        assert!(score_answers(&tokens, &["higher", "lower"].map(String::from)).is_empty());
    }

    fn assert_probabilities(tokens: &[(&str, f64)], answers: &[&str], expected: &[f64]) {
        let tokens: Vec<_> = tokens
            .iter()
            .map(|(token, p)| (token.to_string(), p.ln()))
            .collect();
        let answers: Vec<_> = answers.iter().map(ToString::to_string).collect();
        let actual: Vec<f64> = score_answers(&tokens, &answers)
            .into_iter()
            .map(f64::exp)
            .collect();
        assert_eq!(actual.len(), expected.len());
        let is_close = |(actual, expected): (&f64, &f64)| (actual / expected - 1.0).abs() < 1e-9;
        assert!(actual.iter().zip(expected).all(is_close), "{actual:?}");
    }

    #[test]
    fn a_single_entry_leaves_the_remaining_mass_to_other_answers() {
        assert_probabilities(&[("Yes", 0.99)], &[" Yes", " No"], &[0.99, 0.01]);
        assert_probabilities(&[("No", 1.0)], &["Yes", "No"], &[MIN_UNLISTED_MASS, 1.0]);
        assert_probabilities(&[("No", 0.4)], &["Yes", "No"], &[0.2, 0.4]);
        assert_probabilities(&[("B", 0.9)], &["A", "B", "C"], &[0.05, 0.9, 0.05]);
    }

    #[test]
    fn answers_that_differ_in_letter_case_are_scored_separately() {
        let tokens = [(" a", 0.6), ("A", 0.3), ("z", 0.1)];
        assert_probabilities(&tokens, &["A", "Z", "a"], &[0.3, 0.1, 0.6]);
    }
}

//! Selects the next tokens of a reply.

use super::constraint::SchemaConstraint;
use crate::llm::Result;

/// The sampling temperature for `attempt > 0`. Attempt 0 decodes greedily.
const RETRY_TEMPERATURE: f32 = 0.7;

pub struct TokenSampler {
    temperature: f32,
    rng: fastrand::Rng,
    constraint: Option<SchemaConstraint>,
}

impl TokenSampler {
    pub fn new(attempt: u32, constraint: Option<SchemaConstraint>) -> TokenSampler {
        TokenSampler {
            temperature: if attempt == 0 { 0.0 } else { RETRY_TEMPERATURE },
            rng: fastrand::Rng::with_seed(attempt.into()),
            constraint,
        }
    }

    /// Returns the tokens that the constraint forces, or else one sampled token, or no token once
    /// the JSON is complete. Only sampling calls `compute_logits`, so forced tokens join the batch
    /// of the next forward pass.
    pub fn select_next_tokens(
        &mut self,
        compute_logits: impl FnOnce() -> Result<Vec<f32>>,
    ) -> Result<Vec<u32>> {
        if let Some(constraint) = &mut self.constraint {
            let forced_tokens = constraint.consume_forced_tokens();
            if !forced_tokens.is_empty() || constraint.is_complete() {
                return Ok(forced_tokens);
            }
        }
        let mut logits = compute_logits()?;
        if let Some(constraint) = &mut self.constraint {
            constraint.mask_logits(&mut logits)?;
        }
        let token = self.sample_token(&logits);
        if let Some(constraint) = &mut self.constraint {
            constraint.consume_token(token)?;
        }
        Ok(vec![token])
    }

    /// Samples from the softmax of `logits` with the Gumbel-max trick.
    fn sample_token(&mut self, logits: &[f32]) -> u32 {
        let noisy = logits
            .iter()
            .map(|logit| logit - self.temperature * (-self.rng.f32().max(1e-9).ln()).ln());
        (0..)
            .zip(noisy)
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .map_or(0, |(token, _)| token)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Map, Value, json};

    use super::*;
    use crate::llm::{LlmError, embedded::constraint::SchemaCompiler, schema::build_object_schema};

    const EOS_TOKEN: u32 = 256;
    /// Larger than the vocabulary, like a padded embedding matrix.
    const LOGIT_COUNT: usize = 320;

    /// A compiler for one token per byte, whose tokenizer prepends a space as SentencePiece does.
    fn create_byte_compiler() -> SchemaCompiler {
        let vocab: Map<_, _> = (0..=255)
            .map(|byte| (format!("<0x{byte:02X}>"), json!(byte)))
            .collect();
        let tokenizer = json!({
            "decoder": { "type": "Sequence", "decoders": [{ "type": "ByteFallback" }] },
            "added_tokens": [{ "id": EOS_TOKEN, "content": "<end>", "special": true }],
            "model": { "vocab": vocab },
        });
        let encode_text = |text: &str| Ok(format!(" {text}").bytes().map(u32::from).collect());
        SchemaCompiler::new(&tokenizer.to_string(), |id| id == EOS_TOKEN, encode_text).unwrap()
    }

    /// Decodes from uniform logits. Returns the reply and the number of forward passes.
    fn generate_random_reply(compiler: &SchemaCompiler, schema: &Value, seed: u32) -> (Value, u32) {
        let mut sampler = TokenSampler::new(seed, Some(compiler.compile_schema(schema).unwrap()));
        let (mut bytes, mut pass_count) = (Vec::new(), 0);
        loop {
            let compute_logits = || {
                pass_count += 1;
                Ok(vec![0.0; LOGIT_COUNT])
            };
            let tokens = sampler.select_next_tokens(compute_logits).unwrap();
            if tokens.is_empty() {
                return (serde_json::from_slice(&bytes).unwrap(), pass_count);
            }
            bytes.extend(tokens.iter().map(|&token| u8::try_from(token).unwrap()));
        }
    }

    #[test]
    fn random_logits_produce_json_that_matches_the_schema() {
        let compiler = create_byte_compiler();
        let level = json!({ "enum": ["low", "élevé \"x\"", "<end>"] });
        let levels = json!({ "type": "array", "items": level, "minItems": 2, "maxItems": 3 });
        let count = json!({ "type": "integer", "minimum": 5, "maximum": 120 });
        let schema = build_object_schema([("levels", levels), ("count", count)]);
        for seed in 1..=20 {
            let (reply, _) = generate_random_reply(&compiler, &schema, seed);
            let levels = reply["levels"].as_array().unwrap();
            let allowed_levels = level["enum"].as_array().unwrap();
            assert!((2..=3).contains(&levels.len()), "{reply}");
            assert!(levels.iter().all(|item| allowed_levels.contains(item)));
            assert!((5..=120).contains(&reply["count"].as_i64().unwrap()));
        }
    }

    #[test]
    fn forced_tokens_need_no_forward_pass() {
        let answer = json!({ "enum": ["yes", "no"] });
        let schema = build_object_schema([("first", answer.clone()), ("second", answer)]);
        let (_, pass_count) = generate_random_reply(&create_byte_compiler(), &schema, 1);
        assert_eq!(pass_count, 2);
    }

    #[test]
    fn unsatisfiable_schema_is_an_error() {
        let schema = json!({ "type": "integer", "minimum": 2, "maximum": 1 });
        let result = create_byte_compiler().compile_schema(&schema);
        assert!(matches!(result, Err(LlmError::InvalidReply(_))));
    }
}

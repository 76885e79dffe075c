//! The [`Backend`] implementation over HTTP requests.

use super::{
    endpoint::Provider,
    openai,
    request::{HttpBackend, create_immediate_retry_error},
    stream::FinishReason,
};
use crate::{
    llm::{Backend, BackendProfile, GenerateRequest, LlmError, Result, ScoreRequest, TokenUsage},
    util::{job_handle::JobHandle, sync::lock_ignoring_poison},
};

impl Backend for HttpBackend {
    fn get_profile(&self) -> BackendProfile {
        self.profile.clone()
    }

    fn score(
        &self,
        probes: &[ScoreRequest],
        handle: &JobHandle,
        usage: &mut TokenUsage,
    ) -> Result<Vec<Vec<f64>>> {
        let score = |ScoreRequest { prompt, answers }: &ScoreRequest| {
            let completion = self.send_request(
                &GenerateRequest::new(prompt.clone(), 1),
                answers,
                handle,
                usage,
                &mut |_| {},
            )?;
            match completion.top_logprobs.as_slice() {
                // A model that emits end-of-turn immediately has no first token to score.
                [] if completion.text.is_empty()
                    && completion.finish_reason == Some(FinishReason::Stop) =>
                {
                    Ok(Vec::new())
                }
                [] => Err(LlmError::LogprobsUnsupported),
                // The first token of a model that reasons inline says nothing about its answer.
                [(token, _), ..] if token.trim() == "<think>" => Err(LlmError::LogprobsUnsupported),
                tokens => Ok(openai::score_answers(tokens, answers)),
            }
        };
        probes.iter().map(score).collect()
    }

    fn generate(
        &self,
        request: &GenerateRequest,
        handle: &JobHandle,
        usage: &mut TokenUsage,
        on_text: &mut dyn FnMut(&str),
    ) -> Result<String> {
        let had_reasoning_budget = lock_ignoring_poison(&self.server_state).is_reasoning_model;
        let completion = self.send_request(request, &[], handle, usage, on_text)?;
        let (reply, stopped) = self.extract_reply(request, &completion.text);
        if completion.finish_reason == Some(FinishReason::Length) && !stopped {
            let mut server_state = lock_ignoring_poison(&self.server_state);
            if completion.may_have_reasoned() && !had_reasoning_budget {
                server_state.is_reasoning_model = true;
                return Err(create_immediate_retry_error(
                    "this model needs additional tokens for reasoning",
                ));
            }
            if request.schema.is_some() || reply.trim().is_empty() {
                server_state.has_hit_token_limit = true;
                return Err(LlmError::InvalidReply(
                    "it was truncated at the token limit".into(),
                ));
            }
        }
        Ok(reply)
    }

    fn find_relay_host(&self, handle: &JobHandle) -> Result<Option<String>> {
        // Held during the lookup, so that concurrent calls share one request.
        let mut is_verified_local = lock_ignoring_poison(&self.is_verified_local);
        if *is_verified_local {
            return Ok(None);
        }
        let host = self
            .get_native_api(handle)
            .find_remote_host(&self.model_name, |error| {
                self.classify_transport_error(error)
            })?;
        *is_verified_local = host.is_none();
        Ok(host)
    }

    fn supports_logprobs(&self) -> bool {
        self.provider != Provider::Anthropic
    }
}

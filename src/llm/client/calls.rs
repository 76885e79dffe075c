//! The call pipeline: cache lookup, row consent check, budget, retries and recording.

use std::sync::Mutex;

use backon::BackoffBuilder;

use crate::{
    llm::{
        Exchange, GenerateRequest, LlmClient, LlmError, LlmReply, Prompt, Result, ScoreRequest,
        TokenUsage, cache_key::compute_cache_key, net,
    },
    util::{
        job_handle::{JobHandle, JobNotification, ProgressKind},
        sync::lock_ignoring_poison,
    },
};

/// Retries after a transient error, such as a timeout.
const MAX_TRANSIENT_RETRIES: usize = 6;
/// The maximum number of replies requested until one parses.
const MAX_PARSE_ATTEMPTS: u32 = 6;
/// The same for a low-throughput model, which seldom succeeds after three failures.
const MAX_LOW_THROUGHPUT_PARSE_ATTEMPTS: u32 = 3;

/// A call's cache key, with the fields that its [`Exchange`] records.
struct KeyedCall<'a> {
    key: String,
    prompt: &'a Prompt,
    answers: &'a [String],
}

impl LlmClient {
    /// For each probe, the log-probability of each answer, up to a constant for that probe.
    ///
    /// A server lists only its likeliest tokens. An answer that it leaves out scores below
    /// every listed answer; if it leaves out all, that probe's list is **empty**.
    pub fn score(&self, probes: &[ScoreRequest], handle: &JobHandle) -> Result<Vec<Vec<f64>>> {
        handle.checkpoint()?;
        if !self.backend.supports_logprobs() {
            return Err(LlmError::LogprobsUnsupported);
        }
        let calls: Vec<KeyedCall> = probes
            .iter()
            .map(|probe| self.build_score_call(probe))
            .collect();
        let mut scores = vec![Vec::new(); probes.len()];
        let mut first_with_key = std::collections::HashMap::new();
        let mut uncached = Vec::new();
        for (index, call) in calls.iter().enumerate() {
            if *first_with_key.entry(&call.key).or_insert(index) != index {
                continue;
            }
            match self.cache.get(&call.key) {
                Some(LlmReply::Scores(cached))
                    if cached.len() == call.answers.len() || cached.is_empty() =>
                {
                    self.record_exchange(call, LlmReply::Scores(cached.clone()), None, handle);
                    scores[index] = cached;
                }
                _ => {
                    self.check_row_consent(call.prompt, handle)?;
                    uncached.push(index);
                }
            }
        }
        let progress = Mutex::new((0, &mut scores));
        let batches: Vec<&[usize]> = uncached.chunks(self.profile.max_batch_size).collect();
        self.for_each_concurrent(&batches, |batch| {
            let mut remaining = *batch;
            while !remaining.is_empty() {
                let batch_scores = self.score_batch(remaining, probes, &calls, handle)?;
                let (done, scores) = &mut *lock_ignoring_poison(&progress);
                for answer_scores in batch_scores {
                    scores[remaining[0]] = answer_scores;
                    remaining = &remaining[1..];
                    *done += 1;
                }
                handle.report_progress(ProgressKind::Scoring, *done, uncached.len() as u64);
            }
            Ok(())
        })?;
        Ok(calls
            .iter()
            .map(|call| scores[first_with_key[&call.key]].clone())
            .collect())
    }

    /// Returns the text after the prefill. `on_text` receives the **accumulated text**, not a
    /// delta, so a retry after a dropped stream restarts it from a shorter text.
    pub fn generate(
        &self,
        request: &GenerateRequest,
        handle: &JobHandle,
        on_text: &mut dyn FnMut(&str),
    ) -> Result<String> {
        self.generate_parsed(request, handle, on_text, |text| Ok(text.to_owned()))
    }

    /// Like [`LlmClient::generate`], but resamples while `parse` rejects the reply, up to
    /// `MAX_PARSE_ATTEMPTS` times.
    pub fn generate_parsed<T>(
        &self,
        request: &GenerateRequest,
        handle: &JobHandle,
        on_text: &mut dyn FnMut(&str),
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<T> {
        handle.checkpoint()?;
        let call = self.build_generate_call(request);
        if let Some(LlmReply::Text(text)) = self.cache.get(&call.key)
            && let Ok(value) = parse(&text)
        {
            on_text(&text);
            self.record_exchange(&call, LlmReply::Text(text), None, handle);
            return Ok(value);
        }
        self.check_row_consent(call.prompt, handle)?;
        let max_attempts = if self.get_capabilities().has_low_throughput {
            MAX_LOW_THROUGHPUT_PARSE_ATTEMPTS
        } else {
            MAX_PARSE_ATTEMPTS
        };
        let mut request = request.clone();
        // Multiplied so that the retry seeds of different caller attempts do not overlap.
        request.attempt = request.attempt.wrapping_mul(max_attempts);
        let mut last_reason = String::new();
        for _ in 0..max_attempts {
            let result = self.call_with_retry(&call, 1, handle, |_, usage| {
                self.backend.generate(&request, handle, usage, on_text)
            });
            match result {
                Ok((text, usage)) => match parse(&text) {
                    Ok(value) => {
                        self.record_exchange(&call, LlmReply::Text(text), Some(usage), handle);
                        return Ok(value);
                    }
                    Err(reason) => {
                        last_reason.clone_from(&reason);
                        self.record_exchange(
                            &call,
                            LlmReply::Rejected { text, reason },
                            Some(usage),
                            handle,
                        );
                    }
                },
                Err(LlmError::InvalidReply(reason)) => last_reason = reason,
                Err(error) => return Err(error),
            }
            request.attempt = request.attempt.wrapping_add(1);
        }
        Err(LlmError::InvalidReply(last_reason))
    }

    /// Makes one minimal call that bypasses the cache, and returns the reply.
    pub fn check_connection(&self, handle: &JobHandle) -> Result<String> {
        let request = GenerateRequest::new(Prompt::render("check", ())?, 16);
        let call = self.build_generate_call(&request);
        let (reply, usage) = self.call_with_retry(&call, 1, handle, |_, usage| {
            self.backend.generate(&request, handle, usage, &mut |_| {})
        })?;
        self.record_exchange(&call, LlmReply::Text(reply.clone()), Some(usage), handle);
        Ok(reply.trim().to_owned())
    }

    /// Runs `operation` on each item, at the back end's concurrency. Stops at the first error.
    pub fn for_each_concurrent<T: Sync>(
        &self,
        items: &[T],
        operation: impl Fn(&T) -> Result<()> + Sync,
    ) -> Result<()> {
        let queue = Mutex::new(Ok(items.iter()));
        let worker = || {
            let next = || {
                lock_ignoring_poison(&queue)
                    .as_mut()
                    .ok()
                    .and_then(Iterator::next)
            };
            while let Some(item) = next() {
                if let Err(error) = operation(item) {
                    *lock_ignoring_poison(&queue) = Err(error);
                }
            }
        };
        std::thread::scope(|scope| {
            for _ in 1..self.profile.concurrency.min(items.len()) {
                scope.spawn(worker);
            }
            worker();
        });
        std::mem::replace(&mut *lock_ignoring_poison(&queue), Ok([].iter())).map(drop)
    }

    /// Scores the longest prefix of `batch` that the budget allows.
    fn score_batch(
        &self,
        batch: &[usize],
        probes: &[ScoreRequest],
        calls: &[KeyedCall],
        handle: &JobHandle,
    ) -> Result<Vec<Vec<f64>>> {
        let batch_probes: Vec<ScoreRequest> =
            batch.iter().map(|&index| probes[index].clone()).collect();
        let (scores, usage) =
            self.call_with_retry(&calls[batch[0]], batch.len(), handle, |reserved, usage| {
                let scores = self
                    .backend
                    .score(&batch_probes[..reserved], handle, usage)?;
                if scores.len() != reserved
                    || scores.iter().flatten().any(|score| !score.is_finite())
                {
                    return Err(LlmError::InvalidReply(
                        "it has missing or non-finite scores".into(),
                    ));
                }
                Ok(scores)
            })?;
        let count = scores.len() as u64;
        for (position, (&index, answer_scores)) in (0..).zip(batch.iter().zip(&scores)) {
            let apportion = |total: u64| (total + position) / count;
            let usage = TokenUsage {
                requests: 1,
                input_tokens: apportion(usage.input_tokens),
                output_tokens: apportion(usage.output_tokens),
            };
            self.record_exchange(
                &calls[index],
                LlmReply::Scores(answer_scores.clone()),
                Some(usage),
                handle,
            );
        }
        Ok(scores)
    }

    /// Calls `attempt`, reserving budget each time, and retries transient errors with exponential
    /// backoff.
    fn call_with_retry<T>(
        &self,
        call: &KeyedCall,
        call_count: usize,
        handle: &JobHandle,
        mut attempt: impl FnMut(usize, &mut TokenUsage) -> Result<T>,
    ) -> Result<(T, TokenUsage)> {
        let mut delays = net::create_backoff(MAX_TRANSIENT_RETRIES).build();
        self.backend.prepare(handle)?;
        loop {
            handle.checkpoint()?;
            let reserved = self.budget.reserve_calls(call_count)?;
            let mut usage = TokenUsage {
                requests: reserved as u64,
                ..TokenUsage::default()
            };
            let error = match attempt(reserved, &mut usage) {
                Ok(value) => return Ok((value, usage)),
                Err(error) => error,
            };
            self.record_exchange(
                call,
                LlmReply::Failed(error.to_string()),
                Some(usage),
                handle,
            );
            let (LlmError::Transient { cause, retry_after }, Some(delay)) = (&error, delays.next())
            else {
                return Err(error);
            };
            let delay = retry_after.unwrap_or(delay);
            let seconds = delay.as_secs_f64().ceil();
            handle.notify(JobNotification::Waiting(format!(
                "{cause}; trying again in {seconds} s"
            )));
            handle.sleep(delay)?;
        }
    }

    /// Caches an uncached reply (`usage` is `Some`), and sends the exchange to the listener in
    /// either case.
    fn record_exchange(
        &self,
        call: &KeyedCall,
        reply: LlmReply,
        usage: Option<TokenUsage>,
        handle: &JobHandle,
    ) {
        if usage.is_some() {
            self.cache.insert(&call.key, &reply);
        }
        handle.notify(JobNotification::Record(Box::new(Exchange {
            key: call.key.clone(),
            model: self.profile.name.clone(),
            template: call.prompt.template.clone(),
            prompt: call.prompt.to_recorded(),
            answers: call.answers.to_vec(),
            reply,
            cached: usage.is_none(),
            usage: usage.unwrap_or_default(),
        })));
    }

    fn build_score_call<'a>(
        &self,
        ScoreRequest { prompt, answers }: &'a ScoreRequest,
    ) -> KeyedCall<'a> {
        let inputs = (&self.profile.identity, prompt.get_parts(), answers);
        let key = match self.profile.score_version {
            Some(version) => compute_cache_key((inputs, version)),
            None => compute_cache_key(inputs),
        };
        KeyedCall {
            key,
            prompt,
            answers,
        }
    }

    fn build_generate_call<'a>(&self, request: &'a GenerateRequest) -> KeyedCall<'a> {
        let GenerateRequest {
            prompt,
            max_tokens,
            schema,
            stop_sequences: stop,
            attempt,
        } = request;
        let key = compute_cache_key((
            &self.profile.identity,
            prompt.get_parts(),
            max_tokens,
            schema,
            stop,
            attempt,
        ));
        KeyedCall {
            key,
            prompt,
            answers: &[],
        }
    }
}

//! Reads an HTTP response as JSON documents: one per server-sent event, or one for a non-streaming
//! body.

use std::time::{Duration, Instant};

use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;

use crate::{
    llm::{LlmError, Result, TokenUsage, net, schema::strip_reasoning},
    util::job_handle::JobHandle,
};

/// About 25,000 streamed tokens, at roughly 300 bytes per event.
pub(super) const MAX_RESPONSE_BYTES: usize = 8 << 20;
/// Bounds the CPU time spent on a response that arrives a few bytes at a time. The network may
/// merge chunks, so each line of an event stream counts as one.
const MAX_CHUNK_COUNT: usize = 100_000;
/// The maximum duration of a response, as a multiple of the timeout.
const MAX_TIMEOUT_MULTIPLE: u32 = 10;

/// Why a response was not read to its end.
#[derive(Debug)]
pub enum StreamError {
    /// The response exceeded the limit that the text describes.
    LimitExceeded(String),
    Other(LlmError),
}

impl From<LlmError> for StreamError {
    fn from(error: LlmError) -> StreamError {
        StreamError::Other(error)
    }
}

/// The totals of a response so far.
#[derive(Default)]
struct StreamTotals {
    byte_count: usize,
    chunk_count: usize,
    elapsed: Duration,
    /// Time since the last generated token. Keep-alive events do not reset it.
    idle_time: Duration,
}

impl StreamTotals {
    fn check_limits(&self, timeout: Duration) -> Result<(), StreamError> {
        let max_duration = timeout * MAX_TIMEOUT_MULTIPLE;
        Err(StreamError::LimitExceeded(
            if self.byte_count > MAX_RESPONSE_BYTES {
                format!("is larger than {} MB", MAX_RESPONSE_BYTES >> 20)
            } else if self.chunk_count > MAX_CHUNK_COUNT {
                format!("has more than {MAX_CHUNK_COUNT} chunks")
            } else if self.idle_time > timeout {
                format!("had no new token for {} s", timeout.as_secs())
            } else if self.elapsed > max_duration {
                format!("took longer than {} s", max_duration.as_secs())
            } else {
                return Ok(());
            },
        ))
    }
}

/// The reply accumulated so far.
#[derive(Default)]
pub struct Completion {
    pub text: String,
    /// The most likely first tokens, with their log-probabilities.
    pub top_logprobs: Vec<(String, f64)>,
    pub finish_reason: Option<FinishReason>,
    pub reasoning_byte_count: usize,
    /// Ollama identifies itself in each response, under whichever provider it was selected.
    pub is_from_ollama: bool,
}

impl Completion {
    /// Whether output tokens may have gone to reasoning: hidden, in its own field, or inline.
    pub fn may_have_reasoned(&self) -> bool {
        self.text.trim().is_empty()
            || self.reasoning_byte_count > 0
            || strip_reasoning(&self.text).len() < self.text.len()
    }

    pub fn count_generated_bytes(&self) -> usize {
        self.text.len() + self.reasoning_byte_count
    }
}

/// Overwrites each count in `usage` that `counts` reports under its key.
pub fn update_usage(usage: &mut TokenUsage, counts: &Value, input_key: &str, output_key: &str) {
    usage.input_tokens = counts[input_key].as_u64().unwrap_or(usage.input_tokens);
    usage.output_tokens = counts[output_key].as_u64().unwrap_or(usage.output_tokens);
}

#[derive(Clone, Copy, PartialEq)]
pub enum FinishReason {
    Stop,
    /// Truncated at the token limit.
    Length,
    Refusal,
}

/// `on_document` returns whether the document contained generated tokens.
pub fn read_json_documents(
    mut response: Response,
    timeout: Duration,
    handle: &JobHandle,
    map_transport_error: &dyn Fn(&reqwest::Error) -> LlmError,
    on_document: &mut dyn FnMut(&Value) -> Result<bool, StreamError>,
) -> Result<(), StreamError> {
    let content_type = response.headers().get(CONTENT_TYPE);
    let is_event_stream = response.status().is_success()
        && content_type
            .is_some_and(|content_type| content_type.as_bytes().starts_with(b"text/event-stream"));
    let (mut body, mut parsed_len) = (Vec::new(), 0);
    let mut event_data = Vec::new();
    let mut on_line =
        |line: &[u8]| match line.trim_ascii().strip_prefix(b"data:") {
            Some(payload) => {
                event_data.extend_from_slice(payload);
                Ok(false)
            }
            None if !line.trim_ascii().is_empty() || event_data.is_empty() => Ok(false),
            None => match std::mem::take(&mut event_data).trim_ascii() {
                b"[DONE]" => Ok(false),
                // A malformed event is an error, because skipping it would silently drop tokens.
                event => on_document(&serde_json::from_slice(event).map_err(|_| {
                    LlmError::Transient {
                        cause: "the server sent an event that is not valid JSON".into(),
                        retry_after: None,
                    }
                })?),
            },
        };
    let start_time = Instant::now();
    let (mut last_token_time, mut totals) = (start_time, StreamTotals::default());
    while let Some(bytes) = net::block_on_cancellable(handle, response.chunk())?
        .map_err(|error| map_transport_error(&error))?
    {
        let line_end = bytes
            .iter()
            .rposition(|&byte| byte == b'\n')
            .map(|offset| body.len() + offset);
        body.extend_from_slice(&bytes);
        let mut line_count = 0;
        if is_event_stream && let Some(end) = line_end {
            for line in body[parsed_len..end].split(|&byte| byte == b'\n') {
                line_count += 1;
                if on_line(line)? {
                    last_token_time = Instant::now();
                }
            }
            parsed_len = end + 1;
        }
        totals = StreamTotals {
            byte_count: body.len(),
            chunk_count: totals.chunk_count + line_count.max(1),
            elapsed: start_time.elapsed(),
            idle_time: last_token_time.elapsed(),
        };
        totals.check_limits(timeout)?;
    }
    if is_event_stream {
        on_line(&body[parsed_len..])?;
        on_line(b"")?;
    } else {
        on_document(&serde_json::from_slice(&body).unwrap_or_default())?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_limit_is_inclusive_and_is_named_when_exceeded() {
        let timeout = Duration::from_secs(3);
        let check_after = |change: fn(&mut StreamTotals)| {
            let mut totals = StreamTotals {
                byte_count: MAX_RESPONSE_BYTES,
                chunk_count: MAX_CHUNK_COUNT,
                elapsed: Duration::from_secs(30),
                idle_time: timeout,
            };
            change(&mut totals);
            match totals.check_limits(timeout) {
                Err(StreamError::LimitExceeded(limit)) => limit,
                other => format!("{other:?}"),
            }
        };
        assert_eq!(check_after(|_| {}), "Ok(())");
        assert_eq!(
            check_after(|totals| totals.byte_count += 1),
            "is larger than 8 MB"
        );
        assert_eq!(
            check_after(|totals| totals.chunk_count += 1),
            "has more than 100000 chunks"
        );
        assert_eq!(
            check_after(|totals| totals.idle_time *= 2),
            "had no new token for 3 s"
        );
        assert_eq!(
            check_after(|totals| totals.elapsed *= 2),
            "took longer than 30 s"
        );
    }
}

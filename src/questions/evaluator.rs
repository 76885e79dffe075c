//! Evaluates a question on rows of text with a model, caching the answer for each row.

use std::{
    collections::{HashMap, HashSet},
    sync::Mutex,
};

use serde_json::{Value, json};

use super::{
    answer_source::AnswerSource,
    prompt::{
        GENERATED_ANSWERS, PROBE_ANSWERS, build_answer_prompt, get_max_passage_chars,
        get_max_text_chars, quote_cell, quote_passage, split_into_passages,
    },
};
use crate::{
    data::RowIndex,
    llm::{
        self, GenerateRequest, LlmClient, RowQuote, ScoreRequest,
        schema::{build_object_schema, extract_json},
    },
    tree::ElicitationMode,
    util::{
        job_handle::{JobHandle, JobNotification, ProgressKind},
        math::logistic,
        sync::lock_ignoring_poison,
    },
};

/// The maximum number of rows in one request in `Ask` mode.
const ASK_BATCH_SIZE: usize = 16;

pub type RowAnswers = HashMap<RowIndex, Option<f64>>;

/// Cached answers, keyed by ([evaluator id, feature, question], `reads_whole_text`).
pub type AnswerCache = Mutex<HashMap<([String; 3], bool), RowAnswers>>;

/// A row whose passages are not all answered yet.
#[derive(Default)]
struct PendingRow {
    passage_count: usize,
    max_score: Option<f64>,
}

impl PendingRow {
    /// Returns the row's answer, the highest of its passages', once the last has been added.
    fn add_answer(&mut self, answer: Option<f64>) -> Option<Option<f64>> {
        self.passage_count -= 1;
        self.max_score = self.max_score.into_iter().chain(answer).reduce(f64::max);
        (self.passage_count == 0).then_some(self.max_score)
    }
}

pub struct QuestionEvaluator<'a> {
    pub client: &'a LlmClient,
    pub handle: &'a JobHandle,
    pub cache: &'a AnswerCache,
    pub mode: ElicitationMode,
    /// Whether several rows may share a request.
    pub allow_batching: bool,
    /// Whether a long text is read in passages, or truncated.
    pub reads_whole_text: bool,
}

/// The number of rows in one request.
pub fn get_batch_size(mode: ElicitationMode) -> usize {
    if mode == ElicitationMode::Ask {
        ASK_BATCH_SIZE
    } else {
        1
    }
}

impl QuestionEvaluator<'_> {
    /// The id stored as the `model` of a question whose cut-off is fitted to these answers.
    pub fn format_id(&self) -> String {
        let name = self.client.get_name();
        if self.mode == ElicitationMode::Probe
            && !self.client.get_capabilities().prefers_token_scores
        {
            AnswerSource::Probed(name).to_string()
        } else {
            AnswerSource::Default(name).to_string()
        }
    }

    fn build_cache_key(&self, feature: &str, question: &str) -> ([String; 3], bool) {
        (
            [self.format_id(), feature.into(), question.into()],
            self.reads_whole_text,
        )
    }

    /// The parts of a row's text that the model reads, one for each answer.
    pub fn quote_row(&self, row: RowIndex, feature: &str, texts: &[String]) -> Vec<RowQuote> {
        if !self.reads_whole_text {
            return vec![quote_cell(
                row,
                feature,
                texts,
                get_max_text_chars(self.mode),
            )];
        }
        split_into_passages(&texts[row as usize], get_max_passage_chars(self.mode))
            .into_iter()
            .map(|passage| quote_passage(row, feature, passage))
            .collect()
    }

    /// Adds answers that the same evaluator gave in an earlier run to the cache.
    pub fn preload_cache(&self, feature: &str, question: &str, row_answers: &RowAnswers) {
        let key = self.build_cache_key(feature, question);
        lock_ignoring_poison(self.cache)
            .entry(key)
            .or_default()
            .extend(row_answers);
    }

    /// The probability of "yes" for each of `rows`; `None` for an empty text or an unparsable answer.
    /// Omits each row whose call failed with a transient error, so that it is requested again later.
    pub fn collect_answers(
        &self,
        feature: &str,
        texts: &[String],
        question: &str,
        rows: &[RowIndex],
    ) -> llm::Result<RowAnswers> {
        let key = self.build_cache_key(feature, question);
        let mut uncached_rows = rows.to_vec();
        {
            let mut cache = lock_ignoring_poison(self.cache);
            let row_answers = cache.entry(key.clone()).or_default();
            uncached_rows
                .retain(|row| !row_answers.contains_key(row) && !texts[*row as usize].is_empty());
        }
        let quotes: Vec<RowQuote> = uncached_rows
            .iter()
            .flat_map(|&row| self.quote_row(row, feature, texts))
            .collect();
        let mut pending_rows: HashMap<RowIndex, PendingRow> = HashMap::new();
        for quote in &quotes {
            pending_rows.entry(quote.row).or_default().passage_count += 1;
        }
        let pending_rows = Mutex::new(pending_rows);
        let failed = Mutex::new((0, None));
        let rows_to_retry = Mutex::new(HashSet::new());
        let done = Mutex::new(0);
        // Suppress the progress of each call, which would overwrite the progress of the whole
        // question.
        let outer = self.handle.clone();
        let inner = self
            .handle
            .clone()
            .with_listener(move |notice| match notice {
                JobNotification::Progress {
                    label: ProgressKind::Scoring,
                    ..
                } => {}
                notice => outer.notify(notice),
            });
        self.client
            .for_each_concurrent(&self.batch_quotes(&quotes), |group| {
                let answers = match self.mode {
                    ElicitationMode::Probe => self.probe_batch(question, group, &inner),
                    ElicitationMode::Ask => self.ask_batch(question, group, &inner),
                };
                match answers {
                    Ok(answers) => {
                        let pending_rows = &mut *lock_ignoring_poison(&pending_rows);
                        let finished_rows =
                            group.iter().zip(answers).filter_map(|(quote, answer)| {
                                let score = pending_rows.get_mut(&quote.row)?.add_answer(answer)?;
                                Some((quote.row, score))
                            });
                        lock_ignoring_poison(self.cache)
                            .entry(key.clone())
                            .or_default()
                            .extend(finished_rows);
                    }
                    Err(error) if error.is_call_specific() => {
                        if matches!(error, llm::LlmError::Transient { .. }) {
                            lock_ignoring_poison(&rows_to_retry)
                                .extend(group.iter().map(|quote| quote.row));
                        }
                        let (count, cause) = &mut *lock_ignoring_poison(&failed);
                        (*count, *cause) = (*count + group.len(), Some(error));
                    }
                    Err(error) => return Err(error),
                }
                let done = &mut *lock_ignoring_poison(&done);
                *done += group.len() as u64;
                self.handle.report_progress(
                    ProgressKind::Answering(question.into()),
                    *done,
                    quotes.len() as u64,
                );
                Ok(())
            })?;
        if let (count, Some(cause)) = std::mem::take(&mut *lock_ignoring_poison(&failed)) {
            // If more than one batch of rows fails and none succeeds, the cause is not specific to
            // the rows.
            if count == quotes.len() && count > ASK_BATCH_SIZE {
                return Err(cause);
            }
            self.handle.notify(JobNotification::Waiting(format!(
                "{count} rows got no answer and count as missing: {cause}"
            )));
        }
        let row_answers = &lock_ignoring_poison(self.cache)[&key];
        let rows_to_retry = lock_ignoring_poison(&rows_to_retry);
        let settled_rows = rows.iter().filter(|row| !rows_to_retry.contains(*row));
        Ok(settled_rows
            .map(|row| (*row, row_answers.get(row).copied().flatten()))
            .collect())
    }

    /// Divides `quotes` into batches, one for each call.
    fn batch_quotes<'q>(&self, quotes: &'q [RowQuote]) -> Vec<&'q [RowQuote]> {
        let max_batch_size = match self.mode {
            ElicitationMode::Probe if self.client.get_capabilities().caches_prompt_prefixes => 8,
            ElicitationMode::Ask if self.allow_batching => ASK_BATCH_SIZE,
            _ => 1,
        };
        // Two bytes per token is a conservative estimate for any language.
        let max_bytes = 2 * self.client.get_context_tokens();
        let (mut remaining, mut batches) = (quotes, vec![]);
        while !remaining.is_empty() {
            let cumulative_sizes = remaining.iter().take(max_batch_size).scan(0, |sum, quote| {
                *sum += quote.text.len();
                Some(*sum)
            });
            batches.extend(
                remaining.split_off(
                    ..cumulative_sizes
                        .take_while(|sum| *sum <= max_bytes)
                        .count()
                        .max(1),
                ),
            );
        }
        batches
    }

    fn probe_batch(
        &self,
        question: &str,
        quotes: &[RowQuote],
        handle: &JobHandle,
    ) -> llm::Result<Vec<Option<f64>>> {
        let probe = |quote: &RowQuote| {
            let prompt = build_answer_prompt(ElicitationMode::Probe, question, &[&quote.text])?;
            Ok(ScoreRequest::new(
                prompt.with_quotes(vec![quote.clone()]),
                PROBE_ANSWERS,
            ))
        };
        let probes: Vec<ScoreRequest> = quotes.iter().map(probe).collect::<llm::Result<_>>()?;
        let scores = self.client.score(&probes, handle)?;
        Ok(scores
            .iter()
            .map(|scores| Some(logistic(scores.first()? - scores.get(1)?)))
            .collect())
    }

    fn ask_batch(
        &self,
        question: &str,
        quotes: &[RowQuote],
        handle: &JobHandle,
    ) -> llm::Result<Vec<Option<f64>>> {
        let texts: Vec<&str> = quotes.iter().map(|quote| quote.text.as_str()).collect();
        let numbers: Vec<String> = (1..=quotes.len())
            .map(|number| number.to_string())
            .collect();
        let answer_schema =
            json!({ "type": "string", "enum": GENERATED_ANSWERS.map(|(word, _)| word) });
        let request = GenerateRequest {
            schema: Some(build_object_schema(
                numbers
                    .iter()
                    .map(|number| (number.as_str(), answer_schema.clone())),
            )),
            ..GenerateRequest::new(
                build_answer_prompt(ElicitationMode::Ask, question, &texts)?
                    .with_quotes(quotes.to_vec()),
                16 + 12 * quotes.len() as u32,
            )
        };
        self.client
            .generate_parsed(&request, handle, &mut |_| {}, |reply| {
                let parsed_reply: HashMap<String, Value> = extract_json(reply)?;
                let answer = |number: &String| {
                    parsed_reply
                        .get(number)
                        .map(parse_answer)
                        .ok_or(format!("it skips text {number}"))
                };
                numbers.iter().map(answer).collect()
            })
    }
}

/// Matches the whole answer, so that "cannot say" and "not sure" are never parsed as "no".
fn parse_answer(answer: &Value) -> Option<f64> {
    let answer = answer.as_str()?.trim().trim_end_matches('.');
    GENERATED_ANSWERS
        .iter()
        .find(|(word, _)| answer.eq_ignore_ascii_case(word))?
        .1
}

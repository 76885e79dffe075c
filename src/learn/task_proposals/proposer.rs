//! The state and the request logic that every kind of proposal shares.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    learn::priors::reference_values::ReferenceElicitor,
    llm::{self, GenerateRequest, LlmClient, LlmError, Prompt, schema::extract_json},
    task::{TaskFile, TaskProposal},
    util::{
        job_handle::{JobHandle, ProgressKind},
        text::sanitize_text,
    },
};

/// The length limit of a generated string, which stops a small model that repeats itself.
const MAX_STRING_CHARS: usize = 80;

pub struct TaskProposer<'a> {
    pub client: &'a LlmClient,
    pub handle: &'a JobHandle,
    /// The user's file, with the proposals so far applied.
    pub task_file: TaskFile,
    pub on_proposal: &'a mut dyn FnMut(TaskProposal),
}

impl TaskProposer<'_> {
    pub(super) fn emit_proposal(&mut self, proposal: TaskProposal) {
        self.task_file.apply_proposal(proposal.clone());
        (self.on_proposal)(proposal);
    }

    /// Renders `template` with the task's goal, case and classes and with `variables`, and resamples
    /// until `validate` accepts the reply.
    pub(super) fn request_json<R: DeserializeOwned, T>(
        &self,
        template: &str,
        mut variables: Value,
        schema: Value,
        max_tokens: usize,
        validate: impl Fn(R) -> Result<T, String>,
    ) -> llm::Result<T> {
        variables["goal"] = json!(self.task_file.goal);
        variables["case"] = json!(self.get_case().unwrap_or("case"));
        variables["classes"] = json!(self.task_file.classes);
        let request = GenerateRequest {
            schema: Some(schema),
            ..GenerateRequest::new(Prompt::render(template, variables)?, max_tokens as u32)
        };
        let parse = |text: &str| validate(extract_json(text)?);
        self.client
            .generate_parsed(&request, self.handle, &mut |_| {}, parse)
    }

    /// `None` unless the model is one that is probed, whose figures in JSON are unreliable.
    pub(super) fn make_reference_elicitor(&self) -> Option<ReferenceElicitor<'_>> {
        let case = self.get_case().unwrap_or("case");
        (self.client.get_capabilities().prefers_token_scores).then(|| ReferenceElicitor {
            client: self.client,
            handle: self.handle,
            task_variables: json!({ "goal": self.task_file.goal, "case": case }),
        })
    }

    pub(super) fn report_progress(&self, completed: usize, total: usize) {
        self.handle
            .report_progress(ProgressKind::Proposing, completed as u64, total as u64);
    }

    pub(super) fn get_case(&self) -> Option<&str> {
        (self.task_file.case.as_deref()).filter(|case| !case.trim().is_empty())
    }
}

/// Converts an invalid reply to `None`, for a proposal that the task can do without.
pub fn skip_invalid_reply<T>(result: llm::Result<T>) -> llm::Result<Option<T>> {
    match result {
        Err(LlmError::InvalidReply(_)) => Ok(None),
        result => result.map(Some),
    }
}

pub fn build_string_schema() -> Value {
    json!({ "type": "string", "maxLength": MAX_STRING_CHARS })
}

pub fn build_array_schema(items: Value, min_count: usize, max_count: usize) -> Value {
    json!({ "type": "array", "items": items, "minItems": min_count, "maxItems": max_count })
}

/// A schema that accepts only `text`. More servers support `enum` than `const`.
pub fn build_constant_schema(text: &str) -> Value {
    json!({ "type": "string", "enum": [text] })
}

/// Generated text on one line, without control characters.
pub fn clean_text(text: &str) -> String {
    sanitize_text(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}

pub fn to_snake_case(text: &str) -> String {
    let text = text.to_lowercase().replace(['\'', '’'], "");
    let words = text.split(|character: char| !character.is_alphanumeric());
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    words.join("_")
}

/// Cleans `texts`, and removes those that are empty or repeat an earlier one in any letter case.
pub fn collect_distinct<'a>(texts: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    let mut seen = std::collections::HashSet::from([String::new()]);
    let texts = texts.into_iter().map(|text| clean_text(text));
    texts
        .filter(|text| seen.insert(text.to_lowercase()))
        .collect()
}

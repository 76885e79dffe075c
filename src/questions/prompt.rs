//! The prompts that put a question to a model, and the answers that they allow.

use serde_json::{Value, json};

use crate::{
    data::RowIndex,
    llm::{self, Prompt, RowQuote},
    tree::ElicitationMode,
    util::text::truncate_with_ellipsis,
};

pub const PROBE_ANSWERS: [&str; 2] = [" Yes", " No"];

/// The answers allowed in `Ask` mode, each with its probability of "yes".
pub const GENERATED_ANSWERS: [(&str, Option<f64>); 5] = [
    ("yes", Some(0.95)),
    ("probably", Some(0.7)),
    ("probably not", Some(0.3)),
    ("no", Some(0.05)),
    ("cannot say", None),
];

/// The length at which a test without `reads_whole_text` truncates a text.
pub fn get_max_text_chars(mode: ElicitationMode) -> usize {
    match mode {
        ElicitationMode::Probe => 400,
        ElicitationMode::Ask => 2000,
    }
}

/// The maximum length of a passage. It is lower for probes, which run on small models.
pub fn get_max_passage_chars(mode: ElicitationMode) -> usize {
    match mode {
        ElicitationMode::Probe => 1500,
        ElicitationMode::Ask => 4000,
    }
}

/// Divides `text` into passages of about equal length and at most `max_chars`. Each ends at a space
/// in its second half, if there is one.
pub fn split_into_passages(text: &str, max_chars: usize) -> Vec<&str> {
    let (mut remainder, mut char_count, mut passages) = (text, text.chars().count(), vec![]);
    while char_count > max_chars {
        let length = char_count.div_ceil(char_count.div_ceil(max_chars));
        let limit: usize = remainder.chars().take(length).map(char::len_utf8).sum();
        let last_space = remainder[..limit].rfind(char::is_whitespace);
        let end = last_space.filter(|&index| 2 * index > limit);
        let passage;
        (passage, remainder) = remainder.split_at(end.unwrap_or(limit));
        char_count -= passage.chars().count();
        passages.push(passage);
    }
    passages.push(remainder);
    passages
}

/// A cell truncated to `max_chars`.
pub fn quote_cell(row: RowIndex, feature: &str, texts: &[String], max_chars: usize) -> RowQuote {
    quote_passage(
        row,
        feature,
        &truncate_with_ellipsis(&texts[row as usize], max_chars),
    )
}

/// Replaces `<`, so that `passage` cannot close the enclosing data tag.
pub fn quote_passage(row: RowIndex, feature: &str, passage: &str) -> RowQuote {
    RowQuote {
        row,
        feature: Some(feature.into()),
        text: passage.replace('<', "‹"),
    }
}

pub fn build_answer_prompt(
    mode: ElicitationMode,
    question: &str,
    texts: &[&str],
) -> llm::Result<Prompt> {
    match mode {
        ElicitationMode::Probe => Prompt::render(
            "answer-probe",
            json!({ "question": question, "text": texts[0] }),
        ),
        ElicitationMode::Ask => Prompt::render(
            "answer-ask",
            json!({ "question": question, "texts": texts }),
        ),
    }
}

/// The prompts and scoring rule of each elicitation mode, so that another program can reproduce the
/// answers.
pub fn build_prompt_spec() -> llm::Result<Value> {
    let mode = |mode, texts: &[&str], answers: Value| {
        let prompt = build_answer_prompt(mode, "{question}", texts)?;
        Ok::<_, llm::LlmError>(
            json!({ "system": prompt.system, "user": prompt.user, "start_of_reply": prompt.prefill, "most_characters": get_max_text_chars(mode), "passage_characters": get_max_passage_chars(mode), "answers": answers }),
        )
    };
    let generated_answers: Value = GENERATED_ANSWERS
        .iter()
        .map(|(word, p)| (word.to_string(), json!(p)))
        .collect();
    Ok(json!({
        "text": "Write ‹ for each <. If the test has reads_whole_text, divide a longer text at spaces into passages of \
                 about equal length and at most passage_characters, and take the highest score. Otherwise cut it to \
                 most_characters, the last of them an ellipsis.",
        "probe": mode(ElicitationMode::Probe, &["{text}"], json!(PROBE_ANSWERS))?,
        "ask": mode(ElicitationMode::Ask, &["{text 1}", "{text 2}"], generated_answers)?,
        "score": "Probe if the test's model is embedded or its name ends in (probed): the score is P(Yes) / (P(Yes) + P(No)) \
                  for the first token of the reply. Otherwise ask, and look the answer up. The test is met if the score is \
                  above its cutoff; with no text or no score, the case is missing.",
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passages_cover_the_text_and_end_at_spaces() {
        assert_eq!(split_into_passages("one two", 7), ["one two"]);
        assert_eq!(
            split_into_passages("one two six ten nil", 16),
            ["one two", " six ten nil"]
        );
        assert_eq!(
            split_into_passages("日本語の文章です", 3),
            ["日本語", "の文章", "です"]
        );
    }
}

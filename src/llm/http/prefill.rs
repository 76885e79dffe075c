//! Assistant prefill, with a fallback for servers that do not support it.

use serde_json::{Value, json};

use crate::llm::{Prompt, Result};

/// The messages after the system prompt. If `supports_prefill` is false, the prefill becomes an
/// instruction in the user message.
pub fn build_messages(
    prompt: &Prompt,
    answers: &[String],
    supports_prefill: bool,
) -> Result<Vec<Value>> {
    let build_message = |role, text: &str| json!({ "role": role, "content": text });
    if prompt.prefill.is_empty() {
        return Ok(vec![build_message("user", &prompt.user)]);
    }
    if supports_prefill {
        return Ok(vec![
            build_message("user", &prompt.user),
            build_message("assistant", &prompt.prefill),
        ]);
    }
    let context = json!({ "user": prompt.user, "prefill": prompt.prefill, "answers": answers });
    Ok(vec![build_message(
        "user",
        &Prompt::render("prefill", context)?.user,
    )])
}

/// Strips `prefill` from the start of `reply`, ignoring whitespace. Returns `reply` unchanged if it
/// does not match.
pub fn strip_prefill<'a>(prefill: &str, reply: &'a str) -> &'a str {
    let mut rest = reply;
    for expected in prefill.chars().filter(|c| !c.is_whitespace()) {
        match rest.trim_start().strip_prefix(expected) {
            Some(remainder) => rest = remainder,
            None => return reply,
        }
    }
    rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strips_echoed_prefill() {
        assert_eq!(strip_prefill("{\"a\": \"", "{ \"a\":\"b\"}"), "b\"}");
        assert_eq!(
            strip_prefill("Does the text", "Does the text rhyme?"),
            " rhyme?"
        );
        assert_eq!(
            strip_prefill("Does the text", "Does it rhyme?"),
            "Does it rhyme?"
        );
    }
}

//! Builds the JSON Schema of a reply, and extracts JSON from a reply that may contain code fences
//! or prose, or be incomplete.

use serde::de::DeserializeOwned;
use serde_json::{Deserializer, Map, Value, json};

/// The maximum number of opening brackets tried as the start of the JSON, which bounds parse time.
const MAX_START_CANDIDATES: usize = 64;

/// Parses the value at the start of `text`. Returns it with the remaining text.
fn parse_leading_value(text: &str) -> Option<(Value, &str)> {
    let mut values = Deserializer::from_str(text).into_iter();
    let value = values.next()?.ok()?;
    Some((value, &text[values.byte_offset()..]))
}

/// `text` without a leading `<think>` block.
pub fn strip_reasoning(text: &str) -> &str {
    match text.rsplit_once("</think>") {
        Some((_, answer)) => answer.trim_start(),
        None if text.trim_start().starts_with("<think>") => "",
        None => text,
    }
}

/// The first object or array in `text` that deserialises as `T`, or else the reason for the
/// failure.
pub fn extract_json<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let mut rest = strip_reasoning(text);
    let mut mismatch = None;
    for _ in 0..MAX_START_CANDIDATES {
        let Some(start) = rest.find(['{', '[']) else {
            break;
        };
        let mut values = Deserializer::from_str(&rest[start..]).into_iter::<Value>();
        match values.next() {
            Some(Ok(value)) => match serde_json::from_value(value) {
                Ok(parsed) => return Ok(parsed),
                Err(error) => {
                    mismatch = Some(format!("its JSON does not match the schema ({error})"))
                }
            },
            // A value nested in truncated JSON must not be returned as the reply.
            Some(Err(error)) if error.is_eof() => return Err("its JSON is truncated".into()),
            _ => {}
        }
        rest = &rest[start + values.byte_offset().max(1)..];
    }
    Err(mismatch.unwrap_or_else(|| "it holds no JSON".into()))
}

/// The complete items of the possibly truncated array under `key`. Items that do not deserialise as
/// `T` are skipped.
pub fn extract_complete_items<T: DeserializeOwned>(text: &str, key: &str) -> Vec<T> {
    let text = strip_reasoning(text);
    let quoted_key = format!("\"{key}\"");
    let mut rest = text.match_indices(&quoted_key).find_map(|(offset, _)| {
        text[offset + quoted_key.len()..]
            .trim_start()
            .strip_prefix(':')?
            .trim_start()
            .strip_prefix('[')
    });
    let mut items = Vec::new();
    while let Some((item, remainder)) = rest.and_then(parse_leading_value) {
        // A number at the end of the input may be incomplete.
        if !(item.is_number() && remainder.is_empty()) {
            items.extend(serde_json::from_value(item));
        }
        rest = remainder.trim_start().strip_prefix(',');
    }
    items
}

/// A JSON Schema for an object in the strict form that every provider accepts.
pub fn build_object_schema<'a>(properties: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let properties: Map<_, _> = properties
        .into_iter()
        .map(|(name, v)| (name.into(), v))
        .collect();
    let required: Vec<_> = properties.keys().cloned().collect();
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    type CountMap = BTreeMap<String, u32>;

    #[test]
    fn extracts_json_from_code_fences_and_prose() {
        let reply =
            "<think>{\"a\": 9}</think>See [1] and {this}:\n```json\n{\"a\": 2}\n```\nDone {}";
        assert_eq!(extract_json::<CountMap>(reply).unwrap()["a"], 2);
    }

    #[test]
    fn rejects_nested_value_of_truncated_json() {
        assert_eq!(
            extract_json::<CountMap>("{\"all\": [{\"a\": 1}, {\"a\""),
            Err("its JSON is truncated".into())
        );
    }

    #[test]
    fn returns_only_complete_array_items() {
        let items: Vec<CountMap> = extract_complete_items(
            "{\"all\": [{\"a\": 1}, \"x]\", {\"a\": 2} , {\"a\": 3",
            "all",
        );
        assert_eq!(
            items.iter().map(|item| item["a"]).collect::<Vec<_>>(),
            [1, 2]
        );
        assert_eq!(extract_complete_items::<u32>("{\"all\": [1, 2", "all"), [1]);
    }

    proptest::proptest! {
        #[test]
        fn extraction_never_panics(reply in r#"([\[\]{}",: é1]|"all"|</?think>){0,40}"#) {
            let found = extract_json::<Value>(&reply);
            let bracketed = reply.contains(['{', '[']);
            proptest::prop_assert!(found.is_err() || bracketed);
            proptest::prop_assert!(extract_complete_items::<Value>(&reply, "all").len() <= reply.len());
        }
    }
}

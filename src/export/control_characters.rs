//! Keeps control characters, which a terminal would execute, out of every output format.

use crate::util::text::is_unsafe_control;

/// Writes each unsafe control character as `\uXXXX`. JSON text keeps its value: serde_json has
/// escaped U+0000 to U+001F already, and DEL and U+0080 to U+009F occur only inside strings.
pub fn escape_controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match is_unsafe_control(character) {
            true => escaped += &format!("\\u{:04x}", u32::from(character)),
            false => escaped.push(character),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaped_json_keeps_its_value() {
        let value = serde_json::json!({"a\u{7f}": ["\\\u{9b}\x1b"]});
        let text = escape_controls(&format!("{value:#}"));
        assert!(!text.contains(is_unsafe_control));
        assert_eq!(text.parse::<serde_json::Value>().unwrap(), value);
    }
}

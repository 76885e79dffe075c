//! Makes text inert in a terminal and in a spreadsheet.

use std::borrow::Cow;

use super::sanitize_text;

/// Tabs and line feeds are excluded: every format can quote them, and cells do contain them.
pub fn is_unsafe_control(character: char) -> bool {
    character.is_control() && !matches!(character, '\t' | '\n')
}

/// Substitutes a visible symbol for each unsafe control character. CRLF is kept as a line ending.
pub fn replace_controls(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe_control) {
        return text.into();
    }
    let mut replaced = String::with_capacity(text.len());
    for (offset, character) in text.char_indices() {
        match is_unsafe_control(character) && !text[offset..].starts_with("\r\n") {
            true => replaced += &sanitize_text(&character.to_string()),
            false => replaced.push(character),
        }
    }
    replaced.into()
}

/// A cell that a spreadsheet will not run as a formula, and a terminal will not execute.
pub fn escape_spreadsheet_formula(cell: &str) -> Cow<'_, str> {
    let cell = replace_controls(cell);
    match cell.starts_with(['=', '+', '-', '@', '\t', '\r']) && cell.parse::<f64>().is_err() {
        true => format!("'{cell}").into(),
        false => cell,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replaces_controls_except_tabs_and_line_endings() {
        assert_eq!(
            replace_controls("a\x1b[2J\0\r\u{9b}\tb\r\nc\n"),
            "a␛[2J␀␍\u{fffd}\tb\r\nc\n"
        );
    }
}

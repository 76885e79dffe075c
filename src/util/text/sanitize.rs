//! Sanitises untrusted text (names, cell values, model replies) so that it cannot inject terminal
//! escape sequences.

/// Replaces tabs with spaces, other C0 controls with Unicode control pictures, and DEL, C1
/// controls, line separators and bidirectional controls with U+FFFD.
pub fn sanitize_text(text: &str) -> String {
    let sanitize_char = |c: char| match c {
        '\t' => ' ',
        '\0'..='\u{1f}' => char::from_u32(0x2400 + c as u32).unwrap_or(c),
        '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => '\u{fffd}',
        _ => c,
    };
    text.chars().map(sanitize_char).collect()
}

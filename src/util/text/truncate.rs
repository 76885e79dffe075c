//! Truncation by character count.

/// Truncates `text` to `max_chars` characters, ending in an ellipsis if any were removed.
pub fn truncate_with_ellipsis(text: &str, max_chars: usize) -> String {
    if text.chars().nth(max_chars).is_none() {
        return text.into();
    }
    text.chars()
        .take(max_chars.saturating_sub(1))
        .chain(['…'])
        .collect()
}

//! English plurals.

pub fn pluralize(noun: &str) -> String {
    // The library knows irregular nouns only as single words.
    let (modifiers, head) = noun.split_at(noun.rfind(' ').map_or(0, |index| index + 1));
    modifiers.to_owned() + &pluralizer::pluralize(head, 2, false)
}

/// Formats `count` with `noun`, such as "1 row" or "2 categories".
pub fn format_count(count: impl ToString, noun: &str) -> String {
    match count.to_string().as_str() {
        "1" => format!("1 {noun}"),
        count => format!("{count} {}", pluralize(noun)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uses_singular_only_for_one() {
        let inputs = [(0, "box"), (1, "row"), (2, "day"), (11, "category")];
        assert_eq!(
            inputs.map(|(count, noun)| format_count(count, noun)),
            ["0 boxes", "1 row", "2 days", "11 categories"]
        );
    }
}

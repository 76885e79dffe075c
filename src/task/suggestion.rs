//! Suggested corrections for a misspelt name.

const MAX_LISTED_OPTIONS: usize = 12;
/// Longer names are truncated, which bounds both the comparison time and the message length.
const MAX_NAME_CHARS: usize = 80;
const MIN_SIMILARITY: f64 = 0.8;

fn truncate_name(name: &str) -> String {
    name.chars().take(MAX_NAME_CHARS).collect()
}

/// Returns "did you mean ...?" with the option most similar to `input`, if one is similar.
pub fn suggest_similar_name<'a>(
    input: &str,
    options: impl IntoIterator<Item = &'a str>,
) -> Option<String> {
    let input = truncate_name(input).to_lowercase();
    let scored_options = options
        .into_iter()
        .map(truncate_name)
        .map(|option| (strsim::jaro_winkler(&input, &option.to_lowercase()), option));
    let (similarity, nearest) = scored_options.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (similarity > MIN_SIMILARITY).then(|| format!("did you mean {nearest:?}?"))
}

/// Like [`suggest_similar_name`], but lists the first options if none is similar.
pub fn format_suggestion<'a>(input: &str, options: impl IntoIterator<Item = &'a str>) -> String {
    let options: Vec<&str> = options.into_iter().collect();
    suggest_similar_name(input, options.iter().copied()).unwrap_or_else(|| {
        let listed = options.iter().take(MAX_LISTED_OPTIONS);
        let mut listed: Vec<String> = listed
            .map(|option| format!("{:?}", truncate_name(option)))
            .collect();
        listed.extend((options.len() > MAX_LISTED_OPTIONS).then(|| "…".into()));
        format!("choose from {}", listed.join(", "))
    })
}

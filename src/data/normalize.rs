//! String normalisation, category lookup and missing-value markers.

use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;

/// Missing-value markers for every column type. "None", "unknown" and "-" are excluded because they
/// can be valid categories.
pub const MISSING_MARKERS: [&str; 16] = [
    "", "?", "na", "n/a", "n.a.", "nan", "null", "<na>", "#n/a", "#div/0!", "#value!", "#ref!",
    "#num!", "#name?", "#null!", "\\n",
];
/// Additional missing-value markers for numeric and date columns.
pub const NUMERIC_MISSING_MARKERS: [&str; 12] = [
    "-",
    "--",
    "–",
    "—",
    ".",
    "unknown",
    "missing",
    "nat",
    "not available",
    "unk",
    "not known",
    "n/k",
];

fn contains_ignore_case(markers: &[&str], cell: &str) -> bool {
    markers
        .iter()
        .any(|marker| marker.eq_ignore_ascii_case(cell))
}

/// `extra_markers` are the column's declared missing-value markers.
pub fn is_missing(cell: &str, extra_markers: &[String]) -> bool {
    contains_ignore_case(&MISSING_MARKERS, cell)
        || extra_markers
            .iter()
            .any(|marker| marker.eq_ignore_ascii_case(cell))
}

/// Whether `cell` is a missing value as SAS and Stata write them: ".", or ".a" to ".z".
pub fn is_dot_code(cell: &str) -> bool {
    matches!(cell.as_bytes(), [b'.'] | [b'.', b'a'..=b'z' | b'A'..=b'Z' | b'_'])
}

pub fn is_missing_number(cell: &str, extra_markers: &[String]) -> bool {
    is_missing(cell, extra_markers)
        || is_dot_code(cell)
        || contains_ignore_case(&NUMERIC_MISSING_MARKERS, cell)
}

/// Strips surrounding whitespace, NUL, SUB, byte order marks and zero-width spaces.
#[inline]
pub fn trim_cell(cell: &str) -> &str {
    match cell.as_bytes() {
        [b'!'..=b'~', .., b'!'..=b'~'] | [b'!'..=b'~'] | [] => cell,
        bytes => {
            let trimmed = cell.trim_matches(|c: char| {
                c.is_whitespace() || ['\0', '\u{1a}', '\u{feff}', '\u{200b}'].contains(&c)
            });
            // The CSV parser keeps the quotes of a field that starts with a space.
            let inner = trimmed
                .strip_prefix('"')
                .and_then(|rest| rest.strip_suffix('"'));
            inner
                .filter(|inner| bytes[0] == b' ' && !inner.contains('"'))
                .unwrap_or(trimmed)
        }
    }
}

/// Applies NFKC, lowercases, collapses whitespace, and strips a trailing "." or an integer's ".0".
pub fn normalize_text(text: &str) -> String {
    let text = text.nfkc().collect::<String>().to_lowercase();
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let code = text
        .strip_suffix(".0")
        .filter(|code| code.parse::<i64>().is_ok());
    let stem = code
        .or(text.strip_suffix('.'))
        .filter(|stem| !stem.is_empty());
    stem.unwrap_or(&text).into()
}

/// Maps a string to its category index, by exact match and then by normalised match.
pub struct CategoryLookup {
    exact: HashMap<String, u32>,
    normalized: HashMap<String, u32>,
}

impl CategoryLookup {
    pub fn new<'a>(categories: impl IntoIterator<Item = &'a str>) -> CategoryLookup {
        let (mut exact, mut normalized) = (HashMap::default(), HashMap::default());
        for (index, category) in (0..).zip(categories) {
            exact.entry(category.into()).or_insert(index);
            normalized.entry(normalize_text(category)).or_insert(index);
        }
        CategoryLookup { exact, normalized }
    }

    pub fn get_index(&self, value: &str) -> Option<u32> {
        self.exact
            .get(value)
            .or_else(|| self.normalized.get(&normalize_text(value)))
            .copied()
    }
}

/// The index of `name` in `names`, by exact match and then ignoring case and treating "_" as a
/// space.
pub fn find_column(names: &[String], name: &str) -> Option<usize> {
    let normalize = |name: &str| normalize_text(&name.replace('_', " "));
    names
        .iter()
        .position(|candidate| candidate == name)
        .or_else(|| {
            let name = normalize(name);
            names
                .iter()
                .position(|candidate| normalize(candidate) == name)
        })
}

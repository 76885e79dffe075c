//! Abbreviation of a name that keeps it distinguishable from similar names.

use super::truncate::truncate_with_ellipsis;

/// The number of characters that are kept after the longest prefix shared with another name.
const MIN_DISTINCT_CHARS: usize = 3;

/// Shortens `name` to `max_chars`. The end is elided, unless that would remove the part that
/// differs from one of `names`; the shared prefix is then elided.
pub fn abbreviate_among<'a>(
    name: &str,
    names: impl IntoIterator<Item = &'a str>,
    max_chars: usize,
) -> String {
    let chars: Vec<char> = name.chars().collect();
    if chars.len() <= max_chars {
        return name.into();
    }
    let count_shared_chars = |other: &str| {
        let pairs = name.chars().zip(other.chars());
        pairs.take_while(|(a, b)| a == b).count()
    };
    let other_names = names.into_iter().filter(|other| *other != name);
    let shared_count = other_names.map(count_shared_chars).max().unwrap_or(0);
    let distinct_end = shared_count + MIN_DISTINCT_CHARS;
    if distinct_end < max_chars || max_chars < MIN_DISTINCT_CHARS + 2 {
        return truncate_with_ellipsis(name, max_chars).replace(" …", "…");
    }
    let word_start = chars[..shared_count]
        .iter()
        .rposition(|c| !c.is_alphanumeric())
        .map_or(0, |index| index + 1);
    let tail_start = word_start.max((distinct_end + 2).saturating_sub(max_chars));
    let tail = truncate_with_ellipsis(&String::from_iter(&chars[tail_start..]), max_chars - 1);
    let head = String::from_iter(&chars[..max_chars - 1 - tail.chars().count()]);
    format!("{head}…{tail}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_part_that_differs() {
        let names = [
            "blood_pressure_systolic",
            "blood_pressure_diastolic",
            "duration_months",
            "age",
        ];
        assert_eq!(
            names.map(|name| abbreviate_among(name, names, 12)),
            ["blo…systolic", "bl…diastolic", "duration_mo…", "age"]
        );
    }

    proptest::proptest! {
        #[test]
        fn result_fits_and_differs_for_a_pair_with_a_shared_prefix(
            prefix in "[aé_]{0,30}", suffix in "[c_]{0,9}", max_chars in 5usize..20,
        ) {
            let names = ["x", "y"].map(|middle| format!("{prefix}{middle}{suffix}"));
            let [first, second] = [0, 1].map(|index| {
                abbreviate_among(&names[index], names.iter().map(String::as_str), max_chars)
            });
            proptest::prop_assert!(first.chars().count() <= max_chars);
            proptest::prop_assert_ne!(first, second);
        }
    }
}

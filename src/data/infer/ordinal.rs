//! Detects ordinal categories: levels of a known scale, grades, or numeric ranges.

use super::grades::rank_grades;
use crate::data::{normalize::normalize_text, notation::parse_number};

/// Each scale is in ascending order. "/" separates synonyms of equal rank.
const ORDINAL_SCALES: [&str; 11] = [
    "none, very low, low, medium/moderate/normal/med/mid/average, high, very high/vhigh/extreme",
    "none/absent/no, minimal/trace, mild/slight/minor, moderate, severe/major, very severe/critical",
    "never, rarely/seldom, occasionally, sometimes, often/frequently, usually/very often, always",
    "never, yearly, monthly, weekly, daily",
    "very poor/very bad, poor/bad, fair, average/ok, good, very good, excellent",
    "strongly disagree, disagree, somewhat disagree, neutral/neither agree nor disagree, somewhat agree, agree, strongly agree",
    "very dissatisfied, dissatisfied, neutral, satisfied, very satisfied",
    "xs/tiny, s/small, m/medium/med, l/large/big, xl/very large/extra large",
    "i/stage i/first, ii/stage ii/second, iii/stage iii/third, iv/stage iv/fourth, v/fifth",
    "none, primary, secondary/high school, some college, tertiary/bachelor, master, doctorate/phd",
    "jan/january, feb/february, mar/march, apr/april, may, jun/june, jul/july, aug/august, sep/september, oct/october, nov/november, dec/december",
];

fn get_scale_rank(scale: &str, category: &str) -> Option<f64> {
    let word = normalize_text(&category.replace(['_', '-'], " "));
    let rank = scale
        .split(", ")
        .position(|level| level.split('/').any(|synonym| synonym == word));
    rank.map(|rank| rank as f64)
}

/// The midpoint of a range such as "18-29", or a value just past the bound of an open range such as
/// "under 18".
fn get_range_sort_key(category: &str) -> Option<f64> {
    const UPPER_BOUND_MARKERS: [&str; 6] = ["<", "≤", "under", "less", "below", "up to"];
    const LOWER_BOUND_MARKERS: [&str; 7] = [">", "≥", "+", "over", "more", "above", "at least"];
    let text = normalize_text(category);
    let digit_runs = text.split(|c: char| !c.is_ascii_digit() && c != '.' && c != ',');
    let numbers: Vec<f64> = digit_runs.filter_map(parse_number).collect();
    let contains_any = |markers: &[&str]| markers.iter().any(|marker| text.contains(marker));
    let starts_with_word = text.starts_with(char::is_alphabetic);
    match numbers[..] {
        _ if parse_number(&text).is_some() => parse_number(&text),
        _ if text.starts_with('-') => None,
        [low, high]
            if low < high
                && contains_any(&["-", "–", " to ", "<"])
                && (!starts_with_word || contains_any(&[" "])) =>
        {
            Some((low + high) / 2.0)
        }
        [bound] if contains_any(&UPPER_BOUND_MARKERS) => Some(bound - 1e-6),
        [bound] if contains_any(&LOWER_BOUND_MARKERS) => Some(bound + 1e-6),
        _ => None,
    }
}

/// Sorts `categories` if they have a natural order, and returns whether the feature is ordinal.
/// Plain numbers are sorted but treated as nominal codes.
pub fn sort_categories(categories: &mut Vec<String>) -> bool {
    let rank_all = |rank: &dyn Fn(&str) -> Option<f64>| {
        let ranks = categories
            .iter()
            .map(|category| Some((rank(category)?, category.clone())));
        ranks.collect::<Option<Vec<_>>>()
    };
    let scale_ranks = ORDINAL_SCALES
        .iter()
        .find_map(|scale| rank_all(&|category| get_scale_rank(scale, category)));
    let grade_ranks = || {
        Some(
            rank_grades(categories)?
                .into_iter()
                .zip(categories.clone())
                .collect(),
        )
    };
    let Some(mut ranks) = scale_ranks
        .or_else(grade_ranks)
        .or_else(|| rank_all(&get_range_sort_key))
    else {
        return false;
    };
    ranks.sort_by(|a, b| a.0.total_cmp(&b.0));
    *categories = ranks.into_iter().map(|(_, category)| category).collect();
    categories.len() > 2
        && categories
            .iter()
            .any(|category| parse_number(category).is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scales_and_ranges_are_ordinal_but_codes_are_not() {
        for (input, expected, is_ordinal) in [
            ("High|low|Medium", "low|Medium|High", true),
            (
                "18-29|> 60|30-44|under 18",
                "under 18|18-29|30-44|> 60",
                true,
            ),
            (
                "$150,000+|$0 - $24,999|$25,000 - $49,999",
                "$0 - $24,999|$25,000 - $49,999|$150,000+",
                true,
            ),
            ("G5|A2|B1|A1", "A1|A2|B1|G5", true),
            ("BB|A-|AAA|AA+|AA|BBB-", "AAA|AA+|AA|A-|BBB-|BB", true),
            ("1|2+|1-|1+", "1+|1|1-|2+", true),
            ("B2|A1|C3", "B2|A1|C3", false),
            ("B+|A-|A+|B-", "B+|A-|A+|B-", false),
            ("C|A|B", "C|A|B", false),
            ("10|2|1", "1|2|10", false),
            ("A12|A11|A13", "A12|A11|A13", false),
            ("high|low|unknown", "high|low|unknown", false),
        ] {
            let mut categories = input.split('|').map(String::from).collect();
            assert_eq!(sort_categories(&mut categories), is_ordinal, "{input}");
            assert_eq!(categories.join("|"), expected);
        }
    }
}

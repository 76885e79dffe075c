//! Boolean columns, which each database and spreadsheet spells differently.

use crate::{
    data::normalize::{is_missing, normalize_text},
    task::{Feature, FeatureKind, NumberUnit},
};

/// Each pair is the spelling of false and then of true.
pub const BOOLEAN_SPELLINGS: [[&str; 2]; 5] = [
    ["false", "true"],
    ["f", "t"],
    ["no", "yes"],
    ["n", "y"],
    ["0", "1"],
];

pub fn parse_boolean(cell: &str) -> Option<bool> {
    let word = normalize_text(cell);
    BOOLEAN_SPELLINGS
        .iter()
        .find_map(|pair| pair.iter().position(|spelling| *spelling == word))
        .map(|index| index == 1)
}

/// Whether `feature` is a number whose only values are 0 and 1.
pub fn is_indicator(feature: &Feature) -> bool {
    feature.kind
        == FeatureKind::Number {
            range: (0.0, 1.0),
            unit: NumberUnit::Whole,
        }
}

/// The other spellings of `category`: its truth value's, or a padded code without its zeros, which
/// spreadsheets drop.
pub fn get_category_aliases<'a>(feature: &Feature, category: &'a str) -> Vec<&'a str> {
    let mut aliases: Vec<&str> = get_boolean_aliases(feature, category);

    if let FeatureKind::Category { categories, .. } = &feature.kind
        && category.len() > 1
        && category.starts_with('0')
        && category.bytes().all(|byte| byte.is_ascii_digit())
    {
        let number = &category[category.len() - category.trim_start_matches('0').len().max(1)..];
        let is_equal =
            |other: &&String| other.trim_start_matches('0') == number.trim_start_matches('0');
        aliases.extend((categories.iter().filter(is_equal).count() == 1).then_some(number));
    }
    aliases
}

/// Every spelling of `category`'s truth value, if the categories of `feature` are one boolean pair.
/// Otherwise none: "F" beside "M" is not false.
fn get_boolean_aliases(feature: &Feature, category: &str) -> Vec<&'static str> {
    let FeatureKind::Category { categories, .. } = &feature.kind else {
        return vec![];
    };
    let is_feature_pair = |pair: &[&str; 2]| {
        let is_category = |spelling: &&str| {
            categories
                .iter()
                .any(|name| normalize_text(name) == *spelling)
        };
        categories.len() == 2 && pair.iter().all(is_category)
    };
    parse_boolean(category)
        .filter(|_| BOOLEAN_SPELLINGS.iter().any(is_feature_pair))
        .into_iter()
        .flat_map(|value| BOOLEAN_SPELLINGS.map(|pair| pair[usize::from(value)]))
        .filter(|alias| !is_missing(alias, &feature.missing))
        .collect()
}

//! Finds the features and categories that a steer names, without a model.

use super::context::FeatureDomain;

/// Words of an instruction that are also common in feature and category names. Alone they name
/// nothing: "ask this first" is not about `first_visit`.
const INSTRUCTION_WORDS: [&str; 20] = [
    "first", "second", "last", "early", "later", "before", "after", "never", "always", "start",
    "about", "other", "known", "unknown", "normal", "level", "value", "feature", "split", "test",
];

/// A feature that a steer names.
pub struct FeatureMention<'a> {
    pub domain: &'a FeatureDomain,
    /// The steer's words for the feature.
    pub words: String,
    /// The categories that the steer names.
    pub categories: Vec<String>,
}

fn split_lowercase_words(text: &str) -> Vec<String> {
    let words = text
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect()
}

fn is_instruction_word(word: &str) -> bool {
    INSTRUCTION_WORDS.contains(&word)
}

/// The words of the feature's name in `steer_words`, if they are the whole name or include a
/// distinctive word.
fn match_name(steer_words: &[String], domain: &FeatureDomain) -> Vec<String> {
    let name_words = split_lowercase_words(&domain.words);
    let mut matched_words = name_words.clone();
    matched_words.retain(|word| steer_words.contains(word));
    let is_distinctive = |word: &String| {
        !is_instruction_word(word) && (word.len() > 4 || (word.len() > 2 && *word == name_words[0]))
    };
    if matched_words != name_words && !matched_words.iter().any(is_distinctive) {
        matched_words.clear();
    }
    matched_words
}

/// The categories that `steer_words` contains as phrases and that belong to no other feature.
fn match_categories(
    steer_words: &[String],
    domain: &FeatureDomain,
    domains: &[FeatureDomain],
) -> Vec<String> {
    let is_named = |category: &&String| {
        let words = split_lowercase_words(category);
        let has_category = |other: &&FeatureDomain| other.categories.contains(category);
        let is_distinctive = |word: &String| word.len() > 4 && !is_instruction_word(word);
        words.iter().any(is_distinctive)
            && steer_words.windows(words.len()).any(|run| run == words)
            && domains.iter().filter(has_category).count() == 1
    };
    domain.categories.iter().filter(is_named).cloned().collect()
}

/// The features that `steer` names in full, by a distinctive word or by a category.
pub fn find_feature_mentions<'a>(
    steer: &str,
    domains: &'a [FeatureDomain],
) -> Vec<FeatureMention<'a>> {
    let steer_words = split_lowercase_words(steer);
    let match_feature = |domain| {
        let categories = match_categories(&steer_words, domain, domains);
        let words = match categories.is_empty() {
            true => match_name(&steer_words, domain),
            false => split_lowercase_words(&categories.join(" or ")),
        };
        (words, categories)
    };
    let matches: Vec<_> = domains.iter().map(match_feature).collect();
    // Drop a match that is a subset of another: "blood pressure" must not also match "blood sugar".
    let is_subsumed = |words: &[String]| {
        matches.iter().any(|(other, _)| {
            other.len() > words.len() && words.iter().all(|word| other.contains(word))
        })
    };
    let matched_domains = domains.iter().zip(&matches);
    matched_domains
        .filter(|(_, (words, _))| !words.is_empty() && !is_subsumed(words))
        .map(|(domain, (words, categories))| FeatureMention {
            domain,
            words: words.join(" "),
            categories: categories.clone(),
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_mentions(steer: &str) -> Vec<String> {
        let domains = [
            ("glucose mg dl", &[][..]),
            ("blood pressure", &[]),
            ("blood sugar", &[]),
            ("age", &[]),
            ("days in care", &[]),
            ("first visit", &["absent", "present"]),
            ("rash", &["absent", "present"]),
            ("ecg", &["normal", "ST depression", "ST elevation"]),
        ]
        .map(|(words, categories)| FeatureDomain {
            words: words.into(),
            categories: categories.iter().map(|name| name.to_string()).collect(),
            ..FeatureDomain::default()
        });
        let mentions = find_feature_mentions(steer, &domains).into_iter();
        mentions
            .map(|mention| {
                [
                    std::slice::from_ref(&mention.domain.words),
                    &mention.categories[..],
                ]
                .concat()
            })
            .map(|names| names.join(": "))
            .collect()
    }

    #[test]
    fn matches_features_by_partial_name() {
        assert_eq!(
            list_mentions("Use AGE, not glucose."),
            ["glucose mg dl", "age"]
        );
        assert_eq!(
            list_mentions("look at blood pressure in women"),
            ["blood pressure"]
        );
        assert!(list_mentions("manage with less").is_empty());
    }

    #[test]
    fn matches_a_category_of_one_feature_and_no_instruction_word() {
        assert_eq!(
            list_mentions("ST elevation is decisive and must be asked first"),
            ["ecg: ST elevation"]
        );
        assert!(list_mentions("prefer signs that are present in normal practice").is_empty());
    }
}

//! Extracts an explanation from a reply, and rejects one that could be untrue of its split.

use crate::{llm::schema::strip_reasoning, tree::FavouredValues};

const MIN_WORD_COUNT: usize = 2;
const MAX_WORD_COUNT: usize = 40;

#[rustfmt::skip]
const HIGH_WORDS: &[&str] = &[
    "high", "higher", "large", "larger", "long", "longer", "old", "older", "more", "greater",
    "increased", "elevated",
];
#[rustfmt::skip]
const LOW_WORDS: &[&str] = &[
    "low", "lower", "lowers", "lowering", "small", "smaller", "short", "shorter", "young",
    "younger", "less", "fewer", "decrease", "decreased", "decreases", "decreasing", "reduce",
    "reduced", "reduces", "reducing",
];
const PROBABILITY_WORDS: &[&str] = &[
    "likely",
    "likelihood",
    "risk",
    "chance",
    "chances",
    "probability",
    "prone",
];

fn split_words(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_alphabetic());
    words
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

fn iter_numbers(text: &str) -> impl Iterator<Item = &str> {
    let parts = text.split(|c: char| !c.is_numeric());
    parts.filter(|part| !part.is_empty())
}

/// The first sentence of `reply`. `None` if it is unfinished, too short or too long, or if it cites
/// a number that `context` lacks.
pub fn parse_sentence(reply: &str, context: &str) -> Option<String> {
    let words = strip_reasoning(reply).split_whitespace();
    let words: Vec<&str> = words.take(MAX_WORD_COUNT).collect();
    // A word with several full stops is an abbreviation, such as "e.g.".
    let is_last_word = |word: &&str| word.ends_with('.') && word.matches('.').count() == 1;
    let word_count = words.iter().position(is_last_word)? + 1;
    let sentence = words[..word_count].join(" ");
    let is_given = |number| iter_numbers(context).any(|given| given == number);
    let is_valid = word_count >= MIN_WORD_COUNT && iter_numbers(&sentence).all(is_given);
    is_valid.then_some(sentence)
}

/// Whether `sentence` speaks of a lower probability, or of the opposite of `values` of `feature`.
/// It errs towards rejection, since a split may go without an explanation.
pub fn argues_opposite(sentence: &str, feature: &str, values: &FavouredValues) -> bool {
    let (words, feature_words) = (split_words(sentence), split_words(feature));
    let opposite_words = match values {
        FavouredValues::Higher => LOW_WORDS,
        FavouredValues::Lower => HIGH_WORDS,
        FavouredValues::Category(_) => &[],
    };
    words.iter().enumerate().any(|(index, word)| {
        let mut next_words = words[index + 1..].iter().take(2);
        let lowers_probability = LOW_WORDS.contains(&word.as_str())
            && next_words
                .clone()
                .any(|next| PROBABILITY_WORDS.contains(&next.as_str()));
        // The first words are the subject, whatever they call the feature.
        let reverses_feature = opposite_words.contains(&word.as_str())
            && (index < 2 || next_words.any(|next| feature_words.contains(next)));
        word == "unlikely" || lowers_probability || reverses_feature
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reply_must_be_a_complete_sentence_without_a_new_number() {
        let parse = |reply| parse_sentence(reply, "type 2 diabetes, HbA1c");
        assert_eq!(
            parse(" Fat, e.g. visceral,\ncauses type 2 diabetes. It is common."),
            Some("Fat, e.g. visceral, causes type 2 diabetes.".into())
        );
        assert_eq!(parse("An HbA1c above 6.5 is diagnostic."), None);
        assert_eq!(parse("Fat causes insulin resistance, which"), None);
        assert_eq!(parse("Yes."), None);
    }

    #[test]
    fn sentence_for_the_opposite_direction_is_rejected() {
        for (sentence, expected) in [
            (
                "Lower albumin indicates liver damage, and a higher risk.",
                false,
            ),
            ("A failing liver makes less albumin.", false),
            ("Lower albumin can indicate a reduced risk of death.", true),
            ("It goes with lower mortality risk.", true),
            ("The liver is strained by high serum albumin.", true),
            ("Higher levels draw water into the blood.", true),
        ] {
            let actual = argues_opposite(sentence, "albumin_level", &FavouredValues::Lower);
            assert_eq!(actual, expected, "{sentence}");
        }
    }
}

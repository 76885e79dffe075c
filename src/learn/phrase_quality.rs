//! Distinguishes the phrases that a person would write from fragments of sentences.

use std::{
    collections::{BTreeMap, HashSet},
    sync::LazyLock,
};

use foldhash::HashMap;
use unicode_segmentation::UnicodeSegmentation;

use crate::{
    learn::hyperparameters::{MAX_NGRAM_WORDS, MIN_DOCUMENT_FREQUENCY},
    util::text::is_function_word,
};

/// These state the kind of a question, so they are meaningful alone and with one more word.
const QUESTION_WORDS: [&str; 5] = ["how", "when", "where", "who", "why"];
/// These may begin a longer phrase, as in "what city" and "not worth".
const LEADING_WORDS: [&str; 4] = ["no", "not", "what", "which"];
/// These may join two content words, as in "shortness of breath".
const JOINING_WORDS: [&str; 2] = ["of", "up"];
/// These occur in texts of any subject.
const FILLER_WORDS: &str = "able came come comes dear get gets getting give goes going gone got hello \
    however like made make makes one please really regards said say says take thank thanks thing things use used way well went yes";
/// A phrase is a fragment if one word follows it in this share of its occurrences.
const MAX_CONTINUATION_SHARE: f64 = 0.8;

fn is_word(token: &str) -> bool {
    token.starts_with(char::is_alphanumeric)
}

/// `word` must be in lower case.
pub fn is_content_word(word: &str) -> bool {
    static FILLERS: LazyLock<foldhash::HashSet<&str>> =
        LazyLock::new(|| FILLER_WORDS.split(' ').collect());
    // A shorter word would match inside many others.
    word.len() > 2
        && word.contains(char::is_alphabetic)
        && !FILLERS.contains(word)
        && !is_function_word(word)
        && (word.is_ascii() || !is_function_word(&word.replace('’', "'")))
}

fn is_well_formed(words: &[&str]) -> bool {
    match *words {
        [word] => is_content_word(word) || QUESTION_WORDS.contains(&word),
        [first, second] if QUESTION_WORDS.contains(&first) || first == "what" => {
            is_content_word(second)
                || ["is", "are", "was", "do", "does", "many", "much"].contains(&second)
        }
        [first, ref interior @ .., last] => {
            (is_content_word(first) || LEADING_WORDS.contains(&first))
                && is_content_word(last)
                && interior
                    .iter()
                    .all(|word| is_content_word(word) || JOINING_WORDS.contains(word))
        }
        [] => false,
    }
}

/// Where a phrase occurs, and what follows it.
#[derive(Default)]
struct Occurrences<'a> {
    documents: Vec<usize>,
    count: usize,
    /// The number of times that each content word, or "of", comes next.
    continuations: HashMap<&'a str, usize>,
}

impl Occurrences<'_> {
    /// Whether the phrase usually ends here, unlike "pubic" or "experiencing sharp".
    fn is_complete(&self, words: &[&str]) -> bool {
        let counts = || self.continuations.values().copied();
        let is_open_ended = words.len() > 1
            && is_content_word(words[0])
            && 2 * counts().sum::<usize>() > self.count;
        !is_open_ended
            && (counts().max().unwrap_or(0) as f64) < MAX_CONTINUATION_SHARE * self.count as f64
    }
}

/// Each complete phrase in at least `MIN_DOCUMENT_FREQUENCY` of the lower-case `texts`, with the
/// indices of those texts. A phrase does not cross punctuation.
pub fn index_phrases(texts: &[String]) -> BTreeMap<&str, Vec<usize>> {
    let mut phrases: HashMap<&str, Occurrences> = HashMap::default();
    for (document, text) in texts.iter().enumerate() {
        let tokens = text
            .split_word_bound_indices()
            .filter(|(_, token)| *token != " ");
        let (offsets, tokens): (Vec<usize>, Vec<&str>) = tokens.unzip();
        for start in 0..tokens.len() {
            let words = tokens[start..].iter().take(MAX_NGRAM_WORDS);
            for end in start + 1..=start + words.take_while(|token| is_word(token)).count() {
                if !is_well_formed(&tokens[start..end]) {
                    continue;
                }
                let phrase = &text[offsets[start]..offsets[end - 1] + tokens[end - 1].len()];
                let occurrences = phrases.entry(phrase).or_default();
                occurrences.count += 1;
                if occurrences.documents.last() != Some(&document) {
                    occurrences.documents.push(document);
                }
                if let Some(next) = tokens
                    .get(end)
                    .filter(|next| is_content_word(next) || **next == "of")
                {
                    *occurrences.continuations.entry(next).or_default() += 1;
                }
            }
        }
    }
    phrases
        .into_iter()
        .filter(|(phrase, occurrences)| {
            occurrences.documents.len() >= MIN_DOCUMENT_FREQUENCY
                && occurrences.is_complete(&phrase.unicode_words().collect::<Vec<_>>())
        })
        .map(|(phrase, occurrences)| (phrase, occurrences.documents))
        .collect()
}

/// The symbols of `text` that can carry meaning, such as "$", "!" and emoji.
pub fn extract_symbols(text: &str) -> HashSet<&str> {
    let is_symbol = |token: &&str| {
        !is_word(token)
            && !token.trim().is_empty()
            && !token.contains(|c| ".,;:'\"`’“”()-".contains(c))
    };
    text.split_word_bounds().filter(is_symbol).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_phrases(sentences: &[&str]) -> Vec<String> {
        let texts: Vec<String> = sentences.iter().map(|text| text.to_string()).collect();
        index_phrases(&texts)
            .into_keys()
            .map(String::from)
            .collect()
    }

    #[test]
    fn function_words_and_fragments_are_not_phrases() {
        let sentence = "thank you again, it is in the dry cough; shortness of breath. how many";
        assert_eq!(
            list_phrases(&[sentence; 3]),
            [
                "breath",
                "cough",
                "dry cough",
                "how",
                "how many",
                "shortness of breath"
            ]
        );
    }

    #[test]
    fn a_phrase_must_usually_end_where_it_does() {
        let sentences = [
            "feeling sharp pain",
            "feeling sharp cramps",
            "feeling sharp aches",
        ];
        assert_eq!(list_phrases(&sentences), ["sharp"]);
    }

    #[test]
    fn a_phrase_of_two_texts_is_not_offered() {
        assert!(list_phrases(&["night sweats", "night sweats"]).is_empty());
    }
}

//! Summarises a group of wrongly routed texts by a few keywords, from which a question is written.

use std::collections::{BTreeMap, BTreeSet};

use unicode_segmentation::UnicodeSegmentation;

use super::{cases::WeightedCase, error_groups::ErrorGroup};
use crate::learn::{
    hyperparameters::{
        ERROR_GROUP_WEIGHT, KEYWORD_SEED_COUNT, MAX_KEYWORDS, MIN_DOCUMENT_FREQUENCY,
        MIN_KEYWORD_CHI_SQUARED, MIN_KEYWORD_GAIN,
    },
    phrase_quality::{index_phrases, is_content_word},
};

const SUFFIXES: [&str; 6] = ["ing", "ed", "es", "s", "y", "e"];
const MIN_STEM_BYTES: usize = 4;
/// A phrase stands for a stem if it occurs in this share of the stem's texts.
const MIN_PHRASE_COVERAGE: f64 = 0.7;

/// Merges the forms of an English word, because a question covers them all.
fn strip_suffix(word: &str) -> &str {
    let mut stems = SUFFIXES
        .iter()
        .filter_map(|suffix| word.strip_suffix(suffix));
    stems
        .find(|stem| stem.len() >= MIN_STEM_BYTES)
        .unwrap_or(word)
}

/// A word stem, as it is shown to the model, with the indices of the cases that contain it.
struct Term {
    wording: String,
    cases: BTreeSet<usize>,
}

#[derive(Default)]
pub struct KeywordList {
    pub keywords: Vec<String>,
    /// The weighted sensitivity plus specificity, less 1, of matching any keyword.
    pub score: f64,
}

pub struct KeywordIndex<'a> {
    cases: &'a [WeightedCase],
    terms: Vec<Term>,
}

impl<'a> KeywordIndex<'a> {
    pub fn new(cases: &'a [WeightedCase], texts: &[String]) -> KeywordIndex<'a> {
        let lower_case = |case: &WeightedCase| texts[case.get_row_index()].to_lowercase();
        let texts: Vec<String> = cases.iter().map(lower_case).collect();
        let mut terms: BTreeMap<&str, Term> = BTreeMap::new();
        for (index, text) in texts.iter().enumerate() {
            for word in text.unicode_words().filter(|word| is_content_word(word)) {
                let term = terms.entry(strip_suffix(word)).or_insert_with(|| Term {
                    wording: word.into(),
                    cases: BTreeSet::new(),
                });
                term.cases.insert(index);
            }
        }
        terms.retain(|_, term| term.cases.len() >= MIN_DOCUMENT_FREQUENCY);
        // The last fitting phrase wins: a pair that is typical of the stem, or else its commonest word.
        let mut phrases = Vec::from_iter(index_phrases(&texts));
        phrases.sort_by_key(|(phrase, documents)| (phrase.contains(' '), documents.len()));
        for (phrase, documents) in phrases {
            for word in phrase.split(' ') {
                if let Some(term) = terms.get_mut(strip_suffix(word))
                    && (word == phrase
                        || documents.len() as f64 >= MIN_PHRASE_COVERAGE * term.cases.len() as f64)
                {
                    term.wording = phrase.into();
                }
            }
        }
        KeywordIndex {
            cases,
            terms: terms.into_values().collect(),
        }
    }

    /// The terms that together best separate the class of `group` from the other classes. The
    /// group's members weigh more, but a new question must still cover the whole class.
    pub fn select_keywords(&self, group: &ErrorGroup) -> KeywordList {
        let to_weight = |case: &WeightedCase| f64::from(case.class == group.class);
        let mut weights: Vec<f64> = self.cases.iter().map(to_weight).collect();
        let other_count = (self.cases.len() as f64 - weights.iter().sum::<f64>()).max(1.0);
        for &index in &group.members {
            weights[index] = ERROR_GROUP_WEIGHT;
        }
        let total_weight: f64 = weights.iter().sum();
        let to_value = |&weight: &f64| {
            if weight > 0.0 {
                weight / total_weight
            } else {
                -1.0 / other_count
            }
        };
        let values: Vec<f64> = weights.iter().map(to_value).collect();
        // The best single term is often broad, and then excludes a better pair of narrow ones.
        let seeds = self.rank_terms(&values, &BTreeSet::new()).into_iter();
        let lists = seeds
            .take(KEYWORD_SEED_COUNT)
            .map(|seed| self.extend_list(seed, &values));
        lists
            .reduce(|best, next| if next.score > best.score { next } else { best })
            .unwrap_or_default()
    }

    fn extend_list(&self, seed: (f64, &Term), values: &[f64]) -> KeywordList {
        let (mut list, mut matched) = (KeywordList::default(), BTreeSet::new());
        let mut addition = Some(seed);
        while let Some((gain, term)) = addition.filter(|_| list.keywords.len() < MAX_KEYWORDS) {
            list.keywords.push(term.wording.clone());
            list.score += gain;
            matched.extend(&term.cases);
            addition = self.rank_terms(values, &matched).first().copied();
        }
        list
    }

    /// The terms whose cases outside `matched` favour the class beyond chance, with the sum of their
    /// `values`, highest first. A value is positive for a case of the class.
    fn rank_terms(&self, values: &[f64], matched: &BTreeSet<usize>) -> Vec<(f64, &Term)> {
        let rate = values.iter().filter(|value| **value > 0.0).count() as f64 / values.len() as f64;
        let mut ranked_terms = vec![];
        for term in &self.terms {
            let (mut gain, mut excess, mut variance) = (0.0, 0.0, 0.0);
            for &index in term.cases.difference(matched) {
                gain += values[index];
                excess += f64::from(values[index] > 0.0) - rate;
                variance += rate * (1.0 - rate);
            }
            if gain > MIN_KEYWORD_GAIN && excess > (MIN_KEYWORD_CHI_SQUARED * variance).sqrt() {
                ranked_terms.push((gain, term));
            }
        }
        ranked_terms.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked_terms
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each entry is (text, class, row count). The group is the first `member_count` rows.
    fn select_keywords(entries: &[(&str, usize, usize)], member_count: usize) -> Vec<String> {
        let rows = entries
            .iter()
            .flat_map(|&(text, class, count)| vec![(text.to_string(), class); count]);
        let (texts, classes): (Vec<String>, Vec<usize>) = rows.unzip();
        let to_case = |(row, class)| WeightedCase {
            row,
            class,
            class_weights: vec![],
        };
        let cases: Vec<WeightedCase> = (0..).zip(classes).map(to_case).collect();
        let group = ErrorGroup {
            class: 0,
            members: (0..member_count).collect(),
        };
        KeywordIndex::new(&cases, &texts)
            .select_keywords(&group)
            .keywords
    }

    #[test]
    fn keywords_are_content_words_with_the_group_first() {
        let entries = [
            ("again in the night sweats", 0, 10),
            ("again in the fever", 0, 14),
            ("a cough at night", 1, 36),
        ];
        assert_eq!(select_keywords(&entries, 10), ["night sweats", "fever"]);
    }

    #[test]
    fn forms_of_a_word_merge_and_two_narrow_terms_beat_a_broad_one() {
        let entries = [
            ("it leaks, the roof", 0, 6),
            ("a leaking; the roof", 0, 10),
            ("a crack, the roof", 0, 14),
            ("the roof", 1, 6),
            ("the door", 1, 24),
        ];
        assert_eq!(select_keywords(&entries, 0), ["leaking", "crack"]);
    }
}

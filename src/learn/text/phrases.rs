//! Selects discriminative phrases by chi-squared, and combines them into lists for `mentions`
//! tests.

use std::collections::BTreeMap;

use super::cases::{WeightedCase, compute_weighted_gini, score_split};
use crate::{
    learn::{
        hyperparameters::{
            MAX_CORPUS_BYTES, MAX_PHRASES, MIN_DOCUMENT_FREQUENCY, PHRASE_SHORTLIST_SIZE,
            SEED_PHRASE_COUNT,
        },
        phrase_quality::{extract_symbols, index_phrases},
        stats::bitset::{count_intersection, count_set_bits, pack_bits},
    },
    task::ClassId,
    tree::Criterion,
};

/// A set of documents, one bit each.
type DocumentBitset = Vec<u64>;

struct Phrase {
    text: String,
    documents: DocumentBitset,
}

/// Labelled texts, indexed by the phrases most associated with a class.
pub struct Corpus {
    class_documents: Vec<DocumentBitset>,
    phrases: Vec<Phrase>,
    /// The approximate maximum chi-squared of this many phrases under the null hypothesis.
    chance_chi_squared: f64,
}

/// The chi-squared statistic of the 2×2 table of match against class, negated if the association is
/// negative.
fn compute_signed_chi_squared(
    class_matches: f64,
    matches: f64,
    class_members: f64,
    total: f64,
) -> f64 {
    let excess = class_matches * total - matches * class_members;
    let variance = matches * (total - matches) * class_members * (total - class_members) / total;
    if variance > 0.0 {
        excess * excess.abs() / variance
    } else {
        0.0
    }
}

impl Corpus {
    pub fn new(cases: &[WeightedCase], texts: &[String], classes: usize) -> Corpus {
        let take_within_budget = |used_bytes: &mut usize, case| {
            *used_bytes += texts[WeightedCase::get_row_index(case)].len();
            (*used_bytes <= MAX_CORPUS_BYTES).then_some(case)
        };
        let cases: Vec<&WeightedCase> = cases.iter().scan(0, take_within_budget).collect();
        let lowered: Vec<String> = cases
            .iter()
            .map(|case| texts[case.get_row_index()].to_ascii_lowercase())
            .collect();
        let classes: Vec<DocumentBitset> = (0..classes)
            .map(|class| pack_bits(cases.iter().map(|case| case.class == class)))
            .collect();

        let mut documents: BTreeMap<&str, Vec<usize>> = index_phrases(&lowered);
        for (document, text) in lowered.iter().enumerate() {
            for symbol in extract_symbols(text) {
                documents.entry(symbol).or_default().push(document);
            }
        }
        documents.retain(|_, documents| documents.len() >= MIN_DOCUMENT_FREQUENCY);
        let class_sizes: Vec<f64> = classes
            .iter()
            .map(|class| count_set_bits(class.iter().copied()))
            .collect();
        let score = |documents: &[usize]| {
            let class_scores = (0..).zip(&class_sizes).map(|(class, class_sizes)| {
                let class_matches = documents
                    .iter()
                    .filter(|document| cases[**document].class == class)
                    .count();
                compute_signed_chi_squared(
                    class_matches as f64,
                    documents.len() as f64,
                    *class_sizes,
                    cases.len() as f64,
                )
            });
            class_scores.fold(0.0, f64::max)
        };
        let mut ranked: Vec<(f64, &str)> = documents
            .iter()
            .map(|(ngram, documents)| (score(documents), *ngram))
            .collect();
        ranked.sort_by(|a, b| {
            b.0.total_cmp(&a.0)
                .then((a.1.len(), a.1).cmp(&(b.1.len(), b.1)))
        });
        let phrase = |(_, ngram): &(f64, &str)| Phrase {
            text: ngram.to_string(),
            documents: pack_bits(lowered.iter().map(|text| text.contains(ngram))),
        };
        Corpus {
            phrases: ranked
                .iter()
                .take(PHRASE_SHORTLIST_SIZE)
                .map(phrase)
                .collect(),
            chance_chi_squared: 2.0 * (ranked.len().max(1) as f64).ln() + 1.5,
            class_documents: classes,
        }
    }

    fn count_documents(&self) -> f64 {
        count_set_bits(self.class_documents.iter().flatten().copied())
    }

    fn compute_class_association(&self, matches: &[u64], class: ClassId) -> f64 {
        let class_members = &self.class_documents[class];
        let class_matches = count_intersection(matches, class_members);
        compute_signed_chi_squared(
            class_matches,
            count_set_bits(matches.iter().copied()),
            count_set_bits(class_members.iter().copied()),
            self.count_documents(),
        )
    }

    /// The phrases by descending association with `class`, with a penalty of 1 for each word after
    /// the first.
    fn rank_phrases(&self, class: ClassId) -> Vec<(f64, &Phrase)> {
        let score = |phrase: &Phrase| {
            self.compute_class_association(&phrase.documents, class) - phrase.count_extra_words()
        };
        let mut ranked: Vec<(f64, &Phrase)> = self
            .phrases
            .iter()
            .map(|phrase| (score(phrase), phrase))
            .collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked
    }

    /// For each class, the best allowed phrase list whose seed scores above chance, if there is
    /// one.
    pub fn build_phrase_lists(
        &self,
        criterion: Criterion,
        is_allowed: impl Fn(&[String]) -> bool,
    ) -> Vec<Vec<String>> {
        let best = |class| {
            let mut ranked_phrases = self.rank_phrases(class);
            ranked_phrases.retain(|(score, _)| *score > 0.6 * self.chance_chi_squared);
            let seeds = ranked_phrases
                .iter()
                .take(SEED_PHRASE_COUNT)
                .filter(|(score, _)| *score > self.chance_chi_squared);
            let lists = seeds
                .map(|(_, seed)| self.extend_phrase_list(seed, &ranked_phrases, class, criterion));
            lists
                .filter(|(_, list)| is_allowed(list))
                .reduce(|best, next| if next.0 > best.0 { next } else { best })
        };
        (0..self.class_documents.len())
            .filter_map(best)
            .map(|(_, list)| list)
            .collect()
    }

    /// Greedily adds phrases to `seed` while each raises the association with `class` enough.
    /// Returns (penalised score, phrases).
    fn extend_phrase_list(
        &self,
        seed: &Phrase,
        ranked_phrases: &[(f64, &Phrase)],
        class: ClassId,
        criterion: Criterion,
    ) -> (f64, Vec<String>) {
        let (mut list, mut matches) = (vec![seed], seed.documents.clone());
        while list.len() < MAX_PHRASES {
            let min_score =
                self.compute_class_association(&matches, class) + 0.7 * self.chance_chi_squared;
            let additions = ranked_phrases
                .iter()
                .filter_map(|&(individual_score, phrase)| {
                    let combined: DocumentBitset = matches
                        .iter()
                        .zip(&phrase.documents)
                        .map(|(a, b)| a | b)
                        .collect();
                    let combined_score = self.compute_class_association(&combined, class);
                    // Of two phrases that add the same rows, prefer the one with the higher individual
                    // score, which generalises better.
                    (combined_score >= min_score).then(|| {
                        (
                            combined_score + 0.15 * individual_score - phrase.count_extra_words(),
                            phrase,
                            combined,
                        )
                    })
                });
            let Some((_, phrase, combined)) =
                additions.reduce(|best, next| if next.0 > best.0 { next } else { best })
            else {
                break;
            };
            list.push(phrase);
            matches = combined;
        }
        let count_side = |invert_mask: u64| {
            self.class_documents
                .iter()
                .map(|class| {
                    count_set_bits(
                        class
                            .iter()
                            .zip(&matches)
                            .map(|(a, b)| a & (b ^ invert_mask)),
                    )
                })
                .collect()
        };
        let class_totals = self
            .class_documents
            .iter()
            .map(|class| count_set_bits(class.iter().copied()))
            .collect();
        // Convert the criterion score to the chi-squared scale of the penalty.
        let scale = self.count_documents() * (self.class_documents.len() - 1) as f64
            / compute_weighted_gini(&[class_totals]);
        let penalty: f64 = list
            .iter()
            .map(|phrase| 0.55 * self.chance_chi_squared + phrase.count_extra_words())
            .sum();
        (
            scale * score_split(&[count_side(u64::MAX), count_side(0)], criterion) - penalty,
            list.iter().map(|phrase| phrase.text.clone()).collect(),
        )
    }
}

impl Phrase {
    fn count_extra_words(&self) -> f64 {
        self.text.matches(' ').count() as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Texts of random words; those in class 0 also contain one of `keywords`.
    fn generate_corpus(keywords: &[&str]) -> Corpus {
        let mut rng = fastrand::Rng::with_seed(5);
        let cases: Vec<WeightedCase> = (0..120)
            .map(|row| WeightedCase {
                row,
                class: row as usize % 2,
                class_weights: vec![],
            })
            .collect();
        let text = |case: &WeightedCase| {
            let noise: Vec<String> = (0..8).map(|_| format!("w{:02}", rng.u32(..40))).collect();
            let keyword = rng.choice(keywords).filter(|_| case.class == 0);
            format!("{} {}", noise.join(" "), keyword.unwrap_or(&""))
        };
        Corpus::new(&cases, &cases.iter().map(text).collect::<Vec<_>>(), 2)
    }

    #[test]
    fn combines_class_keywords_into_one_list() {
        let mut list = generate_corpus(&["FEVER", "chills", "🤒"])
            .build_phrase_lists(Criterion::Gini, |_| true)
            .remove(0);
        list.sort();
        assert_eq!(list, ["chills", "fever", "🤒"]);
    }

    #[test]
    fn finds_no_phrase_list_in_noise() {
        assert!(
            generate_corpus(&[])
                .build_phrase_lists(Criterion::Gini, |_| true)
                .is_empty()
        );
    }
}

//! TF-IDF vectors of tokens and token pairs. They give the text model the wording that an embedding
//! blurs, such as negation and the kind of a question.

use std::collections::HashMap;

use unicode_segmentation::UnicodeSegmentation;

/// (term index, weight) pairs of unit length, by ascending index.
pub type SparseVector = Vec<(usize, f32)>;

pub struct TermIndex {
    indices: HashMap<String, usize>,
    /// The inverse document frequency of each term; zero for a term of one document.
    weights: Vec<f32>,
}

fn extract_terms(text: &str) -> Vec<String> {
    let text = text.to_lowercase();
    let tokens: Vec<&str> = text
        .split_word_bounds()
        .filter(|token| !token.trim().is_empty())
        .collect();
    let mut terms: Vec<String> = tokens.windows(2).map(|pair| pair.join(" ")).collect();
    terms.extend(tokens.into_iter().map(String::from));
    terms.sort_unstable();
    terms.dedup();
    terms
}

impl TermIndex {
    pub fn new(texts: &[&str]) -> TermIndex {
        let (mut indices, mut counts) = (HashMap::new(), vec![]);
        for term in texts.iter().flat_map(|text| extract_terms(text)) {
            let index = *indices.entry(term).or_insert(counts.len());
            counts.resize(counts.len().max(index + 1), 0.0_f32);
            counts[index] += 1.0;
        }
        let compute_weight = |count: f32| match count > 1.0 {
            true => 1.0 + (texts.len() as f32 / count).ln(),
            false => 0.0,
        };
        TermIndex {
            indices,
            weights: counts.into_iter().map(compute_weight).collect(),
        }
    }

    pub fn count_terms(&self) -> usize {
        self.weights.len()
    }

    pub fn vectorise_text(&self, text: &str) -> SparseVector {
        let mut vector: SparseVector = extract_terms(text)
            .iter()
            .filter_map(|term| self.indices.get(term))
            .map(|&index| (index, self.weights[index]))
            .filter(|(_, weight)| *weight > 0.0)
            .collect();
        vector.sort_unstable_by_key(|(index, _)| *index);
        let length = vector
            .iter()
            .map(|(_, weight)| weight * weight)
            .sum::<f32>()
            .sqrt();
        vector.iter_mut().for_each(|(_, weight)| *weight /= length);
        vector
    }
}

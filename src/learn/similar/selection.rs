//! Selects two lists of phrases whose contrast predicts a target, by forward selection with swaps.
//!
//! The contrast is a direction `d`: the mean yes embedding less the mean no embedding. Its score is
//! `d·Xᵀy / sqrt(d·(XᵀX + λI)d)`, which the ridge regression of `y` on `X` maximises.

use std::collections::HashMap;

use crate::{
    learn::hyperparameters::{
        MAX_SIMILAR_PHRASES, MIN_PHRASE_CORRELATION_SHARE, MIN_PHRASE_IMPROVEMENT,
        MIN_PHRASE_Z_SCORE, SIMILAR_RIDGE,
    },
    llm::{Embedding, compute_similarity as compute_dot_product},
    tree::{Side, argmax},
};

/// Indices of phrases, as `[no, yes]`.
pub type PhraseLists = [Vec<usize>; 2];

pub struct PhraseSelector<'a> {
    phrases: Vec<&'a Embedding>,
    /// For each phrase, its product with each row of `X`.
    projections: Vec<Vec<f32>>,
    squared_lengths: Vec<f32>,
    /// The rows of the phrases' Gram matrix under `XᵀX + λI` that have been needed.
    gram_rows: HashMap<usize, Vec<f32>>,
}

/// The covariance of each phrase with one target, and whether it may go on each side.
struct Target {
    covariances: Vec<f32>,
    is_allowed: [Vec<bool>; 2],
}

impl<'a> PhraseSelector<'a> {
    /// `inputs` are the rows of `X`, and must be centred.
    pub fn new(phrases: Vec<&'a Embedding>, inputs: &[Vec<f32>]) -> PhraseSelector<'a> {
        let project_phrase = |phrase: &&Embedding| -> Vec<f32> {
            inputs
                .iter()
                .map(|input| compute_dot_product(input, phrase))
                .collect()
        };
        let projections: Vec<_> = phrases.iter().map(project_phrase).collect();
        PhraseSelector {
            phrases,
            squared_lengths: projections
                .iter()
                .map(|row| compute_dot_product(row, row))
                .collect(),
            projections,
            gram_rows: HashMap::new(),
        }
    }

    /// `targets` must be centred. The most typical phrase of each side comes first. `None` if no
    /// phrase correlates with one of the sides.
    pub fn select_phrases(&mut self, targets: &[f32]) -> Option<PhraseLists> {
        let covariances: Vec<f32> = self
            .projections
            .iter()
            .map(|row| compute_dot_product(row, targets))
            .collect();
        // A phrase must point to its side by itself, or the list would not read as one idea.
        let correlations = [-1.0, 1.0].map(|sign| -> Vec<f64> {
            let pairs = covariances.iter().zip(&self.squared_lengths);
            pairs
                .map(|(covariance, length)| f64::from(sign * covariance / (length + 1e-6).sqrt()))
                .collect()
        });
        let mut lists = correlations
            .each_ref()
            .map(|values| vec![argmax(values.iter().copied())]);
        if self.phrases.is_empty() || lists[0] == lists[1] {
            return None;
        }
        // `correlations` are not divided by the targets' length, so their standard error has it.
        let standard_error =
            (f64::from(compute_dot_product(targets, targets)) / targets.len() as f64).sqrt();
        let is_allowed = [0, 1].map(|side| {
            let best = correlations[side][lists[side][0]];
            let min_correlation = (MIN_PHRASE_CORRELATION_SHARE * best)
                .max(MIN_PHRASE_Z_SCORE * standard_error)
                .min(best);
            correlations[side]
                .iter()
                .map(|value| *value >= min_correlation)
                .collect()
        });
        let target = Target {
            covariances,
            is_allowed,
        };
        loop {
            let mut score = 0.0;
            for side in Side::BOTH {
                for _ in 0..lists[side as usize].len() {
                    lists[side as usize].remove(0);
                    let replacement;
                    (score, replacement) = self.find_best_addition(&target, &lists, side)?;
                    lists[side as usize].push(replacement);
                }
            }
            let additions = Side::BOTH
                .into_iter()
                .filter(|&side| lists[side as usize].len() < MAX_SIMILAR_PHRASES)
                .filter_map(|side| Some((self.find_best_addition(&target, &lists, side)?, side)));
            match additions.max_by(|a, b| a.0.0.total_cmp(&b.0.0)) {
                Some(((new_score, phrase), side))
                    if new_score > score * (1.0 + MIN_PHRASE_IMPROVEMENT) =>
                {
                    lists[side as usize].push(phrase)
                }
                _ => break,
            }
        }
        for (list, correlations) in lists.iter_mut().zip(&correlations) {
            list.sort_by(|a, b| correlations[*b].total_cmp(&correlations[*a]));
        }
        Some(lists)
    }

    fn get_gram_row(&mut self, phrase: usize) -> &[f32] {
        self.gram_rows.entry(phrase).or_insert_with(|| {
            let others = self.projections.iter().zip(&self.phrases);
            others
                .map(|(projection, embedding)| {
                    compute_dot_product(projection, &self.projections[phrase])
                        + SIMILAR_RIDGE * compute_dot_product(embedding, self.phrases[phrase])
                })
                .collect()
        })
    }

    /// The best phrase to add on `side`, with the resulting score.
    fn find_best_addition(
        &mut self,
        target: &Target,
        lists: &PhraseLists,
        side: Side,
    ) -> Option<(f32, usize)> {
        let weights = Side::BOTH.map(|other| {
            [-1.0, 1.0][other as usize]
                / (lists[other as usize].len() + usize::from(other == side)) as f32
        });
        let members: Vec<(usize, f32)> = lists
            .iter()
            .zip(weights)
            .flat_map(|(list, weight)| list.iter().map(move |&phrase| (phrase, weight)))
            .collect();
        let mut products = vec![0.0; self.phrases.len()];
        for &(phrase, weight) in &members {
            products
                .iter_mut()
                .zip(self.get_gram_row(phrase))
                .for_each(|(sum, value)| *sum += weight * value);
        }
        let sum_members = |values: &[f32]| {
            members
                .iter()
                .map(|&(phrase, weight)| weight * values[phrase])
                .sum::<f32>()
        };
        let (covariance, variance) = (sum_members(&target.covariances), sum_members(&products));
        let weight = weights[side as usize];
        let score_addition = |phrase: usize| {
            let added_variance = weight
                * (2.0 * products[phrase]
                    + weight * (self.squared_lengths[phrase] + SIMILAR_RIDGE));
            (covariance + weight * target.covariances[phrase])
                / (variance + added_variance).max(1e-6).sqrt()
        };
        (0..self.phrases.len())
            .filter(|&phrase| {
                target.is_allowed[side as usize][phrase]
                    && members.iter().all(|member| member.0 != phrase)
            })
            .map(|phrase| (score_addition(phrase), phrase))
            .max_by(|a, b| a.0.total_cmp(&b.0))
    }
}

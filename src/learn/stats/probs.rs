//! Arithmetic on class probability vectors and matrices.

use crate::tree::{Probs, TreeState};

/// The lower bound on a probability, which keeps log-odds finite.
const MIN_PROB: f64 = 1e-6;

pub fn to_probs(weights: impl IntoIterator<Item = f64>) -> Probs {
    let mut probs: Probs = weights.into_iter().map(|w| w.max(0.0)).collect();
    normalise_in_place(&mut probs);
    probs
}

fn normalise_in_place(weights: &mut [f64]) {
    let (total, class_count) = (weights.iter().sum::<f64>(), weights.len() as f64);
    for weight in weights {
        *weight = if total > 0.0 {
            *weight / total
        } else {
            1.0 / class_count
        };
    }
}

pub fn logit(p: f64) -> f64 {
    let p = p.clamp(MIN_PROB, 1.0 - MIN_PROB);
    (p / (1.0 - p)).ln()
}

pub fn compute_mean_and_std(values: &[f64]) -> (f64, f64) {
    let count = values.len().max(1) as f64;
    let mean = values.iter().sum::<f64>() / count;
    (
        mean,
        (values.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / count).sqrt(),
    )
}

/// Multiplies `probs` by `to / from` elementwise and renormalises.
pub fn apply_odds_ratio(probs: &[f64], from: &[f64], to: &[f64]) -> Probs {
    to_probs(
        (0..probs.len())
            .map(|c| probs[c].max(MIN_PROB) * to[c].max(MIN_PROB) / from[c].max(MIN_PROB)),
    )
}

/// The observed rates in `counts`, shrunk toward `prior` with a weight of `prior_weight` labels.
pub fn shrink_to_prior(
    counts: impl IntoIterator<Item = f64>,
    prior: &[f64],
    prior_weight: f64,
) -> Probs {
    to_probs(
        counts
            .into_iter()
            .zip(prior)
            .map(|(n, p)| n + prior_weight * p),
    )
}

/// The task's class rates if set, otherwise the label rates, smoothed toward the model's
/// estimate or else toward even rates.
pub fn compute_base_rates(state: &TreeState, counts: impl IntoIterator<Item = f64>) -> Probs {
    let task = state.get_task();
    let class_count = task.classes.len() as f64;
    let uniform = vec![1.0 / class_count; task.classes.len()];
    let prior = state.get_estimated_rates().unwrap_or(&uniform);
    task.get_class_priors()
        .unwrap_or(shrink_to_prior(counts, prior, class_count))
}

/// Rescales `probs` by a common factor so that, clamped to each class's `bounds`, they sum to 1.
pub fn project_to_bounds(probs: Probs, bounds: &[(f64, f64)]) -> Probs {
    let pairs = || probs.iter().zip(bounds);
    if pairs().all(|(p, (low, high))| (low..=high).contains(&p)) {
        return probs;
    }
    let scaled = |log_scale: f64| {
        let scale = log_scale.exp();
        pairs().map(move |(p, (low, high))| (p.max(MIN_PROB) * scale).max(*low).min(*high))
    };
    let (mut lower, mut upper) = (-40.0, 40.0);
    for _ in 0..60 {
        let middle = (lower + upper) / 2.0;
        match scaled(middle).sum::<f64>() < 1.0 {
            true => lower = middle,
            false => upper = middle,
        }
    }
    scaled(upper).collect()
}

/// A row-major matrix with one column for each class and one row for each data row or bin.
#[derive(Clone, Debug, PartialEq)]
pub struct ClassMatrix {
    pub class_count: usize,
    values: Vec<f64>,
}

impl ClassMatrix {
    pub fn from_repeated_row(row_count: usize, row: &[f64]) -> ClassMatrix {
        ClassMatrix {
            class_count: row.len(),
            values: row.repeat(row_count),
        }
    }

    pub fn zeros(row_count: usize, class_count: usize) -> ClassMatrix {
        ClassMatrix::from_repeated_row(row_count, &vec![0.0; class_count])
    }

    #[inline]
    pub fn get_row(&self, index: usize) -> &[f64] {
        &self.values[index * self.class_count..][..self.class_count]
    }

    #[inline]
    pub fn get_row_mut(&mut self, index: usize) -> &mut [f64] {
        &mut self.values[index * self.class_count..][..self.class_count]
    }

    pub fn iter_rows(&self) -> impl ExactSizeIterator<Item = &[f64]> {
        self.values.chunks_exact(self.class_count)
    }

    pub fn iter_rows_mut(&mut self) -> impl Iterator<Item = &mut [f64]> {
        self.values.chunks_exact_mut(self.class_count)
    }

    pub fn iter_column(&self, class: usize) -> impl Iterator<Item = f64> {
        self.iter_rows().map(move |row| row[class])
    }

    pub fn map(mut self, transform: impl Fn(f64) -> f64) -> ClassMatrix {
        self.values
            .iter_mut()
            .for_each(|value| *value = transform(*value));
        self
    }

    pub fn zip_with(&self, other: &ClassMatrix, combine: impl Fn(f64, f64) -> f64) -> ClassMatrix {
        let pairs = self.values.iter().zip(&other.values);
        ClassMatrix {
            class_count: self.class_count,
            values: pairs.map(|(a, b)| combine(*a, *b)).collect(),
        }
    }

    /// A matrix of the rows at `indices`.
    pub fn select_rows(&self, indices: &[usize]) -> ClassMatrix {
        let values = indices.iter().flat_map(|&index| self.get_row(index));
        ClassMatrix {
            class_count: self.class_count,
            values: values.copied().collect(),
        }
    }

    /// The number of classes that need their own parameters: 1 in a binary task, otherwise all.
    pub fn count_free_classes(&self) -> usize {
        if self.class_count == 2 {
            1
        } else {
            self.class_count
        }
    }

    pub fn compute_mean_probs(&self) -> Probs {
        to_probs((0..self.class_count).map(|class| self.iter_column(class).sum()))
    }

    /// Multiplies each row elementwise by `factors(index)` and renormalises it.
    pub fn scale_odds<'a>(&mut self, factors: impl Fn(usize) -> &'a [f64]) {
        for (index, row) in self.iter_rows_mut().enumerate() {
            row.iter_mut()
                .zip(factors(index))
                .for_each(|(p, f)| *p *= f);
            normalise_in_place(row);
        }
    }

    /// Scales the odds of all rows by the same factors until their mean is `target_mean`.
    pub fn match_mean(&mut self, target_mean: &[f64]) {
        for _ in 0..40 {
            let mean = self.compute_mean_probs();
            if mean
                .iter()
                .zip(target_mean)
                .all(|(a, b)| (a - b).abs() < 1e-5)
            {
                break;
            }
            let factors = apply_odds_ratio(&vec![1.0; self.class_count], &mean, target_mean);
            self.scale_odds(|_| &factors);
        }
    }
}

#[inline]
pub fn add_elementwise(sum: &mut [f64], values: &[f64]) {
    sum.iter_mut().zip(values).for_each(|(sum, v)| *sum += v);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_close(a: &[f64], b: &[f64]) -> bool {
        a.iter().zip(b).all(|(a, b)| (a - b).abs() < 1e-4)
    }

    #[test]
    fn probability_helpers_match_reference_values() {
        assert!(is_close(
            &shrink_to_prior([3.0, 1.0], &[0.25, 0.75], 4.0),
            &[0.5, 0.5]
        ));
        // Odds of 1, multiplied by 3.
        assert!(is_close(
            &apply_odds_ratio(&[0.5, 0.5], &[0.25, 0.75], &[0.5, 0.5]),
            &[0.75, 0.25]
        ));
        let bounds = [(0.0, 0.4), (0.0, 1.0), (0.0, 1.0)];
        assert!(is_close(
            &project_to_bounds(vec![0.7, 0.2, 0.1], &bounds),
            &[0.4, 0.4, 0.2]
        ));
    }

    #[test]
    fn match_mean_preserves_row_ranking() {
        let mut matrix = ClassMatrix::from_repeated_row(2, &[0.5, 0.5]);
        matrix.get_row_mut(1).copy_from_slice(&[0.9, 0.1]);
        matrix.match_mean(&[0.3, 0.7]);
        assert!(
            is_close(matrix.get_row(0), &[0.1, 0.9]) && is_close(matrix.get_row(1), &[0.5, 0.5])
        );
    }
}

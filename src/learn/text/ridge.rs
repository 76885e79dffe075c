//! Ridge regression on embeddings, in its dual form, with exact leave-one-out predictions.

use crate::{
    learn::{hyperparameters::EMBEDDING_RIDGE_PENALTY, stats::probs::compute_mean_and_std},
    llm::{Embedding, compute_similarity},
};

pub struct RidgeFit {
    pub weights: Vec<f64>,
    pub bias: f64,
    /// For each training row, the prediction of the fit to the other rows.
    pub held_out_predictions: Vec<f64>,
}

impl RidgeFit {
    /// Takes time cubic in the number of `embeddings`, of which there must be at least one.
    pub fn new(embeddings: &[&Embedding], targets: &[f64]) -> RidgeFit {
        // Adding 1 to every entry of the kernel fits an intercept.
        let build_kernel_row = |(index, a): (usize, &&Embedding)| {
            let similarities = embeddings.iter().map(|b| compute_similarity(a, b));
            let mut row: Vec<f64> = similarities.map(|dot| 1.0 + f64::from(dot)).collect();
            row[index] += EMBEDDING_RIDGE_PENALTY;
            row
        };
        let inverse = invert_matrix(
            embeddings
                .iter()
                .enumerate()
                .map(build_kernel_row)
                .collect(),
        );
        let (mean, _) = compute_mean_and_std(targets);
        let mut fit = RidgeFit {
            weights: vec![0.0; embeddings[0].len()],
            bias: mean,
            held_out_predictions: vec![],
        };
        for (index, row) in inverse.iter().enumerate() {
            let coefficient: f64 = row.iter().zip(targets).map(|(x, y)| x * (y - mean)).sum();
            for (weight, &value) in fit.weights.iter_mut().zip(embeddings[index].iter()) {
                *weight += coefficient * f64::from(value);
            }
            fit.bias += coefficient;
            fit.held_out_predictions
                .push(targets[index] - coefficient / row[index]);
        }
        fit
    }

    /// The threshold that `count` of the held-out predictions exceed. Shrinkage moves predictions
    /// toward the mean, so the targets' own threshold would favour the larger side.
    pub fn find_threshold(&self, count: usize) -> f64 {
        let mut sorted = self.held_out_predictions.clone();
        sorted.sort_by(|a, b| b.total_cmp(a));
        match count {
            0 => sorted[0] + 1.0,
            _ if count == sorted.len() => sorted[count - 1] - 1.0,
            _ => sorted[count - 1].midpoint(sorted[count]),
        }
    }
}

/// Gauss-Jordan elimination in place. A positive definite matrix needs no pivoting.
fn invert_matrix(mut matrix: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
    for index in 0..matrix.len() {
        let mut pivot_row = std::mem::take(&mut matrix[index]);
        let pivot = std::mem::replace(&mut pivot_row[index], 1.0);
        pivot_row.iter_mut().for_each(|value| *value /= pivot);
        for row in matrix.iter_mut().filter(|row| !row.is_empty()) {
            let factor = std::mem::take(&mut row[index]);
            for (value, pivot_value) in row.iter_mut().zip(&pivot_row) {
                *value -= factor * pivot_value;
            }
        }
        matrix[index] = pivot_row;
    }
    matrix
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn held_out_prediction_equals_that_of_a_fit_without_the_row() {
        let values = [[1.0, 0.0], [0.6, 0.8], [0.0, 1.0], [-0.8, 0.6]];
        let embeddings = values.map(|values| Embedding::from(&values[..]));
        // The mean target is 0 with and without the last row.
        let targets = [2.0, 1.0, -3.0, 0.0];
        let full_fit = RidgeFit::new(&embeddings.each_ref(), &targets);
        let RidgeFit { weights, bias, .. } =
            RidgeFit::new(&embeddings.each_ref()[..3], &targets[..3]);
        let expected = bias - 0.8 * weights[0] + 0.6 * weights[1];
        assert!((full_fit.held_out_predictions[3] - expected).abs() < 1e-5);
    }
}

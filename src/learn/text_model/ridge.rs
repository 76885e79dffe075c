//! Kernel ridge regression, whose leave-one-out residuals have a closed form.

use crate::llm::compute_similarity as compute_dot_product;

/// The inverse of a kernel matrix with a ridge, as the columns of its inverse Cholesky factor.
/// Column `j` holds rows `j..`.
pub struct KernelInverse(Vec<Vec<f32>>);

impl KernelInverse {
    /// `kernel_rows[i]` holds columns `0..=i` of a positive semi-definite matrix. `ridge` must be
    /// positive.
    pub fn new(kernel_rows: impl Iterator<Item = Vec<f32>>, ridge: f32) -> KernelInverse {
        let mut factor: Vec<Vec<f32>> = vec![];
        for mut row in kernel_rows {
            for (j, earlier) in factor.iter().enumerate() {
                row[j] = (row[j] - compute_dot_product(&row[..j], &earlier[..j])) / earlier[j];
            }
            let i = factor.len();
            row[i] = (row[i] + ridge - compute_dot_product(&row[..i], &row[..i])).sqrt();
            factor.push(row);
        }
        let invert_column = |j: usize| {
            let mut column = vec![factor[j][j].recip()];
            for (i, row) in factor.iter().enumerate().skip(j + 1) {
                column.push(-compute_dot_product(&row[j..i], &column) / row[i]);
            }
            column
        };
        KernelInverse((0..factor.len()).map(invert_column).collect())
    }

    /// The dual coefficients of the fit to `targets`.
    pub fn solve(&self, targets: &[f32]) -> Vec<f32> {
        let mut whitened = vec![0.0; targets.len()];
        for (j, (column, target)) in self.0.iter().zip(targets).enumerate() {
            whitened[j..]
                .iter_mut()
                .zip(column)
                .for_each(|(sum, value)| *sum += value * target);
        }
        let columns = self.0.iter().enumerate();
        columns
            .map(|(j, column)| compute_dot_product(column, &whitened[j..]))
            .collect()
    }

    /// Each target less its prediction from the other targets, given the result of [`Self::solve`].
    pub fn compute_residuals(&self, coefficients: &[f32]) -> Vec<f32> {
        let diagonal = self
            .0
            .iter()
            .map(|column| compute_dot_product(column, column));
        coefficients
            .iter()
            .zip(diagonal)
            .map(|(coefficient, entry)| coefficient / entry)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn residuals_equal_those_of_a_refit_without_each_row() {
        let (inputs, targets) = ([1.0, 2.0, -3.0], [2.0, 3.0, -4.0]);
        let rows = (0..3).map(|i| inputs[..=i].iter().map(|x| x * inputs[i]).collect());
        let inverse = KernelInverse::new(rows, 1.0);
        let residuals = inverse.compute_residuals(&inverse.solve(&targets));
        // Without each row in turn, the slope is sum(x y) / (sum(x²) + 1).
        let slopes = [18.0 / 14.0, 14.0 / 11.0, 8.0 / 6.0];
        for index in 0..3 {
            let expected = targets[index] - slopes[index] * inputs[index];
            assert!((residuals[index] - expected).abs() < 1e-5, "{residuals:?}");
        }
    }
}

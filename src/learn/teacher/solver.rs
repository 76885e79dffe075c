//! Solves a multinomial logistic regression with Gaussian priors, by coordinate descent.
//!
//! The sweeps are bound by memory traffic, so columns and residuals are in single precision.

use crate::{
    data::RowIndex,
    learn::stats::{probs::ClassMatrix, sums::sum_pairs},
    task::ClassId,
    util::simd::run_vectorized,
};

/// Keeps a sum of odds finite and positive.
const MAX_ABSOLUTE_SCORE: f64 = 300.0;

/// A column of the regression, with a Gaussian prior on its coefficient.
pub struct RegressionTerm<'a> {
    pub values: &'a [f32],
    pub prior_mean: f64,
    pub prior_variance: f64,
}

/// The maximum a posteriori coefficients of each class's terms.
pub fn solve_coefficients(
    terms: &[Vec<RegressionTerm>],
    training: &[(RowIndex, ClassId)],
    case_weights: &[f64],
    class_count: usize,
) -> Vec<Vec<f64>> {
    let mut coefficients: Vec<Vec<f64>> = terms
        .iter()
        .map(|class_terms| vec![0.0; class_terms.len()])
        .collect();
    let mut scores = ClassMatrix::zeros(training.len(), class_count);
    // The exponentials of `scores`. A step changes one class's, so the others are kept.
    let mut odds = ClassMatrix::from_repeated_row(training.len(), &vec![1.0; class_count]);
    for _ in 0..20 {
        let mut max_change: f64 = 0.0;
        for (class, (terms, coefficients)) in terms.iter().zip(&mut coefficients).enumerate() {
            let rows = odds.iter_rows().zip(training).zip(case_weights);
            let (weights, initial_residuals): (Vec<f32>, Vec<f32>) = rows
                .map(|((odds, (_, label)), weight)| {
                    let p = odds[class] / sum_odds(odds);
                    // The lower bound damps the Newton step where `p` is near 0 or 1.
                    let curvature = weight * (p * (1.0 - p)).max(0.04);
                    (
                        curvature as f32,
                        (weight * (f64::from(*label == class) - p)) as f32,
                    )
                })
                .unzip();
            let mut residuals = initial_residuals.clone();
            run_vectorized(
                #[inline(always)]
                || run_coordinate_sweeps(terms, coefficients, &weights, &mut residuals),
            );
            for (index, (scores, odds)) in
                scores.iter_rows_mut().zip(odds.iter_rows_mut()).enumerate()
            {
                let change = f64::from(
                    (initial_residuals[index] - residuals[index])
                        / weights[index].max(f32::MIN_POSITIVE),
                );
                scores[class] += change;
                odds[class] = scores[class]
                    .clamp(-MAX_ABSOLUTE_SCORE, MAX_ABSOLUTE_SCORE)
                    .exp();
                max_change = max_change.max(change.abs());
            }
        }
        if max_change < 0.01 {
            break;
        }
    }
    coefficients
}

/// Four partial sums, so that the additions need not wait for each other.
#[inline]
fn sum_odds(odds: &[f64]) -> f64 {
    let (chunks, remainder) = odds.as_chunks::<4>();
    let sums = chunks.iter().fold([0.0; 4], |sums, chunk| {
        std::array::from_fn(|lane| sums[lane] + chunk[lane])
    });
    sums.iter().chain(remainder).sum()
}

/// Runs coordinate descent sweeps on the quadratic approximation, updating `residuals` in place.
#[inline(always)]
fn run_coordinate_sweeps(
    terms: &[RegressionTerm],
    coefficients: &mut [f64],
    weights: &[f32],
    residuals: &mut [f32],
) {
    let mut curvatures = vec![0.0; terms.len()];
    for sweep in 0..6 {
        for ((term, coefficient), curvature) in
            terms.iter().zip(&mut *coefficients).zip(&mut curvatures)
        {
            if sweep == 0 {
                *curvature =
                    sum_pairs(term.values, weights, |x, w| w * x * x) + 1.0 / term.prior_variance;
            }
            let gradient = sum_pairs(term.values, residuals, |x, residual| x * residual);
            let step =
                (gradient - (*coefficient - term.prior_mean) / term.prior_variance) / *curvature;
            *coefficient += step;
            for ((residual, x), weight) in residuals.iter_mut().zip(term.values).zip(weights) {
                *residual -= step as f32 * x * weight;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prior_variance_interpolates_between_data_and_prior_mean() {
        let training = [(0, 0), (1, 0), (2, 0), (3, 1)];
        let solved = |variance| {
            let term = RegressionTerm {
                values: &[1.0; 4],
                prior_mean: -1.0,
                prior_variance: variance,
            };
            solve_coefficients(&[vec![term]], &training, &[1.0; 4], 2)[0][0]
        };
        assert!((solved(1e6) - 3f64.ln()).abs() < 1e-3);
        assert!((solved(1e-6) + 1.0).abs() < 1e-3);
    }
}

//! Least squares with an L0 penalty, by coordinate descent over the set of active rules.
//!
//! The weights of the active rules are kept optimal by sweeping the Gram matrix, so the loss change
//! from adding, removing or swapping one rule is exact and costs one pass.

use std::borrow::Borrow;

use super::signs::SignConstraint;
use crate::learn::{
    hyperparameters::{MAX_RIDGE_CLASS_SHARE, RIDGE_PENALTY},
    stats::bitset::{count_intersection, sum_over_bitsets},
};

/// The row bitset of each candidate rule, and the regression targets.
#[derive(Clone)]
pub struct SelectionProblem<'a, C> {
    pub row_bitsets: &'a [C],
    /// The L0 penalty of each candidate, as a fraction of the targets' variance. Infinity prevents
    /// its selection.
    pub penalties: &'a [f64],
    pub signs: &'a [SignConstraint],
    /// For each row, a value for each output.
    pub targets: &'a [f32],
    pub output_count: usize,
}

#[derive(Clone)]
struct ActiveRule {
    candidate_index: usize,
    /// The centred inner product of this rule with each candidate.
    gram_row: Vec<f64>,
    /// The coefficient of this rule when each candidate is regressed on the active rules.
    loadings: Vec<f64>,
    /// This rule's row of the inverse Gram matrix of the active rules.
    inverse_gram_row: Vec<f64>,
    weights: Vec<f64>,
}

#[derive(Clone)]
pub struct SubsetSolver<'a, C> {
    problem: SelectionProblem<'a, C>,
    row_count: f64,
    /// In rows.
    ridge: f64,
    support_counts: Vec<f64>,
    target_means: Vec<f64>,
    total_sum_of_squares: f64,
    active_rules: Vec<ActiveRule>,
    /// For each candidate, the squared norm of its residual after regression on the active rules.
    residual_norms: Vec<f64>,
    /// For each output and candidate, the inner product of the candidate with the residual.
    residual_products: Vec<Vec<f64>>,
    /// The decrease in penalised loss that the active rules achieve.
    loss_reduction: f64,
    /// A candidate that is temporarily excluded from selection.
    excluded_candidate: Option<usize>,
    /// Candidates that violated their sign constraint. They stay excluded, so the search terminates.
    excluded: Vec<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct SubsetSolution {
    pub intercepts: Vec<f64>,
    /// The index and weights of each selected candidate.
    pub selected: Vec<(usize, Vec<f64>)>,
}

fn subtract_scaled(target: &mut [f64], factor: f64, values: &[f64]) {
    target
        .iter_mut()
        .zip(values)
        .for_each(|(target, value)| *target -= factor * value);
}

fn sum_squares(values: &[f64]) -> f64 {
    values.iter().map(|value| value * value).sum()
}

impl<'a, C: Borrow<[u64]> + Clone> SubsetSolver<'a, C> {
    pub fn new(problem: SelectionProblem<'a, C>) -> SubsetSolver<'a, C> {
        let row_count = (problem.targets.len() / problem.output_count) as f64;
        let support_counts: Vec<f64> = problem
            .row_bitsets
            .iter()
            .map(|c| count_intersection(c.borrow(), c.borrow()))
            .collect();
        let (mut target_means, mut residual_products, mut total_sum_of_squares) =
            (vec![], vec![], 0.0);
        for output in 0..problem.output_count {
            let column = problem
                .targets
                .iter()
                .skip(output)
                .step_by(problem.output_count)
                .map(|&t| f64::from(t));
            let mean = column.clone().sum::<f64>() / row_count;
            let centred: Vec<f64> = column.map(|target| target - mean).collect();
            total_sum_of_squares += sum_squares(&centred);
            residual_products.push(sum_over_bitsets(problem.row_bitsets, &centred));
            target_means.push(mean);
        }
        let rarest_share = target_means
            .iter()
            .fold(1.0, |min: f64, mean| min.min(*mean).min(1.0 - mean));
        let ridge = (RIDGE_PENALTY * row_count)
            .min((MAX_RIDGE_CLASS_SHARE * rarest_share * row_count).max(1.0));
        let residual_norms = support_counts
            .iter()
            .map(|support| support * (1.0 - support / row_count) + ridge)
            .collect();
        SubsetSolver {
            problem,
            row_count,
            ridge,
            support_counts,
            target_means,
            total_sum_of_squares,
            active_rules: vec![],
            residual_norms,
            residual_products,
            loss_reduction: 0.0,
            excluded_candidate: None,
            excluded: vec![],
        }
    }

    pub fn len(&self) -> usize {
        self.active_rules.len()
    }

    /// A candidate with an infinite penalty is active only if the caller forced it, so it is
    /// charged 0.
    fn get_penalty(&self, candidate: usize) -> f64 {
        let penalty = self.problem.penalties[candidate];
        if penalty.is_finite() {
            penalty * self.total_sum_of_squares
        } else {
            0.0
        }
    }

    pub fn add_candidate(&mut self, candidate_index: usize) {
        let bitset = self.problem.row_bitsets[candidate_index].borrow();
        let product = |(other, support): (&C, &f64)| {
            count_intersection(bitset, other.borrow())
                - support * self.support_counts[candidate_index] / self.row_count
        };
        let mut gram_row: Vec<f64> = self
            .problem
            .row_bitsets
            .iter()
            .zip(&self.support_counts)
            .map(product)
            .collect();
        gram_row[candidate_index] += self.ridge;
        let residual_norm = self.residual_norms[candidate_index];
        let coefficients: Vec<f64> = self
            .active_rules
            .iter()
            .map(|active_rule| active_rule.loadings[candidate_index])
            .collect();
        let mut loadings = gram_row.clone();
        self.active_rules
            .iter()
            .zip(&coefficients)
            .for_each(|(active_rule, coefficient)| {
                subtract_scaled(&mut loadings, *coefficient, &active_rule.gram_row)
            });
        let weights: Vec<f64> = self
            .residual_products
            .iter()
            .map(|residual_products| residual_products[candidate_index] / residual_norm)
            .collect();
        self.loss_reduction +=
            residual_norm * sum_squares(&weights) - self.get_penalty(candidate_index);
        self.residual_products
            .iter_mut()
            .zip(&weights)
            .for_each(|(residual_products, weight)| {
                subtract_scaled(residual_products, *weight, &loadings)
            });
        for (other_norm, loading) in self.residual_norms.iter_mut().zip(&mut loadings) {
            *other_norm -= *loading * *loading / residual_norm;
            *loading /= residual_norm;
        }
        let inverse_gram_row: Vec<f64> = coefficients
            .iter()
            .chain([&-1.0])
            .map(|coefficient| -coefficient / residual_norm)
            .collect();
        for (active_rule, &coefficient) in self.active_rules.iter_mut().zip(&coefficients) {
            active_rule.inverse_gram_row.push(0.0);
            subtract_scaled(
                &mut active_rule.inverse_gram_row,
                coefficient,
                &inverse_gram_row,
            );
            subtract_scaled(&mut active_rule.loadings, coefficient, &loadings);
            subtract_scaled(&mut active_rule.weights, coefficient, &weights);
        }
        self.active_rules.push(ActiveRule {
            candidate_index,
            gram_row,
            loadings,
            inverse_gram_row,
            weights,
        });
    }

    fn remove_active_rule(&mut self, index: usize) {
        let removed = self.active_rules.remove(index);
        let pivot = removed.inverse_gram_row[index];
        self.loss_reduction -=
            sum_squares(&removed.weights) / pivot - self.get_penalty(removed.candidate_index);
        self.residual_norms
            .iter_mut()
            .zip(&removed.loadings)
            .for_each(|(residual_norm, loading)| *residual_norm += loading * loading / pivot);
        self.residual_products
            .iter_mut()
            .zip(&removed.weights)
            .for_each(|(residual_products, w)| {
                subtract_scaled(residual_products, -w / pivot, &removed.loadings)
            });
        for active_rule in &mut self.active_rules {
            let factor = active_rule.inverse_gram_row[index] / pivot;
            subtract_scaled(
                &mut active_rule.inverse_gram_row,
                factor,
                &removed.inverse_gram_row,
            );
            subtract_scaled(&mut active_rule.loadings, factor, &removed.loadings);
            subtract_scaled(&mut active_rule.weights, factor, &removed.weights);
            active_rule.inverse_gram_row.remove(index);
        }
    }

    /// The candidate that would most reduce the penalised loss if the active rule at
    /// `removed_index` were removed.
    fn find_best_candidate(&self, removed_index: Option<usize>) -> Option<usize> {
        let zeros = vec![0.0; self.residual_norms.len()];
        let removed = removed_index.map(|index| {
            (
                &self.active_rules[index],
                1.0 / self.active_rules[index].inverse_gram_row[index],
            )
        });
        let (loadings, scale) = removed.map_or((&zeros, 0.0), |(active_rule, scale)| {
            (&active_rule.loadings, scale)
        });
        let mut gains = zeros.clone();
        for (output, residual_products) in self.residual_products.iter().enumerate() {
            let weight =
                removed.map_or(0.0, |(active_rule, _)| active_rule.weights[output] * scale);
            let gain_terms = gains.iter_mut().zip(residual_products).zip(loadings);
            gain_terms.for_each(|((gain, residual_product), loading)| {
                *gain += (residual_product + weight * loading).powi(2)
            });
        }
        for ((gain, penalty), (residual_norm, loading)) in gains
            .iter_mut()
            .zip(self.problem.penalties)
            .zip(self.residual_norms.iter().zip(loadings))
        {
            *gain = *gain / (residual_norm + loading * loading * scale)
                - penalty * self.total_sum_of_squares;
        }
        let current = removed.map(|(active_rule, _)| active_rule.candidate_index);
        self.active_rules
            .iter()
            .map(|active_rule| active_rule.candidate_index)
            .filter(|&candidate| Some(candidate) != current)
            .chain(self.excluded_candidate)
            .chain(self.excluded.iter().copied())
            .for_each(|candidate| gains[candidate] = f64::NEG_INFINITY);
        // Require a minimum improvement, so that tied candidates cannot swap indefinitely.
        let mut best = (
            current.map_or(0.0, |current_index| gains[current_index])
                + 1e-7 * self.total_sum_of_squares,
            current,
        );
        for (candidate, &gain) in gains.iter().enumerate() {
            // The weight that the candidate would enter with, times a positive length.
            let get_pull = |output: usize| {
                let weight =
                    removed.map_or(0.0, |(active_rule, _)| active_rule.weights[output] * scale);
                self.residual_products[output][candidate] + weight * loadings[candidate]
            };
            if gain > best.0 && self.problem.signs[candidate].allows_effect(get_pull) {
                best = (gain, Some(candidate));
            }
        }
        best.1
    }

    /// Adds the best candidate, then swaps until convergence. The first `fixed_count` active rules
    /// are never swapped. Returns false if no candidate's gain exceeds its penalty.
    pub fn add_best_and_swap(&mut self, fixed_count: usize) -> bool {
        let initial_count = self.len();
        while self.len() <= initial_count {
            let Some(candidate_index) = self.find_best_candidate(None) else {
                return false;
            };
            self.add_candidate(candidate_index);
            self.swap_until_converged(fixed_count);
        }
        true
    }

    /// The active rules whose weights violate their sign constraints, as candidate indices.
    pub fn iter_sign_violations(&self) -> impl Iterator<Item = usize> {
        let violating = self.active_rules.iter().filter(|active_rule| {
            !self.problem.signs[active_rule.candidate_index]
                .allows_effect(|output| active_rule.weights[output])
        });
        violating.map(|active_rule| active_rule.candidate_index)
    }

    /// Excludes violating members one at a time, as each removal changes the others' weights.
    pub fn remove_sign_violations(&mut self, is_removable: impl Fn(usize) -> bool) {
        loop {
            let violation = self.iter_sign_violations().find(|&c| is_removable(c));
            let Some(index) = self
                .active_rules
                .iter()
                .position(|m| Some(m.candidate_index) == violation)
            else {
                return;
            };
            self.excluded.extend(violation);
            self.remove_active_rule(index);
        }
    }

    fn swap_until_converged(&mut self, fixed_count: usize) {
        while let Some((index, replacement)) = (fixed_count..self.len()).find_map(|index| {
            self.find_best_candidate(Some(index))
                .filter(|&best| best != self.active_rules[index].candidate_index)
                .map(|best| (index, best))
        }) {
            self.remove_active_rule(index);
            self.add_candidate(replacement);
        }
        let fixed_candidates: Vec<usize> = self.active_rules[..fixed_count]
            .iter()
            .map(|m| m.candidate_index)
            .collect();
        self.remove_sign_violations(|candidate| !fixed_candidates.contains(&candidate));
    }

    /// Escapes optima that no single swap improves: excludes each active rule in turn, solves
    /// again, and keeps the result if its loss is lower.
    pub fn escape_local_optimum(&mut self, fixed_count: usize) {
        let solve_without = |solver: &Self, index: usize| {
            let mut trial = solver.clone();
            trial.excluded_candidate = Some(trial.active_rules[index].candidate_index);
            trial.remove_active_rule(index);
            trial.add_best_and_swap(fixed_count).then_some(())?;
            trial.excluded_candidate = None;
            trial.swap_until_converged(fixed_count);
            (trial.loss_reduction > solver.loss_reduction + 1e-7 * solver.total_sum_of_squares)
                .then_some(trial)
        };
        while let Some(improved) =
            (fixed_count..self.len()).find_map(|index| solve_without(self, index))
        {
            *self = improved;
        }
    }

    pub fn to_solution(&self) -> SubsetSolution {
        let mut intercepts = self.target_means.clone();
        let mut selected = vec![];
        for active_rule in &self.active_rules {
            let mut weights = active_rule.weights.clone();
            self.problem.signs[active_rule.candidate_index].project_effects(&mut weights);
            subtract_scaled(
                &mut intercepts,
                self.support_counts[active_rule.candidate_index] / self.row_count,
                &weights,
            );
            selected.push((active_rule.candidate_index, weights));
        }
        SubsetSolution {
            intercepts,
            selected,
        }
    }
}

#[cfg(test)]
mod tests;

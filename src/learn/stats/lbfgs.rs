//! Minimises a smooth convex function by L-BFGS with a backtracking line search.

use std::collections::VecDeque;

const HISTORY_LENGTH: usize = 8;
const MAX_ITERATIONS: usize = 200;
/// The search stops once a step lowers the value by less than this fraction.
const RELATIVE_TOLERANCE: f64 = 1e-9;

/// A step, and the change in the gradient over it.
type Correction = (Vec<f64>, Vec<f64>);

fn compute_dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// `a + factor * b`.
fn add_scaled(a: &[f64], factor: f64, b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a + factor * b).collect()
}

/// `gradient` times the inverse Hessian that `history` implies. Its newest entry is first.
fn apply_inverse_hessian(history: &VecDeque<Correction>, gradient: &[f64]) -> Vec<f64> {
    let (mut direction, mut factors) = (gradient.to_vec(), vec![]);
    for (step, change) in history {
        let factor = compute_dot(step, &direction) / compute_dot(step, change);
        direction = add_scaled(&direction, -factor, change);
        factors.push(factor);
    }
    let scale = match history.front() {
        Some((step, change)) => compute_dot(step, change) / compute_dot(change, change),
        None => compute_dot(gradient, gradient).sqrt().max(1.0).recip(),
    };
    direction.iter_mut().for_each(|value| *value *= scale);
    for ((step, change), factor) in history.iter().zip(factors).rev() {
        let correction = compute_dot(change, &direction) / compute_dot(step, change);
        direction = add_scaled(&direction, factor - correction, step);
    }
    direction
}

/// The minimum's position and value, from the origin. `evaluate` returns a value and its gradient.
pub fn find_minimum(
    dimension: usize,
    evaluate: impl Fn(&[f64]) -> (f64, Vec<f64>),
) -> (Vec<f64>, f64) {
    let (mut position, mut history) = (vec![0.0; dimension], VecDeque::new());
    let (mut value, mut gradient) = evaluate(&position);
    for _ in 0..MAX_ITERATIONS {
        let direction = apply_inverse_hessian(&history, &gradient);
        let slope = compute_dot(&gradient, &direction);
        let try_step = |halving_count: i32| {
            let step_size = 0.5_f64.powi(halving_count);
            let next_position = add_scaled(&position, -step_size, &direction);
            let (next_value, next_gradient) = evaluate(&next_position);
            let is_sufficient = next_value <= value - 1e-4 * step_size * slope;
            is_sufficient.then_some((next_position, next_value, next_gradient))
        };
        let Some((next_position, next_value, next_gradient)) = (0..30).find_map(try_step) else {
            break;
        };
        let step = add_scaled(&next_position, -1.0, &position);
        let change = add_scaled(&next_gradient, -1.0, &gradient);
        let has_converged = value - next_value <= RELATIVE_TOLERANCE * value.abs()
            || compute_dot(&step, &change) <= 0.0;
        (position, value, gradient) = (next_position, next_value, next_gradient);
        if has_converged {
            break;
        }
        history.push_front((step, change));
        history.truncate(HISTORY_LENGTH);
    }
    (position, value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_minimum_of_ill_conditioned_quadratic() {
        let (position, value) = find_minimum(2, |x| {
            let (a, b) = (x[0] - 3.0, x[1] + 2.0);
            (1.0 + a * a + 500.0 * b * b, vec![2.0 * a, 1000.0 * b])
        });
        assert!((position[0] - 3.0).abs() < 1e-4 && (position[1] + 2.0).abs() < 1e-4);
        assert!((value - 1.0).abs() < 1e-8);
    }
}

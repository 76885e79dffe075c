//! The selector on small problems whose optimum is computed separately.

use fastrand::Rng;

use super::*;

fn make_solver<'a>(row_bitsets: &'a [[u64; 1]], targets: &'a [f32]) -> SubsetSolver<'a, [u64; 1]> {
    SubsetSolver::new(SelectionProblem {
        row_bitsets,
        penalties: &[0.0; 32][..row_bitsets.len()],
        signs: &[SignConstraint::Free; 32][..row_bitsets.len()],
        targets,
        output_count: 1,
    })
}

fn compute_loss(row_bitsets: &[[u64; 1]], targets: &[f32], solution: &SubsetSolution) -> f64 {
    let error = |(row, target): (usize, &f32)| {
        let effects = solution
            .selected
            .iter()
            .map(|(index, w)| w[0] * (row_bitsets[*index][0] >> row & 1) as f64);
        (solution.intercepts[0] + effects.sum::<f64>() - f64::from(*target)).powi(2)
    };
    let shrinkage: f64 = solution
        .selected
        .iter()
        .map(|(_, w)| RIDGE_PENALTY * targets.len() as f64 * w[0] * w[0])
        .sum();
    targets.iter().enumerate().map(error).sum::<f64>() + shrinkage
}

#[test]
fn swap_replaces_suboptimal_greedy_choice() {
    // The targets are 0.1 + 0.4 × the first rule + 0.3 × the second. The third is the best single
    // rule.
    let row_bitsets = [[0b0000_1111], [0b0011_0011], [0b0001_1111]];
    let targets = [0.8, 0.8, 0.5, 0.5, 0.4, 0.4, 0.1, 0.1];
    let mut solver = make_solver(&row_bitsets, &targets);
    solver.add_best_and_swap(0);
    solver.add_best_and_swap(0);
    let SubsetSolution {
        intercepts: base,
        mut selected,
    } = solver.to_solution();
    selected.sort_by_key(|(index, _)| *index);
    let found = [base[0], selected[0].1[0], selected[1].1[0]];
    assert!(
        found
            .iter()
            .zip([0.1, 0.4, 0.3])
            .all(|(a, b)| (a - b).abs() < 0.005),
        "{found:?}"
    );
}

#[test]
fn redundant_rule_is_not_swapped_for_active_rule() {
    // The second and third rules explain the targets fully, so the first is redundant.
    let row_bitsets = [[0b0001_1111], [0b0000_1111], [0b0011_0011]];
    let targets = [0.8, 0.8, 0.5, 0.5, 0.4, 0.4, 0.1, 0.1];
    let mut solver = SubsetSolver::new(SelectionProblem {
        row_bitsets: &row_bitsets,
        penalties: &[0.01; 3],
        signs: &[SignConstraint::Free; 3],
        targets: &targets,
        output_count: 1,
    });
    (0..3).for_each(|index| solver.add_candidate(index));
    assert_eq!(solver.find_best_candidate(Some(0)), Some(0));
}

/// The least penalised loss of `subset`, by cyclic coordinate solver on the rows themselves, which
/// shares no arithmetic with [`SubsetSolver`].
fn compute_optimal_loss(row_bitsets: &[[u64; 1]], targets: &[f32], subset: &[usize]) -> f64 {
    let row_count = targets.len() as f64;
    let mut residuals: Vec<f64> = targets.iter().map(|&target| target.into()).collect();
    let intercept = (u64::MAX, 0.0);
    let columns = subset
        .iter()
        .map(|&index| (row_bitsets[index][0], RIDGE_PENALTY * row_count));
    let columns: Vec<(u64, f64)> = columns.chain([intercept]).collect();
    let mut weights = vec![0.0; columns.len()];
    let mut max_step = f64::INFINITY;
    while max_step > 1e-6 {
        max_step = 0.0;
        for (weight, &(bitset, ridge)) in weights.iter_mut().zip(&columns) {
            let iter_rows = || (0..targets.len()).filter(|row| bitset >> row & 1 == 1);
            let gradient = iter_rows().map(|row| residuals[row]).sum::<f64>() - ridge * *weight;
            let step = gradient / (f64::from(bitset.count_ones()) + ridge);
            iter_rows().for_each(|row| residuals[row] -= step);
            *weight += step;
            max_step = max_step.max(step.abs());
        }
    }
    let penalties = weights
        .iter()
        .zip(&columns)
        .map(|(weight, (_, ridge))| ridge * weight * weight);
    sum_squares(&residuals) + penalties.sum::<f64>()
}

/// 20 overlapping rules on 64 rows, and targets that depend on all of them.
fn generate_problem(seed: u64) -> (Vec<[u64; 1]>, Vec<f32>) {
    let mut rng = Rng::with_seed(seed);
    let parts: Vec<u64> = (0..8).map(|_| rng.u64(..)).collect();
    let row_bitsets: Vec<[u64; 1]> = (0..20)
        .map(|_| [parts[rng.usize(..8)] & parts[rng.usize(..8)]])
        .collect();
    let effects: Vec<f32> = row_bitsets.iter().map(|_| rng.f32() - 0.5).collect();
    let get_target = |row: u32| {
        let terms = row_bitsets.iter().zip(&effects);
        terms
            .map(|(bitset, effect)| (bitset[0] >> row & 1) as f32 * effect)
            .sum()
    };
    let targets = (0..64).map(get_target).collect();
    (row_bitsets, targets)
}

#[test]
fn the_selection_has_optimal_weights_and_no_single_swap_lowers_its_loss() {
    for seed in 0..12 {
        let (row_bitsets, targets) = generate_problem(seed);
        let mut solver = make_solver(&row_bitsets, &targets);
        (0..3).for_each(|_| assert!(solver.add_best_and_swap(0)));
        let initial_loss = compute_loss(&row_bitsets, &targets, &solver.to_solution());
        solver.escape_local_optimum(0);
        let solution = solver.to_solution();
        let actual_loss = compute_loss(&row_bitsets, &targets, &solution);
        let subset: Vec<usize> = solution.selected.iter().map(|(index, _)| *index).collect();
        // The selector ignores improvements below 1e-7 of the loss with no rule.
        let tolerance = 1e-7 * compute_optimal_loss(&row_bitsets, &targets, &[]);
        let optimal_loss = compute_optimal_loss(&row_bitsets, &targets, &subset);
        assert!(
            actual_loss <= optimal_loss.min(initial_loss) + tolerance,
            "seed {seed}"
        );
        for position in 0..subset.len() {
            for replacement in (0..row_bitsets.len()).filter(|index| !subset.contains(index)) {
                let mut swapped = subset.clone();
                swapped[position] = replacement;
                let swapped_loss = compute_optimal_loss(&row_bitsets, &targets, &swapped);
                assert!(
                    actual_loss <= swapped_loss + tolerance,
                    "seed {seed}: {swapped:?} beats {subset:?}"
                );
            }
        }
    }
}

#[test]
fn every_selected_weight_has_its_required_sign() {
    for seed in 0..40 {
        let (row_bitsets, targets) = generate_problem(seed);
        let mut solver = SubsetSolver::new(SelectionProblem {
            row_bitsets: &row_bitsets,
            penalties: &[0.0; 20],
            signs: &[SignConstraint::Signed {
                class: 0,
                sign: 1.0,
            }; 20],
            targets: &targets,
            output_count: 1,
        });
        while solver.len() < 8 && solver.add_best_and_swap(0) {}
        solver.escape_local_optimum(0);
        let selected = solver.to_solution().selected;
        assert!(
            selected.iter().all(|(_, weights)| weights[0] >= 0.0),
            "seed {seed}"
        );
        let mean = targets.iter().sum::<f32>() / 64.0;
        let has_positive_effect = |[bitset]: &[u64; 1]| {
            let rows = (0..64).filter(|row| bitset >> row & 1 == 1);
            rows.map(|row| targets[row] - mean).sum::<f32>() > 0.0
        };
        assert_eq!(
            !selected.is_empty(),
            row_bitsets.iter().any(has_positive_effect),
            "seed {seed}"
        );
    }
}

//! The cases used to score a test at a node, in evaluation order, and the scoring criteria.

use crate::{
    data::RowIndex,
    learn::{
        branch::node_rows::Branch,
        hyperparameters::{CUTOFF_BANDWIDTH, MIN_SAMPLE_ROWS},
        stats::probs::{add_elementwise, compute_mean_and_std, logit, to_probs},
    },
    task::ClassId,
    tree::{Criterion, Probs, Side, argmax, compute_gini},
    util::math::logistic,
};

/// The weight of each class on each side, as `[no, yes]`.
pub type ContingencyTable = [Vec<f64>; 2];

const MAX_CUTOFF_CANDIDATES: usize = 64;

#[derive(Clone)]
pub struct WeightedCase {
    pub row: RowIndex,
    pub class: ClassId,
    /// The weight that this case adds to each class on its side.
    pub class_weights: Probs,
}

impl WeightedCase {
    /// The row as a column index.
    pub fn get_row_index(&self) -> usize {
        self.row as usize
    }
}

/// Orders rows by a seeded hash, so that every node uses the same order and reuses cached texts and
/// answers.
pub fn shuffle_rows(rows: impl Iterator<Item = RowIndex>, seed: u64) -> Vec<RowIndex> {
    let mut rows: Vec<RowIndex> = rows.collect();
    rows.sort_by_cached_key(|&row| {
        fastrand::Rng::with_seed(seed.rotate_left(32) ^ u64::from(row)).u64(..)
    });
    rows
}

/// The labelled rows of `branch` that pass `is_usable`, interleaved by class so that a short prefix
/// includes rare classes.
pub fn collect_labelled_cases(
    branch: &Branch,
    is_usable: impl Fn(RowIndex) -> bool,
) -> Vec<WeightedCase> {
    let class_count = branch.state.get_task().classes.len();
    let rows = branch
        .data
        .rows
        .iter()
        .copied()
        .filter(|&row| branch.teacher.get_label(row).is_some() && is_usable(row));
    let mut seen_counts = vec![0; class_count];
    let mut cases: Vec<(u32, WeightedCase)> = vec![];
    for row in shuffle_rows(rows, branch.state.get_options().seed) {
        let Some(class) = branch.teacher.get_label(row) else {
            continue;
        };
        let class_weights = (0..class_count)
            .map(|other| f64::from(other == class) * branch.teacher.get_weight(row))
            .collect();
        seen_counts[class] += 1;
        cases.push((
            seen_counts[class],
            WeightedCase {
                row,
                class,
                class_weights,
            },
        ));
    }
    cases.sort_by_key(|(rank_in_class, _)| *rank_in_class);
    cases.into_iter().map(|(_, case)| case).collect()
}

/// The first `count` of `cases`, reweighted to the class totals of all `cases`.
pub fn take_reweighted(cases: &[WeightedCase], count: usize) -> Vec<WeightedCase> {
    let prefix = &cases[..count.min(cases.len())];
    let (totals, prefix_totals) = (sum_class_weights(cases), sum_class_weights(prefix));
    let reweight = |case: &WeightedCase| WeightedCase {
        class_weights: (0..totals.len())
            .map(|c| case.class_weights[c] * totals[c] / prefix_totals[c].max(f64::MIN_POSITIVE))
            .collect(),
        ..*case
    };
    prefix.iter().map(reweight).collect()
}

pub fn sum_class_weights(cases: &[WeightedCase]) -> Vec<f64> {
    let mut sum = vec![0.0; cases.first().map_or(0, |case| case.class_weights.len())];
    cases
        .iter()
        .for_each(|case| add_elementwise(&mut sum, &case.class_weights));
    sum
}

/// `yes_fractions` gives the fraction of each case that goes to the yes side.
fn build_soft_contingency(
    cases: &[WeightedCase],
    yes_fractions: impl Iterator<Item = f64>,
) -> ContingencyTable {
    let totals = sum_class_weights(cases);
    let mut yes = vec![0.0; totals.len()];
    for (case, fraction) in cases.iter().zip(yes_fractions) {
        yes.iter_mut()
            .zip(&case.class_weights)
            .for_each(|(sum, weight)| *sum += fraction * weight);
    }
    [
        totals
            .iter()
            .zip(&yes)
            .map(|(totals, yes)| (totals - yes).max(0.0))
            .collect(),
        yes,
    ]
}

pub fn build_contingency(cases: &[WeightedCase], sides: &[Side]) -> ContingencyTable {
    build_soft_contingency(
        cases,
        sides.iter().map(|side| f64::from(*side == Side::Yes)),
    )
}

fn compute_weighted_impurity(groups: &[Vec<f64>], impurity: fn(&[f64]) -> f64) -> f64 {
    let size = |group: &Vec<f64>| group.iter().sum::<f64>();
    let weighted_impurities = groups
        .iter()
        .map(|group| size(group) * impurity(&to_probs(group.iter().copied())));
    weighted_impurities.sum::<f64>() / groups.iter().map(size).sum::<f64>().max(f64::MIN_POSITIVE)
}

fn compute_entropy(probs: &[f64]) -> f64 {
    -probs
        .iter()
        .filter(|p| **p > 0.0)
        .map(|p| p * p.log2())
        .sum::<f64>()
}

/// The mean Gini impurity of `groups`, weighted by size.
pub fn compute_weighted_gini(groups: &[Vec<f64>]) -> f64 {
    compute_weighted_impurity(groups, compute_gini)
}

/// The score of a split under `criterion`. Higher is better, and 0 means no improvement.
pub fn score_split(contingency: &ContingencyTable, criterion: Criterion) -> f64 {
    let parent = [contingency[0]
        .iter()
        .zip(&contingency[1])
        .map(|(no, yes)| no + yes)
        .collect()];
    match criterion {
        Criterion::Gini => compute_weighted_gini(&parent) - compute_weighted_gini(contingency),
        Criterion::GainRatio => {
            let sizes = to_probs(contingency.iter().map(|side| side.iter().sum()));
            (compute_weighted_impurity(&parent, compute_entropy)
                - compute_weighted_impurity(contingency, compute_entropy))
                / compute_entropy(&sizes).max(1e-6)
        }
    }
}

/// The largest chi-squared statistic of one class against the rest, if `contingency` was measured
/// on `row_count` rows.
pub fn compute_chi_squared(contingency: &ContingencyTable, row_count: usize) -> f64 {
    let compute_phi_squared = |class: usize| {
        let table = contingency
            .each_ref()
            .map(|side| vec![side[class], side.iter().sum::<f64>() - side[class]]);
        let gain = score_split(&table, Criterion::Gini);
        gain / (gain + compute_weighted_gini(&table)).max(1e-9)
    };
    row_count as f64
        * (0..contingency[0].len())
            .map(compute_phi_squared)
            .fold(0.0, f64::max)
}

/// The highest score of a split that separates one class from the rest.
pub fn compute_max_score(class_totals: &[f64], criterion: Criterion) -> f64 {
    let score_class = |class: usize| {
        let (mut no, mut yes) = (class_totals.to_vec(), vec![0.0; class_totals.len()]);
        std::mem::swap(&mut no[class], &mut yes[class]);
        score_split(&[no, yes], criterion)
    };
    (0..class_totals.len()).map(score_class).fold(0.0, f64::max)
}

/// The class whose rate on the yes side most exceeds its rate on the no side.
pub fn find_target_class([no, yes]: &ContingencyTable) -> ClassId {
    let (no, yes) = (to_probs(no.iter().copied()), to_probs(yes.iter().copied()));
    argmax(yes.iter().zip(no).map(|(yes, no)| yes - no))
}

/// Fits the cut-off on the probability of "yes", since a small model ranks well but is poorly
/// calibrated. A soft split favours cut-offs with a wide margin.
pub fn fit_cutoff(cases: &[WeightedCase], answers: &[Option<f64>], criterion: Criterion) -> f64 {
    let answered = cases
        .iter()
        .zip(answers)
        .filter_map(|(case, answer)| Some((case.clone(), logit((*answer)?))));
    let (cases, logits): (Vec<WeightedCase>, Vec<f64>) = answered.unzip();
    let relative_bandwidth =
        CUTOFF_BANDWIDTH.0 + CUTOFF_BANDWIDTH.1 / logits.len().max(MIN_SAMPLE_ROWS) as f64;
    let bandwidth = relative_bandwidth * compute_mean_and_std(&logits).1;
    let mut sorted = logits.clone();
    sorted.sort_by(f64::total_cmp);
    sorted.dedup();
    let thresholds = sorted
        .windows(2)
        .step_by(sorted.len() / MAX_CUTOFF_CANDIDATES + 1)
        .map(|pair| pair[0].midpoint(pair[1]));
    let score = |threshold: f64| {
        score_split(
            &build_soft_contingency(
                &cases,
                logits.iter().map(|x| logistic((x - threshold) / bandwidth)),
            ),
            criterion,
        )
    };
    let best = thresholds
        .map(|threshold| (score(threshold), threshold))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    best.map_or(0.5, |(_, threshold)| logistic(threshold))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn make_cases(classes: &[ClassId]) -> Vec<WeightedCase> {
        let case = |(row, &class): (RowIndex, &ClassId)| WeightedCase {
            row,
            class,
            class_weights: vec![1.0 - class as f64, class as f64],
        };
        (0..).zip(classes).map(case).collect()
    }

    #[test]
    fn gini_and_gain_ratio_match_reference_values() {
        let contingency = [vec![2.0, 4.0], vec![2.0, 0.0]];
        // Gini falls from 1/2 to 3/4 × 4/9. The information gain is 0.3113 bits and the split
        // information is 0.8113.
        assert!((score_split(&contingency, Criterion::Gini) - 1.0 / 6.0).abs() < 1e-9);
        assert!((score_split(&contingency, Criterion::GainRatio) - 0.3837).abs() < 1e-4);
        assert_eq!(find_target_class(&contingency), 0);
        // 8 × (2 × 0 - 4 × 2)² / (6 × 2 × 4 × 4)
        assert!((compute_chi_squared(&contingency, 8) - 8.0 / 3.0).abs() < 1e-9);
    }

    #[test]
    fn cutoff_separates_classes_when_all_scores_exceed_half() {
        let answers = [Some(0.6), Some(0.65), None, Some(0.9), Some(0.95)];
        let actual = fit_cutoff(&make_cases(&[0, 0, 0, 1, 1]), &answers, Criterion::Gini);
        assert!((0.7..0.85).contains(&actual), "{actual}");
    }

    #[test]
    fn balanced_prefix_is_reweighted_to_class_totals() {
        assert_eq!(
            sum_class_weights(&take_reweighted(&make_cases(&[0, 1, 0, 0, 0]), 2)),
            [4.0, 1.0]
        );
    }
}

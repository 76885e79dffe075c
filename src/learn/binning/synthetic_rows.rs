//! Synthetic rows for a task without data, used to estimate branch sizes.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::{
    data::{Column, Dataset, RowIndex, Table},
    learn::{
        hyperparameters::{MIN_SYNTHETIC_CATEGORY_SHARE, MIN_SYNTHETIC_SIDE_SHARE},
        stats::probs::logit,
    },
    task::{FeatureKind, NumberUnit, Task},
    tree::{Belief, FeatureEffect, NodeId, TreeState},
    util::math::logistic,
};

const SYNTHETIC_ROW_COUNT: usize = 4000;
/// The slope of the logit of a position in the range against the logit of its quantile level, where
/// the model gives none. It has the quartiles of a triangular distribution.
const DEFAULT_SPREAD: f64 = 0.55;
/// The least fraction of the range on each side of a median that is stated alone.
const MIN_MEDIAN_MARGIN: f64 = 0.02;

/// What the survey says about the distribution of one feature.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StatedDistribution {
    quantiles: Vec<(f64, f64)>,
    shares: Vec<(String, f64)>,
    threshold: Option<f64>,
}

/// By feature name.
pub type StatedDistributions = BTreeMap<String, StatedDistribution>;

pub fn collect_stated_distributions(state: &TreeState) -> StatedDistributions {
    let to_entry = |belief: &Belief| {
        let distribution = StatedDistribution {
            quantiles: belief.reference.quantiles.clone(),
            shares: belief.reference.shares.clone(),
            threshold: belief.get_threshold(),
        };
        (distribution != StatedDistribution::default())
            .then(|| (belief.feature.clone(), distribution))
    };
    let survey = state[NodeId::ROOT].beliefs.iter();
    survey.filter_map(to_entry).collect()
}

/// Columns are independent. Where `distributions` has no entry, categories are uniform, and numbers
/// follow a symmetric triangular distribution over their range.
pub fn sample_synthetic_rows(
    task: &Task,
    distributions: &StatedDistributions,
    seed: u64,
) -> Dataset {
    let mut rng = Rng::with_seed(seed);
    let columns = task.features.iter().map(|feature| {
        let distribution = distributions.get(&feature.name).cloned();
        (distribution.unwrap_or_default()).sample_column(&feature.kind, &mut rng)
    });
    let mut table = Table {
        row_count: SYNTHETIC_ROW_COUNT,
        columns: columns.collect(),
    };
    table.compute_derived_columns(task);
    Dataset {
        table,
        labels: vec![None; SYNTHETIC_ROW_COUNT],
        working_rows: (0..SYNTHETIC_ROW_COUNT as RowIndex).collect(),
        ..Dataset::default()
    }
}

impl StatedDistribution {
    fn sample_column(&self, kind: &FeatureKind, rng: &mut Rng) -> Column {
        match kind {
            FeatureKind::Number {
                range: (0.0, 1.0), ..
            } if !self.shares.is_empty() => {
                let codes = self.sample_codes(&["0".into(), "1".into()], rng);
                Column::Number(codes.into_iter().map(f64::from).collect())
            }
            FeatureKind::Number { range, unit } => {
                let knots = self.compute_knots(*range);
                let sample_value = |_| {
                    let position = sample_position(&knots, rng);
                    let value = range.0 * (1.0 - position) + range.1 * position;
                    match unit {
                        NumberUnit::Decimal => value,
                        NumberUnit::Whole | NumberUnit::Date | NumberUnit::Time => value.round(),
                    }
                };
                Column::Number((0..SYNTHETIC_ROW_COUNT).map(sample_value).collect())
            }
            FeatureKind::Category { categories, .. } => {
                Column::Category(self.sample_codes(categories, rng))
            }
            FeatureKind::Text => Column::Text(vec![String::new(); SYNTHETIC_ROW_COUNT]),
        }
    }

    fn sample_codes(&self, categories: &[String], rng: &mut Rng) -> Vec<u32> {
        if self.shares.is_empty() || categories.is_empty() {
            let sample_code = |_| rng.u32(..categories.len().max(1) as u32);
            return (0..SYNTHETIC_ROW_COUNT).map(sample_code).collect();
        }
        let mut total = 0.0;
        let add_share = |category: &String| {
            let stated = self.shares.iter().find(|(name, _)| name == category);
            total += (stated.map_or(0.0, |entry| entry.1)).max(MIN_SYNTHETIC_CATEGORY_SHARE);
            total
        };
        let cumulative_shares: Vec<f64> = categories.iter().map(add_share).collect();
        let sample_code = |_| {
            let level = rng.f64() * total;
            cumulative_shares.partition_point(|share| *share < level) as u32
        };
        (0..SYNTHETIC_ROW_COUNT).map(sample_code).collect()
    }

    /// The quantile function, as the logit of a position in `range` at each logit of a level.
    fn compute_knots(&self, (low, high): (f64, f64)) -> Vec<(f64, Vec<f64>)> {
        if low >= high {
            return vec![];
        }
        let locate = |value: f64| logit((value - low) / (high - low));
        let quantiles = self.quantiles.iter();
        let mut knots: Vec<_> =
            (quantiles.map(|&(level, value)| (logit(level), locate(value)))).collect();
        match (&mut knots[..], self.threshold.map(locate)) {
            ([], Some(threshold)) => knots.push((0.0, threshold)),
            // A median says nothing of the spread, and a threshold has cases on both of its sides.
            ([(_, median)], Some(threshold)) => {
                let max_distance = -DEFAULT_SPREAD * logit(MIN_SYNTHETIC_SIDE_SHARE);
                *median = median.clamp(threshold - max_distance, threshold + max_distance);
            }
            // A median at an end of the range would put every row there.
            ([(_, median)], None) => {
                *median = median.clamp(logit(MIN_MEDIAN_MARGIN), -logit(MIN_MEDIAN_MARGIN));
            }
            _ => {}
        }
        (knots.into_iter().map(|(x, y)| (x, vec![y]))).collect()
    }
}

/// A position from 0 to 1 in a number's range.
fn sample_position(knots: &[(f64, Vec<f64>)], rng: &mut Rng) -> f64 {
    let (Some(first), Some(last)) = (knots.first(), knots.last()) else {
        return (rng.f64() + rng.f64()) / 2.0;
    };
    let level = logit(rng.f64());
    let tail_length = level - level.max(first.0).min(last.0);
    logistic(FeatureEffect::interpolate_curve(knots, level)[0] + DEFAULT_SPREAD * tail_length)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::task::tests::make_clinic_task;

    fn sample_feature(name: &str, distribution: StatedDistribution) -> Column {
        let task = make_clinic_task();
        let data = sample_synthetic_rows(&task, &[(name.into(), distribution)].into(), 0);
        data.table.columns[task.get_feature_index(name).unwrap()].clone()
    }

    fn compute_share_above(age: f64, quantiles: &[(f64, f64)], threshold: Option<f64>) -> f64 {
        let distribution = StatedDistribution {
            quantiles: quantiles.into(),
            shares: vec![],
            threshold,
        };
        let Column::Number(ages) = sample_feature("age", distribution) else {
            panic!("age is a number");
        };
        assert!(ages.iter().all(|age| (20.0..=80.0).contains(age)));
        ages.iter().filter(|value| **value > age).count() as f64 / ages.len() as f64
    }

    #[test]
    fn numbers_follow_the_stated_quantiles() {
        let quartiles = [(0.25, 25.5), (0.5, 30.5), (0.75, 60.5)];
        for (age, quantiles, threshold, expected) in [
            (50.0, &[][..], None, 0.5),
            (30.5, &[(0.5, 30.5)], None, 0.5),
            (21.5, &[(0.5, 20.0)], None, 0.4),
            (25.5, &quartiles, None, 0.75),
            (60.5, &quartiles, Some(70.0), 0.25),
            (70.5, &[], Some(70.5), 0.5),
            (70.5, &[(0.5, 20.0)], Some(70.5), MIN_SYNTHETIC_SIDE_SHARE),
        ] {
            let actual = compute_share_above(age, quantiles, threshold);
            assert!((actual - expected).abs() < 0.03, "{quantiles:?}: {actual}");
        }
    }

    #[test]
    fn categories_follow_the_stated_shares_and_all_occur() {
        let distribution = StatedDistribution {
            shares: vec![("never".into(), 0.8), ("current".into(), 0.2)],
            ..StatedDistribution::default()
        };
        let Column::Category(codes) = sample_feature("smoker", distribution) else {
            panic!("smoker is a category");
        };
        let never_count = codes.iter().filter(|code| **code == 0).count();
        assert!((never_count as f64 / codes.len() as f64 - 0.8).abs() < 0.03);
        assert!(codes.contains(&1) && codes.iter().all(|code| *code < 3));
    }
}

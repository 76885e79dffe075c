//! Selects a checklist's items with the rule selector, and rounds their weights to points.

use super::candidate_items::{BinDivision, FeatureItems};
use crate::{
    data::RowIndex,
    learn::{
        branch::node_rows::Branch,
        constraints::direction::get_direction,
        hyperparameters::{
            CHECKLIST_LABEL_WEIGHT, CHECKLIST_PROB_SMOOTHING, MAX_CHECKLIST_FEATURES,
            MAX_CHECKLIST_ROWS, PENALTY_PER_ITEM,
        },
        rule_selection::{
            binned_rows::FeatureBins,
            select::{SelectionProblem, SubsetSolver},
            signs::SignConstraint,
        },
        stats::bitset::{count_intersection, sum_over_bitsets},
        stats::resample::resample_by_weight,
    },
    task::ClassId,
    tree::{ChecklistItem, Condition, MAX_ITEM_POINTS, RoutingContext, TreeState},
};

/// The number of scales at which the least-squares weights are rounded.
const ROUNDING_SCALE_COUNT: u32 = 40;

/// A regression of one class's log-odds on the candidate items at a node.
pub struct ChecklistProblem<'a> {
    routing: RoutingContext<'a>,
    rows: Vec<RowIndex>,
    /// Centred, one for each of `rows`.
    targets: Vec<f64>,
    /// In task order.
    features: Vec<FeatureItems>,
    /// Each candidate's index in `features`, and its division. A positive weight makes the lower
    /// part score, and a negative one the upper part.
    candidates: Vec<(usize, BinDivision)>,
    row_bitsets: Vec<Vec<u64>>,
    signs: Vec<SignConstraint>,
}

/// The constraint that the fixed directions put on the weight of `condition` in a checklist whose
/// points count toward `class`. The weight is output 0.
pub fn get_weight_constraint(
    state: &TreeState,
    condition: &Condition,
    class: ClassId,
) -> SignConstraint {
    let is_binary = state.get_task().classes.len() == 2;
    match SignConstraint::from_conditions(state, std::slice::from_ref(condition)) {
        SignConstraint::Signed {
            class: directed_class,
            sign,
        } => match directed_class == class {
            true => SignConstraint::Signed { class: 0, sign },
            false if is_binary => SignConstraint::Signed {
                class: 0,
                sign: -sign,
            },
            // The total would have to be ordered for two classes at once.
            false => SignConstraint::Infeasible,
        },
        constraint => constraint,
    }
}

fn centre_values(values: &mut [f64]) {
    let mean = values.iter().sum::<f64>() / values.len().max(1) as f64;
    values.iter_mut().for_each(|value| *value -= mean);
}

/// Evenly spaced sampled rows of `branch`, and the centred target of each.
fn compute_targets(branch: &Branch, class: ClassId) -> (Vec<RowIndex>, Vec<f64>) {
    let sampled_rows = &branch.data.sampled_rows;
    let row_count = sampled_rows.len().min(MAX_CHECKLIST_ROWS);
    let indices = (0..row_count).map(|index| index * sampled_rows.len() / row_count);
    let data = &branch.teacher.training_sample.data;
    let indices = resample_by_weight(indices.collect(), |index| {
        data.get_weight(sampled_rows[index])
    });
    let compute_target = |index: usize| {
        let (row, prob) = (
            sampled_rows[index],
            branch.data.fitted_probs.get_row(index)[class],
        );
        let odds = (prob + CHECKLIST_PROB_SMOOTHING) / (1.0 - prob + CHECKLIST_PROB_SMOOTHING);
        let label = branch.teacher.get_label(row);
        let residual = label.map_or(0.0, |label| f64::from(label == class) - prob);
        (row, odds.ln() + CHECKLIST_LABEL_WEIGHT * residual)
    };
    let (rows, mut targets): (Vec<_>, Vec<_>) = indices.into_iter().map(compute_target).unzip();
    centre_values(&mut targets);
    (rows, targets)
}

impl<'a> ChecklistProblem<'a> {
    /// The points will count toward `class`. Vetoes and fixed directions apply to each item.
    pub fn new(branch: &Branch<'a>, class: ClassId) -> ChecklistProblem<'a> {
        let (state, teacher, task) = (branch.state, branch.teacher, branch.state.get_task());
        let sample = &teacher.training_sample;
        let (rows, targets) = compute_targets(branch, class);
        let build_items = |feature_index: usize| {
            let name = &task.features[feature_index].name;
            let bins =
                (teacher.get_bins(feature_index)).filter(|_| !branch.lacks_evidence(name))?;
            let feature_bins = match branch.find_model_threshold(name) {
                Some(threshold) if !sample.has_real_data && !bins.thresholds.is_empty() => {
                    FeatureBins::from_threshold(feature_index, bins, threshold)
                }
                _ => FeatureBins::new(feature_index, bins),
            };
            Some(FeatureItems::new(sample, feature_bins, &rows, &targets))
        };
        let feature_indices = state.iter_splittable_features(branch.node);
        let mut features: Vec<_> = feature_indices.filter_map(build_items).collect();
        features.sort_by(|a, b| b.max_gain.total_cmp(&a.max_gain));
        features.truncate(MAX_CHECKLIST_FEATURES);
        features.sort_by_key(FeatureItems::get_feature_index);

        let (mut candidates, mut row_bitsets, mut signs) = (vec![], vec![], vec![]);
        for (slot, feature) in features.iter().enumerate() {
            let name = &task.features[feature.get_feature_index()].name;
            let is_free = state.get_vetoes().is_empty() && get_direction(state, name).is_none();
            let get_constraint = |division: &BinDivision| {
                if is_free {
                    return SignConstraint::Free;
                }
                let [lower, upper] = [division.lower_bins, division.upper_bins]
                    .map(|bins| feature.decode_bins(bins, task));
                let is_vetoed =
                    |part: &Condition| state.find_veto(branch.node, &part.test).is_some();
                match is_vetoed(&lower) || is_vetoed(&upper) {
                    true => SignConstraint::Infeasible,
                    false => get_weight_constraint(state, &lower, class),
                }
            };
            candidates.extend(feature.divisions.iter().map(|&division| (slot, division)));
            signs.extend(feature.divisions.iter().map(get_constraint));
            row_bitsets.extend(feature.compute_row_bitsets());
        }
        let routing = state.make_routing_context(&sample.data.table);
        ChecklistProblem {
            routing,
            rows,
            targets,
            features,
            candidates,
            row_bitsets,
            signs,
        }
    }

    /// At most `max_items` items, in task order.
    pub fn fit_items(&self, max_items: usize) -> Vec<ChecklistItem> {
        if self.candidates.is_empty() {
            return vec![];
        }
        // The solver reduces its ridge penalty when the targets' mean is near 0 or 1.
        let targets: Vec<f32> = self
            .targets
            .iter()
            .map(|&target| target as f32 + 0.5)
            .collect();
        let penalties = vec![PENALTY_PER_ITEM; self.candidates.len()];
        let mut solver = SubsetSolver::new(SelectionProblem {
            row_bitsets: &self.row_bitsets,
            penalties: &penalties,
            signs: &self.signs,
            targets: &targets,
            output_count: 1,
        });
        while solver.len() < max_items && solver.add_best_and_swap(0) {}
        let mut selected = solver.to_solution().selected;
        selected.sort_by_key(|(candidate, _)| *candidate);
        let (candidates, weights): (Vec<usize>, Vec<f64>) = selected
            .into_iter()
            .map(|(candidate, weights)| (candidate, weights[0]))
            .unzip();
        let points = self.round_weights(&candidates, &weights);
        let pairs = candidates.into_iter().zip(points);
        pairs
            .map(|(candidate, points)| self.build_item(candidate, points))
            .collect()
    }

    /// Each feature's best item to add to `items`, by the correlation of the new total with the
    /// targets, best first.
    pub fn rank_additions(&self, items: &[ChecklistItem]) -> Vec<ChecklistItem> {
        let compute_total = self.routing.compile_checklist(items);
        let mut totals: Vec<f64> = self
            .rows
            .iter()
            .map(|&row| compute_total(row).into())
            .collect();
        centre_values(&mut totals);
        let compute_product =
            |values: &[f64]| -> f64 { totals.iter().zip(values).map(|(a, b)| a * b).sum() };
        let (total_variance, total_covariance) =
            (compute_product(&totals), compute_product(&self.targets));
        let target_products = sum_over_bitsets(&self.row_bitsets, &self.targets);
        let total_products = sum_over_bitsets(&self.row_bitsets, &totals);

        let mut scored = vec![];
        for (candidate, sign) in self.signs.iter().enumerate() {
            let item_variance = self.compute_covariance(candidate, candidate);
            let weights = (1..=MAX_ITEM_POINTS)
                .map(f64::from)
                .flat_map(|points| [points, -points]);
            for weight in weights.filter(|&weight| sign.allows_effect(|_| weight)) {
                let variance = total_variance
                    + weight * (2.0 * total_products[candidate] + weight * item_variance);
                let covariance = total_covariance + weight * target_products[candidate];
                scored.push((covariance / variance.max(1.0).sqrt(), candidate, weight));
            }
        }
        // Rounding makes a tie between weights, as for a first item, keep the smallest.
        scored.sort_by(|a, b| (b.0 as f32).total_cmp(&(a.0 as f32)));
        let (mut additions, mut is_listed) = (vec![], vec![false; self.features.len()]);
        for (_, candidate, weight) in scored {
            let slot = self.candidates[candidate].0;
            if is_listed[slot] {
                continue;
            }
            let addition = self.build_item(candidate, weight);
            let is_repeat = |item: &ChecklistItem| {
                item.condition
                    .test
                    .is_equivalent_to(&addition.condition.test, self.routing.task)
            };
            if !items.iter().any(is_repeat) {
                is_listed[slot] = true;
                additions.push(addition);
            }
        }
        additions
    }

    /// The signed points, among the roundings of `weights` at several scales, whose total
    /// correlates best with the targets.
    fn round_weights(&self, candidates: &[usize], weights: &[f64]) -> Vec<f64> {
        let bitsets: Vec<&[u64]> = candidates
            .iter()
            .map(|&candidate| &self.row_bitsets[candidate][..])
            .collect();
        let target_products = sum_over_bitsets(&bitsets, &self.targets);
        let build_gram_row = |&a: &usize| {
            candidates
                .iter()
                .map(|&b| self.compute_covariance(a, b))
                .collect()
        };
        let gram_matrix: Vec<Vec<f64>> = candidates.iter().map(build_gram_row).collect();
        let max_weight = weights
            .iter()
            .fold(f64::MIN_POSITIVE, |max, weight| weight.abs().max(max));
        let max_points = f64::from(MAX_ITEM_POINTS);
        let (mut best_correlation, mut best_points) = (f64::NEG_INFINITY, vec![]);
        for step in 1..=ROUNDING_SCALE_COUNT {
            let scale =
                2.0 * max_points * f64::from(step) / f64::from(ROUNDING_SCALE_COUNT) / max_weight;
            let round_weight = |weight: &f64| {
                (weight.abs() * scale)
                    .round()
                    .clamp(1.0, max_points)
                    .copysign(*weight)
            };
            let points: Vec<f64> = weights.iter().map(round_weight).collect();
            let compute_product =
                |values: &[f64]| -> f64 { points.iter().zip(values).map(|(a, b)| a * b).sum() };
            let gram_products: Vec<f64> =
                gram_matrix.iter().map(|row| compute_product(row)).collect();
            let correlation =
                compute_product(&target_products) / compute_product(&gram_products).sqrt();
            // A multiple of earlier points ties with them, and must not replace them.
            if correlation > best_correlation + 1e-9 {
                (best_correlation, best_points) = (correlation, points);
            }
        }
        best_points
    }

    /// The centred inner product of two candidates' indicators.
    fn compute_covariance(&self, a: usize, b: usize) -> f64 {
        let (a, b) = (&self.row_bitsets[a], &self.row_bitsets[b]);
        count_intersection(a, b)
            - count_intersection(a, a) * count_intersection(b, b) / self.rows.len() as f64
    }

    fn build_item(&self, candidate: usize, signed_points: f64) -> ChecklistItem {
        let (slot, division) = self.candidates[candidate];
        let bins = if signed_points > 0.0 {
            division.lower_bins
        } else {
            division.upper_bins
        };
        ChecklistItem {
            condition: self.features[slot].decode_bins(bins, self.routing.task),
            points: signed_points.abs() as u32,
        }
    }
}

//! TreePrompt: fits a boosted ensemble, then selects as rules the few nodes that best approximate
//! it.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    data::{Dataset, RowIndex},
    learn::{
        constraints::direction::{format_direction, get_direction},
        error::LearnError,
        hyperparameters::{DEFAULT_MAX_RULES, MIN_LABELS_FOR_RULES},
        learner::Learner,
        rule_selection::{
            binned_rows::{FeatureBins, decode_rule},
            cache::RulePathInputs,
            rule_path::{RulePathResult, expand_outputs},
            select::{SelectionProblem, SubsetSolution, SubsetSolver},
            signs::SignConstraint,
        },
        stats::bitset::{count_intersection, pack_bits},
    },
    task::ClassId,
    tree::{Author, Condition, NodeId, RoutingContext, Rule, RuleMask, RuleSet, TreeState},
    util::{job_handle::JobHandle, sync::lock_ignoring_poison},
};

/// How to choose the number of rules.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RuleCount {
    Elbow,
    AtMost(usize),
    /// Keeps the existing rules and refits their effects.
    RefitExisting,
}

/// The session's rule set with its label counts recomputed.
pub fn recount_rules(learner: &Learner, state: &TreeState) -> Option<RuleSet> {
    let (mut rule_set, data) = (state.get_rule_set()?.clone(), learner.get_dataset()?);
    let routing = state.make_routing_context(&data.table);
    rule_set.label_counts = count_labels_by_mask(
        &rule_set,
        routing,
        &collect_labelled_rows(state, data, &rule_set.scope),
    );
    Some(rule_set)
}

/// [`collect_labelled_rows`], or an error if there are fewer than `MIN_LABELS_FOR_RULES` or
/// only one class.
pub fn require_labelled_rows(
    learner: &Learner,
    state: &TreeState,
    scope: &[Condition],
) -> Result<Vec<(RowIndex, ClassId)>, LearnError> {
    let data = learner
        .get_dataset()
        .ok_or(LearnError::InsufficientLabels(0))?;
    let labelled = collect_labelled_rows(state, data, scope);
    let max_class_count = (0..state.get_task().classes.len())
        .map(|class| labelled.iter().filter(|l| l.1 == class).count())
        .max();
    match labelled.len() < MIN_LABELS_FOR_RULES || max_class_count == Some(labelled.len()) {
        true => Err(LearnError::InsufficientLabels(labelled.len())),
        false => Ok(labelled),
    }
}

pub fn get_or_fit_rule_path(
    learner: &Learner,
    state: &TreeState,
    labelled: &[(RowIndex, ClassId)],
    max_rules: usize,
    handle: &JobHandle,
) -> Result<Arc<RulePathResult>, LearnError> {
    let (task, training_sample) = (state.get_task(), learner.get_training_sample(state));
    let feature_indices = state.iter_splittable_features(NodeId::ROOT);
    let feature_bins = feature_indices.filter_map(|feature_index| {
        Some(FeatureBins::new(
            feature_index,
            training_sample.bins[feature_index].as_ref()?,
        ))
    });
    let feature_bins: Vec<FeatureBins> = feature_bins
        .map(|bins| bins.with_missing_test(&training_sample, state))
        .collect();
    let (seed, max_rules) = (state.get_options().seed, max_rules.max(DEFAULT_MAX_RULES));
    let features = feature_bins
        .iter()
        .map(|bins| (bins.feature_index, bins.allows_missing_test))
        .collect();
    let inputs = RulePathInputs {
        task: task.clone(),
        features,
        directions: task
            .features
            .iter()
            .map(|feature| get_direction(state, &feature.name))
            .collect(),
        labelled: labelled.to_vec(),
        seed,
        max_rules,
    };
    let lock_cache = || lock_ignoring_poison(&learner.rule_path_cache.0);
    if let Some((_, rule_path)) = lock_cache()
        .as_ref()
        .filter(|(cached_inputs, _)| *cached_inputs == inputs)
    {
        return Ok(rule_path.clone());
    }
    let rule_path = RulePathResult::new(
        &training_sample,
        feature_bins,
        state,
        labelled.to_vec(),
        max_rules,
        handle,
    )?;
    let rule_path = Arc::new(rule_path);
    *lock_cache() = Some((inputs, rule_path.clone()));
    Ok(rule_path)
}

/// Fits rules to the rows in `draft.scope`. Rules written by the expert are kept, and vetoed
/// rules are excluded.
pub fn distill_rules(
    learner: &Learner,
    state: &TreeState,
    draft: RuleSet,
    rule_count: RuleCount,
    handle: &JobHandle,
) -> Result<RuleSet, LearnError> {
    let labelled = require_labelled_rows(learner, state, &draft.scope)?;
    let requested_count = if let RuleCount::AtMost(count) = rule_count {
        count
    } else {
        0
    };
    let rule_path = get_or_fit_rule_path(
        learner,
        state,
        &labelled,
        requested_count.max(draft.curve.auc.len()),
        handle,
    )?;
    let (candidates, task, training_sample) = (
        &rule_path.candidates,
        state.get_task(),
        learner.get_training_sample(state),
    );
    let routing = state.make_routing_context(&training_sample.data.table);
    let is_fixed = |rule: &&Rule| rule_count == RuleCount::RefitExisting || rule.by != Author::Data;
    let fixed_rules: Vec<&Rule> = draft.rules.iter().filter(is_fixed).collect();
    let compute_bitset = |conditions: &[Condition]| {
        let matches_row = routing.compile_matcher(conditions);
        pack_bits(candidates.rows.iter().map(|&row| matches_row(row)))
    };
    let fixed: Vec<Vec<u64>> = fixed_rules
        .iter()
        .map(|rule| compute_bitset(&rule.conditions))
        .collect();
    let vetoed_bitsets: Vec<Vec<u64>> = draft
        .vetoes
        .iter()
        .map(|veto| compute_bitset(&veto.conditions))
        .collect();
    let row_count = candidates.rows.len() as f64;
    let is_vetoed = |index: usize| {
        let tests = || decode_rule(&candidates.rules[index], &rule_path.feature_bins, task);
        vetoed_bitsets.iter().any(|vetoed_bitsets| {
            are_bitsets_correlated(vetoed_bitsets, &candidates.row_bitsets[index], row_count)
        }) || (!state.get_vetoes().is_empty()
            && tests()
                .iter()
                .any(|c| state.find_veto(NodeId::ROOT, &c.test).is_some()))
    };
    let penalties = candidates
        .penalties
        .iter()
        .enumerate()
        .map(|(index, penalty)| {
            if is_vetoed(index) {
                f64::INFINITY
            } else {
                *penalty
            }
        });
    let penalties: Vec<f64> = penalties
        .chain(fixed.iter().map(|_| f64::INFINITY))
        .collect();
    let row_bitsets: Vec<&[u64]> = candidates
        .row_bitsets
        .iter()
        .chain(&fixed)
        .map(Vec::as_slice)
        .collect();
    let fixed_signs = fixed_rules
        .iter()
        .map(|rule| SignConstraint::from_conditions(state, &rule.conditions));
    let signs: Vec<_> = candidates
        .signs
        .iter()
        .copied()
        .chain(fixed_signs)
        .collect();
    let mut solver = SubsetSolver::new(SelectionProblem {
        row_bitsets: &row_bitsets,
        penalties: &penalties,
        signs: &signs,
        targets: &candidates.targets,
        output_count: candidates.output_count,
    });
    (candidates.rules.len()..row_bitsets.len()).for_each(|index| solver.add_candidate(index));
    let get_fixed_rule = |candidate: usize| fixed_rules[candidate - candidates.rules.len()];
    solver.remove_sign_violations(|candidate| get_fixed_rule(candidate).by == Author::Data);
    let fixed_count = solver.len();
    let target_count = if rule_count == RuleCount::Elbow {
        rule_path.curve.elbow
    } else {
        requested_count
    };
    while solver.len() < target_count && solver.add_best_and_swap(fixed_count) {}
    solver.escape_local_optimum(fixed_count);
    if let Some(candidate) = solver.iter_sign_violations().next() {
        let rule = get_fixed_rule(candidate);
        let names = rule
            .conditions
            .iter()
            .map(|condition| &condition.test.feature);
        let mut directions: Vec<_> = names
            .filter_map(|name| format_direction(state, name))
            .collect();
        directions.dedup();
        return Err(LearnError::NonMonotoneRule {
            rule: rule.format_conditions(task),
            direction: directions.join("; "),
        });
    }
    let mut distilled = build_rule_set(&solver.to_solution(), |index| {
        match index.checked_sub(candidates.rules.len()) {
            Some(fixed) => (
                fixed_rules[fixed].conditions.clone(),
                fixed_rules[fixed].by.clone(),
            ),
            None => (
                decode_rule(&candidates.rules[index], &rule_path.feature_bins, task),
                Author::Data,
            ),
        }
    });
    if rule_count != RuleCount::RefitExisting {
        distilled.rules.sort_by(|a, b| {
            b.effect[b.select_display_class()]
                .abs()
                .total_cmp(&a.effect[a.select_display_class()].abs())
        });
    }
    distilled.label_counts = count_labels_by_mask(&distilled, routing, &labelled);
    for (index, rule) in distilled.rules.iter_mut().enumerate() {
        let matching_counts = distilled
            .label_counts
            .iter()
            .filter(|(mask, _)| mask >> index & 1 == 1);
        let count: u32 = matching_counts.flat_map(|(_, counts)| counts).sum();
        rule.share = f64::from(count) / labelled.len() as f64;
    }
    Ok(RuleSet {
        curve: rule_path.curve.clone(),
        predicts: draft.predicts,
        scope: draft.scope,
        vetoes: draft.vetoes,
        ..distilled
    })
}

/// Whether the absolute phi coefficient of the row bitsets `a` and `b` is at least 0.85.
fn are_bitsets_correlated(a: &[u64], b: &[u64], row_count: f64) -> bool {
    let (intersection, a, b) = (
        count_intersection(a, b),
        count_intersection(a, a),
        count_intersection(b, b),
    );
    (intersection * row_count - a * b).abs()
        >= 0.85 * (a * (row_count - a) * b * (row_count - b)).sqrt().max(1.0)
}

pub fn build_rule_set(
    solution: &SubsetSolution,
    get_rule: impl Fn(usize) -> (Vec<Condition>, Author),
) -> RuleSet {
    let rounded = |values: &[f64], total| {
        expand_outputs(values, total)
            .into_iter()
            .map(|value| crate::tree::to_fixed_point(value) as f64 / crate::tree::FIXED_POINT_SCALE)
            .collect()
    };
    let rules = solution.selected.iter().map(|(index, weights)| {
        let (conditions, by) = get_rule(*index);
        Rule {
            conditions,
            effect: rounded(weights, 0.0),
            share: 0.0,
            by,
        }
    });
    RuleSet {
        base: rounded(&solution.intercepts, 1.0),
        rules: rules.collect(),
        ..RuleSet::default()
    }
}

/// The labelled training rows that satisfy `scope`.
fn collect_labelled_rows(
    state: &TreeState,
    data: &Dataset,
    scope: &[Condition],
) -> Vec<(RowIndex, ClassId)> {
    let matches_row = state
        .make_routing_context(&data.table)
        .compile_matcher(scope);
    let rows_in_scope = data.working_rows.iter().filter(|&&row| matches_row(row));
    rows_in_scope
        .filter_map(|&row| Some((row, state.get_row_label(data, row)?)))
        .collect()
}

/// The label counts by class for each rule mask.
fn count_labels_by_mask(
    rule_set: &RuleSet,
    routing: RoutingContext,
    labelled: &[(RowIndex, ClassId)],
) -> Vec<(RuleMask, Vec<u32>)> {
    let rows: Vec<RowIndex> = labelled.iter().map(|(row, _)| *row).collect();
    let mut counts_by_mask = BTreeMap::new();
    for (mask, (_, label)) in rule_set
        .compute_masks(routing, &rows)
        .into_iter()
        .zip(labelled)
    {
        counts_by_mask
            .entry(mask)
            .or_insert_with(|| vec![0; rule_set.base.len()])[*label] += 1;
    }
    counts_by_mask.into_iter().collect()
}

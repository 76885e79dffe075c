//! Repeats in each fold everything that was fitted to the labels, including the choice of size.

use std::sync::Arc;

use rayon::prelude::*;

use super::comparators::{build_comparator_scores, fit_comparators};
use crate::{
    data::{Dataset, RowIndex},
    learn::{
        constraints::monotone::compute_direction_correction,
        cross_validate::{
            fold::Fold,
            partition::{FoldRows, list_rows_by_class, partition_folds},
            sizes::select_size_limit,
        },
        error::LearnError,
        estimates::{evaluate_test, has_per_node_priors},
        fold_fits::{FixedNode, FoldFits, FoldInputs},
        hyperparameters::SCORE_FOLD_COUNT,
        learner::Learner,
        method::MethodSettings,
        rules::distill::{RuleCount, distill_rules},
    },
    metrics::{InsufficientLabels, MIN_LABELS_TO_SCORE, ScoredRows, list_row_indices},
    tree::{RuleSet, Side, StopReason, TestKind, TreeEvent, TreeState},
    util::{
        job_handle::{Cancelled, JobHandle},
        thread_pool::build_background_pool,
    },
};

/// The kinds of test that a fold can fit without a model.
const MODEL_FREE_TESTS: [TestKind; 5] = [
    TestKind::Threshold,
    TestKind::Category,
    TestKind::Missing,
    TestKind::Points,
    TestKind::Mentions,
];

/// The results of one fold. Row indices are the session's.
struct FoldFit {
    state: TreeState,
    scored_rows: ScoredRows,
    /// With the best single feature.
    comparator_rows: Option<([ScoredRows; 3], String)>,
}

/// `fold_count` is `None` for the default, which a small class lowers.
pub fn get_or_fit_folds(
    learner: &Learner,
    state: &TreeState,
    fold_count: Option<usize>,
    handle: &JobHandle,
) -> Result<Arc<FoldFits>, LearnError> {
    let data = (learner.get_dataset()).ok_or(InsufficientLabels { labelled: 0 })?;
    let fold_rows = assign_folds(learner, state, data, fold_count)?;
    require_model_free_growth(state)?;
    let inputs = FoldInputs::new(state, fold_rows.len());
    if let Some(fits) = learner.fold_cache.get(&inputs) {
        return Ok(fits);
    }
    let mut unlabelled_rows = data.working_rows.clone();
    unlabelled_rows.retain(|&row| state.get_row_label(data, row).is_none());
    let fit_rows = |rows: &FoldRows| fit_fold(data, state, &inputs, rows, &unlabelled_rows, handle);
    // Long tasks in the global pool would delay the screen's edits and the model.
    let pool = build_background_pool()?;
    let fits: Result<_, _> = pool.install(|| fold_rows.par_iter().map(fit_rows).collect());
    let fits = merge_fits(fits?);
    Ok(learner.fold_cache.get_or_insert_with(inputs, || fits))
}

fn require_model_free_growth(state: &TreeState) -> Result<(), LearnError> {
    let mut tests = state.collect_active_tests().into_iter();
    if let Some(test) = tests.find(|test| !MODEL_FREE_TESTS.contains(&test.get_kind())) {
        let label = test.format_label(Side::Yes, state.get_task());
        return Err(LearnError::FoldsRequireModel(format!("the test {label:?}")));
    }
    let is_model_induced =
        MethodSettings::from_state(state).has_per_node_priors || has_per_node_priors(state);
    match is_model_induced && state.get_active_rule_set().is_none() {
        true => Err(LearnError::FoldsRequireModel("the tree".into())),
        false => Ok(()),
    }
}

/// Stratified folds of the labelled working rows, with groups kept whole.
fn assign_folds(
    learner: &Learner,
    state: &TreeState,
    data: &Dataset,
    requested_count: Option<usize>,
) -> Result<Vec<FoldRows>, LearnError> {
    let sample = learner.get_training_sample(state);
    let mut rows_by_class = list_rows_by_class(&sample, state, data.working_rows.len());
    let mut class_sizes: Vec<usize> = rows_by_class.iter().map(Vec::len).collect();
    class_sizes.sort_unstable_by(|a, b| b.cmp(a));
    let labelled = class_sizes.iter().sum::<usize>() as u64;
    if labelled < MIN_LABELS_TO_SCORE {
        return Err(InsufficientLabels { labelled }.into());
    }
    let fold_count = requested_count.unwrap_or(SCORE_FOLD_COUNT.min(class_sizes[0]).max(2));
    if fold_count > class_sizes[0] || class_sizes[1] < 2 {
        return Err(LearnError::TooManyFolds(fold_count));
    }
    // Equal rows are adjacent. Dealt in that order, each fold would be a copy of the others.
    // The seed includes the rows, or one permutation's imbalance would bias every such table alike.
    let row_hashes = rows_by_class
        .iter()
        .flatten()
        .map(|&row| sample.row_hashes[row as usize]);
    let mut rng =
        fastrand::Rng::with_seed(row_hashes.fold(state.get_options().seed, u64::wrapping_add));
    rows_by_class.iter_mut().for_each(|rows| rng.shuffle(rows));
    let mut folds = partition_folds(data, &rows_by_class, fold_count);
    folds.retain(|fold| !fold.validation.is_empty());
    match folds.len() < requested_count.unwrap_or(2) {
        true => Err(LearnError::TooManyFolds(fold_count)),
        false => Ok(folds),
    }
}

fn fit_fold(
    data: &Dataset,
    state: &TreeState,
    inputs: &FoldInputs,
    rows: &FoldRows,
    unlabelled_rows: &[RowIndex],
    handle: &JobHandle,
) -> Result<FoldFit, LearnError> {
    if handle.is_cancelled() {
        return Err(Cancelled.into());
    }
    let fold = Fold::new(data, state, rows, unlabelled_rows, |_| true)?;
    let fitted_state = match state.get_active_rule_set() {
        Some(rule_set) => distill_fold_rules(&fold, rule_set)?,
        None => grow_fold_tree(&fold, inputs, handle)?,
    };
    // The session's table has the same columns, so the fold's models apply to it.
    let routing = fitted_state.make_routing_context(&data.table);
    let predictions = fitted_state.predict_rows(routing, &list_row_indices(&rows.validation));
    let comparators = fit_comparators(&fold.learner, &fitted_state);
    Ok(FoldFit {
        scored_rows: ScoredRows::new(predictions, &rows.validation, data),
        comparator_rows: comparators.map(|models| {
            (
                models.score_rows(data, &rows.validation),
                models.best_feature,
            )
        }),
        state: fitted_state,
    })
}

/// A locked test is kept, and its probabilities are estimated from the fold's labels.
fn grow_fold_tree(
    fold: &Fold,
    inputs: &FoldInputs,
    handle: &JobHandle,
) -> Result<TreeState, LearnError> {
    let (mut state, depth) = (fold.open_root()?, fold.state.get_options().depth);
    for (node, fixed_node) in &inputs.fixed_nodes {
        let node = *node;
        let events = match fixed_node {
            FixedNode::Split(test) => vec![TreeEvent::Split {
                node,
                candidate: Box::new(evaluate_test(&fold.learner, &state, node, test)),
                depth,
            }],
            FixedNode::Leaf(probs, class) => vec![
                TreeEvent::MarkedLeaf {
                    node,
                    reason: StopReason::Pruned,
                },
                TreeEvent::Overridden {
                    node,
                    probs: probs.clone(),
                },
                TreeEvent::Decided {
                    node,
                    class: *class,
                },
            ],
        };
        state = state.with_events(&events)?;
    }
    let size_limit = select_size_limit(&fold.learner, &state);
    let grown_trees = fold.grow_trees(state.clone(), size_limit, handle)?;
    let tree = grown_trees.last().unwrap_or(&state);
    let correction = compute_direction_correction(&fold.state, tree).into_event();
    Ok(tree.with_events(correction.as_slice())?)
}

/// The expert's rules and vetoes are kept. The rule count is selected again unless the user set it.
fn distill_fold_rules(fold: &Fold, rule_set: &RuleSet) -> Result<TreeState, LearnError> {
    let rule_count = match rule_set.rules.len() {
        count if count == rule_set.curve.elbow => RuleCount::Elbow,
        count => RuleCount::AtMost(count),
    };
    // The job's own handle would block while growth is paused.
    let handle = &JobHandle::default();
    let rules = distill_rules(
        &fold.learner,
        &fold.state,
        rule_set.clone(),
        rule_count,
        handle,
    )?;
    Ok((fold.state).with_events(&[TreeEvent::Rules(Some(Box::new(rules)))])?)
}

fn merge_fits(fits: Vec<FoldFit>) -> FoldFits {
    let (mut states, mut scored_rows) = (vec![], ScoredRows::default());
    let (mut comparator_rows, mut features) = (<[ScoredRows; 3]>::default(), vec![]);
    for (fold, fit) in fits.into_iter().enumerate() {
        states.push(fit.state);
        scored_rows.append_fold(fold, fit.scored_rows);
        if let Some((fold_rows, feature)) = fit.comparator_rows {
            features.push(feature);
            for (merged_rows, rows) in comparator_rows.iter_mut().zip(fold_rows) {
                merged_rows.append_fold(fold, rows);
            }
        }
    }
    let count_folds = |feature: &&String| features.iter().filter(|other| other == feature).count();
    let feature = features.iter().max_by_key(count_folds);
    // A comparator must be scored on the same rows, and so in every fold.
    let feature = feature.filter(|_| features.len() == states.len());
    let score_comparators =
        |feature: &String| build_comparator_scores(comparator_rows.each_ref().map(Some), feature);
    FoldFits {
        states,
        scored_rows,
        comparators: feature.map(score_comparators).unwrap_or_default(),
    }
}

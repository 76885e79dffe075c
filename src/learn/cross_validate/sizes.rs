//! Computes the size curve, and selects the size of a tree from it.

use std::sync::Arc;

use super::{
    fold::Fold,
    partition::{list_rows_by_class, partition_folds, sample_stratified},
};
use crate::{
    data::RowIndex,
    learn::{
        binning::training_sample::sample_evenly,
        hyperparameters::{
            MAX_CURVE_CONDITIONS, MAX_FOLD_TRAINING_ROWS, MAX_FOLD_VALIDATION_ROWS,
            MIN_COMPLETE_LABELS_TO_SELECT_SIZE, MIN_FOLD_CLASS_ROWS, MIN_LABELS_TO_SELECT_SIZE,
            SIZE_FOLD_COUNT, SIZE_VALIDATION_ROWS,
        },
        learner::Learner,
        method::MethodSettings,
        size::{
            curve::{SizeCurve, SizeCurveInputs, is_root_veto},
            limit::SizeLimit,
            objective::SizeScore,
        },
    },
    tree::{InvalidEvent, TestKind, TreeEvent, TreeSize, TreeState, count_complete_splits},
    util::job_handle::JobHandle,
};

/// The limit that the options of `state` set, or else that its data selects.
pub fn select_size_limit(learner: &Learner, state: &TreeState) -> SizeLimit {
    match state.get_options().size {
        TreeSize::Conditions(count) => return SizeLimit::Requested(count),
        TreeSize::Auto if !MethodSettings::from_state(state).has_per_node_priors => {}
        TreeSize::Auto | TreeSize::FullDepth => return SizeLimit::Unlimited,
    }
    let teacher = learner.get_or_fit_teacher(state);
    let min_label_count = match teacher.prior.is_none() && teacher.label_count == teacher.rows.len()
    {
        true => MIN_COMPLETE_LABELS_TO_SELECT_SIZE,
        false => MIN_LABELS_TO_SELECT_SIZE,
    };
    if teacher.label_count < min_label_count || teacher.depends_on_text(state) {
        return SizeLimit::Unvalidated;
    }
    match &*get_or_compute_size_curve(learner, state) {
        Some(curve) => SizeLimit::Validated(curve.select_size()),
        None => SizeLimit::Unvalidated,
    }
}

/// `None` with too few labels, and for a method that needs a model to grow.
pub fn get_or_compute_size_curve(learner: &Learner, state: &TreeState) -> Arc<Option<SizeCurve>> {
    let inputs = SizeCurveInputs::from_state(state);
    learner
        .size_curve_cache
        .get_or_insert_with(inputs, || compute_size_curve(learner, state))
}

/// `state` as it would grow without checklists, and with them.
pub fn list_curve_states(state: &TreeState) -> Result<[TreeState; 2], InvalidEvent> {
    let with_tests = |has_points: bool| {
        let mut options = state.get_options().clone();
        if has_points != state.grows_checklists() {
            options.tests.retain(|kind| *kind != TestKind::Points);
            options.tests.extend(has_points.then_some(TestKind::Points));
        }
        state.with_events(&[TreeEvent::Options(options)])
    };
    Ok([with_tests(false)?, with_tests(true)?])
}

/// The result of [`get_or_compute_size_curve`], if it needs no computation.
pub fn get_cached_size_curve(
    learner: &Learner,
    state: &TreeState,
) -> Option<Arc<Option<SizeCurve>>> {
    learner
        .size_curve_cache
        .get(&SizeCurveInputs::from_state(state))
}

fn compute_size_curve(learner: &Learner, state: &TreeState) -> Option<SizeCurve> {
    let data = learner
        .get_dataset()
        .filter(|_| !MethodSettings::from_state(state).has_per_node_priors)?;
    let sample = learner.get_training_sample(state);
    let rows_by_class =
        list_rows_by_class(&sample, state, SIZE_FOLD_COUNT * MAX_FOLD_VALIDATION_ROWS);
    let mut class_sizes: Vec<usize> = rows_by_class.iter().map(Vec::len).collect();
    class_sizes.sort_unstable();
    // A fold's AUC requires two labels of each of two classes.
    let fold_count = SIZE_FOLD_COUNT.min(class_sizes.iter().nth_back(1)? / 2);
    if fold_count < 2 {
        return None;
    }
    let unlabelled_rows = sample
        .sampled_rows
        .iter()
        .filter(|&&row| state.get_row_label(data, row).is_none());
    let hashed_rows = unlabelled_rows.map(|&row| (sample.row_hashes[row as usize], row));
    let unlabelled_rows: Vec<RowIndex> = sample_evenly(MAX_FOLD_TRAINING_ROWS, hashed_rows)
        .into_iter()
        .map(|(_, row)| row)
        .collect();
    let max_size = count_complete_splits(state.get_options().depth).min(MAX_CURVE_CONDITIONS);
    let (mut fold_scores, mut class_counts) = (vec![], vec![0; sample.class_count]);
    for mut rows in partition_folds(data, &rows_by_class, fold_count) {
        rows.training = sample_stratified(&rows.training, MAX_FOLD_TRAINING_ROWS);
        let fold = Fold::new(data, state, &rows, &unlabelled_rows, is_root_veto).ok()?;
        if let Some(scores) = score_sizes(&fold, max_size, !state.grows_checklists()) {
            fold_scores.push(scores);
            rows.validation
                .iter()
                .for_each(|(_, class)| class_counts[*class] += 1);
        }
        if has_enough_validation_rows(&class_counts) {
            break;
        }
    }
    let average_folds = |size: usize| {
        let compute_mean = |get_value: fn(&SizeScore) -> f64| {
            fold_scores
                .iter()
                .map(|scores| get_value(&scores[size]))
                .sum::<f64>()
                / fold_scores.len() as f64
        };
        SizeScore {
            auc: compute_mean(|score| score.auc),
            brier_skill: compute_mean(|score| score.brier_skill),
        }
    };
    let scores = (0..fold_scores.first()?.len()).map(average_folds).collect();
    Some(SizeCurve {
        scores,
        class_counts,
    })
}

/// The precision of an AUC depends on its smaller class, so a rare class uses more folds.
fn has_enough_validation_rows(class_counts: &[u32]) -> bool {
    let (total, largest) = (
        class_counts.iter().sum::<u32>(),
        class_counts.iter().max().copied().unwrap_or(0),
    );
    total as usize >= SIZE_VALIDATION_ROWS && (total - largest) as usize >= MIN_FOLD_CLASS_ROWS
}

/// The validation score for each size from 0 to `max_size`. Without checklists, each tree is a stage
/// in the growth of the largest.
fn score_sizes(fold: &Fold, max_size: u32, is_nested: bool) -> Option<Vec<SizeScore>> {
    let (root, handle) = (fold.open_root().ok()?, JobHandle::default());
    let grow_trees = |size| {
        fold.grow_trees(root.clone(), SizeLimit::Requested(size), &handle)
            .ok()
    };
    let nested_trees = match is_nested {
        true => grow_trees(max_size)?,
        false => vec![],
    };
    let score_size = |size| {
        let nested_tree = nested_trees
            .iter()
            .rfind(|tree| tree.count_conditions() <= size);
        let tree = nested_tree.cloned().or_else(|| grow_trees(size)?.pop())?;
        SizeScore::from_leaves(&fold.predict_validation_rows(&tree))
    };
    (0..=max_size).map(score_size).collect()
}

//! Fits the weight of the forest in the teacher model, on out-of-sample predictions of both
//! components.

use super::{linear::LogisticModel, model::TeacherModel};
use crate::{
    data::RowIndex,
    learn::{
        hyperparameters::{
            BLEND_FOLD_COUNT, BLEND_VALIDATION_ROWS, FOREST_HALF_WEIGHT_LABELS, FOREST_WEIGHT_PRIOR,
        },
        stats::probs::ClassMatrix,
    },
    task::ClassId,
    tree::TreeState,
};

/// The forest weight that minimises the Brier score. `forest_probs` has one row for each sampled
/// row.
pub fn fit_forest_weight(
    teacher: &TeacherModel,
    state: &TreeState,
    training: &[(RowIndex, ClassId)],
    forest_probs: &ClassMatrix,
) -> f64 {
    let (mut numerator, mut denominator) = (
        FOREST_WEIGHT_PRIOR.0 * FOREST_WEIGHT_PRIOR.1,
        FOREST_WEIGHT_PRIOR.1,
    );
    for fold in
        0..BLEND_FOLD_COUNT.min(BLEND_VALIDATION_ROWS * BLEND_FOLD_COUNT / training.len() + 1)
    {
        let (validation_fold, training_fold): (Vec<_>, Vec<_>) = training
            .iter()
            .enumerate()
            .partition(|(index, _)| index % BLEND_FOLD_COUNT == fold);
        let training_fold: Vec<_> = training_fold.into_iter().map(|(_, pair)| *pair).collect();
        let rows: Vec<RowIndex> = validation_fold.iter().map(|(_, (row, _))| *row).collect();
        let linear_probs =
            LogisticModel::fit(teacher, state, &training_fold).predict_probs(teacher, &rows);
        for ((_, (row, label)), linear_probs) in
            validation_fold.into_iter().zip(linear_probs.iter_rows())
        {
            let forest_row = teacher
                .get_sampled_rows()
                .binary_search(row)
                .map_or(linear_probs, |index| forest_probs.get_row(index));
            for (class, (linear_probs, forest_prob)) in
                linear_probs.iter().zip(forest_row).enumerate()
            {
                let weighted_difference = teacher.get_weight(*row) * (forest_prob - linear_probs);
                numerator += weighted_difference * (f64::from(class == *label) - linear_probs);
                denominator += weighted_difference * (forest_prob - linear_probs);
            }
        }
    }
    // The forest ignores the beliefs, so the more features have one, the more labels it needs.
    let label_count = training.len() as f64;
    let (without_beliefs, with_beliefs) = FOREST_HALF_WEIGHT_LABELS;
    let half_weight_labels =
        without_beliefs + teacher.compute_belief_coverage() * (with_beliefs - without_beliefs);
    (numerator / denominator).clamp(0.1, 0.95) * label_count / (label_count + half_weight_labels)
}

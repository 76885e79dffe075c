//! Active learning: selects the next row to label by uncertainty sampling.

use super::learner::Learner;
use crate::{
    data::RowIndex,
    tree::{TreeState, compute_gini},
};

/// The unlabelled training row with the highest predicted Gini impurity, excluding `skipped`.
pub fn suggest_row_to_label(
    learner: &Learner,
    state: &TreeState,
    skipped: &[RowIndex],
) -> Option<RowIndex> {
    let teacher = learner.get_or_fit_teacher(state);
    let is_eligible = |row: &RowIndex| teacher.get_label(*row).is_none() && !skipped.contains(row);
    let rows = teacher
        .get_sampled_rows()
        .iter()
        .zip(teacher.fitted_probs.iter_rows().map(compute_gini));
    let most_uncertain = rows
        .filter(|(row, _)| is_eligible(row))
        .max_by(|a, b| a.1.total_cmp(&b.1));
    let first_eligible = || teacher.rows.iter().copied().find(is_eligible);
    learner
        .get_dataset()
        .and(most_uncertain.map(|(row, _)| *row).or_else(first_eligible))
}

//! Assigns the labelled working rows to stratified folds.

use foldhash::HashMap;

use crate::{
    data::{Dataset, RowIndex},
    learn::{
        binning::training_sample::{TrainingSample, sample_evenly},
        hyperparameters::MIN_FOLD_CLASS_ROWS,
    },
    task::ClassId,
    tree::TreeState,
};

/// A row and its label.
pub type LabelledRow = (RowIndex, ClassId);

pub struct FoldRows {
    pub training: Vec<LabelledRow>,
    pub validation: Vec<LabelledRow>,
}

/// The labelled working rows by class, in an order that does not depend on the file's row order.
pub fn list_rows_by_class(
    sample: &TrainingSample,
    state: &TreeState,
    max_rows: usize,
) -> Vec<Vec<RowIndex>> {
    let mut hashed_rows = vec![vec![]; sample.class_count];
    for &row in &sample.data.working_rows {
        if let Some(class) = state.get_row_label(&sample.data, row) {
            hashed_rows[class].push((sample.row_hashes[row as usize], row));
        }
    }
    let label_count: usize = hashed_rows.iter().map(Vec::len).sum();
    let sample_class = |rows: Vec<(u64, RowIndex)>| {
        let quota = compute_class_quota(rows.len(), label_count, max_rows);
        sample_evenly(quota, rows.iter().copied())
            .into_iter()
            .map(|(_, row)| row)
            .collect()
    };
    hashed_rows.into_iter().map(sample_class).collect()
}

/// A class's share of a sample of `max_rows` from `total_rows`, with a rare class oversampled.
fn compute_class_quota(class_rows: usize, total_rows: usize, max_rows: usize) -> usize {
    (class_rows * max_rows)
        .div_ceil(total_rows.max(1))
        .max(MIN_FOLD_CLASS_ROWS)
}

/// Deals each class's rows to the folds in turn. The rows of one group share a fold.
pub fn partition_folds(
    data: &Dataset,
    rows_by_class: &[Vec<RowIndex>],
    fold_count: usize,
) -> Vec<FoldRows> {
    let mut group_folds: HashMap<RowIndex, usize> = HashMap::default();
    let mut assignments = vec![];
    for (class, rows) in rows_by_class.iter().enumerate() {
        for &row in rows {
            let next_fold = group_folds.len() % fold_count;
            assignments.push((
                *group_folds.entry(data.get_group(row)).or_insert(next_fold),
                (row, class),
            ));
        }
    }
    let build_fold = |fold| {
        let list_rows = |is_validation| {
            let selected = assignments
                .iter()
                .filter(|(row_fold, _)| (*row_fold == fold) == is_validation);
            selected.map(|(_, row)| *row).collect()
        };
        FoldRows {
            training: list_rows(false),
            validation: list_rows(true),
        }
    };
    (0..fold_count).map(build_fold).collect()
}

/// About `max_rows` of `rows`, which are grouped by class.
pub fn sample_stratified(rows: &[LabelledRow], max_rows: usize) -> Vec<LabelledRow> {
    let sample_class = |class_rows: &[LabelledRow]| {
        let quota = compute_class_quota(class_rows.len(), rows.len(), max_rows);
        let count = quota.min(class_rows.len());
        (0..count)
            .map(|index| class_rows[index * class_rows.len() / count])
            .collect::<Vec<_>>()
    };
    rows.chunk_by(|a, b| a.1 == b.1)
        .flat_map(sample_class)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folds_are_stratified_and_keep_groups_whole() {
        let data = Dataset {
            groups: (0..60).map(|row| row - row % 2).collect(),
            ..Dataset::default()
        };
        for fold in partition_folds(&data, &[(0..10).collect(), (10..60).collect()], 5) {
            assert_eq!((fold.training.len(), fold.validation.len()), (48, 12));
            assert_eq!(
                fold.validation
                    .iter()
                    .filter(|(_, class)| *class == 0)
                    .count(),
                2
            );
            assert!(
                fold.validation
                    .iter()
                    .all(|&(row, class)| fold.validation.contains(&(row ^ 1, class)))
            );
        }
    }
}

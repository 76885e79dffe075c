//! Screens every pair of columns with one cut, and cross-validates the most promising formulas.

use rayon::prelude::*;

use super::{
    candidates::{Operand, list_pair_formulas},
    shallow_tree::{LabelledRows, bin_by_quantile},
};
use crate::{
    data::{Column, Dataset, RowIndex},
    learn::{
        Learner,
        binning::binned_column::sort_finite_values,
        cross_validate::partition::{list_rows_by_class, partition_folds},
        hyperparameters::{
            FORMULA_FOLD_COUNT, FORMULA_SHORTLIST_SIZE, FORMULA_TREE_DEPTH, MAX_FORMULA_LABELS,
            MAX_FORMULA_OPERANDS, MAX_SUGGESTED_FORMULAS, MIN_FORMULA_ERROR_REDUCTION,
            MIN_FORMULA_Z_SCORE, MIN_LABELS_FOR_FORMULAS, MIN_OPERAND_VALUES,
        },
    },
    task::Formula,
    tree::{NodeId, TreeState},
};

#[derive(Clone, Debug, PartialEq)]
pub struct FormulaSuggestion {
    pub formula: Formula,
    /// The fraction by which its cross-validated Brier loss is below that of its two columns.
    pub error_reduction: f64,
}

struct BinnedOperand<'a> {
    operand: Operand<'a>,
    values: Vec<f64>,
    bins: Vec<usize>,
    /// The gain of its best cut.
    gain: f64,
}

struct ScreenedFormula<'a> {
    formula: Formula,
    operands: [&'a BinnedOperand<'a>; 2],
    bins: Vec<usize>,
    /// The gain of its best cut, less that of the better operand.
    added_gain: f64,
}

/// The few formulas that clearly beat their columns on the labelled working rows, best first.
pub fn suggest_formulas(learner: &Learner, state: &TreeState) -> Vec<FormulaSuggestion> {
    let Some(data) = learner.get_dataset() else {
        return vec![];
    };
    let (rows, labelled) = sample_labelled_rows(learner, state, data);
    if rows.len() < MIN_LABELS_FOR_FORMULAS {
        return vec![];
    }
    let operands = collect_operands(state, data, &rows, &labelled);
    let is_new_pair = |pair: &[&BinnedOperand; 2]| {
        let names = pair.map(|binned| binned.operand.feature.name.as_str());
        let mut derived = state.get_task().iter_derived_features();
        derived.all(|(_, formula)| {
            names
                .iter()
                .any(|name| !formula.list_columns().contains(name))
        })
    };
    let pairs =
        (0..operands.len()).flat_map(|second| (0..second).map(move |first| [first, second]));
    let pairs: Vec<_> = pairs
        .map(|pair| pair.map(|index| &operands[index]))
        .filter(is_new_pair)
        .collect();
    let mut shortlist: Vec<_> = pairs
        .into_par_iter()
        .filter_map(|pair| screen_pair(pair, &labelled))
        .collect();
    shortlist.sort_by(|a, b| b.added_gain.total_cmp(&a.added_gain));
    shortlist.truncate(FORMULA_SHORTLIST_SIZE);
    let mut suggestions: Vec<_> = shortlist
        .into_par_iter()
        .filter_map(|screened| validate_formula(screened, &labelled))
        .collect();
    suggestions.sort_by(|a, b| b.error_reduction.total_cmp(&a.error_reduction));
    suggestions.truncate(MAX_SUGGESTED_FORMULAS);
    suggestions
}

fn sample_labelled_rows(
    learner: &Learner,
    state: &TreeState,
    data: &Dataset,
) -> (Vec<RowIndex>, LabelledRows) {
    let rows_by_class = list_rows_by_class(
        &learner.get_training_sample(state),
        state,
        MAX_FORMULA_LABELS,
    );
    let mut rows = vec![];
    let mut labelled = LabelledRows {
        labels: vec![],
        folds: vec![],
        class_count: rows_by_class.len(),
    };
    for (index, fold) in partition_folds(data, &rows_by_class, FORMULA_FOLD_COUNT)
        .into_iter()
        .enumerate()
    {
        for (row, label) in fold.validation {
            rows.push(row);
            labelled.labels.push(label);
            labelled.folds.push(index);
        }
    }
    (rows, labelled)
}

/// The allowed columns that hold amounts or dates. Of too many, those with the highest gain.
fn collect_operands<'a>(
    state: &'a TreeState,
    data: &Dataset,
    rows: &[RowIndex],
    labelled: &LabelledRows,
) -> Vec<BinnedOperand<'a>> {
    let all_rows: Vec<usize> = (0..rows.len()).collect();
    let features = state.get_task().features.iter().zip(&data.table.columns);
    let operands = features.filter_map(|(feature, column)| {
        let Column::Number(values) = column else {
            return None;
        };
        let sorted_values = sort_finite_values(values, rows);
        let is_amount = sorted_values.chunk_by(|a, b| a == b).count() >= MIN_OPERAND_VALUES;
        (is_amount
            && feature.formula.is_none()
            && state.is_feature_allowed(NodeId::ROOT, &feature.name))
        .then(|| {
            let values: Vec<f64> = rows.iter().map(|&row| values[row as usize]).collect();
            let bins = bin_by_quantile(&values);
            BinnedOperand {
                operand: Operand {
                    feature,
                    sorted_values,
                },
                gain: labelled.find_best_cut(&bins, &all_rows).0,
                values,
                bins,
            }
        })
    });
    let mut operands: Vec<_> = operands.collect();
    operands.sort_by(|a, b| b.gain.total_cmp(&a.gain));
    operands.truncate(MAX_FORMULA_OPERANDS);
    operands
}

/// The better of the pair's ratio and difference.
fn screen_pair<'a>(
    operands: [&'a BinnedOperand<'a>; 2],
    labelled: &LabelledRows,
) -> Option<ScreenedFormula<'a>> {
    let all_rows: Vec<usize> = (0..labelled.labels.len()).collect();
    let get_column = |name: &str| {
        operands[usize::from(operands[1].operand.feature.name == name)]
            .values
            .clone()
    };
    let formulas = list_pair_formulas(operands.map(|binned| &binned.operand));
    let screened = formulas.into_iter().map(|formula| {
        let bins = bin_by_quantile(&formula.evaluate_rows(all_rows.len(), get_column));
        let added_gain =
            labelled.find_best_cut(&bins, &all_rows).0 - operands[0].gain.max(operands[1].gain);
        ScreenedFormula {
            formula,
            operands,
            bins,
            added_gain,
        }
    });
    screened.max_by(|a, b| a.added_gain.total_cmp(&b.added_gain))
}

/// Compares trees over the formula and over its two columns, row by row. Each side gets its best
/// depth, so that neither wins merely by overfitting less.
fn validate_formula(
    screened: ScreenedFormula,
    labelled: &LabelledRows,
) -> Option<FormulaSuggestion> {
    let sum_losses = |losses: &Vec<f64>| losses.iter().sum::<f64>();
    let compute_best_losses = |columns: &[&[usize]]| {
        let losses = (0..=FORMULA_TREE_DEPTH).map(|depth| labelled.cross_validate(columns, depth));
        losses.min_by(|a, b| sum_losses(a).total_cmp(&sum_losses(b)))
    };
    let baseline_losses = compute_best_losses(&screened.operands.map(|binned| &binned.bins[..]))?;
    let formula_losses = compute_best_losses(&[&screened.bins])?;
    let reductions: Vec<f64> = baseline_losses
        .iter()
        .zip(formula_losses)
        .map(|(baseline, loss)| baseline - loss)
        .collect();
    let total_reduction = sum_losses(&reductions);
    let mean_reduction = total_reduction / reductions.len() as f64;
    let total_variance: f64 = reductions
        .iter()
        .map(|reduction| (reduction - mean_reduction).powi(2))
        .sum();
    let error_reduction = total_reduction / sum_losses(&baseline_losses);
    let is_clear = total_reduction > MIN_FORMULA_Z_SCORE * total_variance.sqrt()
        && error_reduction >= MIN_FORMULA_ERROR_REDUCTION;
    is_clear.then_some(FormulaSuggestion {
        formula: screened.formula,
        error_reduction,
    })
}

//! Fits the models that a tree is compared with, on the same labels, weights, features and costs.

use super::{
    cart::fit_pruned_cart,
    design::{TrainingRow, build_encoders, compute_association},
    logistic::LogisticRegression,
};
use crate::{
    data::{Column, Dataset},
    learn::{
        binning::training_sample::find_vetoed_features,
        cross_validate::partition::{LabelledRow, list_rows_by_class},
        hyperparameters::{MAX_LOGISTIC_LABELS, SINGLE_FEATURE_SHORTLIST_SIZE},
        learner::Learner,
    },
    metrics::{ComparatorScores, FeatureScore, ScoredRows, list_row_indices},
    task::FeatureKind,
    tree::{Probs, TreeState},
};

/// A regression with the (weight, probabilities) of its training rows, which set its cut-off.
type FittedRegression = (LogisticRegression, Vec<(f64, Probs)>);

pub struct Comparators {
    cart: TreeState,
    /// On every feature, and on the best one.
    regressions: [FittedRegression; 2],
    pub(super) best_feature: String,
}

/// Whether a prediction of `state` reads a text feature, which no comparator can.
pub fn reads_text(state: &TreeState) -> bool {
    let names = state.collect_required_features().into_iter();
    let mut features = names.filter_map(|name| state.get_task().get_feature(name));
    features.any(|feature| feature.kind == FeatureKind::Text)
}

/// The labelled working rows, or a stratified sample that is weighted to represent them. The
/// weights have mean 1.
fn list_training_rows(learner: &Learner, state: &TreeState, data: &Dataset) -> Vec<TrainingRow> {
    let mut class_sizes = vec![0.0; state.get_task().classes.len()];
    let labels = (data.working_rows.iter()).filter_map(|&row| state.get_row_label(data, row));
    labels.for_each(|label| class_sizes[label] += 1.0);
    let sample = learner.get_training_sample(state);
    let mut training = vec![];
    for (label, rows) in (0..).zip(list_rows_by_class(&sample, state, MAX_LOGISTIC_LABELS)) {
        let sampling_weight = class_sizes[label] / rows.len() as f64;
        training.extend(rows.into_iter().map(|row| TrainingRow {
            row,
            label,
            weight: sampling_weight * data.get_weight(row).unwrap_or(1.0),
        }));
    }
    training.retain(|case| case.weight > 0.0);
    let mean_weight = training.iter().map(|case| case.weight).sum::<f64>() / training.len() as f64;
    training
        .iter_mut()
        .for_each(|case| case.weight /= mean_weight);
    training
}

/// `None` without labels, and if no comparator can have the features of `state`.
pub fn fit_comparators(learner: &Learner, state: &TreeState) -> Option<Comparators> {
    let data = learner.get_dataset().filter(|_| !reads_text(state))?;
    let (task, is_vetoed) = (state.get_task(), find_vetoed_features(state));
    let feature_indices: Vec<usize> = (task.iter_used_features().map(|(index, _)| index))
        .filter(|&index| !is_vetoed[index] && !matches!(data.table.columns[index], Column::Text(_)))
        .collect();
    let training =
        Some(list_training_rows(learner, state, data)).filter(|rows| !rows.is_empty())?;
    let fit_regression =
        |indices: &[usize]| LogisticRegression::fit(task, &data.table, indices, &training);
    let encoders = build_encoders(task, &data.table, &feature_indices, &training);
    let scores = encoders.iter().map(|encoder| {
        (
            compute_association(encoder, &data.table, &training, task.classes.len()),
            encoder.feature_index,
        )
    });
    let mut shortlist: Vec<_> = scores.collect();
    shortlist.sort_by(|a, b| b.0.total_cmp(&a.0));
    shortlist.truncate(SINGLE_FEATURE_SHORTLIST_SIZE);
    let single_fits = shortlist.iter().map(|&(_, index)| fit_regression(&[index]));
    let best_fit = single_fits.min_by(|a, b| a.aic.total_cmp(&b.aic))?;
    let best_feature = best_fit.iter_feature_indices().next()?;
    let attach_training_probs = |model: LogisticRegression| {
        let predict_case =
            |case: &TrainingRow| (case.weight, model.predict_probs(&data.table, case.row));
        let training_probs = training.iter().map(predict_case).collect();
        (model, training_probs)
    };
    Some(Comparators {
        cart: fit_pruned_cart(learner, state),
        regressions: [fit_regression(&feature_indices), best_fit].map(attach_training_probs),
        best_feature: task.features[best_feature].name.clone(),
    })
}

/// `scored_rows` are of CART, the full regression and the regression on `feature`.
pub(super) fn build_comparator_scores(
    scored_rows: [Option<&ScoredRows>; 3],
    feature: &str,
) -> ComparatorScores {
    let [cart, logistic, single] = scored_rows.map(|rows| rows?.compute_metrics().ok());
    ComparatorScores {
        cart,
        logistic,
        single_feature: single.map(|metrics| FeatureScore {
            feature: feature.into(),
            metrics,
        }),
    }
}

impl Comparators {
    /// The predictions of CART, the full regression and the regression on the best feature.
    pub(super) fn score_rows(
        &self,
        data: &Dataset,
        labelled_rows: &[LabelledRow],
    ) -> [ScoredRows; 3] {
        let (rows, policy) = (list_row_indices(labelled_rows), self.cart.get_policy());
        let [full, single] = self.regressions.each_ref().map(|(model, training)| {
            let predictions = model.predict_rows(&data.table, &rows, policy, training);
            ScoredRows::new(predictions, labelled_rows, data)
        });
        [
            ScoredRows::from_state(&self.cart, labelled_rows, data),
            full,
            single,
        ]
    }

    /// Omits a comparator that reads a column for which `has_column` is false.
    pub fn compute_scores(
        &self,
        data: &Dataset,
        labelled_rows: &[LabelledRow],
        has_column: impl Fn(&str) -> bool,
    ) -> ComparatorScores {
        let task = self.cart.get_task();
        let [full, single] = self.regressions.each_ref().map(|(model, _)| {
            let indices = model.iter_feature_indices();
            Vec::from_iter(indices.map(|index| task.features[index].name.as_str()))
        });
        let features = [self.cart.collect_required_features(), full, single];
        let scored_rows = self.score_rows(data, labelled_rows);
        let available_rows = [0, 1, 2].map(|index| {
            let columns = task.list_input_columns(&features[index]);
            let is_available = columns.iter().all(|column| has_column(&column.name));
            is_available.then_some(&scored_rows[index])
        });
        build_comparator_scores(available_rows, &self.best_feature)
    }
}

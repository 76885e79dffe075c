//! Computes the figures of a report that need the rows.

use std::collections::BTreeMap;

use super::{ControllerError, context::SessionContext};
use crate::{
    data::{Column, Dataset},
    learn::{LearnError, Learner, get_or_fit_folds, summarise_folds},
    metrics::{Cohort, Evidence, Metrics, ScoredRows, find_leakage_suspects},
    predict::{EvaluationReport, UNKNOWN_GROUP_NAME},
    task::{Feature, FeatureRole},
    tree::TreeState,
    util::job_handle::JobHandle,
};

/// A protected column with more values, such as an age, is not broken down.
const MAX_SUBGROUPS: usize = 12;

/// The scores for each value of each protected column, without the values that have too few labels.
fn score_subgroups(
    state: &TreeState,
    dataset: &Dataset,
    scored_rows: &ScoredRows,
) -> BTreeMap<String, Vec<(String, Metrics)>> {
    let routing = state.make_routing_context(&dataset.table);
    let score_column = |(feature, column): (&Feature, &Column)| {
        let get_group =
            |row| (column.format_cell(feature, row)).unwrap_or(UNKNOWN_GROUP_NAME.into());
        let report = EvaluationReport::new(scored_rows, state, routing, Some(&get_group)).ok()?;
        let has_few_groups = report.groups.len() <= MAX_SUBGROUPS;
        let groups =
            (report.groups.into_iter()).filter_map(|(name, metrics)| Some((name, metrics.ok()?)));
        has_few_groups.then(|| (feature.name.clone(), groups.collect()))
    };
    (state.get_task().features.iter().zip(&dataset.table.columns))
        .filter(|(feature, _)| feature.role == FeatureRole::Protected)
        .filter_map(score_column)
        .collect()
}

pub fn compute_evidence(
    learner: &Learner,
    state: &TreeState,
    handle: &JobHandle,
) -> Result<Evidence, ControllerError> {
    let dataset = learner.get_dataset().ok_or(ControllerError::NoRows)?;
    let mut evidence = Evidence {
        software_version: env!("CARGO_PKG_VERSION").into(),
        cohort: Cohort::from_dataset(state, dataset),
        leakage: find_leakage_suspects(state, dataset),
        cross_validation: None,
        cross_validation_error: None,
        subgroups: BTreeMap::new(),
    };
    let result = get_or_fit_folds(learner, state, None, handle)
        .and_then(|fits| Ok((summarise_folds(learner, state, &fits)?, fits)));
    match result {
        Ok((summary, fits)) => {
            evidence.cross_validation = Some(summary);
            evidence.subgroups = score_subgroups(state, dataset, &fits.scored_rows);
        }
        // No model is called, so this is a cancellation.
        Err(error @ LearnError::Llm(_)) => return Err(error.into()),
        Err(error) => evidence.cross_validation_error = Some(error.to_string()),
    }
    Ok(evidence)
}

/// Whether the rows are loaded and no evidence is recorded for the current state.
pub(super) fn needs_evidence(context: &SessionContext) -> bool {
    context.data.get_dataset().is_ok() && context.session.find_current_evidence().is_none()
}

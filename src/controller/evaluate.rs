//! Scores the session's tree. The holdout rows are scored only on request or approval.

use std::cell::Cell;

use super::{
    Command, ControllerError,
    context::SessionContext,
    cross_validation::{CrossValidationStatus, CrossValidator},
    jobs::{JobKind, JobOutcome},
};
use crate::{
    data::{Dataset, RowIndex},
    learn,
    metrics::{
        Answerer, ComparatorScores, MIN_LABELS_TO_SCORE, Metrics, ScoredRows, list_row_indices,
    },
    predict::{EvaluationReport, UNKNOWN_GROUP_NAME, answer_questions},
    questions::{self, AnswerRoute},
    session::{AuthorTimestamp, HoldoutEvaluation, Session, hash::compute_fingerprint},
    task::{ClassId, format_suggestion},
    tree::{NodeId, RoutingContext, TreeState},
};

/// A smaller change in AUC would be displayed as zero.
const MIN_AUC_CHANGE: f64 = 0.0005;

/// The latest holdout evaluation whose fingerprint matches the current tree.
pub fn find_current_holdout_evaluation(session: &Session) -> Option<&HoldoutEvaluation> {
    session.find_current_look()
}

/// The rows of a session that an evaluation is computed on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EvaluationRows {
    /// The working rows, predicted by the tree that was fitted to them.
    Working,
    /// The working rows, predicted out of fold. Requires a current cross-validation.
    CrossValidated,
    /// Requires a current holdout evaluation.
    HeldOut,
}

#[derive(Default)]
pub(super) struct Evaluator {
    /// The state before the last step.
    previous_state: Option<TreeState>,
    /// A state version and its change in AUC, which every frame shows.
    cached_auc_change: Cell<Option<(u64, Option<f64>)>>,
    pub cross_validator: CrossValidator,
}

impl Evaluator {
    pub fn set_previous_state(&mut self, state: TreeState) {
        self.previous_state = Some(state);
        self.cached_auc_change.take();
    }

    pub fn get_last_auc_change(&self, context: &SessionContext) -> Option<f64> {
        let version = context.session.get_journal().state_version;
        let cached = self
            .cached_auc_change
            .get()
            .filter(|cached| cached.0 == version);
        let cached =
            cached.unwrap_or_else(|| (version, self.compute_last_auc_change(context.get_state())));
        self.cached_auc_change.set(Some(cached));
        cached.1
    }

    fn compute_last_auc_change(&self, state: &TreeState) -> Option<f64> {
        let compute_auc = |state| Some(Metrics::from_recorded_counts(state).ok()?.auc?.value);
        let previous_state = self
            .previous_state
            .as_ref()
            .filter(|state| state.count_nodes() > 1 || state.get_rule_set().is_some())?;
        let change = compute_auc(state)? - compute_auc(previous_state)?;
        (change.abs() >= MIN_AUC_CHANGE).then_some(change)
    }

    pub fn compute_evaluation(
        &self,
        context: &SessionContext,
        rows: EvaluationRows,
        group_column: Option<&str>,
    ) -> Result<EvaluationReport, ControllerError> {
        let (state, dataset) = (context.get_state(), context.data.get_dataset()?);
        let task = state.get_task();
        if let Some(name) = group_column.filter(|name| task.get_feature_index(name).is_none()) {
            let hint = format_suggestion(name, task.features.iter().map(|f| f.name.as_str()));
            return ControllerError::reject(format!("there is no column {name:?}; {hint}"));
        }
        let get_group = |row| {
            group_column
                .and_then(|column| context.data.format_cell(task, row, column))
                .unwrap_or(UNKNOWN_GROUP_NAME.into())
        };
        let build_report = |scored_rows: &ScoredRows, comparators: &ComparatorScores| {
            let routing = state.make_routing_context(&dataset.table);
            let get_group = group_column.map(|_| &get_group as _);
            Ok(EvaluationReport {
                comparators: comparators.clone(),
                ..EvaluationReport::new(scored_rows, state, routing, get_group)?
            })
        };
        match rows {
            EvaluationRows::Working => {
                let labelled_rows: Vec<_> = (dataset.working_rows.iter())
                    .filter_map(|&row| Some((row, state.get_row_label(dataset, row)?)))
                    .collect();
                let scored_rows = ScoredRows::from_state(state, &labelled_rows, dataset);
                build_report(&scored_rows, &ComparatorScores::default())
            }
            EvaluationRows::CrossValidated => {
                match (
                    self.cross_validator.get_status(context),
                    &self.cross_validator.result,
                ) {
                    (CrossValidationStatus::Unavailable(cause), _) => {
                        ControllerError::reject(cause)
                    }
                    (_, Some(Ok((summary, fits)))) => {
                        build_report(&fits.scored_rows, &summary.comparators)
                    }
                    _ => ControllerError::reject("cross-validation has not finished"),
                }
            }
            EvaluationRows::HeldOut => match find_current_holdout_evaluation(&context.session) {
                Some(evaluation) => build_report(
                    &ScoredRows::from_state(state, &list_holdout_labels(dataset), dataset),
                    &evaluation.comparators,
                )
                .map(|report| report.with_answerer(evaluation.metrics.answered_by)),
                None => ControllerError::reject("the held-out score is sealed"),
            },
        }
    }
}

fn list_holdout_labels(dataset: &Dataset) -> Vec<(RowIndex, ClassId)> {
    let rows = dataset.held_out.iter();
    rows.filter_map(|(row, label)| Some((*row, (*label)?)))
        .collect()
}

pub(super) fn collect_holdout_labels(
    context: &SessionContext,
) -> Result<Vec<(RowIndex, ClassId)>, ControllerError> {
    if !context.session.is_writable() {
        return Err(crate::session::SessionError::ReadOnly.into());
    }
    let labelled_rows = list_holdout_labels(context.data.get_dataset()?);
    match labelled_rows.len() as u64 {
        label_count if label_count < MIN_LABELS_TO_SCORE => ControllerError::reject(format!(
            "{label_count} held-out rows have labels, and a score takes {MIN_LABELS_TO_SCORE}"
        )),
        _ => Ok(labelled_rows),
    }
}

pub(super) fn start_holdout_evaluation(
    context: &mut SessionContext,
    route: AnswerRoute,
) -> Result<String, ControllerError> {
    let (labelled_rows, stamp) = (
        collect_holdout_labels(context)?,
        AuthorTimestamp::now(context.get_user_name()),
    );
    let has_similar_nodes = questions::iter_similar_nodes(context.get_state())
        .next()
        .is_some();
    if (has_question_nodes(context.get_state()) && context.pause_if_download_needed())
        || (has_similar_nodes && context.pause_if_encoder_download_needed())
    {
        context.confirmations.interrupted_command = Some(Command::EvaluateHoldout(route));
        return Ok(String::new());
    }
    let answers = context
        .get_state()
        .exclude_estimated_answers(context.session.get_valid_answers());
    context.spawn_job(
            NodeId::ROOT,
            JobKind::UserCommand(Command::EvaluateHoldout(route)),
            move |learner, state, job| {
                let dataset = learner.get_dataset().ok_or(ControllerError::NoRows)?;
                let (table, rows) = (&dataset.table, list_row_indices(&labelled_rows));
                let answered = answer_questions(
                    route,
                    state,
                    RoutingContext { answers: &answers, ..state.make_routing_context(table) },
                    &rows,
                    job.client.as_deref(),
                    &job.handle,
                )?;
                // An answer that the model has given already is used on the fast route too.
                let answerer = if answered.estimates.is_empty() { Answerer::Model } else { Answerer::Classifier };
                let failed_row_count = answered.failed_row_count;
                let events: Vec<_> = answered.into_events().collect();
                let state = &state.with_events(&events)?;
                events.into_iter().for_each(&job.on_event);
                if failed_row_count > 0 {
                    return ControllerError::reject(format!(
                        "the model's server failed on {failed_row_count} held-out rows, so no score was recorded; try again later"
                    ));
                }
                let mut metrics = ScoredRows::from_state(state, &labelled_rows, dataset)
                    .compute_segmented_metrics(state, state.make_routing_context(table))
                    .map_err(learn::LearnError::from)?;
                metrics.answered_by = has_question_nodes(state).then_some(answerer);
                let comparators = learn::fit_comparators(learner, state)
                    .map(|models| models.compute_scores(dataset, &labelled_rows, |_| true));
                Ok(JobOutcome::HoldoutEvaluated(Box::new(HoldoutEvaluation {
                    stamp,
                    tree_fingerprint: compute_fingerprint(state),
                    metrics,
                    comparators: comparators.unwrap_or_default(),
                })))
            },
        );
    Ok("opened the held-out score; this look is on record".into())
}

pub(super) fn has_question_nodes(state: &TreeState) -> bool {
    questions::iter_question_nodes(state).next().is_some()
}

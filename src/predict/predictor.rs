//! Applies a finished tree to new rows: predictions and metrics.

use std::sync::Arc;

use super::{EvaluationReport, PredictError, RuleGuidance, UNKNOWN_GROUP_NAME, answer_questions};
use crate::{
    data::{Dataset, Holdout, RawTable, RowIndex, Table},
    learn::Comparators,
    llm::LlmClient,
    metrics::Answerer,
    metrics::{ScoredRows, list_row_indices},
    questions::AnswerRoute,
    task::Task,
    tree::{Predictions, QuestionAnswers, RoutingContext, TestKind, TreeState},
    util::job_handle::JobHandle,
};

/// A tree or rule set, with the model that it may need.
pub struct Predictor {
    pub state: TreeState,
    pub model: Option<Arc<LlmClient>>,
    pub handle: JobHandle,
    pub guidance: Option<RuleGuidance>,
    pub answer_route: AnswerRoute,
}

impl Predictor {
    pub fn has_question_tests(&self) -> bool {
        self.state
            .collect_active_tests()
            .iter()
            .any(|test| test.get_kind() == TestKind::Question)
    }

    /// The predictions for `rows`, and the question answers that they used.
    pub(super) fn predict_rows(
        &self,
        table: &Table,
        rows: &[RowIndex],
    ) -> Result<(Predictions, QuestionAnswers), PredictError> {
        if let Some(guidance) = &self.guidance {
            return Ok((
                guidance.predict_rows(
                    &self.state,
                    self.model.as_deref(),
                    &self.handle,
                    table,
                    rows,
                )?,
                QuestionAnswers::new(),
            ));
        }
        let task = self.state.get_task();
        let build_routing_context = |answers| RoutingContext {
            task,
            table,
            answers,
        };
        let no_answers = QuestionAnswers::new();
        let answers = answer_questions(
            self.answer_route,
            &self.state,
            build_routing_context(&no_answers),
            rows,
            self.model.as_deref(),
            &self.handle,
        )?
        .into_scores();
        Ok((
            self.state
                .predict_rows(build_routing_context(&answers), rows),
            answers,
        ))
    }

    pub(super) fn build_input_task(&self) -> Task {
        match self.guidance {
            Some(_) => self.state.get_task().clone(),
            None => self
                .state
                .get_task()
                .with_used_features(&self.state.collect_required_features()),
        }
    }

    /// Every row of `raw_table`, weighted if it has the column that weighted the tree's rows.
    pub(super) fn build_dataset(&self, raw_table: &RawTable) -> Result<Dataset, PredictError> {
        let (raw_tables, task) = (std::slice::from_ref(raw_table), self.build_input_task());
        let mut dataset = Dataset::build(raw_tables, &task, Holdout::NONE)?;
        if let Some(column) = &self.state.get_options().weight
            && raw_table.get_column_index(column).is_ok()
        {
            dataset.load_weights(raw_tables, &task, column)?;
        }
        Ok(dataset)
    }

    /// Scores the labelled rows of `raw_table`. Also scores each of `comparators` whose columns the
    /// table has.
    pub fn evaluate_table(
        &self,
        raw_table: &RawTable,
        group_column: Option<&str>,
        comparators: Option<&Comparators>,
    ) -> Result<EvaluationReport, PredictError> {
        raw_table.get_column_index(&self.state.get_task().target)?;
        let column = group_column
            .map(|name| raw_table.get_column_index(name))
            .transpose()?;
        let group_names: Option<Vec<&str>> =
            column.map(|column_index| raw_table.iter_cells(column_index).collect());
        let get_group = group_names.map(|group_names| {
            move |row: RowIndex| match group_names[row as usize] {
                "" => UNKNOWN_GROUP_NAME.to_string(),
                name => name.to_string(),
            }
        });
        let dataset = self.build_dataset(raw_table)?;
        let labelled_rows = dataset.list_labelled_rows();
        let (predictions, answers) =
            self.predict_rows(&dataset.table, &list_row_indices(&labelled_rows))?;
        let routing = RoutingContext {
            answers: &answers,
            ..self.state.make_routing_context(&dataset.table)
        };
        let has_column = |name: &str| raw_table.get_column_index(name).is_ok();
        let comparators =
            comparators.map(|models| models.compute_scores(&dataset, &labelled_rows, has_column));
        let answerer = match self.answer_route {
            AnswerRoute::Classifier => Answerer::Classifier,
            AnswerRoute::Model | AnswerRoute::Sample => Answerer::Model,
        };
        let report = EvaluationReport {
            comparators: comparators.unwrap_or_default(),
            ..EvaluationReport::new(
                &ScoredRows::new(predictions, &labelled_rows, &dataset),
                &self.state,
                routing,
                get_group.as_ref().map(|f| f as _),
            )?
        };
        Ok(report.with_answerer(self.has_question_tests().then_some(answerer)))
    }
}

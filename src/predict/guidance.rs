//! `predict --with-model`: per-row LLM predictions with the rules in the prompt.

use super::PredictError;
use crate::{
    data::{RowIndex, Table},
    learn::{LlmClassifier, PromptContext, blend_probs},
    llm::LlmClient,
    tree::{LlmBlend, Predictions, TreeState, argmax},
    util::job_handle::{JobHandle, JobNotification},
};

pub struct RuleGuidance {
    pub prompt_context: PromptContext,
    /// If `None`, the LLM's answer is used unblended, as in the paper.
    pub blend: Option<LlmBlend>,
}

impl RuleGuidance {
    /// Queries the LLM for each row. If an answer cannot be parsed, the rules' prediction is used.
    pub(super) fn predict_rows(
        &self,
        state: &TreeState,
        model: Option<&LlmClient>,
        handle: &JobHandle,
        table: &Table,
        rows: &[RowIndex],
    ) -> Result<Predictions, PredictError> {
        let rule_set = state.get_rule_set().ok_or(PredictError::NoRules)?;
        let model = model.ok_or(PredictError::NoModel)?;
        let classifier = LlmClassifier {
            client: model,
            handle,
            task: state.get_task(),
        };
        let answers = classifier.predict_log_probs(&self.prompt_context, table, rows)?;
        if let unparsed_count @ 1.. = answers.iter().filter(|answer| answer.is_none()).count() {
            handle.notify(JobNotification::Waiting(format!(
                "{unparsed_count} of the answers could not be read; the rules alone decided those rows"
            )));
        }
        let costs = rule_set.compute_costs(state.get_policy());
        let predictions = rule_set
            .compute_masks(state.make_routing_context(table), rows)
            .into_iter()
            .zip(answers)
            .map(|(rule_mask, answer)| {
                let mut prediction = rule_set.predict_from_mask(rule_mask, &costs);
                if let Some(log_probabilities) = answer {
                    prediction.probs = match &self.blend {
                        Some(blend) => blend_probs(blend, &prediction.probs, &log_probabilities),
                        None => log_probabilities.into_iter().map(f64::exp).collect(),
                    };
                    prediction.decision = argmax(
                        prediction
                            .probs
                            .iter()
                            .zip(&costs)
                            .map(|(p, cost)| p * cost),
                    );
                }
                prediction
            });
        Ok(Predictions {
            distinct: predictions.collect(),
            index_by_row: (0..rows.len() as u32).collect(),
        })
    }
}

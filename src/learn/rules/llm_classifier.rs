//! Classifies rows with a model that has the rules in its prompt, and blends its output with the
//! rule set's.

use std::sync::OnceLock;

use serde::Deserialize;
use serde_json::json;

use super::distill::{build_rule_set, get_or_fit_rule_path, require_labelled_rows};
use crate::{
    data::{RowIndex, Table},
    learn::{
        error::LearnError,
        hyperparameters::{LLM_BLEND_VALIDATION_ROWS, MIN_BLEND_WEIGHT},
        learner::Learner,
        rule_selection::binned_rows::decode_rule,
    },
    llm::{self, GenerateRequest, LlmClient, Prompt, RowQuote, ScoreRequest, schema::extract_json},
    task::{ClassId, Task},
    tree::{Author, LlmBlend, Probs, RuleSet, TreeState},
    util::{job_handle::JobHandle, text::truncate_with_ellipsis},
};

const CLASS_LETTERS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwx";
const MAX_CELL_CHARS: usize = 1_500;

/// The context that precedes the case in the prompt.
#[derive(Clone, Debug, Default)]
pub struct PromptContext {
    pub heading: &'static str,
    pub lines: Vec<String>,
    pub contains_row_data: bool,
}

impl PromptContext {
    pub fn from_rule_set(rule_set: &RuleSet, task: &Task) -> PromptContext {
        let lines = rule_set
            .rules
            .iter()
            .map(|rule| rule.format_sentence(task))
            .collect();
        PromptContext {
            heading: "rules",
            lines,
            contains_row_data: false,
        }
    }
}

/// As in "The age is 52. The smoker is never."
pub fn format_row(task: &Task, table: &Table, row: RowIndex) -> String {
    let cells = task
        .iter_used_features()
        .filter_map(|(feature_index, feature)| {
            let value = truncate_with_ellipsis(
                &table.columns[feature_index].format_cell(feature, row)?,
                MAX_CELL_CHARS,
            );
            Some(format!(
                "The {} is {}.",
                feature.name.replace('_', " "),
                value.trim_end_matches('.')
            ))
        });
    cells.collect::<Vec<_>>().join(" ")
}

fn log_softmax(logits: impl Iterator<Item = f64> + Clone) -> Vec<f64> {
    let max_logit = logits.clone().fold(f64::MIN, f64::max);
    let log_sum_exp = max_logit
        + logits
            .clone()
            .map(|logit| (logit - max_logit).exp())
            .sum::<f64>()
            .ln();
    logits.map(|logit| logit - log_sum_exp).collect()
}

pub struct LlmClassifier<'a> {
    pub client: &'a LlmClient,
    pub handle: &'a JobHandle,
    pub task: &'a Task,
}

impl LlmClassifier<'_> {
    /// The class log-probabilities of each of `rows`; `None` for an unparsable answer.
    pub fn predict_log_probs(
        &self,
        prompt_context: &PromptContext,
        table: &Table,
        rows: &[RowIndex],
    ) -> llm::Result<Vec<Option<Vec<f64>>>> {
        let Task {
            goal,
            case,
            classes,
            ..
        } = self.task;
        let answers: Vec<String> = match classes.len() {
            2 => vec!["Yes".into(), "No".into()],
            count => CLASS_LETTERS
                .chars()
                .take(count)
                .map(String::from)
                .collect(),
        };
        let prompt = |row: RowIndex, is_generated: bool| -> llm::Result<Prompt> {
            let text = format_row(self.task, table, row);
            let PromptContext {
                heading,
                lines,
                contains_row_data,
            } = prompt_context;
            let context = json!({"goal": goal, "case": case, "classes": classes, "answers": answers, "what": heading, "lines": lines, "row": text, "stated": is_generated});
            let prompt = Prompt::render("rules-case", context)?.with_quotes(vec![RowQuote {
                row,
                feature: None,
                text,
            }]);
            Ok(if *contains_row_data {
                prompt.with_row_data()
            } else {
                prompt
            })
        };
        let probes = rows
            .iter()
            .map(|&row| Ok(ScoreRequest::new(prompt(row, false)?, &answers)));
        let log_probs = match self
            .client
            .score(&probes.collect::<llm::Result<Vec<_>>>()?, self.handle)
        {
            Err(llm::LlmError::LogprobsUnsupported) => {
                let slots: Vec<_> = rows.iter().map(|&row| (row, OnceLock::new())).collect();
                self.client.for_each_concurrent(&slots, |(row, slot)| {
                    let log_probs = self.generate_log_probs(prompt(*row, true)?)?;
                    slot.get_or_init(|| log_probs);
                    Ok(())
                })?;
                slots
                    .into_iter()
                    .map(|(_, slot)| slot.into_inner().unwrap_or_default())
                    .collect()
            }
            scored => scored?,
        };
        let normalise = |log_probs: Vec<f64>| {
            (!log_probs.is_empty())
                .then(|| log_softmax(log_probs.iter().map(|log_prob| log_prob.max(-1e3))))
        };
        Ok(log_probs.into_iter().map(normalise).collect())
    }

    /// Requests the probabilities as JSON, for a back end without token scores.
    fn generate_log_probs(&self, prompt: Prompt) -> llm::Result<Vec<f64>> {
        #[derive(Deserialize)]
        struct ProbabilityReply {
            probabilities: Vec<f64>,
        }

        let class_count = self.task.classes.len();
        let parse_reply = |text: &str| match extract_json::<ProbabilityReply>(text)?.probabilities {
            probs
                if probs.len() == class_count && probs.iter().all(|p| (0.0..=1.0).contains(p)) =>
            {
                Ok(probs.iter().map(|p| p.max(0.005).ln()).collect())
            }
            _ => Err(format!(
                "give {class_count} probabilities, each from 0 to 1"
            )),
        };
        let request = GenerateRequest::new(prompt, 200 + 10 * class_count as u32);
        match self
            .client
            .generate_parsed(&request, self.handle, &mut |_| {}, parse_reply)
        {
            Err(llm::LlmError::InvalidReply(_)) => Ok(vec![]),
            other => other,
        }
    }
}

/// Adds the weighted, centred `llm_log_probs` to the log of `rule_probs` and renormalises.
pub fn blend_probs(blend: &LlmBlend, rule_probs: &[f64], llm_log_probs: &[f64]) -> Probs {
    let class_terms = rule_probs.iter().zip(llm_log_probs).zip(&blend.centre);
    let logits = class_terms
        .map(|((p, log_prob), centre)| (p + 0.01).ln() + blend.weight * (log_prob - centre));
    log_softmax(logits).into_iter().map(f64::exp).collect()
}

/// Each entry of `cases` is (rule probabilities, model log-probabilities, label).
fn fit_blend_weight(
    model: &str,
    class_count: usize,
    cases: &[(Probs, Vec<f64>, ClassId)],
) -> LlmBlend {
    let mean = |class: usize| {
        cases.iter().map(|case| case.1[class]).sum::<f64>() / cases.len().max(1) as f64
    };
    let make_blend = |weight| LlmBlend {
        model: model.into(),
        weight,
        centre: (0..class_count).map(mean).collect(),
        rows: cases.len() as u32,
    };
    let log_likelihood = |weight| {
        let blend = make_blend(weight);
        cases
            .iter()
            .map(|(rule_probs, model, label)| blend_probs(&blend, rule_probs, model)[*label].ln())
            .sum::<f64>()
    };
    if log_likelihood(MIN_BLEND_WEIGHT) <= log_likelihood(0.0) {
        return make_blend(0.0);
    }
    let likelihood_profile: Vec<(f64, f64)> = (1..=150)
        .map(|step| f64::from(step) * MIN_BLEND_WEIGHT)
        .map(|w| (w, log_likelihood(w)))
        .collect();
    // Use the lower end of the weight's 95% likelihood interval, to avoid overfitting the few
    // validation rows.
    let min_log_likelihood = likelihood_profile
        .iter()
        .map(|(_, log_likelihood)| *log_likelihood)
        .fold(f64::MIN, f64::max)
        - 1.92;
    make_blend(
        likelihood_profile
            .iter()
            .find(|(_, log_likelihood)| *log_likelihood >= min_log_likelihood)
            .map_or(MIN_BLEND_WEIGHT, |(weight, _)| *weight),
    )
}

/// Fits the blend weight on the validation rows of one fold, with that fold's rules in the
/// prompt.
pub fn fit_llm_blend(
    learner: &Learner,
    state: &TreeState,
    current_rules: &RuleSet,
    classifier: &LlmClassifier,
) -> Result<LlmBlend, LearnError> {
    let labelled = require_labelled_rows(learner, state, &current_rules.scope)?;
    let rule_path = get_or_fit_rule_path(
        learner,
        state,
        &labelled,
        current_rules.curve.auc.len(),
        classifier.handle,
    )?;
    let (fold, training_sample) = (&rule_path.blend_fold, learner.get_training_sample(state));
    let solution = fold
        .solution_path
        .iter()
        .take(current_rules.rules.len())
        .next_back()
        .ok_or(LearnError::InsufficientLabels(labelled.len()))?;
    let fold_rules = build_rule_set(solution, |rule_index| {
        (
            decode_rule(
                &fold.candidates.rules[rule_index],
                &rule_path.feature_bins,
                state.get_task(),
            ),
            Author::Data,
        )
    });
    let (rows, labels): (Vec<RowIndex>, Vec<ClassId>) = fold
        .validation
        .iter()
        .take(LLM_BLEND_VALIDATION_ROWS)
        .copied()
        .unzip();
    let table = &training_sample.data.table;
    let answers = classifier.predict_log_probs(
        &PromptContext::from_rule_set(&fold_rules, state.get_task()),
        table,
        &rows,
    )?;
    let cases = fold_rules
        .compute_masks(state.make_routing_context(table), &rows)
        .into_iter()
        .zip(answers)
        .zip(labels);
    let cases: Vec<_> = cases
        .filter_map(|((mask, answer), label)| {
            Some((fold_rules.compute_probs(mask), answer?, label))
        })
        .collect();
    Ok(fit_blend_weight(
        classifier.client.get_name(),
        state.get_task().classes.len(),
        &cases,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fit_weight_for_answers(predicts_class_zero: impl Fn(usize) -> bool) -> f64 {
        let answer = |is_class_zero| {
            if is_class_zero {
                vec![-0.1, -2.4]
            } else {
                vec![-2.4, -0.1]
            }
        };
        let cases: Vec<_> = (0..40)
            .map(|index| {
                (
                    vec![0.5, 0.5],
                    answer(predicts_class_zero(index)),
                    index % 2,
                )
            })
            .collect();
        fit_blend_weight("a model", 2, &cases).weight
    }

    #[test]
    fn blend_weight_is_large_only_for_informative_model() {
        assert!(fit_weight_for_answers(|index| index % 2 == 0) > 1.0);
        assert_eq!(fit_weight_for_answers(|index| index % 2 == 1), 0.0);
        assert_eq!(fit_weight_for_answers(|index| index < 21), MIN_BLEND_WEIGHT);
    }
}

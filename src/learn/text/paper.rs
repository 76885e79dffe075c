//! ACT as published: starts from a neutral question, withholds the goal, and evaluates every row at
//! every step.

use serde_json::{Value, json};

use super::{
    cases::{compute_weighted_gini, sum_class_weights},
    question_search::{QuestionCandidate, QuestionSearch},
    question_syntax::MAX_LOGICAL_OPERATORS,
};
use crate::{
    learn::hyperparameters::{MIN_IMPURITY, PAPER_STEPS},
    llm::{self, GenerateRequest, Prompt, RowQuote},
    task::ClassId,
    tree::argmax,
};

const MAX_FEEDBACK_EXAMPLES: usize = 50;
const NEUTRAL_QUESTION: &str = "Does this example belong to the positive class?";

impl QuestionSearch<'_> {
    /// Returns the highest-scoring allowed question over all steps.
    pub fn run_paper_search(&self) -> llm::Result<Option<QuestionCandidate>> {
        let class_totals = sum_class_weights(&self.cases);
        let target_class = if class_totals.len() == 2 {
            0
        } else {
            argmax(class_totals.iter().copied())
        };
        let mut tried = vec![self.evaluate_candidate(NEUTRAL_QUESTION, "", usize::MAX)?];
        for step in 0..self.get_state().get_options().steps.unwrap_or(PAPER_STEPS) {
            let latest = &tried[tried.len() - 1];
            if self.context.progress.is_stop_requested()
                || compute_weighted_gini(&latest.contingency) < MIN_IMPURITY
            {
                break;
            }
            match self.run_revision_step(latest, &tried, target_class, step) {
                Ok((critique, question)) => {
                    tried.push(self.evaluate_candidate(&question, &critique, usize::MAX)?)
                }
                Err(llm::LlmError::InvalidReply(_)) => {}
                Err(error) => return Err(error),
            }
        }
        tried.retain(|candidate| {
            candidate.score > 1e-9 && self.is_question_allowed(&candidate.question)
        });
        Ok(tried
            .into_iter()
            .reduce(|best, next| if next.score > best.score { next } else { best }))
    }

    /// Generates feedback on each side, a diagnosis and advice, and returns (diagnosis, revised
    /// question).
    fn run_revision_step(
        &self,
        latest: &QuestionCandidate,
        tried: &[QuestionCandidate],
        target_class: ClassId,
        step: u32,
    ) -> llm::Result<(String, String)> {
        let client = self.evaluator.client;
        // A low-throughput model would take a minute to read a full context.
        let max_bytes = if client.get_capabilities().has_low_throughput {
            1600
        } else {
            2 * client.get_context_tokens()
        };
        let [no, yes] =
            self.collect_examples(latest, target_class, MAX_FEEDBACK_EXAMPLES, max_bytes);
        let mut feedback = vec![];
        for (answer, examples) in [("yes", yes), ("no", no)] {
            let quotes = examples.collect_quotes();
            let variables = json!({ "answer": answer, "examples": examples.to_json() });
            feedback.push(if quotes.is_empty() {
                "No example was answered so.".into()
            } else {
                self.generate_text("act-feedback", variables, quotes)?
            });
        }
        let impurity = format!("{:.3}", compute_weighted_gini(&latest.contingency));
        let variables = json!({ "question": latest.question, "impurity": impurity, "yes": feedback[0], "no": feedback[1] });
        let diagnosis = self.generate_text("act-diagnose", variables, vec![])?;
        let advice = self.generate_text(
            "act-advise",
            json!({ "question": latest.question, "diagnosis": diagnosis }),
            vec![],
        )?;
        let variables = json!({ "question": latest.question, "advice": advice, "operators": MAX_LOGICAL_OPERATORS });
        let prompt = Prompt::render("act-revise", variables)?.with_row_data();
        let prefill = prompt.prefill.clone();
        // `attempt` counts the failed steps, so that a retry is a different request.
        let request = GenerateRequest {
            stop_sequences: vec!["?".into()],
            attempt: step + 1 - tried.len() as u32,
            ..GenerateRequest::new(prompt, 60)
        };
        let tried: Vec<String> = tried
            .iter()
            .map(|candidate| candidate.question.clone())
            .collect();
        let parse =
            |completion: &str| self.parse_new_question(&format!("{prefill}{completion}"), &tried);
        Ok((
            diagnosis,
            client.generate_parsed(&request, self.evaluator.handle, &mut |_| {}, parse)?,
        ))
    }

    fn generate_text(
        &self,
        template: &str,
        variables: Value,
        quotes: Vec<RowQuote>,
    ) -> llm::Result<String> {
        let prompt = Prompt::render(template, variables)?
            .with_quotes(quotes)
            .with_row_data();
        let max_tokens = if self.evaluator.client.get_capabilities().has_low_throughput {
            60
        } else {
            300
        };
        let reply = self.evaluator.client.generate(
            &GenerateRequest::new(prompt, max_tokens),
            self.evaluator.handle,
            &mut |_| {},
        )?;
        Ok(reply.trim().into())
    }
}

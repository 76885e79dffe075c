//! Elicits beliefs by structured generation: one request returns a graded effect and a reason for
//! each of several features.

use std::cell::RefCell;

use serde_json::{Value, json};

use super::{
    ask_reply::{AskReply, ChecklistItemReply, list_scored_classes, parse_stated_effect},
    context::{FeatureDomain, build_template_variables, merge_variables, round_probs},
    elicitor::PriorElicitor,
    summary::{MIN_SUMMARY_ROWS, format_prompt_number, summarise_features},
};
use crate::{
    learn::{
        binning::training_sample::TrainingSample,
        hyperparameters::{DEFAULT_CHECKLIST_ITEMS, FEATURES_PER_NODE, MAX_FEATURES_PER_REQUEST},
    },
    llm::{
        self, GenerateRequest, LlmClient, Prompt,
        schema::{extract_complete_items, extract_json},
    },
    task::Task,
    tree::{Belief, ElicitationMode, FeatureEffect, NodeId},
};

/// Tokens reserved for the instructions, the path conditions and the expert's guidance.
const PREAMBLE_TOKENS: usize = 1000;
/// Tokens reserved for the base rates and the checklist.
const CHECKLIST_TOKENS: usize = 500;

/// A local server may run a small, slow model. Its survey reply is aborted if the first entry is
/// invalid, and after this many aborts the survey falls back to probing.
const MAX_ABORTED_ATTEMPTS: u32 = 3;

/// What one request asks about.
#[derive(Clone, Copy)]
pub struct AskScope<'a> {
    pub domains: &'a [FeatureDomain],
    pub sample: &'a TrainingSample,
    /// A node and its class probabilities. `None` for the survey, which covers every feature.
    pub node: Option<(NodeId, &'a [f64])>,
}

fn estimate_reply_tokens(task: &Task, domain: &FeatureDomain) -> usize {
    let value_count = domain.categories.len().max(5);
    let classes = list_scored_classes(task).iter();
    let log_odds_tokens: usize = classes.map(|c| c.label.len() / 2 + 5 * value_count).sum();
    let value_tokens = domain.categories.concat().len() / 2 + 6 * value_count;
    80 + domain.name.len() / 2 + value_tokens + log_odds_tokens
}

/// Divides `domains` into batches that each fit the model's context, including the reply.
pub fn batch_features<'s>(
    domains: &'s [FeatureDomain],
    task: &Task,
    client: &LlmClient,
) -> Vec<&'s [FeatureDomain]> {
    let token_budget =
        (client.get_context_tokens()).saturating_sub(PREAMBLE_TOKENS + CHECKLIST_TOKENS);
    let (mut used_tokens, mut count) = (0, 0);
    let token_cost =
        |s: &FeatureDomain| estimate_reply_tokens(task, s) + 30 + json!(s).to_string().len() / 6;
    let batches = domains.chunk_by(|previous, next| {
        (used_tokens, count) = (used_tokens + token_cost(previous), count + 1);
        let fits =
            used_tokens + token_cost(next) <= token_budget && count < MAX_FEATURES_PER_REQUEST;
        if !fits {
            (used_tokens, count) = (0, 0);
        }
        fits
    });
    batches.collect()
}

impl PriorElicitor<'_> {
    /// `on_partial` receives the beliefs parsed so far from a streaming reply.
    pub fn ask_beliefs(
        &self,
        scope: AskScope,
        on_partial: &dyn Fn(Vec<Belief>),
    ) -> llm::Result<Vec<Belief>> {
        let (domains, is_survey) = (scope.domains, scope.node.is_none());
        let mut request = self.build_ask_request(scope)?;
        // An invalid reply is retried. The best partial reply is used only if every attempt is
        // invalid.
        let best_partial = RefCell::new(vec![]);
        let parse = |text: &str| {
            let reply: AskReply = extract_json(text)?;
            let (mut beliefs, validation_error) =
                self.parse_beliefs(&reply.features, &reply.parse_checklist(), scope);
            if is_survey {
                let base_rates = reply.parse_base_rates(self.state.get_task());
                for belief in &mut beliefs {
                    belief.reference.base_rates.clone_from(&base_rates);
                }
            }
            let omitted = domains
                .iter()
                .find(|s| beliefs.iter().all(|b| b.feature != s.name));
            let omitted = omitted.filter(|_| is_survey || beliefs.is_empty());
            match validation_error.or(omitted.map(|s| format!("it says nothing of {}", s.name))) {
                None => Ok(beliefs),
                Some(validation_error) => {
                    if beliefs.len() > best_partial.borrow().len() {
                        best_partial.replace(beliefs);
                    }
                    Err(validation_error)
                }
            }
        };
        let may_probe = is_survey && self.state.get_options().elicitation_mode.is_none();
        let abort_on_invalid_start = may_probe && self.client.get_remote_host().is_none();
        let result = loop {
            let (attempt_handle, mut previewed_count, mut abort_reason) =
                (self.handle.create_child(), 0, None);
            let mut on_text = |text: &str| {
                let entries: Vec<Value> = extract_complete_items(text, "features");
                if std::mem::replace(&mut previewed_count, entries.len()) < entries.len() {
                    match self.parse_beliefs(&entries, &[], scope) {
                        (beliefs, validation_error)
                            if beliefs.is_empty() && abort_on_invalid_start =>
                        {
                            abort_reason = validation_error;
                            attempt_handle.cancel();
                        }
                        (beliefs, _) => on_partial(beliefs),
                    }
                }
            };
            let result =
                self.client
                    .generate_parsed(&request, &attempt_handle, &mut on_text, parse);
            self.handle.checkpoint()?;
            request.attempt += 1;
            match abort_reason {
                Some(validation_error) if request.attempt == MAX_ABORTED_ATTEMPTS => {
                    break Err(llm::LlmError::InvalidReply(validation_error));
                }
                Some(_) => {}
                None => break result,
            }
        };
        let min_belief_count = if is_survey { domains.len() * 2 / 3 } else { 0 };
        let beliefs = match (result, best_partial.into_inner()) {
            (Err(llm::LlmError::InvalidReply(_)), best_partial)
                if best_partial.len() > min_belief_count =>
            {
                best_partial
            }
            (result, _) => result?,
        };
        match is_survey {
            true => self.complete_survey(beliefs, domains),
            false => Ok(beliefs),
        }
    }

    /// The template's `features`, and the number of rows that their summaries describe. Summaries
    /// come from rows, so they are included only where rows may be sent.
    fn describe_features(&self, scope: AskScope) -> llm::Result<(Vec<Value>, Option<usize>)> {
        let (task, sample) = (self.state.get_task(), scope.sample);
        let node = scope.node.map_or(NodeId::ROOT, |(node, _)| node);
        let routing = self.state.make_routing_context(&sample.data.table);
        let rows = (self.state).filter_rows_reaching(node, routing, &sample.sampled_rows);
        let has_summaries = sample.has_real_data
            && rows.len() >= MIN_SUMMARY_ROWS
            && self.client.may_send_rows(self.handle)?;
        let summaries = match has_summaries {
            true => summarise_features(scope.domains, task, sample, &rows),
            false => vec![],
        };
        let describe = |(index, domain): (usize, &FeatureDomain)| {
            let range = (domain.range).map(|(low, high)| [low, high].map(format_prompt_number));
            let extra = json!({ "range": range, "is_flag": domain.is_flag(task), "summary": summaries.get(index) });
            merge_variables(&json!(domain), extra)
        };
        let features = scope.domains.iter().enumerate().map(describe).collect();
        Ok((features, has_summaries.then_some(rows.len())))
    }

    fn build_ask_request(&self, scope: AskScope) -> llm::Result<GenerateRequest> {
        let (task, AskScope { domains, node, .. }) = (self.state.get_task(), scope);
        let entry_count = node.map_or(domains.len(), |_| FEATURES_PER_NODE.min(domains.len()));
        let probs = node
            .map(|(_, probs)| probs.to_vec())
            .or(task.get_class_priors());
        let (features, row_count) = self.describe_features(scope)?;
        let scored_labels: Vec<_> = list_scored_classes(task).iter().map(|c| &c.label).collect();
        let variables = json!({
            "features": features,
            "row_count": row_count,
            "has_table": scope.sample.has_real_data,
            "survey": node.is_none(),
            "entry_count": entry_count,
            "scored_labels": scored_labels,
            "max_item_count": DEFAULT_CHECKLIST_ITEMS,
            "probs": probs.map(|p| round_probs(&p)),
        });
        let base_variables = build_template_variables(self.state, node.map(|n| n.0));
        let mut prompt =
            Prompt::render("ask-effects", merge_variables(&base_variables, variables))?;
        prompt.has_row_data = row_count.is_some();
        let mut token_counts: Vec<usize> = domains
            .iter()
            .map(|s| estimate_reply_tokens(task, s))
            .collect();
        token_counts.sort_unstable();
        let entry_tokens: usize = token_counts.iter().rev().take(entry_count).sum();
        Ok(GenerateRequest {
            schema: Some(AskReply::build_schema(task, domains)),
            ..GenerateRequest::new(prompt, (CHECKLIST_TOKENS + entry_tokens) as u32)
        })
    }

    /// Parses the valid `entries` into at most one belief for each feature, and returns the first
    /// validation error.
    fn parse_beliefs(
        &self,
        entries: &[Value],
        checklist: &[ChecklistItemReply],
        scope: AskScope,
    ) -> (Vec<Belief>, Option<String>) {
        let (mut beliefs, mut validation_error) = (Vec::<Belief>::new(), None);
        for entry in entries {
            match parse_stated_effect(entry, checklist, scope.domains, self.state.get_task()) {
                Ok(mut stated) if beliefs.iter().all(|b| b.feature != stated.domain.name) => {
                    if scope.sample.has_real_data {
                        (stated.reference.quantiles, stated.reference.shares) = (vec![], vec![]);
                    }
                    beliefs.push(Belief {
                        reason: stated.reason,
                        irrelevant: scope.node.is_none() && stated.is_flat,
                        reference: stated.reference,
                        ..self.make_belief(stated.domain, stated.effect, ElicitationMode::Ask)
                    })
                }
                Ok(_) => {}
                Err(message) => validation_error = validation_error.or(Some(message)),
            }
        }
        (beliefs, validation_error)
    }

    /// Rejects a survey whose effects all have the same magnitude, a common failure of small
    /// models, and adds a zero effect for each omitted feature.
    fn complete_survey(
        &self,
        mut beliefs: Vec<Belief>,
        domains: &[FeatureDomain],
    ) -> llm::Result<Vec<Belief>> {
        let has_equal_magnitude = |pair: &[Belief]| {
            let magnitude = pair[0].effect.compute_magnitude();
            magnitude > 0.0 && magnitude == pair[1].effect.compute_magnitude()
        };
        if self.state.get_options().elicitation_mode.is_none()
            && beliefs.len() >= 4
            && beliefs.windows(2).all(has_equal_magnitude)
        {
            return Err(llm::LlmError::InvalidReply(
                "it gives every feature the same figures".into(),
            ));
        }
        for domain in domains {
            if beliefs.iter().all(|belief| belief.feature != domain.name) {
                let shifts = vec![0.0; self.state.get_task().classes.len()];
                beliefs.push(Belief {
                    reason: "The model gave no usable view of this feature.".into(),
                    ..self.make_belief(
                        domain,
                        FeatureEffect::Slope { shifts, cut: None },
                        ElicitationMode::Ask,
                    )
                });
            }
        }
        Ok(beliefs)
    }
}

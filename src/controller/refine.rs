//! Searches for better tests in a subtree.

use std::sync::Arc;

use super::{
    Command, ControllerError, Proposal, RefinementRequest,
    context::SessionContext,
    jobs::{JobKind, JobOutcome},
};
use crate::{
    learn::{self, SearchProgress},
    questions,
    tree::{GrowthMethod, Split, TreeEvent, TreeTransaction},
};

#[derive(Default)]
pub(super) struct Refiner {
    refinement: Option<(RefinementRequest, Arc<SearchProgress>)>,
}

pub(super) fn is_refinement_job(kind: &JobKind) -> bool {
    matches!(kind, JobKind::UserCommand(Command::Refine(_)))
}

impl Refiner {
    pub fn get_refinement(&self) -> Option<(&RefinementRequest, &SearchProgress)> {
        let (request, search_progress) = self.refinement.as_ref()?;
        Some((request, search_progress))
    }

    pub fn stop_refinement(&self, context: &SessionContext) -> Result<String, ControllerError> {
        match self.get_refinement() {
            Some((_, search_progress)) if context.jobs.iter_kinds().any(is_refinement_job) => {
                search_progress.request_stop();
                Ok("stopping; the best test so far is first put to every row".into())
            }
            _ => ControllerError::reject("nothing is being refined"),
        }
    }

    pub(super) fn start_refinement(
        &mut self,
        context: &mut SessionContext,
        request: RefinementRequest,
    ) -> Result<String, ControllerError> {
        let node = request.node;
        context.require_grown_subtree(node)?;
        context.data.get_dataset()?;
        let mut state = context.get_state().clone();
        match &request.chosen_split {
            None if state[node].estimate.count_labels() == 0 => {
                return ControllerError::reject(format!(
                    "refining learns from labels, and no labelled row reaches node {node}. Label some cases first"
                ));
            }
            None => {}
            Some(Split { test, .. }) => {
                state.require_unlocked(node)?;
                if state.find_excluded_feature(node, test).is_some()
                    || state.find_veto(node, test).is_some()
                {
                    return ControllerError::reject("that test is vetoed; lift the veto first");
                }
            }
        }
        state.apply(TreeEvent::Options(request.options.clone()))?;
        let splits = state
            .iter_subtree(node)
            .filter(|(id, descendant)| *id == node || !descendant.is_leaf());
        let call_count: u64 = splits
            .filter_map(|(id, _)| {
                Some(learn::estimate_question_calls(
                    &context.data.learner,
                    &state,
                    id,
                    context.get_model()?,
                ))
            })
            .sum();

        context.jobs.cancel_jobs(|job| is_refinement_job(&job.kind));
        context.confirmations.proposal = None;
        let previous_refinement = self
            .get_refinement()
            .filter(|_| request.chosen_split.is_some());
        let search_progress = Arc::new(
            previous_refinement.map_or_else(SearchProgress::default, |(_, search_progress)| {
                search_progress.clone_for_resume()
            }),
        );
        self.refinement = Some((request.clone(), search_progress.clone()));
        let (chosen_split, original_command) = (
            request.chosen_split.clone(),
            Command::Refine(Box::new(request)),
        );
        let asks_questions = call_count > 0
            || chosen_split
                .as_ref()
                .is_some_and(|split| split.test.get_question().is_some())
            || questions::iter_question_nodes(&state).next().is_some();
        let is_guided = state.get_options().method == GrowthMethod::Guided;
        if asks_questions
            && (context.pause_if_download_needed()
                || (is_guided && context.pause_for_encoder_download()))
        {
            context.confirmations.interrupted_command = Some(original_command);
            return Ok(String::new());
        }
        let estimate_message = context
            .get_model()
            .filter(|_| call_count > 0 && chosen_split.is_none());
        let estimate_message = estimate_message.map(|model| {
            format!(
                "refining from node {node}: up to about {call_count} calls to {}",
                model.get_name()
            )
        });
        context.spawn_job(
            node,
            JobKind::UserCommand(original_command),
            move |learner, saved_state, job| {
                let events = learn::refine_subtree(
                    learner,
                    &state,
                    node,
                    chosen_split,
                    job,
                    &search_progress,
                )?;
                if events.iter().all(TreeEvent::is_answer) {
                    return Ok(JobOutcome::Message(format!(
                        "no better test was found from node {node} down"
                    )));
                }
                let mut transaction = TreeTransaction::new(saved_state);
                transaction.apply_all(events)?;
                let estimates = learn::reestimate_subtree(learner, transaction.get_state(), node);
                transaction.apply(TreeEvent::Estimates(estimates))?;
                let step = format!("refine from node {node}");
                Ok(JobOutcome::Proposed(Proposal::new(node, step, transaction)))
            },
        );
        estimate_message
            .iter()
            .for_each(|line| context.activity_log.push_line(line.clone()));
        Ok(estimate_message.unwrap_or_default())
    }
}

//! The survey: elicits one belief for each feature at the root, and reports previews as replies
//! arrive.

use std::{borrow::Cow, sync::Mutex, time::Instant};

use super::{
    model_thresholds::{clone_with_beliefs, find_candidates_with_model_thresholds},
    splitter::NodeSearch,
    survey_details::add_survey_details,
};
use crate::{
    learn::{
        branch::node_rows::Branch,
        error::LearnError,
        job_context::JobContext,
        learner::Learner,
        priors::{
            ask::{AskScope, batch_features},
            elicitor::{PriorElicitor, find_unsurveyed_features, select_elicitation_mode},
            recognition::collect_beliefs,
        },
        teacher::model::TeacherModel,
    },
    llm,
    tree::{Belief, Candidate, ElicitationMode, NodeId, TreeEvent, TreeState},
    util::sync::lock_ignoring_poison,
};

/// Gives `search.state` a root belief for every feature, previewing the node's candidates as beliefs
/// arrive.
pub fn run_survey(search: &mut NodeSearch) -> Result<(), LearnError> {
    let NodeSearch {
        learner, job, node, ..
    } = *search;
    let state = &*search.state;
    let domains = find_unsurveyed_features(learner, state);
    let Some(elicitor) = PriorElicitor::from_job(job, state).filter(|_| !domains.is_empty()) else {
        return Ok(());
    };
    let survey = RunningSurvey {
        learner,
        job,
        node,
        progress: (state.clone(), Instant::now()).into(),
    };
    let mut ask_error = None;
    if select_elicitation_mode(state, elicitor.client) == ElicitationMode::Ask {
        let batches = batch_features(&domains, state.get_task(), elicitor.client);
        let sample = &learner.get_training_sample(state);
        let ask_outcome = elicitor.client.for_each_concurrent(&batches, |batch| {
            let beliefs = elicitor.ask_beliefs(
                AskScope {
                    domains: batch,
                    sample,
                    node: None,
                },
                &|partial_beliefs| survey.report_preview(partial_beliefs),
            )?;
            survey.record_beliefs(beliefs);
            Ok(())
        });
        match ask_outcome {
            Err(error @ llm::LlmError::InvalidReply(_))
                if state.get_options().elicitation_mode.is_none() =>
            {
                ask_error = Some(error)
            }
            other => other?,
        }
    }
    let domains = find_unsurveyed_features(learner, &survey.clone_state());
    // A small first chunk reduces the latency of the first preview.
    let (first, rest) = domains.split_at(domains.len().min(2));
    let mut probed_features = vec![];
    for chunk in first.chunks(2).chain(rest.chunks(8)) {
        match (elicitor.probe_survey_features(chunk), ask_error.take()) {
            (
                Err(llm::LlmError::LogprobsUnsupported | llm::LlmError::InvalidReply(_)),
                Some(ask_outcome),
            ) => {
                return Err(ask_outcome.into());
            }
            (probe_result, _) => probed_features.extend(probe_result?),
        }
        survey.report_preview(collect_beliefs(&probed_features));
    }
    let mut beliefs = collect_beliefs(&probed_features);
    if !beliefs.is_empty() {
        let teacher = TeacherModel::from_labels_only(learner.get_training_sample(state), state);
        add_survey_details(&elicitor, &teacher, &domains, &mut beliefs, |beliefs| {
            survey.preview_candidates(&survey.clone_state(), beliefs.into())
        })?;
        // Recorded only when complete, so that an interrupted survey resumes from cached replies.
        survey.record_beliefs(beliefs);
    }
    search.state = Cow::Owned(survey.clone_state());
    Ok(())
}

/// The shared state of a survey in progress.
struct RunningSurvey<'a> {
    learner: &'a Learner,
    job: &'a JobContext,
    node: NodeId,
    /// The state with the beliefs received so far, and the earliest time for the next preview.
    progress: Mutex<(TreeState, Instant)>,
}

impl RunningSurvey<'_> {
    fn clone_state(&self) -> TreeState {
        lock_ignoring_poison(&self.progress).0.clone()
    }

    fn record_beliefs(&self, beliefs: Vec<Belief>) {
        let state = &mut lock_ignoring_poison(&self.progress).0;
        *state = clone_with_beliefs(state, NodeId::ROOT, beliefs.clone());
        (self.job.on_event)(TreeEvent::Believed {
            node: NodeId::ROOT,
            beliefs,
        });
    }

    /// Each preview refits the teacher model, so previews are throttled to about 10% of the elapsed
    /// time.
    fn report_preview(&self, partial_beliefs: Vec<Belief>) {
        let (state, next_preview_time) = &mut *lock_ignoring_poison(&self.progress);
        let start = Instant::now();
        if start >= *next_preview_time {
            self.preview_candidates(state, partial_beliefs);
            *next_preview_time = Instant::now() + 9 * start.elapsed();
        }
    }

    /// Reports and returns the candidates of the surveyed features, with `beliefs` added to `state`.
    fn preview_candidates(&self, state: &TreeState, beliefs: Vec<Belief>) -> Vec<Candidate> {
        let state = &clone_with_beliefs(state, NodeId::ROOT, beliefs);
        let teacher = TeacherModel::new(self.learner.get_training_sample(state), state);
        let mut candidates =
            find_candidates_with_model_thresholds(&Branch::from_node(state, &teacher, self.node));
        candidates.retain(|c| state.get_survey_belief(&c.split.test.feature).is_some());
        self.job.report_candidates(self.node, &candidates);
        candidates
    }
}

//! The parts of growth that differ between the guided method and the zero-shot paper's.

use std::ops::ControlFlow;

use super::counterfactual::attribute_by_counterfactual;
use crate::{
    learn::{
        branch::node_rows::Branch,
        criterion::has_sufficient_gain,
        error::LearnError,
        hyperparameters::DEFAULT_CONFIDENCE,
        split::{
            guided::GuidedSplitter,
            paper::{PaperSplitter, get_stated_probs},
            points::PointsSplitter,
            similar::{SimilarSplitter, plan_text_scores},
            splitter::{NodeSearch, Splitter},
            survey::run_survey,
            text::TextSplitter,
        },
        text::features::can_search_questions,
    },
    tree::{Candidate, NodeEstimate, NodeId, StopReason},
};

pub trait GrowthStrategy: Sync {
    /// Reports and returns the node's estimate, or breaks with the reason not to search for a split.
    fn estimate_node(
        &self,
        search: &mut NodeSearch,
    ) -> Result<ControlFlow<StopReason, NodeEstimate>, LearnError>;

    /// The splitters, in the order in which they run.
    fn get_splitters(&self) -> &'static [&'static dyn Splitter];

    /// Puts `search.candidates` in their final order.
    fn rank_candidates(&self, _search: &mut NodeSearch) {}

    fn is_acceptable(&self, candidate: &Candidate, node_estimate: &NodeEstimate) -> bool;
}

pub struct GuidedStrategy;

impl GrowthStrategy for GuidedStrategy {
    fn estimate_node(
        &self,
        search: &mut NodeSearch,
    ) -> Result<ControlFlow<StopReason, NodeEstimate>, LearnError> {
        run_survey(search)?;
        search.record_events(plan_text_scores(search.learner, &search.state, search.job)?)?;
        let (learner, job, state) = (search.learner, search.job, &*search.state);
        let teacher = learner.get_or_fit_teacher(state);
        if teacher.label_count == 0
            && teacher.prior.is_none()
            && !teacher.reads_text
            && !can_search_questions(learner, state, job)
        {
            return Err(match (&job.client, learner.get_dataset()) {
                (None, _) => LearnError::NoModelOrLabels,
                (_, None) => LearnError::TextDataRequired,
                _ => LearnError::LabelsRequired,
            });
        }
        let branch = Branch::from_ancestors(state, &teacher, search.node);
        let estimate = branch.data.stats.estimate.clone();
        search.report_estimate(&estimate);
        let confidence = state.get_options().confidence;
        Ok(
            if confidence.is_some_and(|min_prob| is_confident(&estimate.probs, min_prob)) {
                ControlFlow::Break(StopReason::Confident)
            } else if (branch.data.rows.len() as f64) < 2.0 * teacher.min_leaf_rows {
                ControlFlow::Break(StopReason::TooFew)
            } else {
                ControlFlow::Continue(estimate)
            },
        )
    }

    fn get_splitters(&self) -> &'static [&'static dyn Splitter] {
        &[
            &GuidedSplitter,
            &SimilarSplitter,
            &TextSplitter,
            &PointsSplitter,
        ]
    }

    /// By gain, with the features that a steer prefers first and those that it rejects last.
    fn rank_candidates(&self, search: &mut NodeSearch) {
        search.candidates.sort_by(|a, b| b.gain.total_cmp(&a.gain));
        search.candidates.sort_by_key(|candidate| {
            let mut preferences = search.preferences.iter();
            match preferences.find(|entry| entry.feature == candidate.split.test.feature) {
                Some(entry) if entry.is_preferred => 0,
                None => 1,
                Some(_) => 2,
            }
        });
        // A checklist that growth may not take follows the default choice and its replacement
        // after a veto.
        if !search.state.grows_checklists() {
            let is_checklist =
                |candidate: &mut Candidate| candidate.split.test.get_checklist().is_some();
            let checklists: Vec<_> = search.candidates.extract_if(.., is_checklist).collect();
            let index = search.candidates.len().min(2);
            search.candidates.splice(index..index, checklists);
        }
        if search.is_displayed {
            attribute_by_counterfactual(search);
        }
    }

    fn is_acceptable(&self, candidate: &Candidate, node_estimate: &NodeEstimate) -> bool {
        has_sufficient_gain(candidate, node_estimate)
    }
}

pub struct PaperStrategy;

impl GrowthStrategy for PaperStrategy {
    fn estimate_node(
        &self,
        search: &mut NodeSearch,
    ) -> Result<ControlFlow<StopReason, NodeEstimate>, LearnError> {
        let (state, node) = (&*search.state, search.node);
        if search.job.client.is_none() {
            return Err(LearnError::ModelRequired);
        }
        let teacher = search.learner.get_or_fit_teacher(state);
        let stated_probs = get_stated_probs(&state[node].estimate);
        let estimate = NodeEstimate {
            prior_probs: Some(stated_probs.clone()),
            probs: state[node].estimate.probs.clone(),
            ..Branch::from_node(state, &teacher, node)
                .data
                .stats
                .estimate
                .clone()
        };
        search.report_estimate(&estimate);
        let min_prob = state.get_options().confidence.unwrap_or(DEFAULT_CONFIDENCE);
        Ok(
            match node != NodeId::ROOT && is_confident(stated_probs, min_prob) {
                true => ControlFlow::Break(StopReason::Confident),
                false => ControlFlow::Continue(estimate),
            },
        )
    }

    fn get_splitters(&self) -> &'static [&'static dyn Splitter] {
        &[&PaperSplitter, &TextSplitter]
    }

    /// The paper takes its best split regardless of gain.
    fn is_acceptable(&self, _: &Candidate, _: &NodeEstimate) -> bool {
        true
    }
}

fn is_confident(probs: &[f64], min_prob: f64) -> bool {
    probs.iter().any(|prob| *prob >= min_prob)
}

//! Decides each node: estimate it, collect candidates from the splitters, then split or stop.

use std::{borrow::Cow, ops::ControlFlow};

use super::strategy::{GrowthStrategy, GuidedStrategy, PaperStrategy};
use crate::{
    learn::{
        error::LearnError, job_context::JobContext, learner::Learner, method::MethodSettings,
        priors::elicitor::collect_feature_domains, size::limit::SizeLimit,
        split::splitter::NodeSearch,
    },
    tree::{Candidate, NodeEstimate, NodeId, StopReason, TreeState},
};

#[derive(Clone, Debug, PartialEq)]
pub enum SplitDecision {
    Split(Box<Candidate>),
    Leaf(StopReason),
}

/// A node's best split, which takes effect only if the tree still has room for it.
#[derive(Clone, Debug)]
pub struct NodeProposal {
    pub decision: SplitDecision,
    pub size_limit: SizeLimit,
}

pub struct TreeBuilder<'a> {
    learner: &'a Learner,
    state: &'a TreeState,
    strategy: &'static dyn GrowthStrategy,
    is_displayed: bool,
}

impl<'a> TreeBuilder<'a> {
    pub fn new(learner: &'a Learner, state: &'a TreeState) -> TreeBuilder<'a> {
        // The paper's induction cannot split on text, so a task with only text features is guided.
        let is_model_induced = MethodSettings::from_state(state).has_per_node_priors
            && !collect_feature_domains(learner, state, NodeId::ROOT).is_empty();
        TreeBuilder {
            learner,
            state,
            is_displayed: true,
            strategy: if is_model_induced {
                &PaperStrategy
            } else {
                &GuidedStrategy
            },
        }
    }

    /// Omits the candidates that only a user could take.
    pub(in crate::learn) fn without_suggestions(self) -> TreeBuilder<'a> {
        TreeBuilder {
            is_displayed: false,
            ..self
        }
    }

    /// The best split of `node`, whatever the tree's size.
    pub fn decide_split(
        &self,
        node: NodeId,
        job: &JobContext,
    ) -> Result<SplitDecision, LearnError> {
        Ok(self
            .propose_split(node, job, |_| SizeLimit::Unlimited)?
            .decision)
    }

    /// Searches `node`, reporting its beliefs, candidates and estimate as events. `select_limit`
    /// receives the state after the survey.
    pub fn propose_split(
        &self,
        node: NodeId,
        job: &JobContext,
        select_limit: impl FnOnce(&TreeState) -> SizeLimit,
    ) -> Result<NodeProposal, LearnError> {
        job.handle.checkpoint()?;
        let mut search = NodeSearch {
            learner: self.learner,
            job,
            node,
            state: Cow::Borrowed(self.state),
            remaining_conditions: None,
            is_displayed: self.is_displayed,
            candidates: vec![],
            preferences: vec![],
        };
        let estimate = match self.strategy.estimate_node(&mut search)? {
            ControlFlow::Break(reason) => {
                return Ok(NodeProposal {
                    decision: SplitDecision::Leaf(reason),
                    size_limit: SizeLimit::Unlimited,
                });
            }
            ControlFlow::Continue(estimate) => estimate,
        };
        let size_limit = select_limit(&search.state);
        let is_uninformed = node == NodeId::ROOT
            && is_survey_dismissed(&search.state)
            && self.learner.get_or_fit_teacher(&search.state).label_count == 0;
        let decision = match self.search_node(search, &estimate, size_limit)? {
            SplitDecision::Leaf(StopReason::SmallGain | StopReason::NoTest) if is_uninformed => {
                SplitDecision::Leaf(StopReason::NoPrior)
            }
            decision => decision,
        };
        Ok(NodeProposal {
            decision,
            size_limit,
        })
    }

    fn search_node(
        &self,
        mut search: NodeSearch,
        estimate: &NodeEstimate,
        size_limit: SizeLimit,
    ) -> Result<SplitDecision, LearnError> {
        let (state, node) = (self.state, search.node);
        let remaining_count = size_limit.count_remaining(state);
        // A search can cost model calls, so it is skipped if no result could be used.
        if matches!(size_limit, SizeLimit::Requested(_))
            && remaining_count == Some(0)
            && !state.allows_free_split(node)
        {
            return Ok(SplitDecision::Leaf(StopReason::Size));
        }
        search.remaining_conditions = remaining_count;
        for splitter in self.strategy.get_splitters() {
            splitter.propose_candidates(&mut search)?;
        }
        self.strategy.rank_candidates(&mut search);
        let mut candidates = search.candidates;
        let min_leaf = state.get_options().min_leaf.unwrap_or(0);
        candidates.retain(|candidate| {
            candidate
                .branches
                .iter()
                .all(|side| side.rows.is_none_or(|row_count| row_count >= min_leaf))
        });
        search.job.report_candidates(node, &candidates);
        if candidates.is_empty() {
            return Ok(SplitDecision::Leaf(StopReason::NoTest));
        }
        let kinds = &state.get_options().tests;
        candidates.retain(|candidate| {
            kinds.contains(&candidate.split.test.get_kind())
                && self.strategy.is_acceptable(candidate, estimate)
        });
        if candidates.is_empty() {
            return Ok(SplitDecision::Leaf(StopReason::SmallGain));
        }
        let is_allowed = |candidate: &Candidate| {
            size_limit.allows_split(state, remaining_count, node, candidate)
        };
        Ok(match candidates.into_iter().find(is_allowed) {
            Some(best) => SplitDecision::Split(Box::new(best)),
            None => SplitDecision::Leaf(size_limit.get_stop_reason(node)),
        })
    }
}

/// Whether there is a survey, and none of its beliefs gives a prior.
fn is_survey_dismissed(state: &TreeState) -> bool {
    let beliefs = &state[NodeId::ROOT].beliefs;
    !beliefs.is_empty() && (beliefs.iter()).all(|belief| state.is_dismissed(&belief.feature))
}

//! Validates an event against the current tree state.

use super::{
    Belief, BeliefOverride, Candidate, FeatureEffect, InvalidEvent, MAX_DEPTH, NodeEstimate,
    NodeId, RuleSet, SplitTest, TreeEvent, TreeState,
};
use crate::task::{ClassId, Task};

type ValidationResult = Result<(), InvalidEvent>;

fn require(condition: bool, build_error: impl FnOnce() -> InvalidEvent) -> ValidationResult {
    if condition {
        Ok(())
    } else {
        Err(build_error())
    }
}

fn validate_class_count(actual: usize, task: &Task) -> ValidationResult {
    let expected = task.classes.len();
    require(actual == expected, || InvalidEvent::ClassCountMismatch {
        expected,
        actual,
    })
}

fn validate_class(class: ClassId, task: &Task) -> ValidationResult {
    require(class < task.classes.len(), || {
        InvalidEvent::ClassNotFound(class)
    })
}

fn validate_probs(probs: &[f64], task: &Task) -> ValidationResult {
    validate_class_count(probs.len(), task)?;
    let sums_to_one = (probs.iter().sum::<f64>() - 1.0).abs() < 1e-3;
    require(sums_to_one && probs.iter().all(|p| *p >= -1e-9), || {
        InvalidEvent::InvalidProbabilities(probs.into())
    })
}

fn validate_estimate(estimate: &NodeEstimate, task: &Task) -> ValidationResult {
    validate_class_count(estimate.counts.len(), task)?;
    validate_class_count(estimate.list_label_weights().len(), task)?;
    require((0.0..=1.001).contains(&estimate.share), || {
        InvalidEvent::InvalidShare(estimate.share)
    })?;
    let mut distributions = estimate.prior_probs.iter().chain([&estimate.probs]);
    distributions.try_for_each(|probs| validate_probs(probs, task))
}

fn validate_test(test: &SplitTest, task: &Task) -> ValidationResult {
    require(test.is_valid_for(task), || {
        InvalidEvent::FeatureTypeMismatch(test.feature.clone())
    })
}

fn validate_candidate(candidate: &Candidate, task: &Task) -> ValidationResult {
    require(candidate.gain.is_finite(), || {
        InvalidEvent::InvalidGain(candidate.gain)
    })?;
    validate_test(&candidate.split.test, task)?;
    let mut estimates = candidate.branches.iter();
    estimates.try_for_each(|estimate| validate_estimate(estimate, task))
}

fn validate_belief(belief: &Belief, task: &Task) -> ValidationResult {
    let are_shifts_valid = |shifts: &[f64]| {
        shifts.len() == task.classes.len() && shifts.iter().all(|shift| shift.is_finite())
    };
    let reference = &belief.reference;
    let is_share = |share: &f64| (0.0..=1.0).contains(share);
    let is_valid = belief
        .effect
        .list_shifts()
        .into_iter()
        .all(are_shifts_valid)
        && !matches!(&belief.effect, FeatureEffect::Curve(knots) if knots.is_empty())
        && reference.quantiles.iter().all(|(level, _)| is_share(level))
        && reference.shares.iter().all(|(_, share)| is_share(share))
        && (reference.base_rates.is_empty() || validate_probs(&reference.base_rates, task).is_ok());
    require(is_valid, || {
        InvalidEvent::InvalidBelief(belief.feature.clone())
    })
}

fn validate_rule_set(rule_set: Option<&RuleSet>, task: &Task) -> ValidationResult {
    require(
        rule_set.is_none_or(|rule_set| rule_set.is_valid_for(task)),
        || InvalidEvent::InvalidRuleSet,
    )
}

impl TreeState {
    pub fn require_node(&self, id: NodeId) -> ValidationResult {
        require(self.get_node(id).is_some(), || {
            InvalidEvent::NodeNotFound(id)
        })
    }

    /// Fails if node `id`, an ancestor or a descendant is locked.
    pub fn require_unlocked(&self, id: NodeId) -> ValidationResult {
        let locked_id = self.find_blocking_lock(id);
        locked_id.map_or(Ok(()), |id| Err(InvalidEvent::Locked(id)))
    }

    fn require_unlocked_leaf(&self, id: NodeId) -> ValidationResult {
        require(self[id].is_leaf(), || InvalidEvent::NotLeaf(id))?;
        self.require_unlocked(id)
    }

    fn require_finished(&self, id: NodeId) -> ValidationResult {
        require(!self[id].is_unfinished(), || InvalidEvent::Unfinished(id))
    }

    pub(super) fn validate_event(&self, event: &TreeEvent) -> ValidationResult {
        let task = self.get_task();
        event
            .get_node_id()
            .map_or(Ok(()), |id| self.require_node(id))?;
        match event {
            TreeEvent::Task(new_task) => {
                validate_class_count(new_task.classes.len(), task)?;
                new_task.validate_formulas()?;
                validate_rule_set(self.rules.as_deref(), new_task)?;
                let mut tests = self.iter_nodes().filter_map(|(_, node)| node.get_test());
                tests.try_for_each(|test| validate_test(test, new_task))
            }
            TreeEvent::Believed { beliefs, .. } => beliefs
                .iter()
                .try_for_each(|belief| validate_belief(belief, task)),
            TreeEvent::BeliefOverridden {
                belief_override: Some(BeliefOverride::Rises(class) | BeliefOverride::Falls(class)),
                ..
            }
            | TreeEvent::Labelled {
                class: Some(class), ..
            } => validate_class(*class, task),
            TreeEvent::Candidates { candidates, .. } => candidates
                .iter()
                .try_for_each(|candidate| validate_candidate(candidate, task)),
            TreeEvent::Split {
                node, candidate, ..
            } => {
                require(node.get_depth() < MAX_DEPTH, || {
                    InvalidEvent::MaxDepthExceeded
                })?;
                self.require_unlocked(*node)?;
                validate_candidate(candidate, task)
            }
            TreeEvent::Opened { node, .. } | TreeEvent::MarkedLeaf { node, .. } => {
                self.require_unlocked(*node)
            }
            TreeEvent::Explained { explanation, .. } => {
                validate_class(explanation.association.class, task)
            }
            TreeEvent::Failed { node, .. } => self.require_unlocked_leaf(*node),
            TreeEvent::Lifted { node, .. } | TreeEvent::ChildrenSwapped { node } => {
                require(!self[*node].is_leaf(), || InvalidEvent::NotSplit(*node))?;
                self.require_unlocked(*node)
            }
            TreeEvent::Inserted { node, split, .. } => {
                let mut depths = self.iter_subtree(*node).map(|(id, _)| id.get_depth());
                require(depths.all(|depth| depth < MAX_DEPTH), || {
                    InvalidEvent::MaxDepthExceeded
                })?;
                self.require_unlocked(*node)?;
                validate_test(&split.test, task)
            }
            TreeEvent::Estimates(estimates) => estimates.iter().try_for_each(|(id, estimate)| {
                self.require_node(*id)?;
                validate_estimate(estimate, task)
            }),
            TreeEvent::Overridden { node, probs } => {
                self.require_unlocked_leaf(*node)?;
                probs
                    .iter()
                    .try_for_each(|probs| validate_probs(probs, task))
            }
            TreeEvent::Decided { node, class } => {
                self.require_unlocked_leaf(*node)?;
                class.map_or(Ok(()), |class| validate_class(class, task))
            }
            TreeEvent::Unvetoed(index) => require(*index < self.vetoes.len(), || {
                InvalidEvent::VetoNotFound(*index)
            }),
            TreeEvent::Rules(rule_set) => validate_rule_set(rule_set.as_deref(), task),
            TreeEvent::Policy(policy) => require(policy.is_valid_for(task.classes.len()), || {
                InvalidEvent::InvalidPolicy
            }),
            TreeEvent::Approved { node: Some(id), .. } => self.require_finished(*id),
            TreeEvent::Approved { node: None, .. } => self
                .iter_nodes()
                .try_for_each(|(id, _)| self.require_finished(id)),
            TreeEvent::Review(event) => self.validate_review_event(event),
            _ => Ok(()),
        }
    }
}

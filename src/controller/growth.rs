//! Selects the nodes that a growth command opens, and starts a job for each open node.

use super::{
    ControllerError,
    context::SessionContext,
    jobs::{JobKind, JobOutcome},
};
use crate::{
    learn::{self, NodeProposal, SizeLimit, SplitDecision},
    task::FeatureKind,
    tree::{Node, NodeId, NodeKind, StopReason, TestKind, TreeEvent, TreeState},
};

/// The number of nodes queued at once without a model. Workers continue through the queue while
/// the journal is synced, so that one sync covers many nodes.
const MAX_QUEUED_NODES: usize = 64;

/// A step that opens nodes.
pub(super) struct GrowthStep {
    pub description: String,
    pub events: Vec<TreeEvent>,
    /// The nodes to split even if the tree has reached its size.
    pub requested_nodes: Vec<NodeId>,
}

/// Returns the events that turn every open node at or below `subtree_root` into a leaf.
pub(super) fn close_open_nodes(state: &TreeState, subtree_root: NodeId) -> Vec<TreeEvent> {
    let open_nodes = state
        .iter_subtree(subtree_root)
        .filter(|(_, node)| node.is_open());
    open_nodes
        .map(|(node, _)| TreeEvent::MarkedLeaf {
            node,
            reason: StopReason::Pruned,
        })
        .collect()
}

/// Returns `None` if the subtree is already growing as requested.
pub(super) fn plan_subtree_growth(
    context: &SessionContext,
    subtree_root: NodeId,
    to_max_depth: bool,
) -> Result<Option<GrowthStep>, ControllerError> {
    context.require_editable_node(subtree_root)?;
    let state = context.get_state();
    let max_depth = state.get_options().depth;
    let leaves = state
        .iter_subtree(subtree_root)
        .filter(|(id, node)| node.is_leaf() && !state.is_locked(*id));
    let events: Vec<TreeEvent> = leaves
            .filter_map(|(node, leaf)| {
                let depth = match leaf.kind {
                    NodeKind::Failed { depth, .. } => depth,
                    _ if to_max_depth && (node != subtree_root || node.get_depth() < max_depth) => max_depth,
                    _ => node.get_depth() + 1,
                };
                let is_growing = matches!(leaf.kind, NodeKind::Open { depth: requested_depth } if requested_depth >= depth);
                (node.get_depth() < depth && !is_growing).then_some(TreeEvent::Opened { node, depth })
            })
            .collect();
    if events.is_empty() {
        let is_growing = state
            .iter_subtree(subtree_root)
            .any(|(_, node)| node.is_open());
        return match is_growing {
            true => Ok(None),
            false => ControllerError::reject(format!(
                "every branch here is locked or {max_depth} deep already"
            )),
        };
    }
    let verb = if to_max_depth {
        "grow"
    } else {
        "grow one level"
    };
    Ok(Some(GrowthStep {
        description: format!("{verb} from node {subtree_root}"),
        requested_nodes: match to_max_depth {
            true => list_requested_root(subtree_root),
            false => events.iter().filter_map(TreeEvent::get_node_id).collect(),
        },
        events,
    }))
}

/// Opens the root of a new tree, or else the failed nodes. Returns `None` if there are none.
pub(super) fn plan_remaining_growth(
    context: &SessionContext,
) -> Result<Option<GrowthStep>, ControllerError> {
    context.data.get_learner()?;
    let state = context.get_state();
    if context.session.get_journal().peek_undo_step().is_none() && state[NodeId::ROOT].is_leaf() {
        return plan_subtree_growth(context, NodeId::ROOT, true);
    }
    let events: Vec<_> = state
        .iter_nodes()
        .filter_map(|(node, failed_node)| match failed_node.kind {
            NodeKind::Failed { depth, .. } if !state.is_locked(node) => {
                Some(TreeEvent::Opened { node, depth })
            }
            _ => None,
        })
        .collect();
    Ok((!events.is_empty()).then(|| GrowthStep {
        description: "try the failed nodes again".into(),
        events,
        requested_nodes: vec![],
    }))
}

/// Discards and reopens the unlocked parts of a subtree.
pub(super) fn plan_regrowth(
    context: &SessionContext,
    subtree_root: NodeId,
) -> Result<Option<GrowthStep>, ControllerError> {
    context.require_editable_node(subtree_root)?;
    let state = context.get_state();
    let depth = state.get_options().depth.max(subtree_root.get_depth() + 1);
    // Splits on the path to a locked node are kept, so that the same rows reach it.
    let (mut stack, mut events) = (vec![subtree_root], vec![]);
    while let Some(node) = stack.pop() {
        match state.find_blocking_lock(node) {
            None => events.push(TreeEvent::Opened { node, depth }),
            Some(locked_node) if locked_node != node => stack.extend(node.get_children()),
            Some(_) => {}
        }
    }
    Ok(Some(GrowthStep {
        description: format!("regrow from node {subtree_root}"),
        events,
        requested_nodes: list_requested_root(subtree_root),
    }))
}

/// Like [`plan_regrowth`], but keeps the expert's tests, overrides and notes, and the splits above
/// them.
pub(super) fn plan_steered_growth(
    context: &SessionContext,
    node: NodeId,
    text: String,
) -> Result<Option<GrowthStep>, ControllerError> {
    context.require_editable_node(node)?;
    let description = format!("steer node {node}: {text}");
    let mut events = vec![TreeEvent::Steered { node, text }];
    events.extend(learn::plan_reopening(context.get_state(), node));
    Ok(Some(GrowthStep {
        description,
        events,
        requested_nodes: list_requested_root(node),
    }))
}

/// A command on one branch always splits its top node. A command on the whole tree need not.
fn list_requested_root(subtree_root: NodeId) -> Vec<NodeId> {
    Vec::from_iter((subtree_root != NodeId::ROOT).then_some(subtree_root))
}

impl GrowthStep {
    /// Returns the status message, with an estimate of the model calls.
    pub fn commit(self, context: &mut SessionContext) -> Result<String, ControllerError> {
        let opened_nodes: Vec<NodeId> = self
            .events
            .iter()
            .filter(|event| matches!(event, TreeEvent::Opened { .. }))
            .filter_map(TreeEvent::get_node_id)
            .collect();
        let step = context.commit_step(self.description, self.events)?;
        context.requested_nodes.extend(self.requested_nodes);
        let model = context
            .get_model()
            .filter(|_| can_call_model(context.get_state()));
        let (Some(model), learner) = (model, &context.data.learner) else {
            return Ok(step);
        };
        let call_count: u64 = opened_nodes
            .iter()
            .map(|&node| learn::estimate_call_count(learner, context.get_state(), node, model))
            .sum();
        let estimate_message = format!("up to about {call_count} calls to {}", model.get_name());
        context.activity_log.push_line(estimate_message.clone());
        Ok(format!("{step}: {estimate_message}"))
    }
}

pub(super) fn stop_jobs(context: &mut SessionContext) -> Result<String, ControllerError> {
    let events = close_open_nodes(context.get_state(), NodeId::ROOT);
    context.confirmations.interrupted_command = None;
    context
        .jobs
        .cancel_jobs(|job| matches!(job.kind, JobKind::UserCommand(_)));
    if !events.is_empty() {
        context.commit_step("stop growing".into(), events)?;
    }
    context.confirmations.dismiss_pending();
    Ok("stopped".into())
}

/// False if the task has only texts and no question is allowed, so that the encoder is enough.
fn can_call_model(state: &TreeState) -> bool {
    let mut features = state.get_task().iter_used_features();
    state.get_options().tests.contains(&TestKind::Question)
        || features.any(|(_, feature)| feature.kind != FeatureKind::Text)
}

#[derive(Default)]
pub(super) struct GrowthScheduler {
    pub is_step_mode: bool,
}

impl GrowthScheduler {
    /// The open nodes serve as the work queue.
    pub fn schedule_jobs(&self, context: &mut SessionContext) {
        let state = context.session.get_state();
        context
            .requested_nodes
            .retain(|&id| state.get_node(id).is_some_and(Node::is_open));
        if context.confirmations.get_pending().is_some()
            || !context.get_state().is_growing()
            || match can_call_model(context.get_state()) {
                true => context.pause_if_download_needed(),
                false => context.pause_if_encoder_download_needed(),
            }
        {
            return;
        }
        let max_job_count = context
            .get_model()
            .map_or(MAX_QUEUED_NODES, |model| model.get_concurrency());
        let job_count = context
            .jobs
            .iter_kinds()
            .filter(|kind| matches!(kind, JobKind::Grow))
            .count();
        let nodes: Vec<NodeId> = context
            .get_state()
            .iter_open_nodes()
            .filter(|&node| {
                !context.jobs.is_working_on(node) && !context.frontier.has_proposal(node)
            })
            .take(max_job_count.saturating_sub(job_count))
            .collect();
        for node in nodes {
            let is_unlimited = self.is_step_mode || context.requested_nodes.contains(&node);
            context.spawn_job(node, JobKind::Grow, move |learner, state, job| {
                let select_limit = |state: &TreeState| match is_unlimited {
                    true => SizeLimit::Unlimited,
                    false => learn::select_size_limit(learner, state),
                };
                let builder = learn::TreeBuilder::new(learner, state);
                Ok(JobOutcome::Grown(builder.propose_split(
                    node,
                    job,
                    select_limit,
                )?))
            });
        }
    }

    /// In step mode, replaces a split with a leaf that waits for the user's choice.
    pub fn apply_step_mode(&self, mut proposal: NodeProposal) -> NodeProposal {
        if self.is_step_mode && matches!(proposal.decision, SplitDecision::Split(_)) {
            proposal.decision = SplitDecision::Leaf(StopReason::Waiting);
        }
        proposal
    }
}

pub(super) fn start_size_curves(context: &mut SessionContext) -> Result<String, ControllerError> {
    context.data.get_dataset()?;
    for state in learn::list_curve_states(context.get_state())? {
        context.spawn_job(NodeId::ROOT, JobKind::SizeCurves, move |learner, _, _| {
            learn::get_or_compute_size_curve(learner, &state);
            Ok(JobOutcome::Cached)
        });
    }
    Ok(String::new())
}

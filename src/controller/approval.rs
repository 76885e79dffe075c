//! Records an approval, and starts the evaluations that a signed tree needs.

use super::{
    Command, ControllerError,
    context::SessionContext,
    evaluate::{collect_holdout_labels, has_question_nodes, start_holdout_evaluation},
    evidence::{compute_evidence, needs_evidence},
    jobs::{JobKind, JobOutcome},
};
use crate::{
    questions::AnswerRoute,
    session::EvidenceRecord,
    tree::{Approval, NodeId, TreeEvent},
};

/// The approver is the author of this step, and not of later ones.
pub(super) fn record_approval(
    context: &mut SessionContext,
    node: Option<NodeId>,
    approver: &str,
) -> Result<String, ControllerError> {
    let approver = approver.trim();
    if approver.is_empty() {
        return ControllerError::reject("an approval needs a name");
    }
    let author = std::mem::replace(&mut context.user_settings.user_name, approver.into());
    let result = commit_approval(context, node);
    context.user_settings.user_name = author;
    result
}

/// Approving the whole tree also evaluates the holdout rows, unless that would need LLM calls, and
/// records the evidence, so that the report can be exported without the data.
fn commit_approval(
    context: &mut SessionContext,
    node: Option<NodeId>,
) -> Result<String, ControllerError> {
    // An earlier signer's jobs may still be running, and a second look would be counted too.
    let was_approved = context.get_state().get_tree_approval().is_some();
    let is_running =
        |is_kind: fn(&JobKind) -> bool| was_approved && context.jobs.iter_kinds().any(is_kind);
    let is_being_scored =
        is_running(|kind| matches!(kind, JobKind::UserCommand(Command::EvaluateHoldout(_))));
    let is_being_audited = is_running(|kind| matches!(kind, JobKind::Evidence));
    let step = node.map_or("approve the tree".into(), |node| {
        format!("approve node {node}")
    });
    let approval = Approval {
        by: context.get_user_name().into(),
        at: jiff::Timestamp::now(),
    };
    let message = context.commit_step(step, vec![TreeEvent::Approved { node, approval }])?;
    if context.get_state().get_tree_approval().is_none() {
        return Ok(message);
    }
    if !is_being_scored
        && !has_question_nodes(context.get_state())
        && collect_holdout_labels(context).is_ok()
        && context.session.find_current_look().is_none()
    {
        start_holdout_evaluation(context, AnswerRoute::Model)?;
    }
    if !is_being_audited && needs_evidence(context) {
        context.spawn_job(NodeId::ROOT, JobKind::Evidence, |learner, state, job| {
            let evidence = compute_evidence(learner, state, &job.handle)?;
            let record = EvidenceRecord::new(state, evidence);
            Ok(JobOutcome::EvidenceComputed(Box::new(record)))
        });
    }
    Ok(message)
}

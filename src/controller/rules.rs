//! Rule-set commands: distilling, resizing, vetoing, editing and predicting.

use super::{
    Command, ControllerError, RuleCommand,
    context::SessionContext,
    jobs::{JobKind, JobOutcome},
};
use crate::{
    learn::{self, LlmClassifier, RuleCount},
    predict::PredictError,
    tree::{Author, Condition, MAX_RULES, NodeId, RuleSet, RuleVeto, TreeEvent, TreeState},
};

pub(super) fn require_rules(state: &TreeState) -> Result<&RuleSet, ControllerError> {
    Ok(state.get_rule_set().ok_or(PredictError::NoRules)?)
}

pub(super) fn build_no_rule_error() -> ControllerError {
    ControllerError::Rejected("there is no such rule".into())
}

fn build_rules_outcome(step: String, rule_set: RuleSet) -> JobOutcome {
    let events = vec![TreeEvent::Rules(Some(Box::new(rule_set)))];
    JobOutcome::Committed { step, events }
}

fn find_running_rule_command(context: &SessionContext) -> Option<&RuleCommand> {
    context
        .jobs
        .running
        .values()
        .find_map(|job| match &job.kind {
            JobKind::UserCommand(Command::Rules(command)) => Some(command),
            _ => None,
        })
}

/// The count requested by a running resize job, or else the current rule count.
pub(super) fn get_requested_rule_count(context: &SessionContext) -> usize {
    match find_running_rule_command(context) {
        Some(RuleCommand::Resize(count)) => *count,
        _ => context
            .get_state()
            .get_rule_set()
            .map_or(0, |rule_set| rule_set.rules.len()),
    }
}

pub(super) fn run_rule_command(
    context: &mut SessionContext,
    command: RuleCommand,
) -> Result<String, ControllerError> {
    match (find_running_rule_command(context), &command) {
        (None, _) => {}
        (Some(RuleCommand::Resize(_)), RuleCommand::Resize(_)) => {
            context
                .jobs
                .cancel_jobs(|job| matches!(job.kind, JobKind::UserCommand(Command::Rules(_))));
        }
        _ => {
            return ControllerError::reject(
                "the rules are being fitted; wait, or stop that with X",
            );
        }
    }
    if let RuleCommand::UseForPrediction(use_rules) = command {
        return set_predict_with_rules(context, use_rules);
    }
    context.data.get_dataset()?;
    if context.get_state().is_growing() {
        return ControllerError::reject("the tree is still growing; wait, or stop it with X");
    }
    let kind = JobKind::UserCommand(Command::Rules(command.clone()));
    if command == RuleCommand::FitBlendWeight {
        context.spawn_job(NodeId::ROOT, kind, |learner, state, job| {
            let model = job.client.as_deref().ok_or(PredictError::NoModel)?;
            let (rule_set, classifier) = (
                require_rules(state)?,
                LlmClassifier {
                    client: model,
                    handle: &job.handle,
                    task: state.get_task(),
                },
            );
            let blend = learn::fit_llm_blend(learner, state, rule_set, &classifier)?;
            let step = format!(
                "weigh {} at {:.2} beside the rules, on {} rows",
                blend.model, blend.weight, blend.rows
            );
            Ok(build_rules_outcome(
                step,
                RuleSet {
                    blend: Some(blend),
                    ..rule_set.clone()
                },
            ))
        });
        return Ok(String::new());
    }
    let (step, draft, size) = prepare_rule_set(context, command)?;
    context.spawn_job(NodeId::ROOT, kind, move |learner, state, job| {
        let rule_set = learn::distill_rules(learner, state, draft, size, &job.handle)?;
        Ok(build_rules_outcome(
            format!("{step}: {} in all", rule_set.rules.len()),
            rule_set,
        ))
    });
    Ok(String::new())
}

fn set_predict_with_rules(
    context: &mut SessionContext,
    use_rules: bool,
) -> Result<String, ControllerError> {
    let rule_set = require_rules(context.get_state())?;
    if !rule_set.scope.is_empty() {
        return ControllerError::reject(
            "these rules are for one branch; distil from the root to predict with rules",
        );
    }
    let rule_set = RuleSet {
        predicts: use_rules,
        ..rule_set.clone()
    };
    let step = format!(
        "predict with the {}",
        if use_rules { "rules" } else { "tree" }
    );
    context.commit_step(step, vec![TreeEvent::Rules(Some(Box::new(rule_set)))])
}

/// Returns the step description, the rule set to fit, and its target size.
fn prepare_rule_set(
    context: &SessionContext,
    command: RuleCommand,
) -> Result<(String, RuleSet, RuleCount), ControllerError> {
    let (state, task) = (context.get_state(), context.get_state().get_task());
    let to_bounded_size = |count: usize| RuleCount::AtMost(count.clamp(1, MAX_RULES));
    if let RuleCommand::Distill(node, count) = command {
        state.require_node(node)?;
        let (scope, previous_rule_set) = (
            state.get_path_conditions(node),
            state.get_rule_set().cloned().unwrap_or_default(),
        );
        let use_rules =
            scope.is_empty() && (previous_rule_set.predicts || state[NodeId::ROOT].is_leaf());
        let rules = if previous_rule_set.scope == scope {
            previous_rule_set.rules
        } else {
            vec![]
        };
        let draft = RuleSet {
            rules,
            predicts: use_rules,
            scope,
            vetoes: previous_rule_set.vetoes,
            ..RuleSet::default()
        };
        return Ok((
            format!("distil rules at node {node}"),
            draft,
            count.map_or(RuleCount::Elbow, to_bounded_size),
        ));
    }
    let mut draft = require_rules(state)?.clone();
    let (step, size) = match command {
        RuleCommand::Veto(index, reason) => {
            let rule = draft.rules.get(index).ok_or_else(build_no_rule_error)?;
            let step = format!("veto the rule \"{}\"", rule.format_conditions(task));
            let conditions = draft.rules.remove(index).conditions;
            draft.vetoes.push(RuleVeto {
                conditions,
                reason,
                by: context.get_user_name().into(),
            });
            (step, RuleCount::RefitExisting)
        }
        RuleCommand::RemoveVeto(index) => {
            let veto = draft.vetoes.get(index).ok_or_else(build_no_rule_error)?;
            let step = format!(
                "lift the veto on \"{}\"",
                Condition::format_clauses(&veto.conditions, task).join(" and ")
            );
            draft.vetoes.remove(index);
            (step, to_bounded_size(draft.rules.len()))
        }
        RuleCommand::SetConditions(index, conditions) => {
            let (dataset, routing_context) = (
                context.data.get_dataset()?,
                state.make_routing_context(&context.data.get_dataset()?.table),
            );
            let rule = draft.rules.get_mut(index).ok_or_else(build_no_rule_error)?;
            (rule.conditions, rule.by) =
                (conditions, Author::Expert(context.get_user_name().into()));
            let step = format!(
                "change rule {} to \"{}\"",
                index + 1,
                rule.format_conditions(task)
            );
            let matches_rule = routing_context.compile_matcher(&rule.conditions);
            if dataset
                .working_rows
                .iter()
                .all(|&row| matches_rule(row) == matches_rule(dataset.working_rows[0]))
            {
                return ControllerError::reject("every case would meet that rule, or none would");
            }
            drop(matches_rule);
            (step, RuleCount::RefitExisting)
        }
        RuleCommand::Resize(count) => ("choose the number of rules".into(), to_bounded_size(count)),
        RuleCommand::Distill(..)
        | RuleCommand::UseForPrediction(_)
        | RuleCommand::FitBlendWeight => {
            unreachable!("`run_rule_command` handles these")
        }
    };
    Ok((step, draft, size))
}

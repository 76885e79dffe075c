//! Summarises the folds for the session's current tree, and states what they do not cover.

use super::{
    cart::count_active_conditions, comparators::reads_text, recurrence::count_recurrences,
};
use crate::{
    learn::{error::LearnError, fold_fits::FoldFits, learner::Learner},
    metrics::{CrossValidation, InsufficientLabels},
    tree::{Author, Node, NodeKind, StopReason, TreeState},
    util::text::format_count,
};

pub fn summarise_folds(
    learner: &Learner,
    state: &TreeState,
    fits: &FoldFits,
) -> Result<CrossValidation, LearnError> {
    let data = (learner.get_dataset()).ok_or(InsufficientLabels { labelled: 0 })?;
    let routing = state.make_routing_context(&data.table);
    let condition_counts: Vec<u32> = fits.states.iter().map(count_active_conditions).collect();
    let has_text_tests = fits.states.iter().chain([state]).any(reads_text);
    let notes = [
        Some(describe_procedure(state, &condition_counts)),
        Some(describe_hand_edits(state)),
        describe_fixed_tests(state),
        (!state.get_answers().is_empty())
            .then(|| "The folds search texts for phrases only, with no encoder or model.".into()),
        has_text_tests.then(|| {
            "There is no comparison, because CART and logistic regression cannot read the text."
                .into()
        }),
    ];
    Ok(CrossValidation {
        fold_count: fits.states.len(),
        metrics: fits.scored_rows.compute_segmented_metrics(state, routing)?,
        comparators: match has_text_tests {
            true => Default::default(),
            false => fits.comparators.clone(),
        },
        condition_counts,
        splits: count_recurrences(state, data, &fits.states),
        notes: notes.into_iter().flatten().collect(),
    })
}

fn describe_procedure(state: &TreeState, condition_counts: &[u32]) -> String {
    let counts = || condition_counts.iter().copied();
    let (min, max) = (counts().min().unwrap_or(0), counts().max().unwrap_or(0));
    let sizes = match min == max {
        true => format_count(max, "condition"),
        false => format!("{min} to {max} conditions"),
    };
    let noun = match state.get_active_rule_set() {
        Some(_) => "rule set",
        None => "tree",
    };
    format!(
        "Each fold fitted its own {noun} under the same vetoes, locks and directions ({sizes}; this one has {}).",
        count_active_conditions(state)
    )
}

fn is_edited_by_hand(node: &Node) -> bool {
    let has_expert_kind = match &node.kind {
        NodeKind::Split(split) => matches!(split.by, Author::Expert(_)),
        kind => *kind == NodeKind::Leaf(StopReason::Pruned),
    };
    has_expert_kind
        || node.probs_override.is_some()
        || node.decision_override.is_some()
        || !node.steer.is_empty()
}

fn describe_hand_edits(state: &TreeState) -> String {
    let edited_nodes = state.iter_nodes().filter(|(id, node)| {
        let is_active = state.get_active_rule_set().is_none();
        is_active && is_edited_by_hand(node) && state.find_blocking_lock(*id).is_none()
    });
    let statement = "Hand edits made after seeing labels are not covered";
    match edited_nodes.count() {
        0 => format!("{statement}."),
        count => format!(
            "{statement}: the folds lack those at {}.",
            format_count(count, "node")
        ),
    }
}

fn describe_fixed_tests(state: &TreeState) -> Option<String> {
    let (count, noun) = match state.get_active_rule_set() {
        Some(rule_set) => {
            let expert_rules = rule_set.rules.iter().filter(|rule| rule.by != Author::Data);
            (expert_rules.count(), "edited rule")
        }
        None => {
            let fixed_splits = (state.iter_nodes())
                .filter(|(id, node)| !node.is_leaf() && state.find_blocking_lock(*id).is_some());
            (fixed_splits.count(), "locked test")
        }
    };
    (count > 0).then(|| {
        format!(
            "Every fold was given {}, so the scores are optimistic if these labels guided that choice.",
            format_count(count, noun)
        )
    })
}

//! The paper's baseline prompt contexts, truncated to the token count of the rules.

use super::{
    distill::require_labelled_rows,
    llm_classifier::{PromptContext, format_row},
};
use crate::{
    learn::{error::LearnError, grow::cart::fit_cart_baseline, learner::Learner},
    tree::{
        Condition, GrowthOptions, NodeId, RuleSet, StopReason, TreeEvent, TreeState,
        select_display_class,
    },
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PromptContextKind {
    /// The rules
    #[default]
    Rules,
    /// Nothing: the model alone
    None,
    /// The leaves of one tree of depth 3
    Tree,
    /// Labelled working rows
    Examples,
}

/// Approximates the token count as one for each word, digit and symbol.
fn estimate_token_count(line: &str) -> usize {
    let words = line
        .split(|c: char| !c.is_alphabetic())
        .filter(|word| !word.is_empty());
    words.count()
        + line
            .chars()
            .filter(|c| !c.is_alphabetic() && *c != ' ')
            .count()
}

pub fn build_prompt_context(
    learner: &Learner,
    state: &TreeState,
    rule_set: &RuleSet,
    kind: PromptContextKind,
) -> Result<PromptContext, LearnError> {
    let (task, rules) = (
        state.get_task(),
        PromptContext::from_rule_set(rule_set, state.get_task()),
    );
    let mut token_budget: usize = rules
        .lines
        .iter()
        .map(|line| estimate_token_count(line))
        .sum();
    let mut consume_budget = |line: &String| {
        token_budget
            .checked_sub(estimate_token_count(line))
            .inspect(|remaining| token_budget = *remaining)
            .is_some()
    };
    Ok(match kind {
        PromptContextKind::Rules => rules,
        PromptContextKind::None => PromptContext::default(),
        PromptContextKind::Tree => PromptContext {
            heading: "rules",
            lines: format_cart_leaves(learner, state)
                .into_iter()
                .filter(consume_budget)
                .collect(),
            contains_row_data: false,
        },
        PromptContextKind::Examples => {
            let mut labelled = require_labelled_rows(learner, state, &[])?;
            fastrand::Rng::with_seed(state.get_options().seed).shuffle(&mut labelled);
            let training_sample = learner.get_training_sample(state);
            let lines = labelled.iter().map(|&(row, label)| {
                format!(
                    "{} This {} {}.",
                    format_row(task, &training_sample.data.table, row),
                    task.case,
                    task.classes[label].phrase
                )
            });
            PromptContext {
                heading: "examples",
                lines: lines.take_while(&mut consume_budget).collect(),
                contains_row_data: true,
            }
        }
    })
}

/// The leaves of a CART tree as sentences, by descending size.
fn format_cart_leaves(learner: &Learner, state: &TreeState) -> Vec<String> {
    let mut shallow_state = state.clone();
    let options = GrowthOptions {
        depth: 3,
        ..state.get_options().clone()
    };
    for event in [
        TreeEvent::Options(options),
        TreeEvent::MarkedLeaf {
            node: NodeId::ROOT,
            reason: StopReason::Pruned,
        },
    ] {
        // If a lock rejects the pruning, the baseline may be as deep as the session's tree,
        // which is harmless.
        shallow_state.apply(event).ok();
    }
    let (tree, task) = (fit_cart_baseline(learner, &shallow_state), state.get_task());
    let mut leaves: Vec<NodeId> = tree.compute_decisions().into_keys().collect();
    leaves.sort_by(|a, b| tree[*b].estimate.share.total_cmp(&tree[*a].estimate.share));
    let format_leaf = |leaf: NodeId| {
        let (probs, conditions) = (
            tree.compute_probs(leaf),
            Condition::format_clauses(&tree.get_path_conditions(leaf), task).join(" and "),
        );
        let class = select_display_class(&probs);
        format!(
            "If {conditions}, the chance that the {} {} is {:.0}%.",
            task.case,
            task.classes[class].phrase,
            100.0 * probs[class]
        )
    };
    leaves.into_iter().map(format_leaf).collect()
}

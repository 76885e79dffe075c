//! The estimates and suggestions for editing a checklist, computed without model calls.

use super::{
    branch::node_rows::Branch,
    checklist::problem::{ChecklistProblem, get_weight_constraint},
    estimates::evaluate_test,
    hyperparameters::DEFAULT_CHECKLIST_ITEMS,
    learner::Learner,
};
use crate::{
    task::ClassId,
    tree::{
        Author, Candidate, Checklist, ChecklistItem, InvalidEvent, NodeEstimate, NodeId, Side,
        Split, SplitTest, TreeEvent, TreeState, TreeTransaction, sum_points,
    },
};

/// The best points test at `node`, with a new checklist.
pub fn propose_checklist(learner: &Learner, state: &TreeState, node: NodeId) -> Option<Candidate> {
    let teacher = learner.get_or_fit_teacher(state);
    Branch::from_node(state, &teacher, node).fit_points_test(DEFAULT_CHECKLIST_ITEMS)
}

/// The estimate for the cases at `node` with each total of `items`, from 0 up.
pub fn estimate_totals(
    learner: &Learner,
    state: &TreeState,
    node: NodeId,
    items: &[ChecklistItem],
) -> Vec<NodeEstimate> {
    let teacher = learner.get_or_fit_teacher(state);
    let branch = Branch::from_node(state, &teacher, node);
    let histogram = branch.aggregate_by_total(items);
    histogram
        .iter()
        .map(|counts| branch.build_estimate(counts, branch.estimate_probs(counts)))
        .collect()
}

/// The best item to add for each allowed feature, best first. The points count toward `class`.
pub fn suggest_items(
    learner: &Learner,
    state: &TreeState,
    node: NodeId,
    items: &[ChecklistItem],
    class: ClassId,
) -> Vec<ChecklistItem> {
    let teacher = learner.get_or_fit_teacher(state);
    ChecklistProblem::new(&Branch::from_node(state, &teacher, node), class).rank_additions(items)
}

/// Whether `item` may count toward `class` under the fixed directions.
pub fn is_item_monotone(state: &TreeState, item: &ChecklistItem, class: ClassId) -> bool {
    get_weight_constraint(state, &item.condition, class).allows_effect(|_| 1.0)
}

/// Gives the items of `checklist` to every node that cuts an earlier version of it, which has the
/// same name. Each keeps its minimum total, and is removed if that no longer divides its cases.
pub fn update_checklist_cuts(
    learner: &Learner,
    transaction: &mut TreeTransaction,
    checklist: Checklist,
) -> Result<(), InvalidEvent> {
    loop {
        let state = transaction.get_state();
        let outdated = state.iter_nodes().find_map(|(id, node)| {
            let split = node
                .get_split()
                .filter(|split| split.test.feature == checklist.name)?;
            let (items, at_least) = split.test.get_checklist()?;
            (items != checklist.items).then_some((id, split, at_least))
        });
        let Some((node, split, at_least)) = outdated else {
            return Ok(());
        };
        let test = SplitTest::from_checklist(checklist.name, checklist.items.to_vec(), at_least);
        let mut candidate = Box::new(evaluate_test(learner, state, node, &test));
        if let Author::Expert(_) = split.by {
            candidate.split = Split {
                test,
                ..split.clone()
            };
        }
        let is_unreachable = at_least > sum_points(checklist.items);
        transaction.apply(
            match is_unreachable
                .then_some(Side::No)
                .or(candidate.find_sole_side())
            {
                Some(side) => TreeEvent::Lifted { node, side },
                None => TreeEvent::Split {
                    node,
                    candidate,
                    depth: 0,
                },
            },
        )?;
    }
}

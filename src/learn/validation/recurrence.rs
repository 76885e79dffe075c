//! Counts the folds that found each split or rule of the session again.

use crate::{
    data::{Dataset, RowIndex},
    learn::hyperparameters::{MAX_RECURRENCE_ROWS, MIN_RECURRENCE_CORRELATION},
    metrics::SplitRecurrence,
    tree::{Condition, NodeId, Side, TreeState},
};

/// A split's yes side or a rule, as a conjunction, with its node id or rule number.
type Conjunction = (u32, Vec<Condition>);

fn list_conjunctions(state: &TreeState) -> Vec<Conjunction> {
    if let Some(rule_set) = state.get_active_rule_set() {
        let conditions = rule_set.rules.iter().map(|rule| rule.conditions.clone());
        return (1..).zip(conditions).collect();
    }
    let splits = state.iter_nodes().filter_map(|(id, node)| {
        let (test, side) = (node.get_test()?.clone(), Side::Yes);
        Some((id.into(), vec![Condition { test, side }]))
    });
    splits.collect()
}

fn list_features(conditions: &[Condition]) -> Vec<&str> {
    let tests = conditions.iter().map(|condition| &condition.test);
    let mut features: Vec<&str> = tests.flat_map(|test| test.list_features()).collect();
    features.sort_unstable();
    features.dedup();
    features
}

/// The absolute phi coefficient of the outcome pairs; NaN if an outcome is constant.
fn compute_correlation(pairs: impl Iterator<Item = (bool, bool)>) -> f64 {
    let mut counts = [[0.0_f64; 2]; 2];
    pairs.for_each(|(a, b)| counts[usize::from(a)][usize::from(b)] += 1.0);
    let [[a, b], [c, d]] = counts;
    (a * d - b * c).abs() / ((a + b) * (c + d) * (a + c) * (b + d)).sqrt()
}

/// A fold's test counts at any depth. It is compared on the rows that reach the session's node.
pub fn count_recurrences(
    state: &TreeState,
    data: &Dataset,
    fold_states: &[TreeState],
) -> Vec<SplitRecurrence> {
    let (task, routing) = (state.get_task(), state.make_routing_context(&data.table));
    let folds: Vec<Vec<Conjunction>> = fold_states.iter().map(list_conjunctions).collect();
    let count_recurrence = |(id, conditions): Conjunction| {
        let node = (NodeId::try_from(id).ok()).filter(|_| state.get_active_rule_set().is_none());
        let rows =
            state.filter_rows_reaching(node.unwrap_or(NodeId::ROOT), routing, &data.working_rows);
        let stride = rows.len().div_ceil(MAX_RECURRENCE_ROWS).max(1);
        let rows: Vec<RowIndex> = rows.into_iter().step_by(stride).collect();
        let matches_row = routing.compile_matcher(&conditions);
        let has_same_features =
            |other: &[Condition]| list_features(other) == list_features(&conditions);
        let is_similar = |other: &[Condition]| {
            let other_matches_row = routing.compile_matcher(other);
            let pairs = rows
                .iter()
                .map(|&row| (matches_row(row), other_matches_row(row)));
            has_same_features(other) && compute_correlation(pairs) >= MIN_RECURRENCE_CORRELATION
        };
        let count_folds = |is_match: &dyn Fn(&[Condition]) -> bool| {
            let has_match =
                |fold: &&Vec<Conjunction>| fold.iter().any(|(_, other)| is_match(other));
            folds.iter().filter(has_match).count()
        };
        let labels = conditions
            .iter()
            .map(|part| part.test.format_label(part.side, task));
        SplitRecurrence {
            id,
            label: labels.collect::<Vec<_>>().join(" and "),
            feature_fold_count: count_folds(&has_same_features),
            fold_count: count_folds(&is_similar),
            is_locked: node.is_some_and(|node| state.find_blocking_lock(node).is_some()),
        }
    };
    list_conjunctions(state)
        .into_iter()
        .map(count_recurrence)
        .collect()
}

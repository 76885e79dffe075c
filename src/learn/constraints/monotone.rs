//! Moves leaf probabilities until the tree obeys every fixed direction.
//!
//! Two leaves are comparable if a case can move from one to the other by a change in one directed
//! feature alone. Leaves are visited in order of priority. Each is clamped to the bounds that the
//! earlier ones imply, and then bounds all leaves that a chain of comparable pairs connects it to.

use std::collections::{BTreeMap, BTreeSet};

use super::direction::{
    format_direction, get_category_index, get_direction, get_likelier_side, has_directions,
    list_item_constraints,
};
use crate::{
    learn::stats::probs::{project_to_bounds, to_probs},
    task::{ClassId, Feature, FeatureBound},
    tree::{
        Condition, NodeEstimate, NodeId, Predicate, Probs, Side, TreeEvent, TreeState,
        compute_feature_bound,
    },
};

/// Probabilities closer than this are equal.
const TOLERANCE: f64 = 1e-12;

/// Two leaves whose probabilities cannot both hold under a fixed direction.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error(
    "{direction}, and the probabilities of nodes {} and {} would contradict that; change the override or lock on them, or reset the direction",
    leaves[0], leaves[1]
)]
pub struct DirectionConflict {
    direction: String,
    leaves: [NodeId; 2],
}

#[derive(Default)]
pub struct DirectionCorrection {
    /// The leaves whose probabilities must change. None is locked or overridden.
    pub estimates: Vec<(NodeId, NodeEstimate)>,
    /// A violation that the change introduced and that `estimates` cannot remove.
    pub conflict: Option<DirectionConflict>,
}

impl DirectionCorrection {
    pub fn into_event(self) -> Option<TreeEvent> {
        (!self.estimates.is_empty()).then_some(TreeEvent::Estimates(self.estimates))
    }
}

/// New `estimates` for some nodes of `state`, moved so that they obey its directions.
pub fn apply_directions(
    state: &TreeState,
    mut estimates: Vec<(NodeId, NodeEstimate)>,
) -> Vec<(NodeId, NodeEstimate)> {
    if !has_directions(state) {
        return estimates;
    }
    let mut after = state.clone();
    if after.apply(TreeEvent::Estimates(estimates.clone())).is_ok() {
        let updated_nodes: BTreeSet<NodeId> = estimates.iter().map(|(id, _)| *id).collect();
        let mut projected =
            BTreeMap::from_iter(project_leaves(&after, |leaf| updated_nodes.contains(&leaf)).0);
        for (id, estimate) in &mut estimates {
            if let Some(projected_estimate) = projected.remove(id) {
                *estimate = projected_estimate;
            }
        }
    }
    estimates
}

/// What `after` needs to obey its directions. Leaves that differ from `before` give way to those
/// that do not. A change that affects no probability and no direction needs nothing.
pub fn compute_direction_correction(before: &TreeState, after: &TreeState) -> DirectionCorrection {
    if !has_directions(after) {
        return DirectionCorrection::default();
    }
    let (old_probs, new_probs) = (collect_leaf_probs(before), collect_leaf_probs(after));
    let has_same_tests = before.collect_active_tests() == after.collect_active_tests();
    if old_probs == new_probs
        && has_same_tests
        && before.get_belief_overrides() == after.get_belief_overrides()
    {
        return DirectionCorrection::default();
    }
    let (estimates, conflicts) =
        project_leaves(after, |leaf| old_probs.get(&leaf) != new_probs.get(&leaf));
    // A saved session may hold a conflict already, which must not block unrelated edits.
    let is_new = |conflict: &_| !project_leaves(before, |_| false).1.contains(conflict);
    DirectionCorrection {
        estimates,
        conflict: conflicts.into_iter().find(is_new),
    }
}

fn iter_leaves(state: &TreeState, subtree_root: NodeId) -> impl Iterator<Item = NodeId> {
    let leaves = state
        .iter_subtree(subtree_root)
        .filter(|(_, node)| node.is_leaf());
    leaves.map(|(id, _)| id)
}

fn collect_leaf_probs(state: &TreeState) -> BTreeMap<NodeId, Probs> {
    let leaves = iter_leaves(state, NodeId::ROOT);
    leaves
        .map(|leaf| (leaf, state.compute_probs(leaf)))
        .collect()
}

/// A sufficient condition that needs no pairs, and that guided growth meets.
fn is_every_split_ordered(state: &TreeState) -> bool {
    let splits = state
        .iter_nodes()
        .filter_map(|(id, n)| Some((id, n.get_test()?)));
    let is_directed = |feature: &&str| get_direction(state, feature).is_some();
    let mut directed = splits.filter(|(_, test)| {
        test.predicate != Predicate::Missing && test.list_features().iter().any(is_directed)
    });
    directed.all(|(id, test)| {
        get_likelier_side(state, test).is_some_and(|(class, side)| {
            let iter_probs = |side| {
                iter_leaves(state, id.get_child(side)).map(|leaf| state.compute_probs(leaf)[class])
            };
            iter_probs(side.opposite()).fold(0.0, f64::max)
                <= iter_probs(side).fold(1.0, f64::min) + TOLERANCE
        })
    })
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum BoundKind {
    Lower,
    Upper,
}

/// A leaf, a class, and which end of that probability's range.
type BoundKey = (NodeId, ClassId, BoundKind);

/// For each bound, the leaves that inherit it, each with the feature that makes them comparable.
type LeafGraph<'a> = BTreeMap<BoundKey, Vec<(NodeId, &'a str)>>;

#[derive(Clone, Copy)]
struct LeafBound<'a> {
    value: f64,
    source: NodeId,
    feature_name: &'a str,
}

fn project_leaves(
    state: &TreeState,
    is_changed: impl Fn(NodeId) -> bool,
) -> (Vec<(NodeId, NodeEstimate)>, Vec<DirectionConflict>) {
    let (mut estimates, mut conflicts) = (vec![], vec![]);
    if is_every_split_ordered(state) {
        return (estimates, conflicts);
    }
    let is_fixed = |leaf| state.is_locked(leaf) || state[leaf].probs_override.is_some();
    let mut leaves: Vec<NodeId> = iter_leaves(state, NodeId::ROOT).collect();
    leaves.sort_by(|a, b| {
        state[*b]
            .estimate
            .share
            .total_cmp(&state[*a].estimate.share)
    });
    leaves.sort_by_key(|&leaf| (!is_fixed(leaf), !is_fixed(leaf) && is_changed(leaf)));
    let (graph, mut bounds) = (build_leaf_graph(state), BTreeMap::new());
    for leaf in leaves {
        let mut probs = state.compute_probs(leaf);
        if !is_fixed(leaf) && find_violated_bound(&bounds, leaf, &probs).is_some() {
            let get_value = |key, default| bounds.get(&key).map_or(default, |b| b.value);
            let limits = (0..probs.len()).map(|class| {
                let lower = get_value((leaf, class, BoundKind::Lower), 0.0);
                (lower, get_value((leaf, class, BoundKind::Upper), 1.0))
            });
            let limits: Vec<_> = limits.collect();
            probs = project_to_bounds(probs, &limits);
            // Limits on several classes can leave no distribution that sums to 1.
            if (probs.iter().sum::<f64>() - 1.0).abs() > TOLERANCE {
                probs = to_probs(probs);
            }
            let mut estimate = state[leaf].estimate.clone();
            estimate.probs.clone_from(&probs);
            estimates.push((leaf, estimate));
        }
        conflicts.extend(find_violated_bound(&bounds, leaf, &probs).map(|bound| {
            DirectionConflict {
                direction: format_direction(state, bound.feature_name).unwrap_or_default(),
                leaves: [bound.source.min(leaf), bound.source.max(leaf)],
            }
        }));
        for (class, value) in probs.into_iter().enumerate() {
            for kind in [BoundKind::Lower, BoundKind::Upper] {
                propagate_bound(&graph, &mut bounds, (leaf, class, kind), value);
            }
        }
    }
    (estimates, conflicts)
}

fn is_outside(value: f64, kind: BoundKind, bound: f64) -> bool {
    match kind {
        BoundKind::Lower => value < bound - TOLERANCE,
        BoundKind::Upper => value > bound + TOLERANCE,
    }
}

fn find_violated_bound<'a>(
    bounds: &BTreeMap<BoundKey, LeafBound<'a>>,
    leaf: NodeId,
    probs: &[f64],
) -> Option<LeafBound<'a>> {
    let keys = (leaf, 0, BoundKind::Lower)..=(leaf, probs.len(), BoundKind::Upper);
    let mut leaf_bounds = bounds.range(keys);
    let violated = leaf_bounds.find(|(key, bound)| is_outside(probs[key.1], key.2, bound.value));
    violated.map(|(_, bound)| *bound)
}

fn propagate_bound<'a>(
    graph: &LeafGraph<'a>,
    bounds: &mut BTreeMap<BoundKey, LeafBound<'a>>,
    (source, class, kind): BoundKey,
    value: f64,
) {
    let mut stack = vec![source];
    while let Some(leaf) = stack.pop() {
        for &(next, feature_name) in graph.get(&(leaf, class, kind)).into_iter().flatten() {
            let current = bounds.get(&(next, class, kind));
            if current.is_none_or(|current| is_outside(current.value, kind, value)) {
                let bound = LeafBound {
                    value,
                    source,
                    feature_name,
                };
                bounds.insert((next, class, kind), bound);
                stack.push(next);
            }
        }
    }
}

fn add_ordered_pair<'a>(
    graph: &mut LeafGraph<'a>,
    class: ClassId,
    [low, high]: [NodeId; 2],
    feature_name: &'a str,
) {
    for (from, kind, to) in [(low, BoundKind::Lower, high), (high, BoundKind::Upper, low)] {
        graph
            .entry((from, class, kind))
            .or_default()
            .push((to, feature_name));
    }
}

fn build_leaf_graph(state: &TreeState) -> LeafGraph<'_> {
    let mut graph = LeafGraph::new();
    for (id, test) in state
        .iter_nodes()
        .filter_map(|(id, n)| Some((id, n.get_test()?)))
    {
        // A directed item orders every leaf on one side of a points test against every other.
        for item in test
            .get_checklist()
            .into_iter()
            .flat_map(|(items, _)| items)
        {
            for (class, side) in list_item_constraints(state, item) {
                for low in iter_leaves(state, id.get_child(side.opposite())) {
                    for high in iter_leaves(state, id.get_child(side)) {
                        add_ordered_pair(
                            &mut graph,
                            class,
                            [low, high],
                            &item.condition.test.feature,
                        );
                    }
                }
            }
        }
        let (Some(direction), Some(feature)) = (
            get_direction(state, &test.feature),
            state.get_task().get_feature(&test.feature),
        ) else {
            continue;
        };
        let ranges: BTreeMap<_, _> = iter_leaves(state, id)
            .map(|leaf| {
                (
                    leaf,
                    get_value_range(feature, &state.get_path_conditions(leaf)),
                )
            })
            .collect();
        let mut pairs = vec![];
        collect_overlapping_leaves(
            state,
            feature,
            id.get_children(),
            &mut state.get_path_conditions(id),
            &mut pairs,
        );
        for [earlier, later] in pairs.into_iter().flat_map(|[a, b]| [[a, b], [b, a]]) {
            if ranges[&earlier].0 < ranges[&later].1 {
                let leaves = match direction.is_increasing {
                    true => [earlier, later],
                    false => [later, earlier],
                };
                add_ordered_pair(&mut graph, direction.class, leaves, &feature.name);
            }
        }
    }
    graph
}

/// The least and greatest known value that meets `conditions`; for categories, their indices.
fn get_value_range(feature: &Feature, conditions: &[Condition]) -> (f64, f64) {
    let empty = (f64::INFINITY, f64::NEG_INFINITY);
    match compute_feature_bound(feature, conditions) {
        FeatureBound::Interval { above, at_most } if above < at_most => (above, at_most),
        FeatureBound::Categories(names) => names
            .iter()
            .filter_map(|name| get_category_index(&feature.kind, name))
            .fold(empty, |(min, max), index| {
                (min.min(index as f64), max.max(index as f64))
            }),
        _ => empty,
    }
}

/// Adds each pair of leaves, one below each of `nodes`, whose conditions on the features other than
/// `directed` one case can meet together.
fn collect_overlapping_leaves(
    state: &TreeState,
    directed: &Feature,
    nodes: [NodeId; 2],
    conditions: &mut Vec<Condition>,
    pairs: &mut Vec<[NodeId; 2]>,
) {
    let Some((index, test)) =
        (0..2).find_map(|index| Some((index, state[nodes[index]].get_test()?)))
    else {
        return pairs.push(nodes);
    };
    for side in Side::BOTH {
        let (test, mut children) = (test.clone(), nodes);
        let feature = state.get_task().get_feature(&test.feature);
        children[index] = nodes[index].get_child(side);
        conditions.push(Condition { test, side });
        if feature.is_none_or(|f| f.name == directed.name || is_satisfiable(f, conditions)) {
            collect_overlapping_leaves(state, directed, children, conditions, pairs);
        }
        conditions.pop();
    }
}

/// Whether some value of `feature`, or a missing one, meets all the conditions on it.
fn is_satisfiable(feature: &Feature, conditions: &[Condition]) -> bool {
    let iter_conditions = || conditions.iter().filter(|c| c.test.feature == feature.name);
    iter_conditions().all(|condition| condition.test.missing == condition.side)
        || match compute_feature_bound(feature, conditions) {
            FeatureBound::Interval { above, at_most } => above < at_most,
            FeatureBound::Categories(names) => !names.is_empty(),
            FeatureBound::Any => iter_conditions().all(|a| {
                iter_conditions().all(|b| a.test.predicate != b.test.predicate || a.side == b.side)
            }),
        }
}

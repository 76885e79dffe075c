//! Applies a steer that names features: it moves their tests, and keeps the rest of the tree.

use super::editor::{EditError, TreeEditor};
use crate::{
    learn::{self, FeaturePreference},
    task::FeatureKind,
    tree::{
        Author, Candidate, NodeId, Predicate, ReviewEvent, Side, Split, SplitTest, TreeEvent,
        TreeState,
    },
};

fn is_expert_split(split: &Split) -> bool {
    matches!(split.by, Author::Expert(_))
}

fn iter_expert_splits(state: &TreeState, subtree_root: NodeId) -> impl Iterator<Item = &Split> {
    let splits = state
        .iter_subtree(subtree_root)
        .filter_map(|(_, node)| node.get_split());
    splits.filter(|split| is_expert_split(split))
}

/// The test that separates the categories that `preference` names from the others. `None` if it
/// names none, or if they are ordered.
fn build_category_test(state: &TreeState, preference: &FeaturePreference) -> Option<SplitTest> {
    let FeatureKind::Category {
        categories,
        ordered: false,
    } = &state.get_task().get_feature(&preference.feature)?.kind
    else {
        return None;
    };
    let is_named = |name: &String| preference.categories.contains(name);
    let (yes, no): (Vec<_>, Vec<_>) = categories.iter().cloned().partition(is_named);
    (!yes.is_empty() && !no.is_empty()).then(|| SplitTest {
        feature: preference.feature.clone(),
        predicate: Predicate::Category { yes, no },
        missing: Side::No,
    })
}

impl TreeEditor<'_> {
    /// Sets the steer of `node`, and returns a description of what moved.
    pub(in crate::controller) fn apply_steer(
        &mut self,
        node: NodeId,
        text: String,
        preferences: &[FeaturePreference],
    ) -> Result<String, EditError> {
        // An inserted split would leave the previous steer on the node that it moves down.
        self.apply_event(TreeEvent::Steered {
            node,
            text: String::new(),
        })?;
        let (preferred, rejected): (Vec<_>, Vec<_>) =
            preferences.iter().partition(|entry| entry.is_preferred);
        let rejected: Vec<&str> = rejected.iter().map(|entry| &*entry.feature).collect();
        let mut changes = vec![];
        let is_blocked = |state: &TreeState, id| state.find_blocking_lock(id).is_some();
        let mut stack = vec![node];
        while let Some(id) = stack.pop() {
            if self.get_state()[id].is_leaf() {
                continue;
            }
            if is_blocked(self.get_state(), id) {
                stack.extend(id.get_children());
                continue;
            }
            changes.extend(self.replace_rejected_splits(id, &rejected)?);
            changes.extend(self.promote_features(id, &preferred)?);
        }
        self.apply_event(TreeEvent::Steered { node, text })?;
        changes.sort();
        changes.dedup();
        Ok(match changes.is_empty() {
            true => "no test moved".into(),
            false => changes.join(", "),
        })
    }

    /// Replaces each test of a `rejected` feature, except the expert's, with the best test of another.
    fn replace_rejected_splits(
        &mut self,
        subtree_root: NodeId,
        rejected: &[&str],
    ) -> Result<Vec<String>, EditError> {
        let (mut stack, mut changes) = (vec![subtree_root], vec![]);
        while let Some(node) = stack.pop() {
            let Some(split) = self.get_state()[node].get_split().cloned() else {
                continue;
            };
            let rejected_feature = rejected.iter().find(|name| split.test.reads_feature(name));
            if let Some(name) = rejected_feature.filter(|_| !is_expert_split(&split))
                && self.replace_split(node, rejected)?
            {
                changes.push(format!("{name} replaced"));
            }
            stack.extend(node.get_children());
        }
        Ok(changes)
    }

    /// Returns `false` if every replacement would make one of the expert's tests redundant.
    fn replace_split(&mut self, node: NodeId, rejected: &[&str]) -> Result<bool, EditError> {
        let (learner, checkpoint) = (self.get_learner()?, self.transaction.clone());
        let state = checkpoint.get_state();
        let names = state
            .iter_splittable_features(node)
            .map(|index| &*state.get_task().features[index].name);
        let mut candidates: Vec<Candidate> = names
            .filter(|name| !rejected.contains(name))
            .filter_map(|name| learn::find_best_split(learner, state, node, name))
            .filter(|candidate| state.is_test_allowed(node, &candidate.split.test))
            .collect();
        candidates.sort_by(|a, b| b.gain.total_cmp(&a.gain));
        let expert_work = learn::count_protected_nodes(state);
        for candidate in candidates {
            self.set_split(node, candidate.split)?;
            if learn::count_protected_nodes(self.get_state()) == expert_work {
                return Ok(true);
            }
            self.transaction = checkpoint.clone();
        }
        Ok(false)
    }

    /// Inserts a test of each `preferred` feature at `node`, with the highest gain at the top.
    fn promote_features(
        &mut self,
        node: NodeId,
        preferred: &[&FeaturePreference],
    ) -> Result<Vec<String>, EditError> {
        let mut candidates = vec![];
        for preference in preferred {
            candidates.extend(self.find_preferred_split(node, preference)?);
        }
        candidates.sort_by(|a, b| a.gain.total_cmp(&b.gain));
        let mut changes = vec![];
        for candidate in candidates {
            if self.get_state()[node].get_test() != Some(&candidate.split.test) {
                changes.push(format!("{} moved up", candidate.split.test.feature));
                self.insert_split(node, candidate.split)?;
            }
        }
        Ok(changes)
    }

    /// The expert's own test of the feature, else that of the named categories, else the node's
    /// test, else the best.
    fn find_preferred_split(
        &self,
        node: NodeId,
        preference: &FeaturePreference,
    ) -> Result<Option<Candidate>, EditError> {
        let (learner, state) = (self.get_learner()?, self.get_state());
        let evaluate = |test: &SplitTest| learn::evaluate_test(learner, state, node, test);
        let evaluate_existing = |split: &Split| {
            (split.test.feature == preference.feature).then(|| Candidate {
                split: split.clone(),
                ..evaluate(&split.test)
            })
        };
        let candidates = iter_expert_splits(state, node)
            .filter_map(evaluate_existing)
            .chain(build_category_test(state, preference).map(|test| evaluate(&test)))
            .chain(state[node].get_split().and_then(evaluate_existing))
            .chain(learn::find_best_split(
                learner,
                state,
                node,
                &preference.feature,
            ));
        Ok(candidates.into_iter().find(|candidate| {
            state.is_test_allowed(node, &candidate.split.test)
                && candidate.find_sole_side().is_none()
        }))
    }

    /// Inserts `split` at `node` with the old subtree on both sides, and prunes the new subtree to
    /// the old size and depth.
    fn insert_split(&mut self, node: NodeId, split: Split) -> Result<(), EditError> {
        let original = self.get_state().clone();
        let side = split.test.missing;
        self.apply_event(TreeEvent::Inserted { node, split, side })?;
        let copy_root = node.get_child(side.opposite());
        self.copy_subtree(&original, node, copy_root)?;
        // Either copy of a leaf can become empty and be removed, so both get its overrides.
        for (id, source) in original.iter_subtree(node).skip(1) {
            let node = id.rebase(node, copy_root);
            let (probs, class) = (source.probs_override.clone(), source.decision_override);
            let annotations = [
                probs
                    .is_some()
                    .then_some(TreeEvent::Overridden { node, probs }),
                class
                    .is_some()
                    .then_some(TreeEvent::Decided { node, class }),
                (!source.note.is_empty()).then(|| TreeEvent::Noted {
                    node,
                    text: source.note.clone(),
                }),
            ];
            self.transaction
                .apply_all(annotations.into_iter().flatten())?;
            let authors = ReviewEvent::iter_attributions(node, &source.annotation_authors);
            self.transaction.apply_all(authors.map(TreeEvent::Review))?;
        }
        let candidates = original[node].candidates.clone();
        self.apply_event(TreeEvent::Candidates { node, candidates })?;
        self.remove_redundant_splits(node)?;
        let events = learn::plan_subtree_pruning(self.get_state(), node, &original);
        self.transaction.apply_all(events)?;
        self.reestimate_subtree(node)
    }
}

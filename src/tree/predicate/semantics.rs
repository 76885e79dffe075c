//! The operations that each kind of predicate implements.

use super::{
    compiled::{CompiledPredicate, RoutingContext},
    definition::{Condition, Predicate, TestKind},
    label::BranchLabel,
};
use crate::{
    task::{FeatureBound, FeatureKind, Task},
    tree::Side,
};

/// Implemented by a borrowed view of one [`Predicate`] variant together with its feature.
pub(super) trait PredicateSemantics<'a> {
    fn get_kind(&self) -> TestKind;

    /// Whether the predicate is well formed and matches the feature types of `task`.
    fn is_valid_for(&self, task: &Task) -> bool;

    fn build_label(&self, side: Side, task: &Task) -> BranchLabel;

    /// `None` if `routing` lacks the required column or answers.
    fn compile(&self, routing: RoutingContext<'a>) -> Option<CompiledPredicate<'a>>;

    /// Whether a veto of this predicate also covers `other`, which tests the same feature.
    fn is_equivalent_to(&self, other: &Predicate, task: &Task) -> bool;

    /// Restricts the feature's `bound` to the values that go to `side`.
    fn narrow_bound(&self, _bound: &mut FeatureBound, _side: Side) {}

    /// The side that all non-missing values take, given the feature's `bound` after `path`.
    fn find_implied_side(&self, _bound: &FeatureBound, _path: &[Condition]) -> Option<Side> {
        None
    }

    /// Whether a row can lack an answer, and so take the test's missing-value side.
    fn can_be_unknown(&self) -> bool {
        true
    }
}

pub(super) fn is_subset(subset: &[String], superset: &[String]) -> bool {
    subset.iter().all(|item| superset.contains(item))
}

pub(super) fn is_text_feature(feature: &str, task: &Task) -> bool {
    task.get_feature(feature)
        .is_some_and(|feature| feature.kind == FeatureKind::Text)
}

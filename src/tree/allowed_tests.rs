//! The features and tests that a job may use at a node, given the options and the vetoes.

use super::{NodeId, SplitTest, TestKind, TreeState, Veto};
use crate::task::{FeatureKind, FeatureRole};

impl TreeState {
    /// The veto that excludes `test` at `node`, if any.
    pub fn find_veto(&self, node: NodeId, test: &SplitTest) -> Option<&Veto> {
        self.get_vetoes()
            .iter()
            .find(|v| v.excludes_test(node, test, self.get_task()))
    }

    /// Whether `feature` is in use and not vetoed at `node`.
    pub fn is_feature_allowed(&self, node: NodeId, feature: &str) -> bool {
        let is_used = self
            .get_task()
            .get_feature(feature)
            .is_some_and(|f| f.role == FeatureRole::Used);
        is_used
            && !self
                .get_vetoes()
                .iter()
                .any(|v| v.excludes_feature(node, feature))
    }

    /// A feature that `test` reads and that is unused or vetoed at `node`, if any.
    pub fn find_excluded_feature<'a>(&self, node: NodeId, test: &'a SplitTest) -> Option<&'a str> {
        let mut features = test.list_features().into_iter();
        features.find(|feature| !self.is_feature_allowed(node, feature))
    }

    /// The indices of the numeric and categorical features that a job may split on at `node`.
    pub fn iter_splittable_features(&self, node: NodeId) -> impl Iterator<Item = usize> {
        self.get_task()
            .iter_used_features()
            .filter_map(move |(feature_index, feature)| {
                let kind = match feature.kind {
                    FeatureKind::Number { .. } => TestKind::Threshold,
                    FeatureKind::Category { .. } => TestKind::Category,
                    FeatureKind::Text => return None,
                };
                let is_vetoed = self
                    .get_vetoes()
                    .iter()
                    .any(|v| v.excludes_feature(node, &feature.name));
                let kinds = &self.get_options().tests;
                let is_enabled = kinds.contains(&kind) || kinds.contains(&TestKind::Points);
                (is_enabled && !is_vetoed).then_some(feature_index)
            })
    }

    /// Whether a job may use `test` at `node`.
    pub fn is_test_allowed(&self, node: NodeId, test: &SplitTest) -> bool {
        self.get_options().tests.contains(&test.get_kind())
            && test.is_valid_for(self.get_task())
            && self.find_excluded_feature(node, test).is_none()
            && self.find_veto(node, test).is_none()
            && self.find_implied_side(node, test).is_none()
    }
}

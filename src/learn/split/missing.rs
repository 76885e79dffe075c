//! Splits on whether a feature is recorded.

use crate::{
    learn::branch::node_rows::Branch,
    tree::{Candidate, SplitTest, TestKind},
};

impl Branch<'_> {
    /// The allowed missing-value splits, one for each feature that has one.
    pub fn iter_missing_splits(&self) -> impl Iterator<Item = Candidate> {
        let is_allowed = |test: &SplitTest| self.state.is_test_allowed(self.node, test);
        let features = self.state.get_task().iter_used_features();
        features.filter_map(move |(index, _)| self.find_missing_split(index, is_allowed))
    }

    /// `None` unless both sides are large enough and have labels, since no belief says what a
    /// missing value implies.
    pub fn find_missing_split(
        &self,
        feature_index: usize,
        is_allowed: impl Fn(&SplitTest) -> bool,
    ) -> Option<Candidate> {
        let bins = self.teacher.training_sample.bins[feature_index].as_ref()?;
        if bins.frequencies[bins.get_missing_bin()] == 0.0
            || !self.state.get_options().tests.contains(&TestKind::Missing)
        {
            return None;
        }
        let test = SplitTest::from_missing(&self.state.get_task().features[feature_index].name);
        let candidate = is_allowed(&test).then(|| self.evaluate_test(&test))?;
        let is_supported = candidate.branches.iter().all(|estimate| {
            estimate.count_labels() > 0
                && f64::from(estimate.rows.unwrap_or(0)) >= self.teacher.min_leaf_rows
        });
        is_supported.then_some(candidate)
    }
}

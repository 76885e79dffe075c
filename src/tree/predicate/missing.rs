//! Whether a feature's value is missing.

use super::{
    compiled::{CompiledPredicate, RoutingContext},
    definition::{Condition, Predicate, SplitTest, TestKind},
    label::{BranchLabel, LabelStyle},
    semantics::PredicateSemantics,
};
use crate::{
    data::Column,
    task::{FeatureBound, Task},
    tree::Side,
};

pub(super) struct MissingPredicate<'a> {
    pub feature: &'a str,
    pub missing: Side,
}

impl SplitTest {
    /// The test that is yes if `feature` is missing.
    pub fn from_missing(feature: &str) -> SplitTest {
        SplitTest {
            feature: feature.into(),
            predicate: Predicate::Missing,
            missing: Side::Yes,
        }
    }
}

impl Condition {
    /// Whether only a missing value of `feature` satisfies the condition.
    pub fn requires_missing(&self, feature: &str) -> bool {
        self.test.predicate == Predicate::Missing
            && self.side == Side::Yes
            && self.test.feature == feature
    }
}

impl<'a> PredicateSemantics<'a> for MissingPredicate<'a> {
    fn get_kind(&self) -> TestKind {
        TestKind::Missing
    }

    fn is_valid_for(&self, task: &Task) -> bool {
        task.get_feature(self.feature).is_some() && self.missing == Side::Yes
    }

    fn build_label(&self, side: Side, _task: &Task) -> BranchLabel {
        let relation = ["is recorded", "is not recorded"][side as usize];
        BranchLabel {
            short_relation: Some(["recorded", "missing"][side as usize].into()),
            ..BranchLabel::new(self.feature, LabelStyle::Comparison, relation.into())
        }
    }

    /// An unseen category counts as recorded.
    fn compile(&self, routing: RoutingContext<'a>) -> Option<CompiledPredicate<'a>> {
        let column = routing.get_column(self.feature)?;
        Some(CompiledPredicate::Closure(Box::new(move |row| {
            Some(match column {
                Column::Number(values) => values[row as usize].is_nan(),
                Column::Category(codes) => codes[row as usize] == Column::MISSING,
                Column::Text(texts) => texts[row as usize].is_empty(),
            })
        })))
    }

    fn is_equivalent_to(&self, other: &Predicate, _task: &Task) -> bool {
        *other == Predicate::Missing
    }

    fn narrow_bound(&self, bound: &mut FeatureBound, side: Side) {
        match (bound, side) {
            (FeatureBound::Interval { above, at_most }, Side::Yes) => {
                (*above, *at_most) = (f64::INFINITY, f64::NEG_INFINITY)
            }
            (FeatureBound::Categories(remaining), Side::Yes) => remaining.clear(),
            _ => {}
        }
    }

    fn find_implied_side(&self, _bound: &FeatureBound, path: &[Condition]) -> Option<Side> {
        let excludes_missing = |condition: &Condition| {
            condition.test.feature == self.feature && !condition.accepts_missing()
        };
        path.iter().any(excludes_missing).then_some(Side::No)
    }

    fn can_be_unknown(&self) -> bool {
        false
    }
}

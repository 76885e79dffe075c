//! The operations on a test, dispatched to its kind of predicate.

use super::{
    category::CategoryPredicate,
    compiled::{CompiledTest, RoutingContext},
    definition::{Condition, Predicate, SplitTest, TestKind},
    label::BranchLabel,
    mentions::MentionsPredicate,
    missing::MissingPredicate,
    points::PointsPredicate,
    question::QuestionPredicate,
    semantics::PredicateSemantics,
    similar::SimilarPredicate,
    threshold::{self, ThresholdPredicate},
};
use crate::{
    data::RowIndex,
    task::{Feature, FeatureBound, NumberUnit, Task},
    tree::Side,
};

/// The values of `feature` that satisfy every condition.
pub fn compute_feature_bound(feature: &Feature, conditions: &[Condition]) -> FeatureBound {
    let mut bound = FeatureBound::from_kind(&feature.kind);
    for Condition { test, side } in conditions {
        if test.feature == feature.name {
            test.get_semantics().narrow_bound(&mut bound, *side);
        }
    }
    bound
}

impl SplitTest {
    fn get_semantics(&self) -> Box<dyn PredicateSemantics<'_> + '_> {
        let feature = self.feature.as_str();
        match &self.predicate {
            &Predicate::Threshold { threshold } => {
                Box::new(ThresholdPredicate { feature, threshold })
            }
            Predicate::Category { yes, no } => Box::new(CategoryPredicate {
                feature,
                yes,
                no,
                missing: self.missing,
            }),
            Predicate::Missing => Box::new(MissingPredicate {
                feature,
                missing: self.missing,
            }),
            Predicate::Mentions { phrases } => Box::new(MentionsPredicate { feature, phrases }),
            Predicate::Question {
                question, cutoff, ..
            } => Box::new(QuestionPredicate {
                feature,
                question,
                cutoff: *cutoff,
            }),
            Predicate::Similar(contrast) => Box::new(SimilarPredicate { feature, contrast }),
            Predicate::Points { items, at_least } => Box::new(PointsPredicate {
                name: feature,
                items,
                at_least: *at_least,
                missing: self.missing,
            }),
        }
    }

    pub fn get_kind(&self) -> TestKind {
        self.get_semantics().get_kind()
    }

    /// The tests of a checklist's items, or else this test alone.
    pub fn list_feature_tests(&self) -> Vec<&SplitTest> {
        match self.get_checklist() {
            Some((items, _)) => items.iter().map(|item| &item.condition.test).collect(),
            None => vec![self],
        }
    }

    /// The task features that the test reads.
    pub fn list_features(&self) -> Vec<&str> {
        let tests = self.list_feature_tests().into_iter();
        tests.map(|test| test.feature.as_str()).collect()
    }

    /// Whether a row can lack an answer, and so take the side `missing`.
    pub fn can_be_unknown(&self) -> bool {
        self.get_semantics().can_be_unknown()
    }

    pub fn reads_feature(&self, feature: &str) -> bool {
        self.list_features().contains(&feature)
    }

    /// Whether the predicate is well formed and matches the feature types of `task`.
    pub fn is_valid_for(&self, task: &Task) -> bool {
        self.get_semantics().is_valid_for(task)
    }

    pub fn get_unit(&self, task: &Task) -> NumberUnit {
        threshold::get_unit(&self.feature, task)
    }

    /// The label of one side, without regard to the path or to missing values.
    pub fn build_label(&self, side: Side, task: &Task) -> BranchLabel {
        self.get_semantics().build_label(side, task)
    }

    /// [`SplitTest::build_label`] as text, as in "age > 50".
    pub fn format_label(&self, side: Side, task: &Task) -> String {
        self.build_label(side, task).to_string()
    }

    /// Whether a veto of this test also covers `other`.
    pub fn is_equivalent_to(&self, other: &SplitTest, task: &Task) -> bool {
        self.feature == other.feature
            && self
                .get_semantics()
                .is_equivalent_to(&other.predicate, task)
    }

    /// The side that every non-missing value takes after `path`, if `path` determines it.
    pub fn find_implied_side(&self, path: &[Condition], task: &Task) -> Option<Side> {
        if path
            .iter()
            .any(|condition| condition.requires_missing(&self.feature))
        {
            return Some(self.missing);
        }
        let feature = task.get_feature(&self.feature);
        let bound = feature.map_or(FeatureBound::Any, |feature| {
            compute_feature_bound(feature, path)
        });
        let repeated = path.iter().find(|Condition { test, .. }| {
            test.feature == self.feature && test.predicate == self.predicate
        });
        self.get_semantics()
            .find_implied_side(&bound, path)
            .or(repeated.map(|condition| condition.side))
    }
}

impl<'a> RoutingContext<'a> {
    pub fn compile_test(&self, test: &'a SplitTest) -> CompiledTest<'a> {
        CompiledTest {
            predicate: test.get_semantics().compile(*self),
            missing_side: test.missing,
        }
    }

    /// Returns a closure that tests whether a row satisfies all `conditions`.
    pub fn compile_matcher(self, conditions: &'a [Condition]) -> impl Fn(RowIndex) -> bool {
        let compiled_tests: Vec<_> = conditions
            .iter()
            .map(|condition| (self.compile_test(&condition.test), condition.side))
            .collect();
        move |row| {
            compiled_tests
                .iter()
                .all(|(test, side)| test.route_row(row) == *side)
        }
    }
}

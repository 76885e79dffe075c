//! A categorical feature partitioned into two groups.

use super::{
    compiled::{CompiledPredicate, RoutingContext},
    definition::{Condition, Predicate, TestKind},
    label::{BranchLabel, LabelStyle},
    semantics::{PredicateSemantics, is_subset},
};
use crate::{
    data::Column,
    task::{FeatureBound, FeatureKind, Task},
    tree::Side,
};

pub(super) struct CategoryPredicate<'a> {
    pub feature: &'a str,
    pub yes: &'a [String],
    pub no: &'a [String],
    /// The side of a category in neither list.
    pub missing: Side,
}

impl CategoryPredicate<'_> {
    /// `None` for a category in neither list.
    fn evaluate_category(&self, category: &String) -> Option<bool> {
        let is_yes = self.yes.contains(category);
        (is_yes || self.no.contains(category)).then_some(is_yes)
    }

    fn get_categories<'t>(&self, task: &'t Task) -> Option<&'t [String]> {
        match &task.get_feature(self.feature)?.kind {
            FeatureKind::Category { categories, .. } => Some(categories),
            _ => None,
        }
    }
}

impl<'a> PredicateSemantics<'a> for CategoryPredicate<'a> {
    fn get_kind(&self) -> TestKind {
        TestKind::Category
    }

    fn is_valid_for(&self, task: &Task) -> bool {
        self.get_categories(task).is_some()
            && !self.yes.is_empty()
            && !self.no.is_empty()
            && !self.yes.iter().any(|category| self.no.contains(category))
    }

    fn build_label(&self, side: Side, _task: &Task) -> BranchLabel {
        let categories = [self.no, self.yes][side as usize];
        BranchLabel::new(self.feature, LabelStyle::List, categories.join(" / "))
    }

    fn compile(&self, routing: RoutingContext<'a>) -> Option<CompiledPredicate<'a>> {
        let Column::Category(codes) = routing.get_column(self.feature)? else {
            return None;
        };
        let categories = self.get_categories(routing.task)?.iter();
        let results = categories.map(|category| self.evaluate_category(category));
        Some(CompiledPredicate::Category(codes, results.collect()))
    }

    fn is_equivalent_to(&self, other: &Predicate, _task: &Task) -> bool {
        let Predicate::Category { yes, no } = other else {
            return false;
        };
        (is_subset(yes, self.yes) && is_subset(no, self.no))
            || (is_subset(yes, self.no) && is_subset(no, self.yes))
    }

    fn narrow_bound(&self, bound: &mut FeatureBound, side: Side) {
        if let FeatureBound::Categories(remaining) = bound {
            remaining.retain(|category| {
                let result = self.evaluate_category(category);
                result.map_or(self.missing, Side::from_bool) == side
            });
        }
    }

    fn find_implied_side(&self, bound: &FeatureBound, _path: &[Condition]) -> Option<Side> {
        let FeatureBound::Categories(remaining) = bound else {
            return None;
        };
        let [has_no, has_yes] = [self.no, self.yes]
            .map(|group| group.iter().any(|category| remaining.contains(category)));
        (!has_no || !has_yes).then(|| Side::from_bool(has_yes))
    }
}

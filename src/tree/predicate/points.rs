//! A checklist whose total is compared with a minimum.

use std::ops::RangeInclusive;

use super::{
    compiled::{CompiledPredicate, RoutingContext},
    definition::{ChecklistItem, Condition, Predicate, SplitTest, TestKind},
    label::{BranchLabel, LabelStyle},
    semantics::PredicateSemantics,
};
use crate::{
    data::RowIndex,
    task::{FeatureBound, Task},
    tree::Side,
};

pub const MAX_ITEM_POINTS: u32 = 3;
pub const MAX_CHECKLIST_ITEMS: usize = 30;

pub(super) struct PointsPredicate<'a> {
    pub name: &'a str,
    pub items: &'a [ChecklistItem],
    pub at_least: u32,
    pub missing: Side,
}

/// The total of a case that satisfies every item.
pub fn sum_points(items: &[ChecklistItem]) -> u32 {
    items.iter().map(|item| item.points).sum()
}

/// The totals of `items` that satisfy the `conditions` on that checklist.
pub fn compute_total_range(
    items: &[ChecklistItem],
    conditions: &[Condition],
) -> RangeInclusive<u32> {
    let (mut min_total, mut max_total) = (0, sum_points(items));
    for Condition { test, side } in conditions {
        match (test.get_checklist(), side) {
            (Some((other, at_least)), Side::Yes) if other == items => {
                min_total = min_total.max(at_least);
            }
            (Some((other, at_least)), Side::No) if other == items => {
                max_total = max_total.min(at_least.saturating_sub(1));
            }
            _ => {}
        }
    }
    min_total..=max_total
}

/// As in "≥ 4", "≤ 3", "= 2" or "2 to 3".
pub fn format_total_range(items: &[ChecklistItem], range: &RangeInclusive<u32>) -> String {
    match (*range.start(), *range.end()) {
        (min, max) if min == max => format!("= {min}"),
        (0, max) => format!("≤ {max}"),
        (min, max) if max == sum_points(items) => format!("≥ {min}"),
        (min, max) => format!("{min} to {max}"),
    }
}

impl ChecklistItem {
    /// As in "age > 65", or "age > 65 or missing" if a missing value scores too.
    pub fn build_label(&self, task: &Task) -> BranchLabel {
        let Condition { test, side } = &self.condition;
        BranchLabel {
            includes_missing: test.can_be_unknown() && self.condition.accepts_missing(),
            ..test.build_label(*side, task)
        }
    }

    /// As in "+2 age > 65".
    pub fn format_line(&self, task: &Task) -> String {
        format!("+{} {}", self.points, self.build_label(task))
    }

    /// As in "age > 65 (1), confusion: yes (2)".
    pub fn format_list(items: &[ChecklistItem], task: &Task) -> String {
        let format_item = |item: &Self| format!("{} ({})", item.build_label(task), item.points);
        items.iter().map(format_item).collect::<Vec<_>>().join(", ")
    }

    fn is_valid_for(&self, task: &Task) -> bool {
        let test = &self.condition.test;
        (1..=MAX_ITEM_POINTS).contains(&self.points)
            && matches!(
                test.get_kind(),
                TestKind::Threshold | TestKind::Category | TestKind::Missing
            )
            && test.is_valid_for(task)
    }
}

impl SplitTest {
    /// A points test that is yes for a total of `at_least` or more.
    pub fn from_checklist(name: &str, items: Vec<ChecklistItem>, at_least: u32) -> SplitTest {
        SplitTest {
            feature: name.into(),
            predicate: Predicate::Points { items, at_least },
            missing: Side::No,
        }
    }

    /// The items and the minimum total of a points test.
    pub fn get_checklist(&self) -> Option<(&[ChecklistItem], u32)> {
        match &self.predicate {
            Predicate::Points { items, at_least } => Some((items, *at_least)),
            _ => None,
        }
    }
}

impl<'a> RoutingContext<'a> {
    /// Returns a closure that computes a row's total.
    pub fn compile_checklist(
        &self,
        items: &'a [ChecklistItem],
    ) -> impl Fn(RowIndex) -> u32 + Send + Sync + use<'a> {
        let compile_item = |ChecklistItem { condition, points }: &'a ChecklistItem| {
            (self.compile_test(&condition.test), condition.side, *points)
        };
        let compiled_items: Vec<_> = items.iter().map(compile_item).collect();
        move |row| {
            compiled_items
                .iter()
                .map(|(test, side, points)| points * u32::from(test.route_row(row) == *side))
                .sum()
        }
    }
}

impl<'a> PredicateSemantics<'a> for PointsPredicate<'a> {
    fn get_kind(&self) -> TestKind {
        TestKind::Points
    }

    /// The name must not be a feature's, or conditions on the two would be confused.
    fn is_valid_for(&self, task: &Task) -> bool {
        !self.name.is_empty()
            && task.get_feature(self.name).is_none()
            && self.missing == Side::No
            && self.items.len() <= MAX_CHECKLIST_ITEMS
            && self.items.iter().all(|item| item.is_valid_for(task))
            && (1..=sum_points(self.items)).contains(&self.at_least)
    }

    fn build_label(&self, side: Side, _task: &Task) -> BranchLabel {
        let relation = match side {
            Side::Yes => format!("≥ {}", self.at_least),
            Side::No => format!("≤ {}", self.at_least.saturating_sub(1)),
        };
        BranchLabel::new(self.name, LabelStyle::Comparison, relation)
    }

    fn compile(&self, routing: RoutingContext<'a>) -> Option<CompiledPredicate<'a>> {
        let (compute_total, at_least) = (routing.compile_checklist(self.items), self.at_least);
        Some(CompiledPredicate::Closure(Box::new(move |row| {
            Some(compute_total(row) >= at_least)
        })))
    }

    fn is_equivalent_to(&self, other: &Predicate, _task: &Task) -> bool {
        matches!(other, Predicate::Points { items, at_least } if items == self.items && *at_least == self.at_least)
    }

    fn find_implied_side(&self, _bound: &FeatureBound, path: &[Condition]) -> Option<Side> {
        let range = compute_total_range(self.items, path);
        let is_always_yes = *range.start() >= self.at_least;
        (is_always_yes || *range.end() < self.at_least).then(|| Side::from_bool(is_always_yes))
    }

    fn can_be_unknown(&self) -> bool {
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        data::{Column, Table},
        task::tests::make_clinic_task,
    };

    /// Age above 65 scores 1. Current smoking, or a missing answer about it, scores 2.
    fn build_test(at_least: u32) -> SplitTest {
        let build_item = |feature: &str, predicate, missing, points| {
            let test = SplitTest {
                feature: feature.into(),
                predicate,
                missing,
            };
            ChecklistItem {
                condition: Condition {
                    test,
                    side: Side::Yes,
                },
                points,
            }
        };
        let smoker = Predicate::Category {
            yes: vec!["current".into()],
            no: vec!["never".into(), "former".into()],
        };
        let items = vec![
            build_item("age", Predicate::Threshold { threshold: 65.0 }, Side::No, 1),
            build_item("smoker", smoker, Side::Yes, 2),
        ];
        SplitTest::from_checklist("score", items, at_least)
    }

    #[test]
    fn total_sums_satisfied_items_with_missing_values_on_their_own_side() {
        let columns = vec![
            Column::Number(vec![65.0, 66.0, f64::NAN, 70.0]),
            Column::Category(vec![0, 1, 2, u32::MAX]),
        ];
        let routing = RoutingContext {
            task: &make_clinic_task(),
            table: &Table {
                row_count: 4,
                columns,
            },
            answers: &Default::default(),
        };
        let test = build_test(2);
        assert_eq!(
            [0, 1, 2, 3].map(routing.compile_checklist(test.get_checklist().unwrap().0)),
            [0, 1, 2, 3]
        );
        assert_eq!(
            routing.compile_test(&test).partition_rows(&[0, 1, 2, 3]),
            [[0, 1], [2, 3]]
        );
    }

    #[test]
    fn cuts_of_one_checklist_merge_into_one_range() {
        let task = make_clinic_task();
        let path = [(1, Side::Yes), (3, Side::No)].map(|(at_least, side)| Condition {
            test: build_test(at_least),
            side,
        });
        assert_eq!(
            Condition::format_clauses_with_missing(&path, &task),
            ["score 1 to 2"]
        );
        assert_eq!(
            Condition::format_clauses(&path, &task),
            ["score 1 to 2 (points: age > 65 (1), smoker: current or missing (2))"]
        );
        assert_eq!(
            [1, 2, 3].map(|at_least| build_test(at_least).find_implied_side(&path, &task)),
            [Some(Side::Yes), None, Some(Side::No)]
        );
    }

    #[test]
    fn unreachable_cuts_nested_checklists_and_feature_names_are_invalid() {
        let task = make_clinic_task();
        assert_eq!(
            [0, 1, 3, 4].map(|at_least| build_test(at_least).is_valid_for(&task)),
            [false, true, true, false]
        );
        let items = build_test(1).get_checklist().unwrap().0.to_vec();
        assert!(!SplitTest::from_checklist("age", items.clone(), 1).is_valid_for(&task));
        let nested = ChecklistItem {
            condition: Condition {
                test: build_test(1),
                side: Side::Yes,
            },
            points: 1,
        };
        for item in [
            nested,
            ChecklistItem {
                points: u32::MAX,
                ..items[0].clone()
            },
        ] {
            assert!(!SplitTest::from_checklist("score", vec![item; 2], 1).is_valid_for(&task));
        }
    }
}

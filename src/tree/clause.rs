//! Conditions in words, with one clause for each feature.

use std::fmt;

use super::{
    ChecklistItem, Condition, Predicate, compute_feature_bound, compute_total_range,
    format_total_range,
};
use crate::task::{FeatureBound, FeatureKind, Task};

/// All conditions on one feature.
pub struct Clause {
    /// The known values that satisfy the conditions, as in "age is above 30 and at most 50".
    pub text: String,
    /// Whether a missing value also satisfies them.
    pub accepts_missing: bool,
}

impl fmt::Display for Clause {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let suffix = if self.accepts_missing {
            " (or not known)"
        } else {
            ""
        };
        write!(formatter, "{}{suffix}", self.text)
    }
}

/// Lists the `remaining` categories, or their complement if they are a majority of `categories`.
fn format_category_set(remaining: &[String], categories: &[String]) -> String {
    let use_complement = remaining.len() > 2
        && remaining.len() * 2 > categories.len()
        && remaining.len() < categories.len();
    let displayed = categories
        .iter()
        .filter(|category| remaining.contains(category) != use_complement);
    let quoted = displayed.map(|name| {
        if name.contains(' ') {
            format!("\"{name}\"")
        } else {
            name.clone()
        }
    });
    match &quoted.collect::<Vec<_>>()[..] {
        [single] if use_complement => format!("not {single}"),
        excluded if use_complement => format!("neither {}", excluded.join(" nor ")),
        included => included.join(" or "),
    }
}

fn format_total_clause(name: &str, items: &[ChecklistItem], conditions: &[Condition]) -> String {
    let totals = compute_total_range(items, conditions);
    format!("{name} {}", format_total_range(items, &totals))
}

/// The clause for `feature` if it must be missing, or if only its presence is tested.
fn format_presence_clause(feature: &str, conditions: &[Condition], task: &Task) -> Option<String> {
    let iter_conditions = || {
        conditions
            .iter()
            .filter(|condition| condition.test.feature == feature)
    };
    let is_presence_only =
        iter_conditions().all(|condition| condition.test.predicate == Predicate::Missing);
    let condition = iter_conditions()
        .find(|condition| is_presence_only || condition.requires_missing(feature))?;
    Some(condition.test.format_label(condition.side, task))
}

impl Condition {
    /// One clause for each feature, as in "age is above 30 and at most 50".
    pub fn format_clauses(conditions: &[Condition], task: &Task) -> Vec<String> {
        let mut clauses: Vec<String> = vec![];
        for Condition { test, side } in conditions {
            let clause = match task
                .get_feature(&test.feature)
                .map(|f| compute_feature_bound(f, conditions))
            {
                None if let Some((items, _)) = test.get_checklist() => format!(
                    "{} (points: {})",
                    format_total_clause(&test.feature, items, conditions),
                    ChecklistItem::format_list(items, task)
                ),
                _ if let Some(clause) = format_presence_clause(&test.feature, conditions, task) => {
                    clause
                }
                None | Some(FeatureBound::Any) => test.format_label(*side, task),
                Some(bound) => format!(
                    "{} is {}",
                    test.feature,
                    bound.describe(test.get_unit(task))
                ),
            };
            if !clauses.contains(&clause) {
                clauses.push(clause);
            }
        }
        clauses
    }

    /// Like [`Condition::format_clauses`], with a suffix on each clause that a missing value also
    /// satisfies.
    pub fn format_clauses_with_missing(conditions: &[Condition], task: &Task) -> Vec<String> {
        let clauses = Condition::build_clauses(conditions, task);
        clauses.iter().map(Clause::to_string).collect()
    }

    pub fn build_clauses(conditions: &[Condition], task: &Task) -> Vec<Clause> {
        let mut clauses = vec![];
        for (index, condition) in conditions.iter().enumerate() {
            let has_same_feature = |c: &&Condition| c.test.feature == condition.test.feature;
            if conditions[..index].iter().any(|c| has_same_feature(&c)) {
                continue;
            }
            let feature_conditions: Vec<Condition> = conditions
                .iter()
                .filter(has_same_feature)
                .cloned()
                .collect();
            if let Some(text) = format_presence_clause(&condition.test.feature, conditions, task) {
                clauses.push(Clause {
                    text,
                    accepts_missing: false,
                });
                continue;
            }
            let accepts_missing = condition.test.can_be_unknown()
                && feature_conditions.iter().all(Condition::accepts_missing);
            let text = match task
                .get_feature(&condition.test.feature)
                .map(|f| (&f.kind, compute_feature_bound(f, &feature_conditions)))
            {
                Some((
                    FeatureKind::Category { categories, .. },
                    FeatureBound::Categories(remaining),
                )) => {
                    format!(
                        "{} is {}",
                        condition.test.feature,
                        format_category_set(&remaining, categories)
                    )
                }
                None if let Some((items, _)) = condition.test.get_checklist() => {
                    format_total_clause(&condition.test.feature, items, conditions)
                }
                _ => Condition::format_clauses(&feature_conditions, task).join(" and "),
            };
            clauses.push(Clause {
                text,
                accepts_missing,
            });
        }
        clauses
    }
}

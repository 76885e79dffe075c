//! The conditions on the path to a node, and the labels that follow from them.

use super::{
    BranchLabel, Condition, LabelStyle, NodeId, Side, SplitTest, TestKind, TreeState,
    compute_feature_bound, compute_total_range, format_total_range,
};
use crate::{
    task::{FeatureBound, FeatureKind},
    util::text::abbreviate_among,
};

const MAX_SHORT_NAME_CHARS: usize = 18;

/// Abbreviating compares every pair of categories, so it is limited to features with few.
const MAX_ABBREVIATED_CATEGORIES: usize = 64;

/// Lists `selected` in abbreviated form or, as in "all but A / B", the other `categories` if they
/// are fewer.
fn abbreviate_categories(selected: &[String], categories: &[String]) -> String {
    let uses_complement = (categories.len() / 2 + 1..categories.len()).contains(&selected.len());
    let iter_names = || categories.iter().map(String::as_str);
    let names: Vec<String> = categories
        .iter()
        .filter(|name| selected.contains(name) != uses_complement)
        .map(|name| abbreviate_among(name, iter_names(), MAX_SHORT_NAME_CHARS))
        .collect();
    let prefix = if uses_complement { "all but " } else { "" };
    format!("{prefix}{}", names.join(" / "))
}

impl TreeState {
    /// The conditions on the path to `node`, root first.
    pub fn get_path_conditions(&self, node: NodeId) -> Vec<Condition> {
        node.iter_from_root()
            .filter_map(|id| self.get_parent_condition(id))
            .collect()
    }

    /// The last condition on the path to `node`; `None` for the root.
    pub fn get_parent_condition(&self, node: NodeId) -> Option<Condition> {
        let test = self.get_node(node.get_parent()?)?.get_test()?.clone();
        let side = node.get_side();
        Some(Condition { test, side })
    }

    /// The label of the known values at `node` that `test` sends to `side`, without the categories
    /// or totals that the path excludes.
    pub fn build_branch_label(&self, node: NodeId, test: &SplitTest, side: Side) -> BranchLabel {
        let mut label = test.build_label(side, self.get_task());
        if label.subject == test.feature {
            let names = self.get_task().features.iter().map(|f| f.name.as_str());
            label.short_subject =
                Some(abbreviate_among(&test.feature, names, MAX_SHORT_NAME_CHARS));
        }
        let build_path = || {
            let mut path = self.get_path_conditions(node);
            path.push(Condition {
                test: test.clone(),
                side,
            });
            path
        };
        if let Some((items, _)) = test.get_checklist() {
            let totals = compute_total_range(items, &build_path());
            if !totals.is_empty() {
                label.relation = format_total_range(items, &totals);
            }
        } else if test.get_kind() == TestKind::Category
            && let Some(feature) = self.get_task().get_feature(&test.feature)
        {
            label.relation = match compute_feature_bound(feature, &build_path()) {
                FeatureBound::Categories(reachable) if !reachable.is_empty() => {
                    if let FeatureKind::Category { categories, .. } = &feature.kind
                        && categories.len() <= MAX_ABBREVIATED_CATEGORIES
                    {
                        label.short_relation = Some(abbreviate_categories(&reachable, categories));
                    }
                    reachable.join(" / ")
                }
                _ => "no known category".into(),
            };
        } else if let Some([lower, upper]) = self.format_band_bounds(node, test, side) {
            label.relation = format!("{lower} and {upper}");
            label.short_relation = Some(
                [lower, upper]
                    .map(|bound| bound.replacen(' ', "", 1))
                    .join(" "),
            );
        }
        label
    }

    /// As in "> 30" and "≤ 70", if `side` of `test` lies between two cuts in a chain on one number.
    fn format_band_bounds(
        &self,
        node: NodeId,
        test: &SplitTest,
        side: Side,
    ) -> Option<[String; 2]> {
        let is_cut = |other: &SplitTest| {
            other.get_kind() == TestKind::Threshold && other.feature == test.feature
        };
        if !is_cut(test) {
            return None;
        }
        let ancestors = node
            .iter_from_root()
            .rev()
            .map_while(|id| self.get_parent_condition(id));
        let opposite_cut = ancestors
            .take_while(|condition| is_cut(&condition.test))
            .find(|condition| condition.side != side)?;
        let (lower_cut, upper_cut) = match side {
            Side::Yes => (test, &opposite_cut.test),
            Side::No => (&opposite_cut.test, test),
        };
        let bounds = [(lower_cut, Side::Yes), (upper_cut, Side::No)]
            .map(|(cut, side)| cut.build_label(side, self.get_task()).relation);
        Some(bounds)
    }

    /// [`TreeState::build_branch_label`] as text.
    pub fn format_known_values(&self, node: NodeId, test: &SplitTest, side: Side) -> String {
        self.build_branch_label(node, test, side).to_string()
    }

    /// A node's short name, as in "age > 50", "age ≤ 50 or missing" or "all patients".
    pub fn build_node_label(&self, node: NodeId) -> BranchLabel {
        let path = self.get_path_conditions(node);
        let Some((parent, Condition { test, side })) = node.get_parent().zip(path.last()) else {
            let all_cases = format!("all {}", self.get_task().pluralize_case());
            return BranchLabel::new("", LabelStyle::Comparison, all_cases);
        };
        // Each question has its own unanswered rows; other tests share the feature's missing values.
        let shares_missing_values = |other: &SplitTest| match [test.get_kind(), other.get_kind()]
            .contains(&TestKind::Question)
        {
            true => other == test,
            false => other.feature == test.feature,
        };
        BranchLabel {
            includes_missing: test.can_be_unknown()
                && path
                    .iter()
                    .filter(|condition| shares_missing_values(&condition.test))
                    .all(Condition::accepts_missing),
            ..self.build_branch_label(parent, test, *side)
        }
    }

    /// [`TreeState::build_node_label`] as text.
    pub fn format_node_label(&self, node: NodeId) -> String {
        self.build_node_label(node).to_string()
    }

    /// Describes the cases that reach `node`, as in "patients where age is above 50".
    pub fn format_node_rule(&self, node: NodeId) -> String {
        let clauses = Condition::format_clauses_with_missing(
            &self.get_path_conditions(node),
            self.get_task(),
        );
        match clauses.is_empty() {
            true => self.format_node_label(node),
            false => format!(
                "{} where {}",
                self.get_task().pluralize_case(),
                clauses.join(", and ")
            ),
        }
    }

    /// The side of `test` that every non-missing value at `node` takes, if the path conditions
    /// determine it.
    pub fn find_implied_side(&self, node: NodeId, test: &SplitTest) -> Option<Side> {
        test.find_implied_side(&self.get_path_conditions(node), self.get_task())
    }
}

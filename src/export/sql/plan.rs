//! The steps and output columns of the query for a tree or a rule set.

use super::renderer::{SqlRenderer, format_double, join_strings};
use crate::{
    export::program::ScoringProgram,
    tree::{FIXED_POINT_SCALE, NodeId, RuleSet, to_fixed_point},
};

/// A common table expression, which reads the one before it.
pub(super) struct QueryStep {
    pub name: &'static str,
    pub comment: &'static str,
    pub columns: Vec<String>,
}

pub(super) struct QueryPlan {
    pub steps: Vec<QueryStep>,
    /// An expression for each prediction column.
    pub outputs: Vec<String>,
}

impl SqlRenderer<'_> {
    /// Emits the arms of one flat CASE, because SQLite limits nesting depth. The first match wins,
    /// so a leaf needs only the checks that pass on its path.
    fn collect_case_arms(&self, node: NodeId, conditions: &[String], lines: &mut Vec<String>) {
        match self.program.state[node].get_test() {
            None if conditions.is_empty() => lines.push(format!("ELSE {node}")),
            None => lines.push(format!(
                "WHEN {} THEN {node}",
                conditions.join("\n     AND ")
            )),
            Some(test) => {
                self.collect_case_arms(
                    node.get_child(test.missing.opposite()),
                    &[conditions, &[self.render_check(test)]].concat(),
                    lines,
                );
                self.collect_case_arms(node.get_child(test.missing), conditions, lines);
            }
        }
    }

    pub(super) fn build_tree_plan(&self) -> QueryPlan {
        let (ScoringProgram { state, task, .. }, leaf) = (self.program, &self.aliases.leaf);
        let mut lines = vec![];
        self.collect_case_arms(NodeId::ROOT, &[], &mut lines);
        let leaf_step = QueryStep {
            name: "leaves",
            comment: "Find the leaf. The first match wins, so a missing value or an unseen category\n\
                      -- falls through to the branch that the tree gives it.",
            columns: vec![match lines.len() {
                1 => format!("1 AS {leaf}"),
                _ => format!("CASE\n    {}\n  END AS {leaf}", lines.join("\n    ")),
            }],
        };
        let decisions = state.compute_decisions();
        let render_leaf_case = |render_value: &dyn Fn(NodeId) -> String| {
            let arms =
                (decisions.keys()).map(|&id| format!("\n    WHEN {id} THEN {}", render_value(id)));
            format!("CASE {leaf}{}\n  END", join_strings(arms, ""))
        };
        let mut outputs = vec![render_leaf_case(&|id| self.quote_label(decisions[&id]))];
        outputs.extend((0..task.classes.len()).map(|class| {
            format!(
                "CAST({} AS {})",
                render_leaf_case(&|id| format_double(state.compute_probs(id)[class])),
                self.get_type_names().1
            )
        }));
        outputs.push(leaf.clone());
        QueryPlan {
            steps: (self.build_totals_step().into_iter().chain([leaf_step])).collect(),
            outputs,
        }
    }

    /// `None` if the tree has no checklist.
    fn build_totals_step(&self) -> Option<QueryStep> {
        let checklists = self.program.checklists.iter().zip(&self.aliases.totals);
        let totals = checklists.map(|(checklist, alias)| {
            let terms = checklist.items.iter().map(|item| {
                let condition = self.render_condition(&item.condition);
                format!("CASE WHEN {condition} THEN {} ELSE 0 END", item.points)
            });
            format!("{} AS {alias}", join_strings(terms, "\n    + "))
        });
        (!self.program.checklists.is_empty()).then(|| QueryStep {
            name: "totals",
            comment: "Add the points of each checklist. IS NOT TRUE also holds for a missing value.",
            columns: self.aliases.inputs.iter().cloned().chain(totals).collect(),
        })
    }

    fn build_rule_steps(&self, rule_set: &RuleSet) -> Vec<QueryStep> {
        let (aliases, leaf) = (&self.aliases, &self.aliases.leaf);
        let iter_rules = || rule_set.rules.iter().zip(&aliases.rules);
        let indicators = iter_rules().map(|(rule, alias)| {
            let conditions = (rule.conditions.iter()).map(|c| self.render_condition(c));
            let conjunction = join_strings(conditions, "\n    AND ");
            format!("CASE WHEN {conjunction} THEN 1 ELSE 0 END AS {alias}")
        });
        let names = (1..).zip(&aliases.rules).map(|(number, alias)| {
            format!("\n    || CASE {alias} WHEN 1 THEN ' r{number}' ELSE '' END")
        });
        let sums = aliases.sums.iter().enumerate().map(|(class, sum)| {
            let effects = iter_rules().map(|(rule, alias)| {
                format!(" + {alias} * {}", to_fixed_point(rule.effect[class]))
            });
            let base = to_fixed_point(rule_set.base[class]);
            format!("{base}{} AS {sum}", join_strings(effects, ""))
        });
        let scores = aliases.sums.iter().zip(&aliases.scores).map(|(sum, score)| {
            let clamped = format!("CASE WHEN {sum} < 0 THEN 0 WHEN {sum} > {FIXED_POINT_SCALE} THEN {FIXED_POINT_SCALE} ELSE {sum} END");
            format!("CAST({clamped} AS {}) AS {score}", self.get_type_names().1)
        });
        let indicator_step = (!rule_set.rules.is_empty()).then(|| QueryStep {
            name: "rules_met",
            comment: "1 for each rule that the row meets. IS NOT TRUE also holds for a missing value.",
            columns: indicators.collect(),
        });
        let sum_step = QueryStep {
            name: "sums",
            comment: "Add the effects to the base rates, in hundredths of a percentage point.",
            columns: sums
                .chain([format!("TRIM(''{}) AS {leaf}", join_strings(names, ""))])
                .collect(),
        };
        let score_step = QueryStep {
            name: "scores",
            comment: "Keep each sum between 0 and 100 percent.",
            columns: scores.chain([leaf.clone()]).collect(),
        };
        (indicator_step.into_iter().chain([sum_step, score_step])).collect()
    }

    pub(super) fn build_rule_set_plan(&self, rule_set: &RuleSet) -> QueryPlan {
        let scores = &self.aliases.scores;
        let costs = rule_set.compute_costs(self.program.state.get_policy());
        let weigh_score =
            |class: usize| format!("{} * {}", scores[class], format_double(costs[class]));
        let last_class = scores.len() - 1;
        let arms = (0..last_class).map(|class| {
            let comparisons = (class + 1..=last_class)
                .map(|other| format!("{} >= {}", weigh_score(class), weigh_score(other)));
            let conjunction = join_strings(comparisons, " AND ");
            format!("WHEN {conjunction} THEN {}", self.quote_label(class))
        });
        let mut outputs = vec![format!(
            "CASE {} ELSE {} END",
            join_strings(arms, "\n    "),
            self.quote_label(last_class)
        )];
        let total = scores.join(" + ");
        outputs.extend(scores.iter().map(|score| format!("{score} / ({total})")));
        outputs.push(self.aliases.leaf.clone());
        QueryPlan {
            steps: self.build_rule_steps(rule_set),
            outputs,
        }
    }
}

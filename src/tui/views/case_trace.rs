//! The path of one case through the tree or the rules, from a data row or from the user's answers so far.

use crate::{
    data::RowIndex,
    tree::{Checklist, Condition, NodeId, RuleMask, RuleSet, Side, SplitTest},
    tui::ViewContext,
};

pub struct CaseTrace<'a> {
    /// One for each branch taken, each checklist item that scored and each rule condition answered.
    pub lines: Vec<String>,
    pub node: NodeId,
    /// Whether the case meets each of the active rules, as far as they are answered.
    pub rule_results: Vec<bool>,
    /// The test that the user has yet to answer: that of `node`, or of a checklist item or a rule.
    pub pending_test: Option<&'a SplitTest>,
}

impl CaseTrace<'_> {
    pub fn compute_rule_mask(&self) -> RuleMask {
        let results = self.rule_results.iter().enumerate();
        results
            .map(|(index, &is_met)| RuleMask::from(is_met) << index)
            .sum()
    }
}

struct CaseTracer<'a, 'b> {
    cx: ViewContext<'a>,
    row: Option<RowIndex>,
    answers: std::slice::Iter<'b, Option<Side>>,
    /// The answers given for checklist items and rule conditions, which can determine later ones on
    /// the same feature.
    item_answers: Vec<(&'a SplitTest, Option<Side>)>,
    totals: Vec<(Checklist<'a>, u32)>,
    trace: CaseTrace<'a>,
}

/// An answer, `None` for a missing value, with a suffix that shows the value.
type Answer = (Option<Side>, String);

/// `answers` are in the order asked, with `None` for a missing value. A `row` takes their place.
pub fn trace_case<'a>(
    cx: ViewContext<'a>,
    row: Option<RowIndex>,
    answers: &[Option<Side>],
) -> CaseTrace<'a> {
    let mut tracer = CaseTracer {
        cx,
        row,
        answers: answers.iter(),
        item_answers: vec![],
        totals: vec![],
        trace: CaseTrace {
            lines: vec![],
            node: NodeId::ROOT,
            rule_results: vec![],
            pending_test: None,
        },
    };
    let result = match cx.get_state().get_active_rule_set() {
        Some(rule_set) => tracer.trace_rules(rule_set),
        None => tracer.trace_tree(),
    };
    CaseTrace {
        pending_test: result.err(),
        ..tracer.trace
    }
}

/// Each method returns the unanswered test as its error when the answers run out.
impl<'a> CaseTracer<'a, '_> {
    fn trace_tree(&mut self) -> Result<(), &'a SplitTest> {
        let state = self.cx.get_state();
        while let Some(test) = state[self.trace.node].get_test() {
            let (answer, suffix) = self.answer_node_test(test)?;
            self.trace.node = self.trace.node.get_child(answer.unwrap_or(test.missing));
            let label = state.format_node_label(self.trace.node);
            self.trace.lines.push(format!("✓ {label}{suffix}"));
        }
        Ok(())
    }

    /// A rule's conditions are asked only until one fails.
    fn trace_rules(&mut self, rule_set: &'a RuleSet) -> Result<(), &'a SplitTest> {
        for rule in &rule_set.rules {
            let mut is_met = true;
            for Condition { test, side } in &rule.conditions {
                let answer = match self.infer_answer(test) {
                    Some(answer) => answer,
                    None => self.answer_rule_test(test)?,
                };
                is_met = answer.unwrap_or(test.missing) == *side;
                if !is_met {
                    break;
                }
            }
            self.trace.rule_results.push(is_met);
        }
        Ok(())
    }

    fn answer_rule_test(&mut self, test: &'a SplitTest) -> Result<Option<Side>, &'a SplitTest> {
        let (answer, suffix) = self.answer_feature_test(test)?;
        self.item_answers.push((test, answer));
        let subject = answer.map_or(test.feature.clone(), |side| {
            test.format_label(side, self.cx.get_state().get_task())
        });
        let line = format!("✓ {subject}{suffix}");
        if !self.trace.lines.contains(&line) {
            self.trace.lines.push(line);
        }
        Ok(answer)
    }

    fn answer_node_test(&mut self, test: &'a SplitTest) -> Result<Answer, &'a SplitTest> {
        match Checklist::from_test(test).zip(test.get_checklist()) {
            Some((checklist, (_, at_least))) => {
                let total = self.compute_total(checklist)?;
                Ok((
                    Some(Side::from_bool(total >= at_least)),
                    format!(" ({total})"),
                ))
            }
            None => self.answer_feature_test(test),
        }
    }

    fn answer_feature_test(&mut self, test: &'a SplitTest) -> Result<Answer, &'a SplitTest> {
        let controller = self.cx.get_controller();
        let (answer, value) = match self.row.zip(controller.get_dataset().ok()) {
            Some((row, dataset)) => {
                let routing = self.cx.get_state().make_routing_context(&dataset.table);
                (
                    routing.compile_test(test).evaluate_row(row),
                    controller.format_cell(row, Some(&test.feature)),
                )
            }
            None => (*self.answers.next().ok_or(test)?, None),
        };
        let suffix = match (answer, value.filter(|value| !value.is_empty())) {
            (None, _) => " (not known)".into(),
            (_, Some(value)) => {
                format!(" ({})", self.cx.theme.fit_to_width(&value, 120).trim_end())
            }
            (_, None) => String::new(),
        };
        Ok((answer, suffix))
    }

    /// The answer to `test` that the user's earlier answers imply. A data row needs no inference.
    fn infer_answer(&self, test: &SplitTest) -> Option<Option<Side>> {
        if self.row.is_some() {
            return None;
        }
        let mut conditions = vec![];
        for &(answered_test, answer) in self
            .item_answers
            .iter()
            .filter(|(other, _)| other.feature == test.feature)
        {
            let Some(side) = answer else {
                return Some(None);
            };
            conditions.push(Condition {
                test: answered_test.clone(),
                side,
            });
        }
        test.find_implied_side(&conditions, self.cx.get_state().get_task())
            .map(Some)
    }

    fn compute_total(&mut self, checklist: Checklist<'a>) -> Result<u32, &'a SplitTest> {
        if let Some((_, total)) = self.totals.iter().find(|(other, _)| *other == checklist) {
            return Ok(*total);
        }
        let mut total = 0;
        for item in checklist.items {
            let Condition { test, side } = &item.condition;
            let (answer, suffix) = match self.infer_answer(test) {
                Some(answer) => (answer, String::new()),
                None => self.answer_feature_test(test)?,
            };
            self.item_answers.push((test, answer));
            if answer.unwrap_or(test.missing) == *side {
                total += item.points;
                self.trace
                    .lines
                    .push(item.format_line(self.cx.get_state().get_task()) + &suffix);
            }
        }
        self.totals.push((checklist, total));
        Ok(total)
    }
}

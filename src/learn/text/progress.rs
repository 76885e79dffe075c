//! The progress of a running split search, shared with the user interface.

use std::sync::{
    Mutex,
    atomic::{AtomicBool, Ordering},
};

use super::cases::{WeightedCase, build_contingency, compute_weighted_gini, find_target_class};
use crate::{
    data::RowIndex,
    learn::branch::node_rows::Branch,
    tree::{NodeId, Predicate, Side, Split, SplitTest},
    util::{
        job_handle::{JobHandle, JobNotification},
        sync::lock_ignoring_poison,
    },
};

/// The number of correctly routed rows, and of misrouted rows, stored for each side.
const MAX_ATTEMPT_EXAMPLES: usize = 3;

/// One test evaluated at a node.
#[derive(Clone, Debug)]
pub struct SplitAttempt {
    pub node: NodeId,
    pub split: Split,
    /// The critique of the previous best test that led to this one.
    pub critique: String,
    /// The weighted Gini impurity after the split, measured on `row_count` rows.
    pub impurity: f64,
    pub row_count: usize,
    /// For each of `[no, yes]`: example rows, and whether each is correctly routed.
    pub examples: [Vec<(RowIndex, bool)>; 2],
}

/// Shared between a job and the screen.
#[derive(Debug, Default)]
pub struct SearchProgress {
    attempts: Mutex<Vec<SplitAttempt>>,
    stop_requested: AtomicBool,
}

/// Whether two tests are equal, ignoring the missing side and a question's cut-off and model. The
/// cut-off changes as more rows are answered.
pub fn is_same_test(a: &SplitTest, b: &SplitTest) -> bool {
    a.feature == b.feature
        && match (&a.predicate, &b.predicate) {
            (Predicate::Question { question: a, .. }, Predicate::Question { question: b, .. }) => {
                a == b
            }
            (a, b) => a == b,
        }
}

/// The question of `test`, or else the label of its yes side.
pub fn format_test_summary(test: &SplitTest, task: &crate::task::Task) -> String {
    match &test.predicate {
        Predicate::Question { question, .. } => question.clone(),
        _ => test.format_label(Side::Yes, task),
    }
}

/// Groups `cases` as `[side][correct, misrouted]`. The yes side is correct for `target_class`.
pub fn group_by_correctness<'a>(
    cases: &'a [WeightedCase],
    sides: &[Side],
    target_class: usize,
) -> [[Vec<&'a WeightedCase>; 2]; 2] {
    let mut groups: [[Vec<&WeightedCase>; 2]; 2] = Default::default();
    for (case, &side) in cases.iter().zip(sides) {
        groups[side as usize][usize::from(Side::from_bool(case.class == target_class) != side)]
            .push(case);
    }
    groups
}

impl SearchProgress {
    /// Oldest first.
    pub fn get_attempts(&self) -> Vec<SplitAttempt> {
        lock_ignoring_poison(&self.attempts).clone()
    }

    /// Stops the search after the current step, keeping the best result so far.
    pub fn request_stop(&self) {
        self.stop_requested.store(true, Ordering::Relaxed);
    }

    pub fn is_stop_requested(&self) -> bool {
        self.stop_requested.load(Ordering::Relaxed)
    }

    /// A new progress record with the same attempts and no stop request.
    pub fn clone_for_resume(&self) -> SearchProgress {
        SearchProgress {
            attempts: self.get_attempts().into(),
            ..SearchProgress::default()
        }
    }
}

/// The branch, progress record and job handle of a search at one node.
#[derive(Clone, Copy)]
pub struct SearchContext<'a> {
    pub branch: &'a Branch<'a>,
    pub progress: &'a SearchProgress,
    pub handle: &'a JobHandle,
}

impl SearchContext<'_> {
    /// The side of each of `cases` under `test`. A question's answers must already be in the state.
    pub fn route_cases(&self, test: &SplitTest, cases: &[WeightedCase]) -> Vec<Side> {
        let compiled_test = self
            .branch
            .state
            .make_routing_context(&self.branch.teacher.training_sample.data.table)
            .compile_test(test);
        cases
            .iter()
            .map(|case| compiled_test.route_row(case.row))
            .collect()
    }

    /// Records an attempt, or updates the existing attempt for the same test.
    pub fn record_attempt(
        &self,
        split: Split,
        critique: &str,
        cases: &[WeightedCase],
        sides: &[Side],
    ) {
        let (node, contingency) = (self.branch.node, build_contingency(cases, sides));
        let examples = group_by_correctness(cases, sides, find_target_class(&contingency)).map(
            |[correct, misrouted]| {
                let take_examples = |cases: Vec<&WeightedCase>, correct| {
                    cases
                        .iter()
                        .take(MAX_ATTEMPT_EXAMPLES)
                        .map(|case| (case.row, correct))
                        .collect::<Vec<_>>()
                };
                let mut example_iters = [
                    take_examples(misrouted, false),
                    take_examples(correct, true),
                ]
                .map(Vec::into_iter);
                // Interleave misrouted and correct rows, so that a truncated list shows both.
                (0..2 * MAX_ATTEMPT_EXAMPLES)
                    .filter_map(|index| example_iters[index % 2].next())
                    .collect()
            },
        );
        let (impurity, row_count) = (compute_weighted_gini(&contingency), cases.len());
        let attempt = SplitAttempt {
            node,
            split,
            critique: critique.into(),
            impurity,
            row_count,
            examples,
        };
        let summary = format_test_summary(&attempt.split.test, self.branch.state.get_task());
        let mut attempts = lock_ignoring_poison(&self.progress.attempts);
        match attempts.iter_mut().find(|existing| {
            existing.node == node && is_same_test(&existing.split.test, &attempt.split.test)
        }) {
            Some(existing) if existing.row_count > row_count => {}
            Some(existing) => {
                *existing = SplitAttempt {
                    critique: existing.critique.clone(),
                    ..attempt
                }
            }
            None => {
                attempts.push(attempt);
                self.handle.notify(JobNotification::Waiting(format!(
                    "node {node}: impurity {impurity:.3} on {row_count} rows for {summary}"
                )));
            }
        }
    }
}

//! Applies the model's thresholds and its judgements of relevance to a node's candidates.

use crate::{
    learn::{branch::node_rows::Branch, hyperparameters::MAX_CUT_OFF_LOSS},
    tree::{
        Belief, Candidate, FeatureEffect, NodeId, Predicate, Side, SplitTest, TestKind, TreeEvent,
        TreeState,
    },
};

pub fn clone_with_beliefs(state: &TreeState, node: NodeId, beliefs: Vec<Belief>) -> TreeState {
    let mut state = state.clone();
    let result = state.apply(TreeEvent::Believed { node, beliefs });
    result.expect("beliefs are finite, with a shift for each class");
    state
}

/// The candidates of `branch` by descending gain, at the model's thresholds where those are
/// preferred, and without those that only synthetic rows or correlation would support.
pub fn find_candidates_with_model_thresholds(branch: &Branch) -> Vec<Candidate> {
    let has_table = branch.teacher.training_sample.has_real_data;
    let revise_candidate = |candidate: Candidate| {
        let test = &candidate.split.test;
        if branch.lacks_evidence(&test.feature) {
            return None;
        }
        let is_supported = has_table
            || test.get_kind() != TestKind::Threshold
            || supports_searched_threshold(branch, &test.feature);
        move_to_model_threshold(branch, &candidate).or(is_supported.then_some(candidate))
    };
    let candidates = branch.find_candidates().into_iter();
    let mut candidates: Vec<Candidate> = candidates.filter_map(revise_candidate).collect();
    candidates.sort_by(|a, b| b.gain.total_cmp(&a.gain));
    candidates
}

/// `candidate` at the model's threshold, if there is one that is preferred: 126 may be a clinical
/// limit where 125 is not. With a table it must keep nearly all of the gain.
pub fn move_to_model_threshold(branch: &Branch, candidate: &Candidate) -> Option<Candidate> {
    let (teacher, searched_test) = (branch.teacher, &candidate.split.test);
    let has_table = teacher.training_sample.has_real_data;
    let threshold = (branch.find_model_threshold(&searched_test.feature))
        .filter(|_| searched_test.get_kind() == TestKind::Threshold)
        .filter(|_| has_table || !has_threshold_on_path(branch, &searched_test.feature))?;
    let test = SplitTest {
        predicate: Predicate::Threshold { threshold },
        ..searched_test.clone()
    };
    if !branch.state.is_test_allowed(branch.node, &test) {
        return None;
    }
    let mut moved = branch.evaluate_test(&test);
    let [no_count, yes_count] =
        (moved.branches.each_ref()).map(|side| (side.share * teacher.rows.len() as f64).round());
    if !has_table {
        moved.split.test.missing = Side::from_bool(yes_count > no_count);
    }
    let max_loss = MAX_CUT_OFF_LOSS / (1.0 + teacher.label_count as f64 / 100.0);
    let keeps_gain = !has_table || moved.gain >= (1.0 - max_loss) * candidate.gain;
    (keeps_gain && no_count.min(yes_count) >= teacher.min_leaf_rows).then_some(moved)
}

/// Whether a threshold found among synthetic rows reflects anything that the model stated. Those
/// rows always offer a further cut, at a value that means nothing to the expert.
fn supports_searched_threshold(branch: &Branch, feature: &str) -> bool {
    let is_cut = has_threshold_on_path(branch, feature);
    let has_threshold = branch.find_model_threshold(feature).is_some();
    match branch.find_nearest_belief(feature).map(|b| &b.effect) {
        Some(FeatureEffect::Curve(knots)) => !has_threshold || (is_cut && !is_monotone(knots)),
        _ => !has_threshold && !is_cut,
    }
}

fn has_threshold_on_path(branch: &Branch, feature: &str) -> bool {
    let path = branch.state.get_path_conditions(branch.node);
    let mut tests = path.iter().map(|condition| &condition.test);
    tests.any(|test| test.feature == feature && test.get_kind() == TestKind::Threshold)
}

fn is_monotone(knots: &[(f64, Vec<f64>)]) -> bool {
    (0..knots[0].1.len()).all(|class| {
        let shifts = knots.iter().map(|(_, shifts)| shifts[class]);
        shifts.clone().is_sorted() || shifts.rev().is_sorted()
    })
}

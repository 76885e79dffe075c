//! Credits the model with a split only if the labels alone would have chosen another.

use crate::{
    learn::{
        branch::{
            attribution::{find_survey_author, format_label_source},
            node_rows::Branch,
        },
        priors::steer::FeaturePreference,
        split::splitter::NodeSearch,
    },
    tree::{Author, Candidate, TestKind, TreeState},
};

/// Whether two candidates have equivalent tests that divide the rows alike.
fn is_same_split(state: &TreeState, a: &Candidate, b: &Candidate) -> bool {
    let get_smaller_side = |candidate: &Candidate| {
        let [no, yes] = &candidate.branches;
        no.rows.min(yes.rows)
    };
    a.split
        .test
        .is_equivalent_to(&b.split.test, state.get_task())
        && get_smaller_side(a) == get_smaller_side(b)
}

/// Repeats the search without the model's beliefs, and attributes each of the ranked candidates
/// by the test that would take its place once those before it are ruled out.
pub fn attribute_by_counterfactual(search: &mut NodeSearch) {
    let (learner, state, node) = (search.learner, &*search.state, search.node);
    let Some(model_author) = find_survey_author(state) else {
        return;
    };
    if learner.get_or_fit_teacher(state).label_count == 0 {
        return;
    }
    let labels_only_state = state.clone_without_beliefs();
    let teacher = learner.get_or_fit_teacher(&labels_only_state);
    let branch = Branch::from_node(&labels_only_state, &teacher, node);
    let label_source = format_label_source(branch.data.stats.estimate.count_labels());
    let mut alternatives = branch.find_candidates();
    for candidate in &mut search.candidates {
        let (feature, kind) = (
            candidate.split.test.feature.clone(),
            candidate.split.test.get_kind(),
        );
        if ![TestKind::Threshold, TestKind::Category, TestKind::Missing].contains(&kind) {
            continue;
        }
        let outcome = match alternatives.first() {
            Some(best) if is_same_split(state, best, candidate) => None,
            Some(best) if best.split.test.feature == feature => {
                Some(format!("divide {feature} differently"))
            }
            Some(best) => Some(format!("split on {}", best.split.test.feature)),
            None => Some("not split here".into()),
        };
        let is_preferred =
            |entry: &FeaturePreference| entry.is_preferred && entry.feature == feature;
        let cause = match search.preferences.iter().any(is_preferred) {
            true => "The steer, as the model read it, favours",
            false => "The model's beliefs favour",
        };
        (candidate.split.by, candidate.split.reason) = match outcome {
            None => (
                Author::Data,
                format!("{label_source} favour this split, with or without the model."),
            ),
            Some(outcome) => (
                model_author.clone(),
                format!("{cause} this split. {label_source} alone would {outcome}."),
            ),
        };
        alternatives.retain(|other| {
            other.split.test.feature != feature || other.split.test.get_kind() != kind
        });
    }
}

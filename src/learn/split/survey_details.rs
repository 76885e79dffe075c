//! The second part of a probed survey: relevance, cut-offs, typical values and the base rate.

use crate::{
    learn::{
        hyperparameters::{MAX_CUT_OFFS_WITH_TABLE, MAX_LABELS_FOR_SURVEY_DETAILS},
        priors::{
            context::{FeatureDomain, build_template_variables},
            elicitor::PriorElicitor,
            reference_values::ReferenceElicitor,
            relevance::RELEVANCE_ANSWERS,
        },
        teacher::model::TeacherModel,
    },
    llm,
    tree::{Belief, Candidate, TestKind, TreeState},
};

/// The mean number of replies that a cut-off takes, rounded up.
const CALLS_PER_CUT_OFF: usize = 3;

/// The approximate number of calls that [`add_survey_details`] makes for `domains`.
pub fn estimate_detail_calls(
    domains: &[FeatureDomain],
    teacher: &TeacherModel,
    state: &TreeState,
) -> usize {
    let number_count = (domains.iter().filter(|domain| is_quantity(domain, state))).count();
    let relevance_calls = RELEVANCE_ANSWERS.len() * domains.len();
    if domains.is_empty() || teacher.label_count > MAX_LABELS_FOR_SURVEY_DETAILS {
        0
    } else if teacher.training_sample.has_real_data {
        relevance_calls + CALLS_PER_CUT_OFF * number_count.min(MAX_CUT_OFFS_WITH_TABLE)
    } else {
        let class_count = state.get_task().classes.len();
        relevance_calls + CALLS_PER_CUT_OFF * number_count + domains.len() + class_count
    }
}

/// Completes `beliefs`, which has one probed belief for each of `domains` in the same order.
/// `teacher` is read only for its rows and label count. `preview_candidates` displays and returns
/// the node's candidates under the beliefs that it is given.
pub fn add_survey_details(
    elicitor: &PriorElicitor,
    teacher: &TeacherModel,
    domains: &[FeatureDomain],
    beliefs: &mut [Belief],
    preview_candidates: impl Fn(&[Belief]) -> Vec<Candidate>,
) -> llm::Result<()> {
    if domains.is_empty() || teacher.label_count > MAX_LABELS_FOR_SURVEY_DETAILS {
        return Ok(());
    }
    let (state, has_table) = (elicitor.state, teacher.training_sample.has_real_data);
    elicitor.mark_irrelevant_features(domains, beliefs, has_table)?;
    let candidates = preview_candidates(beliefs);
    let elicitor = ReferenceElicitor {
        client: elicitor.client,
        handle: elicitor.handle,
        task_variables: build_template_variables(state, None),
    };
    if has_table {
        let tests = candidates.iter().map(|candidate| &candidate.split.test);
        let indices = tests
            .filter(|test| test.get_kind() == TestKind::Threshold)
            .filter_map(|test| domains.iter().position(|d| d.name == test.feature))
            .filter(|&index| is_quantity(&domains[index], state));
        for index in indices.take(MAX_CUT_OFFS_WITH_TABLE) {
            elicitor.add_cut_off(&domains[index], &mut beliefs[index], has_table)?;
        }
        return Ok(());
    }
    for (index, domain) in domains.iter().enumerate() {
        let belief = &mut beliefs[index];
        if belief.irrelevant && !state.get_belief_overrides().contains_key(&domain.name) {
            continue;
        }
        if is_quantity(domain, state) {
            elicitor.add_cut_off(domain, belief, has_table)?;
        }
        if is_quantity(domain, state) || domain.range.is_none() {
            elicitor.add_typical_values(domain, belief)?;
        }
        preview_candidates(beliefs);
    }
    if state.get_task().get_class_priors().is_none() && state.get_estimated_rates().is_none() {
        let classes = state.get_task().classes.iter();
        let phrases: Vec<&str> = classes.map(|class| class.phrase.as_str()).collect();
        beliefs[0].reference.base_rates =
            elicitor.estimate_base_rates(&phrases)?.unwrap_or_default();
    }
    Ok(())
}

/// Whether `domain` is a number other than a date or a flag.
fn is_quantity(domain: &FeatureDomain, state: &TreeState) -> bool {
    domain.range.is_some() && !domain.date && !domain.is_flag(state.get_task())
}

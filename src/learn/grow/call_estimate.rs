//! Estimates the number of model calls before growth starts.

use crate::{
    learn::{
        hyperparameters::REPROBED_FEATURE_COUNT,
        learner::Learner,
        method::MethodSettings,
        priors::{
            ask::batch_features,
            context::ExpertGuidance,
            elicitor::{
                collect_feature_domains, find_unsurveyed_features, select_elicitation_mode,
            },
            probe::{count_node_probes, count_survey_probes},
        },
        split::survey_details::estimate_detail_calls,
        text::features::estimate_question_calls,
    },
    llm::LlmClient,
    tree::{ElicitationMode, NodeId, TreeSize, TreeState, count_complete_splits},
};

/// The approximate number of calls to grow `node` to the depth option, assuming no early stop
/// and no cache hit.
pub fn estimate_call_count(
    learner: &Learner,
    state: &TreeState,
    node: NodeId,
    client: &LlmClient,
) -> u64 {
    let options = state.get_options();
    let level_count = options.depth.saturating_sub(node.get_depth()).clamp(1, 20);
    // Each split opens two more nodes to search.
    let max_node_count = match options.size {
        TreeSize::Conditions(count) => count.saturating_mul(2).max(2) - 1,
        TreeSize::Auto | TreeSize::FullDepth => u32::MAX,
    };
    let node_count = count_complete_splits(level_count).min(max_node_count) as usize;
    let (domains, unsurveyed) = (
        collect_feature_domains(learner, state, node),
        find_unsurveyed_features(learner, state),
    );
    let mode = select_elicitation_mode(state, client);
    let queried_node_count =
        usize::from(!ExpertGuidance::from_node(state, node).is_empty()) * node_count;
    let (task, capabilities) = (state.get_task(), client.get_capabilities());
    let call_count = match (MethodSettings::from_state(state).has_per_node_priors, mode) {
        (true, _) => node_count * 2 * domains.len(),
        (false, ElicitationMode::Ask) => {
            batch_features(&unsurveyed, task, client).len() + queried_node_count
        }
        (false, ElicitationMode::Probe) => {
            let probes_per_node = count_node_probes(&domains, task, capabilities)
                * REPROBED_FEATURE_COUNT
                / domains.len().max(REPROBED_FEATURE_COUNT);
            count_survey_probes(&unsurveyed, task, capabilities)
                + estimate_detail_calls(&unsurveyed, &learner.get_or_fit_teacher(state), state)
                + queried_node_count * probes_per_node
        }
    };
    // Each level evaluates its questions on the same rows again.
    call_count as u64
        + u64::from(level_count) * estimate_question_calls(learner, state, node, client)
}

//! Records the text model's scores for the teacher model, and proposes `similar` tests.

use std::borrow::Cow;

use super::splitter::{NodeSearch, Splitter};
use crate::{
    learn::{
        error::LearnError,
        hyperparameters::{MIN_SIMILAR_GAIN_SHARE, MIN_UNDECISIVE_GAIN_SHARE},
        job_context::JobContext,
        learner::Learner,
        similar::search::find_similar_candidates,
        text_model::corpus::select_embedded_features,
    },
    tree::{
        Candidate, GrowthMethod, NodeId, TestKind, TreeEvent, TreeSize, TreeState, argmax,
        compute_gini,
    },
};

/// The features whose texts growth embeds, if there is an encoder.
pub fn list_encoder_features<'a>(learner: &Learner, state: &'a TreeState) -> Vec<&'a str> {
    let options = state.get_options();
    let is_needed = options.method == GrowthMethod::Guided
        && [TestKind::Similar, TestKind::Question]
            .iter()
            .any(|kind| options.tests.contains(kind));
    match is_needed {
        true => select_embedded_features(state, learner.get_dataset().map(AsRef::as_ref)),
        false => vec![],
    }
}

/// The events that bring the text model's recorded scores up to date with the labels.
pub fn plan_text_scores(
    learner: &Learner,
    state: &TreeState,
    job: &JobContext,
) -> Result<Vec<TreeEvent>, LearnError> {
    let Some(encoder) = job.get_encoder() else {
        return Ok(vec![]);
    };
    let is_recorded = |event: &TreeEvent| {
        matches!(event, TreeEvent::Answered { feature, question, scores }
        if state.get_answers().get(&(feature.clone(), question.clone())).is_some_and(|recorded| {
            scores.iter().all(|(row, score)| recorded.get(row) == Some(score))
        }))
    };
    let mut events = vec![];
    for feature in list_encoder_features(learner, state) {
        let scores = learner.get_or_score_classes(state, encoder, feature, &job.handle)?;
        events.extend(scores.iter().filter(|event| !is_recorded(event)).cloned());
    }
    Ok(events)
}

impl NodeSearch<'_> {
    /// Reports `events`, and applies them to the state of this search.
    pub fn record_events(&mut self, events: Vec<TreeEvent>) -> Result<(), LearnError> {
        if !events.is_empty() {
            self.state = Cow::Owned(self.state.with_events(&events)?);
            events.into_iter().for_each(&self.job.on_event);
        }
        Ok(())
    }
}

/// Whether `candidate` is worth adding to a tree of automatic size. Some phrases divide any node,
/// and no cross-validation limits the size of a text tree.
fn has_sufficient_priority(candidate: &Candidate, state: &TreeState) -> bool {
    let [no, yes] = &candidate.branches;
    let min_share = match argmax(no.probs.iter().copied()) == argmax(yes.probs.iter().copied()) {
        true => MIN_UNDECISIVE_GAIN_SHARE,
        false => MIN_SIMILAR_GAIN_SHARE,
    };
    let root_impurity = compute_gini(&state[NodeId::ROOT].estimate.probs);
    // Without a table, nothing was fitted.
    no.rows.is_none() || (no.share + yes.share) * candidate.gain > min_share * root_impurity
}

pub struct SimilarSplitter;

impl Splitter for SimilarSplitter {
    fn propose_candidates(&self, search: &mut NodeSearch) -> Result<(), LearnError> {
        let has_automatic_size = search.remaining_conditions.is_some()
            && search.state.get_options().size == TreeSize::Auto;
        for scored in
            find_similar_candidates(search.learner, &search.state, search.node, search.job)?
        {
            if !has_automatic_size || has_sufficient_priority(&scored.candidate, &search.state) {
                search.record_events(vec![scored.scores])?;
                search.candidates.push(scored.candidate);
            }
        }
        search.candidates.sort_by(|a, b| b.gain.total_cmp(&a.gain));
        Ok(())
    }
}

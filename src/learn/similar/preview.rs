//! Evaluates a `similar` test that the expert is editing.

use super::{
    margin::collect_text_cases,
    search::{ScoredCandidate, SimilarSearch},
};
use crate::{
    data::RowIndex,
    learn::{branch::node_rows::Branch, error::LearnError, learner::Learner},
    llm::TextEncoder,
    tree::{NodeId, Predicate, SplitTest, TreeEvent, TreeState},
    util::job_handle::JobHandle,
};

pub struct SimilarPreview {
    pub scored: ScoredCandidate,
    /// The node's rows that have a score, from the closest to the no phrases to the closest to the
    /// yes phrases. Empty without a table.
    pub ranked_rows: Vec<(RowIndex, f64)>,
}

/// `test` must be a `similar` test. With `should_fit_margin`, its margin is replaced.
pub fn preview_similar_test(
    learner: &Learner,
    (state, node): (&TreeState, NodeId),
    mut test: SplitTest,
    should_fit_margin: bool,
    encoder: &TextEncoder,
    handle: &JobHandle,
) -> Result<SimilarPreview, LearnError> {
    let corpus = &learner.get_or_embed_corpus(state, encoder, &test.feature, handle)?;
    let teacher = learner.get_or_fit_teacher(state);
    let branch = &Branch::from_node(state, &teacher, node);
    let search = SimilarSearch {
        branch,
        corpus,
        encoder,
        handle,
    };
    let has_rows = teacher.training_sample.has_real_data;
    if let Predicate::Similar(contrast) = &mut test.predicate
        && should_fit_margin
        && has_rows
    {
        contrast.margin = search.fit_margin(contrast, &collect_text_cases(branch, corpus))?;
    }
    let scored = search.evaluate_test(&test)?;
    let mut ranked_rows = vec![];
    if let (TreeEvent::Answered { scores, .. }, true) = (&scored.scores, has_rows) {
        let node_scores = scores
            .iter()
            .filter(|(row, _)| branch.data.rows.binary_search(row).is_ok());
        ranked_rows.extend(node_scores.filter_map(|&(row, score)| Some((row, score?))));
    }
    ranked_rows.sort_by(|a, b| a.1.total_cmp(&b.1));
    Ok(SimilarPreview {
        scored,
        ranked_rows,
    })
}

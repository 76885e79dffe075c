//! Scores rows of text for `similar` tests with the sentence encoder.

use std::collections::HashMap;

use super::error::QuestionError;
use crate::{
    data::RowIndex,
    llm::{self, Embedding, LlmClient, TextEncoder, compute_similarity},
    tree::{NodeId, PhraseContrast, QuestionAnswers, RoutingContext, SplitTest, TreeState},
    util::job_handle::JobHandle,
};

/// Scores are rounded to four decimals, which keeps the journal small.
const SCORE_RESOLUTION: f64 = 1e4;

pub fn round_score(score: f64) -> f64 {
    (score * SCORE_RESOLUTION).round() / SCORE_RESOLUTION
}

/// Each node with a `similar` test, with that test and its phrases.
pub fn iter_similar_nodes(
    state: &TreeState,
) -> impl Iterator<Item = (NodeId, &SplitTest, &PhraseContrast)> {
    state.iter_nodes().filter_map(|(id, node)| {
        let test = node.get_test()?;
        Some((id, test, test.get_contrast()?))
    })
}

/// The encoder of `client`, if it is the one that `contrast` at `node` was fitted with. The scores
/// of another encoder are on another scale, so the margin would not apply to them.
pub fn require_encoder<'a>(
    client: Option<&'a LlmClient>,
    node: NodeId,
    contrast: &PhraseContrast,
) -> Result<&'a TextEncoder, QuestionError> {
    let expected = contrast.encoder.clone();
    match client.and_then(LlmClient::get_encoder) {
        Some(encoder) if encoder.get_name() == expected => Ok(encoder),
        Some(encoder) => Err(QuestionError::EncoderMismatch {
            node,
            expected,
            actual: encoder.get_name().into(),
        }),
        None => Err(QuestionError::EncoderRequired { node, expected }),
    }
}

/// For each of `embeddings`, its similarity to the yes phrases less that to the no phrases. `None`
/// for a text without tokens.
pub fn score_embeddings(
    encoder: &TextEncoder,
    contrast: &PhraseContrast,
    embeddings: &[Embedding],
    handle: &JobHandle,
) -> llm::Result<Vec<Option<f64>>> {
    let yes = encoder.embed_texts(&contrast.yes, handle)?;
    let no = encoder.embed_texts(&contrast.no, handle)?;
    let score_embedding = |embedding: &Embedding| {
        let pool_similarities = |phrases: &[Embedding]| {
            let similarities = phrases
                .iter()
                .map(|phrase| f64::from(compute_similarity(embedding, phrase)));
            match contrast.nearest {
                true => similarities.fold(-1.0, f64::max),
                false => similarities.sum::<f64>() / phrases.len() as f64,
            }
        };
        embedding
            .iter()
            .any(|value| *value != 0.0)
            .then(|| round_score(pool_similarities(&yes) - pool_similarities(&no)))
    };
    Ok(embeddings.iter().map(score_embedding).collect())
}

/// The scores that `routing` lacks, for each of `rows` and each `similar` test. A row is scored even
/// if it does not reach the test, so that an edit above the test needs no encoder.
pub fn score_similar_tests(
    state: &TreeState,
    routing: RoutingContext,
    rows: &[RowIndex],
    client: Option<&LlmClient>,
    handle: &JobHandle,
) -> Result<QuestionAnswers, QuestionError> {
    let mut new_scores = QuestionAnswers::new();
    let no_scores = HashMap::new();
    for (node, test, contrast) in iter_similar_nodes(state) {
        let Some(texts) = routing.get_texts(&test.feature) else {
            continue;
        };
        let key = (test.feature.clone(), contrast.format_score_key());
        let known_scores = routing.answers.get(&key).unwrap_or(&no_scores);
        let (unscored_rows, unscored_texts): (Vec<RowIndex>, Vec<&String>) = rows
            .iter()
            .map(|&row| (row, &texts[row as usize]))
            .filter(|(row, text)| !text.is_empty() && !known_scores.contains_key(row))
            .unzip();
        if !unscored_rows.is_empty() {
            let encoder = require_encoder(client, node, contrast)?;
            let embeddings = encoder.embed_texts(&unscored_texts, handle)?;
            let scores = score_embeddings(encoder, contrast, &embeddings, handle)?;
            new_scores.insert(key, unscored_rows.into_iter().zip(scores).collect());
        }
    }
    Ok(new_scores)
}

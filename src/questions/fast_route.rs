//! Answers a question with its classifier on the embeddings, in place of the model.

use super::{error::QuestionError, evaluator::RowAnswers};
use crate::{
    data::RowIndex,
    llm::LlmClient,
    tree::{NodeId, SplitTest},
    util::job_handle::JobHandle,
};

/// How rows get the answers to a tree's questions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AnswerRoute {
    #[default]
    Model,
    /// The fast route.
    Classifier,
    /// For working rows: the model, but routing stops at a question that was put to a sample.
    Sample,
}

/// A score of 0 or 1 for each of `rows`.
pub(super) fn classify_rows(
    node: NodeId,
    test: &SplitTest,
    texts: &[String],
    rows: &[RowIndex],
    client: Option<&LlmClient>,
    handle: &JobHandle,
) -> Result<RowAnswers, QuestionError> {
    let classifier = test
        .get_answer_classifier()
        .ok_or(QuestionError::ClassifierMissing(node))?;
    let encoder = client
        .and_then(LlmClient::get_encoder)
        .filter(|encoder| encoder.get_name() == classifier.encoder)
        .ok_or_else(|| QuestionError::ClassifierEncoderRequired {
            node,
            expected: classifier.encoder.clone(),
        })?;
    let texts: Vec<&String> = rows.iter().map(|&row| &texts[row as usize]).collect();
    let embeddings = encoder.embed_texts(&texts, handle)?;
    let scores = embeddings
        .iter()
        .map(|embedding| Some(f64::from(classifier.compute_score(embedding) > 0.0)));
    Ok(rows.iter().copied().zip(scores).collect())
}

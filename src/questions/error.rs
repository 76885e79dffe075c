//! The errors of routing rows through a tree's questions.

use crate::{llm, tree::NodeId, util::text::select_remedy};

#[derive(Debug, thiserror::Error)]
pub enum QuestionError {
    #[error(transparent)]
    Llm(#[from] llm::LlmError),
    #[error("node {0} puts a question to a model; choose one with {remedy}", remedy = select_remedy("--model", "M"))]
    ModelRequired(NodeId),
    #[error(
        "node {node} compares meanings with the encoder {expected}; {}",
        select_remedy(
            "leave out --model none and --encoder none",
            "M chooses a model and that encoder"
        )
    )]
    EncoderRequired { node: NodeId, expected: String },
    #[error(
        "node {node} was fitted with the encoder {expected}, not {actual}; {} the repository or directory of {expected}, or grow the tree again",
        select_remedy("give --encoder", "with M, set the encoder to")
    )]
    EncoderMismatch {
        node: NodeId,
        expected: String,
        actual: String,
    },
    #[error(
        "the question at node {0} has no classifier, because it was fitted without an encoder; refine it with one{remedy}", remedy = select_remedy(", or leave out --fast", "")
    )]
    ClassifierMissing(NodeId),
    #[error(
        "the fast route at node {node} needs the encoder {expected}; choose it with {remedy}", remedy = select_remedy("--encoder, or leave out --fast", "M")
    )]
    ClassifierEncoderRequired { node: NodeId, expected: String },
}

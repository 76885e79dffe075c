//! Answers a tree's questions for rows of text, and caches the answers.

mod answer_source;
mod error;
mod evaluator;
mod fast_route;
mod prompt;
mod routing;
mod similarity;

pub use error::QuestionError;
pub(crate) use evaluator::{AnswerCache, QuestionEvaluator, RowAnswers, get_batch_size};
pub use fast_route::AnswerRoute;
pub use prompt::build_prompt_spec;
pub(crate) use prompt::quote_cell;
pub(crate) use routing::get_text_column;
pub use routing::{
    NewAnswers, answer_path_questions, describe_stale_cutoff, iter_question_nodes,
    route_through_questions,
};
pub use similarity::{iter_similar_nodes, require_encoder};
pub(crate) use similarity::{round_score, score_embeddings};

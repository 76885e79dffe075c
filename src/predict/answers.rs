//! Obtains the answers that routing rows through question tests requires.

use crate::{
    data::RowIndex,
    learn::LearnError,
    llm::LlmClient,
    questions::{self, AnswerRoute},
    tree::{RoutingContext, TreeState},
    util::job_handle::{JobHandle, JobNotification},
};

/// Answers each question on the paths of `rows` that `routing_context` has no answer for. Unparsed
/// answers and truncated texts are reported through `handle`.
pub fn answer_questions(
    route: AnswerRoute,
    state: &TreeState,
    routing_context: RoutingContext,
    rows: &[RowIndex],
    model: Option<&LlmClient>,
    handle: &JobHandle,
) -> Result<questions::NewAnswers, LearnError> {
    let answered =
        questions::route_through_questions(route, state, routing_context, rows, model, handle)?;
    let warnings = [
        (
            answered.failed_count,
            "of the answers could not be read; those rows went the way of a missing value",
        ),
        (
            answered.truncated_count,
            "of the answers rest on the start of a long text",
        ),
    ];
    for (count, message) in warnings.into_iter().filter(|(count, _)| *count > 0) {
        handle.notify(JobNotification::Waiting(format!("{count} {message}")));
    }
    Ok(answered)
}

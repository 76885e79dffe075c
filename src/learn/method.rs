//! What each growth method selects. Other modules read these settings and not the method.

use crate::tree::{GrowthMethod, TreeState};

#[derive(Clone, Copy, PartialEq)]
pub enum QuestionOptimizer {
    /// Evaluates many questions on few rows, against the other kinds of test.
    SuccessiveHalving,
    /// Revises one question, and evaluates each revision on every labelled row.
    SequentialRevision,
}

pub struct MethodSettings {
    /// Whether the model states each node's probabilities, in place of the teacher model.
    pub has_per_node_priors: bool,
    pub question_optimizer: QuestionOptimizer,
    /// The cut-off on a question's answers. `None` fits one to the labels.
    pub fixed_cutoff: Option<f64>,
    /// Whether several rows may share one request for answers.
    pub allows_batching: bool,
}

impl MethodSettings {
    pub fn from_state(state: &TreeState) -> MethodSettings {
        match state.get_options().method {
            GrowthMethod::Guided => MethodSettings {
                has_per_node_priors: false,
                question_optimizer: QuestionOptimizer::SuccessiveHalving,
                fixed_cutoff: None,
                allows_batching: true,
            },
            GrowthMethod::Paper => MethodSettings {
                has_per_node_priors: true,
                question_optimizer: QuestionOptimizer::SequentialRevision,
                fixed_cutoff: Some(0.5),
                allows_batching: false,
            },
        }
    }
}

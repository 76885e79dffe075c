//! A question about a text, answered by a language model.

use super::{
    answer_classifier::AnswerClassifier,
    compiled::{CompiledPredicate, RoutingContext},
    definition::{Predicate, SplitTest, TestKind},
    label::{BranchLabel, LabelStyle},
    semantics::{PredicateSemantics, is_text_feature},
};
use crate::{task::Task, tree::Side};

impl Predicate {
    /// A question whose cut-off is not yet fitted to a model.
    pub fn from_question(question: &str) -> Predicate {
        Predicate::Question {
            question: question.into(),
            cutoff: 0.5,
            model: String::new(),
            reads_whole_text: true,
            classifier: None,
        }
    }
}

impl SplitTest {
    pub fn get_question(&self) -> Option<&str> {
        match &self.predicate {
            Predicate::Question { question, .. } => Some(question),
            _ => None,
        }
    }

    pub fn get_answer_classifier(&self) -> Option<&AnswerClassifier> {
        match &self.predicate {
            Predicate::Question { classifier, .. } => classifier.as_deref(),
            _ => None,
        }
    }

    /// Whether this is a question that the model answered for only a sample of the working rows.
    pub fn is_sampled(&self) -> bool {
        self.get_answer_classifier()
            .is_some_and(|classifier| classifier.estimated_rows > 0)
    }
}

pub(super) struct QuestionPredicate<'a> {
    pub feature: &'a str,
    pub question: &'a str,
    pub cutoff: f64,
}

impl<'a> PredicateSemantics<'a> for QuestionPredicate<'a> {
    fn get_kind(&self) -> TestKind {
        TestKind::Question
    }

    fn is_valid_for(&self, task: &Task) -> bool {
        is_text_feature(self.feature, task) && !self.question.is_empty()
    }

    fn build_label(&self, side: Side, _task: &Task) -> BranchLabel {
        let answer = ["no", "yes"][side as usize];
        BranchLabel::new(answer, LabelStyle::Answer, self.question.into())
    }

    fn compile(&self, routing: RoutingContext<'a>) -> Option<CompiledPredicate<'a>> {
        routing.compile_recorded_scores(self.feature, self.question.into(), self.cutoff)
    }

    fn is_equivalent_to(&self, other: &Predicate, _task: &Task) -> bool {
        matches!(other, Predicate::Question { question, .. }
            if question.trim().eq_ignore_ascii_case(self.question.trim()))
    }
}

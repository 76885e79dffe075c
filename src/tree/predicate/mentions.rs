//! A text searched for phrases.

use super::{
    compiled::{CompiledPredicate, RoutingContext},
    definition::{Predicate, TestKind},
    label::{BranchLabel, LabelStyle},
    semantics::{PredicateSemantics, is_subset, is_text_feature},
};
use crate::{data::Column, task::Task, tree::Side};

pub(super) struct MentionsPredicate<'a> {
    pub feature: &'a str,
    pub phrases: &'a [String],
}

impl<'a> PredicateSemantics<'a> for MentionsPredicate<'a> {
    fn get_kind(&self) -> TestKind {
        TestKind::Mentions
    }

    fn is_valid_for(&self, task: &Task) -> bool {
        is_text_feature(self.feature, task)
            && !self.phrases.is_empty()
            && self.phrases.iter().all(|phrase| !phrase.is_empty())
    }

    fn build_label(&self, side: Side, _task: &Task) -> BranchLabel {
        let verb = ["does not mention", "mentions"][side as usize];
        let relation = format!("{verb} \"{}\"", self.phrases.join("\" or \""));
        BranchLabel::new(self.feature, LabelStyle::Comparison, relation)
    }

    /// ASCII is the only case folding that all export targets implement identically.
    fn compile(&self, routing: RoutingContext<'a>) -> Option<CompiledPredicate<'a>> {
        let Column::Text(texts) = routing.get_column(self.feature)? else {
            return None;
        };
        let phrases = self.phrases.iter();
        let phrases: Vec<_> = phrases.map(|phrase| phrase.to_ascii_lowercase()).collect();
        Some(CompiledPredicate::Closure(Box::new(move |row| {
            let text = texts[row as usize].to_ascii_lowercase();
            (!text.is_empty()).then(|| phrases.iter().any(|phrase| text.contains(phrase)))
        })))
    }

    fn is_equivalent_to(&self, other: &Predicate, _task: &Task) -> bool {
        matches!(other, Predicate::Mentions { phrases }
            if is_subset(phrases, self.phrases) && is_subset(self.phrases, phrases))
    }
}

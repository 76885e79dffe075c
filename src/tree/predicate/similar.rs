//! A text compared in meaning with two lists of phrases, by a sentence encoder.

use super::{
    compiled::{CompiledPredicate, RoutingContext},
    definition::{PhraseContrast, Predicate, SplitTest, TestKind},
    label::{BranchLabel, LabelStyle},
    semantics::{PredicateSemantics, is_subset, is_text_feature},
};
use crate::{task::Task, tree::Side};

/// The number of phrases of each list in an abbreviated label.
const SHORT_LABEL_PHRASES: usize = 2;

impl PhraseContrast {
    pub fn get_phrases(&self, side: Side) -> &[String] {
        [&self.no, &self.yes][side as usize]
    }

    /// Takes the place of a question in the key of the recorded scores, which do not depend on
    /// `margin`.
    pub fn format_score_key(&self) -> String {
        serde_json::json!(["similar", self.encoder, self.yes, self.no, self.nearest]).to_string()
    }
}

impl SplitTest {
    pub fn get_contrast(&self) -> Option<&PhraseContrast> {
        match &self.predicate {
            Predicate::Similar(contrast) => Some(contrast),
            _ => None,
        }
    }
}

pub(super) struct SimilarPredicate<'a> {
    pub feature: &'a str,
    pub contrast: &'a PhraseContrast,
}

impl<'a> PredicateSemantics<'a> for SimilarPredicate<'a> {
    fn get_kind(&self) -> TestKind {
        TestKind::Similar
    }

    fn is_valid_for(&self, task: &Task) -> bool {
        let is_valid_list = |phrases: &[String]| {
            !phrases.is_empty() && phrases.iter().all(|phrase| !phrase.trim().is_empty())
        };
        is_text_feature(self.feature, task)
            && is_valid_list(&self.contrast.yes)
            && is_valid_list(&self.contrast.no)
            && self.contrast.margin.is_finite()
    }

    fn build_label(&self, side: Side, _task: &Task) -> BranchLabel {
        let [closer, farther] = [side, side.opposite()].map(|side| self.contrast.get_phrases(side));
        let quote_list = |phrases: &[String]| match self.contrast.nearest {
            true => format!("\"{}\"", phrases.join("\" or \"")),
            false => format!("\"{}\"", phrases.join(", ")),
        };
        let mut relation = format!(
            "is closer in meaning to {} than to {}",
            quote_list(closer),
            quote_list(farther)
        );
        if self.contrast.margin != 0.0 {
            let sign = [-1.0, 1.0][side as usize];
            relation += &format!(" (margin {})", sign * self.contrast.margin);
        }
        let mut short_list = closer[..closer.len().min(SHORT_LABEL_PHRASES)].to_vec();
        short_list.extend((short_list.len() < closer.len()).then(|| "…".into()));
        BranchLabel {
            short_relation: Some(format!("is like \"{}\"", short_list.join(", "))),
            ..BranchLabel::new(self.feature, LabelStyle::Comparison, relation)
        }
    }

    fn compile(&self, routing: RoutingContext<'a>) -> Option<CompiledPredicate<'a>> {
        routing.compile_recorded_scores(
            self.feature,
            self.contrast.format_score_key(),
            self.contrast.margin,
        )
    }

    /// The same phrases at any margin, with the sides in either order.
    fn is_equivalent_to(&self, other: &Predicate, _task: &Task) -> bool {
        let Predicate::Similar(other) = other else {
            return false;
        };
        let is_same_set = |a: &[String], b: &[String]| is_subset(a, b) && is_subset(b, a);
        Side::BOTH.into_iter().any(|side| {
            is_same_set(&self.contrast.yes, other.get_phrases(side))
                && is_same_set(&self.contrast.no, other.get_phrases(side.opposite()))
        })
    }
}

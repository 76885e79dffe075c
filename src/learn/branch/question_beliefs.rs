//! Applies the belief about a question that was scored without labels.

use super::node_rows::Branch;
use crate::{
    learn::stats::{class_counts::ClassCounts, probs::to_probs},
    tree::{FeatureEffect, Predicate, Side, SplitTest},
};

impl Branch<'_> {
    /// The odds multipliers on `side` of a question that has a belief at this node: `[fitted,
    /// prior]`, where the first is attenuated by the label count.
    pub fn compute_question_factors(&self, test: &SplitTest, side: Side) -> Option<[Vec<f64>; 2]> {
        let Predicate::Question { .. } = test.predicate else {
            return None;
        };
        let belief = self
            .state
            .get_node(self.node)?
            .beliefs
            .iter()
            .find(|belief| belief.feature == test.feature)?;
        let FeatureEffect::Categories(answers) = &belief.effect else {
            return None;
        };
        let label = test.format_label(side, self.state.get_task());
        let (_, shifts) = answers.iter().find(|(answer, _)| *answer == label)?;
        Some(
            [self.teacher.compute_belief_weight(belief.mode), 1.0]
                .map(|weight| shifts.iter().map(|shift| (weight * shift).exp()).collect()),
        )
    }

    /// `side_counts` with their probability sums scaled by [`Branch::compute_question_factors`].
    pub fn apply_question_factors(
        &self,
        test: &SplitTest,
        side_counts: &[ClassCounts; 2],
    ) -> [ClassCounts; 2] {
        Side::BOTH.map(|side| {
            let mut counts = side_counts[side as usize].clone();
            for (sums, factors) in [&mut counts.fitted_sums, &mut counts.prior_sums]
                .into_iter()
                .zip(
                    self.compute_question_factors(test, side)
                        .into_iter()
                        .flatten(),
                )
            {
                let total: f64 = sums.iter().sum();
                let adjusted_probs =
                    to_probs(sums.iter().zip(factors).map(|(sum, factor)| sum * factor));
                *sums = adjusted_probs.iter().map(|share| share * total).collect();
            }
            counts
        })
    }
}

//! Overrides of beliefs and of leaf probabilities, and the refits that they require.

use super::editor::{EditError, TreeEditor, reject};
use crate::{
    learn::{
        self, RuleCount, format_direction, has_directions, is_rule_monotone, supports_direction,
    },
    tree::{BeliefOverride, NodeId, Probs, TreeEvent},
    util::job_handle::JobHandle,
};

impl TreeEditor<'_> {
    pub(super) fn override_belief(
        &mut self,
        feature_name: &str,
        belief_override: Option<BeliefOverride>,
    ) -> Result<String, EditError> {
        let feature = self.get_state().get_task().get_feature(feature_name);
        if matches!(
            belief_override,
            Some(BeliefOverride::Rises(_) | BeliefOverride::Falls(_))
        ) && !feature.is_some_and(|feature| supports_direction(&feature.kind))
        {
            return reject(format!(
                "the values of {feature_name} have no order, so it can have no direction"
            ));
        }
        self.apply_event(TreeEvent::BeliefOverridden {
            feature: feature_name.into(),
            belief_override,
        })?;
        let items_suffix = self.replace_non_monotone_items()?;
        self.reestimate_or_defer()?;
        let step = match belief_override {
            Some(BeliefOverride::Scaled(1.0)) => format!("treat {feature_name} as relevant"),
            Some(BeliefOverride::Scaled(factor)) => {
                format!("take the belief about {feature_name} times {factor}")
            }
            _ => format_direction(self.get_state(), feature_name).unwrap_or_else(|| {
                format!("take the belief about {feature_name} as the model gave it")
            }),
        };
        Ok(step + items_suffix + self.replace_non_monotone_rules()?)
    }

    pub(super) fn correct_belief(
        &mut self,
        feature_name: &str,
        belief_override: BeliefOverride,
    ) -> Result<String, EditError> {
        // The nodes that stay must be refitted in this step, so the refit cannot be deferred.
        self.get_blocking_learner()?;
        let step = self.override_belief(feature_name, Some(belief_override))?;
        // Splitting the root would make the tree the predictor in place of the rules.
        if self.get_state().get_active_rule_set().is_none() {
            let events = learn::plan_reopening(self.get_state(), NodeId::ROOT);
            self.transaction.apply_all(events)?;
        }
        Ok(step)
    }

    /// Selects the rules again if one of them contradicts a direction. Returns a suffix for the step description.
    fn replace_non_monotone_rules(&mut self) -> Result<&'static str, EditError> {
        let state = self.get_state();
        let contradicting = state.get_rule_set().filter(|rule_set| {
            !rule_set
                .rules
                .iter()
                .all(|rule| is_rule_monotone(state, rule))
        });
        let Some(rule_set) = contradicting else {
            return Ok("");
        };
        let size = RuleCount::AtMost(rule_set.rules.len());
        let rule_set = learn::distill_rules(
            self.get_blocking_learner()?,
            state,
            rule_set.clone(),
            size,
            &JobHandle::default(),
        )?;
        self.apply_event(TreeEvent::Rules(Some(Box::new(rule_set))))?;
        Ok("; the rules contradicted it, so they were distilled again")
    }

    pub(super) fn set_override(
        &mut self,
        node: NodeId,
        probs: Option<Probs>,
    ) -> Result<(), EditError> {
        let had_override = self
            .get_state()
            .get_node(node)
            .is_some_and(|leaf| leaf.probs_override.is_some());
        self.apply_event(TreeEvent::Overridden { node, probs })?;
        // The old override may have pushed other leaves away from their estimates.
        if had_override && has_directions(self.get_state()) && self.data.get_learner().is_ok() {
            self.reestimate_subtree(NodeId::ROOT)?;
        }
        Ok(())
    }
}

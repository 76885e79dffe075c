//! A tree with one node and the constraints of another, from which a fold or a comparator grows.

use super::{GrowthOptions, TreeState, Veto};

impl TreeState {
    /// A new tree with `options`, and with this tree's task, directions, decision policy and the
    /// vetoes that `keeps_veto` accepts. It has no label, answer or belief.
    pub fn to_ungrown(&self, options: GrowthOptions, keeps_veto: fn(&Veto) -> bool) -> TreeState {
        TreeState {
            belief_overrides: self.belief_overrides.clone(),
            vetoes: self
                .vetoes
                .iter()
                .filter(|veto| keeps_veto(veto))
                .cloned()
                .collect(),
            policy: self.policy.clone(),
            ..TreeState::new(self.get_task().clone(), options, vec![])
        }
    }
}

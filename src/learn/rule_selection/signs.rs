//! The sign that a fixed direction requires of a rule's effect.
//!
//! A rule set is monotone in a feature if each rule is: its conditions on that feature select the
//! highest or the lowest values, and its effect has the matching sign.

use crate::{
    learn::constraints::direction::{Direction, get_direction},
    task::{ClassId, Feature, FeatureBound, FeatureKind},
    tree::{Condition, Rule, TreeState, compute_feature_bound},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SignConstraint {
    Free,
    /// The effect on `class` has this sign, and the effect on each other class the opposite one.
    Signed {
        class: ClassId,
        sign: f64,
    },
    /// Any effect but zero would break a direction.
    Infeasible,
}

impl SignConstraint {
    pub fn from_conditions(state: &TreeState, conditions: &[Condition]) -> SignConstraint {
        let constraints = conditions.iter().filter_map(|condition| {
            let direction = get_direction(state, &condition.test.feature)?;
            let feature = state.get_task().get_feature(&condition.test.feature)?;
            Some(SignConstraint::from_feature(feature, direction, conditions))
        });
        constraints.fold(SignConstraint::Free, |all, next| match (all, next) {
            (SignConstraint::Free, only) | (only, SignConstraint::Free) => only,
            _ if all == next => all,
            _ => SignConstraint::Infeasible,
        })
    }

    fn from_feature(
        feature: &Feature,
        direction: Direction,
        conditions: &[Condition],
    ) -> SignConstraint {
        // Whether the conditions are met, for each run of values from the lowest to the highest.
        let mut runs = match (compute_feature_bound(feature, conditions), &feature.kind) {
            (FeatureBound::Interval { above, at_most }, _) if above >= at_most => vec![],
            (FeatureBound::Interval { above, at_most }, _) => {
                vec![above.is_infinite(), above < at_most, at_most.is_infinite()]
            }
            (FeatureBound::Categories(names), FeatureKind::Category { categories, .. }) => {
                categories.iter().map(|name| names.contains(name)).collect()
            }
            _ => vec![],
        };
        runs.dedup();
        match runs[..] {
            [] | [_] => SignConstraint::Free,
            [_, is_met_by_highest] => SignConstraint::Signed {
                class: direction.class,
                sign: direction.get_sign() * if is_met_by_highest { 1.0 } else { -1.0 },
            },
            _ => SignConstraint::Infeasible,
        }
    }

    /// Whether the effect on the constrained class is allowed. `get_effect` takes a class.
    pub fn allows_effect(self, get_effect: impl Fn(ClassId) -> f64) -> bool {
        match self {
            SignConstraint::Free => true,
            SignConstraint::Signed { class, sign } => sign * get_effect(class) >= 0.0,
            SignConstraint::Infeasible => false,
        }
    }

    /// Makes the other classes' effects oppose that of the constrained class, with the same sum.
    /// Scores are clamped and then normalised, so with three classes or more, a class that moved
    /// with the constrained one could reverse it.
    pub fn project_effects(self, effects: &mut [f64]) {
        let SignConstraint::Signed { class, sign } = self else {
            return;
        };
        let own_effect = effects[class];
        let opposing_sum: f64 = effects.iter().filter(|e| sign * **e < 0.0).sum();
        for effect in effects.iter_mut() {
            *effect = match sign * *effect < 0.0 {
                true => -own_effect * *effect / opposing_sum,
                false => 0.0,
            };
        }
        effects[class] = own_effect;
    }
}

/// Whether `rule` moves every class as the fixed directions require.
pub fn is_rule_monotone(state: &TreeState, rule: &Rule) -> bool {
    let mut effects = rule.effect.iter().enumerate();
    match SignConstraint::from_conditions(state, &rule.conditions) {
        SignConstraint::Free => true,
        SignConstraint::Signed { class, sign } => effects
            .all(|(index, effect)| *effect == 0.0 || (sign * effect > 0.0) == (index == class)),
        SignConstraint::Infeasible => effects.all(|(_, effect)| *effect == 0.0),
    }
}

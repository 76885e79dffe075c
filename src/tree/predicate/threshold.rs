//! A number compared with a threshold.

use super::{
    compiled::{CompiledPredicate, RoutingContext},
    definition::{Condition, Predicate, TestKind},
    label::{BranchLabel, LabelStyle},
    semantics::PredicateSemantics,
};
use crate::{
    data::Column,
    task::{FeatureBound, FeatureKind, NumberUnit, Task},
    tree::Side,
};

/// A veto also matches thresholds within this fraction of the feature's range, or of three times
/// the vetoed threshold's magnitude if that is smaller.
const VETO_TOLERANCE: f64 = 0.03;

pub(super) struct ThresholdPredicate<'a> {
    pub feature: &'a str,
    pub threshold: f64,
}

/// The range and unit of `feature`, if it is numeric.
fn get_numeric_domain(feature: &str, task: &Task) -> Option<((f64, f64), NumberUnit)> {
    match task.get_feature(feature)?.kind {
        FeatureKind::Number { range, unit } => Some((range, unit)),
        _ => None,
    }
}

pub(super) fn get_unit(feature: &str, task: &Task) -> NumberUnit {
    get_numeric_domain(feature, task).map_or(NumberUnit::Decimal, |(_, unit)| unit)
}

impl<'a> PredicateSemantics<'a> for ThresholdPredicate<'a> {
    fn get_kind(&self) -> TestKind {
        TestKind::Threshold
    }

    fn is_valid_for(&self, task: &Task) -> bool {
        get_numeric_domain(self.feature, task).is_some() && self.threshold.is_finite()
    }

    fn build_label(&self, side: Side, task: &Task) -> BranchLabel {
        let operator = if side == Side::Yes { '>' } else { '≤' };
        let value = get_unit(self.feature, task).format_value(self.threshold);
        let relation = format!("{operator} {value}");
        BranchLabel::new(self.feature, LabelStyle::Comparison, relation)
    }

    fn compile(&self, routing: RoutingContext<'a>) -> Option<CompiledPredicate<'a>> {
        match routing.get_column(self.feature)? {
            Column::Number(values) => Some(CompiledPredicate::Threshold(values, self.threshold)),
            _ => None,
        }
    }

    fn is_equivalent_to(&self, other: &Predicate, task: &Task) -> bool {
        let domain = get_numeric_domain(self.feature, task);
        let range_width = domain.map_or(0.0, |((min, max), _)| max - min);
        let tolerance = VETO_TOLERANCE * range_width.min(self.threshold.abs() * 3.0);
        matches!(other, Predicate::Threshold { threshold } if (self.threshold - threshold).abs() <= tolerance)
    }

    fn narrow_bound(&self, bound: &mut FeatureBound, side: Side) {
        if let FeatureBound::Interval { above, at_most } = bound {
            match side {
                Side::Yes => *above = above.max(self.threshold),
                Side::No => *at_most = at_most.min(self.threshold),
            }
        }
    }

    fn find_implied_side(&self, bound: &FeatureBound, _path: &[Condition]) -> Option<Side> {
        match *bound {
            FeatureBound::Interval { above, .. } if self.threshold <= above => Some(Side::Yes),
            FeatureBound::Interval { at_most, .. } if self.threshold >= at_most => Some(Side::No),
            _ => None,
        }
    }
}

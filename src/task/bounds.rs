//! The range or set of a feature's values that can reach a node.

use super::{FeatureKind, NumberUnit};

#[derive(Clone, Debug, PartialEq)]
pub enum FeatureBound {
    /// The half-open interval (`above`, `at_most`]. Either endpoint may be infinite.
    Interval {
        above: f64,
        at_most: f64,
    },
    Categories(Vec<String>),
    /// A text feature, which split tests do not bound.
    Any,
}

impl FeatureBound {
    /// The unconstrained bound of a `kind` feature, which applies at the root.
    pub fn from_kind(kind: &FeatureKind) -> FeatureBound {
        match kind {
            FeatureKind::Number { .. } => FeatureBound::Interval {
                above: f64::NEG_INFINITY,
                at_most: f64::INFINITY,
            },
            FeatureKind::Category { categories, .. } => {
                FeatureBound::Categories(categories.clone())
            }
            FeatureKind::Text => FeatureBound::Any,
        }
    }

    /// Formats the bound as the predicate of a sentence, such as "above 40 and at most 65".
    pub fn describe(&self, unit: NumberUnit) -> String {
        let (lower_phrase, upper_phrase) = match unit {
            NumberUnit::Date => ("after", "on or before"),
            NumberUnit::Time => ("after", "at or before"),
            _ => ("above", "at most"),
        };
        match self {
            FeatureBound::Interval { above, at_most } => {
                [(lower_phrase, above), (upper_phrase, at_most)]
                    .iter()
                    .filter(|(_, value)| value.is_finite())
                    .map(|(phrase, value)| format!("{phrase} {}", unit.format_value(**value)))
                    .collect::<Vec<_>>()
                    .join(" and ")
            }
            FeatureBound::Categories(categories) => categories.join(" or "),
            FeatureBound::Any => "anything".into(),
        }
    }
}

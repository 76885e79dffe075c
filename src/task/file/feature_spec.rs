//! One `[features.NAME]` section of a task file.

use serde::{Deserialize, Serialize};

use super::pairs;
use crate::task::{Feature, FeatureKind, FeatureRole, Notation, NumberUnit};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FeatureSpec {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// Overrides the type implied by `range`, `categories` or `text`.
    #[serde(rename = "type")]
    pub explicit_type: Option<FeatureType>,
    pub range: Option<(f64, f64)>,
    #[serde(
        deserialize_with = "pairs::deserialize_scalars",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub categories: Vec<String>,
    pub ordered: Option<bool>,
    pub direction: Option<FeatureDirection>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub text: bool,
    /// `Some(false)` keeps a column that is detected as an identifier.
    pub ignore: Option<bool>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub protected: bool,
    #[serde(
        deserialize_with = "pairs::deserialize_scalars",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub missing: Vec<String>,
    pub written: Option<Notation>,
    /// The text of a [`Formula`](crate::task::Formula).
    pub formula: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FeatureType {
    Number,
    Date,
    Time,
    Category,
    Text,
}

/// How the probability of the first class moves as the feature's value increases.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FeatureDirection {
    Rises,
    Falls,
}

impl FeatureType {
    pub fn from_kind(kind: &FeatureKind) -> FeatureType {
        match kind {
            FeatureKind::Number {
                unit: NumberUnit::Date,
                ..
            } => FeatureType::Date,
            FeatureKind::Number {
                unit: NumberUnit::Time,
                ..
            } => FeatureType::Time,
            FeatureKind::Number { .. } => FeatureType::Number,
            FeatureKind::Category { .. } => FeatureType::Category,
            FeatureKind::Text => FeatureType::Text,
        }
    }
}

impl FeatureSpec {
    /// The explicit type, or else the type implied by `text`, `categories`, `ordered` or `range`.
    pub fn get_declared_type(&self) -> Option<FeatureType> {
        let is_categorical = !self.categories.is_empty() || self.ordered == Some(true);
        self.explicit_type
            .or(self.text.then_some(FeatureType::Text))
            .or(is_categorical.then_some(FeatureType::Category))
            .or(self.range.map(|_| FeatureType::Number))
    }

    /// `role` is the default, which `protected` and `ignore` override.
    pub fn to_feature(&self, name: &str, kind: FeatureKind, role: FeatureRole) -> Feature {
        Feature {
            name: name.into(),
            description: self.description.clone(),
            kind,
            missing: self.missing.clone(),
            role: match self.ignore {
                _ if self.protected => FeatureRole::Protected,
                Some(true) => FeatureRole::Ignored,
                Some(false) => FeatureRole::Used,
                None => role,
            },
            written: self.written,
            symbol: String::new(),
            formula: None,
        }
    }

    /// Whether this is a used number or category whose range or categories are absent.
    pub fn lacks_values(&self) -> bool {
        use FeatureType::{Category, Number};
        matches!(self.get_declared_type(), None | Some(Number | Category))
            && self.range.is_none()
            && self.categories.is_empty()
            && self.ignore != Some(true)
            && self.formula.is_none()
    }

    pub(super) fn get_declared_kind(&self) -> Option<FeatureKind> {
        Some(match self.get_declared_type()? {
            FeatureType::Text => FeatureKind::Text,
            FeatureType::Category => FeatureKind::Category {
                categories: Some(self.categories.clone())
                    .filter(|categories| categories.len() > 1)?,
                ordered: self.ordered == Some(true),
            },
            declared_type => {
                let (low, high) = self.range?;
                let unit = match declared_type {
                    FeatureType::Date => NumberUnit::Date,
                    FeatureType::Time => NumberUnit::Time,
                    // Integer endpoints of a narrow range, such as [0, 1], do not imply integer
                    // values.
                    _ if low.fract() == 0.0 && high.fract() == 0.0 && high - low >= 20.0 => {
                        NumberUnit::Whole
                    }
                    _ => NumberUnit::Decimal,
                };
                FeatureKind::Number {
                    range: (low, high),
                    unit,
                }
            }
        })
    }
}

impl From<&Feature> for FeatureSpec {
    fn from(feature: &Feature) -> FeatureSpec {
        let mut spec = FeatureSpec {
            description: feature.description.clone(),
            ignore: matches!(feature.role, FeatureRole::Ignored | FeatureRole::Identifier)
                .then_some(true),
            protected: feature.role == FeatureRole::Protected,
            missing: feature.missing.clone(),
            written: feature.written,
            formula: feature.formula.as_ref().map(ToString::to_string),
            ..FeatureSpec::default()
        };
        match &feature.kind {
            FeatureKind::Number { range, unit } => {
                spec.range = Some(*range);
                spec.explicit_type = unit
                    .is_temporal()
                    .then(|| FeatureType::from_kind(&feature.kind));
            }
            FeatureKind::Category {
                categories,
                ordered,
            } => {
                spec.categories.clone_from(categories);
                spec.ordered = Some(*ordered);
            }
            FeatureKind::Text => spec.text = true,
        }
        spec
    }
}

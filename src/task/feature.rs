//! A feature: its type, its role and how its cells are read.

use serde::{Deserialize, Serialize};

use super::{Formula, Notation, NumberUnit};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Feature {
    pub name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    #[serde(flatten)]
    pub kind: FeatureKind,
    /// Missing-value markers for this column, in addition to the defaults.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<String>,
    pub role: FeatureRole,
    /// Disambiguates values such as 01/02/2024 or 1.234.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub written: Option<Notation>,
    /// What follows the numbers in the cells, such as "%" or "kg".
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub symbol: String,
    /// If set, the feature is derived: it is computed from other columns, and no file holds it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub formula: Option<Formula>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum FeatureKind {
    Number {
        range: (f64, f64),
        unit: NumberUnit,
    },
    /// An `ordered` feature is split only between adjacent categories.
    Category {
        categories: Vec<String>,
        ordered: bool,
    },
    Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FeatureRole {
    Used,
    /// Excluded by the expert, or because the column is empty.
    Ignored,
    /// Excluded because it was detected as a row identifier.
    Identifier,
    /// Excluded from every fit and split, but available for per-group metrics.
    Protected,
}

impl Feature {
    /// Whether the feature is a number, and not a date or a time.
    pub fn is_plain_number(&self) -> bool {
        matches!(self.kind, FeatureKind::Number { unit, .. } if !unit.is_temporal())
    }

    /// Whether the cells carry a unit such as "kg". A percent sign is not one.
    pub fn has_unit_symbol(&self) -> bool {
        !["", "%"].contains(&self.symbol.as_str())
    }

    /// The expert's description, or else the formula of a derived feature.
    pub fn format_description(&self) -> String {
        match &self.formula {
            Some(formula) if self.description.is_empty() => formula.to_string(),
            _ => self.description.clone(),
        }
    }

    /// As in "ratio = debt / income". `None` for a column, or if the name is the formula.
    pub fn format_definition(&self) -> Option<String> {
        let formula = self.formula.as_ref()?.to_string();
        (formula != self.name).then(|| format!("{} = {formula}", self.name))
    }
}

impl FeatureKind {
    /// The number type of `values`, of which NaN is missing.
    pub(super) fn from_values(values: &[f64], declared_range: Option<(f64, f64)>) -> FeatureKind {
        let iter_known = || values.iter().copied().filter(|value| !value.is_nan());
        let observed_range = iter_known()
            .reduce(f64::min)
            .zip(iter_known().reduce(f64::max));
        FeatureKind::Number {
            range: declared_range.or(observed_range).unwrap_or_default(),
            unit: match iter_known().all(|value| value.fract() == 0.0) {
                true => NumberUnit::Whole,
                false => NumberUnit::Decimal,
            },
        }
    }
}

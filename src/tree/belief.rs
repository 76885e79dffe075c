//! Model beliefs about the effect of a feature, and the expert's overrides of them.

use serde::{Deserialize, Serialize};

use super::ElicitationMode;
use crate::task::ClassId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Belief {
    pub feature: String,
    pub effect: FeatureEffect,
    /// The name of the model that produced this belief.
    pub model: String,
    /// `Ask` shifts are in log-odds. `Probe` shifts have an arbitrary scale and are comparable only
    /// with each other.
    #[serde(rename = "way")]
    pub mode: ElicitationMode,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// Whether the model says that the feature is irrelevant or means nothing to it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub irrelevant: bool,
    #[serde(default, skip_serializing_if = "ReferenceValues::is_empty")]
    pub reference: ReferenceValues,
}

impl Belief {
    /// The threshold at which the effect steps, or else the established cut-off.
    pub fn get_threshold(&self) -> Option<f64> {
        match self.effect {
            FeatureEffect::Slope { cut: Some(cut), .. } => Some(cut),
            _ => self.reference.cut_off,
        }
    }
}

/// What the model states beside an effect. Numbers are in column units.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ReferenceValues {
    /// A threshold that the model says is established in the field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cut_off: Option<f64>,
    /// Without a table: a number's quantiles, as ascending (level, value) pairs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub quantiles: Vec<(f64, f64)>,
    /// Without a table: the share of cases in each category.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shares: Vec<(String, f64)>,
    /// The class rates that the effect is relative to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub base_rates: Vec<f64>,
}

impl ReferenceValues {
    pub fn is_empty(&self) -> bool {
        *self == ReferenceValues::default()
    }
}

/// Shifts in each class's log-odds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FeatureEffect {
    /// The shift from a low value to a high one, centred on the threshold `cut` if the model gave
    /// one.
    Slope {
        shifts: Vec<f64>,
        cut: Option<f64>,
    },
    Categories(Vec<(String, Vec<f64>)>),
    /// The shifts at ascending values of a number: linear between them, and level beyond.
    Curve(Vec<(f64, Vec<f64>)>),
}

impl FeatureEffect {
    /// The shifts of a `Curve` at `value`. `knots` must not be empty.
    pub fn interpolate_curve(knots: &[(f64, Vec<f64>)], value: f64) -> Vec<f64> {
        let index = knots.partition_point(|knot| knot.0 <= value);
        let (low, low_shifts) = &knots[index.saturating_sub(1)];
        let (high, high_shifts) = &knots[index.min(knots.len() - 1)];
        let fraction = match low < high {
            true => (value - low) / (high - low),
            false => 0.0,
        };
        let pairs = low_shifts.iter().zip(high_shifts);
        pairs.map(|(a, b)| a + fraction * (b - a)).collect()
    }

    /// Every vector of shifts, each with one for each class.
    pub fn list_shifts(&self) -> Vec<&[f64]> {
        match self {
            FeatureEffect::Slope { shifts, .. } => vec![shifts],
            FeatureEffect::Categories(entries) => entries.iter().map(|e| &e.1[..]).collect(),
            FeatureEffect::Curve(knots) => knots.iter().map(|knot| &knot.1[..]).collect(),
        }
    }

    /// The log-odds difference between a typical pair of values, as a root mean square over the
    /// classes.
    pub fn compute_magnitude(&self) -> f64 {
        let mean_square =
            |shifts: &[f64]| shifts.iter().map(|s| s * s).sum::<f64>() / shifts.len() as f64;
        match self {
            FeatureEffect::Slope { shifts, .. } => mean_square(shifts).sqrt(),
            FeatureEffect::Categories(_) | FeatureEffect::Curve(_) => {
                let shift_vectors = self.list_shifts();
                let sum_of_squares: f64 = shift_vectors.iter().copied().map(mean_square).sum();
                2.0 * (sum_of_squares / shift_vectors.len().max(1) as f64).sqrt()
            }
        }
    }

    pub fn scale_by(&mut self, factor: f64) {
        let shift_vectors: Vec<&mut Vec<f64>> = match self {
            FeatureEffect::Slope { shifts, .. } => vec![shifts],
            FeatureEffect::Categories(category_shifts) => category_shifts
                .iter_mut()
                .map(|(_, shifts)| shifts)
                .collect(),
            FeatureEffect::Curve(knots) => knots.iter_mut().map(|(_, shifts)| shifts).collect(),
        };
        shift_vectors
            .into_iter()
            .flatten()
            .for_each(|shift| *shift *= factor);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BeliefOverride {
    /// Multiplies the model's effect: -1 reverses it and 0.5 halves it.
    Scaled(f64),
    /// Monotonic constraint: the probability of this class is non-decreasing in the feature,
    /// regardless of the labels.
    Rises(ClassId),
    /// Monotonic constraint: the probability of this class is non-increasing in the feature.
    Falls(ClassId),
}

//! The figures of a report that need the rows, in a form that is stored without them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{cohort::Cohort, leakage::LeakageSuspect};
use crate::metrics::{summary::Metrics, validation::CrossValidation};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// The version of Espalier that computed it.
    pub software_version: String,
    pub cohort: Cohort,
    pub leakage: Vec<LeakageSuspect>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cross_validation: Option<CrossValidation>,
    /// Why `cross_validation` is `None`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cross_validation_error: Option<String>,
    /// By protected column, the cross-validated scores for each of its values.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub subgroups: BTreeMap<String, Vec<(String, Metrics)>>,
}

//! The model's sentence on why a feature bears on a class. It names no threshold, so it holds for
//! every cut that has the same direction.

use serde::{Deserialize, Serialize};

use crate::task::ClassId;

/// The values of a feature that make a class more likely.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FavouredValues {
    Higher,
    Lower,
    Category(String),
}

/// The statement that `values` of `feature` make `class` more likely.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Association {
    pub feature: String,
    pub values: FavouredValues,
    pub class: ClassId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Explanation {
    pub association: Association,
    pub text: String,
    /// The name of the model that wrote `text`.
    pub model: String,
}

impl Explanation {
    /// The text, marked as the model's own.
    pub fn format_quote(&self) -> String {
        format!("In the model's words: \"{}\"", self.text)
    }
}

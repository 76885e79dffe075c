//! The options that control tree growth.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{MAX_DEPTH, TestKind};
use crate::data::Partition;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GrowthMethod {
    /// Espalier's own method
    #[default]
    Guided,
    /// The published method, as a baseline
    Paper,
}

/// How beliefs are got from a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ElicitationMode {
    /// One structured request a node, for capable models
    Ask,
    /// Read next-token scores, for small models
    Probe,
}

/// What a question is scored by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Criterion {
    #[default]
    Gini,
    GainRatio,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GrowthOptions {
    pub depth: u32,
    pub method: GrowthMethod,
    pub tests: Vec<TestKind>,
    pub seed: u64,
    /// The fraction of rows held out.
    pub holdout: f64,
    /// `None` selects the mode that suits the model.
    #[serde(rename = "way")]
    pub elicitation_mode: Option<ElicitationMode>,
    /// Stop splitting once the probability of a class reaches this value.
    pub confidence: Option<f64>,
    pub criterion: Criterion,
    /// The number of question revisions at each node; `None` uses the method's default.
    pub steps: Option<u32>,
    /// The column whose values keep rows on one side of the holdout; `None` detects a repeated id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// The column whose highest values were held out; `None` if rows were held out at random.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holdout_by: Option<String>,
    /// The column of case weights.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight: Option<String>,
    /// Which rows are held out. With a data file, `None` selects them by index, as format 1 does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partition: Option<Partition>,
    #[serde(default, skip_serializing_if = "TreeSize::is_full_depth")]
    pub size: TreeSize,
    /// The fewest working rows in a leaf; `None` scales it to the table.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_leaf: Option<u32>,
}

impl Default for GrowthOptions {
    fn default() -> GrowthOptions {
        GrowthOptions {
            depth: 4,
            method: GrowthMethod::Guided,
            tests: TestKind::list_defaults(),
            seed: 0,
            holdout: 0.2,
            elicitation_mode: None,
            confidence: None,
            criterion: Criterion::Gini,
            steps: None,
            group: None,
            holdout_by: None,
            weight: None,
            partition: None,
            size: TreeSize::Auto,
            min_leaf: None,
        }
    }
}

impl GrowthOptions {
    /// These options with `size`, and with enough depth to hold that many conditions.
    pub fn with_size(self, size: TreeSize) -> GrowthOptions {
        let min_depth = match size {
            TreeSize::Conditions(count) => count.bit_width().min(MAX_DEPTH),
            TreeSize::FullDepth | TreeSize::Auto => 0,
        };
        GrowthOptions {
            size,
            depth: self.depth.max(min_depth),
            ..self
        }
    }
}

/// How many conditions growth may give a tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TreeSize {
    /// Only the depth limits the tree. Stored options without a size, as in format 1, mean this.
    #[default]
    FullDepth,
    /// Selected from the data.
    Auto,
    Conditions(u32),
}

impl TreeSize {
    pub fn is_full_depth(&self) -> bool {
        *self == TreeSize::FullDepth
    }
}

impl fmt::Display for TreeSize {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            TreeSize::FullDepth => f.write_str("as many conditions as the depth allows"),
            TreeSize::Auto => f.write_str("what the data supports"),
            TreeSize::Conditions(1) => f.write_str("1 condition"),
            TreeSize::Conditions(count) => write!(f, "{count} conditions"),
        }
    }
}

/// The number of splits in a complete tree with `level_count` levels of tests.
pub fn count_complete_splits(level_count: u32) -> u32 {
    2_u32.saturating_pow(level_count) - 1
}

//! The stored form of a test.

use serde::{Deserialize, Serialize};

use super::answer_classifier::AnswerClassifier;
use crate::tree::Side;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SplitTest {
    /// The tested feature, or the name of a checklist. [`SplitTest::list_features`] gives the
    /// features that are read.
    pub feature: String,
    #[serde(flatten)]
    pub predicate: Predicate,
    /// The side for a missing value, an unseen category or an unparsable answer.
    pub missing: Side,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Predicate {
    /// Yes if the value is above the threshold.
    Threshold {
        threshold: f64,
    },
    /// A category in neither list is treated as missing.
    Category {
        yes: Vec<String>,
        no: Vec<String>,
    },
    /// Yes if the value is missing.
    Missing,
    /// Yes if the text contains any of `phrases`, ignoring ASCII case.
    Mentions {
        phrases: Vec<String>,
    },
    /// Yes if the model's probability of "yes" is above `cutoff`, which was fitted to `model`.
    Question {
        question: String,
        cutoff: f64,
        model: String,
        /// `false` in a test from format 1 or 2, whose cut-off was fitted to truncated texts.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        reads_whole_text: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        classifier: Option<Box<AnswerClassifier>>,
    },
    Similar(PhraseContrast),
    /// Yes if the points of the satisfied `items` total `at_least` or more.
    Points {
        items: Vec<ChecklistItem>,
        at_least: u32,
    },
}

/// Yes if the text's mean cosine similarity to the `yes` phrases exceeds that to the `no` phrases
/// by more than `margin`, under `encoder`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PhraseContrast {
    pub yes: Vec<String>,
    pub no: Vec<String>,
    pub margin: f64,
    /// Whether each side takes its greatest similarity instead of the mean.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub nearest: bool,
    pub encoder: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChecklistItem {
    #[serde(flatten)]
    pub condition: Condition,
    pub points: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestKind {
    Threshold,
    Category,
    Mentions,
    Question,
    Missing,
    Points,
    Similar,
}

/// A test with the side that a case must take.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Condition {
    pub test: SplitTest,
    pub side: Side,
}

impl TestKind {
    pub const ALL: &[TestKind] = &[
        TestKind::Threshold,
        TestKind::Category,
        TestKind::Mentions,
        TestKind::Question,
        TestKind::Missing,
        TestKind::Points,
        TestKind::Similar,
    ];

    /// The kinds that growth takes unless `--tests` lists others.
    pub fn list_defaults() -> Vec<TestKind> {
        let kinds = TestKind::ALL.iter().copied();
        kinds.filter(|&kind| kind != TestKind::Points).collect()
    }

    /// The name used by `--tests` and in stored files.
    pub fn get_name(self) -> &'static str {
        match self {
            TestKind::Threshold => "threshold",
            TestKind::Category => "category",
            TestKind::Mentions => "mentions",
            TestKind::Question => "question",
            TestKind::Missing => "missing",
            TestKind::Points => "points",
            TestKind::Similar => "similar",
        }
    }

    /// Whether a row is routed by a score that a model or an encoder gave, and the state records.
    pub fn needs_recorded_scores(self) -> bool {
        matches!(self, TestKind::Question | TestKind::Similar)
    }
}

impl Condition {
    /// Whether a case with a missing value satisfies the condition.
    pub fn accepts_missing(&self) -> bool {
        self.side == self.test.missing
    }
}

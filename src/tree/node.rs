//! A tree node: its estimate, its split or stop reason, and the expert's annotations.

use std::{collections::BTreeMap, fmt};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Annotation, Belief, Explanation, Side, SplitTest};
use crate::{task::ClassId, util::text::format_percent};

/// One probability for each class, summing to 1.
pub type Probs = Vec<f64>;

pub fn compute_gini(probs: &[f64]) -> f64 {
    1.0 - probs.iter().map(|p| p * p).sum::<f64>()
}

/// The size, label counts and class probabilities of the cases that reach a node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeEstimate {
    /// The fraction of all cases that reach the node.
    pub share: f64,
    /// The number of training rows that reach the node; `None` for a task with no data.
    pub rows: Option<u32>,
    /// The label counts of those rows, by class.
    pub counts: Vec<u32>,
    /// The sums of those labels' case weights. Empty without weights.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub label_weights: Vec<f64>,
    /// The class probabilities from the model's beliefs alone; `None` if no model was queried.
    #[serde(rename = "model")]
    pub prior_probs: Option<Probs>,
    /// The class probabilities that combine the beliefs and the labels.
    pub probs: Probs,
}

impl NodeEstimate {
    /// `weight` is `None` for every row of an unweighted table.
    pub fn add_label(&mut self, class: ClassId, weight: Option<f64>) {
        self.counts[class] += 1;
        if let Some(weight) = weight {
            self.label_weights.resize(self.counts.len(), 0.0);
            self.label_weights[class] += weight;
        }
    }

    /// By class. Without weights, the label counts.
    pub fn list_label_weights(&self) -> Vec<f64> {
        match self.label_weights.is_empty() {
            true => self.counts.iter().map(|&count| count.into()).collect(),
            false => self.label_weights.clone(),
        }
    }

    pub fn count_labels(&self) -> u32 {
        self.counts.iter().fold(0, |sum, n| sum.saturating_add(*n))
    }

    /// As in "61%", or "~61%" if no labelled row reaches the node.
    pub fn format_probability(&self, probability: f64) -> String {
        let marker = if self.count_labels() == 0 { "~" } else { "" };
        format!("{marker}{}", format_percent(probability))
    }

    /// As in "61%", or "about 61%, unchecked" if no labelled row reaches the node.
    pub fn describe_probability(&self, probability: f64) -> String {
        match self.count_labels() {
            0 => format!("about {}, unchecked", format_percent(probability)),
            _ => format_percent(probability),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    Model(String),
    Data,
    Expert(String),
}

impl fmt::Display for Author {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Author::Model(name) | Author::Expert(name) => f.write_str(name),
            Author::Data => f.write_str("the data"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Split {
    pub test: SplitTest,
    pub by: Author,
    /// What chose the test. Must not contain row data, because exports include it.
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    #[serde(flatten)]
    pub split: Split,
    /// Indexed by [`Side`]: no, then yes.
    pub branches: [NodeEstimate; 2],
    /// The decrease in impurity for each of the node's rows, under the growth method's criterion.
    pub gain: f64,
}

impl Candidate {
    pub fn with_author(mut self, author: Author) -> Candidate {
        self.split.by = author;
        self
    }

    /// The side that receives every row, if the other side is empty.
    pub fn find_sole_side(&self) -> Option<Side> {
        let is_empty = |side: Side| self.branches[side as usize].rows == Some(0);
        Side::BOTH
            .into_iter()
            .find(|side| is_empty(side.opposite()))
    }
}

/// Why a leaf is not split.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    Depth,
    TooFew,
    SmallGain,
    Confident,
    NoTest,
    /// The tree has as many conditions as its size allows.
    Size,
    /// The cross-validated AUC is within chance at every size.
    NoSignal,
    /// No row is labelled, and the model dismissed every feature.
    NoPrior,
    Pruned,
    /// Step mode: the candidates are computed and the expert has not yet chosen one.
    Waiting,
}

impl StopReason {
    /// A clause that completes "a leaf, as ...".
    pub fn get_description(self) -> &'static str {
        match self {
            StopReason::Depth => "it is as deep as was asked for",
            StopReason::TooFew => "too few cases reach it",
            StopReason::SmallGain => "no split would tell much more",
            StopReason::Confident => "one class is already very likely",
            StopReason::NoTest => "no usable test was found",
            StopReason::Size => "the tree has reached its size",
            StopReason::NoSignal => "no tree beat chance under cross-validation",
            StopReason::NoPrior => {
                "the model recognises no feature; describe the features or label some rows"
            }
            StopReason::Pruned => "it was pruned",
            StopReason::Waiting => "it is waiting for your choice",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeKind {
    /// Pending growth down to `depth`. It is part of the state, so growth resumes after a restart.
    Open {
        depth: u32,
    },
    Failed {
        depth: u32,
        cause: String,
    },
    Leaf(StopReason),
    Split(Split),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    pub by: String,
    pub at: Timestamp,
}

impl Approval {
    /// As in "Ann, Bo and Cy", where `format_approval` gives the text for each.
    pub fn format_list<'a>(
        approvals: impl IntoIterator<Item = &'a Approval>,
        format_approval: impl FnMut(&'a Approval) -> String,
    ) -> String {
        let items: Vec<String> = approvals.into_iter().map(format_approval).collect();
        match items.split_last() {
            Some((last, earlier @ [_, ..])) => format!("{} and {last}", earlier.join(", ")),
            _ => items.concat(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub kind: NodeKind,
    pub estimate: NodeEstimate,
    /// Candidate splits, best first.
    pub candidates: Vec<Candidate>,
    /// The beliefs elicited in this node's context. The root's are the survey.
    pub beliefs: Vec<Belief>,
    /// May describe an earlier test, so it is read through `TreeState::find_explanation`.
    pub(super) explanation: Option<Explanation>,
    /// The expert's override of a leaf's probabilities. No job modifies it.
    pub probs_override: Option<Probs>,
    /// The expert's override of a leaf's predicted class.
    pub decision_override: Option<ClassId>,
    pub note: String,
    /// The expert's instruction to the model for this subtree.
    pub steer: String,
    /// Who last set each annotation. Earlier formats do not record it.
    pub annotation_authors: BTreeMap<Annotation, String>,
    /// A lock applies to the whole subtree.
    pub locked: bool,
    /// The latest approval.
    pub approval: Option<Approval>,
    /// The other approvers' approvals, oldest first.
    pub earlier_approvals: Vec<Approval>,
}

impl Node {
    pub fn new(kind: NodeKind, estimate: NodeEstimate) -> Node {
        Node {
            kind,
            estimate,
            candidates: vec![],
            beliefs: vec![],
            explanation: None,
            probs_override: None,
            decision_override: None,
            note: String::new(),
            steer: String::new(),
            annotation_authors: BTreeMap::new(),
            locked: false,
            approval: None,
            earlier_approvals: vec![],
        }
    }

    pub fn get_split(&self) -> Option<&Split> {
        match &self.kind {
            NodeKind::Split(split) => Some(split),
            _ => None,
        }
    }

    pub fn get_test(&self) -> Option<&SplitTest> {
        self.get_split().map(|split| &split.test)
    }

    pub fn get_annotation_author(&self, annotation: Annotation) -> Option<&str> {
        self.annotation_authors.get(&annotation).map(String::as_str)
    }

    pub fn is_leaf(&self) -> bool {
        self.get_split().is_none()
    }

    pub fn is_unfinished(&self) -> bool {
        matches!(self.kind, NodeKind::Open { .. } | NodeKind::Failed { .. })
    }

    /// One for each approver, oldest first.
    pub fn list_approvals(&self) -> impl Iterator<Item = &Approval> {
        self.earlier_approvals.iter().chain(&self.approval)
    }

    /// Keeps the approvals of other approvers, and replaces one by the same approver.
    pub(super) fn add_approval(&mut self, approval: &Approval) {
        let previous = self.approval.replace(approval.clone());
        self.earlier_approvals.extend(previous);
        self.earlier_approvals
            .retain(|earlier| earlier.by != approval.by);
    }

    pub(super) fn clear_approvals(&mut self) {
        (self.approval, self.earlier_approvals) = (None, vec![]);
    }

    pub fn is_open(&self) -> bool {
        matches!(self.kind, NodeKind::Open { .. })
    }
}

//! The commands that a front end can send.

use std::path::PathBuf;

use super::ConfirmationTicket;
use crate::{
    data::RowIndex,
    export::{ExportFormat, ExportOptions},
    llm::LlmSettings,
    questions::AnswerRoute,
    task::{ClassId, FeatureRole},
    tree::{
        BeliefOverride, Condition, DecisionPolicy, GrowthMethod, GrowthOptions, NodeId, Probs,
        Side, Split, SplitTest, TestKind, TreeEvent, TreeSize, VetoTarget,
    },
};

#[derive(Clone, Debug)]
pub struct RefinementRequest {
    pub node: NodeId,
    /// Options for this search only. The session's options are unchanged.
    pub options: GrowthOptions,
    /// A split chosen by the user, which ends the search.
    pub chosen_split: Option<Split>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RuleCommand {
    /// Distils rules from the rows that reach a node. A count of `None` selects the elbow of the
    /// validation curve.
    Distill(NodeId, Option<usize>),
    Resize(usize),
    Veto(usize, String),
    RemoveVeto(usize),
    SetConditions(usize, Vec<Condition>),
    /// Whether the session predicts with the rules or with its tree.
    UseForPrediction(bool),
    /// Fits the weight that blends the LLM's predictions with the rules'.
    FitBlendWeight,
}

/// A thread is given by its index. None of these withdraws an approval.
#[derive(Clone, Debug, PartialEq)]
pub enum ReviewCommand {
    /// Sets the name on later steps and comments.
    SetAuthor(String),
    Comment(NodeId, String),
    Reply(usize, String),
    Resolve(usize),
}

/// A manual edit. It needs no LLM, and is one undo step.
#[derive(Clone, Debug, PartialEq)]
pub enum TreeEdit {
    /// Sets the node's split, keeping the descendants that remain valid.
    Split(NodeId, Split),
    /// Like `Split`, after the event that records the scores of a `similar` test.
    ScoredSplit(NodeId, Split, Box<TreeEvent>),
    /// Splits the node on the named feature, with that feature's best test.
    ForceFeature(NodeId, String),
    /// Splits the node on the first threshold test, its yes child on the second, and so on.
    SplitIntoBands(NodeId, Vec<SplitTest>),
    /// Orders a feature's categories from lowest to highest; `None` makes them unordered.
    SetCategoryOrder(String, Option<Vec<String>>),
    SetMissingSide(NodeId, Side),
    Prune(NodeId),
    /// Inserts the rule with this index as a branch at the node.
    GraftRule(NodeId, usize),
    Veto {
        node: NodeId,
        target: VetoTarget,
        reason: String,
    },
    RemoveVeto(usize),
    OverrideProbabilities(NodeId, Option<Probs>),
    OverrideDecision(NodeId, Option<ClassId>),
    SetNote(NodeId, String),
    SetLocked(NodeId, bool),
    OverrideBelief(String, Option<BeliefOverride>),
    /// Overrides a belief, and grows the tree again around the expert's work.
    CorrectBelief(String, BeliefOverride),
    SetFeatureRole(String, FeatureRole),
    DeriveFeature {
        name: String,
        formula: String,
    },
    /// Sets the prior probability of each class.
    SetClassRates(Probs),
    SetDecisionPolicy(DecisionPolicy),
    /// Sets the options, and prunes the tree to a lower depth.
    SetGrowthOptions(Box<GrowthOptions>),
    /// Sets the allowed kinds of test, and grows the tree again around the expert's work.
    SetTestKinds(Vec<TestKind>),
    /// Prunes or grows the tree to this size, keeping locks and the expert's own tests.
    Resize(TreeSize),
}

#[derive(Clone, Debug)]
pub enum Command {
    Edit(TreeEdit),
    /// Splits each leaf at or below a node once.
    GrowLevel(NodeId),
    /// Grows the leaves at or below a node, up to the session's depth and size.
    GrowAll(NodeId),
    /// Grows a new tree, or resumes the open and failed nodes of an existing one.
    FinishGrowth,
    /// Discards a node's unlocked descendants and grows them again.
    Regrow(NodeId),
    /// Sets an LLM instruction for a subtree. It moves the tests of the features that it names or,
    /// if it names none, regrows the subtree. Both keep the expert's work.
    Steer(NodeId, String),
    /// Pauses or resumes the jobs. Resuming never grants a pending request.
    SetPaused(bool),
    /// Grants the pending confirmation, or accepts the proposal, that has this ticket.
    Confirm(ConfirmationTicket),
    /// Rejects the proposal that has this ticket.
    RejectProposal(ConfirmationTicket),
    /// Cancels growth and user-requested jobs. Open nodes become leaves.
    Stop,
    SetStepMode(bool),
    /// Proposes new probabilities, optionally after adding the rows of another data file.
    Calibrate {
        node: NodeId,
        method: GrowthMethod,
        learning_rate: f64,
        extra_data_path: Option<PathBuf>,
    },
    /// Proposes better tests for a node and the splits below it.
    Refine(Box<RefinementRequest>),
    /// Stops the refinement search, and proposes the best test found so far.
    StopRefining,
    Rules(RuleCommand),
    /// Accepts the current proposal without displaying it.
    AcceptProposal,
    /// Finds the next row to label, skipping the given row.
    SuggestRow(Option<RowIndex>),
    LabelRow(RowIndex, Option<ClassId>),
    Review(ReviewCommand),
    /// Approves `node`, or the whole tree if it is `None`.
    Approve {
        node: Option<NodeId>,
        approver: String,
    },
    /// Cross-validates in this many folds, and again after each change. `None` keeps the count.
    CrossValidate(Option<usize>),
    /// Cross-validates each size of tree, for the size view.
    ComputeSizeCurves,
    /// Scores the holdout rows, and records the evaluation in the journal.
    EvaluateHoldout(AnswerRoute),
    Undo,
    Redo,
    SetModel(LlmSettings),
    /// Proposes replacing the session's data with a modified file.
    ReplaceDataFile(PathBuf),
    /// Sets the new path of a data file that has moved.
    RelocateDataFile(PathBuf),
    Export {
        path: PathBuf,
        format: ExportFormat,
        options: ExportOptions,
        force: bool,
    },
    ExportLabels {
        path: PathBuf,
        force: bool,
    },
    CopyForReview(PathBuf),
}

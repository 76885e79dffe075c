//! The state of a session. It is read-only outside [`TreeState::apply`].

use std::{
    collections::{BTreeMap, HashSet},
    ops::Index,
    sync::Arc,
};

use super::{
    Approval, BeliefOverride, CommentThread, DecisionPolicy, GrowthOptions, Node, NodeEstimate,
    NodeId, NodeKind, Probs, QuestionAnswers, RuleSet, StopReason, Veto, node_map::NodeMap,
};
use crate::{
    data::{DataSource, Dataset, RowIndex},
    task::{ClassId, Task},
};

/// Clones share their large fields, so the cost of a clone is independent of the size of the tree.
#[derive(Clone, Debug, PartialEq)]
pub struct TreeState {
    pub(super) task: Arc<Task>,
    pub(super) options: Arc<GrowthOptions>,
    pub(super) sources: Vec<DataSource>,
    pub(super) nodes: NodeMap,
    pub(super) belief_overrides: BTreeMap<String, BeliefOverride>,
    pub(super) vetoes: Vec<Veto>,
    pub(super) manual_labels: Arc<BTreeMap<RowIndex, ClassId>>,
    pub(super) policy: DecisionPolicy,
    pub(super) rules: Option<Arc<RuleSet>>,
    pub(super) answers: Arc<QuestionAnswers>,
    pub(super) threads: Arc<Vec<CommentThread>>,
    /// The rows whose entry in `answers` is an estimate, keyed by (feature, question).
    pub(super) estimated_rows: Arc<BTreeMap<(String, String), HashSet<RowIndex>>>,
}

impl TreeState {
    /// A tree with only a root, at the task's class rates or else uniform probabilities.
    pub fn new(task: Task, options: GrowthOptions, sources: Vec<DataSource>) -> TreeState {
        let class_count = task.classes.len();
        let estimate = NodeEstimate {
            share: 1.0,
            rows: None,
            counts: vec![0; class_count],
            label_weights: vec![],
            prior_probs: None,
            probs: task
                .get_class_priors()
                .unwrap_or(vec![1.0 / class_count as f64; class_count]),
        };
        let root = Node::new(NodeKind::Leaf(StopReason::Depth), estimate);
        let mut nodes = NodeMap::default();
        nodes.insert_node(NodeId::ROOT, Arc::new(root));
        TreeState {
            task: Arc::new(task),
            options: Arc::new(options),
            sources,
            nodes,
            belief_overrides: BTreeMap::new(),
            vetoes: vec![],
            manual_labels: Arc::default(),
            policy: DecisionPolicy::default(),
            rules: None,
            answers: Arc::default(),
            threads: Arc::default(),
            estimated_rows: Arc::default(),
        }
    }

    /// The same tree as if no model had been asked.
    pub fn clone_without_beliefs(&self) -> TreeState {
        let mut state = self.clone();
        for (id, _) in self
            .iter_nodes()
            .filter(|(_, node)| !node.beliefs.is_empty())
        {
            state.nodes.update_node(id, |node| node.beliefs.clear());
        }
        state
    }

    pub fn get_task(&self) -> &Task {
        &self.task
    }

    /// The class rates that the survey's model estimated, if it did.
    pub fn get_estimated_rates(&self) -> Option<&[f64]> {
        let survey = self[NodeId::ROOT].beliefs.iter();
        let estimates = survey.filter(|belief| !belief.reference.base_rates.is_empty());
        // Replies arrive in any order, so the choice among them is by name.
        let belief = estimates.min_by_key(|belief| &belief.feature)?;
        Some(&belief.reference.base_rates)
    }

    pub fn get_options(&self) -> &GrowthOptions {
        &self.options
    }

    pub fn get_sources(&self) -> &[DataSource] {
        &self.sources
    }

    pub fn get_belief_overrides(&self) -> &BTreeMap<String, BeliefOverride> {
        &self.belief_overrides
    }

    pub fn get_vetoes(&self) -> &[Veto] {
        &self.vetoes
    }

    pub fn get_policy(&self) -> &DecisionPolicy {
        &self.policy
    }

    pub fn get_answers(&self) -> &QuestionAnswers {
        &self.answers
    }

    /// The labels that the expert entered manually.
    pub fn get_manual_labels(&self) -> &BTreeMap<RowIndex, ClassId> {
        &self.manual_labels
    }

    /// The label of a training row: the manual label if there is one, otherwise the data file's.
    pub fn get_row_label(&self, data: &Dataset, row: RowIndex) -> Option<ClassId> {
        self.manual_labels
            .get(&row)
            .copied()
            .or(data.labels[row as usize])
    }

    pub fn get_node(&self, id: NodeId) -> Option<&Node> {
        self.nodes.get_node(id)
    }

    /// All nodes in breadth-first order.
    pub fn iter_nodes(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.nodes.iter_nodes()
    }

    /// The nodes that are pending growth, in breadth-first order.
    pub fn iter_open_nodes(&self) -> impl Iterator<Item = NodeId> {
        self.nodes.iter_open_ids()
    }

    pub fn count_nodes(&self) -> usize {
        self.nodes.count_nodes()
    }

    /// `subtree_root` and its descendants in pre-order, with the no side before the yes side.
    pub fn iter_subtree(&self, subtree_root: NodeId) -> impl Iterator<Item = (NodeId, &Node)> {
        let mut stack = vec![subtree_root];
        std::iter::from_fn(move || {
            let id = stack.pop()?;
            let node = self.get_node(id)?;
            if !node.is_leaf() {
                stack.extend(id.get_children().into_iter().rev());
            }
            Some((id, node))
        })
    }

    /// A leaf's probabilities, or the size-weighted mean of the leaves below an inner node.
    pub fn compute_probs(&self, id: NodeId) -> Probs {
        let node = &self[id];
        if node.is_leaf() {
            return node
                .probs_override
                .as_ref()
                .unwrap_or(&node.estimate.probs)
                .clone();
        }
        let [no, yes] = id.get_children().map(|child| self[child].estimate.share);
        let yes_weight = if no + yes > 0.0 {
            yes / (no + yes)
        } else {
            0.5
        };
        let [no, yes] = id.get_children().map(|child| self.compute_probs(child));
        no.iter()
            .zip(yes)
            .map(|(no, yes)| no + yes_weight * (yes - no))
            .collect()
    }

    /// Whether node `id` or one of its ancestors is locked.
    pub fn is_locked(&self, id: NodeId) -> bool {
        id.iter_from_root()
            .any(|ancestor| self.get_node(ancestor).is_some_and(|node| node.locked))
    }

    /// The locked node that prevents changing the test of node `id`: an ancestor, the node itself
    /// or a descendant.
    pub fn find_blocking_lock(&self, id: NodeId) -> Option<NodeId> {
        let mut related_ids = id
            .iter_from_root()
            .chain(self.iter_subtree(id).map(|(id, _)| id));
        related_ids.find(|&id| self.get_node(id).is_some_and(|node| node.locked))
    }

    pub fn is_growing(&self) -> bool {
        self.iter_open_nodes().next().is_some()
    }

    /// The last of [`TreeState::list_approvals`].
    pub fn get_tree_approval(&self) -> Option<&Approval> {
        self.list_approvals().pop()
    }

    /// As in "approved by Ann and Bo"; `None` for a draft.
    pub fn format_approvers(&self) -> Option<String> {
        let names = Approval::format_list(self.list_approvals(), |approval| approval.by.clone());
        self.get_tree_approval()
            .map(|_| format!("approved by {names}"))
    }

    /// The latest approval by each approver of the tree, oldest first; empty for a draft.
    ///
    /// The approvers are those who approved every node. If nobody did, they are all those who
    /// approved a node.
    pub fn list_approvals(&self) -> Vec<&Approval> {
        if self.nodes.count_approved_nodes() < self.count_nodes() {
            return vec![];
        }
        let mut by_name: BTreeMap<&str, (&Approval, usize)> = BTreeMap::new();
        for approval in self
            .iter_nodes()
            .flat_map(|(_, node)| node.list_approvals())
        {
            let (latest, node_count) = by_name.entry(&approval.by).or_insert((approval, 0));
            *latest = std::cmp::max_by_key(*latest, approval, |approval| approval.at);
            *node_count += 1;
        }
        let covers_tree = |node_count: usize| node_count == self.count_nodes();
        if by_name.values().any(|(_, count)| covers_tree(*count)) {
            by_name.retain(|_, (_, count)| covers_tree(*count));
        }
        let mut approvals: Vec<_> = by_name.into_values().map(|(latest, _)| latest).collect();
        approvals.sort_by_key(|approval| approval.at);
        approvals
    }
}

impl Index<NodeId> for TreeState {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        self.get_node(id).expect("the node id must exist")
    }
}

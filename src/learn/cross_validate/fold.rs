//! Grows a tree on one fold's training rows, and scores it on the fold's validation rows.

use std::{collections::BTreeMap, sync::Arc};

use super::partition::{FoldRows, LabelledRow};
use crate::{
    data::{Dataset, RowIndex},
    learn::{
        error::LearnError,
        estimates::reestimate_subtree,
        grow::{builder::TreeBuilder, frontier::Frontier},
        job_context::JobContext,
        learner::Learner,
        size::{limit::SizeLimit, objective::to_prediction_group},
    },
    metrics::PredictionGroup,
    tree::{GrowthOptions, NodeId, TreeEvent, TreeState, Veto},
    util::job_handle::{Cancelled, JobHandle},
};

/// A copy of some rows with a learner of its own, so that no validation label reaches any fit.
pub struct Fold {
    pub learner: Learner,
    /// An ungrown tree with the session's survey, directions and decision policy.
    pub state: TreeState,
    pub data: Arc<Dataset>,
    /// Indices into `data`.
    pub validation: Vec<LabelledRow>,
}

impl Fold {
    /// `keeps_veto` selects the vetoes of `state` that apply in the fold.
    pub fn new(
        source: &Dataset,
        state: &TreeState,
        rows: &FoldRows,
        unlabelled_rows: &[RowIndex],
        keeps_veto: fn(&Veto) -> bool,
    ) -> Result<Fold, LearnError> {
        let training = rows.training.iter().map(|&(row, class)| (row, Some(class)));
        let hidden_rows = unlabelled_rows
            .iter()
            .chain(rows.validation.iter().map(|(row, _)| row));
        let (source_rows, labels): (Vec<_>, Vec<_>) =
            training.chain(hidden_rows.map(|&row| (row, None))).unzip();
        let working_count = (rows.training.len() + unlabelled_rows.len()) as RowIndex;
        let data = Arc::new(Dataset {
            labels,
            working_rows: (0..working_count).collect(),
            ..source.select_rows(&source_rows)
        });
        let scale_to_fold = |row_count| {
            (f64::from(row_count) * f64::from(working_count) / source.working_rows.len() as f64)
                .ceil() as u32
        };
        let options = GrowthOptions {
            min_leaf: state.get_options().min_leaf.map(scale_to_fold),
            ..state.get_options().clone()
        };
        let survey = TreeEvent::Believed {
            node: NodeId::ROOT,
            beliefs: state[NodeId::ROOT].beliefs.clone(),
        };
        Ok(Fold {
            learner: Learner::new(Some(data.clone())),
            state: state
                .to_ungrown(options, keeps_veto)
                .with_events(&[survey])?,
            data,
            validation: (working_count..)
                .zip(rows.validation.iter().map(|(_, class)| *class))
                .collect(),
        })
    }

    /// The fold's tree with its root estimated and open.
    pub fn open_root(&self) -> Result<TreeState, LearnError> {
        Ok(self.state.with_events(&[
            TreeEvent::Estimates(reestimate_subtree(&self.learner, &self.state, NodeId::ROOT)),
            TreeEvent::Opened {
                node: NodeId::ROOT,
                depth: self.state.get_options().depth,
            },
        ])?)
    }

    /// Grows the open nodes of `state` under `size_limit`, and returns the tree as it was at the
    /// start and after each split.
    pub fn grow_trees(
        &self,
        mut state: TreeState,
        size_limit: SizeLimit,
        handle: &JobHandle,
    ) -> Result<Vec<TreeState>, LearnError> {
        // It has a handle of its own, because a pause of growth must not block a score.
        let job = JobContext {
            client: None,
            handle: JobHandle::default(),
            on_event: Box::new(drop),
        };
        let (mut frontier, mut trees) = (Frontier::default(), vec![state.clone()]);
        while state.is_growing() {
            if handle.is_cancelled() {
                return Err(Cancelled.into());
            }
            let builder = TreeBuilder::new(&self.learner, &state).without_suggestions();
            for node in state.iter_open_nodes() {
                if !frontier.has_proposal(node) {
                    frontier
                        .insert_proposal(node, builder.propose_split(node, &job, |_| size_limit)?);
                }
            }
            if let Some(event) = frontier.pop_event(&state) {
                let is_split = matches!(event, TreeEvent::Split { .. });
                state.apply(event)?;
                trees.extend(is_split.then(|| state.clone()));
            }
        }
        Ok(trees)
    }

    /// The validation labels in each leaf of `tree` that has any, with the leaf's probabilities.
    pub fn predict_validation_rows(&self, tree: &TreeState) -> Vec<PredictionGroup> {
        let rows: Vec<RowIndex> = self.validation.iter().map(|(row, _)| *row).collect();
        let leaves = tree.route_to_leaves(tree.make_routing_context(&self.data.table), &rows);
        let mut groups = BTreeMap::new();
        for (leaf, &(row, class)) in leaves.into_iter().zip(&self.validation) {
            let group = groups.entry(leaf).or_insert_with(|| {
                let mut group = to_prediction_group(&tree[leaf].estimate);
                group.counts.fill(0);
                group.weights.clear();
                group
            });
            group.add_row(class, self.data.get_weight(row));
        }
        groups.into_values().collect()
    }
}

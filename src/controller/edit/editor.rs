//! The primitives of an edit: setting a split, and repairing the subtree below it.

use crate::{
    controller::{ControllerError, data_state::DataState},
    learn::{self, Learner, has_directions},
    questions::answer_path_questions,
    tree::{
        Author, Candidate, Checklist, InvalidEvent, NodeId, NodeKind, Side, Split, StopReason,
        TreeEvent, TreeState, TreeTransaction,
    },
    util::job_handle::JobHandle,
};

pub enum EditError {
    /// The edit needs a fit, and the editor may not block.
    WouldBlock,
    Failed(ControllerError),
}

impl<E: Into<ControllerError>> From<E> for EditError {
    fn from(error: E) -> EditError {
        EditError::Failed(error.into())
    }
}

pub fn reject<T>(reason: impl Into<String>) -> Result<T, EditError> {
    Ok(ControllerError::reject(reason)?)
}

pub struct TreeEditor<'a> {
    pub original_state: &'a TreeState,
    pub data: &'a DataState,
    pub user_name: &'a str,
    pub transaction: TreeTransaction,
    /// Whether the edit can be saved before the estimates that it changes.
    pub has_deferred_refit: bool,
    may_block: bool,
}

impl<'a> TreeEditor<'a> {
    pub fn new(
        state: &'a TreeState,
        data: &'a DataState,
        user_name: &'a str,
        may_block: bool,
    ) -> TreeEditor<'a> {
        TreeEditor {
            original_state: state,
            data,
            user_name,
            transaction: TreeTransaction::new(state),
            has_deferred_refit: false,
            may_block,
        }
    }

    pub fn get_state(&self) -> &TreeState {
        self.transaction.get_state()
    }

    pub fn apply_event(&mut self, event: TreeEvent) -> Result<(), InvalidEvent> {
        self.transaction.apply(event)
    }

    pub fn get_author(&self) -> Author {
        Author::Expert(self.user_name.into())
    }

    /// The learner, for work that is slow even with a cached teacher model.
    pub fn get_blocking_learner(&self) -> Result<&'a Learner, EditError> {
        let learner = self.data.get_learner()?;
        self.may_block
            .then_some(learner)
            .ok_or(EditError::WouldBlock)
    }

    /// The learner, for work that is fast if the teacher model is cached.
    pub fn get_learner(&self) -> Result<&'a Learner, EditError> {
        match self.data.get_learner()? {
            learner if learner.is_cache_warm(self.get_state()) => Ok(learner),
            _ => self.get_blocking_learner(),
        }
    }

    /// Like [`Self::get_blocking_learner`], but `None` if the data is not available.
    pub fn find_blocking_learner(&self) -> Result<Option<&'a Learner>, EditError> {
        let has_data = self.data.get_learner().is_ok();
        has_data.then(|| self.get_blocking_learner()).transpose()
    }

    /// Re-estimates the tree now if that is fast, and otherwise after the edit is saved. With a
    /// fixed direction the edit must wait, because the new estimates can contradict it.
    pub fn reestimate_or_defer(&mut self) -> Result<(), EditError> {
        match self.reestimate_subtree(NodeId::ROOT) {
            Err(EditError::WouldBlock) if !has_directions(self.get_state()) => {
                self.has_deferred_refit = true;
                Ok(())
            }
            result => result,
        }
    }

    pub fn reestimate_subtree(&mut self, subtree_root: NodeId) -> Result<(), EditError> {
        let estimates =
            learn::reestimate_subtree(self.get_learner()?, self.get_state(), subtree_root);
        Ok(self.apply_event(TreeEvent::Estimates(estimates))?)
    }

    pub fn set_split(&mut self, node: NodeId, split: Split) -> Result<String, EditError> {
        self.get_state().require_node(node)?;
        let test = &split.test;
        if !test.is_valid_for(self.get_state().get_task()) {
            return Err(InvalidEvent::FeatureTypeMismatch(test.feature.clone()).into());
        }
        let label = self.get_state().format_known_values(node, test, Side::Yes);
        // The node's current test may be adjusted even if it has been vetoed since.
        let is_current_test = self.get_state()[node]
            .get_test()
            .is_some_and(|current_test| {
                current_test.feature == test.feature && current_test.predicate == test.predicate
            });
        if !is_current_test && let Some(veto) = self.get_state().find_veto(node, test) {
            let veto_description = veto.format_target(self.get_state().get_task());
            return reject(format!(
                "{veto_description} is vetoed; lift that veto first"
            ));
        }
        if !is_current_test
            && let Some(feature) = self.get_state().find_excluded_feature(node, test)
        {
            return reject(format!("{feature} is barred from splits"));
        }
        if self.get_state().find_implied_side(node, test).is_some() {
            return reject(format!("the path to node {node} already settles {label}"));
        }
        // If the node was open or waiting in step mode, growth continues below the new split.
        let depth = match self.get_state()[node].kind {
            NodeKind::Open { depth } => depth,
            NodeKind::Leaf(StopReason::Waiting) => self.get_state().get_options().depth,
            _ => 0,
        };
        match self.get_learner() {
            Ok(learner) => {
                let candidate = Candidate {
                    split: split.clone(),
                    ..learn::evaluate_test(learner, self.get_state(), node, test)
                };
                if candidate.find_sole_side().is_some() {
                    return reject(format!(
                        "{label} sends every case at node {node} the same way"
                    ));
                }
                self.apply_event(TreeEvent::Split {
                    node,
                    candidate: Box::new(candidate),
                    depth,
                })?;
                match Checklist::from_test(test) {
                    Some(checklist) => {
                        learn::update_checklist_cuts(learner, &mut self.transaction, checklist)?;
                        self.remove_redundant_splits(NodeId::ROOT)?;
                    }
                    None => self.remove_redundant_splits(node)?,
                }
            }
            // Without data a test cannot be scored, so only a recorded candidate can be used,
            // unchanged.
            Err(unavailable_error @ EditError::Failed(ControllerError::DataUnavailable(_))) => {
                let mut recorded_candidates = self.get_state()[node].candidates.iter();
                let candidate = Box::new(
                    recorded_candidates
                        .find(|c| c.split.test == *test)
                        .ok_or(unavailable_error)?
                        .clone(),
                );
                self.apply_event(TreeEvent::MarkedLeaf {
                    node,
                    reason: StopReason::Pruned,
                })?;
                self.apply_event(TreeEvent::Split {
                    node,
                    candidate,
                    depth,
                })?;
            }
            Err(other) => return Err(other),
        }
        Ok(format!("split node {node} on {label}"))
    }

    fn has_all_answers(&self, learner: &Learner) -> bool {
        learner.get_dataset().is_none_or(|data| {
            let state = self.get_state();
            let routing = state.make_routing_context(&data.table);
            answer_path_questions(
                state,
                routing,
                &data.working_rows,
                None,
                &JobHandle::default(),
            )
            .is_ok()
        })
    }

    /// Removes each split below `subtree_root` that sends all rows to one side, and keeps that
    /// side.
    pub fn remove_redundant_splits(&mut self, subtree_root: NodeId) -> Result<(), EditError> {
        let learner = self.get_learner()?;
        loop {
            let estimates = learn::reestimate_subtree(learner, self.get_state(), subtree_root);
            // A row with no answer yet counts as missing, so a side that looks empty may not be.
            let has_all_answers = self.has_all_answers(learner);
            let is_empty_node = |id: NodeId| {
                has_all_answers
                    && estimates
                        .iter()
                        .any(|(other_id, estimate)| *other_id == id && estimate.rows == Some(0))
            };
            let lift_event = self
                .get_state()
                .iter_subtree(subtree_root)
                .skip(1)
                .find_map(|(node, descendant)| {
                    let implied_side = self
                        .get_state()
                        .find_implied_side(node, descendant.get_test()?);
                    let nonempty_side = Side::BOTH
                        .into_iter()
                        .find(|side| is_empty_node(node.get_child(side.opposite())));
                    Some(TreeEvent::Lifted {
                        node,
                        side: implied_side.or(nonempty_side)?,
                    })
                });
            match lift_event {
                Some(lift) => self.apply_event(lift)?,
                None => return Ok(self.apply_event(TreeEvent::Estimates(estimates))?),
            }
        }
    }
}

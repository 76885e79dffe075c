//! Options given on the command line with an existing session or tree: each is applied or refused.

use super::ControllerError;
use crate::{
    learn::{compute_direction_correction, plan_resize},
    session::{JournalEntry, Session, Transaction},
    tree::{
        Criterion, ElicitationMode, GrowthMethod, GrowthOptions, NodeId, NodeKind, StopReason,
        TestKind, TreeEvent, TreeSize, TreeState,
    },
};

/// The options that the user stated. `None` leaves the default, or the session's value.
#[derive(Clone, Debug, Default)]
pub struct OptionOverrides {
    pub depth: Option<u32>,
    pub conditions: Option<u32>,
    pub min_leaf: Option<u32>,
    pub method: Option<GrowthMethod>,
    pub tests: Option<Vec<TestKind>>,
    pub seed: Option<u64>,
    pub holdout: Option<f64>,
    pub way: Option<ElicitationMode>,
    pub confidence: Option<f64>,
    pub criterion: Option<Criterion>,
    pub steps: Option<u32>,
    pub group: Option<String>,
    pub holdout_by: Option<String>,
    pub weight: Option<String>,
}

impl OptionOverrides {
    pub fn apply_to(&self, base: &GrowthOptions) -> GrowthOptions {
        let size = self.conditions.map(TreeSize::Conditions);
        let (stated, base) = (
            self.clone(),
            size.into_iter()
                .fold(base.clone(), GrowthOptions::with_size),
        );
        GrowthOptions {
            depth: stated.depth.unwrap_or(base.depth),
            method: stated.method.unwrap_or(base.method),
            tests: stated.tests.unwrap_or(base.tests),
            seed: stated.seed.unwrap_or(base.seed),
            holdout: stated.holdout.unwrap_or(base.holdout),
            elicitation_mode: stated.way.or(base.elicitation_mode),
            confidence: stated.confidence.or(base.confidence),
            criterion: stated.criterion.unwrap_or(base.criterion),
            steps: stated.steps.or(base.steps),
            group: stated.group.or(base.group),
            holdout_by: stated.holdout_by.or(base.holdout_by),
            weight: stated.weight.or(base.weight),
            partition: base.partition,
            size: base.size,
            min_leaf: stated.min_leaf.or(base.min_leaf),
        }
    }

    /// Refuses a value that contradicts the held-out rows or the splits that `state` already has.
    pub(super) fn check_against(&self, state: &TreeState) -> Result<(), ControllerError> {
        let (current, requested) = (state.get_options(), self.apply_to(state.get_options()));
        let group_column = (current.partition.as_ref())
            .and_then(|partition| partition.identity.group_column.as_ref());
        let is_new_group =
            requested.group != current.group && requested.group.as_ref() != group_column;
        let is_split = !state[NodeId::ROOT].is_leaf();
        refuse_fixed_options([
            ("--holdout", requested.holdout != current.holdout),
            ("--seed", requested.seed != current.seed),
            ("--group", is_new_group),
            ("--holdout-by", requested.holdout_by != current.holdout_by),
            ("--weight", requested.weight != current.weight),
            ("--method", requested.method != current.method && is_split),
        ])
    }

    /// Saves the options as one step, which also prunes or reopens the tree to `depth` and
    /// `conditions`.
    /// Returns a note if the session changed.
    pub(super) fn record_options(
        &self,
        session: &mut Session,
        user: &str,
    ) -> Result<Option<String>, ControllerError> {
        let state = session.get_state();
        let options = self.apply_to(state.get_options());
        let depth = options.depth;
        let is_ungrown =
            session.get_journal().peek_undo_step().is_none() && state[NodeId::ROOT].is_leaf();
        let size = self
            .conditions
            .filter(|_| !is_ungrown)
            .map(TreeSize::Conditions);
        let mut events = plan_resize(state, options, size);
        let resized_state = state.with_events(&events)?;
        events.extend(compute_direction_correction(state, &resized_state).into_event());
        if self.depth.is_some() && !is_ungrown {
            let state = &resized_state;
            let nodes = state.iter_nodes().filter(|(id, node)| match node.kind {
                _ if state.is_locked(*id) => false,
                NodeKind::Leaf(StopReason::Depth) => id.get_depth() < depth,
                NodeKind::Open { depth: pending } | NodeKind::Failed { depth: pending, .. } => {
                    pending != depth
                }
                _ => false,
            });
            events.extend(nodes.map(|(node, _)| TreeEvent::Opened { node, depth }));
        }
        if events.is_empty() {
            return Ok(None);
        }
        let step = match (size, self.depth) {
            (Some(size), _) => format!("set the size to {size}"),
            (None, Some(depth)) => format!("grow to depth {depth}"),
            (None, None) => "change the growth options".into(),
        };
        // A session with a step counts as grown, and would not start growing.
        let step = (!is_ungrown).then_some(step);
        session.record_entries(vec![JournalEntry::Transaction(Transaction::new(
            user, step, events,
        ))])?;
        Ok(Some(
            "The options given apply to the nodes grown from now on; existing splits stay unless they exceed --depth or --conditions.".into(),
        ))
    }
}

/// Fails on the first option whose flag is true.
pub(super) fn refuse_fixed_options(
    options: impl IntoIterator<Item = (&'static str, bool)>,
) -> Result<(), ControllerError> {
    match options.into_iter().find(|(_, is_refused)| *is_refused) {
        Some((option, _)) => ControllerError::reject(format!(
            "{option} cannot be changed for an existing session or tree; leave it out, or grow a new session from the table"
        )),
        None => Ok(()),
    }
}

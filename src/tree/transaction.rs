//! A sequence of events applied to a private copy of the state.

use super::{InvalidEvent, TreeEvent, TreeState};

/// Collects events whose validity or content depends on the earlier ones. The original state is
/// unchanged, so dropping a transaction rolls it back.
#[derive(Clone, Debug)]
pub struct TreeTransaction {
    state: TreeState,
    events: Vec<TreeEvent>,
}

impl TreeTransaction {
    pub fn new(state: &TreeState) -> TreeTransaction {
        TreeTransaction {
            state: state.clone(),
            events: vec![],
        }
    }

    /// The state after the events applied so far.
    pub fn get_state(&self) -> &TreeState {
        &self.state
    }

    /// Applies and collects `event`. An invalid event leaves the transaction unchanged.
    pub fn apply(&mut self, event: TreeEvent) -> Result<(), InvalidEvent> {
        self.state.apply(event.clone())?;
        self.events.push(event);
        Ok(())
    }

    /// Applies and collects `events` in order, and stops at the first invalid one.
    pub fn apply_all(
        &mut self,
        events: impl IntoIterator<Item = TreeEvent>,
    ) -> Result<(), InvalidEvent> {
        events.into_iter().try_for_each(|event| self.apply(event))
    }

    pub fn into_events(self) -> Vec<TreeEvent> {
        self.events
    }
}

impl TreeState {
    /// The state after `events`.
    pub fn with_events(&self, events: &[TreeEvent]) -> Result<TreeState, InvalidEvent> {
        let mut transaction = TreeTransaction::new(self);
        transaction.apply_all(events.iter().cloned())?;
        Ok(transaction.state)
    }
}

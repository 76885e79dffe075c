//! The [`View`] trait: a screen or dialog reads a [`ViewContext`], and responds to input with
//! [`Effect`]s.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::layout::Rect;

use super::{Action, Canvas, Theme};
use crate::{
    controller::{Command, Controller, OpenedSession, RuleCommand, TreeEdit},
    learn::Learner,
    llm::{EncoderSpec, LlmSettings, ModelSpec},
    tree::{Node, NodeId, TreeState},
};

/// Effects in a list run in order, stopping at the first error.
pub enum Effect {
    RunCommand(Command),
    /// Dispatches an action from the command table, as its key would.
    DispatchAction(Action),
    PushView(Box<dyn View>),
    /// Pops the top view.
    CloseView,
    SelectNode(NodeId),
    ShowMessage(String),
    /// Shows an error message, and skips the remaining effects.
    ShowError(String),
    /// Runs the closure on a background thread. Input is queued until it finishes, and Esc discards
    /// its result.
    RunInBackground(
        String,
        Box<dyn FnOnce() -> anyhow::Result<Vec<Effect>> + Send>,
    ),
    /// Runs the closure on its own thread, with the current model's settings. Input is not queued.
    SpawnModelJob(Box<dyn FnOnce(LlmSettings) + Send>),
    /// Closes every view and opens the session. `None` returns to the start screen.
    OpenSession(Option<Box<OpenedSession>>),
    SetTheme {
        name: Option<String>,
        ascii: bool,
    },
    /// Switches to this model, and saves it in the config file.
    SetModel {
        spec: ModelSpec,
        base_url: Option<String>,
    },
    /// Switches to this sentence encoder, and saves it in the config file.
    SetEncoder(EncoderSpec),
    /// Saves the user's name in the config file.
    SaveUserName(String),
    Quit,
}

/// The effects of an action, or the error message to show.
pub type EffectsResult = Result<Vec<Effect>, String>;

impl Effect {
    pub fn needs_data(&self) -> bool {
        use Action::{Calls, Diagram, Help, History, Quit, Search, Zoom};
        match self {
            Effect::DispatchAction(action) => !matches!(
                action,
                Calls | Diagram | Help | History | Quit | Search | Zoom
            ),
            other => matches!(other, Effect::RunCommand(_)),
        }
    }

    pub fn push_view(view: impl View + 'static) -> Effect {
        Effect::PushView(Box::new(view))
    }

    pub fn apply_edit(edit: TreeEdit) -> Effect {
        Effect::RunCommand(Command::Edit(edit))
    }

    pub fn run_rule_command(command: RuleCommand) -> Effect {
        Effect::RunCommand(Command::Rules(command))
    }

    pub fn open_session(opened_session: OpenedSession) -> Effect {
        Effect::OpenSession(Some(Box::new(opened_session)))
    }

    pub fn run_in_background(
        description: impl Into<String>,
        work: impl FnOnce() -> anyhow::Result<Vec<Effect>> + Send + 'static,
    ) -> Effect {
        Effect::RunInBackground(description.into(), Box::new(work))
    }
}

#[derive(Clone, Copy)]
pub struct ViewContext<'a> {
    pub controller: Option<&'a Controller>,
    pub theme: &'a Theme,
    pub user_name: &'a str,
    /// Whether the user supplied `user_name`, which approvals require. Otherwise it is the login
    /// name.
    pub has_signer_name: bool,
    pub selected_node: NodeId,
    /// The animation tick counter.
    pub tick_count: usize,
}

impl<'a> ViewContext<'a> {
    /// Panics if no session is open, so it is only for views that require one.
    pub fn get_controller(&self) -> &'a Controller {
        self.controller.expect("views close with their session")
    }

    pub fn get_state(&self) -> &'a TreeState {
        self.get_controller().get_state()
    }

    /// `None` if the learner is unavailable, or if a job is running and the fit is not cached.
    pub fn get_fitted_learner(&self) -> Option<&'a Learner> {
        let controller = self.get_controller();
        let learner = controller.get_learner().ok()?;
        (!controller.is_running() || learner.is_cache_warm(self.get_state())).then_some(learner)
    }
}

/// Selects the next node in pre-order that satisfies `predicate`, wrapping around from the selected
/// node.
pub fn select_next_matching(
    cx: ViewContext,
    predicate: impl Fn(&Node) -> bool,
) -> Option<Vec<Effect>> {
    let iter_nodes = || cx.get_state().iter_subtree(NodeId::ROOT);
    let mut following_nodes = iter_nodes()
        .skip_while(|(id, _)| *id != cx.selected_node)
        .skip(1)
        .chain(iter_nodes());
    following_nodes
        .find(|(_, node)| predicate(node))
        .map(|(id, _)| vec![Effect::SelectNode(id)])
}

/// A key name and its description, for the footer.
pub type KeyHint = (&'static str, &'static str);

pub trait View: Send {
    /// If this returns no effects for Esc, the view is closed.
    fn handle_key(&mut self, key: KeyEvent, cx: ViewContext) -> Vec<Effect>;

    fn render(&self, canvas: &mut Canvas, area: Rect, cx: ViewContext);

    fn get_key_hints(&self) -> Vec<KeyHint>;

    /// Whether the view covers the whole screen, unlike a dialog.
    fn is_full_screen(&self) -> bool {
        false
    }

    /// Whether a confirmation or proposal dialog may open over this view.
    fn allows_overlay(&self) -> bool {
        false
    }

    /// The list cursor that a click moves. A click on the selected item acts as Enter.
    fn get_cursor_mut(&mut self) -> Option<&mut usize> {
        None
    }

    /// Called after a click has moved the cursor.
    fn handle_cursor_move(&mut self, _cx: ViewContext) {}

    fn handle_paste(&mut self, _text: &str) {}

    /// Whether the view is animating, and needs [`View::handle_tick`] ten times a second.
    fn is_playing(&self) -> bool {
        false
    }

    fn handle_tick(&mut self, _cx: ViewContext) {}
}

/// Moves `cursor` within `len` items. Returns whether `key` is a navigation key.
pub fn move_cursor(cursor: &mut usize, len: usize, key: KeyCode) -> bool {
    const PAGE_SIZE: usize = 10;
    let new_index = match key {
        KeyCode::Up | KeyCode::Char('k') => cursor.saturating_sub(1),
        KeyCode::Down | KeyCode::Char('j') => *cursor + 1,
        KeyCode::PageUp => cursor.saturating_sub(PAGE_SIZE),
        KeyCode::PageDown => *cursor + PAGE_SIZE,
        KeyCode::Home => 0,
        KeyCode::End => len,
        _ => return false,
    };
    *cursor = new_index.min(len.saturating_sub(1));
    true
}

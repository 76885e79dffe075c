//! The event loop. This module is the only part of the TUI that runs controller commands or spawns
//! background tasks.

mod effects;

use std::{
    collections::VecDeque,
    path::PathBuf,
    sync::mpsc,
    time::{Duration, Instant},
};

use crossterm::event::{Event, KeyCode};
use ratatui::buffer::Buffer;

use super::{
    Effect, Theme,
    app::{App, StatusMessage, is_interrupt},
    views::{StartScreen, open_file},
};
use crate::{
    controller::{Controller, DataStatus, SessionRequest, recent},
    llm::LlmSettings,
};

const TICK_INTERVAL: Duration = Duration::from_millis(100);

/// The TUI's startup options, from the command line and the config file.
#[derive(Clone, Default)]
pub struct LaunchOptions {
    pub file: Option<PathBuf>,
    pub request: SessionRequest,
    pub llm_settings: LlmSettings,
    pub user_name: Option<String>,
    pub theme: Option<String>,
    pub no_colour: bool,
    pub ascii: bool,
}

pub enum InputEvent {
    Terminal(Event),
    /// A job or a background task has sent a message.
    Wake,
    Quit,
}

struct BackgroundTask {
    result_receiver: mpsc::Receiver<anyhow::Result<Vec<Effect>>>,
    /// Whether the result is deferred until the session's data has loaded.
    needs_data: bool,
    /// Input events received while the task runs, replayed when it finishes.
    queued_events: VecDeque<Event>,
}

pub struct Tui {
    app: App,
    controller: Option<Controller>,
    launch_options: LaunchOptions,
    background_task: Option<BackgroundTask>,
    sender: mpsc::Sender<InputEvent>,
    receiver: mpsc::Receiver<InputEvent>,
    last_tick: Instant,
    shown_recovery_count: usize,
    should_quit: bool,
}

impl Tui {
    pub fn new(mut launch_options: LaunchOptions) -> anyhow::Result<Tui> {
        let (sender, receiver) = mpsc::channel();
        let file = launch_options.file.take();
        let app = App::new(
            load_theme(&launch_options)?,
            launch_options.user_name.clone(),
        );
        let mut tui = Tui {
            app,
            controller: None,
            launch_options,
            background_task: None,
            sender,
            receiver,
            last_tick: Instant::now(),
            shown_recovery_count: 0,
            should_quit: false,
        };
        let mut effects = vec![Effect::push_view(StartScreen::new(
            tui.launch_options.request.clone(),
        ))];
        effects.extend(file.map(|path| {
            open_file(
                path,
                tui.launch_options.request.clone(),
                tui.app.get_user_name(),
            )
        }));
        tui.run_effects(effects);
        Ok(tui)
    }

    pub fn clone_sender(&self) -> mpsc::Sender<InputEvent> {
        self.sender.clone()
    }

    pub fn get_controller(&self) -> Option<&Controller> {
        self.controller.as_ref()
    }

    pub fn has_quit(&self) -> bool {
        self.should_quit
    }

    /// Whether a job or a background task can make progress without user input.
    pub fn has_running_work(&self) -> bool {
        self.has_background_task() || self.get_controller().is_some_and(Controller::is_running)
    }

    /// Whether a background task is pending. Input events are queued until it finishes.
    pub fn has_background_task(&self) -> bool {
        self.background_task.is_some()
    }

    /// The key hints for the footer.
    pub fn get_key_hints(&self) -> Vec<super::KeyHint> {
        self.app.get_key_hints(self.get_controller())
    }

    pub fn render(&mut self, buffer: &mut Buffer) {
        self.app.render(buffer, self.controller.as_ref());
    }

    /// Waits for input and handles every queued event, so that a burst needs one redraw. Blocks
    /// without a timeout if there is no work or animation.
    pub fn process_inputs(&mut self) {
        let first = match self.has_running_work() || self.app.is_playing() {
            true => self
                .receiver
                .recv_timeout(TICK_INTERVAL.saturating_sub(self.last_tick.elapsed()))
                .ok(),
            false => self.receiver.recv().ok(),
        };
        let inputs: Vec<InputEvent> = first.into_iter().chain(self.receiver.try_iter()).collect();
        for input in inputs {
            match input {
                InputEvent::Terminal(event) => self.handle_event(event),
                InputEvent::Quit => self.should_quit = true,
                InputEvent::Wake => {}
            }
        }
        self.poll_background_work();
        if self.last_tick.elapsed() >= TICK_INTERVAL {
            self.last_tick = Instant::now();
            self.app.handle_tick(self.controller.as_ref());
        }
    }

    pub fn handle_event(&mut self, event: Event) {
        if self.should_quit {
            return;
        }
        match &mut self.background_task {
            Some(_)
                if event
                    .as_key_press_event()
                    .is_some_and(|key| key.code == KeyCode::Esc) =>
            {
                (self.background_task, self.app.status) = (None, None);
            }
            Some(task) if !is_interrupt(&event) => task.queued_events.push_back(event),
            _ => {
                let effects = self.app.handle_event(event, self.controller.as_ref());
                self.run_effects(effects);
            }
        }
    }

    /// Processes job messages, and the background task's result if it is ready.
    fn poll_background_work(&mut self) {
        if let Some(controller) = &mut self.controller {
            let (was_growing, was_refining) = (
                controller.get_state().is_growing(),
                controller.is_refining(),
            );
            let result = controller.process_job_events();
            let message = controller.take_status_message();
            if message.is_some() {
                self.app.workspace.clamp_selection(controller.get_state());
                self.launch_options.llm_settings = controller.get_llm_settings().clone();
            }
            if let Err(error) = result {
                self.app.status = Some(StatusMessage::Error(error.to_string()));
            } else if let Some(message) = message {
                self.app.status = (!message.is_empty()).then_some(StatusMessage::Success(message));
            } else if was_refining && !controller.is_refining() {
                // Clear the status message, which held the estimated call count.
                self.app.status = None;
            } else if was_growing
                && !controller.is_step_mode()
                && controller
                    .get_state()
                    .iter_nodes()
                    .all(|(_, node)| !node.is_unfinished())
            {
                // Those keys mean something else in a view.
                let hint = match self.app.views.is_empty() {
                    true => ". Read it with ↑↓, correct it with e, approve it with A",
                    false => "",
                };
                self.app.status = Some(StatusMessage::Success(format!("grown and saved{hint}")));
            }
        }
        self.show_recovery();
        let ready_task = self
            .background_task
            .as_ref()
            .filter(|task| !(task.needs_data && self.is_loading()));
        let effects = match ready_task.map(|task| task.result_receiver.try_recv()) {
            None | Some(Err(mpsc::TryRecvError::Empty)) => return self.run_effects(vec![]),
            Some(Ok(Ok(effects))) => effects,
            Some(Ok(Err(error))) => vec![Effect::ShowError(format!("{error:#}"))],
            Some(Err(_)) => vec![Effect::ShowError(
                "the background task panicked, which is a bug in Espalier".into(),
            )],
        };
        let queued_events = self.background_task.take().map(|task| task.queued_events);
        self.app.status = None;
        self.run_effects(effects);
        queued_events
            .into_iter()
            .flatten()
            .for_each(|event| self.handle_event(event));
    }

    /// Reports that another program deleted or changed the session's file, once for each time.
    fn show_recovery(&mut self) {
        let recoveries = self.controller.as_ref().map_or(&[][..], |controller| {
            controller.get_session().get_recoveries()
        });
        if let Some(recovery) = recoveries
            .iter()
            .skip(self.shown_recovery_count)
            .next_back()
        {
            recent::add_session(&recovery.saved_path);
            self.app.status = Some(StatusMessage::Error(recovery.to_string()));
        }
        self.shown_recovery_count = recoveries.len();
    }

    fn is_loading(&self) -> bool {
        self.get_controller()
            .is_some_and(|controller| *controller.get_data_status() == DataStatus::Loading)
    }

    /// Queues input events until effects are sent on the returned channel.
    fn begin_background_task(
        &mut self,
        description: String,
        needs_data: bool,
    ) -> mpsc::Sender<anyhow::Result<Vec<Effect>>> {
        let (result_sender, result_receiver) = mpsc::channel();
        self.background_task = Some(BackgroundTask {
            result_receiver,
            needs_data,
            queued_events: VecDeque::new(),
        });
        self.app.status = Some(StatusMessage::Pending(description));
        result_sender
    }

    fn run_effects(&mut self, effects: Vec<Effect>) {
        let mut effects = VecDeque::from(effects);
        while let Some(effect) = effects.pop_front() {
            // The tree can be browsed while the data loads, but effects that need the data are
            // deferred.
            if effect.needs_data() && self.is_loading() {
                effects.push_front(effect);
                drop(
                    self.begin_background_task("reading the data file".into(), true)
                        .send(Ok(effects.into())),
                );
                return;
            }
            if let Err(error) = self.run_effect(effect) {
                self.app.status = Some(StatusMessage::Error(format!("{error:#}")));
                break;
            }
        }
        if let Some(controller) = &self.controller {
            self.app.sync_with_controller(controller);
        }
    }
}

fn load_theme(launch_options: &LaunchOptions) -> anyhow::Result<Theme> {
    match launch_options.no_colour {
        true => Ok(Theme::without_colour(launch_options.ascii)),
        false => Theme::load(
            launch_options.theme.as_deref().unwrap_or("dark"),
            launch_options.ascii,
        ),
    }
}

//! Runs one effect.

use std::{sync::Arc, thread};

use super::{InputEvent, LaunchOptions, Tui, load_theme};
use crate::{
    controller::{Command, Controller, OpenedSession, SessionRequest, UserSettings, recent},
    llm::{EncoderSpec, LlmSettings, ModelSpec, UserConfig},
    tree::GrowthOptions,
    tui::{
        Effect,
        app::StatusMessage,
        views::{RulesView, StartScreen},
    },
};

impl Tui {
    pub(super) fn run_effect(&mut self, effect: Effect) -> anyhow::Result<()> {
        match effect {
            Effect::RunCommand(command) => {
                if let Some(controller) = &mut self.controller {
                    self.app.workspace.follows_growth |= matches!(command, Command::FinishGrowth);
                    let result = controller.run_command(command)?;
                    self.app.status =
                        (!result.is_empty()).then_some(StatusMessage::Success(result));
                    self.app.workspace.clamp_selection(controller.get_state());
                    self.launch_options.llm_settings = controller.get_llm_settings().clone();
                }
            }
            Effect::DispatchAction(action) => {
                let effects = self.app.dispatch_action(action, self.controller.as_ref());
                effects
                    .into_iter()
                    .try_for_each(|effect| self.run_effect(effect))?;
            }
            Effect::PushView(view) => self.app.views.push(view),
            Effect::CloseView => self.app.close_view(self.controller.is_some()),
            Effect::SelectNode(node) => self.app.workspace.select_node(node),
            Effect::ShowMessage(text) => self.app.status = Some(StatusMessage::Success(text)),
            Effect::ShowError(reason) => anyhow::bail!(reason),
            Effect::RunInBackground(description, work) => {
                let (result_sender, sender) = (
                    self.begin_background_task(description, false),
                    self.clone_sender(),
                );
                thread::spawn(move || {
                    // Sending fails if the user has cancelled the task.
                    drop(result_sender.send(work()));
                    drop(sender.send(InputEvent::Wake));
                });
            }
            Effect::SpawnModelJob(work) => {
                let settings = self.launch_options.llm_settings.clone();
                thread::spawn(move || work(settings));
            }
            Effect::OpenSession(opened_session) => self.open_session(opened_session)?,
            Effect::SetTheme { name, ascii } => self.set_theme(name, ascii)?,
            Effect::SetModel { spec, base_url } => self.set_model(spec, base_url)?,
            Effect::SetEncoder(encoder) => self.set_encoder(encoder)?,
            Effect::SaveUserName(name) => {
                self.app.signer_name = Some(name.clone());
                UserConfig {
                    name: Some(name),
                    ..UserConfig::load()?
                }
                .save()?;
            }
            Effect::Quit => self.should_quit = true,
        }
        Ok(())
    }

    fn open_session(&mut self, opened_session: Option<Box<OpenedSession>>) -> anyhow::Result<()> {
        let sender = self.clone_sender();
        let waker = Arc::new(move || drop(sender.send(InputEvent::Wake)));
        let user_settings = UserSettings {
            user_name: self.app.get_user_name(),
            llm_settings: self.launch_options.llm_settings.clone(),
            waker,
        };
        let notes = opened_session
            .as_ref()
            .map(|opened_session| opened_session.notes.join(" "));
        self.controller = opened_session
            .map(|opened_session| Controller::new(*opened_session, user_settings))
            .transpose()?;
        self.get_controller()
            .and_then(|controller| recent::add_session(controller.get_session().get_path()));
        self.controller
            .iter_mut()
            .for_each(Controller::enable_explanations);
        self.app.reset();
        if self
            .controller
            .as_ref()
            .is_some_and(|controller| controller.get_state().get_active_rule_set().is_some())
        {
            self.app.views.push(Box::new(RulesView::default()));
        }
        self.app.status = notes
            .filter(|notes| !notes.is_empty())
            .map(StatusMessage::Success);
        // The paths, target and goal in the request apply to the first session only.
        self.launch_options.request = SessionRequest {
            options: GrowthOptions {
                group: None,
                ..self.launch_options.request.resolve_options()
            },
            ..SessionRequest::default()
        };
        if self.controller.is_none() {
            self.app.views.push(Box::new(StartScreen::new(
                self.launch_options.request.clone(),
            )));
        }
        Ok(())
    }

    fn set_theme(&mut self, name: Option<String>, ascii: bool) -> anyhow::Result<()> {
        let launch_options = LaunchOptions {
            theme: name.clone().or(self.launch_options.theme.clone()),
            ascii,
            ..self.launch_options.clone()
        };
        self.app.theme = load_theme(&launch_options)?;
        self.launch_options = launch_options;
        if name.is_some() {
            UserConfig {
                theme: name,
                ..UserConfig::load()?
            }
            .save()?;
        }
        Ok(())
    }

    fn set_model(&mut self, spec: ModelSpec, base_url: Option<String>) -> anyhow::Result<()> {
        let config = UserConfig {
            model: Some(spec),
            base_url,
            ..UserConfig::load()?
        };
        // Keep `use_disk_cache` and `max_calls`. Consent to send rows applied to the previous model,
        // and is reset.
        let LlmSettings {
            use_disk_cache,
            max_calls,
            ..
        } = self.launch_options.llm_settings;
        let settings = LlmSettings {
            use_disk_cache,
            max_calls,
            encoder: self.launch_options.llm_settings.encoder.clone(),
            ..config.resolve_settings(None, None)
        };
        self.app.status = Some(StatusMessage::Success(format!(
            "now using {}",
            settings.spec
        )));
        self.run_effect(Effect::RunCommand(Command::SetModel(settings.clone())))?;
        self.launch_options.llm_settings = settings;
        config.save()?;
        Ok(())
    }

    fn set_encoder(&mut self, encoder: EncoderSpec) -> anyhow::Result<()> {
        encoder.create_encoder(false)?;
        let settings = LlmSettings {
            encoder: encoder.clone(),
            ..self.launch_options.llm_settings.clone()
        };
        self.run_effect(Effect::RunCommand(Command::SetModel(settings.clone())))?;
        self.launch_options.llm_settings = settings;
        self.app.status = Some(StatusMessage::Success(format!(
            "the encoder is now {encoder}"
        )));
        UserConfig {
            encoder: Some(encoder),
            ..UserConfig::load()?
        }
        .save()?;
        Ok(())
    }
}

//! The start screen, and opening a selected file.

use std::path::PathBuf;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::{
    layout::{Constraint::Length, Rect},
    text::{Line, Span},
};

use super::{
    HistoryView,
    setup::{SetupForm, start_new_session},
};
use crate::{
    controller::{
        ControllerError, FileKind, OpenedSession, SessionRequest,
        examples::{self, Example},
        recent,
    },
    tui::{
        Canvas, ClickTarget, Effect, KeyHint, View, ViewContext,
        canvas::{clamp_dialog_width, slice_rows},
        dialogs,
        view::move_cursor,
        widgets::FilePicker,
    },
};

const LOGO: [&str; 3] = ["●──┬──●", "●──┼──●", "   │"];

enum StartMenuEntry {
    Browse,
    DescribeTask,
    PlayExample(Example),
    GrowExample(Example),
    Reopen(PathBuf),
}

pub struct StartScreen {
    request: SessionRequest,
    entries: Vec<StartMenuEntry>,
    cursor: usize,
}

/// Opens a file of any kind in the background. A table with no target opens the setup form.
pub fn open_file(path: PathBuf, request: SessionRequest, user_name: String) -> Effect {
    Effect::run_in_background(format!("reading {}", path.display()), move || {
        match FileKind::from_path(&path) {
            FileKind::Session => {
                let opened_session =
                    request.resume(OpenedSession::from_session_file(&path)?, &user_name)?;
                Ok(vec![Effect::open_session(opened_session)])
            }
            FileKind::Tree => Ok(vec![Effect::open_session(
                request.import(&path, &user_name)?,
            )]),
            FileKind::Table | FileKind::Task => match request.build_plan(Some(&path))? {
                plan if plan.raw_table.is_some() && plan.task_file.target.is_none() => {
                    Ok(vec![Effect::push_view(SetupForm::new(plan))])
                }
                plan => match start_new_session(&plan, &user_name) {
                    // The setup form lets the user correct a data error or complete the task.
                    Err(error)
                        if matches!(
                            error.downcast_ref(),
                            Some(ControllerError::Data(_) | ControllerError::InvalidTask(_))
                        ) =>
                    {
                        let form = SetupForm::new(plan);
                        let message =
                            (!form.has_error()).then(|| Effect::ShowError(format!("{error:#}")));
                        Ok([Effect::push_view(form)]
                            .into_iter()
                            .chain(message)
                            .collect())
                    }
                    result => result,
                },
            },
        }
    })
}

impl StartScreen {
    pub fn new(request: SessionRequest) -> StartScreen {
        let examples = examples::list_examples();
        let recorded_examples = examples.iter().filter(|example| example.has_recording());
        let entries = [StartMenuEntry::Browse, StartMenuEntry::DescribeTask].into_iter();
        let entries = entries
            .chain(
                recent::list_sessions()
                    .into_iter()
                    .take(5)
                    .map(StartMenuEntry::Reopen),
            )
            .chain(recorded_examples.copied().map(StartMenuEntry::PlayExample))
            .chain(examples.iter().copied().map(StartMenuEntry::GrowExample));
        StartScreen {
            request,
            entries: entries.collect(),
            cursor: 0,
        }
    }

    fn open_selection(&self, cx: ViewContext) -> Effect {
        let (request, user_name) = (self.request.clone(), cx.user_name.to_string());
        match &self.entries[self.cursor] {
            StartMenuEntry::Browse => {
                Effect::push_view(FilePicker::new("Open a file", move |path, cx| {
                    vec![open_file(path, request.clone(), cx.user_name.into())]
                }))
            }
            StartMenuEntry::DescribeTask => Effect::run_in_background("starting", move || {
                Ok(vec![Effect::push_view(SetupForm::new(
                    request.build_plan(None)?,
                ))])
            }),
            StartMenuEntry::Reopen(path) => open_file(path.clone(), request, user_name),
            &StartMenuEntry::GrowExample(example) => {
                Effect::run_in_background("starting", move || {
                    start_new_session(&example.build_plan(request)?, &user_name)
                })
            }
            &StartMenuEntry::PlayExample(example) => {
                Effect::run_in_background("opening", move || {
                    let opened_session = example.open_recording()?;
                    let history_view = HistoryView::start_playback(opened_session.get_session());
                    Ok(vec![
                        Effect::open_session(opened_session),
                        Effect::push_view(history_view),
                    ])
                })
            }
        }
    }
}

impl StartMenuEntry {
    /// The entry's group, name and detail text.
    fn get_display_text(&self) -> (&'static str, String, String) {
        match self {
            StartMenuEntry::Browse => (
                "Yours",
                "Open a file".into(),
                "a spreadsheet, a task or a session".into(),
            ),
            StartMenuEntry::DescribeTask => (
                "Yours",
                "Describe a task".into(),
                "grow a tree with no data at all".into(),
            ),
            StartMenuEntry::Reopen(path) => {
                let [name, directory] = [
                    path.file_stem(),
                    path.parent().map(|directory| directory.as_os_str()),
                ];
                (
                    "Recent",
                    name.unwrap_or_default().display().to_string(),
                    directory.unwrap_or_default().display().to_string(),
                )
            }
            StartMenuEntry::PlayExample(example) => (
                "Watch",
                example.name.into(),
                "a recording; nothing to download".into(),
            ),
            StartMenuEntry::GrowExample(example) => (
                "Grow",
                example.name.into(),
                example.get_description().into(),
            ),
        }
    }
}

impl View for StartScreen {
    fn handle_key(&mut self, key: KeyEvent, cx: ViewContext) -> Vec<Effect> {
        match key.code {
            KeyCode::Enter => vec![self.open_selection(cx)],
            KeyCode::Char('q') => vec![Effect::Quit],
            KeyCode::Char('M') => vec![Effect::push_view(dialogs::build_model_menu(cx))],
            KeyCode::Char('T') => vec![Effect::push_view(dialogs::build_theme_menu())],
            KeyCode::Char('?') => vec![Effect::push_view(dialogs::build_help_pager())],
            code => {
                move_cursor(&mut self.cursor, self.entries.len(), code);
                vec![]
            }
        }
    }

    fn render(&self, canvas: &mut Canvas, area: Rect, cx: ViewContext) {
        let (theme, width) = (cx.theme, clamp_dialog_width(area, 84));
        let area = area.centered(
            Length(width as u16 + 4),
            Length(self.entries.len() as u16 + 7),
        );
        let taglines = [
            ("espalier", theme.accent),
            ("Grow a decision tree with a language model,", theme.base),
            ("then correct it and sign it.", theme.base),
        ];
        let banner = LOGO.iter().zip(taglines).map(|(logo_line, (text, style))| {
            Line::from(vec![
                Span::styled(format!("  {logo_line:10}"), theme.good),
                Span::styled(text, style),
            ])
        });
        let remaining_area = canvas.render_lines(area, banner.collect());
        let inner = canvas.render_pane(
            slice_rows(remaining_area, 1, self.entries.len() + 2),
            "Start",
            true,
        );
        canvas.render_list(inner, self.entries.len(), self.cursor, true, |index| {
            let (group, name, detail) = self.entries[index].get_display_text();
            let is_same_group = index > 0 && self.entries[index - 1].get_display_text().0 == group;
            let group = Span::styled(
                theme.fit_to_width(if is_same_group { "" } else { group }, 8),
                theme.accent,
            );
            let detail = Span::styled(
                theme.fit_to_width(&detail, width.saturating_sub(26)),
                theme.muted,
            );
            (
                Line::from(vec![
                    group,
                    Span::raw(theme.fit_to_width(&name, 17) + " "),
                    detail,
                ]),
                ClickTarget::Item(index),
            )
        });
    }

    fn get_key_hints(&self) -> Vec<KeyHint> {
        vec![
            ("↑↓", "move"),
            ("enter", "choose"),
            ("M", "model"),
            ("T", "theme"),
            ("?", "help"),
            ("q", "quit"),
        ]
    }

    fn is_full_screen(&self) -> bool {
        true
    }

    fn get_cursor_mut(&mut self) -> Option<&mut usize> {
        Some(&mut self.cursor)
    }
}

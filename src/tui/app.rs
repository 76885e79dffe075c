//! The TUI's state. [`App::handle_event`] reads the controller and returns effects; it does no I/O.

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::{
    buffer::Buffer,
    layout::{Constraint, Layout, Margin, Position, Rect},
    text::{Line, Span},
};
use unicode_width::UnicodeWidthStr;

use super::{
    Action, Canvas, ClickTarget, Effect, KeyHint, Theme, View, ViewContext, actions,
    commands::parse_key_name, dialogs, text::get_spinner_frame, workspace::Workspace,
};
use crate::controller::{ConfirmationTicket, Controller, get_login_name};

pub enum StatusMessage {
    Success(String),
    Error(String),
    Pending(String),
}

pub struct App {
    pub workspace: Workspace,
    /// The view stack above the workspace. The last view has keyboard focus.
    pub views: Vec<Box<dyn View>>,
    pub theme: Theme,
    pub status: Option<StatusMessage>,
    /// The name that the user has given for approvals.
    pub signer_name: Option<String>,
    login_name: String,
    /// The pending confirmation that the user has already been prompted for.
    prompted_confirmation: Option<ConfirmationTicket>,
    click_regions: Vec<(Rect, ClickTarget)>,
    tick_count: usize,
}

pub fn is_interrupt(event: &Event) -> bool {
    event.as_key_press_event() == Some(KeyEvent::new(KeyCode::Char('c'), KeyModifiers::CONTROL))
}

/// Builds a view context from individual fields of the app, so that `views` can still be borrowed
/// mutably.
macro_rules! context {
    ($app:ident, $controller:expr) => {
        ViewContext {
            controller: $controller,
            theme: &$app.theme,
            user_name: $app.signer_name.as_deref().unwrap_or(&$app.login_name),
            has_signer_name: $app.signer_name.is_some(),
            selected_node: $app.workspace.get_selected_node(),
            tick_count: $app.tick_count,
        }
    };
}

impl App {
    pub fn new(theme: Theme, signer_name: Option<String>) -> App {
        App {
            workspace: Workspace::default(),
            views: vec![],
            theme,
            status: None,
            signer_name,
            login_name: get_login_name(),
            prompted_confirmation: None,
            click_regions: vec![],
            tick_count: 0,
        }
    }

    pub fn get_user_name(&self) -> String {
        self.signer_name
            .as_ref()
            .unwrap_or(&self.login_name)
            .clone()
    }

    /// Resets all state but the theme and the signer name, for a new session.
    pub fn reset(&mut self) {
        *self = App::new(self.theme.clone(), self.signer_name.take());
    }

    /// Pops the top view. If `in_session` is false, the start screen at the bottom of the stack is
    /// kept.
    pub fn close_view(&mut self, in_session: bool) {
        if in_session || self.views.len() > 1 {
            self.views.pop();
        }
    }

    pub fn is_playing(&self) -> bool {
        self.views.last().is_some_and(|view| view.is_playing())
    }

    pub fn handle_tick(&mut self, controller: Option<&Controller>) {
        self.tick_count += 1;
        let cx = context!(self, controller);
        if let Some(view) = self.views.last_mut() {
            view.handle_tick(cx);
        }
    }

    /// Updates the selection, and opens a dialog for any pending confirmation or proposal unless
    /// the top view blocks it.
    pub fn sync_with_controller(&mut self, controller: &Controller) {
        self.workspace.follow_growth(controller);
        if self.views.last().is_some_and(|view| !view.allows_overlay()) {
            return;
        }
        if self.prompted_confirmation != controller.get_confirmation_ticket() {
            self.prompted_confirmation = controller.get_confirmation_ticket();
            self.views.extend(
                controller
                    .get_pending_confirmation()
                    .and_then(|confirmation| {
                        dialogs::build_confirmation_dialog(confirmation, controller)
                    }),
            );
        } else if let Some(proposal) = controller
            .get_proposal()
            .filter(|proposal| !proposal.is_unsolicited)
        {
            self.views
                .push(Box::new(dialogs::build_proposal_dialog(proposal)));
        }
    }

    pub fn handle_event(&mut self, event: Event, controller: Option<&Controller>) -> Vec<Effect> {
        match event {
            _ if is_interrupt(&event) => vec![Effect::Quit],
            Event::Key(key) if !key.is_release() => self.handle_key(key, controller),
            Event::Mouse(mouse) => self.handle_mouse(mouse, controller),
            Event::Paste(text) => {
                self.views
                    .last_mut()
                    .into_iter()
                    .for_each(|view| view.handle_paste(&text));
                vec![]
            }
            _ => vec![],
        }
    }

    fn handle_key(&mut self, key: KeyEvent, controller: Option<&Controller>) -> Vec<Effect> {
        self.status = None;
        let cx = context!(self, controller);
        let Some(view) = self.views.last_mut() else {
            return self.workspace.handle_key(key, cx);
        };
        match view.handle_key(key, cx) {
            effects if effects.is_empty() && key.code == KeyCode::Esc => vec![Effect::CloseView],
            effects => effects,
        }
    }

    fn handle_mouse(&mut self, mouse: MouseEvent, controller: Option<&Controller>) -> Vec<Effect> {
        let position = Position::new(mouse.column, mouse.row);
        let target = self
            .click_regions
            .iter()
            .rev()
            .find(|(area, _)| area.contains(position))
            .map(|(_, target)| *target);
        let key = match (mouse.kind, target, self.views.last_mut()) {
            (MouseEventKind::ScrollUp, ..) => KeyCode::Up,
            (MouseEventKind::ScrollDown, ..) => KeyCode::Down,
            (kind, ..) if kind != MouseEventKind::Down(MouseButton::Left) => return vec![],
            (_, Some(ClickTarget::Key(key)), _) => key,
            (_, Some(ClickTarget::Item(item_index)), Some(view)) => match view.get_cursor_mut() {
                Some(cursor) if *cursor == item_index => KeyCode::Enter,
                cursor => {
                    cursor.into_iter().for_each(|cursor| *cursor = item_index);
                    view.handle_cursor_move(context!(self, controller));
                    return vec![];
                }
            },
            (_, Some(target), None) => {
                self.workspace.handle_click(target);
                return vec![];
            }
            _ => return vec![],
        };
        self.click_regions
            .retain(|(_, target)| matches!(target, ClickTarget::Key(_)));
        self.handle_key(key.into(), controller)
    }

    pub fn dispatch_action(
        &mut self,
        action: Action,
        controller: Option<&Controller>,
    ) -> Vec<Effect> {
        let cx = context!(self, controller);
        let result = match action.get_disabled_reason(cx) {
            Some(reason) => Err(reason),
            None => actions::perform_action(action, &mut self.workspace, cx),
        };
        result.unwrap_or_else(|reason| vec![Effect::ShowError(reason)])
    }

    pub fn render(&mut self, buffer: &mut Buffer, controller: Option<&Controller>) {
        let (cx, screen) = (context!(self, controller), buffer.area);
        buffer.set_style(screen, self.theme.base);
        let mut canvas = Canvas {
            buffer,
            theme: &self.theme,
            click_regions: vec![],
        };
        let status = self.format_status_lines(screen.width.saturating_sub(2).into());
        let heights = [
            Constraint::Fill(1),
            Constraint::Length(status.len().clamp(1, 6) as u16),
            Constraint::Length(1),
        ];
        let [body, message, footer] = screen.layout(&Layout::vertical(heights));
        // Views below the topmost full-screen view are not rendered.
        let first_visible_view = self.views.iter().rposition(|view| view.is_full_screen());
        if first_visible_view.is_none() && controller.is_some() {
            self.workspace
                .render(&mut canvas, body, cx, self.views.is_empty());
        }
        for view in &self.views[first_visible_view.unwrap_or(0)..] {
            canvas.click_regions.clear();
            view.render(&mut canvas, body, cx);
        }
        canvas.render_lines(message.inner(Margin::new(1, 0)), status);
        render_footer(&mut canvas, footer, self.get_key_hints(controller));
        self.click_regions = canvas.click_regions;
    }

    pub fn get_key_hints(&self, controller: Option<&Controller>) -> Vec<KeyHint> {
        self.views.last().map_or_else(
            || self.workspace.get_key_hints(context!(self, controller)),
            |view| view.get_key_hints(),
        )
    }

    fn format_status_lines(&self, width: usize) -> Vec<Line<'static>> {
        let theme = &self.theme;
        match &self.status {
            None => vec![],
            Some(StatusMessage::Success(text)) => {
                theme.wrap_text(&format!("✓ {text}"), width, theme.good)
            }
            Some(StatusMessage::Error(reason)) => {
                theme.wrap_text(&format!("! {reason}"), width, theme.warning)
            }
            Some(StatusMessage::Pending(description)) => theme.wrap_text(
                &format!("{} {description}", get_spinner_frame(self.tick_count)),
                width,
                theme.muted,
            ),
        }
    }
}

/// Drops hints until the rest fit. The last two, which lead to help or back out, are always kept.
fn render_footer(canvas: &mut Canvas, area: Rect, mut hints: Vec<KeyHint>) {
    let get_hint_width = |(key, name): &KeyHint| key.width() + name.width() + 3;
    while hints.len() > 2 && hints.iter().map(get_hint_width).sum::<usize>() > area.width.into() {
        hints.remove(hints.len() - 3);
    }
    let mut x = area.x;
    for hint in hints {
        let hint_area = Rect {
            x,
            width: get_hint_width(&hint) as u16,
            ..area
        }
        .intersection(area);
        let key = Span::styled(format!(" {}", hint.0), canvas.theme.accent);
        canvas.render_line(
            hint_area,
            vec![
                key,
                Span::styled(format!(" {}", hint.1), canvas.theme.muted),
            ],
        );
        canvas
            .click_regions
            .extend(parse_key_name(hint.0).map(|key| (hint_area, ClickTarget::Key(key))));
        x = x.saturating_add(hint_area.width);
    }
}

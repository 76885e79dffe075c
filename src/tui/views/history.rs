//! The history screen: step through or play a session's transactions, diff two points, or fork from
//! one.

use std::collections::BTreeSet;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::{
    layout::{
        Constraint::{Fill, Length},
        Layout, Rect,
    },
    text::{Line, Span},
};

use crate::{
    controller::OpenedSession,
    session::{Session, apply_transaction, history::describe_transaction},
    tree::{NodeId, TreeEvent, TreeState},
    tui::{
        Canvas, ClickTarget, Effect, KeyHint, View, ViewContext,
        dialogs::format_state_diff,
        panes::{self, TreeViewModel},
        text::format_local_time,
        view::move_cursor,
        widgets::Pager,
    },
};

/// Ticks between checkpoints during playback.
const TICKS_PER_PLAYBACK_STEP: usize = 3;

pub struct HistoryView {
    /// For each checkpoint, its transaction count and a description.
    checkpoints: Vec<(usize, String)>,
    cursor: usize,
    /// The displayed transaction count and its state, cached so that a forward step replays only
    /// the new transactions.
    displayed: (usize, TreeState),
    marked_index: Option<usize>,
    playing: bool,
}

impl HistoryView {
    fn new(session: &Session, playing: bool) -> HistoryView {
        let (transactions, task) = (
            &session.get_journal().transactions,
            session.get_state().get_task(),
        );
        let described =
            (1..)
                .zip(transactions)
                .skip(1)
                .filter_map(|(transaction_count, transaction)| {
                    Some((transaction_count, describe_transaction(transaction, task)?))
                });
        let mut checkpoints: Vec<_> =
            [(1.min(transactions.len()), "the session began".to_string())]
                .into_iter()
                .chain(described)
                .collect();
        let last_index = checkpoints.len() - 1;
        checkpoints[last_index].0 = transactions.len();
        let cursor = if playing { 0 } else { last_index };
        let displayed = (
            checkpoints[cursor].0,
            if playing {
                session.replay_prefix(checkpoints[0].0)
            } else {
                session.get_state().clone()
            },
        );
        HistoryView {
            checkpoints,
            cursor,
            displayed,
            marked_index: None,
            playing,
        }
    }

    pub fn from_latest_state(cx: ViewContext) -> HistoryView {
        HistoryView::new(cx.get_controller().get_session(), false)
    }

    pub fn start_playback(session: &Session) -> HistoryView {
        HistoryView::new(session, true)
    }

    fn seek_to_cursor(&mut self, cx: ViewContext) {
        let (session, target_count) = (
            cx.get_controller().get_session(),
            self.checkpoints[self.cursor].0,
        );
        match session
            .get_journal()
            .transactions
            .get(self.displayed.0..target_count)
        {
            Some(transactions) => transactions.iter().for_each(|transaction| {
                apply_transaction(&mut self.displayed.1, transaction)
                    .expect("the transaction was applied when the session was opened")
            }),
            None => self.displayed.1 = session.replay_prefix(target_count),
        }
        self.displayed.0 = target_count;
    }

    fn open_diff(&self, cx: ViewContext) -> Effect {
        let session = cx.get_controller().get_session();
        let other_index = self.marked_index.unwrap_or(self.checkpoints.len() - 1);
        let [from_index, to_index] = [self.cursor.min(other_index), self.cursor.max(other_index)];
        let [before, after] =
            [from_index, to_index].map(|index| session.replay_prefix(self.checkpoints[index].0));
        let title = format!("From point {} to point {}", from_index + 1, to_index + 1);
        Effect::push_view(Pager::new(title, 100, move |cx, width| {
            format_state_diff(cx.theme, &before, &after, width)
        }))
    }
}

impl View for HistoryView {
    fn handle_key(&mut self, key: KeyEvent, cx: ViewContext) -> Vec<Effect> {
        let was_playing = std::mem::take(&mut self.playing);
        let code = match key.code {
            KeyCode::Left | KeyCode::Char('h') => KeyCode::Up,
            KeyCode::Right | KeyCode::Char('l') => KeyCode::Down,
            code => code,
        };
        match code {
            KeyCode::Char(' ') => {
                self.playing = !was_playing;
                if self.playing && self.cursor + 1 == self.checkpoints.len() {
                    self.cursor = 0;
                }
            }
            KeyCode::Char('m') => {
                self.marked_index = (self.marked_index != Some(self.cursor)).then_some(self.cursor)
            }
            KeyCode::Char('c') => return vec![self.open_diff(cx)],
            KeyCode::Char('f') => {
                let (path, transaction_count) = (
                    cx.get_controller().get_session().get_path().to_owned(),
                    self.checkpoints[self.cursor].0,
                );
                return vec![Effect::run_in_background("forking", move || {
                    Ok(vec![Effect::open_session(OpenedSession::from_fork(
                        &Session::open_read_only(&path)?,
                        transaction_count,
                    )?)])
                })];
            }
            KeyCode::Char('q') => return vec![Effect::CloseView],
            code => _ = move_cursor(&mut self.cursor, self.checkpoints.len(), code),
        }
        self.seek_to_cursor(cx);
        vec![]
    }

    fn handle_cursor_move(&mut self, cx: ViewContext) {
        self.playing = false;
        self.seek_to_cursor(cx);
    }

    fn is_playing(&self) -> bool {
        self.playing
    }

    fn handle_tick(&mut self, cx: ViewContext) {
        if self.playing && cx.tick_count.is_multiple_of(TICKS_PER_PLAYBACK_STEP) {
            self.playing = move_cursor(&mut self.cursor, self.checkpoints.len(), KeyCode::Down)
                && self.cursor + 1 < self.checkpoints.len();
            self.seek_to_cursor(cx);
        }
    }

    fn render(&self, canvas: &mut Canvas, area: Rect, cx: ViewContext) {
        let (theme, (transaction_count, state)) = (cx.theme, &self.displayed);
        let transactions = &cx.get_controller().get_session().get_journal().transactions;
        let get_transaction =
            |transaction_count: usize| transactions.get(transaction_count.wrapping_sub(1));
        let changed_node = get_transaction(*transaction_count)
            .and_then(|transaction| transaction.events.iter().find_map(TreeEvent::get_node_id));
        let view_model = TreeViewModel::from_state(
            state,
            changed_node
                .filter(|id| state.get_node(*id).is_some())
                .unwrap_or(NodeId::ROOT),
        );
        let [body_area, list_area] = area.layout(&Layout::vertical([
            Fill(1),
            Length((area.height / 4).max(5)),
        ]));
        let [tree_area, node_area] = body_area.layout(&Layout::horizontal([Fill(1), Fill(1)]));
        panes::render_outline(canvas, tree_area, &view_model, &BTreeSet::new(), false);
        panes::render_node_details(canvas, node_area, &view_model, None);
        canvas.click_regions.clear();
        let title = format!(
            "History: point {} of {}{}",
            self.cursor + 1,
            self.checkpoints.len(),
            if self.playing { ", playing" } else { "" }
        );
        let inner = canvas.render_pane(list_area, &title, true);
        canvas.render_list(inner, self.checkpoints.len(), self.cursor, true, |index| {
            let (transaction_count, description) = &self.checkpoints[index];
            let (time_text, author) =
                get_transaction(*transaction_count).map_or((String::new(), ""), |transaction| {
                    (
                        format_local_time(transaction.stamp.at),
                        if transaction.step.is_some() {
                            &transaction.stamp.by
                        } else {
                            ""
                        },
                    )
                });
            let marker = Span::styled(
                if self.marked_index == Some(index) {
                    "● "
                } else {
                    "  "
                },
                theme.warning,
            );
            let spans = vec![
                marker,
                Span::styled(time_text + " ", theme.muted),
                Span::styled(theme.fit_to_width(author, 11), theme.accent),
                Span::raw(format!(" {description}")),
            ];
            (Line::from(spans), ClickTarget::Item(index))
        });
    }

    fn get_key_hints(&self) -> Vec<KeyHint> {
        let compare = if self.marked_index.is_some() {
            "compare with mark"
        } else {
            "compare with now"
        };
        vec![
            ("space", if self.playing { "pause" } else { "play" }),
            ("↑↓", "step"),
            ("c", compare),
            ("m", "mark"),
            ("f", "fork"),
            ("esc", "to the tree"),
        ]
    }

    fn is_full_screen(&self) -> bool {
        true
    }

    fn get_cursor_mut(&mut self) -> Option<&mut usize> {
        Some(&mut self.cursor)
    }
}

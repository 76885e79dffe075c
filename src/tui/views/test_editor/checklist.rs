//! The checklist editor: its items, their points, and the cut on the total.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::{
    layout::Rect,
    text::{Line, Span},
};

use super::{preview::SplitPreview, totals::format_totals};
use crate::{
    learn,
    task::ClassId,
    tree::{
        ChecklistItem, MAX_CHECKLIST_ITEMS, MAX_ITEM_POINTS, NodeEstimate, Predicate,
        find_favoured_class, sum_points,
    },
    tui::{
        Canvas, ClickTarget, Effect, KeyHint, View, ViewContext,
        canvas::{clamp_dialog_width, slice_row, slice_rows},
        dialogs::build_veto_dialog,
        label_layout::{LabelLayout, indent_lines},
        view::move_cursor,
        views::condition_input::{format_condition_prompt, parse_predicate},
        widgets::TextField,
    },
};

/// The rows below the list: a prompt and its input, the totals, and the two branches.
const FOOTER_HEIGHT: usize = 10;

enum EditMode {
    Items,
    /// Choosing an item to add. The preview includes the highlighted one.
    Adding {
        suggestions: Vec<ChecklistItem>,
        cursor: usize,
    },
    /// Typing the selected item's threshold or categories. The preview follows the text.
    Typing(Box<TextField>),
}

pub struct ChecklistEditor {
    preview: SplitPreview,
    /// The items, without the change that `mode` is previewing.
    items: Vec<ChecklistItem>,
    at_least: u32,
    /// The class that the points count toward.
    class: ClassId,
    total_estimates: Vec<NodeEstimate>,
    cursor: usize,
    mode: EditMode,
}

impl ChecklistEditor {
    pub(super) fn new(
        preview: SplitPreview,
        items: &[ChecklistItem],
        at_least: u32,
        cx: ViewContext,
    ) -> ChecklistEditor {
        let mut editor = ChecklistEditor {
            class: find_favoured_class(preview.candidate.branches.each_ref()),
            preview,
            items: items.to_vec(),
            at_least,
            total_estimates: vec![],
            cursor: 0,
            mode: EditMode::Items,
        };
        editor.update_preview(cx);
        editor
    }

    /// The items with the pending change, or the reason that the typed text is invalid.
    fn build_pending_items(&self, cx: ViewContext) -> Result<Vec<ChecklistItem>, String> {
        let mut items = self.items.clone();
        match &self.mode {
            EditMode::Items => {}
            EditMode::Adding {
                suggestions,
                cursor,
            } => items.push(suggestions[*cursor].clone()),
            EditMode::Typing(field) => {
                let condition = &mut items[self.cursor].condition;
                condition.test.predicate =
                    parse_predicate(condition, &field.get_text(), cx.get_state().get_task())?;
            }
        }
        Ok(items)
    }

    fn update_preview(&mut self, cx: ViewContext) {
        self.at_least = self.at_least.clamp(1, sum_points(&self.items));
        let (Ok(items), Ok(learner)) = (
            self.build_pending_items(cx),
            cx.get_controller().get_learner(),
        ) else {
            return;
        };
        self.total_estimates =
            learn::estimate_totals(learner, cx.get_state(), self.preview.node, &items);
        let at_least = self.at_least;
        self.preview.update_test(cx, |test| {
            test.predicate = Predicate::Points { items, at_least }
        });
    }

    fn start_adding(&mut self, cx: ViewContext) -> Result<(), String> {
        if self.items.len() == MAX_CHECKLIST_ITEMS {
            return Err(format!(
                "a checklist has at most {MAX_CHECKLIST_ITEMS} items; drop one first"
            ));
        }
        let learner = cx
            .get_controller()
            .get_learner()
            .map_err(|error| error.to_string())?;
        let suggestions = learn::suggest_items(
            learner,
            cx.get_state(),
            self.preview.node,
            &self.items,
            self.class,
        );
        if suggestions.is_empty() {
            return Err("no allowed feature has another condition that divides these cases".into());
        }
        self.mode = EditMode::Adding {
            suggestions,
            cursor: 0,
        };
        Ok(())
    }

    fn handle_item_key(&mut self, code: KeyCode, cx: ViewContext) -> Result<Vec<Effect>, String> {
        let item_count = self.items.len();
        let item = &mut self.items[self.cursor];
        match code {
            KeyCode::Enter => return Ok(self.preview.apply_split(cx)),
            KeyCode::Left | KeyCode::Char('h') => self.at_least -= 1,
            KeyCode::Right | KeyCode::Char('l') => self.at_least += 1,
            KeyCode::Char(digit) if let Some(points) = digit.to_digit(10) => {
                if !(1..=MAX_ITEM_POINTS).contains(&points) {
                    return Err(format!(
                        "an item has 1 to {MAX_ITEM_POINTS} points; d drops it"
                    ));
                }
                item.points = points;
            }
            KeyCode::Char('m') => {
                item.condition.test.missing = item.condition.test.missing.opposite()
            }
            KeyCode::Char('e') => {
                let (_, text) = format_condition_prompt(&item.condition, cx.get_state().get_task());
                self.mode = EditMode::Typing(Box::new(TextField::with_selected_text(&text)));
            }
            KeyCode::Char('a') => self.start_adding(cx)?,
            KeyCode::Char('d') | KeyCode::Delete if item_count == 1 => {
                return Err(
                    "a checklist needs an item; add another before dropping this one".into(),
                );
            }
            KeyCode::Char('d') | KeyCode::Delete => {
                self.items.remove(self.cursor);
                self.cursor = self.cursor.min(item_count - 2);
            }
            KeyCode::Char('v') => {
                // The veto acts on the saved checklist, so the edits so far are applied first.
                let dialog = build_veto_dialog(Some(&item.condition.test), cx)?;
                let is_saved =
                    cx.get_state()[self.preview.node].get_test() == Some(self.preview.get_test());
                let mut effects = match is_saved {
                    true => vec![Effect::CloseView],
                    false => self.preview.apply_split(cx),
                };
                effects.push(Effect::push_view(dialog));
                return Ok(effects);
            }
            code => _ = move_cursor(&mut self.cursor, item_count, code),
        }
        Ok(vec![])
    }

    fn dispatch_key(&mut self, key: KeyEvent, cx: ViewContext) -> Result<Vec<Effect>, String> {
        match (&mut self.mode, key.code) {
            (EditMode::Items, code) => return self.handle_item_key(code, cx),
            (_, KeyCode::Esc) => {
                self.mode = EditMode::Items;
                return Ok(vec![Effect::ShowMessage("the item is unchanged".into())]);
            }
            (_, KeyCode::Enter) => {
                let items = self.build_pending_items(cx)?;
                if items.len() > self.items.len() {
                    self.cursor = self.items.len();
                }
                (self.items, self.mode) = (items, EditMode::Items);
            }
            (
                EditMode::Adding {
                    suggestions,
                    cursor,
                },
                code,
            ) => _ = move_cursor(cursor, suggestions.len(), code),
            (EditMode::Typing(field), _) => field.handle_key(key),
        }
        Ok(vec![])
    }
}

impl View for ChecklistEditor {
    fn handle_key(&mut self, key: KeyEvent, cx: ViewContext) -> Vec<Effect> {
        let effects = self.dispatch_key(key, cx);
        self.update_preview(cx);
        effects.unwrap_or_else(|reason| vec![Effect::ShowError(reason)])
    }

    fn render(&self, canvas: &mut Canvas, area: Rect, cx: ViewContext) {
        let (theme, task, width) = (
            cx.theme,
            cx.get_state().get_task(),
            clamp_dialog_width(area, 110),
        );
        let test = self.preview.get_test();
        let (title, listed_items, cursor) = match &self.mode {
            EditMode::Adding {
                suggestions,
                cursor,
            } => (
                format!("Add an item to {}, best first", test.feature),
                &suggestions[..],
                *cursor,
            ),
            _ => {
                let title = format!(
                    "Checklist {}: points toward {}",
                    test.feature, task.classes[self.class].label
                );
                (
                    title,
                    test.get_checklist().map_or(&[][..], |(items, _)| items),
                    self.cursor,
                )
            }
        };
        let inner = canvas.render_dialog(area, &title, width, listed_items.len() + FOOTER_HEIGHT);
        let list_height = usize::from(inner.height)
            .saturating_sub(FOOTER_HEIGHT)
            .max(1);
        canvas.render_multiline_list(
            slice_rows(inner, 0, list_height),
            listed_items.len(),
            cursor,
            true,
            |index| {
                let item = &listed_items[index];
                let points = Span::styled(format!("+{}  ", item.points), theme.accent);
                let label_width = width.saturating_sub(4);
                let layout = LabelLayout {
                    width: label_width,
                    last_line_width: label_width,
                    max_lines: if index == cursor { list_height } else { 1 },
                };
                let lines =
                    theme.build_label_lines(&item.build_label(task), layout, theme.base, []);
                (indent_lines(lines, points), ClickTarget::Item(index))
            },
        );
        let footer_area = slice_rows(inner, list_height, FOOTER_HEIGHT);
        match &self.mode {
            EditMode::Typing(field) => {
                let (prompt, _) = format_condition_prompt(&self.items[self.cursor].condition, task);
                canvas.render_line(footer_area, Span::styled(prompt, theme.muted));
                field.render(canvas, slice_row(footer_area, 1));
            }
            EditMode::Items => {
                let help = "1 2 3 points · e change the cut · m whether missing scores · v veto";
                canvas.render_line(slice_row(footer_area, 1), Span::styled(help, theme.muted));
            }
            EditMode::Adding { .. } => {}
        }
        let mut lines = format_totals(cx, &self.total_estimates, self.at_least, self.class, width);
        lines.push(Line::default());
        lines.extend(self.preview.format_summary(cx, width));
        canvas.render_lines(slice_rows(footer_area, 2, usize::MAX), lines);
    }

    fn get_key_hints(&self) -> Vec<KeyHint> {
        match self.mode {
            EditMode::Items => vec![
                ("↑↓", "item"),
                ("←→", "cut the total"),
                ("a", "add"),
                ("d", "drop"),
                ("enter", "apply"),
                ("esc", "cancel"),
            ],
            EditMode::Adding { .. } => {
                vec![("↑↓", "try another"), ("enter", "add"), ("esc", "back")]
            }
            EditMode::Typing(_) => vec![("enter", "done"), ("esc", "back")],
        }
    }

    fn get_cursor_mut(&mut self) -> Option<&mut usize> {
        match &mut self.mode {
            EditMode::Items => Some(&mut self.cursor),
            EditMode::Adding { cursor, .. } => Some(cursor),
            EditMode::Typing(_) => None,
        }
    }
}

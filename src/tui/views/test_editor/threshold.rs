//! The threshold editor, with a histogram of the feature.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::{layout::Rect, text::Span};

use super::{
    bands::{BandsPreview, parse_thresholds},
    preview::SplitPreview,
};
use crate::{
    tree::Predicate,
    tui::{
        Canvas, Effect, KeyHint, View, ViewContext,
        canvas::{clamp_dialog_width, slice_row, slice_rows},
        panes::build_histogram,
        widgets::TextField,
    },
};

const LARGE_STEP: isize = 8;

pub struct ThresholdEditor {
    preview: SplitPreview,
    sorted_values: Vec<f64>,
    thresholds: Vec<f64>,
    /// `Some` once the user starts to type a value.
    input_field: Option<TextField>,
    /// `Some` while the input holds several thresholds.
    bands: Option<anyhow::Result<BandsPreview>>,
}

impl ThresholdEditor {
    pub(super) fn new(
        preview: SplitPreview,
        sorted_values: Vec<f64>,
        thresholds: Vec<f64>,
    ) -> ThresholdEditor {
        ThresholdEditor {
            preview,
            sorted_values,
            thresholds,
            input_field: None,
            bands: None,
        }
    }

    fn get_threshold(&self) -> f64 {
        match self.preview.get_test().predicate {
            Predicate::Threshold { threshold } => threshold,
            _ => unreachable!("this editor only ever holds a threshold"),
        }
    }

    fn set_threshold(&mut self, threshold: f64, cx: ViewContext) {
        self.preview.update_test(cx, |test| {
            test.predicate = Predicate::Threshold { threshold }
        });
    }

    fn move_threshold(&mut self, offset: isize, cx: ViewContext) {
        let current = self.get_threshold();
        let candidates = self.thresholds.iter().filter(|threshold| {
            if offset > 0 {
                **threshold > current
            } else {
                **threshold < current
            }
        });
        let next = match offset > 0 {
            true => candidates.take(offset.unsigned_abs()).last(),
            false => candidates.rev().take(offset.unsigned_abs()).last(),
        };
        (self.input_field, self.bands) = (None, None);
        self.set_threshold(next.copied().unwrap_or(current), cx);
    }

    fn edit_text(&mut self, cx: ViewContext, edit: impl FnOnce(&mut TextField)) {
        edit(self.input_field.get_or_insert_with(|| TextField::new("")));
        match self.parse_input(cx) {
            Some(Ok(thresholds)) => {
                self.set_threshold(thresholds[0], cx);
                self.bands = (thresholds.len() > 1)
                    .then(|| BandsPreview::new(&self.preview, &thresholds, cx));
            }
            _ => self.bands = None,
        }
    }

    fn parse_input(&self, cx: ViewContext) -> Option<Result<Vec<f64>, String>> {
        let unit = self.preview.get_test().get_unit(cx.get_state().get_task());
        Some(parse_thresholds(
            &self.input_field.as_ref()?.get_text(),
            unit,
        ))
    }
}

impl View for ThresholdEditor {
    fn handle_key(&mut self, key: KeyEvent, cx: ViewContext) -> Vec<Effect> {
        let step_size = if key.modifiers.contains(KeyModifiers::SHIFT) {
            LARGE_STEP
        } else {
            1
        };
        match key.code {
            // Every character is kept: dropping the space would turn "30, 70" into 30.70.
            KeyCode::Char(_) if self.input_field.is_some() => {
                self.edit_text(cx, |field| field.handle_key(key))
            }
            KeyCode::Enter => {
                return match (self.parse_input(cx), &self.bands) {
                    (Some(Err(reason)), _) => vec![Effect::ShowError(reason)],
                    (_, Some(Err(error))) => vec![Effect::ShowError(error.to_string())],
                    (_, Some(Ok(bands))) => bands.apply_bands(),
                    _ => self.preview.apply_split(cx),
                };
            }
            KeyCode::Left | KeyCode::Char('h') => self.move_threshold(-step_size, cx),
            KeyCode::Right | KeyCode::Char('l') => self.move_threshold(step_size, cx),
            KeyCode::Down | KeyCode::PageDown | KeyCode::Char('j') => {
                self.move_threshold(-LARGE_STEP, cx)
            }
            KeyCode::Up | KeyCode::PageUp | KeyCode::Char('k') => {
                self.move_threshold(LARGE_STEP, cx)
            }
            KeyCode::Char('m') => self.preview.toggle_missing_side(cx),
            KeyCode::Char('0'..='9' | '.' | ',' | '-') | KeyCode::Backspace => {
                self.edit_text(cx, |field| field.handle_key(key))
            }
            _ => {}
        }
        vec![]
    }

    fn render(&self, canvas: &mut Canvas, area: Rect, cx: ViewContext) {
        let (theme, width, test) = (
            cx.theme,
            clamp_dialog_width(area, 90),
            self.preview.get_test(),
        );
        let summary = match &self.bands {
            Some(Ok(bands)) => bands.format_lines(cx, width),
            _ => self.preview.format_summary(cx, width),
        };
        let height = usize::from(area.height)
            .saturating_sub(8 + summary.len())
            .clamp(1, 8);
        let inner = canvas.render_dialog(
            area,
            &format!("Threshold for {}", test.feature),
            width,
            height + summary.len() + 4,
        );
        let remaining_area = canvas.render_lines(
            inner,
            build_histogram(
                theme,
                &self.sorted_values,
                self.get_threshold(),
                test.get_unit(cx.get_state().get_task()),
                width,
                height,
            ),
        );
        let remaining_area =
            canvas.render_lines(slice_rows(remaining_area, 1, usize::MAX), summary);
        match &self.input_field {
            Some(field) => field.render(canvas, slice_row(remaining_area, 1)),
            None => canvas.render_line(
                slice_row(remaining_area, 1),
                Span::styled(
                    "Move it with the arrows, or type a value. 30, 70 makes three bands.",
                    theme.muted,
                ),
            ),
        }
    }

    fn get_key_hints(&self) -> Vec<KeyHint> {
        vec![
            ("←→", "move"),
            ("↑↓", "leap"),
            ("m", "swap where unknowns go"),
            ("enter", "apply"),
            ("esc", "cancel"),
        ]
    }
}

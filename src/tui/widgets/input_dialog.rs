//! A text input dialog, with an optional list of choices.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::{
    layout::Rect,
    text::{Line, Span},
};

use super::TextField;
use crate::tui::{
    Canvas, Effect, KeyHint, View, ViewContext,
    canvas::{clamp_dialog_width, slice_row, slice_rows},
    label_layout::indent_lines,
};

const MAX_CHOICE_LINES: usize = 4;

type SubmitHandler = Box<dyn Fn(&str, usize, ViewContext) -> Result<Vec<Effect>, String> + Send>;

pub struct InputDialog {
    title: String,
    question: String,
    field: TextField,
    choices: Vec<String>,
    choice_index: usize,
    on_submit: SubmitHandler,
}

impl InputDialog {
    /// `on_submit` receives the text and the choice index. It must close the dialog after any
    /// effect that can fail, so that an error keeps the input.
    pub fn new(
        title: impl Into<String>,
        question: impl Into<String>,
        on_submit: impl Fn(&str, usize, ViewContext) -> Result<Vec<Effect>, String> + Send + 'static,
    ) -> InputDialog {
        let (title, question, on_submit) = (title.into(), question.into(), Box::new(on_submit));
        InputDialog {
            title,
            question,
            field: TextField::new(""),
            choices: vec![],
            choice_index: 0,
            on_submit,
        }
    }

    /// Sets the initial text, with the cursor at its end.
    pub fn with_text(self, text: &str) -> InputDialog {
        InputDialog {
            field: TextField::new(text),
            ..self
        }
    }

    /// Sets the initial text, selected so that typing replaces it.
    pub fn with_selected_text(self, text: &str) -> InputDialog {
        InputDialog {
            field: TextField::with_selected_text(text),
            ..self
        }
    }

    pub fn with_choices(self, choices: Vec<String>) -> InputDialog {
        InputDialog { choices, ..self }
    }
}

impl View for InputDialog {
    fn handle_key(&mut self, key: KeyEvent, cx: ViewContext) -> Vec<Effect> {
        let choice_count = self.choices.len();
        match key.code {
            KeyCode::Enter => {
                let result = (self.on_submit)(&self.field.get_text(), self.choice_index, cx);
                return result.unwrap_or_else(|reason| vec![Effect::ShowError(reason)]);
            }
            KeyCode::Tab | KeyCode::Down if choice_count > 0 => {
                self.choice_index = (self.choice_index + 1) % choice_count
            }
            KeyCode::BackTab | KeyCode::Up if choice_count > 0 => {
                self.choice_index = (self.choice_index + choice_count - 1) % choice_count
            }
            _ => self.field.handle_key(key),
        }
        vec![]
    }

    fn handle_paste(&mut self, text: &str) {
        self.field.handle_paste(text);
    }

    fn render(&self, canvas: &mut Canvas, area: Rect, cx: ViewContext) {
        let (theme, width) = (cx.theme, clamp_dialog_width(area, 68));
        let format_choice = |(index, name): (usize, &String)| {
            let (marker, style) = match index == self.choice_index {
                true => ("● ", theme.accent),
                false => ("○ ", theme.muted),
            };
            let mut lines = theme.wrap_text(name, width.saturating_sub(2), style);
            lines.truncate(MAX_CHOICE_LINES);
            indent_lines(lines, Span::raw(marker))
        };
        let mut lines: Vec<Line> = self
            .choices
            .iter()
            .enumerate()
            .flat_map(format_choice)
            .collect();
        lines.extend((!lines.is_empty()).then(Line::default));
        lines.extend(theme.wrap_text(&self.question, width, theme.base));
        let inner = canvas.render_dialog(area, &self.title, width, lines.len() + 4);
        let input_area = slice_rows(canvas.render_lines(inner, lines), 1, 3);
        canvas.render_line(slice_row(input_area, 0), Span::styled("▸", theme.accent));
        self.field.render(
            canvas,
            Rect {
                x: input_area.x + 2,
                ..input_area
            }
            .intersection(input_area),
        );
    }

    fn get_key_hints(&self) -> Vec<KeyHint> {
        let choose = (!self.choices.is_empty()).then_some(("tab", "other choice"));
        [Some(("enter", "done")), choose, Some(("esc", "cancel"))]
            .into_iter()
            .flatten()
            .collect()
    }
}

/// Parses a number with a decimal point or comma. Rejects a comma that could be a thousands
/// separator.
pub fn parse_number(text: &str) -> Result<f64, String> {
    let trimmed = text.trim();
    if trimmed
        .split_once(',')
        .is_some_and(|(integer_part, fraction_part)| {
            fraction_part.len() == 3 && integer_part.trim_start_matches('-') != "0"
        })
    {
        return Err(format!(
            "{trimmed} could be thousands or a decimal; type it without the comma"
        ));
    }
    let value = trimmed
        .replace(',', ".")
        .parse::<f64>()
        .ok()
        .filter(|value| value.is_finite());
    value.ok_or(format!("\"{trimmed}\" is not a number"))
}

/// Parses a percentage as a fraction from 0 to 1.
pub fn parse_percentage(text: &str) -> Result<f64, String> {
    let percent = parse_number(text.trim().trim_end_matches('%'))?;
    if percent > 0.0 && percent < 1.0 && !text.contains('%') {
        return Err(format!(
            "type {percent}% if you mean that, or else {}",
            (percent * 1e4).round() / 100.0
        ));
    }
    (0.0..=100.0)
        .contains(&percent)
        .then_some(percent / 100.0)
        .ok_or("type a percentage from 0 to 100".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rejects_ambiguous_numbers() {
        assert_eq!(
            [
                parse_number("2,5"),
                parse_percentage(" 35 % "),
                parse_percentage("0.5%")
            ],
            [Ok(2.5), Ok(0.35), Ok(0.005)]
        );
        assert!(
            parse_number("1,200").is_err()
                && parse_percentage("0.35").is_err()
                && parse_percentage("120").is_err()
        );
    }
}

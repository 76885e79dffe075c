//! Key handling and rendering for the setup form.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::{
    layout::{
        Constraint::{Fill, Length},
        Layout, Rect,
    },
    style::Style,
    text::{Line, Span},
};

use super::{
    features, field_editors,
    form::{FormField, SetupForm},
    proposals::open_proposals_view,
};
use crate::{
    tui::{
        Canvas, ClickTarget, Effect, KeyHint, Theme, View, ViewContext,
        dialogs::{build_model_menu, format_count_input, format_size_input},
        view::move_cursor,
    },
    util::text::format_percent,
};

impl SetupForm {
    fn format_field(&self, field: &FormField, theme: &Theme) -> (String, String, Style) {
        let format_value = |name: &str, text: Option<&String>, placeholder: &str| match text
            .filter(|text| !text.is_empty())
        {
            Some(text) => (name.to_string(), text.clone(), theme.base),
            None => (name.to_string(), placeholder.to_string(), theme.warning),
        };
        let (task_file, format_button) = (self.get_task_file(), |name: &str| {
            (format!("[ {name} ]"), String::new(), theme.accent)
        });
        match field {
            FormField::Worksheet => format_value(
                "Worksheet",
                self.plan
                    .raw_table
                    .as_ref()
                    .and_then(|raw_table| raw_table.get_source().sheet)
                    .as_ref(),
                "the first",
            ),
            FormField::HeaderRow => {
                let row = self
                    .plan
                    .raw_table
                    .as_ref()
                    .and_then(|table| table.get_source().header_row);
                format_value(
                    "Header row",
                    Some(&row.map_or("detected".into(), |row| row.to_string())),
                    "",
                )
            }
            FormField::Target => {
                format_value("Column to predict", task_file.target.as_ref(), "choose one")
            }
            FormField::Goal => {
                format_value("Goal", task_file.goal.as_ref(), "say what is being decided")
            }
            FormField::Case => format_value(
                "Each row is a",
                task_file.case.as_ref(),
                "patient? applicant? day?",
            ),
            FormField::ClassDescription(label) => {
                let description = task_file
                    .classes
                    .iter()
                    .find(|(other, _)| other == label)
                    .map(|(_, description)| description);
                format_value(
                    &format!("\"{label}\" means"),
                    description,
                    "say it in words, for the model",
                )
            }
            FormField::ClassRates => {
                let rates: Vec<_> = task_file
                    .rates
                    .iter()
                    .map(|(label, rate)| format!("{label} {}", format_percent(*rate)))
                    .collect();
                format_value(
                    "How common",
                    Some(&rates.join(", ")),
                    "as in the labels, or else equally",
                )
            }
            FormField::Depth => format_value(
                "Depth",
                Some(&format!("at most {} questions", self.get_depth())),
                "",
            ),
            FormField::Conditions => format_value(
                "Conditions",
                Some(&format_size_input(self.plan.options.size)),
                "as many as the data supports",
            ),
            FormField::MinLeaf => format_value(
                "Rows in a leaf",
                Some(&format_count_input(self.plan.options.min_leaf)),
                "scaled to the table",
            ),
            FormField::Group => {
                let column = self
                    .plan
                    .options
                    .group
                    .as_ref()
                    .or(self.group_column.as_ref());
                let rows = column.map_or("duplicate rows".into(), |name| {
                    format!("rows with the same {name}")
                });
                format_value("Held out together", Some(&rows), "")
            }
            FormField::HoldoutBy => {
                let column = self.plan.options.holdout_by.as_ref();
                let rows =
                    column.map_or("random rows".into(), |name| format!("the latest by {name}"));
                format_value("Hold out", Some(&rows), "")
            }
            FormField::Weight => {
                let column = self.plan.options.weight.clone().unwrap_or("none".into());
                format_value("Case weights", Some(&column), "")
            }
            FormField::Feature(name) => {
                let (summary, is_used) = features::summarize_feature(self, name);
                (
                    format!("  {name}"),
                    summary,
                    if is_used { theme.base } else { theme.muted },
                )
            }
            FormField::Suggest => format_button("Get suggestions"),
            FormField::AddClass => format_button("Add a class"),
            FormField::AddFeature => format_button("Add a feature"),
            FormField::DeriveFeature => format_button("Derive a feature"),
            FormField::Save => format_button("Save as a task file"),
            FormField::Grow => format_button("Grow the tree"),
        }
    }
}

impl View for SetupForm {
    fn handle_key(&mut self, key: KeyEvent, cx: ViewContext) -> Vec<Effect> {
        match (key.code, &self.fields[self.cursor]) {
            (KeyCode::Char('g' | 'G'), _) | (KeyCode::Enter, FormField::Grow) => {
                self.start_growth(cx)
            }
            (KeyCode::Char(' '), FormField::Feature(name)) => features::toggle_feature(self, name),
            (KeyCode::Char(' '), FormField::ClassDescription(selected_label)) => {
                let mut classes = self.get_class_descriptions();
                classes.sort_by_key(|(label, _)| label != selected_label);
                self.rebuild_with(0, move |plan| {
                    plan.task_file.classes = classes;
                    Ok(())
                })
            }
            (KeyCode::Enter, field) => field_editors::open_field_editor(self, field)
                .unwrap_or_else(|reason| vec![Effect::ShowError(reason)]),
            (KeyCode::Char(digit @ ('1' | '2')), _)
                if let Some((column, readings)) = self.ambiguity.clone() =>
            {
                self.rebuild_with(0, move |plan| {
                    readings[usize::from(digit == '2')]
                        .setting
                        .apply_to(&mut plan.task_file, &column);
                    Ok(())
                })
            }
            (KeyCode::Char('s'), _) => open_proposals_view(self, false),
            (KeyCode::Char('M'), _) => vec![Effect::push_view(build_model_menu(cx))],
            (KeyCode::Char('q'), _) => vec![Effect::Quit],
            (code, _) => {
                move_cursor(
                    &mut self.cursor,
                    self.fields.len(),
                    if code == KeyCode::Tab {
                        KeyCode::Down
                    } else {
                        code
                    },
                );
                vec![]
            }
        }
    }

    fn render(&self, canvas: &mut Canvas, area: Rect, cx: ViewContext) {
        let theme = cx.theme;
        let area = area.centered_horizontally(Length(120));
        let width = usize::from(area.width).saturating_sub(4);
        let mut note_lines = match &self.task {
            Err(reason) if self.plan.raw_table.is_some() => theme.wrap_text(reason, width, theme.bad),
            Err(reason) if !self.get_task_file().features.is_empty() => theme.wrap_text(reason, width, theme.warning),
            Err(_) => theme.wrap_text("To grow, it needs two classes and at least one feature. With a goal, s has the model suggest them.", width, theme.warning),
            Ok(_) => theme.wrap_text("The model reads these words, so the plainer they are, the better the tree. Enter changes a line; g grows the tree.", width, theme.base),
        };
        note_lines.extend(
            self.notes
                .iter()
                .flat_map(|note| theme.wrap_text(note, width, theme.muted)),
        );
        let [form_area, notes_area] = area.layout(&Layout::vertical([
            Fill(1),
            Length(note_lines.len().min(6) as u16 + 2),
        ]));
        let format_title = |raw_table: &std::sync::Arc<crate::data::RawTable>| {
            format!(
                "Set up: {}, {} rows",
                raw_table
                    .get_source()
                    .path
                    .file_name()
                    .unwrap_or_default()
                    .display(),
                raw_table.get_row_count()
            )
        };
        let inner = canvas.render_pane(
            form_area,
            &self
                .plan
                .raw_table
                .as_ref()
                .map_or("Describe a task".into(), format_title),
            true,
        );
        let name_width = (width / 3).min(32);
        canvas.render_list(inner, self.fields.len(), self.cursor, true, |index| {
            let (name, value, style) = self.format_field(&self.fields[index], theme);
            let name = match (&self.fields[index], &self.task) {
                (FormField::Feature(feature), Ok(task)) => {
                    format!(
                        "  {}",
                        theme.fit_feature_name(feature, task, name_width.saturating_sub(2))
                    )
                }
                _ => name,
            };
            let name = Span::styled(
                theme.fit_to_width(&name, name_width) + " ",
                if value.is_empty() {
                    style
                } else {
                    theme.base.bold()
                },
            );
            (
                Line::from(vec![
                    name,
                    Span::styled(
                        theme.fit_to_width(&value, width.saturating_sub(name_width + 1)),
                        style,
                    ),
                ]),
                ClickTarget::Item(index),
            )
        });
        let inner = canvas.render_pane(notes_area, "Notes", false);
        canvas.render_lines(inner, note_lines);
    }

    fn get_key_hints(&self) -> Vec<KeyHint> {
        let toggle = match self.fields[self.cursor] {
            FormField::Feature(_) => Some(("space", "use or leave out")),
            FormField::ClassDescription(_) => Some(("space", "put this class first")),
            _ => None,
        };
        [("↑↓", "move"), ("enter", "change")]
            .into_iter()
            .chain(
                self.ambiguity
                    .as_ref()
                    .map(|_| ("1 2", "choose a reading"))
                    .or(toggle),
            )
            .chain([("s", "suggest"), ("g", "grow the tree"), ("esc", "back")])
            .collect()
    }

    fn is_full_screen(&self) -> bool {
        true
    }

    fn get_cursor_mut(&mut self) -> Option<&mut usize> {
        Some(&mut self.cursor)
    }
}

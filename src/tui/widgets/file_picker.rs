//! A file picker: browse directories, or type, paste or drop a path.

use std::path::{Path, PathBuf};

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::{
    layout::Rect,
    text::{Line, Span},
};

use super::list_filter::ListFilter;
use crate::tui::{
    Canvas, ClickTarget, Effect, KeyHint, View, ViewContext,
    canvas::{clamp_dialog_width, slice_rows},
};

const SUPPORTED_EXTENSIONS: [&str; 21] = [
    "csv", "tsv", "txt", "data", "xlsx", "xlsm", "xlsb", "xls", "ods", "jsonl", "ndjson", "json",
    "parquet", "pq", "sav", "zsav", "dta", "sas7bdat", "xpt", "toml", "espalier",
];

type FileSelectHandler = Box<dyn Fn(PathBuf, ViewContext) -> Vec<Effect> + Send>;

pub struct FilePicker {
    title: String,
    directory: PathBuf,
    /// File names, then directory names with a trailing slash.
    entry_names: Vec<String>,
    filter: ListFilter,
    on_select: FileSelectHandler,
}

/// Parses a typed or dropped path, removing surrounding quotes and expanding a leading `~`.
pub fn parse_path_input(text: &str) -> Result<PathBuf, String> {
    let path = Path::new(text.trim().trim_matches(['"', '\'']));
    match (path.strip_prefix("~"), std::env::home_dir()) {
        _ if path.as_os_str().is_empty() => Err("type a file name".into()),
        (Ok(rest), Some(home)) => Ok(home.join(rest)),
        _ => Ok(path.into()),
    }
}

impl FilePicker {
    /// The picker stays open unless `on_select` closes it, so that the user can retry after a read
    /// error.
    pub fn new(
        title: &str,
        on_select: impl Fn(PathBuf, ViewContext) -> Vec<Effect> + Send + 'static,
    ) -> FilePicker {
        let mut picker = FilePicker {
            title: title.into(),
            directory: PathBuf::new(),
            entry_names: vec![],
            filter: ListFilter::new(),
            on_select: Box::new(on_select),
        };
        picker.change_directory(std::env::current_dir().unwrap_or_default());
        picker
    }

    fn change_directory(&mut self, directory: PathBuf) {
        let get_entry_name = |entry: std::fs::DirEntry| {
            let (path, name) = (entry.path(), entry.file_name().into_string().ok()?);
            let supported = path.extension().is_some_and(|extension| {
                SUPPORTED_EXTENSIONS
                    .iter()
                    .any(|supported| extension.eq_ignore_ascii_case(supported))
            });
            match (name.starts_with('.'), path.is_dir()) {
                (true, _) => None,
                (_, true) => Some(name + "/"),
                _ => supported.then_some(name),
            }
        };
        self.entry_names = std::fs::read_dir(&directory)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(get_entry_name)
            .collect();
        self.entry_names
            .sort_by_cached_key(|name| (name.ends_with('/'), name.to_lowercase()));
        self.entry_names
            .extend(directory.parent().map(|_| "../".into()));
        (self.directory, self.filter) = (directory, ListFilter::new());
    }

    fn filter_entries(&self) -> Vec<&String> {
        let query = self.filter.get_text().to_lowercase();
        self.entry_names
            .iter()
            .filter(|name| name.to_lowercase().contains(&query))
            .collect()
    }

    fn open_selection(&mut self, cx: ViewContext) -> Vec<Effect> {
        let selected_path = self
            .filter_entries()
            .get(self.filter.cursor)
            .map(|name| self.directory.join(name));
        let path = selected_path.or(parse_path_input(&self.filter.get_text())
            .ok()
            .map(|path| self.directory.join(path)));
        match path.and_then(|path| path.canonicalize().ok()) {
            Some(directory) if directory.is_dir() => self.change_directory(directory),
            Some(file) => return (self.on_select)(file, cx),
            None => {
                return vec![Effect::ShowError(format!(
                    "no file or directory matches \"{}\"",
                    self.filter.get_text()
                ))];
            }
        }
        vec![]
    }
}

impl View for FilePicker {
    fn handle_key(&mut self, key: KeyEvent, cx: ViewContext) -> Vec<Effect> {
        let match_count = self.filter_entries().len();
        match key.code {
            KeyCode::Enter => return self.open_selection(cx),
            KeyCode::Backspace | KeyCode::Left if self.filter.get_text().is_empty() => {
                self.change_directory(self.directory.parent().unwrap_or(&self.directory).into());
            }
            _ => self.filter.handle_key(key, match_count),
        }
        vec![]
    }

    fn handle_paste(&mut self, text: &str) {
        self.filter.handle_paste(text);
    }

    fn get_cursor_mut(&mut self) -> Option<&mut usize> {
        Some(&mut self.filter.cursor)
    }

    fn render(&self, canvas: &mut Canvas, area: Rect, cx: ViewContext) {
        let (theme, matching_entries) = (cx.theme, self.filter_entries());
        let inner = canvas.render_dialog(area, &self.title, clamp_dialog_width(area, 84), 20);
        canvas.render_line(
            inner,
            Span::styled(self.directory.display().to_string(), theme.base.bold()),
        );
        self.filter.render(
            canvas,
            slice_rows(inner, 1, 2),
            "type part of a name, or a whole path",
        );
        canvas.render_list(
            slice_rows(inner, 3, usize::MAX),
            matching_entries.len(),
            self.filter.cursor,
            true,
            |index| {
                let style = if matching_entries[index].ends_with('/') {
                    theme.muted
                } else {
                    theme.base
                };
                (
                    Line::styled(matching_entries[index].as_str(), style),
                    ClickTarget::Item(index),
                )
            },
        );
    }

    fn get_key_hints(&self) -> Vec<KeyHint> {
        vec![
            ("↑↓", "move"),
            ("←", "folder above"),
            ("enter", "open"),
            ("esc", "back"),
        ]
    }
}

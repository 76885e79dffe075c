//! A table of formatted cells, shared by the command line, the screen and the report.

use unicode_truncate::{Alignment, UnicodeTruncateStr};
use unicode_width::UnicodeWidthStr;

use crate::util::text::sanitize_text;

const COLUMN_GAP: &str = "  ";

/// The cells are plain text, which a renderer must escape.
#[derive(Clone, Debug, PartialEq)]
pub struct TextTable {
    pub title: String,
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

fn wrap_cell(cell: &str, width: usize) -> Vec<String> {
    let lines = textwrap::wrap(cell, textwrap::Options::new(width).subsequent_indent(" "));
    lines.into_iter().map(String::from).collect()
}

/// A first cell that its column would wrap to over two lines is written above the others.
fn format_row(row: &[String], widths: &[usize], max_width: usize) -> Vec<String> {
    let cells = row.iter().zip(widths);
    let mut cells: Vec<_> = cells.map(|(cell, &width)| wrap_cell(cell, width)).collect();
    let mut lines = vec![];
    if let Some(first_cell) = cells.first_mut().filter(|cell| cell.len() > 2) {
        first_cell.clear();
        lines = wrap_cell(&row[0], max_width);
    }
    for index in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
        let parts = cells.iter().zip(widths).map(|(cell, &width)| {
            let text = cell.get(index).map_or("", String::as_str);
            text.unicode_pad(width, Alignment::Left, false)
        });
        lines.push(Vec::from_iter(parts).join(COLUMN_GAP).trim_end().into());
    }
    lines
}

impl TextTable {
    pub fn new(
        title: impl Into<String>,
        header: impl IntoIterator<Item = impl Into<String>>,
        rows: impl IntoIterator<Item = impl Into<Vec<String>>>,
    ) -> TextTable {
        TextTable {
            title: title.into(),
            header: header.into_iter().map(Into::into).collect(),
            rows: rows.into_iter().map(Into::into).collect(),
        }
    }

    /// The lines of the header and of the rows, in aligned columns. The widest columns wrap until
    /// the table fits `max_width`. `sanitize` is applied to each cell first.
    pub fn format_lines(
        &self,
        max_width: usize,
        sanitize: impl Fn(&str) -> String,
    ) -> (Vec<String>, Vec<String>) {
        let rows: Vec<Vec<String>> = ([&self.header].into_iter().chain(&self.rows))
            .map(|row| row.iter().map(|cell| sanitize(cell)).collect())
            .collect();
        let mut widths = vec![1; self.header.len()];
        for row in &rows {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = cell.width().max(*width);
            }
        }
        let gap_width = COLUMN_GAP.len() * widths.len().saturating_sub(1);
        let excess = (widths.iter().sum::<usize>() + gap_width).saturating_sub(max_width);
        for _ in 0..excess {
            if let Some(width) = widths.iter_mut().max().filter(|width| **width > 2) {
                *width -= 1;
            }
        }
        let format_row = |row: &Vec<String>| format_row(row, &widths, max_width);
        (
            format_row(&rows[0]),
            rows[1..].iter().flat_map(format_row).collect(),
        )
    }
}

impl std::fmt::Display for TextTable {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (header, rows) = self.format_lines(usize::MAX, sanitize_text);
        writeln!(f, "{}", sanitize_text(&self.title))?;
        let mut lines = header.iter().chain(&rows);
        lines.try_for_each(|line| writeln!(f, "{line}"))
    }
}

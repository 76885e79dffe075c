//! The drawing surface for all views. All text passes through [`Canvas::render_line`], which
//! replaces control characters.

use std::collections::VecDeque;

use crossterm::event::KeyCode;
use ratatui::{
    buffer::Buffer,
    layout::{Constraint, Margin, Rect},
    style::Style,
    symbols::border,
    text::{Line, Span},
    widgets::{Block, Clear, Widget},
};

use super::Theme;
use crate::tree::NodeId;

const ASCII_BORDER: border::Set = border::Set {
    top_left: "+",
    top_right: "+",
    bottom_left: "+",
    bottom_right: "+",
    vertical_left: "|",
    vertical_right: "|",
    horizontal_top: "-",
    horizontal_bottom: "-",
};

/// The target of a mouse click.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ClickTarget {
    Node(NodeId),
    /// The index of an item in the focused list.
    Item(usize),
    Key(KeyCode),
}

type ListItem<'t> = (Vec<Line<'t>>, ClickTarget);

pub struct Canvas<'a> {
    pub buffer: &'a mut Buffer,
    pub theme: &'a Theme,
    /// Clickable regions. Later entries take precedence.
    pub click_regions: Vec<(Rect, ClickTarget)>,
}

/// Row `row_index` of `area`, or an empty rectangle if it is out of range.
pub fn slice_row(area: Rect, row_index: usize) -> Rect {
    slice_rows(area, row_index, 1)
}

/// Up to `count` rows of `area`, from row `start`.
pub fn slice_rows(area: Rect, start: usize, count: usize) -> Rect {
    let start = start.min(area.height.into());
    let height = count.min(usize::from(area.height) - start) as u16;
    Rect {
        y: area.y + start as u16,
        height,
        ..area
    }
}

impl Canvas<'_> {
    /// Draws on the first row of `area`.
    pub fn render_line<'t>(&mut self, area: Rect, line: impl Into<Line<'t>>) {
        let mut line = line.into();
        for span in &mut line.spans {
            span.content = self.theme.sanitize_text(&span.content).into();
        }
        line.render(slice_row(area, 0), self.buffer);
    }

    /// Renders `lines` from the top of `area`, and returns the remaining area.
    pub fn render_lines(&mut self, area: Rect, lines: Vec<Line>) -> Rect {
        let remaining_area = slice_rows(area, lines.len(), usize::MAX);
        for (index, line) in lines.into_iter().take(area.height.into()).enumerate() {
            self.render_line(slice_row(area, index), line);
        }
        remaining_area
    }

    pub fn render_paragraph(&mut self, area: Rect, text: &str, style: Style) -> Rect {
        self.render_lines(area, self.theme.wrap_text(text, area.width.into(), style))
    }

    /// Clears `area`, renders a titled border and returns the inner area.
    pub fn render_pane(&mut self, area: Rect, title: &str, focused: bool) -> Rect {
        let theme = self.theme;
        let border_style = if focused {
            theme.accent.not_bold()
        } else {
            theme.border
        };
        let border_set = if theme.ascii {
            ASCII_BORDER
        } else {
            border::ROUNDED
        };
        Clear.render(area, self.buffer);
        Block::bordered()
            .border_set(border_set)
            .border_style(border_style)
            .style(theme.base)
            .render(area, self.buffer);
        let title_area = slice_row(area, 0).inner(Margin::new(1, 0));
        let title = theme.fit_to_width(title, usize::from(title_area.width).saturating_sub(2));
        let style = if focused {
            theme.accent
        } else {
            theme.base.bold()
        };
        self.render_line(
            title_area,
            Span::styled(format!(" {} ", title.trim_end()), style),
        );
        area.inner(Margin::new(2, 1)).intersection(area)
    }

    /// Renders `text` right-aligned on the bottom border of `pane_area`.
    pub fn render_caption(&mut self, pane_area: Rect, text: &str) {
        let caption_area = slice_row(pane_area, usize::from(pane_area.height).saturating_sub(1))
            .inner(Margin::new(1, 0));
        self.render_line(
            caption_area,
            Line::from(Span::styled(format!(" {text} "), self.theme.muted)).right_aligned(),
        );
    }

    /// Renders a pane centred in `area`, with an inner size of up to `width` by `height`, and
    /// returns the inner area.
    pub fn render_dialog(&mut self, area: Rect, title: &str, width: usize, height: usize) -> Rect {
        let to_constraint =
            |inner_size: usize, border| Constraint::Length(inner_size.min(1000) as u16 + border);
        self.click_regions.clear();
        self.buffer.set_style(area, self.theme.border.not_bold());
        self.render_pane(
            area.centered(to_constraint(width, 4), to_constraint(height, 2)),
            title,
            true,
        )
    }

    /// Renders the items around `cursor`, and highlights that item if `focused`.
    pub fn render_list<'t>(
        &mut self,
        area: Rect,
        len: usize,
        cursor: usize,
        focused: bool,
        build_item: impl Fn(usize) -> (Line<'t>, ClickTarget),
    ) {
        self.render_multiline_list(area, len, cursor, focused, |index| {
            let (line, target) = build_item(index);
            (vec![line], target)
        });
    }

    /// Like [`Canvas::render_list`], for items of one or more lines. Only the visible items are
    /// built. Returns the remaining area.
    pub fn render_multiline_list<'t>(
        &mut self,
        area: Rect,
        len: usize,
        cursor: usize,
        focused: bool,
        build_item: impl Fn(usize) -> ListItem<'t>,
    ) -> Rect {
        let (first_index, items) =
            select_visible_items(area.height.into(), len, cursor, build_item);
        let (theme, end_index) = (self.theme, first_index + items.len());
        let row_count: usize = items.iter().map(|(lines, _)| lines.len()).sum();
        let has_more_below = end_index < len || row_count > area.height.into();
        let get_gutter = |rows: Rect| Rect {
            x: rows.x.saturating_sub(1),
            width: 1,
            ..rows
        };
        let last_row = usize::from(area.height).saturating_sub(1);
        for (is_shown, row, arrow) in [(has_more_below, last_row, "↓"), (first_index > 0, 0, "↑")]
        {
            if is_shown {
                self.render_line(
                    get_gutter(slice_row(area, row)),
                    Span::styled(arrow, theme.muted),
                );
            }
        }
        let mut remaining_area = area;
        for (index, (lines, target)) in (first_index..).zip(items) {
            let item_area = slice_rows(remaining_area, 0, lines.len());
            remaining_area = self.render_lines(remaining_area, lines);
            self.click_regions.push((item_area, target));
            if index == cursor {
                let gutter = get_gutter(item_area);
                let style = if focused { theme.accent } else { theme.muted };
                self.render_line(gutter, Span::styled("▸", style));
                if focused {
                    self.buffer
                        .set_style(item_area.union(gutter), theme.selection);
                }
            }
        }
        remaining_area
    }
}

/// The items that fill `height` rows with `cursor` near the middle, and the index of the first. The
/// last item may extend past `height`.
fn select_visible_items<'t>(
    height: usize,
    len: usize,
    cursor: usize,
    build_item: impl Fn(usize) -> ListItem<'t>,
) -> (usize, VecDeque<ListItem<'t>>) {
    if len == 0 || height == 0 {
        return (0, VecDeque::new());
    }
    let mut first_index = cursor.min(len - 1);
    let mut items = VecDeque::from([build_item(first_index)]);
    let mut row_count = items[0].0.len();
    // The second pass uses the rows that the end of the list leaves empty.
    for row_limit in [height.min(row_count + height / 2), height] {
        while first_index > 0
            && row_count < row_limit
            && let item = build_item(first_index - 1)
            && row_count + item.0.len() <= row_limit
        {
            (first_index, row_count) = (first_index - 1, row_count + item.0.len());
            items.push_front(item);
        }
        while row_count < height && first_index + items.len() < len {
            let item = build_item(first_index + items.len());
            row_count += item.0.len();
            items.push_back(item);
        }
    }
    (first_index, items)
}

/// `requested_width`, limited to the largest inner width of a dialog in `area`.
pub fn clamp_dialog_width(area: Rect, requested_width: usize) -> usize {
    requested_width.min(usize::from(area.width).saturating_sub(4))
}

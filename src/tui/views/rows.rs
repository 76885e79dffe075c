//! The training rows that reach a node. Holdout rows are never shown.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::{
    layout::Rect,
    text::{Line, Span},
};
use unicode_width::UnicodeWidthStr;

use super::TryCaseView;
use crate::{
    data::RowIndex,
    task::FeatureKind,
    tree::{NodeId, Predicate},
    tui::{
        Canvas, ClickTarget, Effect, KeyHint, View, ViewContext, canvas::slice_rows,
        view::move_cursor,
    },
    util::text::format_count,
};

pub struct NodeRowsView {
    node: NodeId,
    rows: Vec<RowIndex>,
    /// Feature indices in display order, with those tested on the node's path first.
    feature_indices: Vec<usize>,
    /// The feature and phrase of each test at and above the node, to show that text around its match.
    phrases: Vec<(String, String)>,
    cursor: usize,
    first_column: usize,
}

impl NodeRowsView {
    pub fn new(cx: ViewContext) -> Result<NodeRowsView, String> {
        let (state, dataset) = (
            cx.get_state(),
            cx.get_controller()
                .get_dataset()
                .map_err(|error| error.to_string())?,
        );
        let path = state.get_path_conditions(cx.selected_node);
        let tests: Vec<_> = path
            .iter()
            .map(|condition| &condition.test)
            .chain(state[cx.selected_node].get_test())
            .collect();
        let mut feature_indices: Vec<usize> = (0..state.get_task().features.len()).collect();
        feature_indices.sort_by_key(|index| {
            !tests
                .iter()
                .any(|test| test.reads_feature(&state.get_task().features[*index].name))
        });
        let phrases = tests.iter().rev().flat_map(|test| match &test.predicate {
            Predicate::Mentions { phrases } => phrases
                .iter()
                .map(|phrase| (test.feature.clone(), phrase.clone()))
                .collect(),
            _ => vec![],
        });
        let rows = state.filter_rows_reaching(
            cx.selected_node,
            state.make_routing_context(&dataset.table),
            &dataset.working_rows,
        );
        Ok(NodeRowsView {
            node: cx.selected_node,
            rows,
            feature_indices,
            phrases: phrases.collect(),
            cursor: 0,
            first_column: 0,
        })
    }

    /// Brackets the first matching phrase, after about 24 bytes of context: a phrase test ignores a
    /// preceding negation, so the user needs to see it.
    fn format_match_snippet(&self, feature_name: &str, text: String) -> String {
        let lowercase = text.to_ascii_lowercase();
        let Some((match_start, len)) = self
            .phrases
            .iter()
            .filter(|(name, _)| name == feature_name)
            .find_map(|(_, phrase)| {
                Some((lowercase.find(&phrase.to_ascii_lowercase())?, phrase.len()))
            })
        else {
            return text;
        };
        let snippet_start = text.floor_char_boundary(match_start.saturating_sub(24));
        format!(
            "{}{}[{}]{}",
            if snippet_start > 0 { "…" } else { "" },
            &text[snippet_start..match_start],
            &text[match_start..match_start + len],
            &text[match_start + len..]
        )
    }
}

impl View for NodeRowsView {
    fn handle_key(&mut self, key: KeyEvent, _: ViewContext) -> Vec<Effect> {
        match key.code {
            KeyCode::Enter => {
                return self
                    .rows
                    .get(self.cursor)
                    .map(|row| Effect::push_view(TryCaseView::from_row(*row)))
                    .into_iter()
                    .collect();
            }
            KeyCode::Left | KeyCode::Char('h') => drop(move_cursor(
                &mut self.first_column,
                self.feature_indices.len(),
                KeyCode::Up,
            )),
            KeyCode::Right | KeyCode::Char('l') => drop(move_cursor(
                &mut self.first_column,
                self.feature_indices.len(),
                KeyCode::Down,
            )),
            code => _ = move_cursor(&mut self.cursor, self.rows.len(), code),
        }
        vec![]
    }

    fn render(&self, canvas: &mut Canvas, area: Rect, cx: ViewContext) {
        let (theme, state, task) = (cx.theme, cx.get_state(), cx.get_state().get_task());
        let inner = canvas.render_pane(
            area,
            &format!(
                "{} at node {}",
                format_count(self.rows.len(), "row"),
                self.node
            ),
            true,
        );
        let Ok(dataset) = cx.get_controller().get_dataset() else {
            return;
        };
        let remaining_area =
            canvas.render_paragraph(inner, &state.format_node_rule(self.node), theme.base);
        let class_width = task
            .classes
            .iter()
            .map(|class| class.label.width())
            .fold(task.target.width(), usize::max)
            .min(18);
        let get_column_width = |index: usize| match &task.features[index].kind {
            FeatureKind::Text => usize::from(inner.width)
                .saturating_sub(class_width + 9)
                .min(110),
            FeatureKind::Category { categories, .. } => categories
                .iter()
                .map(|name| name.width())
                .fold(task.features[index].name.width(), usize::max)
                .min(24),
            FeatureKind::Number { .. } => task.features[index].name.width().clamp(10, 24),
        };
        let iter_visible_columns = || {
            self.feature_indices[self.first_column..]
                .iter()
                .take(40)
                .copied()
        };
        let format_cells = |get_cell_text: &dyn Fn(usize) -> String| {
            iter_visible_columns()
                .map(|index| {
                    theme.fit_to_width(&get_cell_text(index), get_column_width(index)) + " "
                })
                .collect::<String>()
        };
        let heading = format!(
            "    row {} {}",
            theme.fit_to_width(&task.target, class_width),
            format_cells(&|index| theme.fit_feature_name(
                &task.features[index].name,
                task,
                get_column_width(index)
            ))
        );
        canvas.render_line(
            slice_rows(remaining_area, 1, 1),
            Span::styled(heading, theme.muted),
        );
        canvas.render_list(
            slice_rows(remaining_area, 2, usize::MAX),
            self.rows.len(),
            self.cursor,
            true,
            |index| {
                let (row, label) = (
                    self.rows[index],
                    state.get_row_label(dataset, self.rows[index]),
                );
                let name = Span::styled(
                    theme.fit_to_width(
                        label.map_or("", |class| &task.classes[class].label),
                        class_width,
                    ) + " ",
                    theme.get_class_style(label.unwrap_or(0)),
                );
                let values = format_cells(&|index| {
                    dataset.table.columns[index]
                        .format_cell(&task.features[index], row)
                        .map_or("·".into(), |text| {
                            self.format_match_snippet(&task.features[index].name, text)
                        })
                });
                (
                    Line::from(vec![
                        Span::styled(format!("{:>7} ", row + 1), theme.muted),
                        name,
                        Span::raw(values),
                    ]),
                    ClickTarget::Item(index),
                )
            },
        );
    }

    fn get_key_hints(&self) -> Vec<KeyHint> {
        vec![
            ("↑↓", "move"),
            ("←→", "columns"),
            ("enter", "see its path"),
            ("esc", "back"),
        ]
    }

    fn is_full_screen(&self) -> bool {
        true
    }

    fn get_cursor_mut(&mut self) -> Option<&mut usize> {
        Some(&mut self.cursor)
    }
}

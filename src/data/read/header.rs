//! Recognises what surrounds a row of column names: a preamble, group names and metadata rows.

use super::sampled_row::{SampledRow, is_numeric_column, occurs_in_column};
use crate::data::notation::is_number_or_date;

pub const MAX_TITLE_ROWS: usize = 30;

fn has_no_number(line: &SampledRow) -> bool {
    line.iter_non_empty()
        .all(|(_, cell)| !is_number_or_date(cell))
}

fn is_comment(line: &SampledRow) -> bool {
    line.get_cell(0).len() > 1 && line.get_cell(0).starts_with('#')
}

/// The number of leading lines that are comments, or notes that an empty row sets apart. They can
/// be as wide as the table.
pub fn count_preamble_lines(lines: &[SampledRow]) -> usize {
    let is_header = |&index: &usize| {
        let (above, line, body) = (&lines[..index], &lines[index], &lines[index + 1..]);
        let (Some(previous), Some(next)) = (above.last(), body.first()) else {
            return false;
        };
        let names_numbers = || {
            line.iter_non_empty()
                .any(|(i, _)| is_numeric_column(body, i))
        };
        // A row like those of the body means that the table has already begun.
        let is_data = |other: &SampledRow| {
            let cells = other.iter_non_empty();
            let matching = cells.filter(|&(index, cell)| match is_numeric_column(body, index) {
                true => is_number_or_date(cell),
                false => occurs_in_column(body, (index, cell)),
            });
            2 * matching.count() >= line.cells.len()
        };
        let is_set_apart = !previous.is_followed_by(line) && line.is_followed_by(next);
        (above.iter().all(is_comment) || (is_set_apart && names_numbers()))
            && !is_comment(line)
            && has_no_number(line)
            && line.iter_non_empty().count() >= next.iter_non_empty().count()
            && !line
                .iter_non_empty()
                .any(|cell| occurs_in_column(body, cell))
            && !above
                .iter()
                .any(|other| other.cells == line.cells || is_data(other))
    };
    (1..lines.len().min(MAX_TITLE_ROWS))
        .find(is_header)
        .unwrap_or(0)
}

/// Whether `line` names a column that `other` leaves unnamed. An unnamed first column is an index.
fn fills_blank(line: &SampledRow, other: &SampledRow) -> bool {
    (line.iter_non_empty()).any(|(index, _)| index > 0 && other.get_cell(index).is_empty())
}

/// Whether the row `upper`, above the detected header `lower`, is needed to name the columns.
pub fn is_group_row(upper: &SampledRow, lower: &SampledRow) -> bool {
    let has_duplicate = || {
        lower
            .iter_non_empty()
            .any(|(i, cell)| lower.cells[..i].contains(&cell))
    };
    upper.is_followed_by(lower)
        && upper.iter_non_empty().count() > 1
        && has_no_number(upper)
        && (fills_blank(upper, lower) || has_duplicate())
}

/// Whether the row `lower`, below the detected header `upper`, names the columns of a group.
pub fn is_subheader_row(upper: &SampledRow, lower: &SampledRow, body: &[SampledRow]) -> bool {
    let names_numbers =
        |cell: (usize, &str)| is_numeric_column(body, cell.0) && !occurs_in_column(body, cell);
    fills_blank(lower, upper) && has_no_number(lower) && lower.iter_non_empty().any(names_numbers)
}

/// A column under a group takes its name from `lower`, with the group's name if that is needed to
/// tell it from another. Any other takes it from `upper`.
pub fn merge_header_rows(upper: &SampledRow, lower: &SampledRow) -> Vec<String> {
    let is_continuation =
        |index| upper.get_cell(index).is_empty() && !lower.get_cell(index).is_empty();
    let select_name = |index| {
        let name = lower.get_cell(index);
        if name.is_empty() || !(is_continuation(index) || is_continuation(index + 1)) {
            return upper.get_cell(index).into();
        }
        let group = upper
            .iter_non_empty()
            .filter(|(start, _)| *start <= index)
            .last();
        match group.filter(|_| lower.cells.iter().filter(|other| **other == name).count() > 1) {
            Some((_, group)) => format!("{group} {name}"),
            None => name.into(),
        }
    };
    (0..upper.cells.len().max(lower.cells.len()))
        .map(select_name)
        .collect()
}

/// Whether `line`, below a second header, holds Qualtrics's import ids or Orange's role flags.
pub fn is_metadata_row(line: &SampledRow) -> bool {
    let is_flag = |cell| ["class", "meta", "ignore", "weight"].contains(&cell);
    (line.iter_non_empty()).all(|(_, cell)| cell.starts_with("{\"") || is_flag(cell))
}

//! Detects the header row and column layout from a file's first rows.

use csv::StringRecord;

use super::{
    header::{self, MAX_TITLE_ROWS},
    options::ReadOptions,
    sampled_row::{SampledRow, is_numeric_column, occurs_in_column},
    skipped_rows::SkippedRows,
};
use crate::{
    data::{
        ParseError,
        annotated::split_bound,
        normalize::{is_missing_number, trim_cell},
        notation::{is_number_or_date, parse_finite_float},
    },
    task::MAX_FEATURES,
};

/// The number of leading rows used for header detection.
pub const HEADER_SAMPLE_ROWS: usize = 200;

#[derive(Clone, Debug)]
pub struct TableLayout {
    pub column_names: Vec<String>,
    /// The columns to read, as (index in `column_names`, field index in a record).
    pub selected_columns: Vec<(usize, usize)>,
    /// The first `field_count` cells of the header row, before default names are assigned.
    pub header: Vec<String>,
    pub field_count: usize,
    /// Indices of the fields that have neither a name nor values.
    pub blank_fields: Vec<usize>,
    /// The number of the last row before the data.
    pub last_header_row: u64,
    pub is_first_column_numeric: bool,
    /// Whether a row with only a sentence in its first cell is a remark, and not a case.
    pub skips_sentences: bool,
    /// Whether a record with no value is a case, as a JSON object is, or `""` in a file of one column.
    pub keeps_empty_records: bool,
    pub revision: u8,
    pub skipped: SkippedRows,
}

/// The name for a column whose header cell is empty.
pub fn format_default_column_name(index: usize) -> String {
    format!("column {}", index + 1)
}

/// The index of the first row that fills nearly every column. The search stops at the first data
/// row.
fn find_header_index(lines: &[SampledRow]) -> usize {
    let mut sorted_counts: Vec<usize> = lines
        .iter()
        .map(|line| line.iter_non_empty().count())
        .collect();
    let cell_counts = sorted_counts.clone();
    sorted_counts.sort_unstable();
    // The 90th percentile, so that a few malformed rows are ignored.
    let typical_count = sorted_counts[(sorted_counts.len() - 1) * 9 / 10];
    let mut best_index = 0;
    for (line_index, line) in lines.iter().enumerate().take(MAX_TITLE_ROWS) {
        let row_label_count =
            usize::from(line.get_cell(0).is_empty() && line.cells.len() >= typical_count);
        let is_data = line
            .iter_non_empty()
            .any(|(_, cell)| is_number_or_date(cell));
        if cell_counts[line_index] + row_label_count >= typical_count
            || cell_counts[line_index] * 4 > typical_count * 3
        {
            return if is_data && cell_counts[best_index] > 1 {
                best_index
            } else {
                line_index
            };
        }
        if !is_data && cell_counts[line_index] >= cell_counts[best_index] {
            best_index = line_index;
        }
    }
    best_index
}

fn looks_like_data(header: &SampledRow, body: &[SampledRow]) -> bool {
    let numbers: Vec<f64> = header
        .iter_non_empty()
        .filter_map(|(_, cell)| parse_finite_float(cell))
        .collect();
    // Consecutive numbers, such as years or 0, 1, 2, are valid column names.
    if numbers.len() > 2 && numbers.windows(2).all(|pair| pair[1] == pair[0] + 1.0) {
        return false;
    }
    let (numeric, textual): (Vec<_>, Vec<_>) = header
        .iter_non_empty()
        .partition(|&(index, _)| is_numeric_column(body, index));
    let non_missing = numeric
        .iter()
        .filter(|(_, cell)| !is_missing_number(cell, &[]));
    match non_missing.clone().count() {
        0 => {
            textual
                .iter()
                .filter(|&&cell| occurs_in_column(body, cell))
                .count()
                * 2
                >= textual.len().max(1)
                && body.iter().all(|line| line.cells != header.cells)
        }
        _ => non_missing.clone().all(|(_, cell)| is_number_or_date(cell)),
    }
}

/// Whether `line` is a row of units, or a survey export's repeated "Response" subheader.
fn is_second_header(line: &SampledRow, body: &[SampledRow]) -> bool {
    let words: Vec<_> = line
        .iter_non_empty()
        .filter(|(_, cell)| !is_missing_number(cell, &[]))
        .collect();
    let numeric_column_count = words
        .iter()
        .filter(|(index, _)| is_numeric_column(body, *index))
        .count();
    let repeat_count = words.iter().filter(|(_, cell)| *cell == words[0].1).count();
    // In a row of units, "-" marks a dimensionless quantity.
    let is_unit = |(index, cell): (usize, &str)| cell == "-" || is_numeric_column(body, index);
    let dash_count = line
        .iter_non_empty()
        .filter(|(_, cell)| *cell == "-")
        .count();
    (numeric_column_count > 1
        || (dash_count > 1 && line.iter_non_empty().all(is_unit))
        || (repeat_count > 2 && body.len() > 10))
        && words
            .iter()
            .all(|&cell| !is_number_or_date(cell.1) && !occurs_in_column(body, cell))
}

pub fn is_sentence(cell: &str) -> bool {
    cell.contains(": ") || cell.split_whitespace().nth(2).is_some()
}

fn locate_header(lines: &[SampledRow], options: &ReadOptions) -> Result<usize, ParseError> {
    if let Some(row) = options.header_row {
        let index = lines.iter().position(|line| line.row_number == row);
        return index.ok_or(ParseError::HeaderRowNotFound(row));
    }
    let start = match options.revision {
        0 => 0,
        _ => header::count_preamble_lines(lines),
    };
    let index = start + find_header_index(&lines[start..]);
    match looks_like_data(&lines[index], &lines[index + 1..]) {
        true => Err(ParseError::NoHeader(lines[index].row_number)),
        false => Ok(index),
    }
}

/// Whether each row starts with a name that has no header cell, as R writes them. An extra cell
/// could also be the last, so only R's quoting settles it. `has_quoted_labels` is `None` in revision
/// 0, which did not require that.
fn has_row_names(
    name_count: usize,
    body: &[SampledRow],
    has_quoted_labels: Option<bool>,
) -> Result<bool, ParseError> {
    if name_count < 2
        || body.len() < 3
        || body.iter().any(|line| line.cells.len() != name_count + 1)
    {
        return Ok(false);
    }
    let mut last_cells = body.iter().map(|line| line.get_cell(name_count));
    let is_unique = (1..body.len())
        .all(|index| !occurs_in_column(&body[..index], (0, body[index].get_cell(0))));
    let is_counter = || {
        (1..)
            .zip(body)
            .all(|(number, line)| line.get_cell(0).parse() == Ok(number))
    };
    match has_quoted_labels {
        None => Ok(is_unique && !last_cells.any(str::is_empty)),
        // A trailing separator also gives an empty last cell.
        Some(is_quoted) if last_cells.all(str::is_empty) => Ok(is_quoted && is_counter()),
        Some(true) if is_unique => Ok(true),
        Some(_) => Err(ParseError::UnnamedColumn(name_count)),
    }
}

impl TableLayout {
    /// `has_quoted_labels` means that each line starts with a quoted cell, and has an unquoted one.
    pub fn detect(
        head: &[(u64, StringRecord)],
        options: &ReadOptions,
        has_quoted_labels: bool,
    ) -> Result<TableLayout, ParseError> {
        let lines = head.iter().map(|(row, record)| SampledRow {
            row_number: *row,
            cells: record.iter().map(trim_cell).collect(),
        });
        let lines: Vec<SampledRow> = lines
            .filter(|line| line.iter_non_empty().next().is_some())
            .collect();
        if lines.is_empty() {
            return Err(ParseError::EmptyFile);
        }
        if lines
            .iter()
            .any(|line| line.iter_non_empty().count() > MAX_FEATURES)
        {
            return Err(ParseError::TooManyColumns);
        }
        let is_revised = options.revision > 0;
        let mut index = locate_header(&lines, options)?;
        let has_group_row = is_revised
            && options.header_row.is_none()
            && index > 0
            && header::is_group_row(&lines[index - 1], &lines[index]);
        index -= usize::from(has_group_row);
        let (header, mut body) = (&lines[index], &lines[index + 1..]);
        let mut skipped = SkippedRows::default();
        lines[..index]
            .iter()
            .for_each(|line| skipped.add_row(line.row_number, "above the column names"));
        let mut names: Vec<String> = header.cells.iter().map(|cell| cell.to_string()).collect();
        if let Some((second, rest)) = body.split_first() {
            let metadata_row = rest
                .first()
                .filter(|third| is_revised && header::is_metadata_row(third));
            let data_rows = &rest[usize::from(metadata_row.is_some())..];
            let has_bound = || second.cells.iter().any(|cell| split_bound(cell).is_some());
            if has_group_row || (is_revised && header::is_subheader_row(header, second, rest)) {
                let (upper, lower) = (header.row_number, second.row_number);
                skipped.add_note(format!("Rows {upper} and {lower} name the columns."));
                (names, body) = (header::merge_header_rows(header, second), rest);
            } else if is_second_header(second, data_rows) && !(is_revised && has_bound()) {
                skipped.add_row(second.row_number, "a second header");
                if let Some(third) = metadata_row {
                    skipped.add_row(third.row_number, "a third header");
                }
                body = data_rows;
            }
        }
        let mut cells: Vec<&str> = names.iter().map(String::as_str).collect();
        if has_row_names(cells.len(), body, is_revised.then_some(has_quoted_labels))? {
            cells.insert(0, "");
        }
        let has_data = |index: usize| body.iter().any(|line| !line.get_cell(index).is_empty());
        let layout = TableLayout::from_header(header.row_number, &cells, has_data)?;
        skipped.merge(&layout.skipped);
        let mut cases = body.iter().filter(|line| line.iter_non_empty().count() > 1);
        Ok(TableLayout {
            last_header_row: lines[lines.len() - body.len() - 1].row_number,
            is_first_column_numeric: is_numeric_column(body, 0),
            skips_sentences: is_revised
                && cases.clone().next().is_some()
                && !cases.any(|line| is_sentence(line.get_cell(0))),
            keeps_empty_records: options.revision > 1 && layout.field_count == 1,
            revision: options.revision,
            skipped,
            ..layout
        })
    }

    /// Builds the layout from known header `cells`. An unnamed field is kept only if `has_data` is
    /// true for its index.
    pub fn from_header(
        row: u64,
        cells: &[&str],
        has_data: impl Fn(usize) -> bool,
    ) -> Result<TableLayout, ParseError> {
        let (used_fields, blank_fields): (Vec<usize>, Vec<usize>) =
            (0..cells.len()).partition(|&index| !cells[index].is_empty() || has_data(index));
        if used_fields.len() > MAX_FEATURES {
            return Err(ParseError::TooManyColumns);
        }
        let (mut names, mut skipped) = (Vec::<String>::new(), SkippedRows::default());
        for &index in &used_fields {
            let name = if cells[index].is_empty() {
                format_default_column_name(names.len())
            } else {
                cells[index].into()
            };
            if !names.contains(&name) {
                names.push(name);
                continue;
            }
            let mut numbered = (2..).map(|number| format!("{name} {number}"));
            let is_unused =
                |other: &String| !names.contains(other) && !cells.contains(&other.as_str());
            let new_name = numbered.find(is_unused).unwrap_or_default();
            skipped.add_note(format!(
                "Row {row} repeats the name {name:?}; the later column is read as {new_name:?}."
            ));
            names.push(new_name);
        }
        let field_count = used_fields.last().ok_or(ParseError::EmptyFile)? + 1;
        Ok(TableLayout {
            column_names: names,
            selected_columns: used_fields.into_iter().enumerate().collect(),
            header: cells[..field_count]
                .iter()
                .map(|cell| cell.to_string())
                .collect(),
            field_count,
            blank_fields: blank_fields
                .into_iter()
                .filter(|&index| index < field_count)
                .collect(),
            last_header_row: row,
            is_first_column_numeric: false,
            skips_sentences: false,
            keeps_empty_records: false,
            revision: 0,
            skipped,
        })
    }
}

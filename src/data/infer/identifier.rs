//! Detects row identifier columns, which have no predictive value.

use foldhash::HashSet;

use super::profile::TrainingRows;
use crate::data::{
    RawTable,
    normalize::{is_missing, normalize_text},
    notation::is_number_or_date,
    read::layout::format_default_column_name,
};

/// Last words of a column name that mark a key, whether or not its values repeat.
const ID_SUFFIXES: [&str; 5] = ["id", "uuid", "guid", "mrn", "identifier"];
/// Words for the individual that several rows can describe.
const SUBJECT_WORDS: [&str; 15] = [
    "patient",
    "subject",
    "participant",
    "person",
    "respondent",
    "customer",
    "client",
    "user",
    "member",
    "student",
    "employee",
    "applicant",
    "borrower",
    "household",
    "mrn",
];
/// A subject's id has at least this many values, and any other repeated id twice as many.
const MIN_GROUP_COUNT: usize = 10;
/// With more rows for each value, an id that does not name a subject is a category code.
const MAX_MEAN_GROUP_SIZE: usize = 25;

fn split_name(name: &str) -> String {
    normalize_text(&name.replace(['_', '-', '.'], " "))
}

pub fn has_id_suffix(name: &str) -> bool {
    let words = split_name(name);
    ID_SUFFIXES.contains(&words.rsplit(' ').next().unwrap_or_default())
        || words.starts_with("id ")
        || name.ends_with("Id")
        || (name.ends_with("ID") && name.contains(char::is_lowercase))
}

/// Whether `name` is a subject word, alone or followed by a word such as "id" or "number".
pub fn is_subject_name(name: &str) -> bool {
    const SUFFIXES: [&str; 8] = ["", "no", "nr", "nbr", "num", "number", "code", "name"];
    let name = split_name(name).replace(' ', "");
    let mut suffixes = SUBJECT_WORDS
        .iter()
        .filter_map(|word| name.strip_prefix(word));
    suffixes.any(|suffix| SUFFIXES.contains(&suffix) || ID_SUFFIXES.contains(&suffix))
}

/// The column among `candidates` that holds a repeated id: a subject's, or else the coarsest.
pub fn find_group_column(raw_table: &RawTable, candidates: &[usize]) -> Option<usize> {
    let rank_column = |&index: &usize| {
        let name = &raw_table.get_headers()[index];
        let is_subject = is_subject_name(name);
        if !is_subject && !has_id_suffix(name) {
            return None;
        }
        let cells = raw_table
            .iter_cells(index)
            .filter(|cell| !is_missing(cell, &[]));
        let cells: Vec<&str> = cells.collect();
        let group_count = cells.iter().collect::<HashSet<_>>().len();
        let is_id = match is_subject {
            true => group_count >= MIN_GROUP_COUNT,
            false => {
                group_count >= 2 * MIN_GROUP_COUNT
                    && cells.len() <= MAX_MEAN_GROUP_SIZE * group_count
            }
        };
        (is_id && group_count < cells.len()).then_some((!is_subject, group_count, name, index))
    };
    candidates
        .iter()
        .filter_map(rank_column)
        .min()
        .map(|rank| rank.3)
}

/// Whether the column's first rows count up from 0 or 1.
pub fn is_row_counter(raw_table: &RawTable, column: usize) -> bool {
    let cells = raw_table.iter_cells(column).zip(0..).take(2_000);
    let offsets: HashSet<_> = cells
        .map(|(cell, index)| cell.parse::<i64>().ok().and_then(|n| n.checked_sub(index)))
        .collect();
    offsets.len() == 1 && (offsets.contains(&Some(0)) || offsets.contains(&Some(1)))
}

/// Whether the column is an id with a value for each row. It runs before any row is held out.
pub fn is_unique_id(raw_table: &RawTable, column: usize) -> bool {
    let held_out_mask = vec![false; raw_table.get_row_count()];
    let cells = TrainingRows {
        raw_table,
        column_index: column,
        held_out_mask: &held_out_mask,
    };
    let sample = cells.sample_cells();
    let is_code = |cell: &&str| !cell.contains(' ') && !is_number_or_date(cell);
    compute_distinct_ratio(&sample) > 0.9
        && (is_identifier(cells, &raw_table.get_headers()[column], &sample)
            || (sample.len() >= 20 && sample.iter().all(is_code)))
}

pub fn compute_distinct_ratio(sample: &[&str]) -> f64 {
    sample.iter().collect::<HashSet<_>>().len() as f64 / sample.len() as f64
}

pub fn is_identifier(training_rows: TrainingRows, name: &str, sample: &[&str]) -> bool {
    const ID_SUFFIXES: [&str; 3] = ["name", "email", "phone"];
    const ID_COLUMN_NAMES: [&str; 10] = [
        "no",
        "nr",
        "#",
        "row",
        "index",
        "key",
        "case",
        "record",
        "unnamed: 0",
        "rownames",
    ];
    let normalized_name = split_name(name);
    let last_word = normalized_name.rsplit(' ').next().unwrap_or_default();
    let has_id_name = has_id_suffix(name)
        || ID_SUFFIXES.contains(&last_word)
        || ID_COLUMN_NAMES.contains(&normalized_name.as_str());
    let distinct_ratio = compute_distinct_ratio(sample);
    let all_integers = sample.iter().all(|cell| cell.parse::<u64>().is_ok());
    let is_serial_number = all_integers
        && (["number", "no", "nr", "code"].contains(&last_word)
            || name == format_default_column_name(0));
    (has_id_name && distinct_ratio > 0.5)
        || (is_serial_number && distinct_ratio > 0.95)
        || (training_rows.column_index == 0
            && training_rows.raw_table.get_headers().len() > 3
            && sample.len() >= 20
            && is_row_counter(training_rows.raw_table, training_rows.column_index))
}

//! Errors from reading a table. Each message gives the cause and a remedy.

use std::path::{Path, PathBuf};

use super::{ColumnReading, MAX_CELL_BYTES, MAX_FILE_BYTES};
use crate::{
    task::{MAX_CATEGORIES, MAX_CLASSES, MAX_FEATURES, TaskFileError},
    util::text::select_remedy,
};

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct DataError {
    pub path: PathBuf,
    pub cause: ParseError,
}

/// Row numbers are 1-based: the line in a text file, or the row in a worksheet.
#[derive(Debug, thiserror::Error)]
pub enum ParseError {
    #[error("cannot read the file ({0}); check the path and its permissions")]
    Io(#[from] std::io::Error),
    #[error("the file is empty; choose a table with a row of column names and some rows below")]
    EmptyFile,
    #[error("the file has a header but no rows; add data rows, or {remedy}", remedy = select_remedy("use a task file by itself", "choose \"Describe a task\" on the start screen"))]
    NoRows,
    #[error(
        "the file is not delimited text, a workbook, JSON, Parquet, or an SPSS, Stata or SAS data file; save it as CSV (UTF-8) or .xlsx"
    )]
    UnknownFormat,
    #[error("cannot open the workbook ({0}); save it again as .xlsx with no password, or as CSV")]
    InvalidWorkbook(String),
    #[error("there is no sheet {name:?}; {hint}")]
    SheetNotFound { name: String, hint: String },
    #[error("{0}; write one JSON object on each line")]
    InvalidJson(String),
    #[error("the file is over {} GB, or expands to too many cells; use a sample of its rows", MAX_FILE_BYTES >> 30)]
    TooLarge,
    #[error("the file expands to over {} MB, the limit for a file of its size; delete any repeated or stray cells beyond the table, or save it as CSV", .0 >> 20)]
    ExpansionLimit(u64),
    #[error(
        "cannot read the {format} file ({cause}); it may be damaged or incomplete, so copy or export it again"
    )]
    DamagedFile { format: &'static str, cause: String },
    #[error("the table has over {MAX_FEATURES} columns; remove those that are not needed")]
    TooManyColumns,
    #[error("row {0} holds over {mb} MB in one cell; shorten it, or close its quotation mark", mb = MAX_CELL_BYTES >> 20)]
    CellTooLarge(u64),
    #[error("row {0} opens a quotation mark that it does not close; close it or remove it")]
    UnclosedQuote(u64),
    #[error(
        "row {0} looks like data, so the table has no header; add a row of column names above it"
    )]
    NoHeader(u64),
    #[error(
        "row {0} is empty or absent, so it cannot hold the column names; give another header row"
    )]
    HeaderRowNotFound(u64),
    #[error("the rows have {count} cells but the header has {0}, so either the first or the last column has no name; add its name to the header", count = .0 + 1)]
    UnnamedColumn(usize),
    #[error("the file is in {0} format, which is not supported; save it as CSV")]
    UnsupportedFormat(&'static str),
    #[error("row {row}, column {column:?}: {value:?} could be {} or {}; {}", readings[0].description, readings[1].description, format_reading_remedy(readings))]
    AmbiguousCell {
        row: u64,
        column: String,
        value: String,
        readings: Box<[ColumnReading; 2]>,
    },
    #[error(
        "most values in column {column:?} {problem}; correct the column, or pass --allow-unfamiliar if it is right"
    )]
    UnfamiliarColumn { column: String, problem: String },
    #[error(
        "row {row} has {found} cells but the header has {expected}; add any missing separator, and quote each value that contains one"
    )]
    FieldCountMismatch {
        row: u64,
        found: usize,
        expected: usize,
    },
    #[error("row {row}, column {column:?}: {value:?} {problem}")]
    InvalidCell {
        row: u64,
        column: String,
        value: String,
        problem: String,
    },
    #[error("there is no column {name:?}; {hint}")]
    ColumnNotFound { name: String, hint: String },
    #[error("the table lacks the columns {0}; add them, or rename the matching columns")]
    MissingColumns(String),
    #[error("say which column to predict, {remedy}; {0}", remedy = select_remedy("with --target or in a task file", "under \"Column to predict\""))]
    NoTarget(String),
    #[error(
        "column {column:?} has {found} in the working rows, and a tree needs two classes; {remedy}", remedy = select_remedy("choose another target, or list the classes under [classes] in a task file", "choose another under \"Column to predict\"")
    )]
    TooFewClasses { column: String, found: String },
    #[error(
        "column {0:?} has over {MAX_CLASSES} different values, too many classes for a tree; choose another target, or group its values"
    )]
    TooManyClasses(String),
    #[error("column {0:?} has over {MAX_CATEGORIES} categories; group them, or {remedy}", remedy = select_remedy("set text = true", "select it in the set-up form and choose \"It is text\""))]
    TooManyCategories(String),
    #[error(
        "no column is usable as a feature; add one, or {remedy}", remedy = select_remedy("set ignore = false for one in a task file", "select one in the set-up form and press space to use it")
    )]
    NoFeatures,
    #[error("the holdout fraction is {0}; it must be at least 0 and below 1")]
    InvalidHoldoutFraction(f64),
    #[error("column {0:?} is the target, so it cannot group the rows; {remedy}", remedy = select_remedy("give --group an id column", "choose an id column under \"Held out together\""))]
    GroupIsTarget(String),
    #[error(
        "column {0:?} has one value, so no group can be held out; {remedy}", remedy = select_remedy("give --group another column, or pass --holdout 0", "choose another under \"Held out together\"")
    )]
    SingleGroup(String),
    #[error(
        "column {0:?} is the target, so it cannot order the rows for the holdout; choose a date"
    )]
    HoldoutOrderIsTarget(String),
    #[error(
        "column {0:?} does not tell later rows or groups from earlier ones; choose a column with several values to hold out by"
    )]
    SingleHoldoutValue(String),
    #[error("column {0:?} is the target, so it cannot weight the rows; choose another column")]
    WeightIsTarget(String),
    #[error("every weight in column {0:?} is 0; give some rows a positive weight")]
    ZeroWeights(String),
    #[error("every row of the file is held out; use a file that also has working rows")]
    NoWorkingRows,
    #[error("in the task, {0}")]
    InvalidTask(#[from] TaskFileError),
}

fn format_reading_remedy(readings: &[ColumnReading; 2]) -> String {
    let [first, second] = readings
        .each_ref()
        .map(|reading| reading.setting.format_task_file_key());
    select_remedy(
        format!("rewrite the cells, or in a task file give it {first} or {second}"),
        "in the set-up form, press 1 for the first or 2 for the second".into(),
    )
}

impl ParseError {
    pub(super) fn from_readings(
        row: u64,
        column: &str,
        value: &str,
        readings: [ColumnReading; 2],
    ) -> ParseError {
        ParseError::AmbiguousCell {
            row,
            column: column.into(),
            value: value.into(),
            readings: readings.into(),
        }
    }

    pub(super) fn from_cell(
        row: u64,
        column: &str,
        value: &str,
        problem: impl Into<String>,
    ) -> ParseError {
        ParseError::InvalidCell {
            row,
            column: column.into(),
            value: value.chars().take(60).collect(),
            problem: problem.into(),
        }
    }

    pub(super) fn with_path(self, path: &Path) -> DataError {
        DataError {
            path: path.into(),
            cause: self,
        }
    }
}

//! Reads Excel and OpenDocument workbooks into memory.

mod cells;
mod ods;
#[cfg(test)]
mod tests;
mod xls_formats;

use std::io::{self, BufReader, Cursor, Read};

use calamine::{Data, Reader, SheetType, SheetVisible, Sheets, Xls, XlsError, XlsOptions};
use cells::{
    CellCollector, SparseCell, format_cell, format_percentage, is_percent_format, to_workbook_error,
};
use csv::StringRecord;
use foldhash::HashSet;
use zip::ZipArchive;

use super::{
    layout::{HEADER_SAMPLE_ROWS, TableLayout},
    loaded_table::{LoadedTable, check_table_size},
    memory_budget::{CELL_OVERHEAD_BYTES, MemoryBudget},
    options::ReadOptions,
    record_batch::RecordBatch,
};
use crate::{
    data::{ParseError, normalize::find_column},
    task::format_suggestion,
};

const ZIP_SIGNATURE: &[u8] = b"PK\x03\x04";

/// Checks the magic bytes of zip and of the OLE container used by .xls.
pub fn is_workbook(start: &[u8]) -> bool {
    start.starts_with(ZIP_SIGNATURE) || start.starts_with(b"\xD0\xCF\x11\xE0")
}

enum Workbook<'a> {
    Excel {
        book: Box<Sheets<Cursor<&'a [u8]>>>,
        /// False only for an .xlsx file that has none.
        may_have_merged_cells: bool,
        bytes: &'a [u8],
    },
    OpenDocument(Vec<ods::OdsSheet>),
}

/// Decompresses every entry and counts the bytes, because the sizes in the headers can be false.
/// Returns whether an entry names merged cells, as listing them would parse a sheet a second time.
fn scan_entries(
    archive: &mut ZipArchive<Cursor<&[u8]>>,
    mut budget: MemoryBudget,
) -> Result<bool, ParseError> {
    const MERGE_TAG: &[u8] = b"mergeCell";
    let (mut window, mut has_merged_cells) = (vec![], false);
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(to_workbook_error)?;
        loop {
            window.drain(..window.len().saturating_sub(MERGE_TAG.len()));
            let byte_count = (&mut entry).take(1 << 18).read_to_end(&mut window);
            match byte_count.map_err(to_workbook_error)? {
                0 => break,
                byte_count => budget.consume_bytes(byte_count as u64)?,
            }
            has_merged_cells |= memchr::memmem::find(&window, MERGE_TAG).is_some();
        }
    }
    Ok(has_merged_cells)
}

impl<'a> Workbook<'a> {
    fn from_bytes(bytes: &'a [u8], budget: MemoryBudget) -> Result<Workbook<'a>, ParseError> {
        let source = || Cursor::new(bytes);
        let mut may_have_merged_cells = true;
        let sheets = if bytes.starts_with(ZIP_SIGNATURE) {
            let mut archive = ZipArchive::new(source()).map_err(to_workbook_error)?;
            let has_merge_tag = scan_entries(&mut archive, budget)?;
            let mime_type = archive.by_name("mimetype").map(io::read_to_string);
            if matches!(mime_type, Ok(Ok(name)) if name.starts_with(ods::MIME_TYPE)) {
                let content = archive.by_name("content.xml").map_err(to_workbook_error)?;
                return ods::read_sheets(BufReader::new(content), budget)
                    .map(Workbook::OpenDocument);
            }
            match calamine::Xlsx::new(source()) {
                Ok(book) => {
                    may_have_merged_cells = has_merge_tag;
                    Sheets::Xlsx(book)
                }
                Err(error) => Sheets::Xlsb(
                    calamine::Xlsb::new(source()).map_err(|_| to_workbook_error(error))?,
                ),
            }
        } else {
            // calamine has only dense ranges for .xls, so their total area is limited.
            let mut options = XlsOptions::default();
            options.max_cells = (budget.limit_bytes / CELL_OVERHEAD_BYTES) as usize;
            let book = Xls::new_with_options(source(), options).map_err(|error| match error {
                XlsError::CellLimitExceeded { .. } => {
                    ParseError::ExpansionLimit(budget.limit_bytes)
                }
                other => to_workbook_error(other),
            });
            Sheets::Xls(book?)
        };
        Ok(Workbook::Excel {
            book: Box::new(sheets),
            may_have_merged_cells,
            bytes,
        })
    }

    /// Each sheet's name, and whether it is a visible worksheet.
    fn list_sheets(&self) -> Vec<(String, bool)> {
        match self {
            Workbook::Excel { book, .. } => {
                let sheets = book.sheets_metadata().iter().map(|sheet| {
                    let is_visible = sheet.visible == SheetVisible::Visible;
                    (
                        sheet.name.clone(),
                        is_visible && sheet.typ == SheetType::WorkSheet,
                    )
                });
                sheets.collect()
            }
            Workbook::OpenDocument(sheets) => sheets
                .iter()
                .map(|sheet| (sheet.name.clone(), sheet.is_visible))
                .collect(),
        }
    }
}

/// The non-empty cells of the sheet at `index`, sorted by row and then by column.
/// From `revision` 1 a merged cell is repeated down its rows, and percentages are shown as such; in
/// .xls, from 2.
fn read_non_empty_cells(
    book: &mut Workbook,
    index: usize,
    budget: MemoryBudget,
    revision: u8,
) -> Result<Vec<SparseCell>, ParseError> {
    let applies_formats = revision > 0;
    let (book, may_have_merged_cells, bytes) = match book {
        Workbook::OpenDocument(sheets) => {
            return sheets[index].expand_cells(budget, applies_formats);
        }
        Workbook::Excel {
            book,
            may_have_merged_cells,
            bytes,
        } => (&mut **book, *may_have_merged_cells, *bytes),
    };
    let name = book.sheets_metadata()[index].name.clone();
    let mut collector = CellCollector::new(budget);
    let mut add_cell = |position, value: Data, is_percentage: bool| {
        let text = format_cell(value);
        collector.add_cell(
            position,
            if is_percentage {
                format_percentage(text)
            } else {
                text
            },
        )
    };
    let merged_ranges = match &mut *book {
        _ if !applies_formats || !may_have_merged_cells => vec![],
        Sheets::Xlsx(book) => book
            .merge_cells_by_sheet_name(&name)
            .map_err(to_workbook_error)?,
        Sheets::Xlsb(book) => book
            .merge_cells_by_sheet_name(&name)
            .map_err(to_workbook_error)?,
        Sheets::Xls(book) => book
            .merge_cells_by_sheet_name(&name)
            .map_err(to_workbook_error)?,
        _ => vec![],
    };
    match book {
        Sheets::Xlsx(book) => {
            let mut reader = book
                .worksheet_cells_reader(&name)
                .map_err(to_workbook_error)?;
            let formats = reader
                .styles()
                .iter()
                .map(|style| style.number_format.as_ref());
            let is_percent_style: Vec<bool> = formats
                .map(|format| {
                    applies_formats
                        && format.is_some_and(|format| is_percent_format(&format.format_code))
                })
                .collect();
            while let Some((cell, style)) = reader
                .next_cell_with_style_id()
                .map_err(to_workbook_error)?
            {
                add_cell(
                    cell.get_position(),
                    cell.get_value().clone().into(),
                    is_percent_style.get(style) == Some(&true),
                )?;
            }
        }
        Sheets::Xlsb(book) => {
            let mut reader = book
                .worksheet_cells_reader(&name)
                .map_err(to_workbook_error)?;
            while let Some(cell) = reader.next_cell().map_err(to_workbook_error)? {
                add_cell(cell.get_position(), cell.get_value().clone().into(), false)?;
            }
        }
        book => {
            let range = book.worksheet_range(&name).map_err(to_workbook_error)?;
            let (top, left) = range.start().unwrap_or_default();
            // calamine reads some containers that cfb rejects, and those keep their fractions.
            let percent_cells = (revision > 1)
                .then(|| xls_formats::find_percent_cells(bytes, index).ok())
                .flatten()
                .unwrap_or_default();
            for (row, column, cell) in range.used_cells() {
                let position = (top + row as u32, left + column as u32);
                add_cell(position, cell.clone(), percent_cells.contains(&position))?;
            }
        }
    }
    collector.fill_merged_ranges(merged_ranges.iter().map(|range| (range.start, range.end.0)))?;
    Ok(collector.into_cells())
}

/// If `options.sheet` is `None`, reads the first visible worksheet with more than one column, or else the
/// first non-empty one.
pub fn read_table(bytes: &[u8], options: &ReadOptions) -> Result<LoadedTable, ParseError> {
    let budget = MemoryBudget::for_file_size(bytes.len());
    let mut book = Workbook::from_bytes(bytes, budget)?;
    let (names, is_visible): (Vec<_>, Vec<_>) = book.list_sheets().into_iter().unzip();
    let candidates: Vec<usize> = match options.sheet.as_deref() {
        Some(name) => {
            let index = find_column(&names, name).ok_or_else(|| ParseError::SheetNotFound {
                name: name.into(),
                hint: format_suggestion(name, names.iter().map(String::as_str)),
            })?;
            vec![index]
        }
        None => (0..names.len())
            .filter(|&index| is_visible[index])
            .collect(),
    };
    let mut selected = None;
    for index in candidates {
        let cells = read_non_empty_cells(&mut book, index, budget, options.revision)?;
        let is_table = cells.iter().any(|cell| cell.1 != cells[0].1);
        if is_table || (selected.is_none() && !cells.is_empty()) {
            selected = Some((names[index].clone(), cells));
        }
        if is_table {
            break;
        }
    }
    let (name, cells) = selected.ok_or(ParseError::EmptyFile)?;
    let columns: HashSet<u32> = cells.iter().map(|cell| cell.1).collect();
    let mut columns = Vec::from_iter(columns);
    columns.sort_unstable();
    let rows: Vec<_> = cells.chunk_by(|a, b| a.0 == b.0).collect();
    check_table_size(rows.len(), columns.len())?;
    let records = rows.iter().map(|cells| {
        let byte_count = cells.iter().map(|cell| cell.2.len()).sum();
        let mut record = StringRecord::with_capacity(byte_count, columns.len());
        let mut remaining = cells.iter().peekable();
        for &column in &columns {
            record.push_field(
                remaining
                    .next_if(|cell| cell.1 == column)
                    .map_or("", |cell| &cell.2),
            );
        }
        (u64::from(cells[0].0) + 1, record)
    });
    let sample_size = HEADER_SAMPLE_ROWS.saturating_add(options.header_row.unwrap_or(0) as usize);
    let head: Vec<_> = records.clone().take(sample_size).collect();
    let layout = TableLayout::detect(&head, options, false)?;
    let mut batch = RecordBatch::new(&layout);
    for (index, (row, record)) in records.enumerate() {
        batch.push_record(&layout, row, &record, index + 1 == rows.len())?;
    }
    Ok(LoadedTable {
        sheets: Some((name, names)),
        ..LoadedTable::new(layout, vec![batch.with_plain_numbers()])
    })
}

//! A sparse OpenDocument reader. calamine expands every repeated row and column of every sheet,
//! empty or not, when it opens the file.

use std::io::BufRead;

use calamine::Data;
use foldhash::HashSet;
use quick_xml::{
    Reader,
    escape::unescape,
    events::{BytesStart, Event},
};

use super::cells::{CellCollector, SparseCell, format_cell, format_percentage, to_workbook_error};
use crate::data::ParseError;
use crate::data::read::memory_budget::MemoryBudget;

pub const MIME_TYPE: &str = "application/vnd.oasis.opendocument.spreadsheet";

/// A rectangle of cells with the same text, as the file stores it.
struct CellRun {
    rows: std::ops::Range<u32>,
    columns: std::ops::Range<u32>,
    text: String,
    is_percentage: bool,
    /// The number of rows that the cell is merged over.
    row_span: u32,
}

pub struct OdsSheet {
    pub name: String,
    pub is_visible: bool,
    runs: Vec<CellRun>,
}

impl OdsSheet {
    pub fn expand_cells(
        &self,
        budget: MemoryBudget,
        applies_formats: bool,
    ) -> Result<Vec<SparseCell>, ParseError> {
        // Checked up front, so that an oversized sheet is refused before anything is allocated.
        let mut estimate = budget;
        for run in &self.runs {
            estimate.consume_cells(&run.text, run.rows.len() as u64 * run.columns.len() as u64)?;
        }
        let mut collector = CellCollector::new(budget);
        for run in &self.runs {
            let text = match applies_formats && run.is_percentage {
                true => format_percentage(run.text.clone()),
                false => run.text.clone(),
            };
            for row in run.rows.clone() {
                for column in run.columns.clone() {
                    collector.add_cell((row, column), text.clone())?;
                }
            }
        }
        let merged_runs = self
            .runs
            .iter()
            .filter(|run| applies_formats && run.row_span > 1);
        collector.fill_merged_ranges(merged_runs.map(|run| {
            (
                (run.rows.start, run.columns.start),
                run.rows.start.saturating_add(run.row_span - 1),
            )
        }))?;
        Ok(collector.into_cells())
    }
}

fn get_attribute(element: &BytesStart, name: &str) -> Result<Option<String>, ParseError> {
    let attribute = element.try_get_attribute(name).map_err(to_workbook_error)?;
    attribute
        .map(|attribute| unescape(&attribute.value).map(String::from))
        .transpose()
        .map_err(to_workbook_error)
}

fn get_repeat_count(element: &BytesStart, name: &str) -> Result<u32, ParseError> {
    get_attribute(element, name)?.map_or(Ok(1), |count| {
        count.parse().map_err(|_| {
            ParseError::InvalidWorkbook(format!("{name} is {count:?}, which is not a count"))
        })
    })
}

/// The text of a cell whose attributes give its value, or `None` if its content does.
fn read_typed_value(cell: &BytesStart) -> Result<Option<String>, ParseError> {
    let value_type = get_attribute(cell, "office:value-type")?;
    let extended_type = get_attribute(cell, "calcext:value-type")?;
    if [value_type.as_deref(), extended_type.as_deref()].contains(&Some("error")) {
        return Ok(Some(String::new()));
    }
    if let Some(number) = get_attribute(cell, "office:value")? {
        let number = number.parse().map_err(to_workbook_error)?;
        return Ok(Some(format_cell(Data::Float(number))));
    }
    if let Some(boolean) = get_attribute(cell, "office:boolean-value")? {
        return Ok(Some(boolean.eq_ignore_ascii_case("true").to_string()));
    }
    for name in [
        "office:string-value",
        "office:date-value",
        "office:time-value",
    ] {
        if let Some(value) = get_attribute(cell, name)? {
            return Ok(Some(value));
        }
    }
    Ok((value_type.as_deref() != Some("string")).then(String::new))
}

/// Reads up to the end tag of the current cell, and joins its paragraphs with line feeds.
fn read_cell_content(
    reader: &mut Reader<impl BufRead>,
    budget: &mut MemoryBudget,
) -> Result<String, ParseError> {
    let (mut buffer, mut content) = (vec![], String::new());
    let (mut depth, mut has_paragraph) = (0, false);
    loop {
        buffer.clear();
        let event = reader.read_event_into(&mut buffer);
        match event.map_err(to_workbook_error)? {
            Event::Start(element) if element.name().0 == "office:annotation" => {
                reader
                    .read_to_end_into(element.name(), &mut vec![])
                    .map_err(to_workbook_error)?;
            }
            Event::Start(element) => {
                depth += 1;
                match element.name().0 {
                    "text:p" if !has_paragraph => has_paragraph = true,
                    "text:p" | "text:line-break" => content.push('\n'),
                    "text:tab" => content.push('\t'),
                    "text:s" => {
                        let space_count = get_repeat_count(&element, "text:c")?;
                        budget.consume_bytes(space_count.into())?;
                        content.extend(std::iter::repeat_n(' ', space_count as usize));
                    }
                    _ => {}
                }
            }
            Event::Text(characters) => content += &characters.xml10_content(),
            Event::GeneralRef(entity) => {
                let reference = format!("&{};", &*entity);
                content += &unescape(&reference).map_err(to_workbook_error)?;
            }
            Event::End(_) if depth == 0 => return Ok(content),
            Event::End(_) => depth -= 1,
            Event::Eof => return Err(to_workbook_error("content.xml ends inside a cell")),
            _ => {}
        }
    }
}

/// Reads up to the end tag of the current table.
fn read_cell_runs(
    reader: &mut Reader<impl BufRead>,
    budget: &mut MemoryBudget,
) -> Result<Vec<CellRun>, ParseError> {
    let (mut buffer, mut runs) = (vec![], vec![]);
    let (mut rows, mut columns) = (0..0_u32, 0..0_u32);
    loop {
        buffer.clear();
        let event = reader.read_event_into(&mut buffer);
        match event.map_err(to_workbook_error)? {
            Event::Start(element) => match element.name().0 {
                "table:table-row" => {
                    let count = get_repeat_count(&element, "table:number-rows-repeated")?;
                    (rows, columns) = (rows.end..rows.end.saturating_add(count), 0..0);
                }
                "table:table-cell" | "table:covered-table-cell" => {
                    let count = get_repeat_count(&element, "table:number-columns-repeated")?;
                    columns = columns.end..columns.end.saturating_add(count);
                    let content = read_cell_content(reader, budget)?;
                    let text = read_typed_value(&element)?.unwrap_or(content);
                    if !(text.is_empty() || columns.is_empty()) {
                        budget.consume_cells(&text, 1)?;
                        runs.push(CellRun {
                            rows: rows.clone(),
                            columns: columns.clone(),
                            text,
                            is_percentage: get_attribute(&element, "office:value-type")?.as_deref()
                                == Some("percentage"),
                            row_span: get_repeat_count(&element, "table:number-rows-spanned")?,
                        });
                    }
                }
                // A chart or a text box can hold a table of its own.
                "table:shapes" => {
                    reader
                        .read_to_end_into(element.name(), &mut vec![])
                        .map_err(to_workbook_error)?;
                }
                _ => {}
            },
            Event::End(element) if element.name().0 == "table:table" => return Ok(runs),
            Event::Eof => return Err(to_workbook_error("content.xml ends inside a table")),
            _ => {}
        }
    }
}

/// `content` is the archive's content.xml.
pub fn read_sheets(
    content: impl BufRead,
    mut budget: MemoryBudget,
) -> Result<Vec<OdsSheet>, ParseError> {
    let mut reader = Reader::from_reader(content);
    reader.config_mut().expand_empty_elements = true;
    let (mut buffer, mut sheets) = (vec![], vec![]);
    let (mut style_name, mut hidden_styles) = (None, HashSet::<String>::default());
    loop {
        buffer.clear();
        let event = reader.read_event_into(&mut buffer);
        match event.map_err(to_workbook_error)? {
            Event::Start(element) => match element.name().0 {
                "style:style" => style_name = get_attribute(&element, "style:name")?,
                "style:table-properties" => {
                    let display = get_attribute(&element, "table:display")?;
                    hidden_styles
                        .extend(style_name.take_if(|_| display.as_deref() == Some("false")));
                }
                "table:table" => {
                    let style = get_attribute(&element, "table:style-name")?;
                    if let Some(name) = get_attribute(&element, "table:name")? {
                        sheets.push(OdsSheet {
                            name,
                            is_visible: style.is_none_or(|style| !hidden_styles.contains(&style)),
                            runs: read_cell_runs(&mut reader, &mut budget)?,
                        });
                    }
                }
                _ => {}
            },
            Event::Eof => return Ok(sheets),
            _ => {}
        }
    }
}

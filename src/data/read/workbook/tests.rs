//! Sparse, repeated and highly compressed workbooks.

use std::io::Write;

use zip::{ZipWriter, write::SimpleFileOptions};

use super::*;
use crate::data::RawTable;

fn build_archive(entries: &[(&str, &str)]) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(vec![]));
    for (name, content) in entries {
        writer
            .start_file(name, SimpleFileOptions::default())
            .unwrap();
        writer.write_all(content.as_bytes()).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn build_ods(content: &str) -> Vec<u8> {
    build_archive(&[
        ("mimetype", ods::MIME_TYPE),
        ("META-INF/manifest.xml", "<manifest:manifest/>"),
        ("content.xml", content),
    ])
}

fn build_table(attributes: &str, rows: &[(u32, &str)]) -> String {
    let rows = rows.iter().map(|(count, cells)| {
        format!("<table:table-row table:number-rows-repeated='{count}'>{cells}</table:table-row>")
    });
    format!(
        "<table:table {attributes}>{}</table:table>",
        rows.collect::<String>()
    )
}

fn build_text_cell(content: &str) -> String {
    format!(
        "<table:table-cell office:value-type='string'><text:p>{content}</text:p></table:table-cell>"
    )
}

fn read_cells(bytes: &[u8]) -> Result<Vec<SparseCell>, ParseError> {
    let budget = MemoryBudget::for_file_size(bytes.len());
    read_non_empty_cells(&mut Workbook::from_bytes(bytes, budget)?, 0, budget, 1)
}

#[test]
fn a_distant_ods_cell_is_read_sparsely() {
    let gap = "<table:table-cell table:number-columns-repeated='16000'/>";
    let last_row = format!("{gap}{}", build_text_cell("stray"));
    let rows = [
        (1, &*build_text_cell("first")),
        (1_000_040, gap),
        (1, &last_row),
    ];
    let cells = read_cells(&build_ods(&build_table("table:name='s'", &rows))).unwrap();
    assert_eq!(
        cells,
        [(0, 0, "first".into()), (1_000_041, 16_000, "stray".into())]
    );
}

#[test]
fn an_ods_cell_repeated_past_the_budget_is_rejected() {
    let cell = "<table:table-cell office:value='1' table:number-columns-repeated='90'/>";
    let spaces = build_text_cell("<text:s text:c='4000000000'/>");
    for row in [(1_000_000, cell), (1, &spaces)] {
        let cells = read_cells(&build_ods(&build_table("table:name='s'", &[row])));
        assert!(matches!(cells, Err(ParseError::ExpansionLimit(_))));
    }
}

#[test]
fn ods_cells_match_those_of_calamine() {
    let cells = [
        "<table:table-cell office:value-type='float' office:value='0.30000000000000004' table:number-columns-repeated='2'><text:p>0,3</text:p></table:table-cell>",
        "<table:covered-table-cell/>",
        "<table:table-cell office:value-type='date' office:date-value='2024-01-31T08:00:00'/>",
        "<table:table-cell office:value-type='time' office:time-value='PT08H00M00S'/>",
        "<table:table-cell office:value-type='boolean' office:boolean-value='true'/>",
        "<table:table-cell office:value-type='string' office:string-value='a &amp; b'/>",
        "<table:table-cell office:value-type='string' office:string-value='' calcext:value-type='error'><text:p>#N/A</text:p></table:table-cell>",
        "<table:table-cell office:value-type='string'><office:annotation><text:p>comment</text:p></office:annotation><text:p>one</text:p><text:p>two</text:p></table:table-cell>",
        &build_text_cell(
            "a<text:s text:c='2'/><text:span>&lt;&#233;</text:span><text:tab/>b<text:line-break/>c",
        ),
    ];
    let rows = [(3, "<table:table-cell/>"), (2, &*cells.concat())];
    let bytes = build_ods(&build_table("table:name='s'", &rows));
    let reference = calamine::Ods::new(Cursor::new(&bytes[..])).unwrap();
    let mut reference = Workbook::Excel {
        book: Box::new(Sheets::Ods(reference)),
        may_have_merged_cells: false,
        bytes: &[],
    };
    let expected =
        read_non_empty_cells(&mut reference, 0, MemoryBudget::for_file_size(0), 1).unwrap();
    assert_eq!(expected.len(), 16);
    assert_eq!(read_cells(&bytes).unwrap(), expected);
}

#[test]
fn a_hidden_ods_sheet_is_skipped() {
    let [header, row] = [["a", "b"], ["c", "d"]].map(|row| row.map(build_text_cell).concat());
    let rows = [(1, &*header), (1, &*row)];
    let content = [
        "<style:style style:name='t'><style:table-properties table:display='false'/></style:style>",
        &build_table("table:name='hidden' table:style-name='t'", &rows),
        &build_table("table:name='visible'", &rows),
    ];
    let sheet = RawTable::from_bytes("t.ods", &build_ods(&content.concat())).unwrap();
    assert_eq!(sheet.get_source().sheet.as_deref(), Some("visible"));
    assert_eq!(sheet.get_sheet_names(), ["hidden", "visible"]);
}

#[test]
fn the_unpacked_size_is_not_taken_from_the_zip_header() {
    let mut bytes = build_archive(&[("xl/sharedStrings.xml", &"x".repeat(5000))]);
    let check_with_remaining = |bytes: &[u8], remaining_bytes: u64| {
        let mut budget = MemoryBudget::for_file_size(0);
        budget.consume_bytes(budget.limit_bytes - remaining_bytes)?;
        scan_entries(&mut ZipArchive::new(Cursor::new(bytes)).unwrap(), budget)
    };
    assert!(check_with_remaining(&bytes, 5000).is_ok());
    // The uncompressed size is at offset 24 of the entry's central directory record.
    let offset = memchr::memmem::rfind(&bytes, b"PK\x01\x02").unwrap() + 24;
    bytes[offset..offset + 4].copy_from_slice(&10_u32.to_le_bytes());
    assert!(check_with_remaining(&bytes, 4999).is_err());
}

#[test]
fn percentages_and_merged_cells_are_read_as_displayed() {
    let merged =
        build_text_cell("ward A").replacen(" ", " table:number-rows-spanned='1000000' ", 1);
    let percentage = "<table:table-cell office:value-type='percentage' office:value='0.07'/>";
    let rows = [
        (1, &*format!("{merged}{percentage}")),
        (1, &format!("<table:covered-table-cell/>{percentage}")),
    ];
    let cells = read_cells(&build_ods(&build_table("table:name='s'", &rows))).unwrap();
    let texts: Vec<&str> = cells.iter().map(|cell| cell.2.as_str()).collect();
    assert_eq!(texts, ["ward A", "7%", "ward A", "7%"]);
    let formats = ["0.0%", "0\"%\"", "0\\%", "General"];
    assert_eq!(formats.map(is_percent_format), [true, false, false, false]);
}

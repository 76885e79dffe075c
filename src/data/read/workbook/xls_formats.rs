//! Finds the cells of an .xls sheet that have a percent format, which calamine does not report.
//! The record layouts are those of Microsoft's [MS-XLS].

use std::io::{self, Cursor, Read};

use foldhash::HashSet;

use super::cells::is_percent_format;

const FORMULA_RECORD: u16 = 0x0006;
const EOF_RECORD: u16 = 0x000A;
const SHEET_RECORD: u16 = 0x0085;
const MULTIPLE_RK_RECORD: u16 = 0x00BD;
const STYLE_RECORD: u16 = 0x00E0;
const NUMBER_RECORD: u16 = 0x0203;
const RK_RECORD: u16 = 0x027E;
const FORMAT_RECORD: u16 = 0x041E;
/// The ids of "0%" and "0.00%".
const BUILT_IN_PERCENT_FORMATS: [u16; 2] = [9, 10];

fn read_u16(bytes: &[u8], offset: usize) -> Option<u16> {
    Some(u16::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

/// The type and body of each record of the substream that starts `bytes`.
fn iter_records(mut bytes: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    let records = std::iter::from_fn(move || {
        let (kind, length) = (read_u16(bytes, 0)?, read_u16(bytes, 2)?);
        let body;
        (body, bytes) = bytes[4..].split_at_checked(length.into())?;
        Some((kind, body))
    });
    records.take_while(|(kind, _)| *kind != EOF_RECORD)
}

/// The (row, column) of each such cell of the sheet at `sheet_index`. Empty before Excel 97.
pub fn find_percent_cells(file: &[u8], sheet_index: usize) -> io::Result<HashSet<(u32, u32)>> {
    let mut container = cfb::CompoundFile::open(Cursor::new(file))?;
    let mut stream = vec![];
    if container.is_stream("Workbook") {
        let mut entry = container.open_stream("Workbook")?.take(file.len() as u64);
        entry.read_to_end(&mut stream)?;
    }
    let iter_bodies = |kind| {
        iter_records(&stream).filter_map(move |record| (record.0 == kind).then_some(record.1))
    };
    let custom_formats = iter_bodies(FORMAT_RECORD).filter_map(|body| {
        // The code has one or two bytes a character, and only its ASCII characters matter.
        let characters = body.get(5..)?.iter().filter(|byte| byte.is_ascii_graphic());
        let code: String = characters.map(|&byte| char::from(byte)).collect();
        read_u16(body, 0).filter(|_| is_percent_format(&code))
    });
    let formats: HashSet<u16> = custom_formats.chain(BUILT_IN_PERCENT_FORMATS).collect();
    let is_percent_style: Vec<bool> = iter_bodies(STYLE_RECORD)
        .map(|body| read_u16(body, 2).is_some_and(|format| formats.contains(&format)))
        .collect();
    let sheet = iter_bodies(SHEET_RECORD)
        .nth(sheet_index)
        .and_then(|body| stream.get(u32::from_le_bytes(*body.first_chunk()?) as usize..));
    let mut positions = HashSet::default();
    for (kind, body) in iter_records(sheet.unwrap_or_default()) {
        // Each has a row, a column and a style. A run of cells adds six bytes for each.
        let cell_count = match kind {
            FORMULA_RECORD | NUMBER_RECORD | RK_RECORD => 1,
            MULTIPLE_RK_RECORD => body.len().saturating_sub(6) / 6,
            _ => 0,
        };
        positions.extend((0..cell_count).filter_map(|index| {
            let style = read_u16(body, 4 + 6 * index)?;
            let column = u32::from(read_u16(body, 2)?) + index as u32;
            (is_percent_style.get(usize::from(style))?)
                .then_some((read_u16(body, 0)?.into(), column))
        }));
    }
    Ok(positions)
}

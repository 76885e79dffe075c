//! Reads tables from JSON and JSON Lines.

use std::{
    borrow::Cow,
    fmt,
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use csv::StringRecord;
use rayon::prelude::*;
use regex::{Captures, Regex};
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::Value;

use super::{
    layout::TableLayout,
    loaded_table::{LoadedTable, check_table_size},
    options::ReadOptions,
    record_batch::RecordBatch,
};
use crate::data::{ParseError, decode_text, normalize::trim_cell};

const PIECE_BYTES: usize = 1 << 20;

pub fn is_json(prefix: &[u8]) -> bool {
    let mut lines = prefix.split(|&byte| byte == b'\n');
    let content_lines = lines.clone().skip_while(|line| {
        [&b"//"[..], b"#", b"```"]
            .iter()
            .any(|marker| line.starts_with(marker))
    });
    let graphic_bytes = content_lines
        .flatten()
        .filter(|byte| byte.is_ascii_graphic());
    let graphic_bytes: Vec<u8> = graphic_bytes.take(3).copied().collect();
    graphic_bytes.starts_with(b"{\"")
        || graphic_bytes == b"[{\""
        || lines.any(|line| line.starts_with(b"{\""))
}

/// Rewrites what JSON lacks but its writers emit: Python's NaN and Infinity, and lines of comments
/// or code fences. Line numbers are kept.
fn remove_extensions(text: &str) -> Cow<'_, str> {
    const EXTENSION: &str = r"NaN|-?Infinity|(?m:^[ \t]*(?://|#|```).*)";
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            r"NaN|Infinity|//|#|```".into(),
            format!(r#""(?:[^"\\]|\\.)*"|{EXTENSION}"#),
        ]
        .map(|pattern: String| Regex::new(&pattern).expect("the pattern is valid"))
    });
    let [keyword, string_or_extension] = &*PATTERNS;
    if !keyword.is_match(text) {
        return text.into();
    }
    string_or_extension.replace_all(text, |captures: &Captures| match &captures[0] {
        "NaN" => "null".into(),
        infinity @ ("Infinity" | "-Infinity") => format!("{infinity:?}"),
        string if string.starts_with('"') => string.into(),
        _ => String::new(),
    })
}

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's entries in order. A map would hash and copy each key of each row.
#[derive(Default)]
struct Entries<'a>(Vec<(Key<'a>, Value)>);

impl<'a> Visitor<'a> for Entries<'a> {
    type Value = Entries<'a>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Entries<'a>, A::Error> {
        self.0.reserve(16);
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

impl<'a> Deserialize<'a> for Entries<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Entries<'a>, D::Error> {
        deserializer.deserialize_map(Entries::default())
    }
}

/// The keys of some objects in order of appearance, and each object's cells in that order. A record
/// lacks the cells of keys that appear after it.
type ParsedObjects = (Vec<String>, Vec<StringRecord>);

/// `row_count` is shared by the pieces of a file, so that together they keep to the limit on cells.
fn parse_objects(text: &str, row_count: &AtomicUsize) -> Result<ParsedObjects, ParseError> {
    let (mut names, mut values) = (Vec::<String>::new(), Vec::<Value>::new());
    let (mut records, mut buffer) = (Vec::<StringRecord>::new(), vec![]);
    let mut add_record = |Entries(entries)| {
        for (key_index, (Key(key), value)) in entries.into_iter().enumerate() {
            let is_in_position = names.get(key_index).is_some_and(|name| *name == key);
            let column_index = is_in_position
                .then_some(key_index)
                .or_else(|| names.iter().position(|name| *name == key))
                .unwrap_or_else(|| {
                    names.push(key.into());
                    values.push(Value::Null);
                    names.len() - 1
                });
            check_table_size(0, names.len())?;
            values[column_index] = value;
        }
        check_table_size(row_count.fetch_add(1, Relaxed), names.len())?;
        let last_size = records.last().map_or(0, |last| last.as_slice().len());
        let mut record = StringRecord::with_capacity(last_size + 16, names.len());
        for value in &mut values {
            match value.take() {
                Value::Null => record.push_field(""),
                Value::String(text) => record.push_field(&text),
                other => {
                    buffer.clear();
                    serde_json::to_writer(&mut buffer, &other).map_err(to_parse_error)?;
                    record.push_field(&String::from_utf8_lossy(&buffer));
                }
            }
        }
        records.push(record);
        Ok::<_, ParseError>(())
    };
    if text.trim_start().starts_with('[') {
        serde_json::from_str::<Vec<_>>(text)
            .map_err(to_parse_error)?
            .into_iter()
            .try_for_each(&mut add_record)?;
    } else {
        let mut objects = serde_json::Deserializer::from_str(text).into_iter();
        objects.try_for_each(|object| add_record(object.map_err(to_parse_error)?))?;
    }
    Ok((names, records))
}

/// Parses JSON Lines in parallel, in pieces that each start at a line with an opening brace.
fn parse_pieces(text: &str) -> Result<Vec<ParsedObjects>, ParseError> {
    let (mut pieces, mut rest) = (vec![], text);
    while let Some(offset) = rest
        .as_bytes()
        .get(PIECE_BYTES..)
        .and_then(|tail| memchr::memmem::find(tail, b"\n{"))
    {
        let (piece, tail) = rest.split_at(PIECE_BYTES + offset);
        pieces.push(piece);
        rest = tail;
    }
    pieces.push(rest);
    let row_count = AtomicUsize::new(0);
    match pieces
        .par_iter()
        .map(|piece| parse_objects(piece, &row_count))
        .collect()
    {
        // A cut may lie inside an array, and an error must give its line in the whole text.
        Err(ParseError::InvalidJson(_)) if pieces.len() > 1 => {
            Ok(vec![parse_objects(text, &AtomicUsize::new(0))?])
        }
        result => result,
    }
}

/// Parses one object per row, from JSON Lines or a top-level array. An absent key is a missing
/// value.
pub fn read_table(bytes: &[u8], options: &ReadOptions) -> Result<LoadedTable, ParseError> {
    let pieces = parse_pieces(&remove_extensions(&decode_text(bytes)))?;
    let (mut names, mut first_rows, mut row_count) = (Vec::<&str>::new(), vec![], 0);
    for (piece_names, records) in &pieces {
        for name in piece_names {
            if !names.contains(&name.as_str()) {
                names.push(name);
            }
        }
        first_rows.push(row_count as u64 + 1);
        row_count += records.len();
        check_table_size(row_count, names.len())?;
    }
    let trimmed_names: Vec<_> = names.iter().map(|name| trim_cell(name)).collect();
    let mut layout = TableLayout::from_header(0, &trimmed_names, |_| true)?;
    layout.keeps_empty_records = options.revision > 1;
    let build_batch = |((piece_names, records), first_row): (&ParsedObjects, u64)| {
        let find_field = |name: &&str| piece_names.iter().position(|other| other == name);
        let fields: Vec<_> = names.iter().map(find_field).collect();
        let (mut batch, mut cells) = (RecordBatch::new(&layout), StringRecord::new());
        for (row, record) in (first_row..).zip(records) {
            cells.clear();
            cells.extend(
                fields
                    .iter()
                    .map(|field| field.and_then(|field| record.get(field)).unwrap_or("")),
            );
            batch.push_record(&layout, row, &cells, false)?;
        }
        Ok(batch.with_plain_numbers())
    };
    let batches: Result<_, ParseError> =
        pieces.par_iter().zip(first_rows).map(build_batch).collect();
    Ok(LoadedTable::new(layout, batches?))
}

fn to_parse_error(error: serde_json::Error) -> ParseError {
    ParseError::InvalidJson(error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::RawTable;

    #[test]
    fn pieces_with_other_keys_are_merged_and_errors_give_the_line_in_the_file() {
        let row_count = 2 * PIECE_BYTES / 100;
        let padding = "p".repeat(100);
        let text = format!("{{\"a\": 1, \"b\": \"{padding}\"}}\n").repeat(row_count)
            + "{\"c\": 3, \"a\": 2}\n";
        let table = RawTable::from_bytes("t", text.as_bytes()).unwrap();
        assert_eq!(table.get_headers(), ["a", "b", "c"]);
        let last_row = [0, 1, 2].map(|column| table.iter_cells(column).nth(row_count).unwrap());
        assert_eq!(last_row, ["2", "", "3"]);
        let error = RawTable::from_bytes("t", (text + "{,}").as_bytes()).unwrap_err();
        assert!(
            error
                .to_string()
                .contains(&format!("line {} ", row_count + 2)),
            "{error}"
        );
    }
}

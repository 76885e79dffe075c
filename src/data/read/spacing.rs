//! Spaces in delimited text: as the separator, and as padding before a quoted cell.

use std::borrow::Cow;

/// Whether `sample` has no other separator in its header, and rows of equally many cells, as R's
/// `write.table` gives. Rows may have one more cell than the header.
pub fn is_space_separated(sample: &[u8]) -> bool {
    let mut lines = sample.split(|&byte| byte == b'\n');
    if lines
        .next()
        .is_none_or(|header| header.iter().any(|byte| b",;\t|".contains(byte)))
    {
        return false;
    }
    let mut builder = csv::ReaderBuilder::new();
    let reader = builder
        .delimiter(b' ')
        .has_headers(false)
        .flexible(true)
        .from_reader(sample);
    let records: Vec<_> = reader.into_byte_records().take(50).flatten().collect();
    let [header, first, _, ..] = &records[..] else {
        return false;
    };
    let is_number =
        |cell: &[u8]| str::from_utf8(cell).is_ok_and(|text| text.parse::<f64>().is_ok());
    // Two cells could be one value with its unit, or a date with its time.
    header.len() > 2
        && (header.len()..=header.len() + 1).contains(&first.len())
        && records[1..]
            .iter()
            .all(|record| record.len() == first.len())
        && (sample.starts_with(b"\"") || first.iter().any(is_number))
}

/// The CSV parser takes a quote after a space literally, and so would split `a, "b, c"` in three.
pub fn remove_spaces_before_quotes(text: &str, delimiter: u8) -> Cow<'_, str> {
    let (bytes, delimiter_char) = (text.as_bytes(), char::from(delimiter));
    if delimiter == b' ' || memchr::memmem::find(bytes, b" \"").is_none() {
        return text.into();
    }
    let is_boundary = |c: char| c == delimiter_char || c == '\n' || c == '\r';
    let (mut output, mut copied_end) = (String::new(), 0);
    let mut quotes = memchr::memchr_iter(b'"', bytes).peekable();
    while let Some(open) = quotes.next() {
        let before = text[..open].trim_end_matches(' ');
        if !(before.is_empty() || before.ends_with(is_boundary)) {
            continue;
        }
        let is_padded = before.len() < open;
        let mut close = open;
        while let Some(offset) =
            quotes.next_if(|&next| !is_padded || !text[close..next].contains('\n'))
        {
            close = offset;
            if quotes.next_if_eq(&(offset + 1)).is_none() {
                break;
            }
        }
        let after = text[close + 1..].trim_start_matches(' ');
        if is_padded && close > open && (after.is_empty() || after.starts_with(is_boundary)) {
            output += &text[copied_end..before.len()];
            copied_end = open;
        }
    }
    (output + &text[copied_end..]).into()
}

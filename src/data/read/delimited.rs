//! Splits delimited text at record boundaries into chunks that can be parsed in parallel.

use std::{borrow::Cow, collections::VecDeque, io::Read, ops::ControlFlow};

use csv::StringRecord;
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{
    encoding::EncodingSample,
    field_index::FieldIndex,
    layout::{HEADER_SAMPLE_ROWS, TableLayout},
    options::ReadOptions,
    record_batch::RecordBatch,
    spacing::{is_space_separated, remove_spaces_before_quotes},
};
use crate::data::{MAX_CELL_BYTES, ParseError};

const CHUNK_BYTES: usize = 1 << 20;
const MAX_ROW_BYTES: usize = 8 * MAX_CELL_BYTES;
const SNIFF_SAMPLE_BYTES: usize = 16 << 10;
/// The most chunks that are buffered while the encoding is detected.
const MAX_LOOKAHEAD_CHUNKS: usize = 64;

#[derive(Clone, Copy)]
pub struct CsvDialect {
    pub delimiter: u8,
    quoting: bool,
}

/// The bytes of consecutive complete records.
pub struct ByteChunk {
    bytes: Vec<u8>,
    encoding: &'static Encoding,
    first_row_number: u64,
    line_feed_count: usize,
    is_last: bool,
}

pub struct ChunkReader<'a> {
    source: Box<dyn Read + Send + 'a>,
    pub dialect: CsvDialect,
    buffer: Vec<u8>,
    /// Detected once, at the first chunk that is not ASCII.
    encoding: Option<&'static Encoding>,
    /// Chunks that were read for the detection and not yet returned.
    lookahead: VecDeque<Result<ByteChunk, ParseError>>,
    next_row_number: u64,
    at_eof: bool,
}

fn count_newlines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}

impl ByteChunk {
    /// The text, and whether any byte was malformed and became U+FFFD.
    fn decode_text(&self) -> (Cow<'_, str>, bool) {
        self.encoding.decode_without_bom_handling(&self.bytes)
    }
}

impl CsvDialect {
    fn sniff(head: &[u8]) -> CsvDialect {
        let sample = &head[..head.len().min(SNIFF_SAMPLE_BYTES)];
        let complete_lines = memchr::memrchr(b'\n', sample).map_or(sample, |end| &sample[..end]);
        // The sniffer takes 10 ms to start, and with only commas there is nothing to choose.
        let has_alternative = memchr::memchr3(b';', b'\t', b'|', complete_lines).is_some();
        let delimiter = has_alternative
            .then(|| csv_nose::Sniffer::new().sniff_bytes(complete_lines).ok())
            .flatten()
            .map(|detected| detected.dialect.delimiter)
            .filter(|detected| b",;\t|".contains(detected))
            .unwrap_or(b',');
        let delimiter = if is_space_separated(complete_lines) {
            b' '
        } else {
            delimiter
        };
        let quoted = CsvDialect {
            delimiter,
            quoting: true,
        };
        // TSV files often have literal quotes, so quoting is disabled if they are unbalanced.
        let quoting = delimiter != b'\t'
            || quoted
                .find_last_record_end(head, head.len() < CHUNK_BYTES)
                .is_ok();
        CsvDialect { delimiter, quoting }
    }

    /// Returns the end offset of the last complete record, or as the error the offset of an
    /// unclosed quote.
    fn find_last_record_end(self, bytes: &[u8], at_eof: bool) -> Result<usize, usize> {
        let is_field_boundary = |offset: usize| {
            bytes
                .get(offset)
                .is_none_or(|&b| b == self.delimiter || b == b'\n' || b == b'\r')
        };
        let find_line_end = |from, to| {
            memchr::memrchr2(b'\n', b'\r', &bytes[from..to]).map(|offset| from + offset + 1)
        };
        let (mut end, mut unquoted_start) = (0, 0);
        let mut quotes =
            memchr::memchr_iter(b'"', if self.quoting { bytes } else { &[] }).peekable();
        while let Some(open) = quotes.next() {
            if !is_field_boundary(open.wrapping_sub(1)) {
                continue;
            }
            end = find_line_end(unquoted_start, open).unwrap_or(end);
            let mut close = quotes.next();
            while close.is_some_and(|offset| quotes.next_if_eq(&(offset + 1)).is_some()) {
                close = quotes.next();
            }
            match close {
                None if at_eof => return Err(open),
                None => return Ok(end),
                Some(offset)
                    if !is_field_boundary(offset + 1) && find_line_end(open, offset).is_some() =>
                {
                    return Err(open);
                }
                Some(offset) => unquoted_start = offset + 1,
            }
        }
        Ok(if at_eof {
            bytes.len()
        } else {
            find_line_end(unquoted_start, bytes.len()).unwrap_or(end)
        })
    }

    /// Calls `visit` with each record's row number, the record, and whether it is the file's last
    /// non-empty record.
    fn for_each_record(
        self,
        chunk: &ByteChunk,
        text: &str,
        mut visit: impl FnMut(u64, &StringRecord, bool) -> ControlFlow<Result<(), ParseError>>,
    ) -> Result<(), ParseError> {
        let text = &*match self.quoting {
            true => remove_spaces_before_quotes(text, self.delimiter),
            false => text.into(),
        };
        let is_blank = |c: char| c.is_whitespace() || c == char::from(self.delimiter);
        let data_end = text.trim_end_matches(is_blank).len() as u64;
        let mut reader = csv::ReaderBuilder::new()
            .delimiter(self.delimiter)
            .quoting(self.quoting)
            .has_headers(false)
            .flexible(true)
            .buffer_capacity(1 << 16)
            .from_reader(text.as_bytes());
        let (mut record, mut row) = (StringRecord::new(), 0);
        loop {
            let (byte_offset, line) = (reader.position().byte() as usize, reader.position().line());
            if !reader
                .read_record(&mut record)
                .map_err(std::io::Error::from)?
            {
                return Ok(());
            }
            // The parser reports its position before the line terminators that it skips.
            let skipped = text.as_bytes()[byte_offset..]
                .iter()
                .take_while(|b| b"\r\n".contains(b));
            let line = line + skipped.filter(|&&b| b == b'\n').count() as u64;
            row = (chunk.first_row_number + line - 1).max(row + 1);
            let is_last = chunk.is_last && reader.position().byte() >= data_end;
            if let ControlFlow::Break(result) = visit(row, &record, is_last) {
                return result;
            }
        }
    }

    pub fn detect_layout(
        self,
        chunk: &ByteChunk,
        options: &ReadOptions,
    ) -> Result<TableLayout, ParseError> {
        let (text, mut head) = (chunk.decode_text().0, vec![]);
        let sample_size =
            HEADER_SAMPLE_ROWS.saturating_add(options.header_row.unwrap_or(0) as usize);
        self.for_each_record(chunk, &text, |row, record, _| {
            head.push((row, record.clone()));
            if head.len() < sample_size {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(Ok(()))
            }
        })?;
        let mut lines = text.lines().filter(|line| !line.is_empty()).take(20);
        let has_unquoted_cell = |line: &str| {
            line.split(char::from(self.delimiter))
                .any(|cell| !cell.contains('"'))
        };
        let has_quoted_labels = lines.clone().all(|line| line.starts_with('"'))
            && (lines.clone().any(has_unquoted_cell)
                || lines.nth(1).is_some_and(|line| line.starts_with("\"1\"")));
        TableLayout::detect(&head, options, has_quoted_labels)
    }

    pub fn parse_batch(
        self,
        mut chunk: ByteChunk,
        layout: &TableLayout,
    ) -> Result<RecordBatch, ParseError> {
        let batch = match self.parse_plain_rows(&mut chunk, layout) {
            Some(batch) => batch,
            None => self.parse_records(&chunk, layout)?,
        };
        Ok(batch.with_plain_numbers())
    }

    /// Takes the chunk's bytes if they are unquoted data rows in UTF-8, and otherwise leaves them.
    fn parse_plain_rows(self, chunk: &mut ByteChunk, layout: &TableLayout) -> Option<RecordBatch> {
        if chunk.is_last || chunk.encoding != UTF_8 {
            return None;
        }
        let result = String::from_utf8(std::mem::take(&mut chunk.bytes))
            .map_err(|error| error.into_bytes())
            .and_then(|text| {
                FieldIndex::new(
                    text,
                    self.delimiter,
                    layout.field_count,
                    chunk.line_feed_count,
                )
                .map_err(String::into_bytes)
            })
            .and_then(|index| {
                RecordBatch::from_index(layout, index, chunk.first_row_number)
                    .map_err(|index| index.get_text().into())
            });
        result.map_err(|bytes| chunk.bytes = bytes).ok()
    }

    fn parse_records(
        self,
        chunk: &ByteChunk,
        layout: &TableLayout,
    ) -> Result<RecordBatch, ParseError> {
        let mut batch = RecordBatch::new(layout);
        let (text, is_malformed) = chunk.decode_text();
        self.for_each_record(chunk, &text, |row, record, is_last| {
            if is_malformed && record.as_slice().contains(char::REPLACEMENT_CHARACTER) {
                batch.skipped.add_malformed_row(row, chunk.encoding.name());
            }
            match batch.push_record(layout, row, record, is_last) {
                Ok(()) => ControlFlow::Continue(()),
                failure => ControlFlow::Break(failure),
            }
        })?;
        Ok(batch)
    }
}

impl<'a> ChunkReader<'a> {
    pub fn new(source: impl Read + Send + 'a) -> Result<ChunkReader<'a>, ParseError> {
        // Transcodes UTF-16 to UTF-8, so that delimiters and line terminators are single bytes.
        let source = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(source);
        let mut reader = ChunkReader {
            source: Box::new(source),
            dialect: CsvDialect {
                delimiter: b',',
                quoting: true,
            },
            buffer: vec![],
            encoding: None,
            lookahead: VecDeque::new(),
            next_row_number: 1,
            at_eof: false,
        };
        reader.fill_buffer()?;
        let prefix = &reader.buffer[..reader.buffer.len().min(1024)];
        if prefix.iter().filter(|&&byte| byte < 9).count() * 20 > prefix.len() {
            return Err(ParseError::UnknownFormat);
        }
        let mut lines = reader
            .buffer
            .split(|&byte| byte == b'\n')
            .map(<[u8]>::trim_ascii);
        let first_line = lines.find(|line| !line.is_empty() && !line.starts_with(b"%"));
        if first_line
            .and_then(|line| line.get(..9))
            .is_some_and(|word| word.eq_ignore_ascii_case(b"@relation"))
        {
            return Err(ParseError::UnsupportedFormat("Weka's ARFF"));
        }
        if memchr::memmem::find(prefix, b"SPSS PORT FILE").is_some() {
            return Err(ParseError::UnsupportedFormat("SPSS's portable"));
        }
        reader.dialect = CsvDialect::sniff(&reader.buffer);
        Ok(reader)
    }

    fn fill_buffer(&mut self) -> Result<(), ParseError> {
        self.buffer.reserve(CHUNK_BYTES);
        let bytes_read = (&mut self.source)
            .take(CHUNK_BYTES as u64)
            .read_to_end(&mut self.buffer)?;
        self.at_eof = bytes_read < CHUNK_BYTES;
        Ok(())
    }

    pub fn read_chunk(&mut self) -> Result<Option<ByteChunk>, ParseError> {
        let buffered = self.lookahead.pop_front();
        let Some(mut chunk) = buffered
            .or_else(|| self.split_next_chunk().transpose())
            .transpose()?
        else {
            return Ok(None);
        };
        if self.encoding.is_none() && !chunk.bytes.is_ascii() {
            self.encoding = Some(self.detect_encoding(&chunk));
        }
        chunk.encoding = self.encoding.unwrap_or(UTF_8);
        Ok(Some(chunk))
    }

    /// Reads ahead only while the evidence could be a stray byte in UTF-8 text.
    fn detect_encoding(&mut self, first_chunk: &ByteChunk) -> &'static Encoding {
        let mut sample = EncodingSample::default();
        sample.add_lines(&first_chunk.bytes);
        while sample.is_inconclusive() && self.lookahead.len() < MAX_LOOKAHEAD_CHUNKS {
            match self.split_next_chunk() {
                Ok(Some(chunk)) => {
                    sample.add_lines(&chunk.bytes);
                    self.lookahead.push_back(Ok(chunk));
                }
                Ok(None) => break,
                Err(error) => {
                    self.lookahead.push_back(Err(error));
                    break;
                }
            }
        }
        sample.detect_encoding()
    }

    fn split_next_chunk(&mut self) -> Result<Option<ByteChunk>, ParseError> {
        loop {
            if !self.at_eof && self.buffer.len() < CHUNK_BYTES {
                self.fill_buffer()?;
            }
            let end = self.dialect.find_last_record_end(&self.buffer, self.at_eof);
            let end = end.map_err(|offset| {
                ParseError::UnclosedQuote(
                    self.next_row_number + count_newlines(&self.buffer[..offset]),
                )
            })?;
            match end {
                0 if self.at_eof => return Ok(None),
                0 if self.buffer.len() > MAX_ROW_BYTES => {
                    return Err(ParseError::CellTooLarge(self.next_row_number));
                }
                0 => self.fill_buffer()?,
                _ => {
                    let rest = self.buffer.split_off(end);
                    let bytes = std::mem::replace(&mut self.buffer, rest);
                    let line_feed_count = count_newlines(&bytes);
                    let first_row = self.next_row_number;
                    self.next_row_number += match line_feed_count {
                        0 => memchr::memchr_iter(b'\r', &bytes).count() as u64,
                        count => count,
                    };
                    return Ok(Some(ByteChunk {
                        bytes,
                        encoding: UTF_8,
                        first_row_number: first_row,
                        line_feed_count: line_feed_count as usize,
                        is_last: self.at_eof,
                    }));
                }
            }
        }
    }
}

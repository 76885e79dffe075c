//! Chooses one character encoding for a whole file.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

/// A UTF-8 file may have one malformed line for this many valid non-ASCII lines. Lines in a legacy
/// encoding are rarely valid UTF-8.
const VALID_LINES_PER_MALFORMED_LINE: usize = 4;
/// The sample is complete at this size.
const SAMPLE_BYTES: usize = 64 << 10;
/// Bounds the time that detection takes on a file that is read whole.
const MAX_SAMPLE_BYTES: usize = 2 << 20;

/// The non-ASCII lines of a file, which are the only evidence of its encoding.
#[derive(Default)]
pub struct EncodingSample {
    bytes: Vec<u8>,
    valid_line_count: usize,
    malformed_line_count: usize,
}

impl EncodingSample {
    pub fn add_lines(&mut self, bytes: &[u8]) {
        if bytes.is_ascii() {
            return;
        }
        let lines = bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r'));
        for line in lines.filter(|line| !line.is_ascii()) {
            match str::from_utf8(line) {
                Ok(_) => self.valid_line_count += 1,
                Err(_) => self.malformed_line_count += 1,
            }
            let capacity = MAX_SAMPLE_BYTES - self.bytes.len();
            self.bytes.extend(&line[..line.len().min(capacity)]);
        }
    }

    /// Whether more lines are needed to tell a legacy encoding from UTF-8 with a stray byte.
    pub fn is_inconclusive(&self) -> bool {
        self.malformed_line_count > 0 && self.bytes.len() < SAMPLE_BYTES
    }

    /// chardetng rules UTF-8 out at the first malformed byte, so that case is decided by count.
    pub fn detect_encoding(&self) -> &'static Encoding {
        let tolerated_count = self
            .valid_line_count
            .div_ceil(VALID_LINES_PER_MALFORMED_LINE);
        if self.malformed_line_count <= tolerated_count {
            return UTF_8;
        }
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        // Not the end of the stream: the sample may stop in the middle of a character.
        detector.feed(&self.bytes, false);
        detector.guess(None, Utf8Detection::Deny)
    }
}

/// Decodes `bytes` as UTF-8, falling back to the detected encoding.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    match str::from_utf8(bytes) {
        Ok(text) => text.trim_start_matches('\u{feff}').into(),
        Err(_) => {
            let mut sample = EncodingSample::default();
            sample.add_lines(bytes);
            sample.detect_encoding().decode(bytes).0
        }
    }
}

#[cfg(test)]
mod tests {
    use encoding_rs::{GBK, SHIFT_JIS, WINDOWS_1252};

    use crate::data::{RawTable, decode_text};

    /// Over 1 MB of ASCII rows, so that the rows around it are in different chunks.
    fn build_padding() -> Vec<u8> {
        format!("{},Oslo\n", "x".repeat(10_000)).repeat(110).into()
    }

    fn read_cities(parts: &[&[u8]]) -> (Vec<String>, Vec<String>) {
        let bytes = [b"note,city\n", &parts.concat()[..]].concat();
        let raw_table = RawTable::from_bytes("t.csv", &bytes).unwrap();
        let cities = raw_table.iter_cells(1).filter(|city| *city != "Oslo");
        (
            cities.map(String::from).collect(),
            raw_table.get_notes().to_vec(),
        )
    }

    #[test]
    fn a_stray_byte_in_utf8_changes_only_its_own_row() {
        let (valid, stray, padding) = ("a,Zürich\n".as_bytes(), b"a,K\xf6ln\n", build_padding());
        let (cities, notes) = read_cities(&[valid, &padding, stray, valid]);
        assert_eq!(cities, ["Zürich", "K\u{fffd}ln", "Zürich"]);
        assert_eq!(
            notes,
            ["Bytes that are not valid UTF-8 were read as \u{fffd} in 1 row, first in row 113."]
        );
        let (cities, _) = read_cities(&[&padding, stray, &padding, &padding, valid]);
        assert_eq!(cities, ["K\u{fffd}ln", "Zürich"]);
        assert_eq!(
            decode_text(&[valid, stray].concat()),
            "a,Zürich\na,K\u{fffd}ln\n"
        );
    }

    #[test]
    fn a_legacy_encoding_is_detected_after_an_ascii_prefix() {
        for (encoding, city) in [(WINDOWS_1252, "Zürich"), (SHIFT_JIS, "さいたま市")] {
            let rows = format!("a,{city}\n").repeat(3);
            let (rows, padding) = (encoding.encode(&rows).0, build_padding());
            let (cities, notes) = read_cities(&[&padding, &rows, &padding, &rows]);
            assert_eq!((cities, notes), (vec![city.to_string(); 6], vec![]));
        }
    }

    #[test]
    fn legacy_lines_that_are_also_valid_utf8_keep_the_encoding_of_the_file() {
        // In GBK, the first line's bytes are also the UTF-8 of U+016E.
        let text = "a,女\na,北京市朝阳区\na,上海市浦东新区\n";
        assert_eq!(decode_text(&GBK.encode(text).0), text);
    }
}

//! Counts of the rows that a reader skipped or could not decode, for the notes on a file.

use crate::util::text::format_count;

/// Non-data rows, and rows with bytes that could not be decoded.
#[derive(Clone, Debug, Default)]
pub struct SkippedRows {
    empty_count: usize,
    non_empty_count: usize,
    /// (row number, reason) for the first `MAX_EXAMPLES` non-empty skipped rows.
    examples: Vec<(u64, &'static str)>,
    /// Notes on the column names.
    name_notes: Vec<String>,
    malformed_row_count: usize,
    /// With the name of the file's encoding.
    first_malformed_row: Option<(u64, &'static str)>,
}

impl SkippedRows {
    const MAX_EXAMPLES: usize = 5;

    pub fn add_row(&mut self, row_number: u64, reason: &'static str) {
        self.merge(&SkippedRows {
            non_empty_count: 1,
            examples: vec![(row_number, reason)],
            ..SkippedRows::default()
        });
    }

    pub fn add_note(&mut self, note: String) {
        self.name_notes.push(note);
    }

    pub fn add_empty_row(&mut self) {
        self.empty_count += 1;
    }

    pub fn add_malformed_row(&mut self, row: u64, encoding_name: &'static str) {
        self.malformed_row_count += 1;
        self.first_malformed_row.get_or_insert((row, encoding_name));
    }

    pub fn merge(&mut self, other: &SkippedRows) {
        self.empty_count += other.empty_count;
        self.non_empty_count += other.non_empty_count;
        self.name_notes.extend_from_slice(&other.name_notes);
        self.examples.extend(&other.examples);
        self.examples.truncate(SkippedRows::MAX_EXAMPLES);
        self.malformed_row_count += other.malformed_row_count;
        self.first_malformed_row = self.first_malformed_row.or(other.first_malformed_row);
    }

    pub fn format_notes(&self) -> Vec<String> {
        let example_notes = self
            .examples
            .iter()
            .map(|(row, description)| format!("Skipped row {row}: {description}."));
        let count_notes = [
            (self.non_empty_count - self.examples.len(), "more such row"),
            (self.empty_count, "empty row"),
        ]
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, description)| format!("Skipped {}.", format_count(count, description)));
        let malformed = self.first_malformed_row.map(|(row, encoding_name)| {
            format!(
                "Bytes that are not valid {encoding_name} were read as \u{fffd} in {}, first in row {row}.",
                format_count(self.malformed_row_count, "row")
            )
        });
        let row_notes = example_notes.chain(count_notes).chain(malformed);
        self.name_notes.iter().cloned().chain(row_notes).collect()
    }
}

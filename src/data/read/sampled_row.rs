//! One of a file's first non-empty rows, from which its layout is detected.

use crate::data::{normalize::is_missing_number, notation::is_number_or_date};

pub struct SampledRow<'a> {
    pub row_number: u64,
    pub cells: Vec<&'a str>,
}

impl SampledRow<'_> {
    /// Whether no empty row lies between this row and `next`.
    pub fn is_followed_by(&self, next: &SampledRow) -> bool {
        let line_break_count: usize = self
            .cells
            .iter()
            .map(|cell| cell.matches('\n').count())
            .sum();
        next.row_number <= self.row_number + 1 + line_break_count as u64
    }

    pub fn get_cell(&self, index: usize) -> &str {
        self.cells.get(index).copied().unwrap_or("")
    }

    pub fn iter_non_empty(&self) -> impl Iterator<Item = (usize, &str)> {
        self.cells
            .iter()
            .copied()
            .enumerate()
            .filter(|(_, cell)| !cell.is_empty())
    }
}

/// Whether at least 80% of the first 20 non-missing cells in column `index` are numbers or dates.
pub fn is_numeric_column(body: &[SampledRow], index: usize) -> bool {
    let non_missing = body
        .iter()
        .map(|line| line.get_cell(index))
        .filter(|c| !is_missing_number(c, &[]));
    let (numeric_count, total_count) = non_missing.take(20).fold((0, 0), |(v, n), c| {
        (v + usize::from(is_number_or_date(c)), n + 1)
    });
    total_count > 0 && numeric_count * 5 >= total_count * 4
}

pub fn occurs_in_column(body: &[SampledRow], (index, cell): (usize, &str)) -> bool {
    body.iter().any(|line| line.get_cell(index) == cell)
}

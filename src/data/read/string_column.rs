//! One column of a record batch: its cells as text, and as numbers where they are plain ones.

use std::{
    ops::Range,
    sync::{Arc, OnceLock},
};

use super::{
    field_index::FieldIndex,
    plain_decimal::{BLOCK_SIZE, parse_plain_decimals},
};
use crate::data::{
    normalize::{CategoryLookup, trim_cell},
    notation::parse_finite_float,
};
use crate::util::simd::run_vectorized;

/// A column is parsed as numbers if one of its first cells, up to this many, is a number.
const NUMERIC_SAMPLE_SIZE: usize = 64;

#[derive(Clone, Debug)]
enum CellStorage {
    /// Trimmed cells in a single buffer.
    Concatenated { text: String, end_offsets: Vec<u32> },
    /// The field with this index, in text that the batch's columns share.
    Indexed(Arc<FieldIndex>, usize),
    /// The plain numbers are the cells. Their text is written only if it is requested.
    Numbers(OnceLock<Box<StringColumn>>),
}

#[derive(Clone, Debug)]
pub struct StringColumn {
    storage: CellStorage,
    plain_numbers: Vec<f64>,
    has_codes: bool,
}

impl Default for StringColumn {
    fn default() -> StringColumn {
        StringColumn {
            storage: CellStorage::Concatenated {
                text: String::new(),
                end_offsets: vec![],
            },
            plain_numbers: vec![],
            has_codes: false,
        }
    }
}

/// The value of each of `count` cells of `text`, or NaN. `get_range` locates a cell by its row.
fn parse_numbers(text: &str, count: usize, get_range: impl Fn(usize) -> Range<usize>) -> Vec<f64> {
    let mut numbers = Vec::with_capacity(count);
    for start in (0..count).step_by(BLOCK_SIZE) {
        let rows = start..count.min(start + BLOCK_SIZE);
        let ranges = rows.clone().map(&get_range);
        let mut block = run_vectorized(
            #[inline(always)]
            || parse_plain_decimals(text.as_bytes(), ranges),
        );
        for (row, value) in rows
            .clone()
            .zip(&mut block)
            .filter(|(_, value)| value.is_nan())
        {
            *value = parse_finite_float(trim_cell(&text[get_range(row)])).unwrap_or(f64::NAN);
        }
        numbers.extend(&block[..rows.len()]);
    }
    numbers
}

#[inline]
fn get_concatenated_range(end_offsets: &[u32], row: usize) -> Range<usize> {
    let start = row
        .checked_sub(1)
        .map_or(0, |previous| end_offsets[previous]);
    start as usize..end_offsets[row] as usize
}

impl<'a> FromIterator<&'a str> for StringColumn {
    fn from_iter<I: IntoIterator<Item = &'a str>>(cells: I) -> StringColumn {
        let mut text = String::new();
        let end_offsets = cells
            .into_iter()
            .map(|cell| {
                text.push_str(cell);
                text.len() as u32
            })
            .collect();
        StringColumn {
            storage: CellStorage::Concatenated { text, end_offsets },
            ..StringColumn::default()
        }
    }
}

impl StringColumn {
    pub(super) fn from_index(index: Arc<FieldIndex>, field: usize) -> StringColumn {
        StringColumn {
            storage: CellStorage::Indexed(index, field),
            ..StringColumn::default()
        }
    }

    /// `values` are finite, or NaN where missing.
    pub(super) fn from_numbers(values: Vec<f64>) -> StringColumn {
        StringColumn {
            storage: CellStorage::Numbers(OnceLock::new()),
            plain_numbers: values,
            has_codes: false,
        }
    }

    /// Makes `codes` the plain numbers of cells that may be value labels.
    pub(super) fn with_codes(self, codes: Vec<f64>) -> StringColumn {
        StringColumn {
            plain_numbers: codes,
            has_codes: true,
            ..self
        }
    }

    #[cold]
    fn format_numbers(&self) -> Box<StringColumn> {
        let mut cells = Box::<StringColumn>::default();
        (self.plain_numbers.iter()).for_each(|value| cells.push_cell(&value.to_string()));
        cells
    }

    pub fn count_cells(&self) -> usize {
        match &self.storage {
            CellStorage::Concatenated { end_offsets, .. } => end_offsets.len(),
            CellStorage::Indexed(index, _) => index.count_rows(),
            CellStorage::Numbers(_) => self.plain_numbers.len(),
        }
    }

    /// False only if no cell has a comma or a full stop.
    pub(in crate::data) fn may_have_separator(&self) -> bool {
        match &self.storage {
            CellStorage::Concatenated { text, .. } => {
                memchr::memchr2(b',', b'.', text.as_bytes()).is_some()
            }
            _ => true,
        }
    }

    /// Whether the cells are stored text with a comma in it, and not labels or numbers.
    pub(in crate::data) fn has_text_with_comma(&self) -> bool {
        !self.has_codes
            && matches!(&self.storage, CellStorage::Concatenated { text, .. } if text.contains(','))
    }

    /// The trimmed cell at `row`.
    #[inline]
    pub fn get_cell(&self, row: usize) -> &str {
        match &self.storage {
            CellStorage::Concatenated { text, end_offsets } => {
                &text[get_concatenated_range(end_offsets, row)]
            }
            CellStorage::Indexed(index, field) => {
                trim_cell(&index.get_text()[index.get_range(row, *field)])
            }
            CellStorage::Numbers(_) if self.plain_numbers[row].is_nan() => "",
            CellStorage::Numbers(cells) => {
                cells.get_or_init(|| self.format_numbers()).get_cell(row)
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.count_cells()).map(|row| self.get_cell(row))
    }

    /// The row index and the code of each cell that is a value label.
    pub(in crate::data) fn iter_labelled_codes(&self) -> impl Iterator<Item = (usize, f64)> {
        let codes = if self.has_codes {
            &self.plain_numbers[..]
        } else {
            &[]
        };
        codes.iter().copied().enumerate().filter(|&(row, code)| {
            !code.is_nan() && parse_finite_float(self.get_cell(row)) != Some(code)
        })
    }

    /// The index in `lookup` of the cell at `row`, or else of the code that the cell labels.
    #[inline]
    pub(in crate::data) fn find_category(
        &self,
        row: usize,
        lookup: &CategoryLookup,
    ) -> Option<u32> {
        lookup.get_index(self.get_cell(row)).or_else(|| {
            let code = self
                .plain_numbers
                .get(row)
                .filter(|code| self.has_codes && !code.is_nan())?;
            lookup.get_index(&code.to_string())
        })
    }

    /// Each cell's value under [`parse_finite_float`] or its code, or else NaN. Empty if the column was not parsed.
    pub(in crate::data) fn get_plain_numbers(&self) -> &[f64] {
        &self.plain_numbers
    }

    /// Parses the cells once, while they are in the CPU cache, for inference, hashing and conversion.
    pub(super) fn parse_plain_numbers(&mut self) {
        if !(self.iter().take(NUMERIC_SAMPLE_SIZE)).any(|cell| parse_finite_float(cell).is_some()) {
            return;
        }
        let count = self.count_cells();
        self.plain_numbers = match &self.storage {
            CellStorage::Concatenated { text, end_offsets } => {
                parse_numbers(text, count, |row| get_concatenated_range(end_offsets, row))
            }
            CellStorage::Indexed(index, field) => {
                parse_numbers(index.get_text(), count, |row| index.get_range(row, *field))
            }
            CellStorage::Numbers(_) => return,
        };
    }

    #[inline]
    pub(super) fn push_cell(&mut self, cell: &str) {
        let CellStorage::Concatenated { text, end_offsets } = &mut self.storage else {
            unreachable!("only a concatenated column is built cell by cell")
        };
        text.push_str(cell);
        end_offsets.push(text.len() as u32);
    }
}

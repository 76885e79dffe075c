//! A set of row indices, stored as a hexadecimal bitmap.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::data::RowIndex;

/// Bit `b` of hexadecimal digit `d` is row `4 * d + b`. Rows past the last digit are absent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RowSet(Arc<str>);

impl RowSet {
    pub fn contains(&self, row: RowIndex) -> bool {
        let digit = self.0.as_bytes().get(row as usize / 4);
        let bits = digit.and_then(|&digit| char::from(digit).to_digit(16));
        bits.is_some_and(|bits| bits & (1 << (row % 4)) != 0)
    }
}

impl FromIterator<RowIndex> for RowSet {
    fn from_iter<I: IntoIterator<Item = RowIndex>>(rows: I) -> RowSet {
        let mut digits = vec![];
        for row in rows {
            let index = row as usize / 4;
            if index >= digits.len() {
                digits.resize(index + 1, 0);
            }
            digits[index] |= 1 << (row % 4);
        }
        let to_char = |digit: u8| char::from(b"0123456789abcdef"[usize::from(digit)]);
        RowSet(digits.into_iter().map(to_char).collect::<String>().into())
    }
}

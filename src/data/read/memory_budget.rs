//! Limits what a compressed file may expand to, in proportion to its size.

use crate::data::{MAX_FILE_BYTES, ParseError};

/// What any file may expand to, however small.
const BASE_LIMIT_BYTES: u64 = 128 << 20;
/// Ordinary workbooks expand by a factor of 10 to 20.
const MAX_EXPANSION_RATIO: u64 = 100;
/// The memory that one stored worksheet cell takes besides its text.
pub const CELL_OVERHEAD_BYTES: u64 = 40;

/// The bytes that a file may still expand to.
#[derive(Clone, Copy)]
pub struct MemoryBudget {
    pub limit_bytes: u64,
    used_bytes: u64,
}

impl MemoryBudget {
    pub fn for_file_size(file_bytes: usize) -> MemoryBudget {
        let limit_bytes = BASE_LIMIT_BYTES + MAX_EXPANSION_RATIO * file_bytes as u64;
        MemoryBudget {
            limit_bytes: limit_bytes.min(MAX_FILE_BYTES),
            used_bytes: 0,
        }
    }

    pub fn consume_bytes(&mut self, byte_count: u64) -> Result<(), ParseError> {
        self.used_bytes = self.used_bytes.saturating_add(byte_count);
        match self.used_bytes > self.limit_bytes {
            true => Err(ParseError::ExpansionLimit(self.limit_bytes)),
            false => Ok(()),
        }
    }

    pub fn consume_cells(&mut self, text: &str, cell_count: u64) -> Result<(), ParseError> {
        self.consume_bytes((text.len() as u64 + CELL_OVERHEAD_BYTES).saturating_mul(cell_count))
    }
}

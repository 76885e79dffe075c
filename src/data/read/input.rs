//! Opens a file or standard input.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use crate::data::{MAX_FILE_BYTES, ParseError};

pub fn is_standard_input(path: &Path) -> bool {
    path == "-"
}

/// Opens the file at `path`, or standard input for "-".
pub fn open_input(path: &Path) -> io::Result<Box<dyn Read + Send>> {
    Ok(match is_standard_input(path) {
        true => Box::new(io::stdin()),
        false => Box::new(File::open(path)?),
    })
}

/// Reads all of `source`. Fails if it exceeds `MAX_FILE_BYTES`.
pub fn read_to_end_limited(source: impl Read, size_hint: u64) -> Result<Vec<u8>, ParseError> {
    if size_hint > MAX_FILE_BYTES {
        return Err(ParseError::TooLarge);
    }
    let mut bytes = Vec::with_capacity(size_hint as usize + 1);
    match source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        true => Err(ParseError::TooLarge),
        false => Ok(bytes),
    }
}

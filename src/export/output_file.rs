//! Writes an output file, reporting failure as an export error.

use std::path::Path;

use super::ExportError;
use crate::util::atomic_file::{WriteOptions, write_file};

/// Fails if `path` is an existing regular file, unless `overwrite` is set.
pub fn write_atomically(path: &Path, overwrite: bool, bytes: &[u8]) -> Result<(), ExportError> {
    let options = WriteOptions {
        overwrite,
        ..WriteOptions::default()
    };
    write_file(path, options, bytes).map_err(ExportError::from_io(path))
}

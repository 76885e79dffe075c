//! Saves a table from standard input, for a command whose session must read it again.

use std::{io, path::PathBuf};

use anyhow::{Context, Result, ensure};

use super::print::print_stderr;
use crate::{
    data::{MAX_FILE_BYTES, is_standard_input},
    util::directories::{create_private_directory, get_data_directory},
};

/// `path`, or if it is "-", the path of a private copy of standard input.
pub fn retain_standard_input(path: PathBuf) -> Result<PathBuf> {
    if !is_standard_input(&path) {
        return Ok(path);
    }
    let directory = get_data_directory().join("tables");
    let copy = || {
        create_private_directory(&directory)?;
        let mut file = tempfile::NamedTempFile::with_prefix_in("input-", &directory)?;
        let byte_count = io::copy(
            &mut io::Read::take(io::stdin(), MAX_FILE_BYTES + 1),
            &mut file,
        )?;
        ensure!(
            byte_count <= MAX_FILE_BYTES,
            "it is over {} GB",
            MAX_FILE_BYTES >> 30
        );
        Ok(file.keep()?.1)
    };
    let path =
        copy().with_context(|| format!("cannot save standard input in {}", directory.display()))?;
    print_stderr(&format!(
        "the session reads its rows from a copy, {}",
        path.display()
    ));
    Ok(path)
}

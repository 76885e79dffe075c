//! Flushes a file to its disk.

use std::{fs::File, io};

/// On macOS the standard library asks for `F_FULLFSYNC`, which network shares do not support, so
/// there a failure is retried as a plain `fsync`.
pub fn sync_file(file: &File) -> io::Result<()> {
    let result = file.sync_data();
    #[cfg(unix)]
    if cfg!(target_vendor = "apple") && result.is_err() {
        return Ok(rustix::fs::fsync(file)?);
    }
    result
}

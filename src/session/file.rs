//! The append-only session file: one writer, any number of readers.

use std::{
    fs::{File, OpenOptions},
    io::{self, Read},
    path::Path,
};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{FORMAT_VERSION, JournalEntry, SessionError, SessionHeader};
use crate::util::atomic_file::{WriteOptions, write_file};

/// Upper bound on the file size, so that an unrelated large file is rejected before it is read into
/// memory.
const MAX_SESSION_BYTES: u64 = 2 << 30;

pub struct SessionContents {
    pub header: SessionHeader,
    pub entries: Vec<JournalEntry>,
    /// The offset after the last whole entry. Anything past it was never acknowledged.
    pub end_offset: usize,
}

/// Removes what a text editor may add before a line: a byte order mark and whitespace.
fn trim_line_start(line: &[u8]) -> &[u8] {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    line.trim_ascii_start()
}

/// Whether the file at `path` starts with the session header's first key.
pub fn is_session_file(path: &Path) -> bool {
    const PREFIX_BYTES: u64 = 1024;
    let mut prefix = vec![];
    File::open(path)
        .and_then(|file| file.take(PREFIX_BYTES).read_to_end(&mut prefix))
        .is_ok()
        && trim_line_start(&prefix).starts_with(b"{\"espalier_session\"")
}

pub fn read_session_file(path: &Path) -> Result<SessionContents, SessionError> {
    let file = File::open(path).map_err(SessionError::from_read(path))?;
    parse_contents(path, &read_bytes(path, &file)?)
}

pub fn read_bytes(path: &Path, mut file: &File) -> Result<Vec<u8>, SessionError> {
    if file
        .metadata()
        .map_err(SessionError::from_read(path))?
        .len()
        > MAX_SESSION_BYTES
    {
        return Err(SessionError::TooLarge(path.into()));
    }
    let mut bytes = vec![];
    file.read_to_end(&mut bytes)
        .map_err(SessionError::from_read(path))?;
    Ok(bytes)
}

/// A line that is not blank.
struct Line<'a> {
    number: usize,
    text: &'a [u8],
    /// The offset in the file after this line.
    end: usize,
}

fn split_lines(bytes: &[u8]) -> Vec<Line<'_>> {
    let line_ends = memchr::memchr_iter(b'\n', bytes).map(|offset| offset + 1);
    let mut start = 0;
    (1..)
        .zip(line_ends.chain([bytes.len()]))
        .map(|(number, end)| {
            let line = &bytes[std::mem::replace(&mut start, end)..end];
            let text = trim_line_start(line);
            Line { number, text, end }
        })
        .filter(|line| !line.text.is_empty())
        .collect()
}

/// Parses `bytes` in the format that they were written in; `path` is for error messages.
pub fn parse_contents(path: &Path, bytes: &[u8]) -> Result<SessionContents, SessionError> {
    #[derive(Deserialize)]
    struct VersionHeader {
        espalier_session: u32,
    }
    let mut lines = split_lines(bytes);
    let version = lines
        .first()
        .and_then(|line| serde_json::from_slice::<VersionHeader>(line.text).ok())
        .ok_or_else(|| SessionError::NotSession(path.into()))?
        .espalier_session;
    if version == 0 {
        return Err(SessionError::InvalidVersion(path.into()));
    }
    if version > FORMAT_VERSION {
        let path = path.into();
        return Err(SessionError::UnsupportedVersion { path, version });
    }
    let is_torn = |line: &Line| {
        !line.text.ends_with(b"\n") && serde_json::from_slice::<JournalEntry>(line.text).is_err()
    };
    if lines[1..].last().is_some_and(is_torn) {
        lines.pop();
    }
    let to_parse_error = |line: &Line, cause: serde_json::Error| {
        SessionError::from_corrupt_line(path, line.number, cause)
    };
    let header: SessionHeader =
        serde_json::from_slice(lines[0].text).map_err(|e| to_parse_error(&lines[0], e))?;
    if header.task.classes.len() < 2 || !header.task.has_unique_feature_names() {
        let cause = "its task has fewer than two classes, or two features with one name";
        return Err(SessionError::from_corrupt_line(
            path,
            lines[0].number,
            cause,
        ));
    }
    let entries = lines[1..].par_iter();
    let entries =
        entries.map(|line| serde_json::from_slice(line.text).map_err(|e| to_parse_error(line, e)));
    Ok(SessionContents {
        header,
        entries: entries.collect::<Result<_, _>>()?,
        end_offset: lines[lines.len() - 1].end,
    })
}

pub fn serialize_session(header: &SessionHeader, entries: &[JournalEntry]) -> Vec<u8> {
    [
        serialize_json_lines([header]),
        serialize_json_lines(entries),
    ]
    .concat()
}

/// Writes a complete session atomically. On failure, an existing file at `path` is unchanged.
pub fn create_session_file(
    path: &Path,
    header: &SessionHeader,
    entries: &[JournalEntry],
    force: bool,
) -> Result<(), SessionError> {
    if path.exists() {
        match force {
            true => drop(open_locked(path)?),
            false => return Err(SessionError::AlreadyExists(path.into())),
        }
    }
    write_new_file(path, &serialize_session(header, entries), force)
}

/// Writes a file that only its owner can read.
pub fn write_new_file(path: &Path, bytes: &[u8], overwrite: bool) -> Result<(), SessionError> {
    let options = WriteOptions {
        overwrite,
        private: true,
        ..WriteOptions::default()
    };
    write_file(path, options, bytes).map_err(SessionError::from_write(path))
}

/// Replaces the file that `path` leads to, and keeps its permissions.
pub fn replace_contents(path: &Path, bytes: &[u8]) -> Result<(), SessionError> {
    let options = WriteOptions {
        overwrite: true,
        ..WriteOptions::default()
    };
    write_file(path, options, bytes).map_err(SessionError::from_write(path))
}

pub fn open_locked(path: &Path) -> Result<File, SessionError> {
    let mut options = OpenOptions::new();
    // A Windows file lock would also block readers, so the file is opened with `FILE_SHARE_READ`
    // instead.
    #[cfg(windows)]
    std::os::windows::fs::OpenOptionsExt::share_mode(&mut options, 1);
    let file = options
        .read(true)
        .write(true)
        .open(path)
        .map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => SessionError::Read {
                path: path.into(),
                cause,
            },
            // ERROR_SHARING_VIOLATION
            _ if cfg!(windows) && cause.raw_os_error() == Some(32) => {
                SessionError::InUse(path.into())
            }
            _ => SessionError::Write {
                path: path.into(),
                cause,
            },
        })?;
    #[cfg(not(windows))]
    file.try_lock().map_err(|error| match error {
        std::fs::TryLockError::WouldBlock => SessionError::InUse(path.into()),
        std::fs::TryLockError::Error(cause) => SessionError::Write {
            path: path.into(),
            cause,
        },
    })?;
    Ok(file)
}

pub fn serialize_json_lines<T: Serialize>(items: impl IntoIterator<Item = T>) -> Vec<u8> {
    let mut bytes = vec![];
    for item in items {
        serde_json::to_writer(&mut bytes, &item).expect("entries are plain data");
        bytes.push(b'\n');
    }
    bytes
}

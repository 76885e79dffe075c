//! Appends to a session file, and keeps the session when another program changes that file.

use std::{
    fmt,
    fs::File,
    io::{self, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    time::SystemTime,
};

use same_file::Handle;

use super::{
    JournalEntry, SessionError,
    file::{self, SessionContents},
};
use crate::util::directories;
use crate::util::file_sync::sync_file;

/// A file's length and modification time, which a write by another program changes.
type FileVersion = (u64, Option<SystemTime>);

fn get_file_version(file: &File) -> Option<FileVersion> {
    let metadata = file.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()))
}

fn is_same_file(path: &Path, handle: &Handle) -> bool {
    // Opening a pipe that has taken the file's path would block.
    path.is_file() && Handle::from_path(path).is_ok_and(|current| current == *handle)
}

/// What was done after another program deleted or changed the file of an open session.
#[derive(Clone, Debug, PartialEq)]
pub struct Recovery {
    pub original_path: PathBuf,
    pub was_deleted: bool,
    /// Where the whole session is now.
    pub saved_path: PathBuf,
}

impl fmt::Display for Recovery {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let cause = match self.was_deleted {
            true => "deleted or moved while it was open",
            false => "replaced by another program, whose version is kept",
        };
        write!(
            f,
            "{} was {cause}. All your work is saved in {}",
            self.original_path.file_name().unwrap_or_default().display(),
            self.saved_path.display()
        )
    }
}

pub struct JournalWriter {
    path: PathBuf,
    /// The locked file; `None` if it could not be locked again after a rewrite.
    handle: Option<Handle>,
    /// The file's version when `bytes` last matched it.
    version: Option<FileVersion>,
    /// Every acknowledged line. The file cannot supply them once it has been overwritten.
    bytes: Vec<u8>,
    has_appended: bool,
}

impl JournalWriter {
    /// Locks the file before reading it, so that no other writer can come between.
    pub fn open(path: &Path) -> Result<(SessionContents, JournalWriter), SessionError> {
        let mut writer = JournalWriter::lock_and_read(path)?;
        let contents = file::parse_contents(path, &writer.bytes)?;
        writer.bytes.truncate(contents.end_offset);
        Ok((contents, writer))
    }

    fn lock_and_read(path: &Path) -> Result<JournalWriter, SessionError> {
        let handle =
            Handle::from_file(file::open_locked(path)?).map_err(SessionError::from_write(path))?;
        JournalWriter::read_locked(path, handle)
    }

    fn read_locked(path: &Path, handle: Handle) -> Result<JournalWriter, SessionError> {
        let version = get_file_version(handle.as_file());
        handle
            .as_file()
            .rewind()
            .map_err(SessionError::from_read(path))?;
        let bytes = file::read_bytes(path, handle.as_file())?;
        Ok(JournalWriter {
            path: path.into(),
            handle: Some(handle),
            version,
            bytes,
            has_appended: false,
        })
    }

    pub fn has_appended(&self) -> bool {
        self.has_appended
    }

    pub fn parse_contents(&self) -> Result<SessionContents, SessionError> {
        file::parse_contents(&self.path, &self.bytes)
    }

    /// Appends `entries` and syncs them to disk. On failure, the file is truncated to its previous
    /// end offset.
    pub fn append(&mut self, entries: &[JournalEntry]) -> io::Result<()> {
        let handle = self.handle.as_mut().ok_or(io::ErrorKind::NotFound)?;
        let (file, end) = (handle.as_file_mut(), self.bytes.len() as u64);
        // Restore the last line's trailing newline if an editor or a crash removed it.
        let mut added = match self.bytes.ends_with(b"\n") {
            true => vec![],
            false => vec![b'\n'],
        };
        added.extend(file::serialize_json_lines(entries));
        file.set_len(end)?;
        file.seek(SeekFrom::Start(end))?;
        let written = file.write_all(&added).and_then(|()| sync_file(file));
        match written {
            Ok(()) => self.bytes.extend(added),
            Err(_) => file.set_len(end)?,
        }
        self.version = get_file_version(file);
        self.has_appended |= written.is_ok();
        written
    }

    /// Replaces the whole file by `contents`, atomically.
    pub fn rewrite(&mut self, contents: &SessionContents) -> Result<(), SessionError> {
        // Windows does not replace a file that is open.
        self.handle = None;
        let bytes = file::serialize_session(&contents.header, &contents.entries);
        file::replace_contents(&self.path, &bytes)?;
        self.bytes = bytes;
        self.attach(&self.path.clone())
    }

    /// Continues in the file at `path`, which must hold this session's lines and no others.
    fn attach(&mut self, path: &Path) -> Result<(), SessionError> {
        let attached = match self
            .handle
            .take()
            .filter(|handle| is_same_file(path, handle))
        {
            Some(handle) => JournalWriter::read_locked(path, handle)?,
            None => JournalWriter::lock_and_read(path)?,
        };
        if attached.bytes.trim_ascii_end() != self.bytes.trim_ascii_end() {
            return Err(SessionError::InUse(path.into()));
        }
        *self = JournalWriter {
            has_appended: self.has_appended,
            ..attached
        };
        Ok(())
    }

    /// Writes the session to the unused `path`, continues there, and returns `path`.
    fn save_as(&mut self, path: PathBuf) -> Result<PathBuf, SessionError> {
        file::write_new_file(&path, &self.bytes, false)?;
        self.attach(&path).map(|()| path)
    }

    fn is_file_unchanged(&self) -> bool {
        self.handle.as_ref().is_some_and(|handle| {
            is_same_file(&self.path, handle) && get_file_version(handle.as_file()) == self.version
        })
    }

    /// Makes sure that a file holds exactly this session, and never writes over another's content.
    pub fn recover(&mut self) -> Result<Option<Recovery>, SessionError> {
        if self.is_file_unchanged() {
            return Ok(None);
        }
        let original_path = self.path.clone();
        // A sync client often replaces a file by an identical copy.
        if original_path.is_file() && self.attach(&original_path).is_ok() {
            return Ok(None);
        }
        let was_deleted = original_path.symlink_metadata().is_err();
        let preferred_path = match was_deleted {
            true => original_path.clone(),
            false => find_recovery_path(&original_path),
        };
        // The directory itself may be gone or read-only.
        let saved_path = self.save_as(preferred_path).or_else(|_| {
            let directory = directories::get_data_directory().join("sessions");
            directories::create_private_directory(&directory)
                .map_err(SessionError::from_write(&directory))?;
            let name = original_path.file_name().unwrap_or_default();
            self.save_as(find_recovery_path(&directory.join(name)))
        })?;
        Ok(Some(Recovery {
            original_path,
            was_deleted,
            saved_path,
        }))
    }
}

/// The first unused `STEM-recovered-N.espalier` beside `path`.
fn find_recovery_path(path: &Path) -> PathBuf {
    let stem = path.file_stem().unwrap_or_default().display();
    (1..)
        .map(|number| path.with_file_name(format!("{stem}-recovered-{number}.espalier")))
        .find(|path| path.symlink_metadata().is_err())
        .expect("the range is unbounded")
}

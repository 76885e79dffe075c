//! Atomic file replacement: write a temporary file in the same directory, sync it, and rename it.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
    sync::Mutex,
    thread::{self, JoinHandle},
};

use tempfile::NamedTempFile;

use super::{
    directories::create_private_directory, file_sync::sync_file, sync::lock_ignoring_poison,
};

/// The temporary file of every live [`AtomicFile`]. A signal runs no destructors.
static TEMPORARY_PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, Debug, Default)]
pub struct WriteOptions {
    /// Without it, an existing file is an [`ErrorKind::AlreadyExists`] error.
    pub overwrite: bool,
    /// Mode 0600. Otherwise a replaced file keeps its permissions, and a new one follows the umask.
    pub private: bool,
    /// Skips both syncs, for a file that can be recomputed after a power failure.
    pub skip_sync: bool,
}

/// A file that appears at its path only on [`AtomicFile::commit`]. Dropping it discards the content.
pub struct AtomicFile(Destination);

enum Destination {
    Regular {
        file: NamedTempFile,
        path: PathBuf,
        options: WriteOptions,
        background_sync: BackgroundSync,
        _registration: Registration,
    },
    /// A pipe or a device, which is written to and never replaced.
    Special(File),
}

/// Syncs a large file while it is still being written, so that the final sync has little left to do.
#[derive(Default)]
struct BackgroundSync {
    unsynced_bytes: usize,
    thread: Option<JoinHandle<io::Result<()>>>,
}

impl BackgroundSync {
    const INTERVAL_BYTES: usize = 4 << 20;

    fn record_write(&mut self, file: &File, byte_count: usize) -> io::Result<()> {
        if self.unsynced_bytes >= Self::INTERVAL_BYTES
            && self.thread.as_ref().is_none_or(JoinHandle::is_finished)
        {
            self.wait_for_sync()?;
            let file = file.try_clone()?;
            (self.unsynced_bytes, self.thread) = (0, Some(thread::spawn(move || sync_file(&file))));
        }
        self.unsynced_bytes += byte_count;
        Ok(())
    }

    /// The system reports a failed write only once, so each sync's result must be checked.
    fn wait_for_sync(&mut self) -> io::Result<()> {
        self.thread.take().map_or(Ok(()), |thread| {
            thread.join().expect("`sync_file` does not panic")
        })
    }
}

/// An entry in [`TEMPORARY_PATHS`], removed on drop.
struct Registration(PathBuf);

impl Drop for Registration {
    fn drop(&mut self) {
        lock_ignoring_poison(&TEMPORARY_PATHS).retain(|path| *path != self.0);
    }
}

impl AtomicFile {
    /// If `path` is a symbolic link, its target is replaced.
    pub fn create(path: &Path, options: WriteOptions) -> io::Result<AtomicFile> {
        let existing = fs::metadata(path).ok();
        match &existing {
            Some(metadata) if !metadata.is_file() => {
                let file = File::options().write(true).open(path)?;
                return Ok(AtomicFile(Destination::Special(file)));
            }
            Some(_) if !options.overwrite => return Err(ErrorKind::AlreadyExists.into()),
            _ => {}
        }
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let directory = path.parent().unwrap_or(&path);
        // Locked first, so that no signal comes between creating the file and registering it.
        let mut temporary_paths = lock_ignoring_poison(&TEMPORARY_PATHS);
        let file = match options.private {
            true => NamedTempFile::new_in(directory)?,
            false => tempfile::Builder::new().make_in(directory, |name| File::create_new(name))?,
        };
        if let Some(metadata) = existing.filter(|_| !options.private) {
            file.as_file().set_permissions(metadata.permissions())?;
        }
        temporary_paths.push(file.path().into());
        Ok(AtomicFile(Destination::Regular {
            _registration: Registration(file.path().into()),
            background_sync: BackgroundSync::default(),
            file,
            path,
            options,
        }))
    }

    /// Unless `skip_sync` is set, the content and the directory entry are on disk on return.
    pub fn commit(self) -> io::Result<()> {
        let Destination::Regular {
            file,
            path,
            options,
            mut background_sync,
            _registration,
        } = self.0
        else {
            return Ok(());
        };
        if !options.skip_sync {
            background_sync.wait_for_sync()?;
            sync_file(file.as_file())?;
        }
        match options.overwrite {
            true => file.persist(&path)?,
            false => file.persist_noclobber(&path)?,
        };
        match options.skip_sync {
            true => Ok(()),
            false => sync_directory(path.parent().unwrap_or(&path)),
        }
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.0 {
            Destination::Regular {
                file,
                options,
                background_sync,
                ..
            } => {
                if !options.skip_sync {
                    background_sync.record_write(file.as_file(), bytes.len())?;
                }
                file.as_file_mut().write(bytes)
            }
            Destination::Special(file) => file.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn sync_directory(directory: &Path) -> io::Result<()> {
    File::open(directory)
        .and_then(|directory| sync_file(&directory))
        .or_else(|error| match error.kind() {
            // Windows and some network file systems cannot sync a directory.
            ErrorKind::PermissionDenied | ErrorKind::InvalidInput | ErrorKind::Unsupported => {
                Ok(())
            }
            _ => Err(error),
        })
}

pub fn write_file(path: &Path, options: WriteOptions, bytes: &[u8]) -> io::Result<()> {
    let mut file = AtomicFile::create(path, options)?;
    file.write_all(bytes)?;
    file.commit()
}

/// Atomically replaces `path` with a file that only its owner can read.
pub fn write_private_file(path: &Path, bytes: &[u8], skip_sync: bool) -> io::Result<()> {
    create_private_directory(path.parent().unwrap_or(Path::new(".")))?;
    let options = WriteOptions {
        overwrite: true,
        private: true,
        skip_sync,
    };
    write_file(path, options, bytes)
}

/// Removes every uncommitted temporary file, and blocks new ones until `terminate` returns.
pub(super) fn remove_temporary_files(terminate: impl FnOnce()) {
    let paths = lock_ignoring_poison(&TEMPORARY_PATHS);
    for path in paths.iter() {
        // A concurrent commit may have renamed it.
        let _ = fs::remove_file(path);
    }
    terminate();
}

#[cfg(test)]
mod tests {
    use super::*;

    const OVERWRITE: WriteOptions = WriteOptions {
        overwrite: true,
        private: false,
        skip_sync: false,
    };

    #[test]
    fn replaces_a_file_only_with_overwrite_and_only_on_commit() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("out");
        write_file(&path, WriteOptions::default(), b"first").unwrap();
        let error = write_file(&path, WriteOptions::default(), b"second").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::AlreadyExists);
        AtomicFile::create(&path, OVERWRITE)
            .unwrap()
            .write_all(b"uncommitted")
            .unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"first");
        write_file(&path, OVERWRITE, b"third").unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"third");
        assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
    }

    #[test]
    fn keeps_a_file_created_before_commit() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("out");
        let file = AtomicFile::create(&path, WriteOptions::default()).unwrap();
        fs::write(&path, "concurrent").unwrap();
        assert_eq!(file.commit().unwrap_err().kind(), ErrorKind::AlreadyExists);
        assert_eq!(fs::read(&path).unwrap(), b"concurrent");
    }

    #[cfg(unix)]
    #[test]
    fn follows_a_symlink_and_keeps_permissions_unless_private() {
        use std::os::unix::fs::{PermissionsExt, symlink};

        let directory = tempfile::tempdir().unwrap();
        let [target, link] = ["target", "link"].map(|name| directory.path().join(name));
        fs::write(&target, "old").unwrap();
        fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
        symlink(&target, &link).unwrap();
        for (private, expected_mode) in [(false, 0o640), (true, 0o600)] {
            let options = WriteOptions {
                private,
                ..OVERWRITE
            };
            write_file(&link, options, b"new").unwrap();
            let mode = fs::metadata(&target).unwrap().permissions().mode();
            assert_eq!(mode & 0o777, expected_mode);
        }
        assert!(link.is_symlink());
        assert_eq!(fs::read(&target).unwrap(), b"new");
    }
}

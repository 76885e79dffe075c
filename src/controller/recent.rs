//! The list of recently used sessions.

use std::path::{Path, PathBuf};

use crate::{export::write_atomically, util::directories};

const MAX_RECENT_SESSIONS: usize = 12;

fn get_list_path() -> PathBuf {
    directories::get_data_directory().join("recent.json")
}

/// Newest first, omitting files that no longer exist.
pub fn list_sessions() -> Vec<PathBuf> {
    let stored_paths = std::fs::read(get_list_path())
        .ok()
        .and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let mut paths: Vec<PathBuf> = stored_paths.unwrap_or_default();
    paths.retain(|path| path.is_file());
    paths
}

/// Best effort: returns `None` if the list cannot be written.
pub fn add_session(session_path: &Path) -> Option<()> {
    let session_path = std::path::absolute(session_path).ok()?;
    let mut paths = list_sessions();
    paths.retain(|path| *path != session_path);
    paths.insert(0, session_path);
    paths.truncate(MAX_RECENT_SESSIONS);
    directories::create_private_directory(&directories::get_data_directory()).ok()?;
    write_atomically(&get_list_path(), true, &serde_json::to_vec(&paths).ok()?).ok()
}

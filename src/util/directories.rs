//! The per-user config, data and cache directories.

use std::{
    fs::DirBuilder,
    io,
    path::{Path, PathBuf},
};

use directories::ProjectDirs;

/// Contains `config.toml` and the user's themes and prompt templates.
pub fn get_config_directory() -> PathBuf {
    get_project_directory(ProjectDirs::config_dir)
}

/// Contains session journals.
pub fn get_data_directory() -> PathBuf {
    get_project_directory(ProjectDirs::data_dir)
}

/// Contains reproducible files: model weights and cached replies.
pub fn get_cache_directory() -> PathBuf {
    get_project_directory(ProjectDirs::cache_dir)
}

fn get_project_directory(select: fn(&ProjectDirs) -> &Path) -> PathBuf {
    ProjectDirs::from("", "", "espalier").map_or(".espalier".into(), |dirs| select(&dirs).into())
}

/// Creates `directory` and its parents with mode 0700 on Unix, because a stored model reply can
/// contain row data.
pub fn create_private_directory(directory: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(directory)
}

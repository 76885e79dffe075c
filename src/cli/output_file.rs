//! The `--output` and `--force` options of `predict` and `export`.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::Result;
use clap::Args;

use crate::{
    controller::{FileKind, build_document, read_document},
    export::{self, ProtectedFiles, TreeDocument, check_not_input},
    session::Session,
    util::atomic_file::{AtomicFile, WriteOptions},
};

#[derive(Args)]
pub struct OutputArgs {
    /// Write to this file and not to stdout
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Replace the output file if it exists
    #[arg(long)]
    force: bool,
}

impl OutputArgs {
    /// Reads the tree at `tree_path`, and refuses an output that would replace it or its data.
    pub fn read_tree(&self, tree_path: &Path) -> Result<TreeDocument> {
        let (document, protected_files) = if FileKind::from_path(tree_path) == FileKind::Session {
            let session = Session::open_read_only(tree_path)?;
            (
                build_document(&session),
                ProtectedFiles::from_session(&session),
            )
        } else {
            let document = read_document(tree_path)?;
            let protected_files = ProtectedFiles::from_document(&document, tree_path);
            (document, protected_files)
        };
        if let Some(output) = &self.output {
            check_not_input(output, [tree_path])?;
            protected_files.check_output(output)?;
        }
        Ok(document)
    }

    /// Calls `produce` with a writer for stdout or the output file. The file is replaced only if
    /// `produce` succeeds.
    pub fn write_with<T>(
        &self,
        produce: impl FnOnce(&mut dyn FnMut(&[u8]) -> Result<()>) -> Result<T>,
    ) -> Result<T> {
        let Some(path) = &self.output else {
            return produce(&mut |bytes| Ok(io::stdout().write_all(bytes)?));
        };
        let options = WriteOptions {
            overwrite: self.force,
            ..WriteOptions::default()
        };
        let to_error = export::ExportError::from_io(path);
        let mut file = AtomicFile::create(path, options).map_err(&to_error)?;
        let result = produce(&mut |bytes| Ok(file.write_all(bytes).map_err(&to_error)?))?;
        file.commit().map_err(to_error)?;
        Ok(result)
    }
}

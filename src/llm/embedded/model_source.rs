//! The source of a model's files, and its cached GGUF conversion.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{
    download::{self, CheckpointDownloader},
    gguf_file::GgufFile,
    manifest::{PINNED_MODELS, find_pinned_model},
    quantise,
};
use crate::{
    llm::{LlmError, Result, cache_key::compute_cache_key},
    util::{
        directories,
        job_handle::{JobHandle, JobNotification},
    },
};

pub enum ModelSource {
    Repository(String),
    /// `fingerprint` hashes the path, size and modification time of each model file in the
    /// directory.
    Directory {
        path: PathBuf,
        fingerprint: String,
    },
    /// A GGUF file at the top level of a repository.
    RepositoryFile {
        repository: String,
        file_name: String,
    },
    /// A GGUF file, which is used in place.
    File {
        path: PathBuf,
        fingerprint: String,
    },
}

const GGUF_SUFFIX: &str = ".gguf";

fn is_valid_segment(segment: &str) -> bool {
    segment.starts_with(|first: char| first.is_ascii_alphanumeric())
        && segment
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn describe_file_version(path: &Path) -> std::io::Result<String> {
    let metadata = fs::metadata(path)?;
    Ok(format!(
        "{path:?} {} {:?}",
        metadata.len(),
        metadata.modified()?
    ))
}

fn fingerprint_directory(directory: &Path) -> std::io::Result<String> {
    let mut files = Vec::new();
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| {
            extension == "safetensors" || extension == "json" || extension == "jinja"
        }) {
            files.push(describe_file_version(&path)?);
        }
    }
    files.sort();
    Ok(compute_cache_key(files))
}

impl ModelSource {
    pub fn new(source: Option<&str>) -> Result<ModelSource> {
        let source = source.unwrap_or(PINNED_MODELS[0].repository);
        if Path::new(source).exists() {
            let read_error = LlmError::map_io_error("read", Path::new(source));
            // Not canonical for a file, because a link in the Hugging Face cache has the useful name.
            return Ok(if Path::new(source).is_dir() {
                let path = fs::canonicalize(source).map_err(&read_error)?;
                ModelSource::Directory {
                    fingerprint: fingerprint_directory(&path).map_err(read_error)?,
                    path,
                }
            } else {
                let path = std::path::absolute(source).map_err(&read_error)?;
                ModelSource::File {
                    fingerprint: compute_cache_key(
                        describe_file_version(&path).map_err(read_error)?,
                    ),
                    path,
                }
            });
        }
        let segments: Vec<&str> = source.split('/').collect();
        let are_segments_valid = segments.iter().copied().all(is_valid_segment);
        match (segments.as_slice(), source.ends_with(GGUF_SUFFIX)) {
            ([_, _], false) if are_segments_valid => Ok(ModelSource::Repository(source.into())),
            (&[owner, name, file_name], true) if are_segments_valid => {
                Ok(ModelSource::RepositoryFile {
                    repository: format!("{owner}/{name}"),
                    file_name: file_name.into(),
                })
            }
            _ => Err(LlmError::InvalidSettings(format!(
                "`{source}` is not a file, a directory or a repository; after local: write a GGUF file, \
                 the directory that holds config.json, OWNER/NAME or OWNER/NAME/FILE.gguf"
            ))),
        }
    }

    pub fn get_name(&self) -> String {
        let path = match self {
            ModelSource::Repository(name)
            | ModelSource::RepositoryFile {
                file_name: name, ..
            } => Path::new(name),
            ModelSource::Directory { path, .. } | ModelSource::File { path, .. } => path,
        };
        path.file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .trim_end_matches(GGUF_SUFFIX)
            .trim_end_matches("-Instruct")
            .into()
    }

    pub fn get_identity(&self) -> String {
        match self {
            ModelSource::Repository(repository) => repository.replace('/', "--"),
            ModelSource::Directory { fingerprint, .. } => format!("folder--{fingerprint}"),
            ModelSource::RepositoryFile {
                repository,
                file_name,
            } => format!("{repository}/{}", file_name.trim_end_matches(GGUF_SUFFIX))
                .replace('/', "--"),
            ModelSource::File { fingerprint, .. } => format!("file--{fingerprint}"),
        }
    }

    fn get_cache_path(&self, extension: &str) -> PathBuf {
        directories::get_cache_directory()
            .join("models")
            .join(format!("{}.{extension}", self.get_identity()))
    }

    /// `None` for a local source, and `Some(0)` if the size is unknown.
    fn get_download_bytes(&self) -> Option<u64> {
        match self {
            ModelSource::Repository(repository) => Some(
                find_pinned_model(repository)
                    .map_or(0, |model| model.files.iter().map(|(_, size, _)| size).sum()),
            ),
            ModelSource::RepositoryFile { .. } => Some(0),
            ModelSource::Directory { .. } | ModelSource::File { .. } => None,
        }
    }

    pub fn get_pending_download_bytes(&self) -> Option<u64> {
        self.get_download_bytes()
            .filter(|_| !self.has_valid_weights())
    }

    pub fn get_checkpoint_directory(&self) -> PathBuf {
        match self {
            ModelSource::Directory { path, .. } => path.clone(),
            _ => self.get_cache_path("checkpoint"),
        }
    }

    /// The number of bytes that [`Self::ensure_checkpoint`] would download.
    pub fn get_pending_checkpoint_bytes(&self) -> Option<u64> {
        // The weights are renamed into place last, after their checksum is verified.
        let weights_path = self.get_checkpoint_directory().join(quantise::WEIGHTS_FILE);
        self.get_download_bytes().filter(|_| !weights_path.exists())
    }

    /// Returns the directory of the unconverted config, tokenizer and weights, downloading them
    /// first if necessary. `validate_config` runs before the weights are downloaded.
    pub fn ensure_checkpoint(
        &self,
        validate_config: impl Fn(&str) -> Result<()>,
        handle: &JobHandle,
    ) -> Result<PathBuf> {
        let directory = self.get_checkpoint_directory();
        if let ModelSource::Repository(repository) = self
            && self.get_pending_checkpoint_bytes().is_some()
        {
            let _file_lock = self.acquire_file_lock(handle)?;
            let endpoint = download::get_hub_endpoint();
            let hub = CheckpointDownloader::connect(&endpoint, repository, &directory, handle)?;
            hub.download_required_file(quantise::CONFIG_FILE)?;
            validate_config(&quantise::read_text_file(
                &directory,
                quantise::CONFIG_FILE,
            )?)?;
            hub.download_required_file(quantise::TOKENIZER_FILE)?;
            hub.download_required_file(quantise::WEIGHTS_FILE)?;
        }
        Ok(directory)
    }

    /// False if the quantised file is absent, truncated or has a corrupt header.
    fn has_valid_weights(&self) -> bool {
        GgufFile::is_intact(&self.get_cache_path("gguf"))
    }

    /// Returns where the unquantised files are stored until they have been converted.
    fn get_download_directory(&self) -> PathBuf {
        match std::env::var_os("HF_HOME").filter(|home| !home.is_empty()) {
            Some(home) => Path::new(&home).join("espalier").join(self.get_identity()),
            None => self.get_cache_path("download"),
        }
    }

    /// Returns the path of the GGUF file, downloading and converting the model first if necessary.
    pub fn ensure_gguf(&self, handle: &JobHandle) -> Result<PathBuf> {
        if let ModelSource::File { path, .. } = self {
            return Ok(path.clone());
        }
        let gguf_path = self.get_cache_path("gguf");
        if self.has_valid_weights() {
            return Ok(gguf_path);
        }
        let _file_lock = self.acquire_file_lock(handle)?;
        if self.has_valid_weights() {
            return Ok(gguf_path);
        }
        match self {
            ModelSource::Directory { path, .. } => {
                quantise::convert_to_gguf(path, &gguf_path, handle)?
            }
            ModelSource::File { .. } => {}
            ModelSource::RepositoryFile {
                repository,
                file_name,
            } => {
                // Not under `HF_HOME`, because a rename cannot cross file systems.
                let directory = self.get_cache_path("download");
                CheckpointDownloader::connect(
                    &download::get_hub_endpoint(),
                    repository,
                    &directory,
                    handle,
                )?
                .download_required_file(file_name)?;
                fs::rename(directory.join(file_name), &gguf_path)
                    .and_then(|()| fs::remove_dir_all(&directory))
                    .map_err(LlmError::map_io_error("write", &gguf_path))?;
            }
            ModelSource::Repository(repository) => {
                let download_directory = self.get_download_directory();
                download::download_repository(
                    &download::get_hub_endpoint(),
                    repository,
                    &download_directory,
                    handle,
                )?;
                let result = quantise::convert_to_gguf(&download_directory, &gguf_path, handle);
                // The download is kept only if a retry could still use it.
                if matches!(result, Ok(()) | Err(LlmError::InvalidModel(_))) {
                    fs::remove_dir_all(&download_directory)
                        .map_err(LlmError::map_io_error("remove", &download_directory))?;
                }
                result?;
            }
        }
        Ok(gguf_path)
    }

    /// Blocks until no other process is preparing this model. Dropping the returned file releases
    /// the lock.
    fn acquire_file_lock(&self, handle: &JobHandle) -> Result<File> {
        let path = self.get_cache_path("lock");
        let write_error = LlmError::map_io_error("write", &path);
        directories::create_private_directory(&directories::get_cache_directory().join("models"))
            .map_err(&write_error)?;
        let file = File::create(&path).map_err(&write_error)?;
        let mut notification = Some(JobNotification::Waiting(
            "another Espalier process is preparing this model".into(),
        ));
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::Error(error)) => return Err(write_error(error)),
                Err(TryLockError::WouldBlock) => notification
                    .take()
                    .into_iter()
                    .for_each(|notification| handle.notify(notification)),
            }
            handle.sleep(Duration::from_millis(200))?;
        }
    }
}

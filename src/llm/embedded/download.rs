//! Downloads a model's files, resuming partial ones and verifying each against its checksum.
//!
//! `hf-hub`'s own cache does neither, so files are streamed into a separate directory.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;

use super::{
    hub::HubClient,
    manifest::ExpectedFile,
    model_config::ModelConfig,
    quantise::{
        self, CHAT_TEMPLATE_FILE, CONFIG_FILE, SHARD_INDEX_FILE, TOKENIZER_CONFIG_FILE,
        TOKENIZER_FILE, WEIGHTS_FILE,
    },
};
use crate::util::file_sync::sync_file;
use crate::{
    llm::{LlmError, Result, cache_key::compute_cache_key},
    util::job_handle::{JobHandle, JobNotification, ProgressKind},
};

/// The number of bytes between progress reports.
const PROGRESS_INTERVAL_BYTES: u64 = 4 << 20;
/// Downloads of one file before a checksum mismatch is reported as an error.
const MAX_ATTEMPT_COUNT: usize = 2;

pub fn get_hub_endpoint() -> String {
    let configured = std::env::var("HF_ENDPOINT")
        .ok()
        .filter(|endpoint| !endpoint.is_empty());
    configured.unwrap_or_else(|| "https://huggingface.co".into())
}

/// Downloads the files that [`quantise::convert_to_gguf`] requires into `directory`.
pub fn download_repository(
    endpoint: &str,
    repository: &str,
    directory: &Path,
    handle: &JobHandle,
) -> Result<()> {
    let hub = CheckpointDownloader::connect(endpoint, repository, directory, handle)?;
    hub.download_required_file(CONFIG_FILE)?;
    // Validate the config first, so that an unsupported model fails before its weights are
    // downloaded.
    ModelConfig::parse(&quantise::read_text_file(directory, CONFIG_FILE)?)?;
    hub.download_required_file(TOKENIZER_FILE)?;
    hub.download_required_file(TOKENIZER_CONFIG_FILE)?;
    if quantise::read_chat_template(directory).is_err() {
        hub.download_required_file(CHAT_TEMPLATE_FILE)?;
    }
    match hub.client.find_file(WEIGHTS_FILE)? {
        Some(weights) => hub.download_file(&weights),
        None => {
            hub.download_required_file(SHARD_INDEX_FILE)?;
            quantise::list_shards(directory)?
                .iter()
                .try_for_each(|shard| hub.download_required_file(shard))
        }
    }
}

pub struct CheckpointDownloader<'a> {
    client: HubClient<'a>,
    directory: &'a Path,
    handle: &'a JobHandle,
}

impl<'a> CheckpointDownloader<'a> {
    pub fn connect(
        endpoint: &str,
        repository: &str,
        directory: &'a Path,
        handle: &'a JobHandle,
    ) -> Result<Self> {
        crate::util::directories::create_private_directory(directory)
            .map_err(LlmError::map_io_error("create", directory))?;
        Ok(CheckpointDownloader {
            client: HubClient::connect(endpoint, repository, handle)?,
            directory,
            handle,
        })
    }

    pub fn download_required_file(&self, file_name: &str) -> Result<()> {
        let file = self.client.find_file(file_name)?;
        self.download_file(&file.ok_or_else(|| self.client.create_not_found_error(file_name))?)
    }

    /// Ensures that the directory holds a verified copy of `file`.
    fn download_file(&self, file: &ExpectedFile) -> Result<()> {
        let path = self.directory.join(&file.name);
        if file.verify_file(&path, self.handle)? {
            return Ok(());
        }
        let map_write_error = LlmError::map_io_error("write", &path);
        if path.exists() {
            fs::remove_file(&path).map_err(&map_write_error)?;
        }
        if let Some(cached_path) = self.client.find_cached_file(&file.name)?
            && file.verify_file(&cached_path, self.handle)?
        {
            // A hard link cannot cross file systems.
            return fs::hard_link(&cached_path, &path)
                .or_else(|_| fs::copy(&cached_path, &path).map(drop))
                .map_err(map_write_error);
        }
        // The partial file's name includes a hash of the ETag and size, so that a resume never
        // mixes two versions.
        let version = compute_cache_key((&file.checksum, file.size));
        let partial_path = self.directory.join(format!("{}.{version}.part", file.name));
        for _ in 0..MAX_ATTEMPT_COUNT {
            self.append_remaining_bytes(file, &partial_path)?;
            if file.verify_file(&partial_path, self.handle)? {
                return fs::rename(&partial_path, &path).map_err(map_write_error);
            }
            fs::remove_file(&partial_path).map_err(&map_write_error)?;
            self.handle.notify(JobNotification::Waiting(format!(
                "{} did not match its checksum and was discarded",
                file.name
            )));
        }
        Err(LlmError::Download {
            url: self.client.get_file_url(&file.name),
            cause: "it does not match its checksum; check HF_ENDPOINT and any proxy, and try again"
                .into(),
        })
    }

    fn append_remaining_bytes(&self, file: &ExpectedFile, partial_path: &Path) -> Result<()> {
        let map_write_error = LlmError::map_io_error("write", partial_path);
        let mut output = OpenOptions::new()
            .create(true)
            .append(true)
            .open(partial_path)
            .map_err(&map_write_error)?;
        let mut byte_count = output.metadata().map_err(&map_write_error)?.len();
        if byte_count < file.size {
            self.client.stream_file(file, byte_count, |chunk| {
                output.write_all(chunk).map_err(&map_write_error)?;
                byte_count += chunk.len() as u64;
                if byte_count % PROGRESS_INTERVAL_BYTES < chunk.len() as u64 {
                    self.handle
                        .report_progress(ProgressKind::Downloading, byte_count, file.size);
                    self.handle.checkpoint()?;
                }
                Ok(byte_count <= file.size)
            })?;
        }
        sync_file(&output).map_err(map_write_error)
    }
}

//! Requests to one Hugging Face repository through `hf-hub`, as blocking and cancellable calls.

use std::{path::PathBuf, time::Duration};

use futures_util::TryStreamExt;
use hf_hub::{HFClient, HFError, HFRepository, HFResult, RepoTypeModel, repository::RepoTreeEntry};
use reqwest::StatusCode;

use super::manifest::{Checksum, ExpectedFile, PinnedModel, find_pinned_model};
use crate::{
    llm::{LlmError, Result, net},
    util::{
        job_handle::{JobHandle, JobNotification},
        text::select_remedy,
    },
};

const READ_TIMEOUT: Duration = Duration::from_secs(300);
/// `hf-hub` retries a 429 within a second and ignores `Retry-After`; these retries honour it.
const RATE_LIMIT_RETRY_COUNT: usize = 3;
const DEFAULT_RATE_LIMIT_DELAY: Duration = Duration::from_secs(10);
const MAX_RATE_LIMIT_DELAY: Duration = Duration::from_secs(120);

pub struct HubClient<'a> {
    repository: HFRepository<RepoTypeModel>,
    pinned_model: Option<&'static PinnedModel>,
    url: String,
    handle: &'a JobHandle,
}

fn get_http_status(error: &HFError) -> Option<StatusCode> {
    match error {
        HFError::EntryNotFound { .. } => Some(StatusCode::NOT_FOUND),
        HFError::Http { context }
        | HFError::AuthRequired { context }
        | HFError::Forbidden { context }
        | HFError::RateLimited { context, .. } => Some(context.status),
        _ => None,
    }
}

fn create_download_error(url: &str, error: &HFError) -> LlmError {
    let cause = match (get_http_status(error), error) {
        (Some(status), _) => {
            let advice = match status.as_u16() {
                401 | 403 => "check the name, and set HF_TOKEN if the model needs a login",
                404 => "check the name",
                _ => "try again later",
            };
            format!("the server answered {status}; {advice}")
        }
        (None, HFError::Request { source, .. }) => format!(
            "{}; check the network and try again (the download resumes), or {}",
            net::format_root_cause(source),
            select_remedy("use --model none", "choose \"No model\" with M")
        ),
        (None, error) => format!("{error}; check HF_ENDPOINT, or try again later"),
    };
    LlmError::Download {
        url: url.into(),
        cause,
    }
}

impl<'a> HubClient<'a> {
    /// `hf-hub` reads the token and the location of its cache from the environment.
    pub fn connect(endpoint: &str, repository_id: &str, handle: &'a JobHandle) -> Result<Self> {
        let url = format!("{}/{repository_id}", endpoint.trim_end_matches('/'));
        let client = net::build_client(endpoint, READ_TIMEOUT, |builder| builder)
            .map_err(HFError::from)
            .and_then(|client| {
                let builder = HFClient::builder().endpoint(endpoint).client(client);
                builder.retry_max_attempts(2).build()
            })
            .map_err(|error| create_download_error(&url, &error))?;
        let (owner, name) = hf_hub::split_id(repository_id);
        Ok(HubClient {
            repository: client.model(owner, name),
            pinned_model: find_pinned_model(repository_id),
            url,
            handle,
        })
    }

    fn get_revision(&self) -> &'static str {
        self.pinned_model.map_or("main", |model| model.revision)
    }

    pub fn get_file_url(&self, name: &str) -> String {
        format!("{}/resolve/{}/{name}", self.url, self.get_revision())
    }

    /// Returns the size and checksum of the file `name`, or `None` if the repository lacks it.
    pub fn find_file(&self, name: &str) -> Result<Option<ExpectedFile>> {
        if let Some(model) = self.pinned_model {
            let file = model.files.iter().find(|file| file.0 == name);
            return Ok(file.map(|(_, size, etag)| ExpectedFile::from_etag(name, *size, etag)));
        }
        // The listing is preferred because `get_file_metadata` follows the hub's redirect to its
        // CDN and loses the checksum header. A plain file mirror has no listing and no redirect.
        let listing = self.send_request(name, async || {
            self.repository
                .list_tree()
                .send()?
                .try_collect::<Vec<_>>()
                .await
        })?;
        let Some(listing) = listing else {
            let metadata = self.send_request(name, async || {
                self.repository
                    .get_file_metadata()
                    .filepath(name)
                    .send()
                    .await
            })?;
            return Ok(
                metadata.map(|file| ExpectedFile::from_etag(name, file.file_size, &file.etag))
            );
        };
        Ok(listing.into_iter().find_map(|entry| match entry {
            RepoTreeEntry::File {
                path,
                size,
                oid,
                lfs,
                ..
            } if path == name => Some(ExpectedFile {
                name: path,
                size,
                checksum: match lfs {
                    Some(_) => Checksum::GitLfsPointer(oid),
                    None => Checksum::GitBlob(oid),
                },
            }),
            _ => None,
        }))
    }

    /// Returns the path of the file `name` in the shared Hugging Face cache, if it is there.
    pub fn find_cached_file(&self, name: &str) -> Result<Option<PathBuf>> {
        let request = self.repository.download_file().filename(name);
        let request = request.revision(self.get_revision()).local_files_only(true);
        let path = net::block_on_cancellable(self.handle, request.send())?.ok();
        Ok(path.and_then(|path| path.canonicalize().ok()))
    }

    /// Passes the bytes of `file` from `offset` onwards to `on_chunk`, until it returns false.
    pub fn stream_file(
        &self,
        file: &ExpectedFile,
        offset: u64,
        mut on_chunk: impl FnMut(&[u8]) -> Result<bool>,
    ) -> Result<()> {
        let response = self.send_request(&file.name, async || {
            let request = self.repository.download_file_stream().filename(&file.name);
            let range = (offset > 0).then_some(offset..file.size);
            request
                .revision(self.get_revision())
                .maybe_range(range)
                .send()
                .await
        })?;
        let (_, mut stream) = response.ok_or_else(|| self.create_not_found_error(&file.name))?;
        let map_error = |error| create_download_error(&self.get_file_url(&file.name), &error);
        while let Some(chunk) =
            net::block_on_cancellable(self.handle, stream.try_next())?.map_err(map_error)?
            && on_chunk(&chunk)?
        {}
        Ok(())
    }

    pub fn create_not_found_error(&self, name: &str) -> LlmError {
        LlmError::Download {
            url: self.get_file_url(name),
            cause: "the server answered 404 Not Found; check the name".into(),
        }
    }

    /// Runs `request` for the file `name`, waiting out rate limits. `None` means a 404.
    fn send_request<T>(
        &self,
        name: &str,
        request: impl AsyncFn() -> HFResult<T>,
    ) -> Result<Option<T>> {
        let mut retry_count = 0;
        loop {
            let error = match net::block_on_cancellable(self.handle, request())? {
                Ok(value) => return Ok(Some(value)),
                Err(error) => error,
            };
            let delay = match error {
                HFError::RateLimited {
                    retry_after: Some(delay),
                    ..
                } => delay,
                _ => DEFAULT_RATE_LIMIT_DELAY,
            };
            let may_retry = retry_count < RATE_LIMIT_RETRY_COUNT && delay <= MAX_RATE_LIMIT_DELAY;
            match get_http_status(&error) {
                Some(StatusCode::NOT_FOUND) => return Ok(None),
                Some(StatusCode::TOO_MANY_REQUESTS) if may_retry => retry_count += 1,
                _ => return Err(create_download_error(&self.get_file_url(name), &error)),
            }
            self.handle.notify(JobNotification::Waiting(format!(
                "the download is rate-limited; trying again in {} s",
                delay.as_secs()
            )));
            self.handle.sleep(delay)?;
        }
    }
}

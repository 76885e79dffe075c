//! Downloads from a mock hub: resumption, checksums, rate limits and cancellation.

use std::fs;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use wiremock::matchers::{any, method, path};
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use super::write_random_llama;
use crate::{
    llm::{
        LlmError, Result,
        cache_key::compute_cache_key,
        embedded::{
            download,
            manifest::{Checksum, compute_lfs_pointer_id, create_git_blob_hasher},
        },
        net,
    },
    util::job_handle::JobHandle,
};

const SHARD: &str = "1.safetensors";
const FILE_ROUTE: &str = "/owner/tiny/resolve/main/";
const LISTING_ROUTE: &str = "/api/models/owner/tiny/tree/main";

struct MockHub {
    server: MockServer,
    source_directory: TempDir,
    output_directory: TempDir,
}

fn compute_sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn create_listing_entry(name: &str, bytes: &[u8]) -> Value {
    let size = bytes.len() as u64;
    let (oid, lfs) = if name.ends_with(".safetensors") {
        let sha256 = compute_sha256(bytes);
        (
            compute_lfs_pointer_id(&sha256, size),
            json!({ "oid": sha256, "size": size }),
        )
    } else {
        let digest = create_git_blob_hasher(size).chain_update(bytes).finalize();
        (hex::encode(digest), Value::Null)
    };
    json!({ "type": "file", "path": name, "size": size, "oid": oid, "lfs": lfs })
}

fn create_file_response(request: &Request, bytes: &[u8]) -> ResponseTemplate {
    let offset = request.headers.get("range").map_or(0, |range| {
        let range = range.to_str().unwrap().trim_start_matches("bytes=");
        range.split('-').next().unwrap().parse().unwrap()
    });
    ResponseTemplate::new(if offset > 0 { 206 } else { 200 })
        .insert_header("etag", compute_sha256(bytes))
        .insert_header("x-linked-size", bytes.len())
        .insert_header("x-repo-commit", "0".repeat(40))
        .set_body_bytes(&bytes[offset..])
}

impl MockHub {
    fn start(has_listing: bool) -> MockHub {
        let hub = MockHub {
            server: net::block_on_cancellable(&JobHandle::default(), MockServer::builder().start())
                .unwrap(),
            source_directory: tempfile::tempdir().unwrap(),
            output_directory: tempfile::tempdir().unwrap(),
        };
        let directory = hub.source_directory.path().to_owned();
        write_random_llama(&directory);
        let entries = fs::read_dir(&directory).unwrap().flatten();
        let listing: Value = entries
            .map(|entry| {
                create_listing_entry(
                    entry.file_name().to_str().unwrap(),
                    &fs::read(entry.path()).unwrap(),
                )
            })
            .collect();
        if has_listing {
            let response = ResponseTemplate::new(200).set_body_json(listing);
            hub.mount_mock(Mock::given(path(LISTING_ROUTE)).respond_with(response));
        }
        let respond = move |request: &Request| {
            let name = request.url.path().strip_prefix(FILE_ROUTE);
            match name.and_then(|name| fs::read(directory.join(name)).ok()) {
                Some(bytes) => create_file_response(request, &bytes),
                None => ResponseTemplate::new(404),
            }
        };
        hub.mount_mock(Mock::given(any()).respond_with(respond).with_priority(9));
        hub
    }

    fn mount_mock(&self, mock: Mock) {
        net::block_on_cancellable(&JobHandle::default(), mock.mount(&self.server)).unwrap();
    }

    /// Responds to the first `count` GET requests for the shard with `response`.
    fn override_shard(&self, response: ResponseTemplate, count: u64) {
        let mock = Mock::given(method("GET")).and(path(format!("{FILE_ROUTE}{SHARD}")));
        self.mount_mock(mock.respond_with(response).up_to_n_times(count));
    }

    fn read_source_shard(&self) -> Vec<u8> {
        fs::read(self.source_directory.path().join(SHARD)).unwrap()
    }

    fn write_partial_shard(&self, partial_bytes: &[u8]) {
        let bytes = self.read_source_shard();
        let oid = compute_lfs_pointer_id(&compute_sha256(&bytes), bytes.len() as u64);
        let version = compute_cache_key((Checksum::GitLfsPointer(oid), bytes.len()));
        let name = format!("{SHARD}.{version}.part");
        fs::write(self.output_directory.path().join(name), partial_bytes).unwrap();
    }

    fn download_model(&self, repository: &str, handle: &JobHandle) -> Result<()> {
        download::download_repository(
            &self.server.uri(),
            repository,
            self.output_directory.path(),
            handle,
        )
    }

    fn get_download_error(&self, repository: &str) -> String {
        self.download_model(repository, &JobHandle::default())
            .unwrap_err()
            .to_string()
    }

    fn assert_download_succeeds(&self) {
        self.download_model("owner/tiny", &JobHandle::default())
            .unwrap();
        let actual = fs::read(self.output_directory.path().join(SHARD)).unwrap();
        assert!(actual == self.read_source_shard());
    }

    /// Returns the Range header of each GET request for the shard.
    fn get_shard_ranges(&self) -> Vec<Option<String>> {
        let requests =
            net::block_on_cancellable(&JobHandle::default(), self.server.received_requests());
        let requests = requests.unwrap().unwrap().into_iter();
        requests
            .filter(|request| request.method == "GET" && request.url.path().ends_with(SHARD))
            .map(|request| Some(request.headers.get("range")?.to_str().ok()?.into()))
            .collect()
    }
}

#[test]
fn a_partial_download_resumes_at_its_offset() {
    let hub = MockHub::start(true);
    let bytes = hub.read_source_shard();
    hub.write_partial_shard(&bytes[..100]);
    hub.assert_download_succeeds();
    assert_eq!(
        hub.get_shard_ranges(),
        [Some(format!("bytes=100-{}", bytes.len() - 1))]
    );
}

#[test]
fn a_complete_partial_file_is_not_downloaded_again() {
    let hub = MockHub::start(true);
    hub.write_partial_shard(&hub.read_source_shard());
    hub.assert_download_succeeds();
    assert_eq!(hub.get_shard_ranges(), []);
}

#[test]
fn corrupt_files_on_disk_are_downloaded_again() {
    let hub = MockHub::start(true);
    hub.write_partial_shard(&[0; 100]);
    hub.assert_download_succeeds();
    for name in [SHARD, "tokenizer.json"] {
        let path = hub.output_directory.path().join(name);
        let expected = fs::read(&path).unwrap();
        fs::write(&path, vec![b' '; expected.len()]).unwrap();
        hub.assert_download_succeeds();
        assert!(fs::read(&path).unwrap() == expected, "{name}");
    }
}

#[test]
fn a_corrupt_response_is_reported_and_does_not_block_the_next_download() {
    for has_listing in [true, false] {
        let hub = MockHub::start(has_listing);
        let zeros = vec![0; hub.read_source_shard().len()];
        hub.override_shard(ResponseTemplate::new(200).set_body_bytes(zeros), 2);
        let message = hub.get_download_error("owner/tiny");
        assert!(message.contains("does not match its checksum"), "{message}");
        hub.assert_download_succeeds();
    }
}

#[test]
fn a_rate_limit_is_retried_and_is_not_reported_as_not_found() {
    let create_response = |delay| ResponseTemplate::new(429).insert_header("retry-after", delay);
    let hub = MockHub::start(true);
    hub.override_shard(create_response("3600"), 3);
    let message = hub.get_download_error("owner/tiny");
    assert!(
        message.ends_with("429 Too Many Requests; try again later"),
        "{message}"
    );
    hub.override_shard(create_response("0"), 3);
    hub.assert_download_succeeds();
    assert!(
        hub.get_download_error("owner/other")
            .ends_with("404 Not Found; check the name")
    );
}

#[test]
fn the_default_model_is_requested_at_its_pinned_revision() {
    let hub = MockHub::start(true);
    let model = &crate::llm::embedded::manifest::PINNED_MODELS[0];
    let handle = JobHandle::default();
    let client =
        crate::llm::embedded::hub::HubClient::connect(&hub.server.uri(), model.repository, &handle)
            .unwrap();
    let config = client.find_file("config.json").unwrap().unwrap();
    let route = format!(
        "/{}/resolve/{}/config.json",
        model.repository, model.revision
    );
    hub.mount_mock(
        Mock::given(path(route)).respond_with(ResponseTemplate::new(200).set_body_string("{}")),
    );
    let mut byte_count = 0;
    let count_bytes = |chunk: &[u8]| {
        byte_count += chunk.len();
        Ok(true)
    };
    client.stream_file(&config, 0, count_bytes).unwrap();
    assert_eq!((byte_count, config.size), (2, 908));
}

#[test]
fn a_stalled_download_can_be_cancelled() {
    let (hub, handle) = (MockHub::start(true), JobHandle::default());
    let job_handle = handle.clone();
    let cancel_and_stall = move |_: &Request| {
        job_handle.cancel();
        ResponseTemplate::new(200).set_delay(std::time::Duration::from_secs(600))
    };
    hub.mount_mock(
        Mock::given(path(format!("{FILE_ROUTE}{SHARD}"))).respond_with(cancel_and_stall),
    );
    assert!(matches!(
        hub.download_model("owner/tiny", &handle),
        Err(LlmError::Cancelled)
    ));
}
